"""Frames cut to one line, so that the part a finding speaks of still shows."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from bridgespec.reporting.model import FrameExcerpt
from bridgespec.results import Finding
from bridgespec.trace import Record

OFFENDING_WIDTH = 360
CONTEXT_WIDTH = 150
_MAX_DEPTH = 24
_MAX_ITEMS = 60
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{4}(?=[0-9a-f]{8}\b)")
#: Quoted text, or a word that is no plain English: a code, a field, an id.
_CLUE = re.compile(r"""["'`]([^"'`]{3,60})["'`]|(\w+(?:[_-]\w+)+|[a-z]+[A-Z]\w+|[A-Z]{4,})""")
#: Where the content of a frame begins, for a finding that gives no clue.
_CONTENT = ('"arguments"', '"event_type', '"contentItems"', '"toolOutput"', '"status"', '"item"')


def excerpts(finding: Finding) -> list[FrameExcerpt]:
    words = f"{finding.actual[:500]} {finding.expected[:500]}"
    clues = [quoted or word for quoted, word in _CLUE.findall(_UUID.sub("", words))]
    return [
        FrameExcerpt(
            at=record.at,
            route="mark" if record.mark else f"{record.source} -> {record.to}",
            text=one_line(record, OFFENDING_WIDTH, clues) if offending else one_line(record, CONTEXT_WIDTH),
            offending=offending,
        )
        for record in finding.frames
        for offending in [record.at == finding.at]
    ]


def one_line(record: Record, width: int, clues: Sequence[str] = ()) -> str:
    if record.mark:
        text = f"{record.mark} {_compact(abridge(record.detail, width, clues))}" if record.detail else record.mark
    elif record.raw is not None:
        text = _window(record.raw, 2 * width, clues)
    else:
        text = _compact(abridge(record.frame, width, clues))
    if len(text) <= width:
        return text
    text = _UUID.sub("..", text)
    # The head names the method or the id, and the window shows the content.
    head = width // 3 if width < OFFENDING_WIDTH else width // 5
    return text[:head] + _window(text[head:], width - head, [*clues, *_CONTENT])


def abridge(value: Any, width: int, clues: Sequence[str] = (), depth: int = 0) -> Any:
    """A copy with long strings, long lists and deep nesting cut. Its cost does not follow the frame's size."""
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
    found = next((at for clue in clues if (at := text.find(clue)) >= 0), 0)
    start = max(0, min(found - width // 8, len(text) - width))
    return f"{' ... ' if start else ''}{text[start : start + width]}{' ...' if start + width < len(text) else ''}"


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
