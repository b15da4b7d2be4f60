import asyncio
import gc
import re
import subprocess
import sys

import pytest

import bridgespec
from bridgespec.cli import main
from bridgespec.live.session import Scope
from bridgespec_spec import FIXTURES_DIR
from tests import bridges

CASE = "basics/answer-question"
BROKEN = bridges.command("reply-lacks-provenance")


def test_run_gives_a_report_and_prints_nothing(capfd):
    report = bridgespec.run(only=CASE)
    assert isinstance(report, bridgespec.Report)
    assert [(case.id, case.verdict) for case in report.cases] == [(f"{CASE}/glm", "pass")]
    assert capfd.readouterr() == ("", "")


def test_run_inside_a_running_loop_finds_a_broken_rule():
    async def inside():
        return bridgespec.run(command=BROKEN, only=[CASE])

    report = asyncio.run(inside())
    assert (report.exit_status, report.cases[0].findings[0].rule) == (1, "REPLY-1")
    assert "FAIL REPLY-1" in bridgespec.render(report)


def test_a_target_that_never_comes_up_is_a_report_too():
    report = bridgespec.run(command=["no-such-bridge-anywhere"], only=CASE)
    assert report.exit_status == 3
    assert "no such program" in report.no_verdict


@pytest.mark.parametrize("strict", [False, True])
def test_check_agrees_with_the_command(capsys, strict):
    path = FIXTURES_DIR / "recordings" / "faulty" / "final-twice.jsonl"
    status = main(["check", str(path), "--json", "-", *["--strict"] * strict])
    report = bridgespec.check(path, strict=strict)
    assert report.exit_status == status == int(strict)
    texts = report.model_dump_json(indent=2) + "\n", capsys.readouterr().out
    returned, written = (re.sub(r'"seconds": [\d.]+', "", text) for text in texts)
    assert returned == written


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"only": "nothing-like-this"}, "matches no case"),
        ({"timeout": 0}, "above 0 and up to 3600"),
        ({"profiles": "nonesuch"}, "nonesuch"),
        ({"command": "./bridge {engine}"}, "list of words"),
        ({"baseline": "missing.yaml"}, "missing.yaml"),
    ],
)
def test_wrong_usage_raises(options, words):
    with pytest.raises(bridgespec.InputError, match=words):
        bridgespec.run(FIXTURES_DIR / "scenarios" / "basics.yaml", **options)


def test_importing_the_package_and_the_plugin_loads_nothing_else():
    code = (
        "import sys, pytest; before = set(sys.modules); import bridgespec.pytest_plugin; "
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["bridgespec", "bridgespec.pytest_plugin"]


def test_a_finished_run_leaves_no_trace_in_memory():
    def scopes():
        gc.collect()
        gc.collect()
        return sum(type(thing) is Scope for thing in gc.get_objects())

    before = scopes()
    bridgespec.run(only=CASE)
    assert scopes() <= before
