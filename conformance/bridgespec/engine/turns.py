"""What happens inside a turn: the things that a model does, and the frames that tell of them."""

import itertools
from collections.abc import Callable
from typing import Any

from bridgespec.engine.state import SimThread, SimTurn, new_id, now_ms
from bridgespec.trace import Json

Emit = Callable[[Json, Any], None]
CONTEXT_WINDOW = 258_400
_TOKENS_A_TURN = 120
_NO_RATE_LIMITS = {"limitId": "codex", "limitName": None, "primary": None, "secondary": None, "credits": None}
_ALWAYS_SENT = ("thread/status/changed", "thread/closed", "thread/archived", "thread/unarchived", "thread/deleted")


class Turns:
    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self._request_ids = itertools.count()
        self._askers: dict[object, SimThread] = {}

    def restart(self) -> None:
        self._request_ids = itertools.count()
        self._askers.clear()

    def notify(self, thread: SimThread, method: str, **params: Any) -> None:
        if thread.subscribed or method in _ALWAYS_SENT:
            frame = {"method": method, "params": {"threadId": thread.id, **params}, "emittedAtMs": now_ms()}
            self.emit(frame, thread.scope)

    def announce(self, method: str, params: Json, scope: Any) -> None:
        """A notification without a `threadId`."""
        self.emit({"method": method, "params": params, "emittedAtMs": now_ms()}, scope)

    def set_status(self, thread: SimThread, status: str) -> None:
        if thread.status != status:
            thread.status = status
            self.notify(thread, "thread/status/changed", status=thread.status_view())

    def start(self, thread: SimThread, turn: SimTurn) -> None:
        if turn.started or turn is not thread.active_turn:
            return
        turn.started, turn.started_at = True, now_ms() // 1000
        self.set_status(thread, "active")
        self.notify(thread, "turn/started", turn=turn.view([], "notLoaded"))
        if turn.compaction_item:
            self.begin_item(thread, turn.compaction_item)

    def begin_item(self, thread: SimThread, item: Json) -> None:
        self.notify(thread, "item/started", item=item, turnId=thread.turns[-1].id, startedAtMs=now_ms())

    def complete_item(self, thread: SimThread, item: Json) -> None:
        thread.turns[-1].items.append(item)
        self.notify(thread, "item/completed", item=item, turnId=thread.turns[-1].id, completedAtMs=now_ms())

    def add_item(self, thread: SimThread, item: Json) -> None:
        self.begin_item(thread, item)
        self.complete_item(thread, item)

    def say(self, thread: SimThread, text: str, phase: str | None, message_id: str) -> None:
        item = {"type": "agentMessage", "id": message_id, "text": text, "phase": phase, "memoryCitation": None}
        self.begin_item(thread, {**item, "text": ""})
        self.notify(thread, "item/agentMessage/delta", turnId=thread.turns[-1].id, itemId=message_id, delta=text)
        self.complete_item(thread, item)

    def think(self, thread: SimThread, text: str) -> None:
        item = {"type": "reasoning", "id": f"rs_{new_id()}", "summary": [f"In short: {text}"], "content": [text]}
        self.begin_item(thread, {**item, "summary": [], "content": []})
        place = {"turnId": thread.turns[-1].id, "itemId": item["id"]}
        self.notify(thread, "item/reasoning/summaryTextDelta", **place, delta=f"In short: {text}", summaryIndex=0)
        self.notify(thread, "item/reasoning/textDelta", **place, delta=text, contentIndex=0)
        self.complete_item(thread, item)

    def call(self, thread: SimThread, params: Json) -> object:
        """A dynamic tool call. `params` holds callId, namespace, tool and arguments, and may name another turn."""
        item = None
        if thread.active_turn and "turnId" not in params:
            item = {"type": "dynamicToolCall", "id": params["callId"], "status": "inProgress"}
            item |= {name: params[name] for name in ("namespace", "tool", "arguments")}
            self.begin_item(thread, {**item, "contentItems": None, "success": None, "durationMs": None})
        return self.ask(thread, "item/tool/call", params, item)

    def ask(self, thread: SimThread, method: str, params: Json, item: Json | None = None) -> object:
        """A request to the client. Returns its id."""
        key = next(self._request_ids)
        place = {"threadId": thread.id, "turnId": thread.turns[-1].id if thread.turns else new_id()}
        frame = {"method": method, "id": key, "params": params if "conversationId" in params else place | params}
        self._askers[key] = thread
        thread.asking[key] = frame, item
        if thread.subscribed:
            self.emit(frame, thread.scope)
        return key

    def take_response(self, frame: Json) -> None:
        key = frame.get("id")
        thread = self._askers.pop(key, None) if type(key) is int else None
        if thread is None or key not in thread.asking:
            return
        request, item = thread.asking.pop(key)
        result = frame["result"] if isinstance(frame.get("result"), dict) else {}
        if item and isinstance(result.get("success"), bool) and isinstance(result.get("contentItems"), list):
            self._complete_call(thread, item, result["success"], result["contentItems"])
        elif item:
            text = "dynamic tool request failed" if "error" in frame else "dynamic tool response was invalid"
            self._complete_call(thread, item, False, [{"type": "inputText", "text": text}])
        elif request["method"] != "item/tool/call":
            self.notify(thread, "serverRequest/resolved", requestId=key)
            if result.get("decision") == "cancel" and thread.active_turn:
                self.end(thread, "interrupted")

    def _complete_call(self, thread: SimThread, item: Json, success: bool, content: list[Json]) -> None:
        outcome = {"status": "completed" if success else "failed", "success": success, "durationMs": 0}
        self.complete_item(thread, {**item, **outcome, "contentItems": content})

    def abandon_calls(self, thread: SimThread) -> None:
        for key, (_, item) in list(thread.asking.items()):
            if item:
                del thread.asking[key]
                self._complete_call(thread, item, False, [])

    def end(self, thread: SimThread, status: str, error: str | None = None) -> None:
        turn = thread.turns[-1]
        self.abandon_calls(thread)
        if status == "completed":
            self.report_usage(thread)
            if turn.compaction_item:
                self.complete_item(thread, turn.compaction_item)
        turn.status = status
        self.set_status(thread, "systemError" if error else "idle")
        if error:
            turn.error = self.report_error(thread, error, will_retry=False)
        self.tell_end(thread, turn)
        for key in [key for key, (request, _) in thread.asking.items() if request["method"] != "item/tool/call"]:
            self.notify(thread, "serverRequest/resolved", requestId=key)
        thread.asking.clear()

    def tell_end(self, thread: SimThread, turn: SimTurn) -> None:
        last = [item for item in turn.items if item["type"] == "agentMessage" and turn.status == "completed"][-1:]
        self.notify(thread, "turn/completed", turn=turn.view(last, "summary" if last else "notLoaded"))

    def report_error(self, thread: SimThread, message: str, *, will_retry: bool) -> Json:
        error = {"message": message, "codexErrorInfo": "other", "additionalDetails": None}
        self.notify(thread, "error", error=error, willRetry=will_retry, turnId=thread.turns[-1].id)
        return error

    def report_usage(self, thread: SimThread) -> None:
        thread.tokens += _TOKENS_A_TURN
        usage = {"total": _usage(thread.tokens), "last": _usage(_TOKENS_A_TURN), "modelContextWindow": CONTEXT_WINDOW}
        self.notify(thread, "thread/tokenUsage/updated", turnId=thread.turns[-1].id, tokenUsage=usage)
        self.announce("account/rateLimits/updated", {"rateLimits": _NO_RATE_LIMITS}, thread.scope)


def _usage(total: int) -> Json:
    unused = dict.fromkeys(("cachedInputTokens", "cacheWriteInputTokens", "reasoningOutputTokens"), 0)
    return {"totalTokens": total, "inputTokens": total - total // 6, "outputTokens": total // 6, **unused}
