"""The lineage profile accuses no lawful bridge, and its verdicts do not depend on a live run."""

import pytest

from bridgespec.checking import check_recording
from bridgespec.cli import main
from bridgespec.recording import Recording, write_recording
from bridgespec.reporting.report import build_report
from bridgespec_spec import FIXTURES_DIR
from tests import bridges
from tests.proof.runs import findings_of, run
from tests.proof.test_fair import COMBINED
from tests.recorder.test_scrub import scrubber


@pytest.mark.parametrize("bridge", COMBINED, ids=lambda bridge: bridge.name)
def test_a_fair_bridge_keeps_every_rule(bridge):
    report = build_report(run(bridges.target(bridge.name, ["lineage"]), ["lineage/*/glm"]))
    assert report.exit_status == 0, findings_of(report)


def test_scrubbed_traces_still_pass(tmp_path):
    assert main(["run", "--only", "lineage/*/glm", "--save-traces", str(tmp_path)]) == 0
    for path in list(tmp_path.rglob("*.jsonl")):
        recording, scrub = Recording(path), scrubber().scrub
        write_recording(path, recording.header, [record if record.mark else scrub(record) for record in recording])
        assert check_recording(Recording(path)).findings == [], path


def test_logs_can_be_complete():
    assert main(["check", "--require-complete", str(FIXTURES_DIR / "harness-logs")]) == 0
