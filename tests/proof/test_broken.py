"""Every rule can fail: the suite catches each broken bridge, on the rule that it breaks."""

import pytest

from bridgespec.recording import write_recording
from bridgespec.reporting.report import build_report
from bridgespec_spec import rules
from tests import bridges
from tests.proof.runs import findings_of, run_broken
from tests.runner.test_express import assert_the_shortcut_changes_nothing

BROKEN = bridges.broken_bridges()


def at_level(level):
    chosen = [bridge for bridge in BROKEN if rules()[bridge.rule].level == level]
    return pytest.mark.parametrize("bridge", chosen, ids=lambda bridge: f"{bridge.rule}-{bridge.name}")


def verdict_on(rule_id, report):
    return next(rule.verdict for rule in report.rules if rule.id == rule_id)


def test_every_rule_has_a_broken_bridge():
    demanded = {rule.id for rule in rules().values() if rule.binding != "log" and rule.level == "MUST"}
    demanded |= {rule.id for rule in rules().values() if rule.profile == "core" and rule.level == "SHOULD"}
    assert sorted(demanded - {bridge.rule for bridge in BROKEN}) == []


def test_no_two_bridges_share_a_name():
    names = [bridge.name for bridge in BROKEN + bridges.fair_bridges()]
    assert sorted(name for name in set(names) if names.count(name) > 1) == []


@at_level("MUST")
def test_a_broken_must_fails_the_run(bridge, tmp_path):
    outcome = run_broken(bridge)
    report = build_report(outcome)
    assert (report.exit_status, verdict_on(bridge.rule, report)) == (1, "fail"), findings_of(report)
    # A bridge that merely crashes would prove nothing about its defect.
    assert [case.stderr for case in report.cases if "internal fault" in case.stderr or "Traceback" in case.stderr] == []
    for case in [case for case in outcome.cases if case.findings][:1]:
        write_recording(tmp_path / "trace.jsonl", {"recording": case.id, **case.header}, case.trace)
        assert_the_shortcut_changes_nothing(tmp_path / "trace.jsonl")


@at_level("SHOULD")
def test_a_broken_should_warns_and_fails_only_under_strict(bridge):
    outcome = run_broken(bridge)
    report = build_report(outcome)
    assert (report.exit_status, verdict_on(bridge.rule, report)) == (0, "warn"), findings_of(report)
    assert build_report(outcome, strict=True).exit_status == 1


def test_the_replay_names_the_step_that_took_a_finished_message_for_a_question():
    (case,) = run_broken(bridges.find("final-id-as-reply-to")).cases
    finding = next(finding for finding in case.findings if finding.rule == "REPLY-2")
    assert case.id == "replay/glm-acceptance"
    assert finding.step.endswith("the result of openai_child (line 120 of the recording)")
    assert "OPENAI_CHILD_REPLY_NOT_PENDING" in finding.expected
