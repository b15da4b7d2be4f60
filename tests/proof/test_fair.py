"""A bridge that uses the contract's freedoms is never accused."""

import pytest

from bridgespec.reporting.report import build_report
from bridgespec_spec import rules
from tests import bridges
from tests.proof.runs import findings_of, run

FAIR = bridges.fair_bridges()
#: Each of the others is part of one of these.
COMBINED = [bridge for bridge in FAIR if not any(bridge in other.__mro__[1:] for other in FAIR)]


@pytest.mark.parametrize("bridge", COMBINED, ids=lambda bridge: bridge.name)
def test_whole_run_passes_with_exactly_the_right_warnings(bridge):
    report = build_report(run(bridges.target(bridge.name)), require_complete=True)
    assert report.exit_status == 0, findings_of(report)
    assert {rule.id for rule in report.rules if rule.verdict == "warn"} == bridge.warns, findings_of(report)


def test_one_bridge_falls_short_wherever_the_original_may():
    shortfalls = {rule.id for rule in rules().values() if rule.level == "SHOULD" and rule.original}
    assert bridges.find("like-the-original").warns == shortfalls
