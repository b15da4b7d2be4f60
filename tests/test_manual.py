"""The commands in the manual work as written, and its links lead somewhere."""

import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: The install and test commands are what `.ci/run` and tox themselves do.
OURS = re.compile(r"(\w+=\S+ )?(bridgespec|pytest --bridgespec)")
SERVES = re.compile(r"bridgespec-broker .*--http")
STAND_INS = {
    "my-bridge": 'for last; do :; done\nexec bridgespec-broker --allow "*:*" -- "$last"',
    "codex": f"exec {shlex.join([sys.executable, str(ROOT / 'bench' / 'stream_engine.py')])}",
}
# The suite itself is tested elsewhere; here a few cases show that the command is right.
SHORTER = {"bridgespec run": "--only basics --only replay", "bridgespec fuzz": "--sequences 2", "pytest": "-k basics/"}


def commands_in(page):
    lines = [
        line.removeprefix("$ ")
        for kind, block in BLOCK.findall(page.read_text(encoding="utf-8"))
        for line in block.splitlines()
        if kind == "sh" or (kind == "console" and line.startswith("$ "))
    ]
    return [line for line in lines if OURS.match(line)]


def shortened(command):
    for start, options in SHORTER.items():
        if not re.search(r"--only|--sequences|run \S+\.(yaml|jsonl)", command):
            command = command.replace(f"{start} ", f"{start} {options} ", 1)
    return command


@pytest.fixture
def shell(tmp_path):
    """A user's folder, with their bridge, their Codex and the files that the pages speak of."""
    for name, script in (STAND_INS | {"your-bridge": STAND_INS["my-bridge"]}).items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    (tmp_path / "glm-live.jsonl").symlink_to(ROOT / "fixtures/recordings/acceptance/glm-acceptance.jsonl")
    (tmp_path / "sessions").symlink_to(ROOT / "fixtures/harness-logs/v4-fork")
    scenario = BLOCK.search((ROOT / "docs/scenarios.md").read_text(encoding="utf-8"))[2]
    (tmp_path / "my-scenario.yaml").write_text(scenario)
    (tmp_path / "path/to").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    env = os.environ | dict.fromkeys(("CODEX_HOME", "DSH_HOME"), str(tmp_path)) | {"BRIDGESPEC_TOKEN": "your-token"}
    env["PATH"] = os.pathsep.join((str(tmp_path), str(Path(sys.executable).parent), env["PATH"]))

    def start(command):
        command = shortened(command).replace("8750", port).replace("/path/to/", "path/to/")
        # Whatever a page pipes the output into is not ours to test.
        argv = ["sh", "-c", f"exec env {command.partition(' | ')[0]}"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(argv, cwd=tmp_path, env=env, encoding="utf-8", **pipes)

    return start


@pytest.mark.skipif(os.name == "nt", reason="the manual's commands are written for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.name)
def test_commands(page, shell):
    commands = commands_in(page)
    servers = [shell(command) for command in commands if SERVES.search(command)]
    try:
        for server in servers:
            assert "http://" in server.stdout.readline()
        for command in (command for command in commands if not SERVES.search(command)):
            with shell(command) as process:
                output = process.stdout.read()
            assert process.returncode == 0, f"{command}\n{output}"
    finally:
        for server in servers:
            server.kill()
            server.communicate()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
