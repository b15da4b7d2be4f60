import pytest

from bridgespec.reporting.report import build_report
from bridgespec.results import CaseResult
from tests.reporting.outcomes import CORE, MUST, OTHER_MUST, SHOULD, failing, outcome, passing, skipped

EVERY_MUST = [rule.id for rule in CORE if rule.level == "MUST"]


@pytest.mark.parametrize(
    ("cases", "no_verdict", "options", "expected"),
    [
        ([passing("a")], None, {}, ("pass", 0)),
        ([passing("a"), failing("b")], None, {}, ("fail", 1)),
        ([failing("a", SHOULD)], None, {}, ("warn", 0)),
        ([failing("a", SHOULD)], None, {"strict": True}, ("fail", 1)),
        ([passing("a")], None, {"require_complete": True}, ("fail", 1)),
        ([passing("a", *EVERY_MUST)], None, {"require_complete": True}, ("pass", 0)),
        ([failing("a")], "interrupted", {}, ("fail", 1)),
        ([passing("a")], "interrupted", {}, ("not_checked", 3)),
        ([failing("a", SHOULD)], "interrupted", {}, ("not_checked", 3)),
        ([passing("a")], "interrupted", {"require_complete": True}, ("not_checked", 3)),
        ([], None, {}, ("not_checked", 3)),
        ([skipped("a")], None, {}, ("not_checked", 3)),
        ([CaseResult("a", "Exercises nothing", [MUST])], None, {}, ("not_checked", 3)),
    ],
)
def test_verdict_and_exit_status(cases, no_verdict, options, expected):
    report = build_report(outcome(*cases, no_verdict=no_verdict), **options)
    assert (report.verdict, report.exit_status) == expected


def rule(report, rule_id):
    return next(rule for rule in report.rules if rule.id == rule_id)


def test_totals_count_every_rule_of_the_profile():
    count = build_report(outcome(passing("a"))).totals.rules
    assert (count["pass"], count["not_checked"]) == (1, len(CORE) - 1)


def test_one_break_outweighs_any_number_of_passes():
    judged = rule(build_report(outcome(passing("a"), failing("b"), passing("c"))), MUST)
    assert (judged.verdict, judged.exercised, judged.broken_in) == ("fail", 3, ["b"])


def test_an_unchecked_rule_takes_the_commonest_reason_of_its_cases():
    cases = [skipped("a", reason="needs --slow"), *(skipped(name, reason="blocked by X") for name in "bc")]
    assert rule(build_report(outcome(*cases)), MUST).reason == "blocked by X"


def test_a_case_that_fails_early_blocks_the_rule_it_was_written_for():
    case = failing("a")
    case.rules = [OTHER_MUST]
    assert rule(build_report(outcome(case)), OTHER_MUST).reason == f"blocked by {MUST}"


def test_a_finding_counts_in_a_case_that_was_cut_short():
    assert build_report(outcome(failing("a", not_checked="the target exited"))).cases[0].verdict == "fail"


def test_a_broken_rule_of_another_profile_is_not_dropped():
    judged = outcome(failing("a"))
    judged.profiles = []
    assert build_report(judged).exit_status == 1
