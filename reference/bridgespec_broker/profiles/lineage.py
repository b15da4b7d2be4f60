"""The `lineage` profile: subagents on the parent's own model, with durable headers and sealed permissions.

Every descendant is a session of its root, so the root's stop reaches it. Whose child it is stands in its header.
"""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

import bridgespec_spec as spec
from bridgespec_broker import offers, readback
from bridgespec_broker.errors import Refusal
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import Json, Permissions, ThreadSpec, ToolCall
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.session import Session, Turn
from bridgespec_broker.stdio import codex
from bridgespec_broker.stdio.adapter import Adapter, RpcError
from bridgespec_broker.stdio.frames import text
from bridgespec_broker.tools import Tool, check_arguments
from bridgespec_spec.files import data

if TYPE_CHECKING:
    from bridgespec_broker.broker import Broker

_DELEGATING = ("subagent", "subagent_fork")
_NOTICE = (
    "[{}] Another agent gave you this task. Your permissions are sealed: nobody can approve more, so do not ask. "
    "If the task needs more, say so in your answer.\n\n"
)


def _fixed(name: str) -> Any:
    return data("profiles/lineage.yaml")[name]


class Header(msgspec.Struct, frozen=True):
    parent_id: str
    depth: int
    seed_length: int
    permissions: Permissions


def _sealed(held: Permissions, limit: Permissions) -> Permissions:
    """What is within both, with nobody to ask for more. Without approvals, only read-only is within `untrusted`."""
    for narrower, wider in ((held, limit), (limit, held)):
        if "untrusted" not in (held.approval, limit.approval) and readback.is_within(narrower, wider):
            return replace(narrower, approval="never")
    return Permissions()


class Subagent(Session):
    role = "subagent"
    needs_permit = False  # it runs on the root's own model
    header: Header
    #: A call is waiting to return the outcome, which then needs no event.
    awaited = False

    def thread_spec(self) -> ThreadSpec:
        limit = self.parent.permissions
        if limit.sandbox == "workspace-write" and not readback.same_directory(self.record.cwd, self.parent.cwd):
            limit = Permissions()  # the root can no longer write where this thread works
        return replace(super().thread_spec(), permissions=_sealed(self.header.permissions, limit))

    def outcome(self, turn: Turn) -> Json:
        answer = turn.answer if turn.ended else None
        return {"subagent_id": self.id, "status": turn.state, "final_text": answer and answer.text}

    def on_turn_ended(self, turn: Turn) -> None:
        # Nobody is left to read what its own children bring back.
        for session in list(self.parent.busy_sessions):
            if isinstance(session, Subagent) and session.header.parent_id == self.id:
                session.halt()
        if not self.awaited:
            self.settle(turn)

    def settle(self, turn: Turn) -> None:
        # A turn that ended in an earlier process is only being read back.
        if turn.started and not turn.reported and self.header.depth == 1:
            turn.reported = True
            self.broker.spawn(self._deliver(turn))

    async def _deliver(self, turn: Turn) -> None:
        async with self.parent.delivery_lock:
            event = {"event": "subagent_settled", "event_id": f"{self.id}:{turn.id}:settled", **self.outcome(turn)}
            await self.parent.deliver(event)


