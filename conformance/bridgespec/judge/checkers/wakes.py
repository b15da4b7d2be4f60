"""What the bridge does to the parent's own thread: it wakes an idle parent, and does nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers import wrapper
from bridgespec.judge.checkers.lifecycle import OVERTAKEN_MS
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Call, Child, Command, Debt, DesktopAction, Parent, Thread, Turn
from bridgespec.judge.settings import first_difference
from bridgespec.judge.strings import all_text
from bridgespec.trace import Json

#: A shorter message, such as "Done.", may turn up in the bridge's own words by chance.
_SHORTEST_QUOTE = 12


@dataclass(slots=True)
class _Sleeper:
    #: The injection that no turn has read yet, and the rule under which a wake is owed for it.
    unread: Command | None = None
    rule: str = "EVENT-6"
    #: Injections that no wake has been spent on.
    credit: int = 0
    #: A wake that came before any event, which must then follow.
    premature: Command | None = None
    ever_woken: bool = False
    ever_busy: bool = False
    #: A question that the parent cannot answer while nobody is subscribed to it.
    unheard: Command | None = None


class Wakes(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._sleepers: dict[Thread, _Sleeper] = {}

    def forget(self, thread: Thread) -> None:
        self._sleepers.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            for sleeper in filter(None, map(self._sleepers.get, self.ledger.outlived)):
                sleeper.unread = sleeper.unheard = sleeper.premature = None

    def _sleeper(self, parent: Parent) -> _Sleeper:
        return self._sleepers.get(parent) or self._sleepers.setdefault(parent, _Sleeper())

    @only("deliver", "send", "wake", "interrupt")
    def commanded(self, command: Command) -> None:
        parent = command.thread
        if type(parent) is not Parent:
            return
        match command.kind:
            case "deliver":
                sleeper = self._sleeper(parent)
                sleeper.credit, sleeper.premature = sleeper.credit + 1, None
                sleeper.ever_busy |= parent.busy
                self.saw("EVENT-4", *(("EVENT-7",) if parent.busy else ()))
            case "send":
                self.fail("EVENT-4", "events injected, and wakes with an empty input", "the input {0}", command.text)
            case "wake":
                self._check_wake(command, parent)
            case "interrupt":
                turn = parent.turns.get(command.turn_id or "") or parent.turn
                own_wake = turn and turn.command and parent.maybe_stopped_since(turn.requested_at)
                self.expect("EVENT-7", own_wake, "the parent's turn left to run", "the bridge interrupted it")

    def _check_wake(self, command: Command, parent: Parent) -> None:
        if not self.expect("EVENT-17", not command.context, "a wake without additionalContext", "{0}", command.context):
            said = [m.text for child in parent.children.values() for m in child.messages]
            said += [child.turn.final[1] for child in parent.children.values() if child.turn and child.turn.final]
            quotes = [wrapper.OPENING, *(text for text in said if text and len(text) >= _SHORTEST_QUOTE)]
            context = all_text(command.context)
            quoted = any(quote in context for quote in quotes)
            self.expect("EVENT-4", not quoted, "no child's words in the wake", "{0}", command.context)
        changed = first_difference(parent.settings, command.wanted)
        self.expect("EVENT-6", not changed, "a wake that leaves the parent's {0} at {1}", "{2}", *(changed or ()))

    def event_sent(self, command: Command, child: Child, event: Json) -> None:
        if event.get("event") == "question" and child.parent and not child.parent.subscribed:
            self._sleeper(child.parent).unheard = command

    def desktop_acted(self, parent: Parent, action: DesktopAction) -> None:
        sleeper = self._sleepers.get(parent)
        if sleeper is None or action not in ("resume", "prompt"):
            return
        for debt in list(self.owed(parent)):
            if (
                not self.ledger.staged
                and not parent.commands
                and self.ledger.t_ms - max(debt.due_ms, parent.engine_ms) > OVERTAKEN_MS
            ):
                self.fail(debt.rule, debt.what, "nothing until the desktop's {0}", action)
                sleeper.unread = None
        if action == "resume":
            unheard, sleeper.unheard = sleeper.unheard, None
            if unheard and not self.ledger.staged and self.ledger.t_ms - unheard.t_ms > OVERTAKEN_MS:
                self.fail(
                    "EVENT-12", "the parent able to answer", "its calls were withheld until the desktop resumed it"
                )

    @only("resume", "deliver", "wake")
    def concluded(self, command: Command) -> None:
        parent = command.thread
        if type(parent) is not Parent:
            return
        sleeper = self._sleeper(parent)
        sleeper.ever_busy |= command.kind in ("deliver", "wake") and (parent.busy or command.reason == "busy")
        if command.kind == "resume" and parent.subscribed:
            sleeper.unheard = None
        elif command.kind == "deliver" and command.outcome == "accepted":
            if parent.compacting or not parent.busy:
                sleeper.unread, sleeper.rule = command, "EVENT-11" if parent.compacting else "EVENT-6"
        elif command.kind == "wake" and command.outcome == "accepted":
            sleeper.credit, sleeper.ever_woken = sleeper.credit - 1, True
            expected = sleeper.credit >= 0 or parent.calls or parent.slot_holders or not parent.known_from_birth
            self.expect("EVENT-6", expected and sleeper.credit >= -1, "a wake only for an event", "a wake without one")
            if sleeper.credit < 0 and parent.known_from_birth:
                sleeper.premature = command
        elif command.kind == "wake" and command.reason == "compacting":
            sleeper.rule = "EVENT-11"
            if turn := parent.active_turn:
                turn.compaction = True
        elif command.kind == "wake" and not (command.reason == "unloaded" and not parent.desktop_subscribed):
            sleeper.unread = None

    def turn_began(self, turn: Turn) -> None:
        sleeper = self._sleepers.get(turn.thread)
        if sleeper and sleeper.unread and not turn.compaction:
            if turn.command:
                self.saw(sleeper.rule)
            sleeper.unread, sleeper.ever_busy = None, True

    def answered(self, call: Call) -> None:
        claim, parent = call.payload.get("parent_wake"), call.parent
        if parent is None or not parent.known_from_birth or self.ledger.restarted_at:
            return
        texts = "parent_wake as it was", "{0}, though {1}"
        if claim == "idle_turn_started":
            self.expect("EVENT-6", self._sleeper(parent).ever_woken, *texts, claim, "no wake began a turn")
        elif claim == "existing_active_turn":
            self.expect("EVENT-6", self._sleeper(parent).ever_busy, *texts, claim, "the parent was idle")

    def owed(self, parent: Parent) -> Iterator[Debt]:
        sleeper = self._sleepers.get(parent)
        if sleeper is None:
            return
        if (unread := sleeper.unread) and not parent.compacting and not parent.maybe_stopped_since(unread.at):
            what = "a wake of the idle parent: turn/start with an empty input"
            yield Debt(sleeper.rule, what, unread, unread.concluded_at, unread.t_ms)
        if (wake := sleeper.premature) and not parent.maybe_stopped_since(wake.at):
            yield Debt("EVENT-6", "an event for the parent that was woken without one", wake, wake.at, wake.t_ms)
        if (unheard := sleeper.unheard) and not parent.subscribed:
            what = "a subscription to the parent, whose answer the engine withholds otherwise"
            yield Debt("EVENT-12", what, unheard, unheard.at, unheard.t_ms)
