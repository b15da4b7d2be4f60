"""What the tools share: the records, the threads, and the checks of who may do what."""

import asyncio
import json
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256
from typing import NamedTuple

from bridgespec_broker.errors import Refusal
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import HostError, Json, ThreadView
from bridgespec_broker.profiles.tasks.contract import LIMITS
from bridgespec_broker.profiles.tasks.history import History, read_history
from bridgespec_broker.profiles.tasks.records import Operation, Records, Task, new_id
from bridgespec_broker.profiles.tasks.signals import Signals
from bridgespec_broker.profiles.tasks.thread import TaskThread
from bridgespec_broker.profiles.tasks.watches import Watches
from bridgespec_broker.stdio.adapter import Adapter


class Request(NamedTuple):
    caller: Parent
    kind: str  # the tool's name without its prefix
    arguments: Json  # valid, with the defaults filled in


class Conductor:
    def __init__(self, adapter: Adapter) -> None:
        self.broker, self.host, self.relay = adapter.broker, adapter.host, adapter.relay
        self.records = Records(self.broker.store.db)
        self.signals = Signals(adapter)
        self.watches = Watches(adapter, self.records, self.signals)
        self.preparing: dict[str, bool] = {}  # task id -> whether it is to be cancelled
        #: By reader and task: how far its history reads, and its waits, have come.
        self.history_cursors: defaultdict[tuple[str, str], int] = defaultdict(int)
        self.wait_cursors: defaultdict[tuple[str, str], int] = defaultdict(int)
        self._under_way: dict[tuple[str, str], asyncio.Event] = {}

    def readable(self, caller: Parent, task_id: str) -> Task:
        task = self._found(task_id)
        if not task.is_read_by(caller.id):
            raise Refusal("NOT_READER")
        return task

    def writable(self, request: Request, task_id: str) -> Task:
        task = self._found(task_id)
        if task.released:
            raise Refusal("NOT_MANAGED")
        if task.owner != request.caller.id:
            raise Refusal("NOT_CONTROLLER")
        check_pins(task, request.arguments)
        return task

    def _found(self, task_id: str) -> Task:
        if task := self.records.task(task_id):
            return task
        raise Refusal("TASK_NOT_FOUND")

    def check_room(self, owner: str) -> None:
        owned = [task for task in self.records.linked_to(owner) if task.owner == owner and not task.released]
        if sum(task.failure is None for task in owned) >= LIMITS["tasks"]:
            raise Refusal("MANAGED_TARGET_LIMIT")

    def thread(self, task: Task) -> TaskThread:
        return TaskThread.find(Parent(self.broker, task.creator), session_of(task))

    def held(self, task: Task) -> TaskThread | None:
        thread = self.broker.sessions.get(task.session_id or "")
        return thread if isinstance(thread, TaskThread) else None

    async def loaded(self, request: Request, task: Task) -> TaskThread:
        thread = self.thread(task)
        thread.parent.permissions = request.caller.permissions
        try:
            await thread.refresh()
        except Refusal:
            raise Refusal("TARGET_UNAVAILABLE", "The thread is not as it was recorded.") from None
        return thread

    async def history(self, task: Task) -> History:
        return await read_history(self.host, task.session_id) if task.session_id else History([])

    async def identity(self, caller: Parent) -> ThreadView:
        """Asked each time, since the user can change a parent's model."""
        return await self.host.read_thread(caller.id, False)

    @asynccontextmanager
    async def operation(self, request: Request) -> AsyncIterator[tuple[Operation, bool]]:
        """The call's operation, and whether it is a retry. A new one is stored by the tool, once that acts."""
        key = request.caller.id, request.arguments.get("operationId") or new_id("operation")
        while under_way := self._under_way.get(key):
            await under_way.wait()
        # The key salts the digest, so that equal texts cannot be told from the store.
        digest = sha256(json.dumps([key, request.kind, request.arguments], sort_keys=True).encode()).hexdigest()
        earlier = self.records.operation(*key)
        if earlier and (earlier.digest != digest or earlier.delivery == "withdrawn"):
            raise Refusal("OPERATION_CONFLICT")
        self._under_way[key] = asyncio.Event()
        try:
            yield earlier or Operation(caller=key[0], id=key[1], kind=request.kind, digest=digest), earlier is not None
        finally:
            self._under_way.pop(key).set()

    async def reconcile(self, operation: Operation) -> None:
        """Only a message that is found settles anything: one that is missing may still be on its way."""
        task = self.records.task(operation.task_id)
        if task and operation.delivery in ("unknown", "accepted"):
            try:
                history = await self.history(task)
            except HostError:
                return
            if history.holding(operation.message_id):
                operation.delivery = "consumed"
                self.records.save(operation)


def session_of(task: Task) -> str:
    if task.preparation != "ready" or task.session_id is None:
        raise Refusal("NOT_READY")
    return task.session_id


def check_pins(task: Task, arguments: Json) -> None:
    if arguments.get("expectedOwnerEpoch") not in (None, task.owner_epoch):
        raise Refusal("STALE_OWNER_EPOCH")
    if task.binding and arguments.get("expectedBindingVersion") not in (None, task.binding.version):
        raise Refusal("STALE_BINDING")
