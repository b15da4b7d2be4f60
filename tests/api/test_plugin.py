"""The plugin in an implementer's project, through a real pytest."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from tests import bridges

SCENARIOS = """
name: answer
title: A question is answered
rules: [REPLY-1]
parents: [glm]
steps:
  - parent: {creates: $luna}
  - child: {asks: Short or long?, id: $question}
  - parent: {openai_child: {thread_id: $luna, reply_to: $question, message: Short., wait_ms: 0}}
---
name: wake
title: An idle parent is woken
rules: [EVENT-6]
steps:
  - parent: {creates: $luna}
  - parent: {finishes: Delegated.}
  - child: {finishes: Done.}
---
name: slow
title: A long wait
rules: [STATE-4]
slow: true
steps:
  - pause_ms: 2000
"""
BROKEN = shlex.join(bridges.command("reply-lacks-provenance"))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "mine.yaml").write_text(SCENARIOS)
    (tmp_path / "test_own.py").write_text("def test_own():\n    assert 1 + 1 == 2\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\nbridgespec_options = mine.yaml\n")

    def invoke(*words, cwd=tmp_path):
        # The other plugins of this environment would only add start-up time.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        command = [sys.executable, "-m", "pytest", "-p", "bridgespec.pytest_plugin", "-q", "-ra", "--strict-markers"]
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        done = subprocess.run([*command, *words], cwd=cwd, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return invoke


def test_pytest_finds_the_plugin():
    assert entry_points(group="pytest11")["bridgespec"].value == "bridgespec.pytest_plugin"


def test_a_project_that_does_not_ask_gets_nothing(project):
    status, out = project()
    assert status == 0
    assert out.splitlines()[-1].startswith("1 passed in")


def test_each_case_is_a_test_with_the_verdict_of_run(project):
    status, out = project("--bridgespec", BROKEN)
    assert status == 1
    assert "1 failed, 3 passed, 1 skipped" in out
    for words in ("bridgespec::mine/answer/glm", "REPLY-1 (MUST)", "rerun:", "not checked: needs --slow"):
        assert words in out


def test_the_ini_setting_is_relative_to_its_file_and_spares_named_files(project, tmp_path):
    (tmp_path / "bridge.toml").write_text(f"command = {json.dumps(bridges.command('wake-carries-context'))}")
    (tmp_path / "pytest.ini").write_text("[pytest]\nbridgespec = bridge.toml\nbridgespec_options = mine.yaml\n")
    (tmp_path / "inner").mkdir()
    status, out = project("-k", "EVENT-6", cwd=tmp_path / "inner")
    assert status == 0
    assert "2 passed, 2 deselected, 2 warnings" in out
    assert "EVENT-17 (SHOULD)" in out
    assert project("test_own.py")[1].splitlines()[-1].startswith("1 passed in")


def test_workers_share_one_process_and_play_only_what_is_selected(project, tmp_path):
    (tmp_path / "counted.py").write_text(
        "import sys\nfrom bridgespec_broker.cli import main\n"
        "with open('starts', 'a') as file:\n    file.write('x')\nsys.exit(main(sys.argv[1:]))\n"
    )
    (tmp_path / "mine.yaml").write_text(SCENARIOS.replace("slow: true", "alone: true"))
    target = shlex.join([sys.executable, "counted.py", "--home", "{home}", "--allow", "*:*", "--", "{engine}"])
    status, out = project("-p", "xdist.plugin", "-n", "2", "--bridgespec", target, "-m", "bridgespec", "-k", "not slow")
    assert status == 0, out
    assert "3 passed" in out
    assert (tmp_path / "starts").read_text() == "x"


def test_a_baseline_gives_xfail_and_fails_when_stale(project, tmp_path):
    entries = [{"rule": "REPLY-1", "reason": "Known."}, {"rule": "EVENT-6", "reason": "Old.", "cases": ["mine/wake/*"]}]
    (tmp_path / "known.yaml").write_text(json.dumps({"format": 1, "expected_failures": entries}))
    status, out = project("--bridgespec", BROKEN, "--bridgespec-options=--baseline known.yaml")
    assert status == 1
    assert "1 failed, 3 passed, 1 skipped, 1 xfailed" in out
    assert "stale baseline entry EVENT-6" in out


def test_a_bridge_that_never_comes_up_fails(project):
    status, out = project("--bridgespec", "no-such-bridge-anywhere {engine}", "-k", "answer")
    assert status == 1
    assert "no verdict: cannot start the target" in out


def test_a_missing_target_file_is_a_usage_error(project):
    status, out = project("--bridgespec", "missing.toml")
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "bridgespec: missing.toml" in out
