"""The report as the pydantic model that the Python API returns.

The commands do without it, since loading pydantic takes as long as all the rest of checking a usual recording.
"""

from pydantic import BaseModel, ConfigDict

from bridgespec.reporting import model


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)


class FrameExcerpt(_Model, model.FrameExcerpt): ...


class FindingReport(_Model, model.FindingReport):
    frames: list[FrameExcerpt]


class CaseReport(_Model, model.CaseReport):
    findings: list[FindingReport]


class RuleReport(_Model, model.RuleReport): ...


class StaleEntry(_Model, model.StaleEntry):
    __str__ = model.StaleEntry.__str__


class Totals(_Model, model.Totals): ...


class Report(_Model, model.Report):
    stale: list[StaleEntry]
    totals: Totals
    rules: list[RuleReport]
    cases: list[CaseReport]
