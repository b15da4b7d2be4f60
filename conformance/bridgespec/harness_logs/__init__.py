"""Judges the session logs of DeepSeek Harness by the rules of the lineage profile."""

from collections.abc import Sequence
from pathlib import Path

from bridgespec.harness_logs.family import Families
from bridgespec.harness_logs.judge import judge
from bridgespec.harness_logs.logfile import is_harness_log
from bridgespec.harness_logs.session import read_session
from bridgespec.results import CaseResult

__all__ = ["check_logs", "is_harness_log"]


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
