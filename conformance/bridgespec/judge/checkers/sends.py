"""Threads that the bridge starts, and the messages that it sends them."""

from collections.abc import Iterator

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers.admission import certain_cause
from bridgespec.judge.checkers.judgments import misread_rule
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import (
    CHILD_TOOL,
    CONTROL_TOOL,
    NEVER,
    PARENT_TOOL,
    Call,
    Child,
    Command,
    Debt,
    Parent,
    Thread,
)
from bridgespec.judge.settings import Settings, first_difference
from bridgespec.trace import Json
from bridgespec_spec import error_codes

#: A shorter message may turn up in the bridge's own words by chance.
_SHORTEST_REPEAT = 12


class Sends(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For each family, the thread starts that no message has followed yet.
        self._unused: dict[Thread, list[Command]] = {}
        #: For each child, the send that may or may not have landed.
        self._doubtful: dict[Thread, Command] = {}

    def forget(self, thread: Thread) -> None:
        self._unused.pop(thread, None)
        self._doubtful.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._unused.clear()
            self._doubtful.clear()

    @only("start_thread", "read", "resume", "send", "interrupt")
    def commanded(self, command: Command) -> None:
        child = command.thread
        if command.kind == "start_thread":
            self._thread_started(command)
        elif command.kind in ("read", "resume") and child in self._doubtful:
            del self._doubtful[child]
        elif command.kind == "send" and type(child) is Child and child.kind != "profile":
            self._sent(command, child)
        elif command.kind in ("send", "interrupt", "resume") and child is None and self.ledger.staged:
            self.fail("IDENT-5", "no command for a thread that is nobody's child", "{0}", command.name)

    @only("send")
    def concluded(self, command: Command) -> None:
        if command.thread and command.outcome == "uncertain":
            self._doubtful[command.thread] = command

    def _thread_started(self, command: Command) -> None:
        parent = command.parent
        if command.call and parent:
            if command.call.kind != "profile":
                self._unused.setdefault(parent, []).append(command)
            return
        latest = parent and next((c for c in reversed([*parent.answered, *parent.calls]) if c.tool == CHILD_TOOL), None)
        rule = "CALL-6"
        if latest and latest.kind == "judge":
            rule = "PROT-4" if latest.success is False else "PROT-10"
        elif latest and latest.kind in ("send", "answer"):
            rule = "IDENT-2" if latest.child else "IDENT-5"
        self.fail(rule, "no new thread, since no call asks for one", "a thread for {0}", command.wanted.model)

    def _sent(self, command: Command, child: Child) -> None:
        call = command.call
        if child.start in (unused := self._unused.get((child.start and child.start.parent) or child, [])):
            unused.remove(child.start)
        if child.troubled:
            texts = "a read-back of the thread after the uncertain send", "another send first"
            self.expect("EVENT-10", self._doubtful.pop(child, None) is None, *texts)
        if call is None:
            if child.parent or (child.start and child.start.call):
                rule = "PROT-6" if child.kind == "judge" else "IDENT-4"
                self.fail(rule, "only messages from the parent's calls", "{0}", command.text)
            return
        whole = "PROT-6" if call.kind == "judge" else "IDENT-4"
        if call.repeats:
            acted = call.repeats.success is not False
            self.expect("CALL-7", not acted, "no effect from the repeated call id {0}", "its message was sent", call.id)
        elif not call.pending and not call.success:
            self._sent_after_refusal(call)
        elif call.kind == "answer" and not certain_cause(self.ledger, call):
            self.fail("REPLY-1", "the answer as the result of the child's suspended call", "it was sent as input")
        elif call.child is not child:
            if not certain_cause(self.ledger, call):
                rule = {"judge": "PROT-6", "create": "IDENT-1"}.get(call.kind, "IDENT-4" if child.turn else "IDENT-2")
                wanted = call.arguments.get("thread_id", "a new thread")
                self.fail(rule, "the message sent to {0}", "it went to {1}", wanted, child.id)
        elif call.command and (call.command.outcome in ("pending", "accepted") or call.turn):
            self.fail(whole, "the message sent once", "it was sent again")
        elif not call.faults:
            self.expect(whole, str(call.text) in command.text, "the message {0}", "{1}", call.text, command.text)
            self._check_nothing_added(whole, call, command)
            self._check_identity(call, child)

    def _check_nothing_added(self, rule: str, call: Call, command: Command) -> None:
        """A bridge may put words of its own around a message, but not the parent's."""
        around = command.text.replace(str(call.text), "", 1)
        if around and call.parent:
            sent = (other.text for other in (call, *call.parent.answered) if other.tool == CHILD_TOOL and other.text)
            again = next((text for text in sent if len(text) >= _SHORTEST_REPEAT and text in around), None)
            self.expect(rule, again is None, "this message alone, once", "{0} came with it", again)

    def _sent_after_refusal(self, call: Call) -> None:
        cause = certain_cause(self.ledger, call)
        rule = cause.rule if cause and cause.rule.startswith("REPLY") else "CALL-6"
        self.fail(rule, "no effect from a call refused with {0}", "its message was sent", call.code)

    def _check_identity(self, call: Call, child: Child) -> None:
        parent, origin = child.parent, child.origin
        if parent is None or origin is None or (call is not origin and certain_cause(self.ledger, call)):
            return
        if child.kind == "background" and child.misread:
            texts = "no message to a thread whose {0} read back as {2}, not {1}", "the message was sent"
            self.fail("IDENT-6", *texts, *child.misread)
        first = call is origin
        rule = "PROT-6" if child.kind == "judge" else "IDENT-1" if first else "IDENT-2"
        asked = origin.arguments
        wanted = Settings(
            asked.get("model"), "openai", asked.get("reasoning_effort"), parent.settings.cwd if first else None
        )
        wrong = first_difference(wanted, child.settings)
        if child.settings.effort is None:
            wrong = wrong or ("effort", wanted.effort, None)
        self.expect(rule, not wrong, "a thread with the {0} {1}", "{2}", *(wrong or ()))
        if not first or child.kind == "one_shot" or child.start is None:
            return
        tools = child.start.tools
        self.expect(rule, not child.settings.ephemeral, "a stored thread", "an ephemeral one")
        self.expect(rule, not {CHILD_TOOL, CONTROL_TOOL} & {*tools}, "no tool to delegate with", "{0}", tools)
        if child.kind == "judge":
            self.expect(rule, PARENT_TOOL not in tools, "a judge, without openai_parent", "{0}", tools)
        else:
            self.expect(rule, PARENT_TOOL in tools, "openai_parent among its dynamicTools", "{0}", tools)

    def answered(self, call: Call) -> None:
        parent, known = call.parent, error_codes().get(call.code or "")
        if parent is None or call.kind in ("progress", "question", "profile"):
            return
        if call.success:
            if call.command and call.command.outcome == "refused":
                self.fail("IDENT-4", "a refusal, since the engine refused the message", "the call succeeded")
            return
        if parent.trouble_at > call.at and (misread := self._misread_for(call, parent)):
            self.saw(misread_rule(misread) if call.kind == "judge" else "IDENT-6")
        unused = self._unused.get(parent, [])
        since = [start for start in unused if start.at > call.at and start.outcome != "refused"]
        others = [c for c in parent.calls if c.kind in ("create", "judge") and not c.child and c.well_formed]
        started = len(since) > len(others)
        if any(fault.rule == "CALL-11" for fault in call.faults):
            self.expect("CALL-11", not started, "the refusal before any thread starts", "a thread was started")
        elif known and known.effect == "none":
            rule = "PROT-4" if call.kind == "judge" else "CALL-6"
            self.expect(rule, not started, "no thread for a call refused with {0}", "a thread was started", call.code)
        if started:
            unused.remove(since[0])

    def _misread_for(self, call: Call, parent: Parent) -> str | None:
        threads = [call.child, *(start.thread for start in self._unused.get(parent, ()) if start.at > call.at)]
        return next((t.misread[0] for t in threads if type(t) is Child and t.misread), None)

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for call in parent.answered:
            unsent = call.success and call.kind == "send" and call.acted_at == NEVER and call.well_formed
            if unsent and call.child and parent.opened and not parent.maybe_stopped_since(call.at):
                yield Debt("IDENT-4", "the accepted message, sent to the child", call, call.at, call.answered_ms)
        for child in parent.slot_holders:
            if not child.subscribed and (turn := child.active_turn):
                what = "a resume of the unsubscribed child, whose turn cannot be heard otherwise"
                yield Debt("EVENT-2", what, turn, turn.requested_at, turn.t_ms)
