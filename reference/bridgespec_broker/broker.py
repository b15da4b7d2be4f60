"""The core's face to an adapter: `call` for tool calls, `report` for everything else."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import bridgespec_spec as spec
from bridgespec_broker.errors import Refusal, warn_of_fault
from bridgespec_broker.parent import Parent
from bridgespec_broker.permits import Permits
from bridgespec_broker.port import Host, HostError, Json, NoReplyError, ParentOpened, Report, ToolCall, ToolResult
from bridgespec_broker.session import Session
from bridgespec_broker.store import Store
from bridgespec_broker.tools import TOOLS

T = TypeVar("T")

MAX_CALL_ID_LENGTH = 256
PERMIT_POLL_S = 0.05
# An editor that saves in place leaves the permit file empty for a moment, which must not stop every child.
UNREADABLE_GRACE_S = 0.25


class Broker:
    def __init__(self, host: Host, store: Store, permits: Permits) -> None:
        self.loop = asyncio.get_running_loop()
        self.host = host
        self.store = store
        self.permits = permits
        self.parents: dict[str, Parent] = {}
        self.sessions: dict[str, Session] = {}
        self.tools = dict(TOOLS)
        self._used_call_ids: defaultdict[str, set[str]] = defaultdict(set)
        self._busy_sessions: set[Session] = set()
        self._permit_watch: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def report(self, report: Report) -> None:
        if session := self.sessions.get(report.thread_id):
            session.report(report)
        if isinstance(report, ParentOpened) and report.thread_id not in self.parents:
            if self.store.is_hidden(report.thread_id):  # a child never becomes a parent
                return
            self.parents[report.thread_id] = Parent(self, report.thread_id)
        if parent := self.parents.get(report.thread_id):
            parent.report(report)

    async def call(self, call: ToolCall) -> ToolResult:
        """Answer a call of one of `tools`, whatever goes wrong."""
        tool, parent = self.tools[call.tool], self.parents.get(call.thread_id)
        used = self._used_call_ids[call.thread_id]
        if not (call.thread_id and call.turn_id and call.call_id.strip()) or len(call.call_id) > MAX_CALL_ID_LENGTH:
            return refused(Refusal("OPENAI_CHILD_REQUEST_INVALID", "The call lacks a valid thread, turn or call id."))
        if call.call_id in used:
            return refused(Refusal("OPENAI_CHILD_REQUEST_INVALID", "This call id was used before."))
        used.add(call.call_id)
        if parent:
            parent.open_calls[call.call_id] = call.turn_id
        try:
            return ToolResult(True, await tool.run(self, call))
        except Refusal as refusal:
            return refused(refusal)
        except HostError as error:
            code = tool.when_timed_out if isinstance(error, NoReplyError) else tool.when_unavailable
            return refused(Refusal(code, str(error)))
        except Exception as error:
            warn_of_fault(error)
            return refused(Refusal(tool.when_unavailable))
        finally:
            if parent:
                parent.open_calls.pop(call.call_id, None)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def give_up(self, parent_id: str) -> None:
        """Leave a parent to another core on the same store: stop its threads here, and refuse its calls."""
        if parent := self.parents.pop(parent_id, None):
            parent.give_up()

    def close(self) -> None:
        """Drop all work in hand, as the end of the process would."""
        for parent in self.parents.values():
            parent.given_up = True
        for task in self._tasks:
            task.cancel()

    def release(self, thread_id: str) -> None:
        self.sessions.pop(thread_id, None)
        self.spawn(self._release(thread_id))

    async def _release(self, thread_id: str) -> None:
        with suppress(HostError):
            await self.host.release_thread(thread_id)

    def track(self, session: Session) -> None:
        """Keep the sets of sessions that a stop must reach, so that no call looks at those that have ended."""
        if (session.busy or session.in_doubt) and not session.parent.given_up:
            self._busy_sessions.add(session)
            session.parent.busy_sessions.add(session)
            if self.permits.file and not self._permit_watch:
                self._permit_watch = self.spawn(self._watch_permits())
        else:
            self._busy_sessions.discard(session)
            session.parent.busy_sessions.discard(session)

    async def _watch_permits(self) -> None:
        last_readable = time.monotonic()
        while self._busy_sessions:
            await asyncio.sleep(PERMIT_POLL_S)
            self.permits.refresh()
            if not self.permits.problem:
                last_readable = time.monotonic()
            elif time.monotonic() - last_readable < UNREADABLE_GRACE_S:
                continue
            for session in list(self._busy_sessions):
                if not session.stopper.wanted and not session.is_permitted():
                    session.halt()
        self._permit_watch = None


def refused(refusal: Refusal) -> ToolResult:
    entry = spec.error_codes().get(refusal.code)
    message = " ".join(filter(None, (refusal.hint, entry and entry.correction)))
    payload: Json = {"schemaVersion": 1, "error": refusal.code, "message": message, **refusal.extra}
    return ToolResult(False, payload)
