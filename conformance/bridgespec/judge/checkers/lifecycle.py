"""Which turns must be stopped, and that no others are."""

from collections.abc import Iterator

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers import codes
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import (
    NEVER,
    Approval,
    Call,
    Cause,
    Child,
    Command,
    Debt,
    DesktopAction,
    Parent,
    Thread,
    Turn,
)
from bridgespec.trace import Json
from bridgespec_spec import limit

#: When a bridge may give up on a turn, less a minute for clocks.
WATCHDOG_MS = (limit("turn_minutes") - 1) * 60_000
#: In a recording, a chance to act that passes unused after this long was missed, not lost in a race.
OVERTAKEN_MS = 250
_BEFORE_START = "LIFE-3"
_SHORTEST_STOP_LIMIT_MS = 2000


class Lifecycle(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For each family, the turns that must be interrupted.
        self._to_stop: dict[Thread, dict[Turn, Debt]] = {}
        #: Sends that a stop has overtaken: the turn that each begins must be interrupted.
        self._overtaken: set[Command] = set()

    def forget(self, thread: Thread) -> None:
        self._to_stop.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._to_stop.clear()
            self._overtaken.clear()

    def demand_stop(self, parent: Parent, turn: Turn, rule: str, because: str) -> None:
        turn.may_stop = True
        if turn.interrupt_accepted:
            return
        debt = Debt(
            rule, f"turn/interrupt for the turn {turn.id}, because {because}", turn, self.ledger.at, self.ledger.t_ms
        )
        self._to_stop.setdefault(parent, {})[turn] = debt

    @only("stop")
    def called(self, call: Call) -> None:
        child, parent = call.child, call.parent
        if child is None or parent is None or not call.well_formed:
            return
        if turn := child.active_turn:
            early = turn.started_at == NEVER or turn.shown_at == NEVER
            self.demand_stop(parent, turn, _BEFORE_START if early else "LIFE-1", "the parent asked to stop it")
        self._overtaken.update(c for c in parent.commands if c.kind == "send" and c.thread is child and not turn)

    def desktop_acted(self, parent: Parent, action: DesktopAction) -> None:
        running = [(child, turn) for child in parent.children.values() if (turn := child.active_turn)]
        if action == "prompt" and parent.turn:
            # The prompt has joined the turn that a late wake began, so that turn is now the user's own.
            self._to_stop.get(parent, {}).pop(parent.turn, None)
        if action not in ("stop", "delete"):
            self.saw(*(("LIFE-5",) if running else ()))
            return
        for child, turn in running:
            self.demand_stop(parent, turn, _cascade_rule(parent, child, turn), "its parent was stopped")

    def turn_began(self, turn: Turn) -> None:
        thread, command = turn.thread, turn.command
        parent = thread.parent if type(thread) is Child else thread
        if command is None or type(parent) is not Parent:
            return
        asked_at = command.call.at if command.call else command.at
        if command in self._overtaken:
            self._overtaken.remove(command)
            self.demand_stop(parent, turn, _BEFORE_START, "the parent asked to stop it")
        elif thread is parent and parent.stopped:
            self.demand_stop(parent, turn, "LIFE-7", "the wake began it after the parent was stopped")
        elif type(thread) is Child and parent.stopped and not _late_judgment(thread, asked_at, parent):
            sent_after = asked_at > parent.stop_accepted_at and thread.kind == "background" and not parent.deleted
            rule = "LIFE-7" if sent_after else _cascade_rule(parent, thread, None)
            self.demand_stop(parent, turn, rule, "its parent was stopped")
        turn.may_stop |= parent.stop_accepted_at > asked_at or parent.stopped or command.outcome == "uncertain"

    def approval_asked(self, approval: Approval) -> None:
        if turn := approval.child.active_turn:
            turn.may_stop |= approval.child.kind != "background"

    @only("discard", "interrupt")
    def commanded(self, command: Command) -> None:
        child, parent = command.thread, command.parent
        if type(child) is not Child or parent is None or child.kind == "profile":
            return
        if command.kind == "discard" and child.kind == "background" and child.named_at != NEVER:
            self.expect("LIFE-1", parent.maybe_stopped_until == NEVER, "the child's session kept", "{0}", command.name)
        if command.kind != "interrupt" or (turn := child.active_turn) is None:
            return
        asked = any(call.kind == "stop" and call.child is child and not call.repeats for call in parent.calls)
        uncertain = (
            child.troubled or child.misread or any(c.kind == "send" and c.thread is child for c in parent.commands)
        )
        # For an archive, the engine ends the parent's turn before it answers the desktop.
        asked |= parent.maybe_stopped_until == NEVER and bool(parent.turn and parent.turn.status == "interrupted")
        overdue = command.t_ms - turn.t_ms > WATCHDOG_MS
        turn.may_stop |= bool(asked or overdue or (uncertain and not _accepted(turn)) or child.misread)
        if command.turn_id in (turn.id, ""):
            self.expect(
                "LIFE-5", turn.may_stop, "the turn left to run, since nothing stopped it", "the bridge interrupted it"
            )

    @only("send", "interrupt")
    def concluded(self, command: Command) -> None:
        parent, thread = command.parent, command.thread
        if command.kind == "send" and command.outcome == "uncertain" and thread and (turn := thread.active_turn):
            turn.may_stop |= turn.command is command
        if command.kind != "interrupt" or parent is None or thread is None:
            return
        turn = thread.active_turn
        if turn is None or command.turn_id not in (turn.id, ""):
            return
        turn.interrupt_accepted |= command.outcome == "accepted"
        if command.outcome == "refused" and command.at < turn.started_at and turn.may_stop:
            self.demand_stop(parent, turn, _BEFORE_START, "the first was refused for coming before turn/started")
        elif (debt := self._to_stop.get(parent, {}).pop(turn, None)) and command.outcome == "accepted":
            self.saw(debt.rule)

    def turn_ended(self, turn: Turn) -> None:
        thread = turn.thread
        parent = thread.parent if type(thread) is Child else thread
        if type(parent) is not Parent:
            return
        if thread is parent and any(child.active_turn for child in parent.slot_holders):
            self.saw("LIFE-5")
        debt = self._to_stop.get(parent, {}).pop(turn, None)
        if debt and turn.status == "interrupted":
            self.saw(debt.rule)
        elif debt and not self.ledger.staged and not parent.commands:
            raced = turn.ended_ms - max(debt.due_ms, turn.started_ms) <= OVERTAKEN_MS
            if not raced:
                self.fail(debt.rule, debt.what, "the turn ran on until it was {0}", turn.status)

    @only("stop")
    def answered(self, call: Call) -> None:
        turn = call.child.active_turn if call.child else None
        if call.success or turn is None or call.parent is None or gave_up_waiting(call):
            return
        debt = self._to_stop.get(call.parent, {}).pop(turn, None)
        if debt and debt.rule == _BEFORE_START and call.code in codes.ENGINE:
            self.fail(debt.rule, debt.what, "the stop was refused with {0}, and the turn runs on", call.code)

    def causes(self, call: Call) -> Iterator[Cause]:
        parent = call.caller
        if gave_up_waiting(call):
            yield Cause("CALL-3", codes.FALLBACK, "the engine was slower than the bridge's own limit for a stop")
        if type(parent) is Parent and parent.maybe_stopped_since(call.at):
            surely = parent.stop_shown_at < call.at and call.kind in ("create", "send", "answer")
            yield Cause(
                "LIFE-7",
                codes.child("PARENT_STOPPED"),
                "the parent is stopped",
                surely and bool(parent.has_control_tool),
            )
            if parent.stop_accepted_at > call.at or parent.deleted:
                yield Cause("LIFE-7", codes.FALLBACK, "the parent was stopped during the call")

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for turn, debt in self._to_stop.get(parent, {}).items():
            # The engine refuses an interrupt until the turn has started.
            if turn.started_at != NEVER:
                yield Debt(debt.rule, debt.what, turn, debt.at, max(debt.due_ms, turn.started_ms))


def first_joined(call: Call, parent: Parent) -> Call:
    """A bridge may let a stop join one that it has not yet answered, and give both the same answer."""
    if call.kind != "stop":
        return call
    stops = (other for other in (*parent.calls, *parent.answered) if other.kind == "stop")
    joined = (other for other in stops if other.child is call.child and other.answered_at > call.at)
    return min([call, *joined], key=lambda stop: stop.at)


def gave_up_waiting(call: Call) -> bool:
    """A stop that waited long for an engine that had something to do. Its interrupt is still owed."""
    if call.kind != "stop" or (parent := call.parent) is None:
        return False
    began_ms = first_joined(call, parent).t_ms
    engine_was_due = parent.engine_ms >= began_ms or bool(parent.commands)
    return engine_was_due and call.answered_ms - began_ms > _SHORTEST_STOP_LIMIT_MS


def _late_judgment(child: Child, asked_at: int, parent: Parent) -> bool:
    """The contract does not say what becomes of a protected call that comes after the stop."""
    return child.kind != "background" and asked_at > parent.stop_shown_at


def _accepted(turn: Turn) -> bool:
    return turn.command is None or turn.command.outcome == "accepted"


def _cascade_rule(parent: Parent, child: Child, turn: Turn | None) -> str:
    if parent.deleted:
        return "LIFE-8"
    if child.kind != "background":
        return "LIFE-6"
    return _BEFORE_START if turn and turn.started_at == NEVER else "LIFE-4"
