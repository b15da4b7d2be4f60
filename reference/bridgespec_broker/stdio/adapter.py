"""Joins the core to the proxy, and is all that a profile needs.

A profile is a module `bridgespec_broker.profiles.NAME` with `install(adapter, args)` and, if it takes start-up
settings, `configure(parser)`. `install` runs inside the event loop, before the first frame. A profile can:

    offer and handle tools        add_tool; a thread of its own gets the tools of its `Session.briefing`
    serve desktop methods         add_method
    ask the engine                await relay.request(method, params)
    watch or change traffic       relay.on_engine, relay.on_desktop, relay.on_response
    send frames of its own        relay.tell_desktop, relay.tell_engine
    hide or show a thread         relay.hidden[thread_id] = ...; `Session.hidden` makes it last
    keep tables                   broker.store.db
    check permits                 broker.permits.check; for a session, set `needs_permit` or `permit_holder`
    drive threads as children     subclass `Session`: start, find, send, until, halt, and the `on_…` methods;
                                  for a fork, host.create_thread and then `Session.adopt`
    hear of parents and stops     listeners, which get every report after the core; broker.parents
"""

from collections.abc import Awaitable, Callable
from typing import Any

import bridgespec_spec as spec
from bridgespec_broker.broker import Broker, refused
from bridgespec_broker.errors import Refusal, warn_of_fault
from bridgespec_broker.permits import Permits
from bridgespec_broker.port import (
    AttentionNeeded,
    HostError,
    Json,
    MessageCompleted,
    Report,
    ThreadClosed,
    ToolCall,
    TurnEnded,
    TurnStarted,
    encode,
)
from bridgespec_broker.stdio import codex
from bridgespec_broker.stdio.eager import start_eagerly
from bridgespec_broker.stdio.engine_host import EngineHost
from bridgespec_broker.stdio.frames import Frame, RequestId, text
from bridgespec_broker.stdio.parents import Parents
from bridgespec_broker.stdio.relay import Relay, Replacement, Visibility
from bridgespec_broker.store import Store
from bridgespec_broker.tools import TOOLS, Tool

_LISTS = ("thread/list", "thread/loaded/list", "thread/search")
_SERVER_ERROR, _INTERNAL_ERROR = -32000, -32603


class RpcError(Exception):
    """Raised by a desktop method, to answer with a JSON-RPC error of its choice. A `Refusal` gives the usual one."""

    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


