"""Which call a bridge's command serves. The protocol does not say, so it is told from thread, directory and text."""

from collections.abc import Iterable

from bridgespec.judge.model import NEVER, PARENT_TOOL, Call, Child, Command, Parent, Thread
from bridgespec.judge.settings import UNSTATED
from bridgespec_spec import error_codes

_STARTS_THREAD = ("create", "judge", "profile")


class Attribution:
    def __init__(self, threads: dict[str, Thread]) -> None:
        self._threads = threads
        #: Unanswered calls, of every family, that may start a thread.
        self._creating: list[Call] = []
        self._latest_parent_in: dict[str | None, Parent] = {}

    def opened(self, parent: Parent) -> None:
        self._latest_parent_in[parent.settings.cwd] = parent

    def called(self, call: Call) -> None:
        if call.kind in _STARTS_THREAD and call.parent:
            self._creating.append(call)

    def restarted(self) -> None:
        self._creating.clear()

    def forget(self, thread: Thread) -> None:
        if self._latest_parent_in.get(thread.settings.cwd) is thread:
            del self._latest_parent_in[thread.settings.cwd]

    def commanded(self, command: Command) -> None:
        if command.kind == "start_thread":
            command.call = self._likely_creator(command)
            command.parent = command.call.parent if command.call else self._latest_parent_in.get(command.wanted.cwd)
            return
        if command.thread_id is None:
            return
        thread = command.thread = self._threads.get(command.thread_id) or self._adopt(command.thread_id)
        if type(thread) is Parent:
            command.parent = thread
        elif type(thread) is Child:
            if command.kind == "send":
                self._match_send(thread, command)
            command.parent = thread.parent or (thread.start.parent if thread.start else None)

    def started(self, child: Child) -> None:
        call = child.start and child.start.call
        if call and call.kind == "profile":
            child.kind, child.parent, child.origin = "profile", call.parent, call

    def answered(self, call: Call) -> None:
        named = call.payload.get("thread_id") if call.success else None
        if call not in self._creating:
            if call.child is None and isinstance(named, str) and named == call.arguments.get("thread_id"):
                self._adopt_for(call, named)
            return
        self._creating.remove(call)
        if call.kind == "profile":
            return
        # The result has the last word on which of several equal calls a thread served.
        child = self._threads.get(named) if isinstance(named, str) else None
        if type(child) is Child and child.origin in self._twins(call):
            _swap(call, child.origin)
        elif (
            _had_no_effect(call) and call.child and (twin := next((c for c in self._twins(call) if not c.child), None))
        ):
            _swap(call, twin)
        if call.success and call.child:
            call.child.named_at = call.answered_at

    def _twins(self, call: Call) -> list[Call]:
        return [
            other
            for other in self._creating
            if (other.text, other.kind, _cwd(other)) == (call.text, call.kind, _cwd(call))
        ]

    def _likely_creator(self, command: Command) -> Call | None:
        wanted = command.wanted
        waiting = [call for call in self._creating if call.child is None]
        source = self._threads.get(command.thread_id or "")  # of a fork
        family = source.parent if type(source) is Child else source
        nearby = [call for call in waiting if call.parent is family] or [c for c in waiting if _cwd(c) == wanted.cwd]
        if not nearby and wanted.cwd in self._latest_parent_in:
            return None
        return _best(nearby or waiting, command)

    def _match_send(self, child: Child, command: Command) -> None:
        if child.kind == "profile":
            return
        if child.kind == "unused":
            call = self._creator(child, command)
            if call is None:
                return
            _bind(child, call)
            child.used_at = command.at
        else:
            if child.parent is None:
                return
            calls = [c for c in (*child.parent.calls, *reversed(child.parent.answered)) if c.caller is child.parent]
            own = [call for call in calls if call.child is child and call.kind in ("create", "judge", "send", "answer")]
            call = (
                _best([c for c in own if _carries(command, c) and c.pending and not _sent(c)], command)
                or _best([c for c in calls if _carries(command, c) and c.pending and not _sent(c)], command)
                or _best([c for c in own if c.kind == "send" and c.pending and not _sent(c)], command)
                or next((c for c in calls if _carries(command, c)), None)
            )
        command.call = call
        if call:
            call.acted_at = min(call.acted_at, command.at)

    def _creator(self, child: Child, command: Command) -> Call | None:
        start = child.start
        family = start and start.parent
        waiting = [call for call in self._creating if call.child is None and call.kind != "profile"]
        own = [call for call in waiting if call.parent is family]
        unattached = [call for call in (*family.calls, *reversed(family.answered)) if not call.child] if family else []
        return (
            _best([call for call in own if _carries(command, call)], command)
            or _best(
                [call for call in waiting if _carries(command, call) and _cwd(call) == child.settings.cwd], command
            )
            or _best(own, command)
            or next((call for call in unattached if _carries(command, call)), None)
        )

    def _adopt(self, thread_id: str) -> Child | None:
        """A child from before the trace began shows itself when a call names it and the bridge acts on it."""
        for thread in self._threads.values():
            if type(thread) is Parent and not thread.known_from_birth:
                for call in thread.calls:
                    if call.arguments.get("thread_id") == thread_id:
                        return self._adopt_for(call, thread_id)
        return None

    def _adopt_for(self, call: Call, thread_id: str) -> Child | None:
        parent = call.parent
        if parent is None or parent.known_from_birth or thread_id in self._threads:
            return None
        child = Child(thread_id, parent.scope, UNSTATED, known_from_birth=False, kind="background", parent=parent)
        child.from_earlier_process, child.used_at = True, 0
        call.child = parent.children[thread_id] = self._threads[thread_id] = child
        return child


def _cwd(call: Call) -> str | None:
    return call.parent.settings.cwd if call.parent else None


def _had_no_effect(call: Call) -> bool:
    return call.code in error_codes() and error_codes()[call.code].effect == "none"


def _carries(command: Command, call: Call) -> bool:
    return bool(call.text) and str(call.text) in command.text


def _sent(call: Call) -> bool:
    return call.command is not None and call.command.outcome in ("pending", "accepted")


def _best(calls: Iterable[Call], command: Command) -> Call | None:
    """The call that a correct bridge would be serving, so that doubt never counts against it."""
    return min(
        calls,
        key=lambda call: (
            not call.well_formed,
            -len(call.text or "") if command.text else 0,
            call.arguments.get("model") != command.wanted.model,
            call.arguments.get("reasoning_effort") != command.wanted.effort,
        ),
        default=None,
    )


def _bind(child: Child, call: Call) -> None:
    if child.parent:
        child.parent.children.pop(child.id, None)
    child.origin, child.parent, child.scope, call.child = call, call.parent, call.scope, child
    if call.parent is None:
        return
    call.parent.children[child.id] = child
    if call.kind == "judge":
        child.kind = "judge"
    elif call.parent.has_control_tool or (child.start and PARENT_TOOL in child.start.tools):
        child.kind = "background"
    else:
        child.kind = "one_shot"


def _swap(one: Call, other: Call) -> None:
    one.child, other.child = other.child, one.child
    one.command, other.command = other.command, one.command
    one.turn, other.turn = other.turn, one.turn
    one.acted_at, other.acted_at = other.acted_at, one.acted_at
    for call in (one, other):
        if call.command:
            call.command.call = call
        if child := call.child:
            if child.parent and call.parent and child in child.parent.slot_holders:
                child.parent.slot_holders.remove(child)
                call.parent.slot_holders.add(child)
            _bind(child, call)
            child.named_at = NEVER
