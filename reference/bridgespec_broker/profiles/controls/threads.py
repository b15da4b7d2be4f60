"""What the engine has said of each thread that the desktop has open."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json
from bridgespec_broker.stdio.frames import Frame, RequestId, dig, text
from bridgespec_broker.stdio.relay import Relay


@dataclass(slots=True, eq=False)
class Thread:
    id: str
    next: Json = field(default_factory=dict)
    #: None while no turn runs; empty for a turn whose start was not seen.
    current: Json | None = None
    turn_id: str | None = None
    #: The desktop's requests for a turn that has not shown itself yet.
    starting: set[RequestId | None] = field(default_factory=set)
    token_usage: Any = None
    #: Set, and replaced, each time the engine announces new settings.
    announced: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def busy(self) -> bool:
        return self.current is not None or bool(self.starting)

    def take_read(self, reply: Frame) -> None:
        """`thread/read` tells only these two settings."""
        if text(view := dig(reply.result, "thread"), "id") == self.id:
            self.next = self.next | {name: view[name] for name in ("model", "reasoningEffort") if name in view}


class Threads:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._open: dict[str | None, Thread] = {}
        #: Told of each thread that is no longer open.
        self.on_close: list[Callable[[Thread], object]] = []
        for method in ("thread/start", "thread/resume", "thread/fork"):
            relay.on_response(method, self._opened)
        # The engine says nothing more of a thread after these, so what is known of it would go stale.
        relay.on_response("thread/unsubscribe", lambda request, reply: self._close(request) if reply.result else None)
        for method in ("thread/closed", "thread/archived", "thread/deleted"):
            relay.on_engine(method, self._close)
        for method in ("turn/start", "thread/compact/start"):
            relay.on_desktop(method, self._prompted)
            relay.on_response(method, self._prompt_answered)
        self.watch("thread/settings/updated", _settings_updated)
        self.watch("turn/started", _turn_started)
        self.watch("turn/completed", _turn_completed)
        self.watch("model/rerouted", _rerouted)
        self.watch("thread/tokenUsage/updated", _usage_updated)

    def named_in(self, params: Json) -> Thread:
        if thread := self._open.get(params["threadId"]):
            return thread
        raise Refusal("THREAD_NOT_FOUND")

    def watch(self, method: str, watcher: Callable[[Thread, Frame], None]) -> None:
        """See the engine's frames about open threads, which pass all the same."""
        self._relay.on_engine(method, lambda f: watcher(thread, f) if (thread := self._open.get(f.thread_id)) else None)

    def _opened(self, _: Frame, response: Frame) -> None:
        result = response.result
        if result and (thread_id := text(result, "thread", "id")) and not self._relay.hidden[thread_id]:
            thread = self._open.setdefault(thread_id, Thread(thread_id))
            thread.next = _settings_in(result, "reasoningEffort")
            if text(result, "thread", "status", "type") == "active" and thread.current is None:
                thread.current = {}

    def _close(self, frame: Frame) -> None:
        if thread := self._open.pop(frame.thread_id, None):
            for listener in self.on_close:
                listener(thread)

    def _prompted(self, request: Frame) -> None:
        if request.id is not None and (thread := self._open.get(request.thread_id)):
            thread.starting.add(request.id)

    def _prompt_answered(self, request: Frame, response: Frame) -> None:
        if (thread := self._open.get(request.thread_id)) is None:
            return
        joined = thread.current is not None or (
            thread.turn_id and thread.turn_id == text(response.result, "turn", "id")
        )
        if joined or response.result is None:
            thread.starting.discard(request.id)


def _settings_in(report: Json, effort: str) -> Json:
    return {
        "model": report.get("model"),
        "reasoningEffort": report.get(effort),
        "permissionProfileId": text(report, "activePermissionProfile", "id"),
        **{name: report.get(name) for name in ("serviceTier", "approvalPolicy", "approvalsReviewer")},
    }


def _settings_updated(thread: Thread, frame: Frame) -> None:
    if isinstance(report := frame.params.get("threadSettings"), dict):
        thread.next = _settings_in(report, "effort")
        thread.announced.set()
        thread.announced = asyncio.Event()


def _turn_started(thread: Thread, frame: Frame) -> None:
    if (turn_id := text(frame.params, "turn", "id")) != thread.turn_id:
        thread.current, thread.turn_id = thread.next, turn_id
        thread.starting.clear()


def _turn_completed(thread: Thread, frame: Frame) -> None:
    if thread.turn_id in (None, text(frame.params, "turn", "id")):
        thread.current = None


def _rerouted(thread: Thread, frame: Frame) -> None:
    if thread.current is not None and thread.turn_id in (None, frame.params.get("turnId")):
        thread.current = thread.current | {"model": text(frame.params, "toModel")}


def _usage_updated(thread: Thread, frame: Frame) -> None:
    thread.token_usage = frame.params.get("tokenUsage")
