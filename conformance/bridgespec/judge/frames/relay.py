"""The transport rules: what enters the bridge on one pipe must leave on the other, unchanged and in order."""

import contextlib
import json
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from operator import eq
from typing import Any

import msgspec

from bridgespec.judge.frames import changes
from bridgespec.judge.frames.reading import DESKTOP_ACTIONS, id_of, obj, rows, thread_of
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Child, Debt, Parent
from bridgespec.results import Finding
from bridgespec.text import brief
from bridgespec.trace import Json, Party, Record, dump_json

#: A bridge may need its store or a question to the engine before it passes these on, so others may overtake them.
_MAY_BE_HELD = frozenset({"thread/start", "thread/resume", "thread/fork", "thread/unsubscribe", *changes.THREAD_LISTS})
#: These name no thread, yet children cause them too; a bridge may pass them or not.
_MAYBE_A_CHILDS = frozenset({"account/rateLimits/updated", "deprecationNotice"})
_Side = Party | None
_OTHER_SIDE: dict[_Side, _Side] = {"desktop": "engine", "engine": "desktop"}
_LONG_LINE = 2**16 - 2
_MOST_OPTIONAL = 4096


class Passage(msgspec.Struct, eq=False, gc=False):
    """A frame on its way through the bridge. A request also collects its way back."""

    sent: Record
    thread_id: str | None
    required: bool
    passed: Record | None = None
    reply: Record | None = None
    overtaken: bool = False


