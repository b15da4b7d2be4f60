import json
import shlex
import subprocess
import sys

import pytest

from bridgespec.cli import main
from bridgespec.fuzz.machine import generate
from bridgespec.fuzz.model import Move, steps_of
from bridgespec.fuzz.saving import save_new, scenario_text
from bridgespec.fuzz.search import Plan, Search
from bridgespec.fuzz.shrinking import shrink
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Scenario
from bridgespec.scenarios.loading import cases_in
from tests import bridges

BROKEN = bridges.command("reply-lacks-provenance")


@pytest.fixture
def fuzz(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def invoke(*words):
        status = main(["fuzz", "--json", "-", *words])
        out, err = capsys.readouterr()
        return status, out and json.loads(out), err

    return invoke


def scenario(moves):
    return {"title": "Generated", "rules": ["CALL-3"], "parents": ["glm"], "steps": steps_of(moves)}


def test_the_reference_passes_and_nothing_is_left_behind(tmp_path):
    words = [sys.executable, "-m", "bridgespec", "fuzz", "--seed", "5", "--sequences", "8"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "(seed 5)" in done.stdout
    assert "8 passed, of 8" in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_failure_shrinks_to_a_new_file_that_run_reproduces(fuzz, tmp_path):
    mine = tmp_path / "fuzz-REPLY-1-seed-1.yaml"
    mine.write_text("my own notes")
    status, report, _ = fuzz("--seed", "1", "--sequences", "6", "--shrink-for", "600", "--", *BROKEN)
    assert status == 1
    assert mine.read_text() == "my own notes"
    saved = tmp_path / "fuzz-REPLY-1-seed-1-2.yaml"
    assert len(cases_in([saved])[0].steps) <= 4
    assert main(shlex.split(report["cases"][0]["rerun"])[1:]) == 1
    assert main(["run", str(saved)]) == 0


def test_a_baseline_excuses_its_rules_in_every_case_and_is_never_stale(fuzz, tmp_path):
    entries = [{"rule": rule, "reason": "Known.", "cases": ["basics/*"]} for rule in ("REPLY-1", "CALL-4")]
    (tmp_path / "known.yaml").write_text(json.dumps({"format": 1, "expected_failures": entries}))
    status, report, _ = fuzz("--seed", "1", "--sequences", "6", "--baseline", "known.yaml", "--", *BROKEN)
    assert (status, report["verdict"], len(report["cases"])) == (0, "expected_failure", 6)


def test_a_broken_should_warns_and_the_search_goes_on(fuzz):
    status, report, _ = fuzz("--seed", "1", "--sequences", "14", "--", *bridges.command("wake-carries-context"))
    assert (status, report["verdict"], len(report["cases"])) == (0, "warn", 14)


def test_a_missing_target_gives_no_verdict_and_the_seed(fuzz):
    status, report, err = fuzz("--", "no-such-bridge-anywhere")
    assert status == 3
    assert "no such program" in report["no_verdict"]
    assert err.startswith("bridgespec fuzz: seed ")


def test_a_baseline_is_not_written_from_generated_cases(fuzz):
    status, _, err = fuzz("--write-baseline", "known.yaml")
    assert status == 2
    assert "with `run`" in err


@pytest.mark.parametrize(
    ("name", "rule"),
    [("keeps-spare-thread", "CALL-6"), ("echoes-extra-key", "PROT-3"), ("slot-leak", "STATE-7")],
)
def test_finds_broken_bridges(name, rule):
    assert Search(bridges.target(name), Plan(seed=1, sequences=8)).find().rule == rule


def test_a_seed_gives_the_same_sequence_in_another_process(tmp_path):
    code = "from bridgespec.fuzz.machine import generate; print(ascii(generate(7, 3)))"
    elsewhere = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert elsewhere.stdout.strip() == ascii(generate(7, 3)) != ascii(generate(8, 3))


@pytest.mark.parametrize("number", range(5))
def test_a_saved_sequence_reads_back_the_same(tmp_path, number):
    written = scenario(generate(2, number))
    [case] = cases_in([save_new(tmp_path, "saved", scenario_text(written))])
    assert case.scenario == Scenario.model_validate(written)


def test_steps_that_a_target_cannot_take_are_left_out():
    def cases(without):
        return [Case("", Scenario.model_validate(scenario(generate(3, n, without))), "glm") for n in range(15)]

    everything, fewer = cases(()), cases(("desktop", "restarts"))
    assert any(case.stdio_only for case in everything) and any(case.restarts for case in everything)
    assert not any(case.stdio_only or case.restarts for case in fewer)


def test_shrinking_keeps_what_the_failure_needs_and_drops_options():
    needed = [Move("create", ("$one",)), Move("ask", ("$one",)), Move("stop", ("$one",))]
    moves = [Move("create", ("$one",), {"style": "long"}), Move("create", ("$two",))]
    moves += [*[Move("report", ("$two",))] * 20, needed[1], *[Move("status", ("$one",))] * 20, needed[2]]

    def trial(candidates):
        return [all(word in repr(steps_of(one)) for word in ("'asks'", "'stop'")) for one in candidates]

    assert shrink(moves, trial, 600)[-1] == needed
    assert shrink(moves, trial, 0) == [moves]
