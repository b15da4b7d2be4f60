"""One log, reduced to what the rules need."""

import json
import re
from array import array
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from bridgespec.harness_logs.logfile import MAX_EVENTS, LogFile
from bridgespec.text import brief

FORMATS = (0, 4)
#: Format 0 packs a run of streamed deltas into one row. These are the fields that list them.
_PACKED = {"text-chunks": "texts", "reasoning-chunks": "texts", "tool-call-chunks": "args"}
#: The events that the rules ask about, and where in their data the value of interest is.
_KEPT = {
    "turn/start": "turn",
    "turn/end": "turn",
    "session/end-seed": "inherited",
    "subagent/descriptor": "provider",
    "approval/policy": "policy",
    "sandbox/mode": "mode",
}
_MODEL_REQUEST = {"request/header", "assistant/chunk", "assistant/attempt", "assistant/message"}
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
#: What normalised snapshots have in place of paths and ids.
PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")


class Header(msgspec.Struct, rename="camel"):
    version: int
    id: str
    cwd: str | None = None
    parent_session: str | None = None
    origin: str | None = None
    delegation_depth: int = 0
    seed_length: int | None = None
    is_seeded: bool = False


class _Row(msgspec.Struct):
    type: str
    data: Any = None
    seq: int | None = None
    seq0: int | None = None


class Mark(NamedTuple):
    """An event of interest. Beside the kinds in `_KEPT` there are "request", "context" and "turn/forked"."""

    kind: str
    position: int
    value: Any = None


@dataclass(eq=False)
class Session:
    path: Path
    header: Header
    header_line: int
    #: Whether this is a snapshot whose ids, paths and times were rewritten.
    normalised: bool
    torn: bool = False
    marks: list[Mark] = field(default_factory=list)
    #: For each event: its line, a hash of all it says, and a hash of what normalising leaves alone.
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    exact: "array[int]" = field(default_factory=lambda: array("q"))
    outline: "array[int]" = field(default_factory=lambda: array("q"))
    #: The position of each message that has a random id, by its exact hash.
    messages: dict[int, int] = field(default_factory=dict)
    numbered: bool = False
    #: The position of the first event whose `seq` is another number, and that number.
    misnumbered: tuple[int, int] | None = None

    @property
    def delegated(self) -> bool:
        """False for a root, and for a fork that a user or a plugin made."""
        return self.header.origin == "subagent"

    @cached_property
    def inherited(self) -> int:
        """How many events came from the parent. More than there are, if the log ends among them."""
        if self.header.version == 0:
            return max(self.header.seed_length or 0, 0)
        if not self.header.is_seeded:
            return 0
        # A fork of a fork also inherits its parent's marker.
        markers = [mark.position for mark in self.find("session/end-seed") if mark.value]
        return markers[-1] if markers else len(self.lines) + 1

    @cached_property
    def first_request(self) -> int | None:
        """The position of the first model request that was not inherited."""
        return next((mark.position for mark in self.find("request", self.inherited)), None)

    @cached_property
    def descriptor(self) -> Mark | None:
        return next(iter(self.find("subagent/descriptor", self.inherited)), None)

    @cached_property
    def sandboxes(self) -> set[str]:
        return {str(mark.value) for mark in self.find("sandbox/mode")}

    @cached_property
    def has_runtime_context(self) -> bool:
        return bool(self.find("context"))

    def find(self, kind: str, start: int = 0, stop: int | None = None) -> list[Mark]:
        stop = len(self.lines) if stop is None else stop
        return [mark for mark in self.marks if mark.kind == kind and start <= mark.position < stop]

    def add(self, line: int, row: _Row) -> None:
        position = len(self.lines)
        seq = row.seq0 if row.type in _PACKED else row.seq
        if seq is None:
            self.normalised = True
        else:
            self.numbered = True
            if seq != position and not self.misnumbered:
                self.misnumbered = position, seq

        if row.type in _PACKED:
            for delta in _listed(row.data, _PACKED[row.type]):
                self._add_delta(line, delta)
        elif row.type == "assistant/chunk" and str(_at(row.data, "chunk", "type")).endswith("-delta"):
            self._add_delta(line, row.data["chunk"].get("text", row.data["chunk"].get("argumentsDelta")))
        else:
            message = _at(row.data, "message") or row.data
            self.lines.append(line)
            self.exact.append(hash((row.type, json.dumps(row.data, sort_keys=True))))
            self.outline.append(hash((row.type, _spoken(message))))
            if _RANDOM_ID.fullmatch(str(_at(message, "id"))) and row.type in ("user/message", "assistant/message"):
                self.messages[self.exact[-1]] = position
            self._mark(position, row)

    def _add_delta(self, line: int, delta: object) -> None:
        """Packing depends on when the log was flushed, so a fork may pack the same deltas otherwise."""
        self.lines.append(line)
        self.exact.append(hash(str(delta)))
        self.outline.append(0)

    def _mark(self, position: int, row: _Row) -> None:
        if row.type in _KEPT:
            self.marks.append(Mark(row.type, position, _at(row.data, _KEPT[row.type])))
            if _at(row.data, "reason", "kind") == "forked":
                self.marks.append(Mark("turn/forked", position))
        elif row.type in _MODEL_REQUEST:
            self.marks.append(Mark("request", position))
        elif row.type == "user/message" and (sections := _listed(row.data, "source", "sections")):
            source = row.data["source"]
            if source.get("kind") == "runtime-context" or source.get("plugin") == "@deepseek-ai/dsh-system-prompt":
                self.marks.append(Mark("context", position, [_at(section, "name") for section in sections]))


def read_session(path: Path) -> Session:
    file = LogFile(path)
    rows = iter(file)
    line, first = next(rows, (1, None))
    if _at(first, "type") != "session":
        raise file.error(line, 'a DeepSeek Harness log begins with a header such as {"type": "session", ...}')
    if (version := _at(first, "version")) not in FORMATS:
        known = " and ".join(map(str, FORMATS))
        raise file.error(line, f"DeepSeek Harness log format {brief(version)} is unknown; this release reads {known}")
    try:
        header = msgspec.convert(first, Header)
        session = Session(path, header, line, normalised=bool(PLACEHOLDER.search(f"{header.id} {header.cwd}")))
        for line, row in rows:
            session.add(line, msgspec.convert(row, _Row))
            if len(session.lines) > MAX_EVENTS:
                raise file.error(line, f"the log has more than {MAX_EVENTS:,} events")
    except (msgspec.ValidationError, UnicodeError) as error:
        raise file.error(line, str(error)) from None
    except RecursionError:
        raise file.error(line, "the JSON is nested too deeply") from None
    session.torn = file.torn
    return session


def _spoken(message: object) -> str:
    """What a user or the model said in a message."""
    if _at(message, "source", "kind") not in ("user", "model"):
        return ""
    text = "".join(str(_at(block, "text") or "") for block in _listed(message, "content"))
    return _RANDOM_ID.sub("", PLACEHOLDER.sub("", text))


def _at(value: Any, *keys: str) -> Any:
    """Plugins log data of any shape, so a path that is not there gives None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(value: object, *keys: str) -> list[Any]:
    found = _at(value, *keys)
    return found if isinstance(found, list) else []
