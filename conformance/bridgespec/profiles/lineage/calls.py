"""Which calls are carried out, and how their outcomes come back."""

from collections.abc import Iterator
from functools import cached_property

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.checkers import codes, wrapper
from bridgespec.judge.checkers.lifecycle import Lifecycle
from bridgespec.judge.checkers.waits import abandoned
from bridgespec.judge.frames.reading import rows
from bridgespec.judge.model import NEVER, Call, Cause, Child, Command, Debt, DesktopAction, Parent, Turn
from bridgespec.profiles.lineage.starts import Starts, tree_of
from bridgespec.profiles.lineage.tree import SEND, Node, Tree, fixed
from bridgespec.trace import Json
from bridgespec_spec import active_states, problems

_STRANGER = ("UNAUTHORIZED", "NOT_RESUMABLE")
_CALLER_ENDED = "the subagent that waited for it has ended"


class Calls(ProfileChecker):
    events = frozenset({"subagent_settled"})

    @cached_property
    def _tree(self) -> Tree:
        return tree_of(self.ledger)

    def opened(self, parent: Parent, offered: list[Json] | None) -> None:
        # Judged at a call, so that a bridge without the profile still has its core judged.
        if (node := self._tree.nodes.get(parent)) and offered is not None:
            node.lacks = sorted(Starts.tools - {str(tool.get("name")) for tool in offered})

    def called(self, call: Call) -> None:
        if call.tool in Starts.tools and (node := self._tree.nodes.get(call.caller)):
            texts = "the profile's tools offered", "no {0}. Is the profile switched on?"
            self.expect("LIN-14", not node.lacks, *texts, node.lacks)

    def _grounds(self, call: Call) -> Iterator[Cause]:
        caller, root = self._tree.nodes.get(call.caller), call.parent
        for fault in call.faults:
            yield Cause("LIN-14", fault.codes, "its arguments break the schema", True)
        if call.repeats or call.namespaced:
            yield Cause("LIN-14", codes.child("REQUEST_INVALID"), "the call id was used before")
        if caller is None or root is None:
            known = call.caller is not None and not (isinstance(call.caller, Parent) and call.caller.managed is None)
            yield Cause("LIN-14", _STRANGER, "the caller is no root or subagent", known and self.ledger.staged)
            return
        named = self._tree.named_by(call, self.ledger)
        if call.tool == SEND and (caller.caller or named is None or named.caller is not caller):
            yield Cause("LIN-14", _STRANGER, "the session is no child of this root", root.known_from_birth)
        if call.tool != SEND and caller.depth >= fixed("max_depth"):
            yield Cause("LIN-3", ("SUBAGENT_DEPTH_EXCEEDED",), "the depth budget is spent", True)
        family = [node for node in self._tree.families.get(root, ()) if node.thread is not call.child]
        unsettled = sum(node.told is not node.thread.turn and not _died(node) for node in family)
        rivals = sum(
            other.tool in Starts.tools and other.acted_at == NEVER for other in root.calls if other is not call
        )
        if unsettled + rivals >= fixed("max_activations"):
            yield Cause("LIN-3", ("ACTIVATION_LIMIT_REACHED",), "every activation is taken")
        if root.maybe_stopped_since(call.at):
            stopped = codes.child("PARENT_STOPPED") + codes.FALLBACK
            yield Cause("LIN-16", stopped, "the root is stopped", root.stop_shown_at < call.at)
        if abandoned(call):
            yield Cause("LIN-16", codes.FALLBACK, "the caller's turn has ended")
        if root.trouble_at > call.at or root.commands or root.settings.restricted:
            yield Cause("LIN-3", codes.ENGINE, "the engine failed, or has no sandbox narrow enough")

    def commanded(self, command: Command) -> None:
        node, root = self._tree.nodes.get(command.thread), command.parent
        if node is None or root is None:
            return
        if command.kind == "deliver":
            for item in rows(command.items):
                self._check_event(node, wrapper.text_of(item) or "")
        elif command.kind == "send" and node.caller and command.call is None:
            self._match_follow_up(command, node, root)
        if command.kind == "send" and (call := command.call) and call.tool in Starts.tools:
            if cause := next((cause for cause in self._grounds(call) if cause.certain), None):
                self.fail(cause.rule, f"a refusal, since {cause.why}", "its message was sent")
            elif call.repeats and call.repeats.success is not False:
                self.fail("LIN-15", "no effect from the repeated call id {0}", "its message was sent", call.id)

    def _match_follow_up(self, command: Command, node: Node, root: Parent) -> None:
        calls = (c for c in (*root.calls, *root.answered) if c.tool == SEND and c.acted_at == NEVER)
        call = next(
            (c for c in calls if self._tree.named_by(c, self.ledger) is node and str(c.text) in command.text), None
        )
        if self.expect("LIN-15", call, "each of its caller's messages whole and once", "{0}", command.text) and call:
            call.acted_at, command.call = command.at, call
            call.child = node.thread if isinstance(node.thread, Child) else None
            self.saw("LIN-8", *(("LIN-4",) if call.child and call.child.from_earlier_process else ()))

    def turn_began(self, turn: Turn) -> None:
        node, child = self._tree.nodes.get(turn.thread), turn.thread
        if node and isinstance(child, Child) and child.parent:
            running, most = len(self._tree.running(child.parent)), fixed("max_activations")
            self.expect("LIN-3", running <= most, "{0} running descendants at most", "{1}", most, running)
            if child.parent.stopped:
                self._demand_stop(child.parent, turn)
            elif node.depth > 1 and child.origin and abandoned(child.origin):
                self._demand_stop(child.parent, turn, _CALLER_ENDED)

    def turn_ended(self, turn: Turn) -> None:
        root = turn.thread.parent if isinstance(turn.thread, Child) else None
        for node in self._tree.running(root) if root else ():
            if root and node.caller and node.caller.thread is turn.thread and (orphan := node.thread.active_turn):
                self._demand_stop(root, orphan, _CALLER_ENDED)

    def desktop_acted(self, parent: Parent, action: DesktopAction) -> None:
        for node in self._tree.running(parent) if action == "stop" else ():
            if turn := node.thread.active_turn:
                self._demand_stop(parent, turn)

    def _demand_stop(self, root: Parent, turn: Turn, because: str = "its root was stopped") -> None:
        self.ledger.audience.find(Lifecycle).demand_stop(root, turn, "LIN-16", because)

    def answered(self, call: Call) -> None:
        if call.tool not in Starts.tools or (call.repeats and call.success):
            return
        grounds = list(self._grounds(call))
        certain = next((cause for cause in grounds if cause.certain), None)
        if call.success and certain:
            self.fail(certain.rule, f"refused with {certain.codes[0]}, since {certain.why}", "the call succeeded")
        elif call.success:
            self._check_success(call)
        elif fitting := next((cause for cause in grounds if call.code in cause.codes), None):
            self.saw(fitting.rule)
        else:
            named = self._tree.named_by(call, self.ledger)
            restarted = named and isinstance(named.thread, Child) and named.thread.from_earlier_process
            rule = certain.rule if certain else "LIN-4" if restarted else "LIN-8" if call.tool == SEND else "LIN-3"
            self.fail(rule, certain.codes[0] if certain else "the call carried out", "refused with {0}", call.payload)

    def _check_success(self, call: Call) -> None:
        self.follows("LIN-14", "lineage/result", call.payload)
        node = self._tree.nodes.get(call.child)
        if node is None:
            # A follow-up may be queued, or name a session from before the trace.
            self.expect(
                "LIN-3", call.tool == SEND or call.caller not in self._tree.nodes, "a child", "none was started"
            )
            return
        self.saw("LIN-3")
        named = call.payload.get("subagent_id")
        self.expect("LIN-15", named == node.thread.id, "subagent_id {0}", "{1}", node.thread.id, named)
        if abandoned(call):
            # Nobody reads this answer, so the outcome is still owed as an event.
            return
        if str(call.payload.get("status")) not in active_states():
            self._check_outcome(node, call.payload)
        elif _waits(call, node) and not (call.parent and call.parent.maybe_stopped_since(call.at)):
            self.fail("LIN-15", "an answer once the child's turn has ended", "{0}", call.payload)

    def _check_event(self, root: Node, wrapped: str) -> None:
        event = wrapper.event_in(wrapped)
        if event.get("event") not in self.events:
            return
        whole = wrapper.is_wrapped(wrapped) and wrapped.count(wrapper.CLOSING) == 1
        self.expect(
            "LIN-15", whole and not problems("lineage/settled", event), "lineage/settled, wrapped", "{0}", wrapped
        )
        node = self._tree.nodes.get(self.ledger.threads.get(str(event.get("subagent_id"))))
        if node and node.caller is root:
            self._check_outcome(node, event)
        elif node or root.thread.known_from_birth:
            self.fail("LIN-15", "only events about its own children", "{0}", event)

    def _check_outcome(self, node: Node, told: Json) -> None:
        since = node.told.ended_at if node.told else 0
        untold = [turn for turn in node.thread.turns.values() if since < turn.ended_at < NEVER and not turn.died]
        if not self.expect("LIN-15", untold, "each outcome once, after its turn has ended", "{0}", told):
            return
        # Under a stopped root an earlier outcome may have gone untold.
        claim = told.get("status"), told.get("final_text")
        turn = next((turn for turn in untold if _outcome(turn) == claim), untold[-1])
        self.expect("LIN-15", _outcome(turn) == claim, "the outcome {0}", "{1}", _outcome(turn), claim)
        node.told = turn

    def owed(self, parent: Parent) -> Iterator[Debt]:
        waited_for = set()
        for call in parent.calls:
            if call.tool in Starts.tools and not abandoned(call):
                node = self._tree.nodes.get(call.child)
                waited_for.add(node)
                if not (node and _waits(call, node) and node.thread.active_turn):
                    yield Debt("LIN-15" if node else "LIN-14", f"the answer to {call.tool}", call, call.at, call.t_ms)
        for call in parent.answered:
            named = self._tree.named_by(call, self.ledger) if call.tool == SEND else None
            if named and call.success and call.acted_at == NEVER and not call.repeats and not named.thread.active_turn:
                yield Debt("LIN-15", "the accepted message, sent to the subagent", call, call.at, call.answered_ms)
        for node in self._tree.families.get(parent, ()):
            turn = node.thread.turn
            if turn is None or turn.active or turn.died or turn is node.told or node in waited_for or node.depth > 1:
                continue
            if not (parent.compacting or parent.maybe_stopped_since(turn.requested_at) or not parent.opened):
                yield Debt("LIN-15", "the event subagent_settled", turn, turn.ended_at, turn.ended_ms)


def _waits(call: Call, node: Node) -> bool:
    return call.tool != SEND and (node.depth > 1 or call.arguments.get("run_in_background") is not True)


def _died(node: Node) -> bool:
    return bool(node.thread.turn and node.thread.turn.died)


def _outcome(turn: Turn) -> tuple[str | None, str | None]:
    if turn.status != "completed":
        return turn.status, None
    return ("completed", turn.final[1]) if turn.final else ("completed_without_answer", None)