class Adapter:
    def __init__(self, store: Store, permits: Permits, parent_providers: list[str]) -> None:
        self.relay = relay = Relay(Visibility(store.is_hidden), self._refuse_hidden_request)
        self.host = EngineHost(relay)
        self.broker = Broker(self.host, store, permits)
        self.listeners: list[Callable[[Report], None]] = []
        self._parents = Parents(relay, self.host, self.broker, parent_providers, self.report)
        self._calls_in_flight: set[RequestId] = set()
        relay.on_engine("item/tool/call", self._tool_called)
        for method in ("turn/started", "turn/completed", "item/completed", "thread/closed", "thread/archived"):
            relay.on_engine(method, self._notified)
        for method in _LISTS:
            relay.on_response(method, lambda _, response: self._without_hidden_rows(response, "result"))
        relay.on_engine("thread/search/partial", lambda frame: self._without_hidden_rows(frame, "params"))

    def add_tool(self, name: str, tool: Tool, offer: Json | None = None) -> None:
        """Handle a tool, whichever thread calls it. New parents get `offer` (name, description, inputSchema)."""
        self.broker.tools[name] = tool
        if offer:
            self._parents.extra_tools.append(offer)

    def add_method(self, method: str, handler: Callable[[Json], Awaitable[Json]]) -> None:
        """Answer a desktop request with what `handler` makes of its params. The engine never sees it."""

        async def answer(request: Frame) -> None:
            try:
                outcome = {"result": await handler(request.params)}
            except Refusal as refusal:
                entry = spec.error_codes()[refusal.code]
                message = f"{refusal.hint or entry.trigger} {entry.correction}"
                outcome = {"error": {"code": _SERVER_ERROR, "message": message, "data": {"code": refusal.code}}}
            except RpcError as error:
                outcome = {"error": error.error}
            except Exception as error:
                if not isinstance(error, HostError):
                    warn_of_fault(error)
                outcome = {"error": {"code": _INTERNAL_ERROR, "message": f"{method} failed"}}
            self.relay.tell_desktop({"id": request.id, **outcome})

        def claim(request: Frame) -> Replacement:
            if request.id is not None:
                self.broker.spawn(answer(request))
            return []

        self.relay.on_desktop(method, claim)

    def report(self, report: Report) -> None:
        """Queued, not called: tool calls and replies reach the core through the loop's queue, and order must hold."""
        for listener in (self.broker.report, *self.listeners):
            self.broker.loop.call_soon(listener, report)

    def _notified(self, frame: Frame) -> None:
        thread_id = frame.thread_id
        if thread_id is None:
            return
        match frame.method:
            case "turn/started" if turn_id := text(frame.params, "turn", "id"):
                self.report(TurnStarted(thread_id, turn_id))
            case "turn/completed" if text(frame.params, "turn", "id"):
                self.report(TurnEnded(thread_id, codex.read_turn(frame.params["turn"])))
            case "item/completed" if thread_id in self.broker.sessions:
                message, turn_id = codex.read_message(frame.params.get("item")), text(frame.params, "turnId")
                if message and turn_id:
                    self.report(MessageCompleted(thread_id, turn_id, message))
            case "thread/closed" | "thread/archived":
                self.report(ThreadClosed(thread_id))

    def _tool_called(self, frame: Frame) -> Replacement:
        params = frame.params
        if frame.id is None or (tool := text(params, "tool")) not in self.broker.tools:
            return None
        if frame.id not in self._calls_in_flight:  # a resume makes the engine repeat its open requests
            self._calls_in_flight.add(frame.id)
            if tool in TOOLS:  # a profile's tool may need a task from its first line
                start_eagerly(self._answer_call(frame.id, params), self.broker)
            else:
                self.broker.spawn(self._answer_call(frame.id, params))
        return []

    async def _answer_call(self, request_id: RequestId, params: Json) -> None:
        if params.get("namespace") is not None:
            result = refused(Refusal("OPENAI_CHILD_REQUEST_INVALID", "The tool has no namespace."))
        else:
            ids = text(params, "threadId") or "", text(params, "turnId") or "", text(params, "callId") or ""
            result = await self.broker.call(ToolCall(*ids, params["tool"], params.get("arguments")))
        self._calls_in_flight.discard(request_id)
        content = [{"type": "inputText", "text": encode(result.payload).decode()}]
        self.relay.tell_engine({"id": request_id, "result": {"success": result.success, "contentItems": content}})

    def _refuse_hidden_request(self, frame: Frame) -> None:
        error = {"code": _SERVER_ERROR, "message": "Nobody can approve or answer for a background thread."}
        self.relay.tell_engine({"id": frame.id, "error": error})
        self.report(AttentionNeeded(frame.thread_id or "", frame.method or ""))

    def _without_hidden_rows(self, frame: Frame, member: str) -> Replacement:
        def is_shown(row: Any) -> bool:
            thread_id = text(row) or text(row, "id") or text(row, "thread", "id") or text(row, "threadId")
            return not (thread_id and self.relay.hidden.peek(thread_id))

        listing = frame.body.get(member)
        if not isinstance(listing, dict):
            return None
        shown = dict(listing)
        for key in ("data", "threads", "threadIds"):
            if isinstance(listing.get(key), list):
                shown[key] = [row for row in listing[key] if is_shown(row)]
        if isinstance(listing.get("readStates"), dict):
            shown["readStates"] = {key: state for key, state in listing["readStates"].items() if is_shown(key)}
        return None if shown == listing else [Frame.of({**frame.body, member: shown})]
