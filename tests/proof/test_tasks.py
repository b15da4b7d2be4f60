"""The tasks profile accuses no lawful bridge, and its verdicts do not depend on a live run."""

import pytest

from bridgespec.checking import check_recording
from bridgespec.cli import main
from bridgespec.live.target import reference_target
from bridgespec.recording import Recording, write_recording
from bridgespec.reporting.report import build_report
from tests import bridges
from tests.proof.runs import findings_of, run
from tests.proof.test_fair import COMBINED
from tests.recorder.test_scrub import scrubber


@pytest.mark.parametrize("bridge", COMBINED, ids=lambda bridge: bridge.name)
def test_a_fair_bridge_keeps_every_rule(bridge):
    report = build_report(run(bridges.target(bridge.name, ["tasks"]), ["tasks/*/glm"]))
    assert report.exit_status == 0, findings_of(report)
    assert {rule.verdict for rule in report.rules if rule.id.startswith("TASK")} == {"pass"}


def test_a_bridge_without_the_profile_breaks_one_rule_and_misses_no_deadline():
    report = build_report(
        run(reference_target().model_copy(update={"variants": {}, "profiles": ["tasks"]}), ["tasks/*/glm"])
    )
    assert {finding.rule for case in report.cases for finding in case.findings} == {"TASK-1"}
    assert all("Is the profile switched on?" in case.findings[0].actual for case in report.cases)


def test_the_saved_trace_of_each_case_passes_by_itself_and_scrubbed(tmp_path):
    assert main(["run", "--only", "tasks/*/glm", "--save-traces", str(tmp_path)]) == 0
    for path in list(tmp_path.rglob("*.jsonl")):
        recording, scrub = Recording(path), scrubber().scrub
        records = [record if record.mark else scrub(record) for record in recording]
        write_recording(path.with_suffix(".scrubbed.jsonl"), recording.header | {"staged": False}, records)
    results = [check_recording(Recording(path)) for path in tmp_path.rglob("*.jsonl")]
    assert [(result.id, result.findings) for result in results if result.findings] == []
    assert {"TASK-3", "TASK-12", "TASK-18"} <= {rule for result in results for rule in result.exercised}
