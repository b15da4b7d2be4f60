"""When each call's answer is due, and that a wait lasts as long as it should."""

from collections.abc import Iterator

from bridgespec.judge.calls import wait_ms
from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers.admission import certain_cause
from bridgespec.judge.frames.reading import whole
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import CHILD_TOOL, NEVER, Approval, Call, Child, Command, Debt, Message, Parent, Thread
from bridgespec.trace import Json
from bridgespec_spec import limit

STOP_BOUND_MS = 1000 * limit("stop_seconds")
#: Below this, timers are too coarse to tell an early return from a punctual one.
_SHORTEST_TIMED_MS = 200
_OVERDUE_MS = 300
#: No load delays an answer by half of so long a wait.
_SURELY_SLEPT_MS = 20_000


class Waits(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For each child: the last thing that a bridge might take for a change, and the last that it must.
        self._stirred_at: dict[Thread, int] = {}
        self._changed_at: dict[Thread, int] = {}
        #: Children that have had an event, whose delivery a bridge might take for a change as well.
        self._heard_of: set[Thread] = set()

    def forget(self, thread: Thread) -> None:
        self._stirred_at.pop(thread, None)
        self._changed_at.pop(thread, None)
        self._heard_of.discard(thread)

    def called(self, call: Call) -> None:
        if call.child and call.kind not in ("status", "wait"):
            self._stirred_at[call.child] = call.at

    def approval_asked(self, approval: Approval) -> None:
        self._stirred_at[approval.child] = approval.at

    def concluded(self, command: Command) -> None:
        if command.parent and command.kind != "start_thread":
            for child in {call.child for call in command.parent.calls if call.child and call is not command.call}:
                if child is command.thread or child in self._heard_of:
                    self._stirred_at[child] = self.ledger.at

    def event_sent(self, command: Command, child: Child, event: Json) -> None:
        self._stirred_at[child] = command.at
        self._heard_of.add(child)
        message = next((m for m in child.messages if m.shown_at == command.at), None)
        if message:
            self._changed_at[child] = message.at

    @only("create", "send", "wait")
    def answered(self, call: Call) -> None:
        child = call.child
        if not call.success or child is None or not call.well_formed:
            return
        asked, took = wait_ms(call), call.answered_ms - call.t_ms
        if asked < _SHORTEST_TIMED_MS:
            return
        if (turn := call.turn or child.turn) and not turn.active and took >= asked >= _SURELY_SLEPT_MS:
            # On a busy target no deadline may have passed meanwhile.
            slept = call.answered_ms - max(turn.ended_ms, call.t_ms) > asked / 2 and not turn.died
            self.expect("STATE-5", not slept, "an answer when the turn ended", "one only after all {0} ms", asked)
        after = call.arguments.get("after_version")
        undisturbed = call.payload.get("state") == "running" and self._stirred_at.get(child, 0) <= call.at
        if not undisturbed or (after is not None and call.payload.get("version") != after):
            self.saw("STATE-5")
            return
        if call.kind == "wait" and child.version < 0:
            # Loading the child was a change.
            return
        rule = "STATE-11" if call.kind == "wait" and after is None else "STATE-5"
        texts = "a wait of {0} ms, since nothing changed", "it returned after {1} ms"
        if self.expect(rule, took > asked / 2, *texts, asked, round(took)):
            self.saw("STATE-4")
            self._find_overdue(call)

    def _find_overdue(self, witness: Call) -> None:
        """No clock can tell a late wait from a slow machine, but a later wait that runs out first can."""
        parent = witness.parent
        if parent is None or parent.commands:
            return
        for debt in self.owed(parent):
            if debt.rule == "STATE-4" and witness.t_ms - max(debt.due_ms, parent.engine_ms) > _OVERDUE_MS:
                self.fail("STATE-4", debt.what, "it still waits, though a wait that began after that has run out")

    def owed(self, parent: Parent) -> Iterator[Debt]:
        # A bridge may handle nothing else of the family while it waits for a stop to be confirmed.
        stopping = [
            c.t_ms + STOP_BOUND_MS for c in parent.calls if c.kind == "stop" and c.child and c.child.active_turn
        ]
        for call in parent.calls:
            if call.kind != "profile" and not abandoned(call) and (due := self._due(call, parent)):
                rule, when, due_ms = due
                yield Debt(rule, f"the answer to {call.tool}{when}", call, call.at, max([due_ms, *stopping]))

    def _due(self, call: Call, parent: Parent) -> tuple[str, str, float] | None:
        child, now = call.child, call.t_ms
        if call.acted_at == NEVER and (cause := certain_cause(self.ledger, call)) and cause.rule != "CALL-11":
            replaying = call.repeats and call.repeats.pending
            return None if replaying else (cause.rule, f", refused with {cause.codes[0]}: {cause.why}", now)
        if type(call) is Message:
            waiting = call.kind == "question" or parent.compacting or held_back(child)
            return None if waiting else ("EVENT-13" if child and child.troubled else "CALL-2", "", now)
        if child is None or call.kind in ("list", "status", "invalid"):
            return "CALL-2", "", now
        turn = call.turn or child.turn
        if child.kind != "background":
            running = turn and turn.active and call.command and call.command.outcome == "accepted"
            return None if running else ("PROT-7", ", now that the turn has ended", now)
        if call.kind == "stop":
            return "LIFE-1", "", now
        if call.kind != "wait" and (call.acted_at == NEVER or (call.command and call.command.outcome != "accepted")):
            return "CALL-2", "", now
        if turn and not turn.active and not turn.died:
            return "STATE-5", ", now that the turn has ended", now
        if any(question.pending and question.turn is turn for question in child.questions()):
            return "STATE-5", ", now that a question is open", now
        after = whole(call.arguments.get("after_version"))
        if after is not None and (
            after < child.version or (after == child.version and self._changed_at.get(child, 0) > child.version_at)
        ):
            return "STATE-5", f", now that the version has passed {after}", now
        began = call.command.t_ms if call.command else now
        return "STATE-4", f", since its {wait_ms(call)} ms are up", began + wait_ms(call)


def abandoned(call: Call) -> bool:
    """The caller's turn ended during the call, so the engine would ignore its answer."""
    turn = call.caller and call.caller.turns.get(call.turn_id)
    return bool(turn and call.at < turn.ended_at < NEVER)


def held_back(child: Child | None) -> bool:
    """A bridge may hold a child's events until a call of this process has told the parent of the child."""
    if child is None or child.parent is None:
        return False
    sends = (call for call in child.parent.calls if call.child is child and call.tool == CHILD_TOOL)
    return any(call is child.origin or child.from_earlier_process for call in sends)
