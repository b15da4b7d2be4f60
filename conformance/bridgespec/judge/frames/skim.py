"""A recording's lines, read only far enough to tell a notification and its thread."""

from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct, json

_ABSENT = Raw()
_Id = Annotated[str, Meta(min_length=1)] | None


class _Thread(Struct, frozen=True, gc=False):
    id: _Id = None


class _Params(Struct, rename="camel", frozen=True, gc=False):
    thread_id: _Id = None
    thread: _Thread = _Thread()
    conversation_id: None = None


class _Head(Struct, gc=False):
    method: str = ""
    id: Raw = _ABSENT
    params: _Params = _Params()


class Line(Struct, tag_field="from", forbid_unknown_fields=True, gc=False):
    t_ms: float


class FromEngine(Line, tag="engine"):
    to: Literal["bridge"]
    frame: _Head


class FromBridge(Line, tag="bridge"):
    to: Literal["desktop", "engine"]
    frame: Raw


_decode = json.Decoder(FromEngine | FromBridge).decode


def skimmed(lines: list[bytes]) -> list[Line | None]:
    """None stands for a line of any other shape."""
    found: list[Line | None] = []
    # What the decoder skips, it checks as JSON but not as UTF-8.
    remaining = map(_decode, lines if all(map(bytes.isascii, lines)) else map(bytes.decode, lines))
    while len(found) < len(lines):
        try:
            found += remaining  # after an error it keeps what it has, and goes on at the next line
        except (ValueError, RecursionError):
            found.append(None)
    return found
