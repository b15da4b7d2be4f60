"""A shortcut for most of a recording: the engine's notifications, passed to the desktop in order and byte for byte.

It finds no fault, and so need not decode them. It holds each back from the relay until its copy comes out. If anything
else comes out first, the relay gets all that was held, and judges as if there were no shortcut.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain, count

from bridgespec.judge.frames.lift import Lift
from bridgespec.judge.frames.skim import FromBridge, FromEngine, Line, skimmed
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Child, Parent, Thread
from bridgespec.recording import Recording
from bridgespec.trace import Json, Record

_MOST_HELD = 1024
#: A line, its time, its frame if a profile hears it, its number, its thread, and whether it must pass.
_Held = tuple[bytes, float, Json | None, int, str | None, bool]


class Express:
    def __init__(self, recording: Recording, ledger: Ledger, lift: Lift, audit_every_ms: float) -> None:
        self._recording, self._ledger, self._lift, self._audit_every_ms = recording, ledger, lift, audit_every_ms
        #: Oldest first, and older than all that waits in the relay for the same thread.
        self._held: deque[_Held] = deque()

    def __iter__(self) -> Iterator[Record]:
        """The records that the judge must read. One loop, since a call for each line would cost most of the gain."""
        held, ledger, lift, relay = self._held, self._ledger, self._lift, self._lift.relay
        threads, waiting, exercised = ledger.threads, relay.from_engine, ledger.verdicts.exercised[None]
        decode, heard = self._recording.record, ledger.audience.heard
        of_parents, of_children = heard.union(lift.of_parents), heard.union(lift.of_children)
        for number, line, item in chain.from_iterable(self._batches()):
            if type(item) is FromEngine:
                head = item.frame
                if (method := head.method) and not head.id:
                    thread_id = head.params.thread_id or head.params.thread.id
                    thread = threads.get(thread_id) if thread_id else None
                    if type(thread) is Child:
                        if method not in of_children and thread.kind != "profile":
                            continue
                    elif not (waiting.get(thread_id) or method == "thread/started" or ledger.ending):
                        required = lift.must_pass(thread, thread_id)
                        frame = self._tell(decode(number, line), thread) if method in of_parents else None
                        held.append((line, item.t_ms, frame, number, thread_id, required))
                        continue
            elif held and type(item) is FromBridge and item.to == "desktop":
                sent, t_ms, frame, _, _, _ = held[0]
                # No member of a line but its frame is an object.
                is_copy = sent.endswith(item.frame, 0, sent.rindex(b"}"))
                # The judge needs the first copy, which exercises the rules, and each that brings on an audit.
                if is_copy and "WIRE-2" in exercised and abs(t_ms - relay.audited_ms) <= self._audit_every_ms:
                    held.popleft()
                    relay.alive_ms = t_ms
                    if frame:
                        ledger.verdicts.record = copy = Record(item.t_ms, "bridge", "desktop", frame, at=number)
                        ledger.audience.claim(copy)
                    continue
            if record := decode(number, line):
                yield record
        self.hand_over()

    def _tell(self, record: Record | None, thread: Thread | None) -> Json | None:
        """Pass on what a notification says. Returns its frame if a profile must also see its copy."""
        if record is None:
            return None
        ledger, frame = self._ledger, record.frame
        ledger.verdicts.record = record
        if is_heard := frame["method"] in ledger.audience.heard:
            ledger.audience.claim(record)
        if type(thread) is Parent and (tell := self._lift.of_parents.get(frame["method"])):
            tell(thread, frame["params"])
        return frame if is_heard else None

    def hand_over(self) -> None:
        """Call this before the relay hears of a line to the desktop, of a mark, or of an audit."""
        while self._held:
            line, _, _, number, thread_id, required = self._held.pop()
            if record := self._recording.record(number, line):
                self._lift.relay.entered_earlier(record, thread_id, required)

    def _batches(self) -> Iterator[Iterator[tuple[int, bytes, Line | None]]]:
        for first, lines in self._recording.batches():
            yield zip(count(first), lines, skimmed(lines))
            if len(self._held) > _MOST_HELD:
                self.hand_over()
