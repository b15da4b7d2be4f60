"""The host hides no fault and causes none: the bridges of tests/bridges get the same verdicts over HTTP."""

import inspect

import pytest

from bridgespec.http.coverage import rules_out_of_reach
from bridgespec.live.suite import Options
from bridgespec.live.target import Target
from bridgespec.reporting.report import build_report
from bridgespec.running import run_cases, select, why_skipped
from tests import bridges
from tests.proof.runs import findings_of


def works_over_http(bridge):
    """Not if it touches the pipes, or asks the engine for something that the binding has no command for."""
    return not bridge.needs_stdio() and "._relay" not in inspect.getsource(bridge)


def patches_the_broker(bridge):
    """It would change every other bridge in a shared server."""
    return bridge.overrides("__init__") and "permit" in inspect.getsource(bridge.__init__).lower()


BROKEN = [
    bridge
    for bridge in bridges.broken_bridges()
    if works_over_http(bridge) and not (bridge.slow or bridge.profile or bridge.rule in rules_out_of_reach())
]
FAIR = [bridge for bridge in bridges.fair_bridges() if works_over_http(bridge)]
# A miss is confirmed by a probe, so a short deadline makes a slow machine slower, not wrong.
HASTY = Options(0.25, confirmations=0)


@pytest.mark.parametrize("bridge", BROKEN, ids=lambda bridge: f"{bridge.rule}-{bridge.name}")
def test_a_broken_bridge_is_caught_on_its_rule(bridge, every_bridge):
    own_process = bridges.http_target(bridge.name, ["permits"])
    selection = select(own_process, only=bridge.cases)
    if all(why_skipped(case, own_process, False) for case in selection.cases):
        pytest.skip("its defect shows only in cases that are stdio only")
    shared = Target(url=f"{every_bridge}/{bridge.name}")
    can_share = not patches_the_broker(bridge) and not any(why_skipped(case, shared, False) for case in selection.cases)
    for target, options in [*[(shared, HASTY)] * can_share, (own_process, Options(2, confirmations=0))]:
        report = build_report(run_cases(target, selection, options))
        if any(rule.id == bridge.rule and rule.broken_in for rule in report.rules):
            return
    pytest.fail(findings_of(report))


@pytest.mark.parametrize("bridge", FAIR, ids=lambda bridge: bridge.name)
def test_a_fair_bridge_is_not_accused(bridge, every_bridge):
    shared = Target(url=f"{every_bridge}/{bridge.name}")
    target = bridges.http_target(bridge.name) if patches_the_broker(bridge) else shared
    selection = select(target, only=["basics", "http", "reply-to/s*/glm", "lifecycle/parent-stopped/*/glm"])
    report = build_report(run_cases(target, selection, Options()))
    assert report.exit_status == 0, findings_of(report)
