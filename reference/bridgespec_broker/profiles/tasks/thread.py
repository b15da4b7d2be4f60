"""A task's thread: a visible session, with a queue of messages for later turns."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bridgespec_broker.errors import Refusal
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import HostError, RefusedError
from bridgespec_broker.profiles.tasks import history, workspace
from bridgespec_broker.profiles.tasks.records import Operation
from bridgespec_broker.session import Session, Turn
from bridgespec_broker.stdio.relay import EngineError
from bridgespec_broker.store import Record

_MAYBE_SENT = ("OPENAI_CHILD_TURN_ID_UNAVAILABLE", "OPENAI_CHILD_TURN_REQUIRES_RECONCILIATION")
# Beyond the core's own wait, and within the contract's limit: `interrupt_and_send` gives up its message after this.
_STOP_PATIENCE_S = 20


@dataclass(slots=True, eq=False)
class Letter:
    """A message on its way. Only this object holds the text."""

    operation: Operation
    text: str
    sender: Parent
    needs_permit: bool
    save: Callable[[Operation], None]

    def mark(self, delivery: str) -> None:
        self.operation.delivery = delivery
        self.save(self.operation)


class TaskThread(Session):
    """Its `parent` is a stand-in for the creator that is never stopped, since the user stops a task by itself."""

    role = "task"
    hidden = False
    needs_permit = False  # each message says whether it needs one

    def __init__(self, parent: Parent, record: Record) -> None:
        super().__init__(parent, record)
        self.queue: list[Letter] = []
        self._draining: asyncio.Task[None] | None = None

    @property
    def turn_number(self) -> int:
        return len(self._past_turns | self._open_turns.keys())

    @property
    def has_work(self) -> bool:
        return self.busy or bool(self.queue or self._draining)

    def on_turn_ended(self, turn: Turn) -> None:
        if turn is self.turn and not (self._queued_sends or self._expecting_turn):  # the next may be the user's own
            self.stopper.wanted, self.permit_holder = False, None
        self.drain()

    async def deliver(self, letter: Letter) -> None:
        """Send it now. Whatever happens, its operation says what became of it."""
        sender, sent = letter.sender, False
        try:
            self.parent.permissions = sender.permissions
            is_sandboxed = sender.permissions.sandbox != "danger-full-access"
            if is_sandboxed and not workspace.is_inside(self.record.cwd, sender.cwd):
                raise Refusal("DISPATCH_REFUSED", "The task works outside your directory.")
            await self.refresh()
            if self.stopper.under_way:  # the end of that turn would clear the permit's holder
                await asyncio.wait([self.stopper.under_way])
            self.permit_holder = sender.id if letter.needs_permit else None
            letter.mark("dispatching")
            sent = True
            await self.send(history.labelled(letter.text, str(letter.operation.message_id), sender.id))
        except (Refusal, HostError) as error:
            if sent and _may_have_arrived(error):
                letter.mark("unknown")
                raise Refusal("DELIVERY_UNKNOWN") from None
            letter.mark("failed")
            if isinstance(error, Refusal) and "AUTHORIZATION" in error.code:
                raise
            raise Refusal("DISPATCH_REFUSED", error.hint if isinstance(error, Refusal) else str(error)) from None
        else:
            letter.operation.turn_id = self.turn.id
            letter.mark("accepted")
        finally:
            self.drain()

    def drain(self) -> None:
        if self.queue and not self._draining:
            self._draining = self.broker.spawn(self._drain())

    async def _drain(self) -> None:
        try:
            while self.queue:
                with suppress(Refusal, HostError):  # an uncertain send may have opened a turn
                    await self.refresh()
                if self.busy or not self.queue:
                    return
                with suppress(Refusal):
                    await self.deliver(self.queue.pop(0))
        finally:
            self._draining = None

    def withdraw(self, is_meant: Callable[[Letter], bool]) -> None:
        for letter in [letter for letter in self.queue if is_meant(letter)]:
            self.queue.remove(letter)
            letter.mark("withdrawn")

    async def stop(self) -> Turn | None:
        """The turn that was asked to end, whether or not it has; None if there was none."""
        if not self.busy:
            return None
        running, before = self.active, self.turn
        await self.stopper.request_and_wait()
        if running:
            await self.until(lambda: before.ended or self.stopper.refused, _STOP_PATIENCE_S)
        if self.stopper.refused or not self.busy:  # a later turn may be the user's own
            self.stopper.wanted = False
        if running or self.turn is not before:
            return before if running else self.turn
        return Turn(None, "unconfirmed") if self.busy else None


def _may_have_arrived(error: Refusal | HostError) -> bool:
    if isinstance(error, Refusal):
        return error.code in _MAYBE_SENT
    is_compacting = isinstance(error, EngineError) and "ActiveTurnNotSteerable" in error.message
    return not (isinstance(error, RefusedError) or is_compacting)
