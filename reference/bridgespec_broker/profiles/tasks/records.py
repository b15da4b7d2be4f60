"""Task, Binding and Operation on disk. A message is there only as part of a digest.

A record is read afresh for each use, so that a change of access made through another broker holds here too.
"""

import os
import sqlite3
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from bridgespec_broker.errors import StartupError, warn
from bridgespec_broker.port import Json

FORMAT = 1
_TABLES = f"""BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS task_format AS SELECT {FORMAT} AS format;
CREATE TABLE IF NOT EXISTS tasks (id TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS task_links (thread_id TEXT, task_id TEXT, PRIMARY KEY (thread_id, task_id));
CREATE TABLE IF NOT EXISTS task_operations (caller TEXT, id TEXT, task_id TEXT, record BLOB, PRIMARY KEY (caller, id));
CREATE INDEX IF NOT EXISTS task_operations_by_task ON task_operations (task_id);
COMMIT"""
_THIS_PROCESS = os.urandom(8).hex()
# What a delivery comes to when the process that held its text has ended.
_ORPHANED = {"prepared": "failed", "dispatching": "unknown"}


def new_id(kind: str) -> str:
    return f"{kind}-{os.urandom(8).hex()}"


class Binding(Struct, frozen=True):
    session_id: str
    cwd: str
    version: int = 1


class Task(Struct, kw_only=True):
    id: str
    title: str
    creator: str
    operation_id: str  # the creator's operation that made it
    owner: str
    owner_epoch: int = 0
    observers: list[str] = []
    released: bool = False
    preparation: str = "preparing"
    phase: str = "model"
    failure: str | None = None
    binding: Binding | None = None
    start: Json = {}  # the result's fields about workspace, context and source
    verdict: str = "pending"
    verdict_by: str | None = None
    holder: str = _THIS_PROCESS

    @property
    def session_id(self) -> str | None:
        return self.binding.session_id if self.binding else None

    @property
    def acceptance(self) -> Json:
        accepted = self.verdict == "pass" and self.verdict_by != "model_review"
        return {"verdict": self.verdict, "accepted": accepted} | ({"by": self.verdict_by} if self.verdict_by else {})

    def is_read_by(self, thread_id: str) -> bool:
        return not self.released and (thread_id == self.owner or thread_id in self.observers)


class Operation(Struct, kw_only=True):
    caller: str
    id: str
    kind: str
    digest: str
    task_id: str = ""
    message_id: str | None = None
    delivery: str | None = None
    turn_id: str | None = None  # the turn that took the message
    result: Json = {}  # for a retry of a stop or of a change to the queue
    holder: str = _THIS_PROCESS


_Record = TypeVar("_Record", Task, Operation)


class Records:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_TABLES)
        (found,) = db.execute("SELECT format FROM task_format").fetchone()
        if found != FORMAT:
            raise StartupError(f"the store has task format {found}, and this broker reads only format {FORMAT}.")

    def save(self, *records: Task | Operation) -> None:
        """All or none."""
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            for record in records:
                data = msgspec.json.encode(record)
                if isinstance(record, Operation):
                    row = record.caller, record.id, record.task_id, data
                    db.execute("INSERT OR REPLACE INTO task_operations VALUES (?, ?, ?, ?)", row)
                    continue
                db.execute(
                    "INSERT INTO tasks VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET record = ?", (record.id, data, data)
                )
                threads = filter(None, (record.owner, record.session_id, *record.observers))
                db.executemany("INSERT OR IGNORE INTO task_links VALUES (?, ?)", [(t, record.id) for t in threads])

    def task(self, task_id: str) -> Task | None:
        return next(iter(self._tasks("id = ?", task_id)), None)

    def linked_to(self, thread_id: str) -> list[Task]:
        """The tasks that this thread has ever owned, observed or been, oldest first."""
        return self._tasks("id IN (SELECT task_id FROM task_links WHERE thread_id = ?)", thread_id)

    def task_of(self, session_id: str) -> Task | None:
        return next((task for task in self.linked_to(session_id) if task.session_id == session_id), None)

    def operation(self, caller: str, operation_id: str) -> Operation | None:
        return next(iter(self._operations("caller = ? AND id = ?", caller, operation_id)), None)

    def operations_by(self, caller: str) -> list[Operation]:
        return self._operations("caller = ?", caller)

    def operations_on(self, task_id: str) -> list[Operation]:
        return self._operations("task_id = ?", task_id)

    def _tasks(self, condition: str, *values: str) -> list[Task]:
        tasks = self._select(Task, "tasks", condition, values)
        for task in tasks:
            if task.preparation == "preparing" and task.holder != _THIS_PROCESS:
                task.preparation, task.failure = "cancelled", "PREPARATION_CANCELLED: The bridge ended meanwhile."
        return tasks

    def _operations(self, condition: str, *values: str) -> list[Operation]:
        operations = self._select(Operation, "task_operations", condition, values)
        for operation in operations:
            if operation.holder != _THIS_PROCESS:
                operation.delivery = _ORPHANED.get(operation.delivery or "", operation.delivery)
                operation.holder = _THIS_PROCESS
        return operations

    def _select(self, kind: type[_Record], table: str, condition: str, values: tuple[Any, ...]) -> list[_Record]:
        records = []
        for (data,) in self._db.execute(f"SELECT record FROM {table} WHERE {condition} ORDER BY rowid", values):
            with suppress(ValueError, msgspec.DecodeError):
                records.append(msgspec.json.decode(data, type=kind))
                continue
            warn(f"a record in the store's table {table} is damaged, and is left out")
        return records
