"""The state of every thread in a trace. A binding reports what happened; the ledger tells the checkers."""

from collections.abc import Collection
from typing import Any, Literal

from bridgespec.judge.attribution import Attribution
from bridgespec.judge.audience import Audience
from bridgespec.judge.calls import classify
from bridgespec.judge.model import (
    CHILD_TOOL,
    CONTROL_TOOL,
    NEVER,
    RECENT,
    Approval,
    Call,
    Child,
    Command,
    DesktopAction,
    Message,
    Parent,
    Thread,
    Turn,
)
from bridgespec.judge.settings import UNSTATED, Settings, first_difference
from bridgespec.judge.verdicts import Verdicts
from bridgespec.recorder import PLACEHOLDER_START
from bridgespec.trace import Json

MANAGED_PREFIX = "aicli_"
#: A call id comes again within moments if at all, so a long session need not keep them all.
REMEMBERED_CALL_IDS = 256


class Ledger:
    def __init__(self, verdicts: Verdicts, *, staged: bool, parent_providers: Collection[str]) -> None:
        self.verdicts = verdicts
        #: The runner made this trace, so nothing happened before or beside it.
        self.staged = staged
        self.parent_providers = parent_providers
        self.audience = Audience([])
        self.threads: dict[str, Thread] = {}
        self.attribution = Attribution(self.threads)
        #: Families in which something has happened since this set was last emptied.
        self.stirred: set[Parent] = set()
        #: The threads that the present process has had to do with.
        self._used: set[Thread] = set()
        #: Those of the process before the latest restart.
        self.outlived: set[Thread] = set()
        self.restarted_at = 0
        #: Some texts may be the recorder's placeholders.
        self.scrubbed = False
        #: A neighbour has gone, so the bridge may stop or drop what it likes.
        self.ending = False
        #: The runner has damaged one of the bridge's records.
        self.damaged = False
        #: A profile's checker knows the bridge's permits, so its policy is no longer a free ground for refusal.
        self.permits_known = False
        #: Over HTTP it is the runner that offers a parent its tools.
        self.tools_are_the_hosts = False

    @property
    def at(self) -> int:
        return self.verdicts.record.at

    @property
    def t_ms(self) -> float:
        return self.verdicts.record.t_ms

    def is_scrubbed(self, text: str) -> bool:
        """Whether it holds a placeholder, which does not show what a part of its text would look like."""
        return self.scrubbed and PLACEHOLDER_START in text

    def open(
        self,
        thread_id: str,
        how: Literal["start", "resume", "fork"],
        settings: Settings,
        offered: list[Json] | None = None,
        tools: Collection[str] = (),
    ) -> None:
        parent = self.threads.get(thread_id) if how == "resume" else None
        if parent is None:
            self._add(parent := Parent(thread_id, self.verdicts.record.scope, settings))
            parent.known_from_birth = how != "resume" or self.staged
            if how == "start":
                parent.has_control_tool = CONTROL_TOOL in tools
            elif how == "resume" and self.staged:
                parent.has_control_tool = False
        elif type(parent) is not Parent:
            return
        provider = settings.provider or ""
        if provider == "openai":
            parent.managed = False
        elif how != "fork" and (
            provider.startswith(MANAGED_PREFIX) or provider in self.parent_providers or CHILD_TOOL in tools
        ):
            parent.managed = True
        parent.settings = parent.settings.overlaid(settings)
        parent.opened = parent.subscribed = True
        self._used.add(parent)
        self.attribution.opened(parent)
        for tell in self.audience.opened:
            tell(parent, offered)

    def desktop_asked(self, parent: Parent, action: DesktopAction) -> None:
        match action:
            case "stop" | "delete":
                parent.maybe_stopped_until = NEVER
            case "prompt":
                parent.stop_shown_at = NEVER
            case "unsubscribe":
                parent.desktop_subscribed = False

    def desktop_accepted(self, parent: Parent, action: DesktopAction) -> None:
        match action:
            case "stop" | "delete":
                parent.stopped, parent.stop_accepted_at = True, self.at
                parent.maybe_stopped_until = NEVER
                parent.deleted = action == "delete"
            case "prompt":
                parent.stopped = False
            case "unsubscribe":
                parent.subscribed = False
            case "resume":
                parent.desktop_subscribed = True
            case "compact":
                parent.compaction_next = True
        self.stirred.add(parent)
        for tell in self.audience.desktop_acted:
            tell(parent, action)

    def desktop_told(self, parent: Parent, action: DesktopAction) -> None:
        """The bridge passed the engine's answer on, so it has seen it."""
        if action == "stop" and parent.stopped:
            parent.stop_shown_at = min(parent.stop_shown_at, self.at)
        elif action in ("stop", "delete", "prompt") and not parent.stopped and parent.maybe_stopped_until == NEVER:
            parent.maybe_stopped_until = self.at

    def call(self, call: Call) -> None:
        record = self.verdicts.record
        call.at, call.t_ms, call.scope = record.at, record.t_ms, record.scope
        classify(call)
        caller = call.caller = self.threads.get(call.thread_id)
        if type(caller) is Parent:
            call.parent, call.slot_holders = caller, frozenset(caller.slot_holders)
            named = call.arguments.get("thread_id")
            child = caller.children.get(named) if isinstance(named, str) and call.kind != "judge" else None
            call.child = child if child and child.kind == "background" else None
        elif type(caller) is Child:
            call.parent = caller.parent
            if type(call) is Message:
                call.child, call.turn = caller, self._turn_of_message(caller, call.turn_id)
                caller.messages.append(call)
        if caller:
            self._used.add(caller)
            call.repeats = caller.call_ids.get(call.id)
            if call.repeats is None:
                _remember(caller.call_ids, call.id, call, REMEMBERED_CALL_IDS)
        if call.parent:
            call.parent.calls.append(call)
            self._used.add(call.parent)
            self.stirred.add(call.parent)
        self.attribution.called(call)
        for tell in self.audience.called[call.kind]:
            tell(call)

    def answer(self, call: Call, success: bool | None, payload: Json) -> None:
        record = self.verdicts.record
        call.answered_at, call.answered_ms, call.success, call.payload = record.at, record.t_ms, success, payload
        if success is False and isinstance(error := payload.get("error"), str):
            call.code = error.partition(":")[0] if "AUTHORIZATION" in error else error
        if call.parent and call in call.parent.calls:
            call.parent.calls.remove(call)
            call.parent.answered.append(call)
        self.attribution.answered(call)
        if success is not None:
            for tell in self.audience.answered[call.kind]:
                tell(call)

    def command(self, command: Command) -> None:
        record = self.verdicts.record
        command.at, command.t_ms = record.at, record.t_ms
        self.attribution.commanded(command)
        if owner := command.thread or command.parent:
            record.scope = owner.scope if owner.scope is not None else record.scope
        command.scope = record.scope
        if command.thread:
            self._used.add(command.thread)
        if command.parent:
            self._used.add(command.parent)
            command.parent.commands.append(command)
            self.stirred.add(command.parent)
        if command.kind == "send" and type(command.thread) is Child:
            command.thread.settings = command.thread.settings.overlaid(command.wanted)
        for tell in self.audience.commanded[command.kind]:
            tell(command)
        if command.kind == "send" and command.call:
            command.call.command = command

    def conclude(self, command: Command) -> None:
        """The binding has filled in the command's outcome."""
        record, parent, thread = self.verdicts.record, command.parent, command.thread
        command.concluded_at = record.at
        if parent and command in parent.commands:
            parent.commands.remove(command)
            parent.engine_ms = record.t_ms
        if command.outcome == "accepted":
            self._take_effect(command)
        elif command.kind not in ("wake", "deliver"):
            if parent:
                parent.trouble_at = self.at
            if type(thread) is Child and command.kind == "send":
                thread.troubled = True
        for tell in self.audience.concluded[command.kind]:
            tell(command)

    def _take_effect(self, command: Command) -> None:
        thread = command.thread
        if command.kind == "start_thread" and command.thread_id and command.got:
            child = command.thread = Child(command.thread_id, command.scope, command.wanted, start=command)
            self._add(child)
            self.attribution.started(child)
            self._read_back(child, command)
        elif thread is None:
            return
        elif command.kind in ("send", "wake") and command.turn_id:
            if type(thread) is Child and thread.active_turn and command.turn_id not in thread.turns:
                # A second turn beside an open one: the bridge cannot know which of them is real.
                thread.troubled = True
                if command.parent:
                    command.parent.trouble_at = self.at
            command.turn = self.turn(thread, command.turn_id, command)
            if command.call:
                command.call.turn = command.turn
            elif command.kind == "wake" and command.turn.command is None:
                # The turn showed itself before the reply that says whose it is.
                command.turn.command, command.turn.requested_at = command, command.at
        elif command.kind == "unsubscribe":
            thread.subscribed = False
        elif command.kind in ("read", "resume"):
            thread.subscribed |= command.kind == "resume"
            if type(thread) is Child:
                self._read_back(thread, command)

    def _read_back(self, child: Child, command: Command) -> None:
        got = command.got or UNSTATED
        wanted = child.settings.overlaid(command.wanted)
        misread = first_difference(wanted, got)
        other_profile = command.kind == "resume" and got.permission_profile not in (None, wanted.permission_profile)
        other_sandbox = got.sandbox and wanted.sandbox and got.sandbox.get("type") != wanted.sandbox.get("type")
        if (misread or other_profile or other_sandbox or got.session_id not in (None, child.id)) and command.parent:
            command.parent.trouble_at = self.at
        if misread or command.kind != "read":
            child.misread = misread
        # What was asked for stays the standard: the engine's word only fills the gaps.
        child.settings = got.overlaid(wanted) if misread else wanted.overlaid(got)

    def turn(self, thread: Thread, turn_id: str, command: Command | None = None) -> Turn:
        """The turn with this id, which begins now if it is new."""
        if turn := thread.turns.get(turn_id):
            return turn
        command = command or self._starter(thread)
        turn = thread.turn = Turn(turn_id, thread, command.at if command else self.at, self.t_ms, command)
        _remember(thread.turns, turn_id, turn, RECENT)
        if command and command.call:
            command.call.turn = turn
        if type(thread) is Parent:
            thread.busy, turn.compaction, thread.compaction_next = True, thread.compaction_next, False
        elif type(thread) is Child and thread.kind == "background" and thread.parent:
            thread.parent.slot_holders.add(thread)
        for tell in self.audience.turn_began:
            tell(turn)
        return turn

    def _starter(self, thread: Thread) -> Command | None:
        """The send behind a turn that shows itself before the send's reply, or after a failed one."""
        if type(thread) is not Child or thread.parent is None:
            return None
        sends = (call.command for call in (*thread.parent.calls, *reversed(thread.parent.answered)))
        return next(
            (
                send
                for send in sends
                if send and send.kind == "send" and send.thread is thread and send.outcome in ("pending", "uncertain")
            ),
            None,
        )

    def _turn_of_message(self, child: Child, turn_id: str) -> Turn | None:
        if (
            turn_id not in child.turns
            and not child.active_turn
            and (self._starter(child) or not child.known_from_birth)
        ):
            return self.turn(child, turn_id)
        return child.turns.get(turn_id)

    def turn_started(self, thread: Thread, turn_id: str) -> None:
        turn = self.turn(thread, turn_id)
        if turn.started_at == NEVER:
            turn.started_at, turn.started_ms = self.at, self.t_ms

    def said(self, thread: Thread, turn_id: str, message: tuple[str, str], *, final_answer: bool) -> None:
        turn = thread.turns.get(turn_id)
        if turn and turn.active and (final_answer or not turn.has_final_answer):
            turn.final, turn.has_final_answer = message, final_answer

    def thought(self, child: Child, text: str) -> None:
        for tell in self.audience.thought:
            tell(child, text)

    def turn_ended(self, thread: Thread, turn_id: str, status: str) -> None:
        turn = thread.turns.get(turn_id)
        if turn is None or not turn.active:
            return
        record = self.verdicts.record
        turn.ended_at, turn.ended_ms, turn.status = record.at, record.t_ms, status
        family = thread.parent if type(thread) is Child else thread
        if type(family) is Parent:
            family.engine_ms = record.t_ms
            self.stirred.add(family)
        if type(thread) is Parent and thread.turn is turn:
            thread.busy = False
        for tell in self.audience.turn_ended:
            tell(turn)

    def approval_asked(self, approval: Approval) -> None:
        if approval.child.parent:
            self.stirred.add(approval.child.parent)
        for tell in self.audience.approval_asked:
            tell(approval)

    def approval_answered(self, approval: Approval, *, granted: bool) -> None:
        approval.answered = True
        for tell in self.audience.approval_answered:
            tell(approval, granted)

    def mark(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._restart()
        elif mark == "damaged" and type(child := self.threads.get(str(detail.get("thread")))) is Child:
            child.troubled, child.named_at, self.damaged = True, NEVER, True
        for tell in self.audience.marked:
            tell(mark, detail)

    def _restart(self) -> None:
        self.restarted_at = self.at
        self.attribution.restarted()
        self.outlived, self._used = self._used, set()
        for thread in self.outlived:
            thread.call_ids.clear()
            thread.subscribed = False
            if turn := thread.active_turn:
                turn.ended_at, turn.status, turn.died = self.at, "interrupted", True
            if type(thread) is Child:
                thread.from_earlier_process, thread.version = True, -1
            elif type(thread) is Parent:
                thread.opened = thread.busy = thread.compaction_next = thread.stopped = False
                thread.stop_shown_at = NEVER
                thread.calls.clear()
                thread.answered.clear()
                thread.commands.clear()
                thread.slot_holders.clear()

    def forget_oldest(self, keep: int) -> set[str]:
        """Bound memory by dropping idle threads. What later concerns them is judged as history that we lack."""
        forgotten: list[Thread] = []
        # Youngest first, so that a family goes together.
        for thread in reversed(list(self.threads.values())[:-keep]):
            if not (thread.active_turn or (type(thread) is Parent and (thread.calls or thread.children))):
                self._forget(thread)
                forgotten.append(thread)
        for thread in forgotten:
            if not (type(thread) is Child and thread.parent and thread.parent.id in self.threads):
                thread.dismantle()
        return {thread.id for thread in forgotten}

    def _add(self, thread: Thread) -> None:
        if namesake := self.threads.get(thread.id):
            self._forget(namesake)
        self.threads[thread.id] = thread
        self._used.add(thread)

    def _forget(self, thread: Thread) -> None:
        del self.threads[thread.id]
        self._used.discard(thread)
        if type(thread) is Child and thread.parent:
            thread.parent.children.pop(thread.id, None)
            thread.parent.known_from_birth = False
        self.attribution.forget(thread)
        for tell in self.audience.forget:
            tell(thread)


def _remember(latest: dict[str, Any], key: str, value: object, most: int) -> None:
    latest[key] = value
    if len(latest) > most:
        del latest[next(iter(latest))]