class Lineage:
    def __init__(self, adapter: Adapter) -> None:
        self._host, self._broker, self._db = adapter.host, adapter.broker, adapter.broker.store.db
        self._starting: Counter[Parent] = Counter()
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS lineage_headers (thread_id TEXT PRIMARY KEY, header BLOB NOT NULL)"
        )

    async def delegate(self, broker: Broker, call: ToolCall) -> Json:
        root, caller = self._caller(call)
        stops, depth = root.stops, caller.header.depth + 1 if caller else 1
        if depth > _fixed("max_depth"):
            raise Refusal("SUBAGENT_DEPTH_EXCEEDED")
        self._check_room(root)
        self._starting[root] += 1
        try:
            child = await self._start(call, root, caller, depth)
        finally:
            self._starting[root] -= 1
        root.check_not_stopped(stops)
        if caller and not caller.open_turn(call.turn_id):  # it ended meanwhile, so nothing would stop this child
            broker.release(child.id)
            raise Refusal("OPENAI_CHILD_OPERATION_CANCELLED")
        waits = caller is not None or not call.arguments.get("run_in_background")
        return await self._run(call, child, _NOTICE.format(_fixed("notice")) + call.arguments["prompt"], waits)

    async def send_message(self, broker: Broker, call: ToolCall) -> Json:
        root, caller = self._caller(call)
        header = self._header(call.arguments["subagent_id"])
        if caller or header is None or header.parent_id != root.id:
            raise Refusal("UNAUTHORIZED" if caller else "NOT_RESUMABLE")
        child = Subagent.find(root, call.arguments["subagent_id"])
        child.header = header
        if not child.busy:
            self._check_room(root)
        await child.send(call.arguments["message"])
        # Whatever the turn has come to by now, the event will tell it.
        return {"subagent_id": child.id, "status": "running", "final_text": None}

    async def read_header(self, params: Json) -> Json:
        thread_id = text(params, "threadId") or ""
        if header := self._header(thread_id):
            session = self._broker.sessions.get(thread_id)
            running = session is not None and session.busy
            shown = known(parentSession=header.parent_id, origin="subagent", seedLength=header.seed_length or None)
        elif thread_id in self._broker.parents:
            running, shown = (await self._host.read_thread(thread_id, False)).active, {}
        else:
            raise RpcError(-32602, "No such session is known.", {"code": "NOT_RESUMABLE"})
        shown |= {"id": thread_id, "delegationDepth": header.depth if header else 0}
        return {"header": shown, "activation": "running" if running else "inactive"}

    def _caller(self, call: ToolCall) -> tuple[Parent, Subagent | None]:
        session = self._broker.sessions.get(call.thread_id)
        caller = session if isinstance(session, Subagent) else None
        root = caller.parent if caller else self._broker.parents.get(call.thread_id)
        if root is None:
            raise Refusal("UNAUTHORIZED")
        check_arguments(call)
        root.check_not_stopped(root.stops)
        return root, caller

    def _check_room(self, root: Parent) -> None:
        running = sum(isinstance(session, Subagent) for session in root.busy_sessions)
        if running + self._starting[root] >= _fixed("max_activations"):
            raise Refusal("ACTIVATION_LIMIT_REACHED")

    def _header(self, thread_id: str) -> Header | None:
        row = self._db.execute("SELECT header FROM lineage_headers WHERE thread_id = ?", (thread_id,)).fetchone()
        return msgspec.json.decode(row[0], type=Header) if row else None

    async def _start(self, call: ToolCall, root: Parent, caller: Subagent | None, depth: int) -> Subagent:
        own = await self._host.read_thread(call.thread_id, call.tool == "subagent_fork")
        if not (own.model and own.provider) or own.provider == "openai":
            raise Refusal("OPENAI_CHILD_UNAVAILABLE", "Your own model could not be read back.")
        wanted = ThreadSpec(
            role=Subagent.role,
            parent_id=root.id,
            provider=own.provider,
            model=own.model,
            effort=own.effort,
            cwd=caller.record.cwd if caller else root.cwd,
            permissions=_sealed(caller.permissions if caller else root.permissions, root.permissions),
        )
        seed = [turn.id for turn in own.turns if turn.status != "inProgress" and turn.id != call.turn_id]
        if seed:
            method, params = "thread/fork", {"threadId": call.thread_id, "lastTurnId": seed[-1]}
        else:
            method, params = "thread/start", _with_tools()
        view = await self._host.create_thread(method, wanted, params)
        child = Subagent.adopt(root, wanted, view, "subagent")
        child.header = Header(call.thread_id, depth, len(seed), wanted.permissions)
        self._db.execute("INSERT INTO lineage_headers VALUES (?, ?)", (child.id, msgspec.json.encode(child.header)))
        return child

    async def _run(self, call: ToolCall, child: Subagent, message: str, waits: bool) -> Json:
        child.awaited = True
        try:
            await child.send(message)
            if waits and not await child.until(lambda: not child.busy, spec.limit("turn_minutes") * 60):
                child.halt()
                raise Refusal("OPENAI_CHILD_TIMEOUT")
            # Nobody reads the result of a call whose turn is over.
            child.turn.reported = child.turn.ended and call.call_id in child.parent.open_calls
            return child.outcome(child.turn)
        finally:
            child.awaited = False
            if child.turn.ended:
                child.settle(child.turn)


def _with_tools() -> Json:
    return {"dynamicTools": [codex.dynamic_tool(offers.tool(tool)) for tool in _DELEGATING]}


def install(adapter: Adapter, args: argparse.Namespace) -> None:
    lineage = Lineage(adapter)
    for name, run in (dict.fromkeys(_DELEGATING, lineage.delegate) | {"send_message": lineage.send_message}).items():
        adapter.add_tool(name, Tool(run, "OPENAI_CHILD_UNAVAILABLE", "OPENAI_CHILD_TIMEOUT"), offers.tool(name))
    adapter.add_method("lineage/header/read", lineage.read_header)
