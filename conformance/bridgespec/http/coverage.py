"""What can be said of a server over HTTP, where the runner's own host does part of a stdio bridge's work."""

from functools import cache

from bridgespec.live.target import Target
from bridgespec.results import CaseResult
from bridgespec.scenarios.case import Case
from bridgespec_spec import rules

PROFILES = ("core", "permits", "http")
_HOSTS_WORK = "stdio only: over HTTP this is the host's work, and the runner is the host"
_NEEDS_COMMAND = "which takes a target file with a command that starts the server"


def _stdio_profile(name: str) -> str | None:
    return None if name in PROFILES else f"the profile {name} is stdio only"


@cache
def rules_out_of_reach() -> dict[str, str]:
    """Each rule that no HTTP implementation can keep or break, with the reason."""
    return {
        rule.id: _stdio_profile(rule.profile) or _HOSTS_WORK
        for rule in rules().values()
        if rule.profile not in PROFILES or rule.binding not in ("any", "http")
    }


def why_not_over_http(case: Case, target: Target) -> str | None:
    if why := _stdio_profile(case.profile) or (case.stdio_only and _HOSTS_WORK):
        return why
    if target.command:
        return None
    needs = {
        "a restart": case.restarts,
        "a look at the server's disk": any(step.disk for step in case.steps),
        "the server's permit file": any(step.profile for step in case.steps),
        "a start-up setting": case.scenario.env or case.scenario.variant,
    }
    return next((f"needs {what}, {_NEEDS_COMMAND}" for what, needed in needs.items() if needed), None)


def credit_the_server_alone(result: CaseResult) -> None:
    """What the host did proves nothing. No finding is dropped: if the host did not relay, the server held it up."""
    out_of_reach = rules_out_of_reach()
    own_rules = [rule for rule in result.rules if rule not in out_of_reach]
    result.exercised -= out_of_reach.keys()
    result.exercised |= {"HTTP-1"} if result.exercised else set()
    for finding in result.findings:
        if finding.rule in out_of_reach:
            finding.rule = own_rules[0] if own_rules and finding.rule in result.rules else "HTTP-1"
