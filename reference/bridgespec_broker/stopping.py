"""Stopping a session's turn: when the host can be asked, how often it is, and how long a caller waits."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import HostError

if TYPE_CHECKING:
    from bridgespec_broker.session import Session, Turn

# An interrupt takes milliseconds; after this long the caller is told that the stop is unconfirmed.
STOP_LIMIT_S = 3.0
_RETRY_PAUSES_S = (0.05, 0.5, 5.0)


class Stopper:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.requests = 0
        self.wanted = False  # holds until the next send, so that it also catches a turn that shows up late
        self.under_way: asyncio.Task[None] | None = None  # ends within STOP_LIMIT_S
        self.met_no_turn = False  # the latest one ran out of time while a send had yet to begin its turn

    @property
    def refused(self) -> bool:
        attempt = self._session.turn.interrupt
        return self._session.active and attempt is not None and attempt.done() and not attempt.result()

    def request(self) -> asyncio.Task[None]:
        session = self._session
        self.requests += 1
        self.wanted = True
        if session.active and session.turn.started:
            self._interrupt(session.turn)
        self.under_way = self.under_way or session.broker.spawn(self._see_through())
        session.notify()
        return self.under_way

    async def request_and_wait(self) -> None:
        """Also waits for a stop that began just as this one ended, since it has replaced this one's outcome."""
        self.request()
        while self.under_way:
            await asyncio.wait([self.under_way])

    def on_turn_started(self, turn: Turn) -> None:
        if self.wanted:
            self._interrupt(turn)

    async def _see_through(self) -> None:
        def is_settled() -> bool:
            return not session.busy or self.refused

        session, clock = self._session, self._session.broker.loop.time
        deadline = clock() + STOP_LIMIT_S
        try:
            # Another stop may try again between a refusal and this task's waking.
            while not is_settled() and clock() < deadline:
                await session.until(is_settled, deadline - clock())
            if not is_settled() and session.active:
                if session.turn.interrupt is None:  # the start was never reported, so waiting for it is no use
                    self._interrupt(session.turn)
                session.move("stop_timed_out")
            # Noted now, since a follow-up may come before the caller wakes.
            self.met_no_turn = session.busy and not session.active
        finally:
            self.under_way = None

    def _interrupt(self, turn: Turn) -> None:
        if turn.interrupt is None or turn.interrupt.done():
            turn.interrupt = self._session.broker.spawn(self._ask_host(turn))
            turn.interrupt.add_done_callback(lambda attempt: None if attempt.cancelled() else self._session.notify())

    async def _ask_host(self, turn: Turn) -> bool:
        """False if the host refused, and the turn runs on."""
        session, pauses_s = self._session, list(_RETRY_PAUSES_S)
        while turn.id is not None and not turn.ended:
            occasion = self.requests, turn.started
            if await self._is_accepted(turn.id):
                if turn is session.turn and session.active:
                    session.move("interrupt_accepted")
                    session.on_stop_accepted()
                break
            if not turn.ended:  # it may have ended by itself, with the report still on its way
                with suppress(HostError, Refusal):
                    await session.read_back()
            if turn.ended or occasion != (self.requests, turn.started):  # a later stop or start gets a try of its own
                continue
            # A model that asked for the stop is told, and can ask again. Nobody would repeat the user's.
            if not pauses_s or (not session.parent.stopped and session.is_permitted()):
                return False
            await asyncio.sleep(pauses_s.pop(0))
        return True

    async def _is_accepted(self, turn_id: str) -> bool:
        try:
            await self._session.broker.host.interrupt_turn(self._session.id, turn_id)
        except HostError:
            return False
        return True
