"""Verdicts and the exit status."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, get_args

import bridgespec_spec
from bridgespec.reporting.excerpt import excerpts
from bridgespec.reporting.model import CaseReport, FindingReport, Report, RuleReport, StaleEntry, Totals, Verdict
from bridgespec.results import CaseResult, Finding, Outcome
from bridgespec.text import clip

if TYPE_CHECKING:
    from bridgespec.reporting.baseline import Baseline

#: Enough for any message that a person reads; a frame of megabytes quoted whole is cut.
MAX_TEXT = 2000


def build_report(
    outcome: Outcome,
    *,
    strict: bool = False,
    require_complete: bool = False,
    baseline: Baseline | None = None,
    quote_warnings: bool = True,
) -> Report:
    cases = [judge_case(case, baseline, quote_warnings=quote_warnings) for case in outcome.cases]
    rules = _judge_rules(outcome, cases)
    stale = baseline.stale_entries(outcome) if baseline else []
    verdict, reason = _conclude(outcome, rules, stale, strict=strict, require_complete=require_complete)
    return Report(
        contract=bridgespec_spec.version(),
        command=outcome.command,
        target=outcome.target,
        profiles=list(outcome.profiles),
        strict=strict,
        require_complete=require_complete,
        verdict=verdict,
        reason=reason,
        exit_status=1 if verdict == "fail" else 3 if verdict == "not_checked" else 0,
        no_verdict=outcome.no_verdict,
        advice=outcome.advice,
        stale=stale,
        totals=Totals(cases=_tally(cases), rules=_tally(rules)),
        seconds=round(outcome.seconds, 3),
        rules=rules,
        cases=cases,
    )


def judge_case(case: CaseResult, baseline: Baseline | None = None, *, quote_warnings: bool = True) -> CaseReport:
    """Without `quote_warnings`, a broken SHOULD gets no excerpts of frames, which take most of the time."""
    catalogue = bridgespec_spec.rules()
    # Doing without a MAY breaks nothing, so it is only noted.
    optional = [finding for finding in case.findings if catalogue[finding.rule].level == "MAY"]
    findings = [
        _judge_finding(case, f, baseline, quote_warnings) for f in case.findings if catalogue[f.rule].level != "MAY"
    ]
    exercised = case.exercised | {finding.rule for finding in findings}
    reason = case.not_checked or (None if exercised else "it exercised no rule")
    return CaseReport(
        id=case.id,
        title=case.title,
        verdict=_worst([*(finding.verdict for finding in findings), "not_checked" if reason else "pass"]),
        reason=reason,
        rules=list(case.rules),
        exercised=sorted(exercised),
        findings=findings,
        isolation=case.isolation,
        stderr=case.stderr[-MAX_TEXT:].replace("\r\n", "\n") if findings else "",
        rerun=case.rerun,
        notes=[*case.notes, *(f"{found.rule} (MAY): {clip(found.actual, MAX_TEXT)}" for found in optional)],
        seconds=round(case.seconds, 3),
    )


def _judge_finding(
    case: CaseResult, finding: Finding, baseline: Baseline | None, quote_warnings: bool
) -> FindingReport:
    excuse = baseline.reason_for(finding.rule, case.id) if baseline else None
    verdict: Literal["fail", "warn"] = "fail" if bridgespec_spec.rules()[finding.rule].level == "MUST" else "warn"
    return FindingReport(
        rule=finding.rule,
        verdict="expected_failure" if excuse else verdict,
        expected=clip(finding.expected, MAX_TEXT),
        actual=clip(finding.actual, MAX_TEXT),
        step=finding.step,
        file=finding.file,
        at=finding.at,
        frames=excerpts(finding) if quote_warnings or verdict == "fail" else [],
        baseline_reason=excuse,
    )


def _judge_rules(outcome: Outcome, cases: Sequence[CaseReport]) -> list[RuleReport]:
    exercised = Counter(rule for case in cases for rule in case.exercised)
    broken: defaultdict[str, dict[str, Verdict]] = defaultdict(dict)
    obstacles: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        for finding in case.findings:
            broken[finding.rule][case.id] = finding.verdict
        for rule_id in case.rules:
            if case.reason:
                obstacles[rule_id][case.reason] += 1
            elif case.verdict in ("fail", "expected_failure"):
                first = next(finding for finding in case.findings if finding.verdict != "warn")
                obstacles[rule_id][f"blocked by {first.rule}"] += 1
    otherwise = "no input exercised it" if outcome.command == "check" else "no case that ran exercised it"

    reports = []
    for rule in bridgespec_spec.rules().values():
        if rule.profile not in outcome.profiles and rule.id not in broken:
            continue
        verdict: Verdict = "pass" if exercised[rule.id] else "not_checked"
        if rule.id in broken:
            verdict = _worst_of_rule(broken[rule.id].values())
        reason = next((reason for reason, _ in obstacles[rule.id].most_common(1)), otherwise)
        reason = outcome.out_of_reach.get(rule.id, reason)
        reports.append(
            RuleReport(
                id=rule.id,
                level=rule.level,
                profile=rule.profile,
                family=rule.family,
                text=rule.text,
                verdict=verdict,
                reason=reason if verdict == "not_checked" else None,
                out_of_reach=rule.id in outcome.out_of_reach,
                exercised=exercised[rule.id],
                broken_in=list(broken.get(rule.id, ())),
            )
        )
    return reports


def _conclude(
    outcome: Outcome, rules: Sequence[RuleReport], stale: Sequence[StaleEntry], *, strict: bool, require_complete: bool
) -> tuple[Verdict, str]:
    count = _tally(rules)
    unchecked = sum(rule.is_gap for rule in rules)
    if count["fail"]:
        return "fail", f"{plural(count['fail'], 'MUST rule')} broken"
    if count["warn"] and strict:
        return "fail", f"{plural(count['warn'], 'SHOULD rule')} broken, under --strict"
    if outcome.no_verdict:
        return "not_checked", outcome.no_verdict
    if count["not_checked"] == len(rules):
        return "not_checked", "nothing was checked"
    if stale:
        return "fail", "the baseline is stale"
    if unchecked and require_complete:
        return "fail", f"{plural(unchecked, 'MUST rule')} not checked, under --require-complete"
    gaps = f"; {plural(unchecked, 'MUST rule')} not checked" if unchecked else ""
    if count["expected_failure"]:
        return "expected_failure", f"{plural(count['expected_failure'], 'rule')} broken, as the baseline expects{gaps}"
    if count["warn"]:
        return "warn", f"no MUST rule broken; {plural(count['warn'], 'SHOULD rule')} broken{gaps}"
    return "pass", f"no rule broken{gaps}"


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=get_args(Verdict).index)


def _worst_of_rule(verdicts: Iterable[Verdict]) -> Verdict:
    """One finding outside the baseline outweighs any number inside it."""
    return next((verdict for verdict in verdicts if verdict != "expected_failure"), "expected_failure")


def _tally(judged: Sequence[CaseReport] | Sequence[RuleReport]) -> dict[Verdict, int]:
    return {verdict: sum(item.verdict == verdict for item in judged) for verdict in get_args(Verdict)}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
