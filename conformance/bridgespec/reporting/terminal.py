"""The report as plain text. One defect can fail hundreds of cases, so it is told by rule."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent

import bridgespec_spec
from bridgespec.reporting.model import CaseReport, FindingReport, Report, RuleReport, Verdict
from bridgespec.reporting.report import judge_case, plural
from bridgespec.results import CaseResult
from bridgespec.text import clip

Sighting = tuple[CaseReport, FindingReport]

WORDS: dict[Verdict, str] = {
    "pass": "passed",
    "fail": "failed",
    "warn": "warned",
    "expected_failure": "failed as expected",
    "not_checked": "not checked",
}
HEADLINES: dict[Verdict, str] = {
    "pass": "PASS",
    "fail": "FAIL",
    "warn": "PASS with warnings",
    "expected_failure": "PASS against the baseline",
    "not_checked": "NO VERDICT",
}
ISOLATION = {
    "confirmed_alone": "It failed again when run alone, in a fresh process.",
    "only_when_shared": "It passed when run alone: it fails only when other cases share the process.",
}
_STDERR_LINES = 8
_NAMED = 6
#: With more broken rules than this, each gets one case in full instead of two.
_FEW_RULES = 3


def render(report: Report) -> str:
    broken = report.findings_by_rule()
    failing = [(rule, new) for rule, seen in broken if (new := [s for s in seen if s[1].fails(report.strict)])]
    blocks = [
        [f"bridgespec {report.command}: {report.target}", *_notes(report)],
        *(_failure(rule, seen, 2 if len(failing) <= _FEW_RULES else 1) for rule, seen in failing),
        [line for rule, seen in broken if not report.strict for line in _warning(rule, seen)],
        [line for rule, seen in broken for line in _expected(rule, seen)],
        list(_not_checked(report)),
        [f"STALE baseline entry {entry}" for entry in report.stale[: 4 * _NAMED]]
        + [f"Update it with --write-baseline ({len(report.stale):,} stale in all)."] * bool(report.stale),
        [f"NEXT STEP: {report.advice}"] * bool(report.advice),
        list(_summary(report)),
    ]
    return "\n\n".join(text for block in blocks if (text := "\n".join(block))) + "\n"


def describe_case(case: CaseResult) -> str:
    """All that is known of one case, for a test's failure message."""
    return describe(judge_case(case))


def describe(case: CaseReport) -> str:
    lines = [f"{case.id}: {case.title}", *case.notes]
    for finding in case.findings:
        rule = bridgespec_spec.rules()[finding.rule]
        lines += [f"{rule.id} ({rule.level}): {rule.text}", *(indent(line, "  ") for line in _evidence(finding))]
    if case.reason:
        lines.append(f"not checked: {case.reason}")
    return "\n".join([*lines, *_circumstances(case)])


def clearest_first(seen: Sequence[Sighting]) -> list[Sighting]:
    """Best is a case that was written for the rule, fails alone, and broke nothing else first."""

    def obscurity(sighting: Sighting) -> tuple[object, ...]:
        case, finding = sighting
        return (
            case.isolation == "only_when_shared",
            next(first for first in case.findings if first.verdict == finding.verdict) is not finding,
            finding.rule not in case.rules,
            case.isolation is None,
            len(case.findings),
        )

    return sorted(seen, key=obscurity)


def totals(count: dict[Verdict, int]) -> str:
    parts = [f"{count[verdict]:,} {word}" for verdict, word in WORDS.items() if count[verdict] or verdict == "pass"]
    return f"{', '.join(parts)}, of {sum(count.values()):,}"


