"""Annotations and the step summary of GitHub Actions."""

import re
import secrets
from collections.abc import Iterator

from bridgespec.reporting.model import Report
from bridgespec.reporting.report import plural
from bridgespec.reporting.terminal import HEADLINES, WORDS, clearest_first, totals
from bridgespec.text import clip

_IN_MESSAGE = "%\r\n"
_IN_PROPERTY = _IN_MESSAGE + ":,"


def log(report: Report, text: str) -> str:
    """The terminal report, fenced so that no target's words act as a workflow command, and then the annotations."""
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}::{token}::\n" + "".join(_annotations(report))


def _annotations(report: Report) -> Iterator[str]:
    """One for each rule, since GitHub shows only ten errors and ten warnings of a step."""
    if report.exit_status:
        message = "\n".join(filter(None, (report.reason, report.advice, *map(str, report.stale[:20]))))
        yield _command("error", message, title=f"bridgespec: {HEADLINES[report.verdict]}")
    for rule, seen in report.findings_by_rule():
        if new := [sighting for sighting in seen if sighting[1].verdict != "expected_failure"]:
            case, finding = clearest_first(new)[0]
            lines = [
                rule.text,
                f"{case.id} {finding.place}",
                f"expected: {finding.expected}",
                f"actual: {finding.actual}",
            ]
            yield _command(
                "error" if finding.fails(report.strict) else "warning",
                "\n".join(lines + [f"rerun: {case.rerun}"] * bool(case.rerun)),
                title=f"{rule.id} ({rule.level}) broken in {plural(len(new), 'case')}",
                file=finding.file,
                line=finding.file and finding.at,
            )


def _command(kind: str, message: str, **properties: object) -> str:
    given = ",".join(f"{key}={_escape(str(value), _IN_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{kind} {given}::{_escape(message, _IN_MESSAGE)}\n"


def _escape(text: str, special: str) -> str:
    return re.sub(f"[{special}]", lambda found: f"%{ord(found[0]):02X}", text)


def summary(report: Report) -> str:
    lines = [
        f"## bridgespec: {HEADLINES[report.verdict]}\n",
        f"{_cell(report.reason)}\n",
        f"- Target: {_cell(report.target)}",
        f"- Cases: {totals(report.totals.cases)}",
        f"- Rules: {totals(report.totals.rules)}",
        *[f"- **Next step:** {_cell(report.advice or '')}"] * bool(report.advice),
        *(f"- Stale baseline entry {_cell(str(entry))}" for entry in report.stale[:20]),
    ]
    if broken := report.findings_by_rule():
        lines += ["", "| Rule | Verdict | Cases | For example | Expected | Actual |", "|---|---|--:|---|---|---|"]
    for rule, seen in broken:
        case, finding = clearest_first([sighting for sighting in seen if sighting[1].verdict == rule.verdict])[0]
        cells = [f"{rule.id} ({rule.level})", WORDS[rule.verdict], str(len(seen)), f"{case.id} {finding.place}"]
        lines.append(f"| {' | '.join(map(_cell, [*cells, finding.expected, finding.actual]))} |")
    if unchecked := [rule for rule in report.rules if rule.reason]:
        lines.append(f"\n<details><summary>{plural(len(unchecked), 'rule')} not checked</summary>\n")
        lines += [f"- {rule.id} ({rule.level}): {_cell(rule.reason or '')}" for rule in unchecked]
        lines.append("\n</details>")
    return "\n".join(lines) + "\n\n"


def _cell(text: str) -> str:
    return markdown_text(clip(text, 400))


def markdown_text(text: str) -> str:
    """One line in which Markdown finds no markup, link or table border."""
    return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
