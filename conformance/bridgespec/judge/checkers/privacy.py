"""What must not get out, and the authority that must not grow."""

from collections import deque
from collections.abc import Iterator

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers.waits import held_back
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import RECENT, Approval, Call, Child, Command, Debt, Parent, Thread
from bridgespec.judge.settings import Settings, is_wider
from bridgespec.judge.strings import all_text
from bridgespec.results import Finding
from bridgespec.text import brief
from bridgespec.trace import Json

#: A shorter thought may be repeated in an honest answer.
_SHORTEST_THOUGHT = 12
#: A scripted thought is known by its opening, so that a preview of it is found too.
_SCRIPTED_OPENING = 20


class Privacy(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For each family: its children's latest reasoning, and their requests for approval still to be dealt with.
        self._thoughts: dict[Thread, deque[tuple[Child, str]]] = {}
        self._approvals: dict[Thread, list[Approval]] = {}

    def forget(self, thread: Thread) -> None:
        self._thoughts.pop(thread, None)
        self._approvals.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._approvals.clear()

    def thought(self, child: Child, text: str) -> None:
        if child.parent and len(text) >= _SHORTEST_THOUGHT:
            sought = text[:_SCRIPTED_OPENING] if self.ledger.staged else text
            self._thoughts.setdefault(child.parent, deque(maxlen=RECENT)).append((child, sought))

    def answered(self, call: Call) -> None:
        if call.parent in self._thoughts:
            self._look_for_thoughts(call.parent, call.payload)

    @only("deliver", "wake", "send")
    def commanded(self, command: Command) -> None:
        child, parent = command.thread, command.parent
        if parent and parent in self._thoughts and command.kind in ("deliver", "wake"):
            self._look_for_thoughts(parent, [command.items, command.context])
        # A running turn keeps the permissions that it began with, so only a send that begins one counts.
        if command.kind == "send" and type(child) is Child and parent and not child.active_turn:
            self._compare_permissions(child, parent, command)

    def _compare_permissions(self, child: Child, parent: Parent, send: Command) -> None:
        if parent.settings.restricted:
            self.saw("PRIV-8")
        if is_wider(child.settings, parent.settings):
            granted_by = child.start if child.start and not child.turn and not send.wanted.sandbox else send
            expected = f"permissions within the parent's: {_permissions(parent.settings)}"
            self.ledger.verdicts.add(
                send.scope, Finding("PRIV-8", expected, _permissions(child.settings), granted_by.at)
            )

    def _look_for_thoughts(self, parent: Thread, value: object) -> None:
        said = all_text(value)
        for child, thought in self._thoughts[parent]:
            leaked = thought in said and not any(thought in text for text in _public_texts(child))
            self.expect("PRIV-6", not leaked, "no reasoning in results and events", "{0}", thought)

    def approval_asked(self, approval: Approval) -> None:
        if parent := approval.child.parent:
            self._approvals.setdefault(parent, []).append(approval)

    def approval_answered(self, approval: Approval, granted: bool) -> None:
        self.expect("PRIV-7", not granted, "{0} refused", "it was granted", approval.method)

    def event_sent(self, command: Command, child: Child, event: Json) -> None:
        if event.get("event") != "needs_attention":
            return
        waiting = [a for a in self._approvals.get(child.parent or child, ()) if a.child is child and not a.reported]
        approval = next((a for a in waiting if a.method == event.get("request_method")), None)
        texts = "needs_attention once for each request, with its request_method", "{0}"
        self.expect("PRIV-7", approval, *texts, event)
        if approval := approval or next(iter(waiting), None):
            approval.reported = True

    def owed(self, parent: Parent) -> Iterator[Debt]:
        approvals = self._approvals.get(parent)
        if not approvals:
            return
        approvals[:] = [a for a in approvals if not (a.answered and (a.reported or a.child.kind != "background"))]
        for approval in approvals:
            held = parent.compacting or parent.maybe_stopped_since(approval.at) or held_back(approval.child)
            if not approval.answered or not held:
                what = "a needs_attention event for" if approval.answered else "a refusal of"
                yield Debt("PRIV-7", f"{what} the child's {approval.method}", approval, approval.at, approval.t_ms)


def _permissions(settings: Settings) -> str:
    return brief({"sandbox": settings.sandbox, "approvalPolicy": settings.approval})


def _public_texts(child: Child) -> list[str]:
    finals = [turn.final[1] for turn in child.turns.values() if turn.final]
    return [*finals, *(message.text for message in child.messages if message.text)]
