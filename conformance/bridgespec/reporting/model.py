"""The JSON report. Every other report is a view of it, and its JSON Schema is generated from these classes."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from bridgespec.text import printable

Verdict = Literal["fail", "expected_failure", "warn", "not_checked", "pass"]
Level = Literal["MUST", "SHOULD", "MAY"]
#: Text from a user or a target. Made harmless here, once, for every report.
Text = Annotated[str, BeforeValidator(printable)]


class Part(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True, defer_build=True
    )


class FrameExcerpt(Part):
    at: int
    """The position in the trace; in a file, the line number."""
    route: Text
    """Such as `engine -> bridge`, or `mark`."""
    text: Text
    """The frame on one line. A long one is cut, and is then no longer JSON."""
    offending: bool


class FindingReport(Part):
    rule: str
    verdict: Literal["fail", "expected_failure", "warn"]
    expected: Text
    actual: Text
    step: Text | None
    file: Text | None
    at: int | None
    frames: list[FrameExcerpt]
    baseline_reason: Text | None

    @property
    def place(self) -> str:
        position = self.file if self.at is None or not self.file else f"{self.file}:{self.at}"
        return ", ".join(filter(None, (position, self.step)))

    def fails(self, strict: bool) -> bool:
        return self.verdict == "fail" or (strict and self.verdict == "warn")


class CaseReport(Part):
    id: Text
    title: Text
    verdict: Verdict
    reason: Text | None
    """Why the case was not checked to its end."""
    rules: list[str]
    """The rules that the case was written for."""
    exercised: list[str]
    """The rules that it really put to the test."""
    findings: list[FindingReport]
    isolation: Literal["confirmed_alone", "only_when_shared"] | None
    stderr: Text
    """The end of the target's stderr, for a case with findings."""
    rerun: Text | None
    notes: list[Text]
    seconds: float


class RuleReport(Part):
    id: str
    level: Level
    profile: str
    family: str
    text: str
    verdict: Verdict
    reason: Text | None
    """Why the rule was not checked."""
    out_of_reach: bool = False
    """This kind of target or input cannot show it, so `--require-complete` does not ask for it."""
    exercised: int
    """How many cases put it to the test."""
    broken_in: list[Text]
    """The ids of the cases that broke it."""

    @property
    def is_gap(self) -> bool:
        return self.level == "MUST" and self.verdict == "not_checked" and not self.out_of_reach


class StaleEntry(Part):
    rule: Text
    case: Text | None
    cause: str

    def __str__(self) -> str:
        return f"{self.rule}{f' in {self.case}' if self.case else ''}: {self.cause}"


class Totals(Part):
    cases: dict[Verdict, int]
    rules: dict[Verdict, int]
    """Every rule of the chosen profiles is counted."""


class Report(Part):
    """The result of `bridgespec run`, `check` or `fuzz`."""

    format: Literal[1] = 1
    """Rises when a field is removed or changes its meaning; fields may be added without that."""
    contract: str
    """The version of the contract."""
    command: Literal["run", "check", "fuzz"]
    target: Text
    profiles: list[str]
    strict: bool
    require_complete: bool
    verdict: Verdict
    reason: Text
    """The verdict's cause, in one sentence."""
    exit_status: Literal[0, 1, 3]
    no_verdict: Text | None
    """Why the run could not be finished."""
    advice: Text | None
    """What to build first."""
    stale: list[StaleEntry]
    """The baseline's entries that now pass or match nothing."""
    totals: Totals
    seconds: float
    rules: list[RuleReport]
    cases: list[CaseReport]

    def findings_by_rule(self) -> list[tuple[RuleReport, list[tuple[CaseReport, FindingReport]]]]:
        """Each broken rule, with the first finding of it in each case."""
        found: dict[str, dict[str, tuple[CaseReport, FindingReport]]] = {}
        for case in self.cases:
            for finding in case.findings:
                found.setdefault(finding.rule, {}).setdefault(case.id, (case, finding))
        return [(rule, list(found[rule.id].values())) for rule in self.rules if rule.id in found]
