"""Frames cut to one line, so that the part a finding speaks of still shows."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from bridgespec.reporting.model import FrameExcerpt
from bridgespec.results import Finding
from bridgespec.trace import Record

OFFENDING_WIDTH = 400
CONTEXT_WIDTH = 130
_MAX_DEPTH = 24
_MAX_ITEMS = 60
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{4}(?=[0-9a-f]{8}\b)")
#: Quoted text, or a word that is no plain English: a code, a field, an id.
_CLUE = re.compile(r"""["'`]([^"'`]{3,60})["'`]|(\w+(?:[_-]\w+)+|[a-z]+[A-Z]\w+|[A-Z]{4,})""")
#: Where the content of a frame begins, for a finding that gives no clue.
_CONTENT = ('"tool":"', '"error":"', '"state":', '"event":', '"toolOutput":', '"modelProvider":')


def excerpts(finding: Finding) -> list[FrameExcerpt]:
    words = f"{finding.actual[:500]} {finding.expected[:500]}"
    clues = [quoted or word for quoted, word in _CLUE.findall(_UUID.sub("", words))]
    return [
        FrameExcerpt(
            at=record.at,
            route=_route(record),
            text=_one_line(record, OFFENDING_WIDTH, clues) if offending else _one_line(record, CONTEXT_WIDTH),
            offending=offending,
        )
        for record in finding.frames
        for offending in [record.at == finding.at]
    ]


def _http_head(record: Record) -> str | None:
    """Over HTTP, a frame's detail is the message that really crossed the wire."""
    return None if record.mark or not record.detail else record.detail.get("http")


def _route(record: Record) -> str:
    if _http_head(record):
        return "server -> host" if record.source == "bridge" else "host -> server"
    return "mark" if record.mark else f"{record.source} -> {record.to}"


def _one_line(record: Record, width: int, clues: Sequence[str] = ()) -> str:
    if record.detail and (request := _http_head(record)):
        body = _UUID.sub("..", _compact(abridge(record.detail.get("body"), 4 * width, clues))).replace('\\"', '"')
        return f"{request} {_window(body, width - len(request), clues)}"
    if record.raw is not None:
        return _window(record.raw, width, clues)
    value = abridge(record.detail if record.mark else record.frame, 4 * width, clues)
    head = record.mark or ""
    if not record.mark and len(whole := _compact(value)) <= width:
        return whole
    # Too long to show as it is: the envelope shrinks to the method and the id, which leaves room for the content.
    if not record.mark and isinstance(value, dict):
        part = next((key for key in ("params", "error", "result") if key in value), "")
        head = str(value.get("method", part))[:60] + (f" #{str(value['id'])[-8:]}" if "id" in value else "")
        value = value.get(part, value)
    body = "" if value is None else _UUID.sub("..", _compact(value)).replace('\\"', '"')
    return f"{head} {_window(body, width - len(head), [*clues, *_CONTENT])}".strip()


def abridge(value: Any, width: int, clues: Sequence[str] = (), depth: int = 0) -> Any:
    """A copy with long strings, long lists and deep nesting cut."""
    if isinstance(value, str):
        return _window(value, width, clues)
    if not isinstance(value, dict | list):
        return value
    if depth == _MAX_DEPTH:
        return "..."
    more = len(value) - _MAX_ITEMS
    if isinstance(value, list):
        items = [abridge(item, width, clues, depth + 1) for item in value[:_MAX_ITEMS]]
        return [*items, f"... {more:,} more"] if more > 0 else items
    members = {key[:width]: abridge(item, width, clues, depth + 1) for key, item in islice(value.items(), _MAX_ITEMS)}
    return {**members, "...": f"{more:,} more"} if more > 0 else members


def _window(text: str, width: int, clues: Sequence[str]) -> str:
    """`width` characters around the first clue that the text holds."""
    if len(text) <= width:
        return text
    clue = next((clue for clue in clues if clue in text), "")
    lead_in = 0 if clue in _CONTENT else width // 4
    start = max(0, min(text.find(clue) - lead_in, len(text) - width))
    return f"{'... ' if start else ''}{text[start : start + width]}{' ...' if start + width < len(text) else ''}"


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
