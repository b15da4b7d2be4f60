"""The controls profile accuses no lawful bridge, and its verdicts do not depend on a live run."""

import pytest

from bridgespec.judge import Judge
from bridgespec.live.suite import Options
from bridgespec.live.target import reference_target
from bridgespec.reporting.report import build_report
from bridgespec.running import run_cases, select
from bridgespec.trace import Record
from tests import bridges
from tests.proof.runs import findings_of, run_broken
from tests.proof.scrubbing import assert_scrubbing_changes_no_verdict, checked
from tests.proof.test_fair import COMBINED

ONE_FOR_EACH_RULE = {b.rule: b for b in bridges.broken_bridges() if b.rule.startswith("CTRL")}.values()


def run(target, only="controls/*"):
    return run_cases(target, select(target, only=[only]), Options())


@pytest.mark.parametrize("bridge", COMBINED, ids=lambda bridge: bridge.name)
def test_a_fair_bridge_keeps_every_rule_scrubbed_or_not(bridge, tmp_path):
    outcome = run(bridges.target(bridge.name, ["controls"]))
    assert_scrubbing_changes_no_verdict(outcome, tmp_path)
    report = build_report(outcome)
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


def test_a_scrubbed_recording_of_the_first_recorder_leaves_the_controls_unchecked(tmp_path):
    [case] = run(reference_target(), "controls/usage/context/half/glm").cases
    result = checked(tmp_path, case.header | {"kept": "structure"}, case.trace)
    assert not [rule for rule in result.exercised if rule.startswith("CTRL")]
    assert "Record again" in result.notes[0]


@pytest.mark.parametrize("bridge", ONE_FOR_EACH_RULE, ids=lambda bridge: f"{bridge.rule}-{bridge.name}")
def test_scrubbing_changes_no_verdict_on_a_broken_bridge(bridge, tmp_path):
    assert_scrubbing_changes_no_verdict(run_broken(bridge), tmp_path)
