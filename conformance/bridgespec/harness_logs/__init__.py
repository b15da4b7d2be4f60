"""Judges the session logs of DeepSeek Harness by the rules of the lineage profile."""

from collections.abc import Sequence
from pathlib import Path

from bridgespec.harness_logs.family import Families
from bridgespec.harness_logs.judge import judge
from bridgespec.harness_logs.logfile import is_harness_log
from bridgespec.harness_logs.session import read_session
from bridgespec.results import CaseResult
from bridgespec_spec import rules

__all__ = ["LIVE_ONLY_RULES", "check_logs", "is_harness_log", "log_only_rules"]

#: A log holds neither the budget nor the process, and its tools and stops are the harness's own.
LIVE_ONLY_RULES = ("LIN-3", "LIN-4", "LIN-14", "LIN-15", "LIN-16")


def log_only_rules() -> dict[str, str]:
    return {rule.id: "only a DeepSeek Harness log can show it" for rule in rules().values() if rule.binding == "log"}


def check_logs(paths: Sequence[Path]) -> list[CaseResult]:
    """One case a log, parents first. The first case of each family has the family's tree in its notes."""
    distinct = {path.resolve(): path for path in paths}
    families = Families([read_session(distinct[file]) for file in sorted(distinct)])
    cases = []
    for members, tree in families.trees():
        judged = [judge(session, families) for session in members]
        judged[0].notes[:0] = tree
        cases += judged
    return cases
