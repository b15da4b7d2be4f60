"""Scrubbing a record: what the allow-lists name stays, and every other string becomes a placeholder."""

import json
import re
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from bridgespec.recorder import allowed
from bridgespec.recorder.texts import WRAPPER_TAG, Texts, as_overlong
from bridgespec.trace import Json, Record, dump_json, parse_json
from bridgespec_spec import error_codes

_QUOTABLE = allowed.FREE_TEXT - {"delta"}
#: A shorter delta is a word or less. Equal placeholders for equal words would be a cipher that frequency breaks.
_WORD_LENGTH = 16
#: Far below the recursion limit, and far above any frame of the protocol.
_MAX_DEPTH = 64
_SCALARS = frozenset([int, float, bool, type(None)])
_is_name = lru_cache(1024)(allowed.NAME.fullmatch)


class Scrubber:
    """Takes the records of one recording, in order."""

    def __init__(self, texts: Texts, *, keep_texts: bool = False) -> None:
        self._texts = texts
        self._keep_texts = keep_texts
        self._from_bridge = self._in_refusal = False
        self._method: Any = None

    def scrub(self, record: Record) -> Record:
        self._from_bridge, self._in_refusal = record.source == "bridge", False
        if record.frame is None:
            return replace(record, raw=record.raw and self._text("", record.raw, protocol=False))
        self._method = record.frame.get("method")
        return replace(record, frame=self._object(record.frame, protocol=True, depth=0), raw=None)

    def _object(self, members: Json, *, protocol: bool, depth: int) -> Json:
        """`protocol` says whether the object is the protocol's own, so that its fields mean what their names say."""
        if self._keep_texts and protocol and str(members.get("type")) in allowed.MESSAGE_ITEMS:
            self._keep_messages(members)
        scrubbed: Json = {}
        for key, value in members.items():
            if protocol and key in allowed.PLAIN:
                # Most of a frame is names and numbers, which are settled here without a call.
                stays = type(value) in _SCALARS or (key in allowed.NAMES and type(value) is str and _is_name(value))
                scrubbed[key] = value if stays else self._value(key, value, protocol=True, depth=depth + 1)
            else:
                known = key in allowed.KEYS or allowed.THREAD_ID.fullmatch(key)
                scrubbed[key if known else self._name(key)] = self._member(key, members, protocol=protocol, depth=depth)
        return scrubbed

    def _member(self, key: str, owner: Json, *, protocol: bool, depth: int) -> Any:
        """One whose name alone does not say what it holds."""
        value = owner[key]
        if key == "delta" and isinstance(value, str):
            return self._delta(value, str(owner.get("itemId")))
        if key == "arguments" and protocol and _is_tool(owner.get("tool")):
            return self._arguments(value, depth)
        if key == "answers" and protocol and isinstance(value, dict):
            # Each is filed under its question's id, which says nothing of what the user typed.
            return {
                self._string("id", question, protocol=True): self._value(key, answer, protocol=False, depth=depth + 1)
                for question, answer in value.items()
            }
        inside = protocol and _belongs_to_protocol(key, owner, depth)
        return self._value(key, value, protocol=inside, depth=depth + 1)

    def _keep_messages(self, members: Json) -> None:
        if not self._from_bridge:
            for key in allowed.MESSAGES:
                if isinstance(text := members.get(key), str):
                    self._texts.received(text, keep=True)

    def _arguments(self, arguments: Any, depth: int) -> Any:
        if self._keep_texts and isinstance(arguments, dict):
            self._keep_messages(arguments)
        scrubbed = self._value("arguments", arguments, protocol=True, depth=depth + 1)
        if isinstance(arguments, dict) and isinstance(scrubbed, dict):
            # A refusal must echo nothing of the request, so an echo has to outlast scrubbing.
            for (key, value), (new_key, new) in zip(arguments.items(), scrubbed.items(), strict=False):
                if key != new_key:
                    self._texts.may_be_quoted(key, new_key, is_message=False)
                if isinstance(value, str):
                    self._texts.may_be_quoted(value, new, is_message=key in allowed.MESSAGES)
        return scrubbed

    def _value(self, key: str, value: Any, *, protocol: bool, depth: int) -> Any:
        if isinstance(value, str):
            scrubbed = self._string(key, value, protocol=protocol)
            # Padding would spoil the JSON that `text` may hold.
            limit = allowed.LIMITS.get(key) if key != "text" else None
            return as_overlong(scrubbed, value, limit) if limit else scrubbed
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return value if protocol else int(self._texts.label(repr(value).removesuffix(".0")), 16)
        if depth > _MAX_DEPTH:
            return self._texts.placeholder(dump_json(value).decode())
        if isinstance(value, list):
            return [self._value(key, item, protocol=protocol, depth=depth + 1) for item in value]
        return self._object(value, protocol=protocol and key in allowed.OBJECTS, depth=depth)

    def _string(self, key: str, text: str, *, protocol: bool) -> str:
        if not text.strip() or (key not in allowed.FREE_TEXT and allowed.THREAD_ID.fullmatch(text)):
            return text
        if key == "code" and text in error_codes():
            return text
        if not protocol:
            return self._text(key, text, protocol=False)
        if (key in allowed.NAMES and _is_name(text)) or (key == "resetsAt" and allowed.TIME.fullmatch(text)):
            return text
        if key not in allowed.FREE_TEXT and text in allowed.WORDS:
            return text
        if key in allowed.PATHS:
            return self._texts.path(text)
        if key in ("name", "tool", "namespace"):
            return text if _is_tool(text) else self._name(text)
        if key == "message" and allowed.ENGINE_REFUSAL.fullmatch(text):
            return text
        if key in ("error", "failureReason"):
            code, colon, reason = text.partition(": ")
            if allowed.ERROR_CODE.fullmatch(code):
                return code + colon + self._text(key, reason, protocol=False)
        return self._text(key, text, protocol=True)

    def _text(self, key: str, text: str, *, protocol: bool) -> str:
        if self._from_bridge:
            prose = partial(self._texts.around_quotations, in_refusal=self._in_refusal)
            return self._texts.sent(text, self._payload if key == "text" else prose)
        scrubbed = self._texts.received(text)
        if protocol and key in _QUOTABLE:
            self._texts.may_be_quoted(text, scrubbed, is_message=key in allowed.MESSAGES)
        return scrubbed

    def _delta(self, text: str, item: str) -> str:
        if self._keep_texts and self._method == "item/agentMessage/delta":
            return text
        # A summary's deltas are the bridge's own copy of a message, and must stay equal to it.
        if len(text) < _WORD_LENGTH and text.strip() and not item.startswith(allowed.SUMMARY_PREFIX):
            return self._texts.placeholder(f"{item} {text}")
        return self._text("delta", text, protocol=False)

    def _name(self, name: str) -> str:
        """A placeholder that the engine accepts as a tool's name."""
        return f"name_{self._texts.label(name)}"

    def _payload(self, text: str) -> str:
        """A tool result is one JSON object. So is an event, which begins a line if the prose above it has a brace."""
        start, end = text.find("{"), text.rfind("}") + 1
        wrapped = WRAPPER_TAG.match(text.lstrip())
        if wrapped:
            start = text.find("\n{") + 1 or start
        if 0 <= start < end and (wrapped or not text[:start].strip()):
            with suppress(ValueError, RecursionError):
                members = parse_json(text[start:end])
                self._in_refusal = "error" in members
                body = json.dumps(self._object(members, protocol=True, depth=1), separators=(",", ":"))
                if not WRAPPER_TAG.search(text, start, end):
                    body = body.replace("<", "\\u003c")
                return self._wrapper_lines(text[:start]) + body + self._wrapper_lines(text[end:])
        return self._texts.around_quotations(text)

    def _wrapper_lines(self, text: str) -> str:
        pieces = re.split(f"({WRAPPER_TAG.pattern}|\r?\n)", text)
        return "".join(piece if at % 2 else self._texts.around_quotations(piece) for at, piece in enumerate(pieces))


def _is_tool(name: Any) -> bool:
    return isinstance(name, str) and name in allowed.TOOLS


def _belongs_to_protocol(key: str, owner: Json, depth: int) -> bool:
    if key == "result":
        return depth == 0
    if key == "inputSchema":
        return _is_tool(owner.get("name"))
    # An object under either name is a tool's or a user's own, except in the result of a control.
    return key in ("data", "content") and (isinstance(owner[key], list) or (key == "data" and "degradations" in owner))
