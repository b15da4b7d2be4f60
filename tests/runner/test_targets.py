"""Targets that are absent, unfinished or unsteady get the right words and the right exit status."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests import bridges

PROXY = [sys.executable, Path(__file__).with_name("proxy.py")]
BROKER = [sys.executable, "-m", "bridgespec_broker", "--home", "{home}", "--allow", "*:*", "--", "{engine}"]
ANSWERS_ITSELF = 'import sys; input(); print(\'{"id": 0, "result": {}}\', flush=True); sys.stdin.read()'


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["no-such-bridge"], "no such program"),
        ([sys.executable, "-c", "raise SystemExit('bad plan')"], "bad plan"),
        ([sys.executable, "-c", "import sys; sys.stdin.read()"], "never launched the engine"),
        ([sys.executable, "-c", ANSWERS_ITSELF], "never launched the engine"),
        ([sys.executable, "-c", "print('Usage: bridge')"], "Usage: bridge"),
        ([*PROXY, "freezes", "{engine}"], "went silent"),
        ([*BROKER[:5], "--", "{engine}"], "allows every model"),
    ],
)
def test_no_verdict(bridgespec, command, words):
    run = bridgespec("run", "--timeout", "1.5", "--", *command)
    assert run.status == 3
    assert words in run.output
    assert not run.rules("fail")


def test_plain_proxy_is_told_what_to_build_first(bridgespec):
    run = bridgespec("run", "--", *PROXY, "plain", "{engine}")
    assert run.status == 1
    assert run.rules("fail") == {"CALL-1"}
    assert "Offer the tools" in run.output
    assert "blocked by CALL-1" in run.output
    assert all(rule.startswith("WIRE") for rule in run.rules("pass"))


def test_tool_without_its_fields_fails(bridgespec):
    run = bridgespec("run", "--", *PROXY, "offers-tools", "{engine}")
    assert run.status == 1
    assert run.rules("fail") == {"CALL-1", "CALL-2"}


def test_banner_fails_and_stays_text(bridgespec):
    run = bridgespec("run", "--only", "basics", "--", *PROXY, "prints-banner", *BROKER)
    assert run.status == 1
    assert run.rules("fail") == {"WIRE-9"}
    assert "my bridge" in run.output
    assert "\x1b" not in run.output


def test_crash_does_not_fail_its_neighbours(bridgespec):
    only = ["--only", "lifecycle/idle-parent-archived/glm", "--only", "reply-to/siblings"]
    run = bridgespec("run", *only, "--", *PROXY, "crashes-on-archive", *BROKER)
    assert run.status == 1
    assert [name for name, case in run.cases.items() if case["verdict"] != "pass"] == [only[1]]
    assert run.cases[only[1]]["isolation"] == "confirmed_alone"
    assert "out of luck" in run.output


def test_failure_that_needs_company_is_reported_as_that(bridgespec):
    run = bridgespec("run", "--only", "reply-to/siblings", "--", *PROXY, "crashes-in-company", *BROKER)
    assert run.status == 1
    assert [case["isolation"] for case in run.cases.values() if case["verdict"] == "fail"] == ["only_when_shared"]


def test_failures_that_need_company_are_not_said_to_come_back_alone(bridgespec):
    only = ["--only", "reply-to/siblings", "--only", "reply-to/not-a-question"]
    run = bridgespec("run", *only, "--", *PROXY, "garbles-in-company", *BROKER)
    failed = [case for case in run.cases.values() if case["verdict"] == "fail"]
    isolations = [case["isolation"] for case in failed]
    assert set(isolations) == {"only_when_shared", None}
    assert isolations.count("only_when_shared") == 6
    assert all(case["rerun"].startswith(shlex.join(["bridgespec", "run", *only, "--"])) for case in failed)


def test_fail_fast_stops_at_a_warning_under_strict(bridgespec):
    run = bridgespec(
        "run", "--fail-fast", "--strict", "--only", "events", "--", *bridges.command("wake-carries-context")
    )
    assert run.status == 1
    assert "--fail-fast ended the run" in {case["reason"] for case in run.cases.values()}


def test_target_file_as_people_save_it(bridgespec, tmp_path):
    folder = tmp_path / "我的 bridge"
    folder.mkdir()
    command = [*BROKER[:5], "--permits", "{home}/许可.json", "--parent-provider", "zai", "--", "{engine}"]
    text = f"""
        command = {json.dumps(command, ensure_ascii=False)}

        [files]
        "许可.json" = '{{"permits": [{{"model": "*", "effort": "*"}}]}}'
        [parents.glm]
        model = "glm-6"
        provider = "zai"
    """
    (folder / "target.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert bridgespec("run", "--only", "basics", "--target", folder / "target.toml").status == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("comand = []", "comand: unknown key"),
        ("command = [", "not valid TOML"),
        ("format = 2", "version 2 is unknown"),
        ("command = ['x']\n[files]\n'../x' = ''", "not under {home}"),
        ("", "command: missing"),
    ],
)
def test_bad_target_file(bridgespec, tmp_path, text, words):
    (tmp_path / "t.toml").write_text(text)
    run = bridgespec("run", "--target", "t.toml")
    assert run.status == 2
    assert "t.toml" in run.output
    assert words in run.output


def test_original_target_gives_its_plan(bridgespec):
    script = (
        "import json, os, subprocess; plan = json.load(open(os.environ['AICLI_DESKTOP_PLAN_FILE']));"
        "options = ['--home', plan['codexHome'], '--allow', '*:*', '--', plan['upstreamFileName']];"
        f"subprocess.run({BROKER[:3]} + options)"
    )
    assert bridgespec("run", "--only", "basics", "--target", "original", "--", sys.executable, "-c", script).status == 0


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_interruption_keeps_results_and_leaves_no_process(tmp_path, interruption):
    with socket.create_server(("127.0.0.1", 0)) as server:
        # The basic cases use the first process, so the second one's start says that they are done.
        announce = f"import os, socket, sys; socket.create_connection({server.getsockname()});"
        announce += "os.execv(sys.argv[1], sys.argv[1:])"
        only = ["--only", "basics", "--only", "reply-to/long-silence", "--slow"]
        argv = [sys.executable, "-m", "bridgespec", "run", *only, "--json", "report.json"]
        runner = psutil.Popen(
            [*argv, "--", sys.executable, "-c", announce, *BROKER],
            cwd=tmp_path,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        server.settimeout(120)
        for _ in range(2):
            server.accept()[0].close()
    family = runner.children(recursive=True)
    runner.send_signal(interruption)
    assert runner.wait() == 3
    assert family
    assert not psutil.wait_procs(family, timeout=10)[1]
    verdicts = [case["verdict"] for case in json.loads((tmp_path / "report.json").read_bytes())["cases"]]
    assert verdicts == ["pass"] * 7 + ["not_checked"]
