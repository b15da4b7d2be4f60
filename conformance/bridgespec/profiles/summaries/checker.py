"""Takes the summaries out of the desktop's view, and holds each to the message that it copies."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.frames.reading import obj, text, thread_of
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Child, Command, Debt, Parent, Thread, Turn
from bridgespec.profiles.summaries.notes import PREFIX, Note, Notes
from bridgespec.trace import Json, Record

_STARTED, _COMPLETED, _MESSAGE_DELTA = "item/started", "item/completed", "item/agentMessage/delta"
_PART, _DELTA = "item/reasoning/summaryPartAdded", "item/reasoning/summaryTextDelta"
#: What may come just before each of a summary's frames.
_AFTER = {_STARTED: (None,), _PART: (_STARTED,), _DELTA: (_PART, _DELTA), _COMPLETED: (_STARTED, _PART, _DELTA)}
_REACHES_A_MODEL = ("start_thread", "send", "wake", "deliver")


class Summaries(ProfileChecker):
    hears = frozenset({_STARTED, _COMPLETED, _MESSAGE_DELTA})

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For each thread, by turn id.
        self._notes: defaultdict[Thread, dict[str, Notes]] = defaultdict(lambda: defaultdict(Notes))

    def forget(self, thread: Thread) -> None:
        self._notes.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._notes.clear()

    def claims(self, record: Record) -> bool:
        frame = obj(record.frame)
        method, params = frame.get("method"), obj(frame.get("params"))
        if record.to == "desktop":
            name = text(params.get("itemId")) or text(obj(params.get("item")).get("id")) or ""
            if name.startswith(PREFIX):
                self._summary_frame(record, name.removeprefix(PREFIX))
                return True
        elif record.source == "engine" and text(method) in self.hears:
            self._engine_said(record, params)
        elif record.source == "desktop" and method == "thread/unsubscribe" and (thread := self._thread(params)):
            for notes in self._notes.get(thread, {}).values():
                for note in notes.values():
                    note.unheard = True
        return False

    def _thread(self, params: Json) -> Thread | None:
        return self.ledger.threads.get(thread_of(params) or "")

    # What the engine says

    def _engine_said(self, record: Record, params: Json) -> None:
        thread, method, item = self._thread(params), record.frame["method"], obj(params.get("item"))
        if thread is None:
            return
        if _gets_none(thread):
            if item.get("phase") == "commentary":
                self.saw("SUM-5")
            return
        notes = self._notes[thread][str(params.get("turnId"))]
        if method == _MESSAGE_DELTA:
            if (note := notes.get(str(params.get("itemId")))) and not note.whole:
                note.text += text(params.get("delta")) or ""
            return
        watched = isinstance(thread, Parent) and thread.desktop_subscribed
        for note in notes.take(item, whole=method == _COMPLETED, unheard=not watched):
            note.at, note.t_ms = record.at, record.t_ms
            if isinstance(thread, Parent):
                self.ledger.stirred.add(thread)

    def turn_ended(self, turn: Turn) -> None:
        turns = self._notes.get(turn.thread, {})
        if any(not note.progress and not note.unheard for note in turns.get(turn.id, Notes()).values()):
            self.saw("SUM-3")
        for old in turns.keys() - turn.thread.turns.keys():
            del turns[old]

    # What the bridge shows

    def _summary_frame(self, record: Record, message_id: str) -> None:
        params = record.frame["params"]
        thread = self._thread(params)
        if thread and thread.scope is not None:
            record.scope = thread.scope
        if thread and _gets_none(thread):
            self.fail("SUM-5", "no summary for the native or hidden thread {0}", "one of {1}", thread.id, message_id)
        elif thread or self.ledger.staged:
            turns = self._notes.get(thread, {}) if thread else {}
            note = self._named(turns.get(str(params.get("turnId")), Notes()), message_id)
            if note and not note.faulted:
                note.faulted = not (self._may_copy(note) and self._in_order(note, record.frame))

    def _named(self, notes: Notes, message_id: str) -> Note | None:
        texts = "a summary of a message of this thread and turn", "one of {0}, which is none"
        self.expect("SUM-2", message_id in notes, *texts, message_id)
        return notes.get(message_id)

    def _may_copy(self, note: Note) -> bool:
        if not note.progress:
            expected = "no summary of {0}, which has the phase {1} and is not known to be progress"
            self.fail("SUM-3", expected, "the bridge copied it", note.id, note.phase)
        return note.progress

    def _in_order(self, note: Note, frame: Json) -> bool:
        method, params = str(frame.get("method")), frame["params"]
        if not self._is_shaped("summaries/notification", frame, obj(params.get("item"))):
            return False
        before, note.stage = note.stage, method
        texts = "item/started, summaryPartAdded, the deltas and item/completed, in this order", "{0} after {1}"
        if not self.expect("SUM-4", before in _AFTER[method], *texts, method, before):
            return False
        if method == _DELTA and not self._continues(note, params["delta"]):
            return False
        if note.shown == len(note.text) and note.shown and not note.scrubbed:
            self.saw("SUM-1", "SUM-6")
        return method != _COMPLETED or self._is_copy(note, params["item"])

    def _continues(self, note: Note, delta: str) -> bool:
        start = note.shown
        note.shown += len(delta)
        if note.text.startswith(delta, start):
            return True
        note.scrubbed |= self.ledger.is_scrubbed(delta) or self.ledger.is_scrubbed(note.text)
        if not note.scrubbed:
            self.fail("SUM-2", "the message's text {0}", "{1}", note.text[start:], delta)
        return note.scrubbed

    def _is_shaped(self, schema: str, value: Json, item: Json) -> bool:
        if not self.expect("SUM-2", not item.get("content"), "a summary without content", "{0}", item.get("content")):
            return False
        return self.follows("SUM-4", schema, value)

    def _is_copy(self, note: Note, item: Json) -> bool:
        held = "".join(item["summary"])
        # A message that its turn cut off has no last word, so what was shown of it will do.
        same = held == note.text or (not note.whole and (note.text.startswith(held) or self.ledger.is_scrubbed(held)))
        return self.expect("SUM-2", same, "the message's text {0}", "{1}", note.text, held)

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for turn_id, notes in self._notes.get(parent, {}).items():
            turn = parent.turns.get(turn_id)
            for note in notes.values():
                if note.unheard or note.faulted or not note.progress:
                    continue
                wanted = note.stage or (parent.managed and not note.optional and note.text.strip())
                if wanted and note.whole and note.shown < len(note.text) and not note.scrubbed:
                    what = f"the whole text of the progress message {note.id}, as deltas of {PREFIX}{note.id}"
                    yield Debt("SUM-1", what, note, note.at, note.t_ms)
                elif turn and not turn.active and note.stage not in (None, _COMPLETED):
                    what = f"item/completed for {PREFIX}{note.id}, since its turn has ended"
                    yield Debt("SUM-4", what, note, turn.ended_at, turn.ended_ms)

    def commanded(self, command: Command) -> None:
        parent = command.parent
        if command.kind not in _REACHES_A_MODEL or command.call or isinstance(command.thread, Child) or not parent:
            return
        has_delegated = parent.children or parent.answered or not parent.known_from_birth
        if not has_delegated and any(self._notes.get(parent, {}).values()):
            self.fail("SUM-6", "nothing sent to a model for a parent that has not delegated", "{0}", command.name)

    # History

    def restored(self, thread_id: str | None, sent: Json, got: Json) -> Json:
        shown = obj(obj(sent.get("result")).get("thread"))
        thread = self.ledger.threads.get(text(shown.get("id")) or thread_id or "")
        gets_none = _gets_none(thread) if thread else shown.get("modelProvider") == "openai"
        return obj(self._restored(sent, got, gets_none))

    def _restored(self, sent: Any, got: Any, gets_none: bool) -> Any:
        if isinstance(sent, list) and isinstance(got, list) and len(sent) == len(got):
            return [self._restored(one, other, gets_none) for one, other in zip(sent, got, strict=True)]
        if not isinstance(sent, dict) or not isinstance(got, dict) or sent == got:
            return got
        return {
            key: self._items(sent[key], value, gets_none)
            if key == "items" and isinstance(sent.get(key), list) and isinstance(value, list)
            else self._restored(sent.get(key), value, gets_none)
            for key, value in got.items()
        }

    def _items(self, sent: list[Any], got: list[Any], gets_none: bool) -> list[Any]:
        """One turn's items as the engine gave them, if the bridge has changed no more than it may."""
        notes, kept = Notes(), []
        for item in sent:
            notes.take(obj(item), whole=True)
        for item in got:
            name = text(obj(item).get("id")) or ""
            if not name.startswith(PREFIX):
                kept.append(item)
            elif self.expect("SUM-5", not gets_none, "no summary in a native thread's history", "{0}", name):
                note = self._named(notes, name.removeprefix(PREFIX))
                if note and self._may_copy(note) and self._is_shaped("summaries/item", item, item):
                    self.expect("SUM-4", note.stage is None, "one summary of {0}", "a second", note.id)
                    self._is_copy(note, item)
                    note.stage = _COMPLETED
        if gets_none or not any(note.progress for note in notes.values()):
            return kept
        self.saw("SUM-7")
        return sent if kept == [item for item in sent if obj(item).get("type") != "reasoning"] else kept


def _gets_none(thread: Thread) -> bool:
    """Where the contract does not say whether a thread is managed, its summaries are optional."""
    if isinstance(thread, Child):
        return thread.kind != "profile"
    return isinstance(thread, Parent) and thread.managed is False
