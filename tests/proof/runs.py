"""Runs of the suite against the bridges of tests/bridges, in this process."""

from bridgespec.live.suite import Options
from bridgespec.running import run_cases, select
from bridgespec_spec import rules
from tests import bridges

# A miss is confirmed by a probe, so a short deadline makes a slow machine slower, not wrong.
SHORT_TIMEOUT = 1.0


def run_broken(bridge, only=None):
    profiles = {rules()[bridge.rule].profile, bridge.profile} - {"core", None}
    target = bridges.target(bridge.name, sorted(profiles))
    selection = select(target, only=bridge.cases if only is None else only)
    return run_cases(target, selection, Options(SHORT_TIMEOUT), slow=bridge.slow)


def findings_of(report):
    """For an assertion's message."""
    lines = [
        f"{finding.rule} in {case.id}, {finding.step}: expected {finding.expected}; got {finding.actual}"[:400]
        for case in report.cases
        for finding in case.findings
    ]
    return "\n".join([report.reason, *lines[:20]])
