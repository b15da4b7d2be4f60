"""The HTML report: one file that needs no network.

Each case's messages are stored compressed, and are unpacked only when the reader opens that case. That keeps the
whole suite small on disk and quick to open. They are also written case by case, so only one case's are in memory.
"""

import hashlib
import html
import zlib
from base64 import b64encode
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from string import Template

from bridgespec.reporting.excerpt import abridge
from bridgespec.reporting.messages import ROLES, Message, messages
from bridgespec.reporting.model import Report
from bridgespec.reporting.terminal import HEADLINES, ISOLATION, WORDS, totals
from bridgespec.results import CaseResult, Outcome
from bridgespec.text import clip, printable
from bridgespec.trace import Record, dump_json

#: Ordinary frames are a tenth of this. A longer one keeps its shape, with each long string cut.
MAX_FRAME = 20_000
_CUT_STRING = 1_000
#: More rows than this, in a long recording, are slow to draw and nobody reads them.
MAX_MESSAGES = 3_000
_AROUND_A_FINDING = 100
#: Naming a record's thread takes all the records before it. Past these, a finding has only the few that it holds.
_MOST_READ = 20_000


def render(report: Report, outcome: Outcome) -> Iterator[str]:
    template, style, script = (
        (files(__package__) / "assets" / name).read_text(encoding="utf-8")
        for name in ("report.html", "report.css", "report.js")
    )
    data = {"report": report, "roles": ROLES, "words": WORDS, "isolation": ISOLATION}
    texts = {
        "verdict": report.verdict,
        "headline": HEADLINES[report.verdict],
        "reason": report.reason,
        "target": f"bridgespec {report.command}: {report.target}",
        "cases": totals(report.totals.cases),
        "rules": totals(report.totals.rules),
        "contract": f"{report.contract} ({', '.join(report.profiles)})",
    }
    fields = {name: html.escape(text) for name, text in texts.items()} | {
        "style": style,
        "script": script,
        "script_hash": b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no "<" in it, nothing in the data can end its script element.
        "data": dump_json(data).decode().replace("<", "\\u003c"),
    }
    head, tail = template.split("$diagrams")
    yield Template(head).substitute(fields)
    yield from (f"{_diagram(case)}\n" for case in outcome.cases)
    yield Template(tail).substitute(fields)


def _diagram(case: CaseResult) -> str:
    records = list(islice(case.trace, _MOST_READ))
    around = {record.at: record for finding in case.findings for record in finding.frames}
    last = records[-1].at if records else -1
    records += (around[at] for at in sorted(around) if at > last)
    near = {
        at
        for finding in case.findings
        if finding.at is not None
        for at in range(finding.at - _AROUND_A_FINDING, finding.at + _AROUND_A_FINDING)
    }
    rows = [
        _row(message)
        for index, message in enumerate(messages(records))
        if index < MAX_MESSAGES or message.record.at in near
    ]
    return b64encode(zlib.compress(dump_json({"rows": rows, "partial": len(rows) < len(records)}), 3)).decode()


def _row(message: Message) -> tuple[object, ...]:
    record = message.record
    return record.at, message.who, message.to, message.label, message.text, message.routine, *_frame(record)


def _frame(record: Record) -> tuple[str, str]:
    """The frame's text, and its form: whole JSON, JSON that was cut, or plain text."""
    if record.raw is not None:
        return printable(clip(record.raw, MAX_FRAME)), "text"
    value = record.detail if record.mark else record.frame
    try:
        if len(whole := dump_json(value)) <= MAX_FRAME:
            return printable(whole.decode()), "whole"
    except RecursionError:
        pass
    return printable(clip(dump_json(abridge(value, _CUT_STRING)).decode(), MAX_FRAME)), "cut"
