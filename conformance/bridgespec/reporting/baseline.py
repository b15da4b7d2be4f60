"""The baseline: failures that are expected for now, and the test that keeps the list from going stale."""

import fnmatch
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field

import bridgespec_spec
from bridgespec import yaml_files
from bridgespec.errors import InputError
from bridgespec.files import Strict, validated
from bridgespec.reporting.model import StaleEntry
from bridgespec.results import CaseResult, Outcome

UNEXPLAINED = "Not explained yet."


class Entry(Strict):
    """An entry always names its rule, so that it cannot hide another rule breaking in the same case."""

    rule: str
    reason: str = Field(pattern=r"\S")
    #: Case ids, in which `*` matches anything. Left out, the entry covers every case. Left empty, it is refused:
    #: deleting an entry's last case must not widen it.
    cases: list[str] = Field(default=[], min_length=1)

    @cached_property
    def _ids(self) -> frozenset[str]:
        return frozenset(self.cases)

    @cached_property
    def _patterns(self) -> list[str]:
        return [pattern for pattern in self.cases or ["*"] if "*" in pattern]

    def covers(self, case_id: str) -> bool:
        return case_id in self._ids or any(_matching(pattern, [case_id]) for pattern in self._patterns)


class Baseline(Strict):
    format: Literal[1]
    expected_failures: list[Entry]

    def reason_for(self, rule: str, case_id: str) -> str | None:
        return next((e.reason for e in self.expected_failures if e.rule == rule and e.covers(case_id)), None)

    def by_rule(self) -> "Baseline":
        widened = [Entry(rule=entry.rule, reason=entry.reason) for entry in self.expected_failures]
        return Baseline(format=1, expected_failures=widened)

    def stale_entries(self, outcome: Outcome) -> list[StaleEntry]:
        return [StaleEntry(rule=rule, case=case, cause=cause) for rule, case, cause in self._stale(outcome)]

    def updated(self, outcome: Outcome, *, strict: bool) -> "Baseline":
        """Without what is stale, and with what newly fails. What the run did not check stays as it is."""
        stale = {(rule, case) for rule, case, _ in self._stale(outcome)}
        entries = []
        for entry in self.expected_failures:
            cases = [case for case in entry.cases if (entry.rule, case) not in stale]
            if cases or (not entry.cases and (entry.rule, None) not in stale):
                entries.append(Entry.model_construct(rule=entry.rule, reason=entry.reason, cases=cases))

        failing: dict[str, set[str]] = {}
        for case in outcome.cases:
            for finding in case.findings:
                if not self.reason_for(finding.rule, case.id):
                    failing.setdefault(finding.rule, set()).add(case.id)
        for rule in bridgespec_spec.rules().values():
            if rule.id in failing and (rule.level == "MUST" or (strict and rule.level == "SHOULD")):
                # A new failure never inherits a reason that someone gave for another.
                blank = [e for e in entries if e.rule == rule.id and e.reason == UNEXPLAINED]
                cases = sorted(failing[rule.id].union(*(entry.cases for entry in blank)))
                entries = [entry for entry in entries if entry not in blank]
                entries.append(Entry(rule=rule.id, reason=UNEXPLAINED, cases=cases))
        return Baseline(format=1, expected_failures=entries)

    def _stale(self, outcome: Outcome) -> Iterator[tuple[str, str | None, str]]:
        results = {case.id: case for case in outcome.cases}
        known = {*outcome.catalogue, *results}
        for entry in self.expected_failures:
            patterns: Sequence[str | None] = entry.cases or (None,)
            for pattern in patterns:
                matched = _matching(pattern or "*", known)
                if entry.rule not in bridgespec_spec.rules():
                    yield entry.rule, pattern, "there is no such rule"
                # Only `run` has a catalogue: the files given to `check` are a selection of the user's own.
                elif not matched and outcome.catalogue and outcome.command == "run":
                    yield entry.rule, pattern, "there is no such case"
                elif (
                    not outcome.no_verdict
                    # A search that does not meet a failure says nothing of it.
                    and outcome.command != "fuzz"
                    and all(case_id in results for case_id in matched)
                    and _now_passes(entry.rule, [results[case_id] for case_id in matched], outcome.profiles)
                ):
                    yield entry.rule, pattern, "it now passes"


def _matching(pattern: str, ids: Collection[str]) -> list[str]:
    if "*" not in pattern:
        return [pattern] if pattern in ids else []
    return [case_id for case_id in ids if case_id == pattern or fnmatch.fnmatchcase(case_id, pattern)]


def _now_passes(rule: str, cases: list[CaseResult], profiles: Collection[str]) -> bool:
    """True only on evidence: a case that was cut short may have been about to break the rule."""
    if any(finding.rule == rule for case in cases for finding in case.findings):
        return False
    catalogue = bridgespec_spec.rules()

    def settles(case: CaseResult) -> bool:
        if case.not_checked:
            return False
        unbroken = all(catalogue[finding.rule].level != "MUST" for finding in case.findings)
        return rule in case.exercised or (unbroken and bool(case.exercised) and catalogue[rule].profile in profiles)

    if not all(settles(case) for case in cases if rule in case.rules):
        return False
    return any(settles(case) and (len(cases) == 1 or rule in case.exercised) for case in cases)


def read_baseline(path: Path) -> Baseline:
    found = list(yaml_files.documents(path))
    node, data = found[0] if len(found) == 1 else (None, None)
    if node is None or not isinstance(data, dict) or not isinstance(data.get("format"), int | float | str):
        raise InputError(f"{path}: not a baseline, which begins with `format: 1`")
    # Deleting the last entry leaves YAML's null.
    data["expected_failures"] = data.get("expected_failures") or []
    return validated(Baseline, data, partial(yaml_files.locate, path, node))


def write_baseline(path: Path, baseline: Baseline) -> None:
    text = yaml.safe_dump(baseline.model_dump(exclude_defaults=True), sort_keys=False, allow_unicode=True, width=120)
    # The reasons are someone's work: a full disk must not leave half of them.
    destination = path.resolve()
    draft = destination.with_name(f".{destination.name}.new")
    draft.write_text(text, encoding="utf-8", newline="\n")
    draft.replace(destination)
