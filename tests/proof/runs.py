"""Runs of the suite against the bridges of tests/bridges, in this process."""

from bridgespec.live.suite import Options
from bridgespec.running import run_cases, select
from bridgespec_spec import rules
from tests import bridges

# Many defects show only as a missed deadline, and the usual one would make this the slowest part of CI.
SHORT_TIMEOUT = 1.0


def run(target, only=()):
    return run_cases(target, select(target, only=only), Options())


def run_broken(bridge):
    profiles = {rules()[bridge.rule].profile, bridge.profile} - {"core", None}
    target = bridges.http_target(bridge.name) if "http" in profiles else bridges.target(bridge.name, sorted(profiles))
    selection = select(target, only=bridge.cases)
    outcome = run_cases(target, selection, Options(SHORT_TIMEOUT), slow=bridge.slow)
    # A loaded machine may not even start the bridge in that time.
    return run_cases(target, selection, Options(), slow=bridge.slow) if outcome.no_verdict else outcome


def findings_of(report):
    """For an assertion's message."""
    lines = [
        f"{finding.rule} in {case.id}, {finding.step}: expected {finding.expected}; got {finding.actual}"[:400]
        for case in report.cases
        for finding in case.findings
    ]
    return "\n".join([report.reason, *lines[:20]])