def _failure(rule: RuleReport, seen: Sequence[Sighting], in_full: int) -> Iterator[str]:
    yield f"FAIL {rule.id} ({rule.level}) in {plural(len(seen), 'case')}"
    yield f"  {rule.text}"
    best, *others = clearest_first(seen)
    # Recordings are real traffic, so each one that fails is named.
    recorded = [s for s in others if s[0].id.startswith("replay/") or s[1].file]
    written = [s for s in others if not (s[0].id.startswith("replay/") or s[1].file)]
    ordered = [best, *recorded, *written]
    if others and ordered[1][1].actual == best[1].actual:
        in_full = 1
    for case, finding in ordered[:in_full]:
        yield f"\n  {case.id}: {case.title}"
        yield indent("\n".join([*_evidence(finding), *_circumstances(case)]), "    ")
    named = max(in_full + _NAMED // 2, 1 + len(recorded))
    if ordered[in_full:]:
        yield "\n  also in:"
    for case, finding in ordered[in_full:named]:
        shared = " (only when shared)" if case.isolation == "only_when_shared" else ""
        yield f"    {_where(case, finding)}{shared}"
    if ordered[named:]:
        yield f"    and {len(ordered) - named:,} more"


def _evidence(finding: FindingReport) -> Iterator[str]:
    if finding.place:
        yield _field("at", finding.place)
    yield _field("expected", finding.expected)
    yield _field("actual", finding.actual)
    if finding.baseline_reason:
        yield _field("baseline", finding.baseline_reason)
    for frame in finding.frames:
        yield f"{'>' if frame.offending else ' '} {frame.at:>6} {frame.route:<17} {frame.text}"


def _circumstances(case: CaseReport) -> Iterator[str]:
    if case.stderr.strip():
        yield _field("stderr", "\n".join(f"| {clip(line, 200)}" for line in case.stderr.splitlines()[-_STDERR_LINES:]))
    if case.isolation:
        yield _field("alone", ISOLATION[case.isolation])
    if case.rerun and case.findings:
        yield _field("rerun", case.rerun)


def _field(name: str, text: str) -> str:
    return f"{name + ':':<10}" + text.replace("\n", "\n" + " " * 10)


def _where(case: CaseReport, finding: FindingReport) -> str:
    return finding.place if case.id in (finding.file or "") else ", ".join(filter(None, (case.id, finding.place)))


def _warning(rule: RuleReport, seen: Sequence[Sighting]) -> Iterator[str]:
    if warned := [sighting for sighting in seen if sighting[1].verdict == "warn"]:
        case, finding = clearest_first(warned)[0]
        yield f"WARN {rule.id} ({rule.level}) in {plural(len(warned), 'case')}: {rule.text}"
        expected, actual = (clip(" ".join(text.split()), 120) for text in (finding.expected, finding.actual))
        yield f"  {_where(case, finding)}: expected: {expected}; actual: {actual}"


def _expected(rule: RuleReport, seen: Sequence[Sighting]) -> Iterator[str]:
    for reason, count in Counter(finding.baseline_reason for _, finding in seen if finding.baseline_reason).items():
        yield f"EXPECTED {rule.id} ({rule.level}) in {plural(count, 'case')}: {reason.strip()}"


def _not_checked(report: Report) -> Iterator[str]:
    cases = Counter(case.reason for case in report.cases if case.reason)
    rules: dict[str, list[str]] = {reason: [] for reason, _ in cases.most_common()}
    for rule in report.rules:
        if rule.reason:
            rules.setdefault(rule.reason, []).append(rule.id)
    for reason, ids in rules.items():
        named = ", ".join(ids[:_NAMED]) + (", ..." if ids[_NAMED:] else "")
        counts = [plural(cases[reason], "case")] * bool(cases[reason])
        counts += [f"{plural(len(ids), 'rule')} ({named})"] * bool(ids)
        yield f"NOT CHECKED {' and '.join(counts)}: {reason}"


def _notes(report: Report) -> Iterator[str]:
    noted = [case for case in report.cases if case.notes]
    # The user chose each file of a check, but a run has hundreds of cases.
    shown = noted[:_NAMED] if report.command == "run" else noted
    for case in shown:
        yield f"\n{case.id}:"
        yield indent("\n".join(case.notes), "  ")
    if len(noted) > len(shown):
        yield f"\nThe notes of {plural(len(noted) - len(shown), 'more case')} are in the JSON and HTML reports."


def _summary(report: Report) -> Iterator[str]:
    if report.no_verdict and report.no_verdict != report.reason:
        yield f"The run was cut short: {report.no_verdict}"
    yield f"Cases: {totals(report.totals.cases)}, in {report.seconds:.1f} s"
    yield f"Rules: {totals(report.totals.rules)} (contract {report.contract}: {', '.join(report.profiles)})"
    yield f"{HEADLINES[report.verdict]}: {report.reason}"