class Relay:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._verdicts = ledger.verdicts
        #: What waits inside the bridge, by the side that sent it and by thread.
        self._lanes: dict[_Side, dict[str | None, deque[Passage]]] = {side: defaultdict(deque) for side in _OTHER_SIDE}
        self.from_engine = self._lanes["engine"]
        #: Unanswered requests by the side that asked: under its own id, and under the id that the other side saw.
        self._asked: dict[_Side, dict[object, Passage]] = {"desktop": {}, "engine": {}}
        self._seen_as: dict[_Side, dict[object, Passage]] = {"desktop": {}, "engine": {}}
        #: Junk and stray responses, which a bridge may pass on or drop.
        self._strays: deque[Record] = deque(maxlen=256)
        #: Replies to the bridge's own reads, by method and thread. Such a read can look just like the desktop's.
        self.own_replies: deque[tuple[str, str | None, Record]] = deque(maxlen=256)
        self._owed: defaultdict[Any, set[Passage]] = defaultdict(set)
        #: When the bridge was handed the latest frame that it has passed on: it was alive after that.
        self.alive_ms = 0.0
        #: What that was when the judge last looked for unpaid debts.
        self.audited_ms = 0.0

    def restart(self) -> None:
        for table in (self._lanes, self._asked, self._seen_as):
            for side in table.values():
                side.clear()
        self._owed.clear()

    def entered(self, record: Record, thread_id: str | None, required: bool) -> None:
        frame = record.frame
        lane = self._lanes[record.source][thread_id]
        if required and frame["method"] not in _MAYBE_A_CHILDS:
            self._owed[record.scope].add(passage := Passage(record, thread_id, True))
        else:
            passage = Passage(record, thread_id, False)
            if len(lane) > _MOST_OPTIONAL and not lane[0].required:
                lane.popleft()
        lane.append(passage)
        if "id" in frame:
            self._asked[record.source][id_of(frame)] = passage

    def entered_earlier(self, record: Record, thread_id: str | None, required: bool) -> None:
        """A frame that overtakes none of those that wait."""
        self.entered(record, thread_id, required)
        self._lanes[record.source][thread_id].rotate()

    def forget(self, thread_ids: Collection[str]) -> None:
        """Bound memory: drop the empty lanes, and those of forgotten threads if nothing in them must still pass."""
        for lanes in self._lanes.values():
            for thread_id, lane in list(lanes.items()):
                if not lane or (thread_id in thread_ids and not any(p.required or "id" in p.sent.frame for p in lane)):
                    del lanes[thread_id]

    def stray(self, record: Record) -> None:
        self._strays.append(record)
        self._verdicts.saw("WIRE-5")

    def left(self, record: Record, thread_id: str | None) -> Passage | None:
        """Pair a request or notification from the bridge with the one that it passes on, if there is one."""
        source, frame = _OTHER_SIDE[record.to], record.frame
        lane = self._lanes[source][thread_id]
        if not lane:
            return None
        passage: Passage | None = lane[0]
        if lane[0].sent.frame == frame and not lane[0].overtaken:
            lane.popleft()
        else:
            passage = self._search(lane, record)
        if passage is None:
            return None
        if "id" in frame:
            passage.passed = record
            self._seen_as[source][id_of(frame)] = passage
        self._settle(passage, passage.sent, record)
        return passage

    def _search(self, lane: deque[Passage], record: Record) -> Passage | None:
        frame = record.frame
        alike = [
            p for p in lane if p.sent.frame["method"] == frame["method"] and ("id" in p.sent.frame) == ("id" in frame)
        ]
        same_id = [p for p in alike if p.sent.frame.get("id") == frame.get("id")]
        passage = next((p for p in (*same_id, *alike) if self._is_intact(p, frame)), None)
        if passage is None:
            # The engine also gets the bridge's own requests, which may share an id with one of the desktop's.
            own = record.to == "engine" and "id" in frame
            model = obj(frame.get("params")).get("model")
            suspects = [p for p in same_id if obj(p.sent.frame.get("params")).get("model") == model] if own else alike
            passage = next((p for p in suspects if p.required and not p.overtaken), None)
            if passage is None:
                return None
            self._changed(passage.sent, record, changes.content(passage.sent.frame), changes.content(frame))
        if passage.overtaken:
            record.scope = passage.sent.scope
            self._verdicts.fail(
                "WIRE-2", "{0} before the frames that followed it", "it came after them", frame["method"]
            )
        for earlier in list(lane):
            if earlier is passage:
                break
            if earlier.required and earlier.sent.frame["method"] not in _MAY_BE_HELD:
                earlier.overtaken = True
            elif "id" not in earlier.sent.frame:
                lane.remove(earlier)
        lane.remove(passage)
        return passage

    def _is_intact(self, passage: Passage, frame: Json) -> bool:
        sent = passage.sent.frame
        if changes.content(sent) == changes.content(frame):
            return True
        if sent["method"] not in changes.EXTENSIBLE or not changes.extends(frame, sent):
            return False
        thread = self._ledger.threads.get(passage.thread_id or "")
        return not (type(thread) is Parent and thread.managed is False)

    def replied(self, record: Record, key: object) -> Passage | None:
        """A response that enters the bridge, to a request that it passed on."""
        passage = self._seen_as[_OTHER_SIDE[record.source]].pop(key, None)
        if passage:
            passage.reply, record.scope = record, passage.sent.scope
            self._owed[record.scope].add(passage)
        return passage

    def returned(self, record: Record, key: object) -> Passage | None:
        """A response that leaves the bridge for the side that asked."""
        frame = record.frame
        passage = self._asked[record.to].pop(key, None)
        if passage is None:
            parse_error = frame.get("id") is None and "error" in frame and self._strays
            if not parse_error and not self.is_stray(record):
                expected = f"responses only to the {record.to}'s own open requests, under its ids"
                self._verdicts.fail("WIRE-3", expected, "a response with the id {0}", frame.get("id"))
            return None
        record.scope = passage.sent.scope
        method = passage.sent.frame["method"]
        if passage.reply is None:
            if passage.passed is None:
                self._lanes[record.to][passage.thread_id].remove(passage)
            if passage.required and method != "thread/unsubscribe":
                rule = "WIRE-3" if passage.passed else self._rule_for(passage.sent)
                expected = f"the {_OTHER_SIDE[record.to]}'s response to {{0}}"
                self._verdicts.fail(rule, expected, "a response that it never gave: {1}", method, frame)
            self._settle(passage, passage.sent, record)
            return passage
        self._verdicts.saw("WIRE-3")
        if frame != passage.reply.frame:
            self._compare_replies(passage, passage.reply, record)
        elif method in changes.THREAD_LISTS:
            self._find_leaks(passage.reply, frame)
        self._settle(passage, passage.reply, record)
        return passage

    def _comparable(self, passage: Passage, reply: Record, record: Record) -> tuple[Json, Json]:
        """The reply and what was passed on, without the differences that the contract allows."""
        method = passage.sent.frame["method"]
        sent, got = changes.content(reply.frame), changes.content(record.frame)
        for profile in self._ledger.audience.profiles:
            got = profile.restored(passage.thread_id, sent, got)
        if method in changes.THREAD_LISTS:
            sent, got = (changes.without_threads(side, self._may_be_hidden) for side in (sent, got))
        elif method == "model/list" and "result" in sent:
            got = changes.without_added_models(got, sent)
        return sent, got

    def _compare_replies(self, passage: Passage, reply: Record, record: Record) -> None:
        method = passage.sent.frame["method"]
        if method in changes.THREAD_LISTS:
            self._find_leaks(reply, record.frame)
        sent, got = self._comparable(passage, reply, record)
        twins = (twin for *asked, twin in self.own_replies if asked == [method, passage.thread_id])
        if sent == got or any(eq(*self._comparable(passage, twin, record)) for twin in twins):
            return
        others = (p.reply for p in self._asked[record.to].values() if p.reply)
        if any(changes.content(other.frame) == got for other in others):
            self._verdicts.fail("WIRE-3", "the response to {0}", "the response to another request: {1}", method, got)
        else:
            self._changed(reply, record, sent, got)

    def _may_be_hidden(self, thread_id: str) -> bool:
        thread = self._ledger.threads.get(thread_id)
        return thread is None or type(thread) is Child

    def _find_leaks(self, reply: Record, got: Json) -> None:
        sent, shown = obj(reply.frame.get("result")), obj(got.get("result"))
        for keys, rule in ((changes.ROW_KEYS, None), (("readStates",), "PRIV-10")):
            passed = {changes.row_id(row) for key in keys for row in rows(shown.get(key)) or obj(shown.get(key))}
            for thread_id in (changes.row_id(row) for key in keys for row in rows(sent.get(key)) or obj(sent.get(key))):
                child = self._ledger.threads.get(thread_id)
                if type(child) is Child and child.kind != "profile" and child.used_at < reply.at:
                    texts = f"no hidden thread in the list's {keys[0]}", "{0} is there"
                    self._verdicts.expect(rule or hiding_rule(child), thread_id not in passed, *texts, thread_id)

    def is_stray(self, record: Record) -> bool:
        shown = record.frame if isinstance(record.frame, dict) else None
        for stray in self._strays:
            if stray.source != record.to and (
                changes.content(obj(stray.frame)) == changes.content(shown) if shown else not obj(stray.frame)
            ):
                self._strays.remove(stray)
                return True
        return False

    def is_in_flight(self, key: object) -> bool:
        """Whether the engine has yet to answer a request of the desktop's under this id."""
        return key in self._seen_as["desktop"]

    def is_fragment(self, record: Record) -> bool:
        """Whether a line that is no frame begins a frame on its way, which was then cut in two."""
        piece = (record.raw or "").encode(errors="replace")
        for lane in self._lanes[_OTHER_SIDE[record.to]].values() if piece.startswith(b'{"') else ():
            for passage in lane:
                if dump_json(passage.sent.frame).startswith(piece):
                    record.scope = passage.sent.scope
                    texts = "{0} passed on as one line", "only its beginning: {1}"
                    self._verdicts.fail("WIRE-4", *texts, passage.sent.frame["method"], record.raw)
                    return True
        return False

    def _changed(self, original: Record, record: Record, sent: Json, got: Json) -> None:
        record.scope = original.scope
        expected, actual = changes.difference(sent, got)
        self._verdicts.add(
            record.scope, Finding(self._rule_for(original), f"unchanged, with {expected}", actual, record.at)
        )

    def _settle(self, passage: Passage, original: Record, record: Record) -> None:
        scope = record.scope = original.scope
        self._owed[scope].discard(passage)
        self.alive_ms = original.t_ms
        exercised = self._verdicts.exercised[scope]
        if original.raw is not None:
            exercised.add(self._rule_for(original))
        if "WIRE-2" not in exercised:
            exercised.update(("WIRE-1", "WIRE-2", "WIRE-9"))

    def _rule_for(self, original: Record) -> str:
        if original.raw is not None and _repeats_a_key(original.raw):
            return "WIRE-8"
        line = dump_json(original.frame)
        return "WIRE-4" if len(line) > _LONG_LINE or not line.isascii() else "WIRE-1"

    def owed(self, scope: Any) -> Iterable[Debt]:
        for passage in self._owed.get(scope, ()):
            sent, method = passage.sent, brief(passage.sent.frame["method"])
            if (reply := passage.reply) and self._awaits_children(passage):
                continue
            if reply:
                what = f"the response to {method}, passed to the {sent.source} under the id {brief(sent.frame['id'])}"
                rule = self._rule_for(reply)
                yield Debt("WIRE-3" if rule == "WIRE-1" else rule, what, reply.at, reply.at, reply.t_ms)
            else:
                what = f"the {sent.source}'s {method}, passed to the {_OTHER_SIDE[sent.source]}"
                yield Debt(self._rule_for(sent), what, sent.at, sent.at, sent.t_ms)

    def _awaits_children(self, passage: Passage) -> bool:
        """A bridge may stop a parent's children before it tells the desktop that the parent has stopped."""
        parent = self._ledger.threads.get(passage.thread_id or "")
        return (
            type(parent) is Parent
            and parent.stopped
            and DESKTOP_ACTIONS.get(passage.sent.frame["method"]) in ("stop", "delete")
            and bool(parent.commands or any(child.active_turn for child in parent.slot_holders))
        )

    def owes(self, scope: Any) -> bool:
        return bool(self._owed.get(scope))

    def finish(self) -> None:
        """A frame that later ones have overtaken is lost or late, however the trace would have gone on."""
        for scope, passages in self._owed.items():
            for passage in sorted((p for p in passages if p.overtaken), key=lambda p: p.sent.at):
                sent = passage.sent
                expected = f"the {sent.source}'s {brief(sent.frame['method'])}, passed on"
                self._verdicts.add(scope, Finding(self._rule_for(sent), expected, "only later frames were", sent.at))
                passage.overtaken = False

    def write_off(self, scope: Any, at: int) -> None:
        self._owed[scope] -= {p for p in self._owed[scope] if (p.reply or p.sent).at == at}

    def made_up(self, record: Record) -> None:
        """A request or notification that nobody sent."""
        thread = self._ledger.threads.get(thread_of(record.frame.get("params")) or "")
        if thread and thread.scope is not None:
            record.scope = thread.scope
        method = record.frame["method"]
        if type(thread) is not Child or record.to != "desktop":
            expected = f"only frames that the {_OTHER_SIDE[record.to]} sent, each once"
            self._verdicts.fail("WIRE-1", expected, "{0}, which it did not send or which was passed on before", method)
        elif thread.kind != "profile" and (thread.used_at != NEVER or not thread.misread):
            self._verdicts.fail(hiding_rule(thread), "no frame of the hidden thread {0}", "{1}", thread.id, method)


def _repeats_a_key(line: str) -> bool:
    repeats: list[bool] = []
    with contextlib.suppress(ValueError, RecursionError):
        json.loads(line, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    return any(repeats)


def hiding_rule(child: Child) -> str:
    return "PRIV-5" if child.kind == "judge" and child.from_earlier_process else "PRIV-4"
