"""Compaction on request. The engine's answer means accepted; only the attempt's own item means done."""

import asyncio
from dataclasses import dataclass, field

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import HostError, Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.controls.contract import result
from bridgespec_broker.profiles.controls.threads import Thread, Threads
from bridgespec_broker.stdio.adapter import Adapter
from bridgespec_broker.stdio.frames import Frame, text


@dataclass(slots=True)
class Attempt:
    key: str
    accepted: bool = False
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    resolution: str = "pending"
    turn_id: str | None = None
    item_id: str | None = None


class Compactions:
    def __init__(self, adapter: Adapter, threads: Threads) -> None:
        self._relay, self._parents, self._threads = adapter.relay, adapter.broker.parents, threads
        #: By thread and key, oldest first.
        self._attempts: dict[str, dict[str, Attempt]] = {}
        for method in ("turn/started", "item/started", "item/completed", "turn/completed"):
            threads.watch(method, self._notified)
        threads.on_close.append(self._closed)

    async def read(self, params: Json) -> Json:
        thread = self._threads.named_in(params)
        return _view(thread, self._latest(thread))

    async def start(self, params: Json) -> Json:
        thread, key = self._threads.named_in(params), params["idempotencyKey"]
        attempts = self._attempts.setdefault(thread.id, {})
        if (attempt := attempts.get(key)) is None:
            parent = self._parents.get(thread.id)
            if thread.busy or (parent and parent.waking) or self._pending(thread):
                raise Refusal("TURN_MISMATCH")
            attempt = attempts[key] = Attempt(key)
            try:
                await self._relay.request("thread/compact/start", {"threadId": thread.id})
                attempt.accepted = True
            except HostError:
                del attempts[key]
            finally:
                attempt.answered.set()
        await attempt.answered.wait()
        if not attempt.accepted:
            raise Refusal("FEATURE_UNAVAILABLE", "The engine did not accept the compaction.")
        return _view(thread, attempt)

    def _latest(self, thread: Thread) -> Attempt | None:
        return next(reversed(self._attempts.get(thread.id, {}).values()), None)

    def _pending(self, thread: Thread) -> Attempt | None:
        attempt = self._latest(thread)
        return attempt if attempt and attempt.resolution == "pending" else None

    def _notified(self, thread: Thread, frame: Frame) -> None:
        if (attempt := self._pending(thread)) is None:
            return
        params = frame.params
        turn_id, item_id = text(params, "turnId") or text(params, "turn", "id"), text(params, "item", "id")
        if frame.method == "turn/started":
            attempt.turn_id = attempt.turn_id or turn_id
        elif turn_id != attempt.turn_id:
            return
        elif frame.method == "turn/completed":
            attempt.resolution = "failed"
        elif frame.method == "item/started" and text(params, "item", "type") == "contextCompaction":
            attempt.item_id = attempt.item_id or item_id
        elif frame.method == "item/completed" and item_id and item_id == attempt.item_id:
            attempt.resolution = "succeeded"

    def _closed(self, thread: Thread) -> None:
        """The end of a pending attempt would never be heard."""
        self._attempts.pop(thread.id, None)


def _view(thread: Thread, attempt: Attempt | None) -> Json:
    if attempt is None:
        return result({"threadId": thread.id, "request": "idle"})
    return result(
        known(
            threadId=thread.id,
            request="accepted" if attempt.accepted else "requesting",
            resolution=attempt.resolution,
            idempotencyKey=attempt.key,
            turnId=attempt.turn_id,
            itemId=attempt.item_id,
        )
    )
