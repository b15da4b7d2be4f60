"""Holds calls and running turns to the permits that the runner wrote."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.checkers import codes
from bridgespec.judge.frames.reading import rows
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import CHILD_TOOL, NEVER, Call, Cause, Child, Command, Debt, Parent, Thread, Turn
from bridgespec.profiles.permits.grants import EVERYTHING, Grants, grants_of
from bridgespec.trace import Json, Record
from bridgespec_spec.files import data

TIMES = data("profiles/permits.yaml")
MUST_STOP = "PERMIT-4"
_DENIED, _UNAVAILABLE = codes.POLICY
#: The trace's clock and the time of day are read a moment apart, and may drift.
_CLOCK_SLACK_MS = 20
_NEW_WORK = ("create", "judge")


@dataclass(slots=True)
class _Watch:
    """A running turn, and when it loses its permit as things stand."""

    child: Child
    until_ms: float = math.inf
    saw_a_change: bool = False
    interrupted: bool = False


class Permits(ProfileChecker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        # Only a trace that the runner made tells what the file held.
        ledger.permits_known = ledger.staged
        #: The changes of the whole file, and for each parent with changes of its own, all that concern it.
        self._common = [EVERYTHING]
        self._own: dict[str, list[Grants]] = {}
        self._new_models: list[object] = []
        self._watches: dict[Turn, _Watch] = {}
        #: Turns that time alone will allow the bridge to stop, and from when.
        self._expiring: dict[Turn, float] = {}

    def _history(self, parent_id: str) -> list[Grants]:
        return self._own.get(parent_id, self._common)

    def _since(self, call: Call) -> list[Grants]:
        """Each state of the file in which the bridge may have read it for this call."""
        history = self._history(call.thread_id)
        return history[sum(grants.at <= call.at for grants in history) - 1 :]

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._watches.clear()
            self._expiring.clear()
        elif mark == "catalog_gains":
            self._new_models.append(detail.get("model"))
        elif mark == "permits":
            grants, named = grants_of(self.ledger.verdicts.record), [str(name) for name in rows(detail.get("parents"))]
            own = [self._own.setdefault(parent_id, list(self._common)) for parent_id in named]
            for history in own or [self._common, *self._own.values()]:
                history.append(grants)
            if own and self._common[-1].entries:
                # The file now holds only entries that name their parent.
                self._common.append(Grants(grants.at, grants.t_ms, ()))
            for turn, watch in self._watches.items():
                if watch.child.parent and self._history(watch.child.parent.id)[-1] is grants:
                    watch.saw_a_change = True
                    self._review(turn, watch, [grants])

    # Calls

    def causes(self, call: Call) -> Iterator[Cause]:
        if call.tool != CHILD_TOOL or not self.ledger.permits_known:
            return
        states = self._since(call)
        ends = [grants.until_ms(call.thread_id, call.arguments) for grants in states]
        certain = call.well_formed and max(ends) + _CLOCK_SLACK_MS < call.t_ms
        for grants, end in zip(states, ends, strict=True):
            if not grants.usable:
                yield Cause("PERMIT-6", (_UNAVAILABLE,), "the permit file cannot be used", certain)
            elif end - TIMES["early_expiry_ms"] < self.ledger.t_ms:
                yield Cause(self._rule_of_denial(call), (_DENIED,), "no permit covers it", certain)
            if grants.bom:
                yield Cause("PERMIT-8", (_UNAVAILABLE,), "the permit file begins with a byte order mark")
        if call.kind == "judge" and call.turn and call.turn.may_stop and min(ends) < math.inf:
            yield Cause(MUST_STOP, codes.FALLBACK, "the judge lost its permit")

    def _rule_of_denial(self, call: Call) -> str:
        if call.kind not in _NEW_WORK:
            return "PERMIT-2"
        return "PERMIT-7" if call.arguments.get("model") in self._new_models else "PERMIT-1"

    def _bar(self, call: Call) -> Cause | None:
        return next((cause for cause in self.causes(call) if cause.certain), None)

    def answered(self, call: Call) -> None:
        if call.kind == "profile" or not self.ledger.permits_known:
            return
        states = self._since(call)
        if call.code in codes.POLICY:
            fitting = {cause.rule for cause in self.causes(call) if call.code in cause.codes}
            if bar := self._bar(call):
                self.expect(bar.rule, call.acted_at == NEVER, f"nothing sent, since {bar.why}", "its message was sent")
            if fitting == {"PERMIT-8"}:
                self.fail("PERMIT-8", "the file read as it is without the mark", "refused with {0}", call.code)
            elif not fitting and not bar:
                self.fail("PERMIT-3", "no refusal for want of a permit", "refused with {0}", call.code)
        elif call.success and call.tool == CHILD_TOOL and states[-1] is not EVERYTHING and not self._bar(call):
            self.saw("PERMIT-3")
            if all(grants.bom for grants in states):
                self.saw("PERMIT-8")

    def commanded(self, command: Command) -> None:
        if command.kind == "start_thread" and command.call and command.parent:
            # Which of several calls a thread is for shows only later, so one that may have it is enough.
            waiting = [call for call in command.parent.calls if call.kind in (*_NEW_WORK, "profile") and not call.child]
            if (bar := self._bar(command.call)) and all(map(self._bar, waiting)):
                self.fail(bar.rule, f"no thread, since {bar.why}", "a thread for {0}", command.wanted.model)
        elif command.kind == "interrupt" and (found := self._running(command)):
            turn, watch = found
            if watch.saw_a_change:
                texts = "the turn left to run, since a permit still covers it", "the bridge interrupted it"
                self.expect("PERMIT-5", turn.may_stop, *texts)

    # Running turns

    def turn_began(self, turn: Turn) -> None:
        child = turn.thread
        if isinstance(child, Child) and child.kind != "profile" and child.parent and self.ledger.permits_known:
            call = turn.command and turn.command.call
            watch = self._watches[turn] = _Watch(child)
            self._review(turn, watch, self._since(call) if call else self._history(child.parent.id)[-1:])

    def _review(self, turn: Turn, watch: _Watch, states: list[Grants]) -> None:
        parent, origin, now_ms = watch.child.parent, watch.child.origin, self.ledger.t_ms
        if parent is None or origin is None:
            return
        ends = [grants.until_ms(parent.id, origin.arguments) for grants in states]
        # A turn that stays uncovered gains no time from another change.
        watch.until_ms = ends[-1] if ends[-1] > now_ms else min(watch.until_ms, now_ms)
        self._expiring.pop(turn, None)
        if any(grants.bom for grants in states) or min(ends) - TIMES["early_expiry_ms"] < now_ms:
            turn.may_stop = True
        elif ends[-1] < math.inf:
            self._expiring[turn] = ends[-1] - TIMES["early_expiry_ms"]

    def claims(self, record: Record) -> bool:
        """An expiry has no record of its own, and the core must know of it before it judges the next frame."""
        for turn, from_ms in self._expiring.items():
            turn.may_stop |= from_ms < record.t_ms
        return False

    def _running(self, command: Command) -> tuple[Turn, _Watch] | None:
        turn = command.thread.active_turn if command.thread else None
        return (turn, self._watches[turn]) if turn in self._watches and command.turn_id in (turn.id, "") else None

    def concluded(self, command: Command) -> None:
        if command.kind == "interrupt" and (found := self._running(command)):
            turn, watch = found
            # One that came before turn/started has to be sent again.
            watch.interrupted |= command.outcome == "accepted" or command.at > turn.started_at

    def turn_ended(self, turn: Turn) -> None:
        self._expiring.pop(turn, None)
        if (watch := self._watches.pop(turn, None)) is None:
            return
        if turn.status == "interrupted" and watch.until_ms - TIMES["early_expiry_ms"] < self.ledger.t_ms:
            self.saw(MUST_STOP)
        elif turn.status == "completed" and watch.saw_a_change and not turn.may_stop:
            self.saw("PERMIT-5")

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for turn in (child.turn for child in parent.children.values() if child.turn):
            watch = self._watches.get(turn)
            if watch and watch.until_ms < math.inf and turn.started_at != NEVER and not watch.interrupted:
                what = f"turn/interrupt for the turn {turn.id}, because it has lost its permit"
                due_ms = max(watch.until_ms, turn.started_ms) + TIMES["notice_ms"]
                yield Debt(MUST_STOP, what, turn, self._history(parent.id)[-1].at, due_ms)

    def forget(self, thread: Thread) -> None:
        self._own.pop(thread.id, None)
