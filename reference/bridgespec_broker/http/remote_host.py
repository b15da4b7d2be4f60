"""The `Host` port as a queue of commands, which one host polls and reports on. No HTTP here."""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from bridgespec_broker import port
from bridgespec_broker.port import Json, ThreadSpec, ThreadView, Wake, encode

# Keeps one poll's answer small, however far behind the host is.
_COMMANDS_PER_POLL = 64


class RemoteHost:
    def __init__(self) -> None:
        self.issued = 0
        self.closed = False
        self._unacknowledged: deque[bytes] = deque()
        self._awaited: dict[int, asyncio.Future[Json | None]] = {}
        self._news = asyncio.Event()

    @property
    def backlog(self) -> int:
        return len(self._unacknowledged)

    def issue(self, kind: str, **fields: Any) -> int:
        self._unacknowledged.append(encode({"id": self.issued + 1, "type": kind, **msgspec.to_builtins(fields)}))
        self.issued += 1
        self._news.set()
        return self.issued

    async def fetch(self, after: int, seconds: float) -> list[bytes]:
        """A command is kept until a poll says that it has arrived, so a lost answer can be asked for again."""
        while self.backlog > self.issued - after:
            self._unacknowledged.popleft()
        if not self.backlog and seconds:
            self._news.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._news.wait()
        return list(islice(self._unacknowledged, _COMMANDS_PER_POLL))

    def settle(self, command_id: int, report: Json | None) -> None:
        """None stands for no report in time."""
        outcome = self._awaited.pop(command_id, None)
        if outcome and not outcome.done():
            outcome.set_result(report)

    def close(self) -> None:
        self.closed = True
        self._news.set()

    async def _ask(self, kind: str, **fields: Any) -> Json:
        if self.closed:
            raise port.RefusedError("The host has gone.")
        loop, command_id = asyncio.get_running_loop(), self.issue(kind, **fields)
        outcome = self._awaited[command_id] = loop.create_future()
        timer = loop.call_later(port.REPLY_LIMIT_S, self.settle, command_id, None)
        try:
            report: Json | None = await outcome
        finally:
            timer.cancel()
        if report is None:
            raise port.NoReplyError(f"The host did not answer {kind} in time.")
        if report["type"] == "command_refused":
            raise port.RefusedError(f"The host refused {kind}.")
        if report["type"] == "command_failed":
            raise port.UncertainError(f"The host may or may not have carried out {kind}.")
        return report

    async def _ask_for_thread(self, kind: str, **fields: Any) -> ThreadView:
        return msgspec.convert((await self._ask(kind, **fields)).get("thread", {}), ThreadView)

    async def start_thread(self, spec: ThreadSpec) -> ThreadView:
        return await self._ask_for_thread("start_thread", spec=spec)

    async def load_thread(self, thread_id: str, spec: ThreadSpec) -> ThreadView:
        return await self._ask_for_thread("load_thread", thread_id=thread_id, spec=spec)

    async def read_thread(self, thread_id: str, with_turns: bool) -> ThreadView:
        return await self._ask_for_thread("read_thread", thread_id=thread_id, with_turns=with_turns)

    async def release_thread(self, thread_id: str) -> None:
        await self._ask("release_thread", thread_id=thread_id)

    async def start_turn(self, thread_id: str, spec: ThreadSpec, message: str) -> str | None:
        return (await self._ask("start_turn", thread_id=thread_id, spec=spec, message=message)).get("turn_id") or None

    async def interrupt_turn(self, thread_id: str, turn_id: str) -> None:
        await self._ask("interrupt_turn", thread_id=thread_id, turn_id=turn_id)

    async def deliver(self, parent_id: str, text: str) -> None:
        await self._ask("deliver", thread_id=parent_id, text=text)

    async def wake(self, parent_id: str) -> Wake:
        done = await self._ask("wake", thread_id=parent_id)
        if "outcome" not in done or (done["outcome"] == "started" and not done.get("turn_id")):
            raise port.UncertainError("The host did not say what came of the wake.")
        return Wake(done["outcome"], done.get("turn_id"))
