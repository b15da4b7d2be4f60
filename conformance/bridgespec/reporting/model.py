"""The JSON report. Every other report is a view of it, and its JSON Schema is generated from these classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bridgespec.text import printable

Verdict = Literal["fail", "expected_failure", "warn", "not_checked", "pass"]
Level = Literal["MUST", "SHOULD", "MAY"]


class Part:
    def __post_init__(self) -> None:
        """Text from a user or a target is made harmless here, once, for every report."""
        for name, value in vars(self).items():
            if isinstance(value, str):
                setattr(self, name, printable(value))
            elif isinstance(value, list):
                value[:] = [printable(item) if isinstance(item, str) else item for item in value]


@dataclass(kw_only=True)
class FrameExcerpt(Part):
    at: int
    """The position in the trace; in a file, the line number."""
    route: str
    """Such as `engine -> bridge`, or `mark`."""
    text: str
    """The frame on one line. A long one is cut, and is then no longer JSON."""
    offending: bool


@dataclass(kw_only=True)
class FindingReport(Part):
    rule: str
    verdict: Literal["fail", "expected_failure", "warn"]
    expected: str
    actual: str
    step: str | None
    file: str | None
    at: int | None
    frames: Sequence[FrameExcerpt]
    baseline_reason: str | None

    @property
    def place(self) -> str:
        position = self.file if self.at is None or not self.file else f"{self.file}:{self.at}"
        return ", ".join(filter(None, (position, self.step)))

    def fails(self, strict: bool) -> bool:
        return self.verdict == "fail" or (strict and self.verdict == "warn")


@dataclass(kw_only=True)
class CaseReport(Part):
    id: str
    title: str
    verdict: Verdict
    reason: str | None
    """Why the case was not checked to its end."""
    rules: list[str]
    """The rules that the case was written for."""
    exercised: list[str]
    """The rules that it really put to the test."""
    findings: Sequence[FindingReport]
    isolation: Literal["confirmed_alone", "only_when_shared"] | None
    stderr: str
    """The end of the target's stderr, for a case with findings."""
    rerun: str | None
    notes: list[str]
    seconds: float


@dataclass(kw_only=True)
class RuleReport(Part):
    id: str
    level: Level
    profile: str
    family: str
    text: str
    verdict: Verdict
    reason: str | None
    """Why the rule was not checked."""
    out_of_reach: bool = False
    """This kind of target or input cannot show it, so `--require-complete` does not ask for it."""
    exercised: int
    """How many cases put it to the test."""
    broken_in: list[str]
    """The ids of the cases that broke it."""

    @property
    def is_gap(self) -> bool:
        return self.level == "MUST" and self.verdict == "not_checked" and not self.out_of_reach


@dataclass(kw_only=True)
class StaleEntry(Part):
    rule: str
    case: str | None
    cause: str

    def __str__(self) -> str:
        return f"{self.rule}{f' in {self.case}' if self.case else ''}: {self.cause}"


@dataclass(kw_only=True)
class Totals(Part):
    cases: dict[Verdict, int]
    rules: dict[Verdict, int]
    """Every rule of the chosen profiles is counted."""


@dataclass(kw_only=True)
class Report(Part):
    """The result of `bridgespec run`, `check` or `fuzz`."""

    format: Literal[1] = 1
    """Rises when a field is removed or changes its meaning; fields may be added without that."""
    contract: str
    """The version of the contract."""
    command: Literal["run", "check", "fuzz"]
    target: str
    profiles: list[str]
    strict: bool
    require_complete: bool
    verdict: Verdict
    reason: str
    """The verdict's cause, in one sentence."""
    exit_status: Literal[0, 1, 3]
    no_verdict: str | None
    """Why the run could not be finished."""
    advice: str | None
    """What to build first."""
    stale: Sequence[StaleEntry]
    """The baseline's entries that now pass or match nothing."""
    totals: Totals
    seconds: float
    rules: Sequence[RuleReport]
    cases: Sequence[CaseReport]

    def findings_by_rule(self) -> list[tuple[RuleReport, list[tuple[CaseReport, FindingReport]]]]:
        """Each broken rule, with the first finding of it in each case."""
        found: dict[str, dict[str, tuple[CaseReport, FindingReport]]] = {}
        for case in self.cases:
            for finding in case.findings:
                found.setdefault(finding.rule, {}).setdefault(case.id, (case, finding))
        return [(rule, list(found[rule.id].values())) for rule in self.rules if rule.id in found]
