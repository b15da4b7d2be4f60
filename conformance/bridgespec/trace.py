"""A trace: every line on a bridge's two pipes, in the order the observer saw them."""

import json
from typing import Any, Literal

import msgspec

Json = dict[str, Any]
Party = Literal["desktop", "bridge", "engine"]


class Record(msgspec.Struct, omit_defaults=True):
    """One line of a recording: a frame, a line that is no JSON object (`raw`), or a `mark`."""

    t_ms: float
    source: Party | None = msgspec.field(default=None, name="from")
    to: Party | None = None
    frame: Any = None
    #: The line as written, kept where `frame` cannot show it: junk, or repeated keys.
    raw: str | None = None
    #: What the observer did or saw beside the pipes. Readers pass over marks that they do not know.
    mark: str | None = None
    detail: Json | None = None
    #: The position in the trace; in a file, the line number. Not stored.
    at: int = 0
    #: The case that this record belongs to, where cases share a process. Not stored.
    scope: Any = None


_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def parse_json(text: bytes | str) -> Any:
    """Raises ValueError or RecursionError. A lone surrogate is legal JSON that only the slower reader takes."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return json.loads(text if isinstance(text, str) else text.decode())


def dump_json(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":")).encode()


def record_of_line(t_ms: float, source: Party, to: Party, line: bytes) -> Record:
    """The record of one line from a pipe, given without its newline."""
    try:
        frame = parse_json(line)
    except (ValueError, RecursionError):
        frame = None
    if isinstance(frame, dict):
        return Record(t_ms, source, to, frame)
    return Record(t_ms, source, to, raw=line.decode(errors="replace").removesuffix("\r"))
