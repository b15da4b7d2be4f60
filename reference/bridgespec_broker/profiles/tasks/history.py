"""A thread's public history, numbered. It is read from the engine for each use, since the store holds no text."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from bridgespec_broker.port import Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.tasks.contract import DETAIL_LENGTH, LIMITS, PREVIEW_LENGTH, cut, units
from bridgespec_broker.stdio.engine_host import EngineHost
from bridgespec_broker.stdio.frames import dig, rows, text

_LABEL = re.compile(r"\[Message (\S+) from the agent in thread \S+, not from the user\]\n")
_TOOL_ITEMS = ("commandExecution", "fileChange", "mcpToolCall", "dynamicToolCall")
_BRIEF_OPENING = "An extract of the conversation that this task comes from. It is background, not a request."


def labelled(message: str, message_id: str, sender: str) -> str:
    """The label tells the task who speaks, and lets an uncertain delivery be found in the history."""
    return f"[Message {message_id} from the agent in thread {sender}, not from the user]\n{message}"


class Entry(NamedTuple):
    seq: int
    kind: str
    text: str
    message_id: str | None = None

    def shown(self) -> Json:
        source = ("relay" if self.message_id else "user") if self.kind == "user" else None
        return known(seq=self.seq, kind=self.kind, text=cut(self.text, LIMITS["page_length"]), source=source)


class Round(NamedTuple):
    """One turn. While it is open, `end_seq` is as far as it is settled."""

    id: str
    status: str
    error: str | None
    completed_s: Any
    start_seq: int
    end_seq: int
    entries: list[Entry]

    @property
    def is_open(self) -> bool:
        return self.status == "inProgress"

    @property
    def last_words(self) -> str | None:
        return next((entry.text for entry in reversed(self.entries) if entry.kind == "assistant"), None)

    @property
    def outcome(self) -> str:
        return outcome_of(self.status, answered=self.last_words is not None)

    @property
    def detail(self) -> str | None:
        if self.outcome == "blocked":
            return "The turn ended without an answer."
        return cut(self.error, DETAIL_LENGTH) if self.error else None


def outcome_of(status: str, *, answered: bool) -> str:
    return status if status in ("failed", "interrupted") or (status == "completed" and answered) else "blocked"


class History(NamedTuple):
    rounds: list[Round]

    @property
    def cursor(self) -> int:
        return self.rounds[-1].end_seq if self.rounds else 0

    @property
    def open(self) -> Round | None:
        return self.rounds[-1] if self.rounds and self.rounds[-1].is_open else None

    @property
    def last_ended(self) -> Round | None:
        return next((turn for turn in reversed(self.rounds) if not turn.is_open), None)

    def holding(self, message_id: str | None) -> Round | None:
        return next((r for r in self.rounds if message_id and any(e.message_id == message_id for e in r.entries)), None)

    def page(self, after: int, limit: int) -> tuple[list[Json], bool]:
        """The entries that fit, and whether more follow."""
        page: list[Json] = []
        room = LIMITS["page_length"]
        for entry in chain.from_iterable(turn.entries for turn in self.rounds):
            if entry.seq > after:
                shown = entry.shown()
                room -= units(shown["text"])
                if len(page) == limit or room < 0:
                    return page, True
                page.append(shown)
        return page, False

    def brief(self) -> str | None:
        """The latest messages of the completed turns that fit on a page. No model is asked to sum them up."""
        entries = [e for turn in self.rounds if turn.status == "completed" for e in turn.entries]
        lines, room = [], LIMITS["page_length"]
        for entry in reversed([entry for entry in entries if entry.kind in ("user", "assistant")]):
            line = f"{entry.kind}: {cut(entry.text, LIMITS['page_length'] // 4)}"
            if (room := room - units(line)) < 0:
                break
            lines.append(line)
        return "\n\n".join([_BRIEF_OPENING, *reversed(lines)]) if lines else None


async def read_history(host: EngineHost, thread_id: str) -> History:
    rounds: list[Round] = []
    for turn in rows(await host.read_whole_thread(thread_id, True), "thread", "turns"):
        rounds.append(_round(turn, History(rounds).cursor + 1))
    return History(rounds)


def _round(turn: Any, start: int) -> Round:
    """Each item takes two numbers whatever it shows, so that a number keeps its meaning as the turn grows."""
    status, seq = text(turn, "status") or "", start
    entries: list[Entry] = []
    for item in rows(turn, "items"):
        if status == "inProgress" == text(item, "status"):  # a cursor must not pass a result that is yet to come
            break
        entries += (entry for entry in _entries(item, seq + 1) if entry.text)
        seq += 2
    place = start, seq + (status != "inProgress")
    error, completed_s = text(turn, "error", "message"), dig(turn, "completedAt")
    return Round(text(turn, "id") or "", status, error, completed_s, *place, entries)


def _entries(item: Any, seq: int) -> Iterator[Entry]:
    """Only the kinds named here are public."""
    kind = text(item, "type")
    if kind == "agentMessage":
        yield Entry(seq, "assistant", text(item, "text") or "")
    elif kind == "userMessage":
        words = "\n".join(filter(None, (text(part, "text") for part in rows(item, "content"))))
        label = _LABEL.match(words)
        yield Entry(seq, "user", words[label.end() :], label[1]) if label else Entry(seq, "user", words)
    elif kind in _TOOL_ITEMS:
        yield Entry(seq, "tool_call", cut(text(item, "command") or text(item, "tool") or kind, PREVIEW_LENGTH))
        result = text(item, "aggregatedOutput") or text(item, "status") or ""
        yield Entry(seq + 1, "tool_result", cut(result, PREVIEW_LENGTH))
