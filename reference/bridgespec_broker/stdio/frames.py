"""JSON-RPC frames. A line is routed by its envelope alone, and keeps its bytes unless a hook replaces it."""

from __future__ import annotations

import json
import re
from typing import Any

import msgspec

from bridgespec_broker.port import Json, encode

RequestId = int | float | str

# Twice what the engine's own parser accepts. Deeper values are read as null; the line itself still passes whole.
MAX_DEPTH = 256
_NOT_DECODED = (msgspec.DecodeError, ValueError, RecursionError)
_OPENING = re.compile(rb'\{"method": ?"[^"\\]+", ?"params": ?\{"threadId": ?"[^"\\]+"')


class _Thread(msgspec.Struct, gc=False):
    id: str | None = None


class _Params(msgspec.Struct, gc=False, rename="camel"):
    thread_id: str | None = None
    conversation_id: str | None = None  # in the older approval requests
    thread: _Thread | None = None  # in thread/started


class Envelope(msgspec.Struct, gc=False):
    id: RequestId | None = None
    method: str | None = None
    params: _Params | None = None

    @property
    def thread_id(self) -> str | None:
        params = self.params
        if params is None:
            return None
        return params.thread_id or params.conversation_id or (params.thread.id if params.thread else None)


_decode_envelope = msgspec.json.Decoder(Envelope).decode


def envelope(line: bytes) -> Envelope:
    """A junk line has an empty envelope, so it passes like any frame that is of no interest."""
    try:
        return _decode_envelope(line)
    except _NOT_DECODED:
        body = parse(line)
        request_id = dig(body, "id")
        params = dig(body, "params")
        return Envelope(
            request_id if type(request_id) in (int, float, str) else None,
            text(body, "method"),
            _Params(text(params, "threadId"), text(params, "conversationId"), _Thread(text(params, "thread", "id"))),
        )


def opening(line: bytes) -> bytes | None:
    """The start of a line, if it already tells the method and the thread, as the engine's deltas do."""
    found = _OPENING.match(line)
    return found[0] if found else None


def parse(line: bytes) -> Any:
    """None for junk. The standard parser takes the legal JSON that msgspec refuses, such as a lone surrogate."""
    try:
        return msgspec.json.decode(line)
    except _NOT_DECODED:
        pass
    try:
        return json.loads(_pruned(line.decode(errors="replace")))
    except ValueError:
        return None


def _pruned(source: str) -> str:
    kept, depth, start = [], 0, 0
    for token in re.finditer(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', source):
        if token[1] and (depth := depth + 1) == MAX_DEPTH + 1:
            kept += [source[start : token.start()], "null"]
            start = len(source)
        elif token[2] and (depth := depth - 1) == MAX_DEPTH:
            start = token.end()
    return "".join([*kept, source[start:]])


def dig(value: Any, *keys: str) -> Any:
    """The value at this path, or None: a neighbour's frame may have any shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *keys: str) -> str | None:
    for key in keys:  # not by `dig`, since a second call would double the cost of the commonest one
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def rows(value: Any, *keys: str) -> list[Any]:
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


class Frame:
    """A line, parsed on demand. To change a frame, make a new one with `Frame.of`."""

    def __init__(self, line: bytes, head: Envelope) -> None:
        self.line = line
        self.id = head.id
        self.method = head.method
        self.thread_id = head.thread_id
        self._body: Json | None = None

    @classmethod
    def of(cls, body: Json) -> Frame:
        line = encode(body)
        return cls(line, envelope(line))

    @property
    def body(self) -> Json:
        if self._body is None:
            body = parse(self.line)
            self._body = body if isinstance(body, dict) else {}
        return self._body

    @property
    def params(self) -> Json:
        params = self.body.get("params")
        return params if isinstance(params, dict) else {}

    @property
    def result(self) -> Json | None:
        """None if this response is an error."""
        body = self.body
        if "result" not in body or body.get("error") is not None:
            return None
        result = body["result"]
        return result if isinstance(result, dict) else {}
