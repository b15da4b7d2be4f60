"""The controls profile accuses no lawful bridge, and its verdicts do not depend on a live run."""

import pytest

from bridgespec.checking import check_recording
from bridgespec.cli import main
from bridgespec.judge import Judge
from bridgespec.live.suite import Options
from bridgespec.live.target import reference_target
from bridgespec.recording import Recording, write_recording
from bridgespec.reporting.report import build_report
from bridgespec.running import run_cases, select
from bridgespec.trace import Record
from tests import bridges
from tests.proof.runs import findings_of
from tests.proof.test_fair import COMBINED
from tests.recorder.test_scrub import scrubber


def run(target, only="controls/*"):
    return run_cases(target, select(target, only=[only]), Options())


@pytest.mark.parametrize("bridge", COMBINED, ids=lambda bridge: bridge.name)
def test_a_fair_bridge_keeps_every_rule(bridge):
    report = build_report(run(bridges.target(bridge.name, ["controls"])))
    assert report.exit_status == 0, findings_of(report)
    assert {rule.verdict for rule in report.rules if rule.id.startswith("CTRL")} == {"pass"}


def test_a_bridge_without_the_profile_breaks_one_rule_and_misses_no_deadline():
    report = build_report(run(reference_target().model_copy(update={"variants": {}, "profiles": ["controls"]})))
    findings = [finding for case in report.cases for finding in case.findings]
    assert {finding.rule for finding in findings} == {"CTRL-1"}
    assert all("Is the profile switched on?" in finding.actual for finding in findings)


def test_the_trace_of_a_case_that_shared_its_process_passes_by_itself():
    for case in run(reference_target()).cases:
        judge = Judge(case.header or {})
        for at, record in enumerate(case.trace, 1):
            judge.read(
                Record(record.t_ms, record.source, record.to, record.frame, None, record.mark, record.detail, at)
            )
        judge.finish()
        assert judge.verdicts.findings[None] == [], case.id


def test_a_scrubbed_recording_leaves_the_controls_unchecked(tmp_path):
    assert main(["run", "--only", "controls/usage/context/half/glm", "--save-traces", str(tmp_path)]) == 0
    recording, scrub = Recording(next(tmp_path.glob("*.jsonl"))), scrubber().scrub
    records = [record if record.mark else scrub(record) for record in recording]
    write_recording(recording.path, recording.header | {"kept": "structure"}, records)
    result = check_recording(Recording(recording.path))
    assert result.findings == []
    assert not [rule for rule in result.exercised if rule.startswith("CTRL")]
    assert "--verbatim" in result.notes[0]
