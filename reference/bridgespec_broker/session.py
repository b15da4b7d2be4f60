"""One thread that the broker drives: send to it, follow its turns, and read it back when in doubt.

Reports may overtake the reply to the command that caused them, so whichever names a turn first begins it.
"""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar, Self

import bridgespec_spec as spec
from bridgespec_broker import readback, states
from bridgespec_broker.errors import Refusal, warn
from bridgespec_broker.port import (
    HostError,
    Json,
    Message,
    MessageCompleted,
    RefusedError,
    Report,
    ThreadClosed,
    ThreadSpec,
    ThreadView,
    TurnEnded,
    TurnStarted,
    TurnView,
    UncertainError,
)
from bridgespec_broker.stopping import Stopper
from bridgespec_broker.store import Record

if TYPE_CHECKING:
    from bridgespec_broker.parent import Parent


class Turn:
    """A turn and its outcome. One without an id stands in while no turn is known."""

    def __init__(self, turn_id: str | None, state: str) -> None:
        self.id = turn_id
        self.state = state
        self.answer: Message | None = None
        self.error: str | None = None
        self.started = False  # the host refuses an interrupt until then
        self.interrupt: asyncio.Task[bool] | None = None  # gives False if the host refused
        self.ended = False
        self.reported = False  # the parent has been given the outcome


class Session:
    """Subclasses say what kind of thread it is, and override the `on_…` methods to hear what happens to it."""

    role: ClassVar[str]
    hidden: ClassVar[bool] = True
    needs_permit: ClassVar[bool] = True

    def __init__(self, parent: Parent, record: Record) -> None:
        self.parent = parent
        self.broker = parent.broker
        self.record = record
        self.id = record.thread_id
        self.turn = Turn(None, "not_loaded")
        self.version = 0
        self.loaded = False
        self.in_doubt = False  # a send may or may not have arrived
        self.permit_holder = parent.id if self.needs_permit else None  # whose permit the work runs under
        self.stopper = Stopper(self)
        self.permissions = parent.permissions  # those that the current turn began with
        self._open_turns: dict[str, Turn] = {}
        self._past_turns: set[str] = set()
        self._lock = asyncio.Lock()  # one load or send at a time, in arrival order
        self._queued_sends = 0
        self._expecting_turn = False
        self._waiters: dict[asyncio.Future[bool], Callable[[], bool]] = {}

    @classmethod
    def briefing(cls, parent: Parent) -> tuple[str, tuple[Json, ...]]:
        """The instructions and the tools that a new thread gets."""
        return "", ()

    def check_permit(self) -> None:
        if self.permit_holder:
            self.broker.permits.check(self.permit_holder, self.record.model, self.record.effort, self.record.task_name)

    def is_permitted(self) -> bool:
        """Asked often while the thread works; False stops it."""
        holder, record = self.permit_holder, self.record
        return not holder or self.broker.permits.covers(holder, record.model, record.effort, record.task_name)

    def on_send(self) -> None:
        """The last chance to refuse a message."""

    def on_parent_stopped(self) -> None:
        self.halt()

    def on_turn_began(self) -> None: ...

    def on_stop_accepted(self) -> None: ...

    def on_turn_ended(self, turn: Turn) -> None: ...

    @property
    def active(self) -> bool:
        """A turn is open."""
        return self.turn.state in spec.active_states()

    @property
    def working(self) -> bool:
        """A turn is open, or the host has been asked for one."""
        return self._expecting_turn or self.active

    @property
    def busy(self) -> bool:
        """It is working, or a message waits to be sent."""
        return bool(self._queued_sends) or self.working

    @property
    def is_current(self) -> bool:
        """The state can be shown without asking the host."""
        return self.loaded and not self.in_doubt

    # Starting and loading

    @classmethod
    async def start(
        cls, parent: Parent, model: str, effort: str | None, task_name: str, provider: str = "openai"
    ) -> Self:
        """Start a thread and verify it. The caller has checked the permit."""
        instructions, tools = cls.briefing(parent)
        wanted = ThreadSpec(
            role=cls.role,
            parent_id=parent.id,
            provider=provider,
            model=model,
            effort=effort,
            cwd=parent.cwd,
            permissions=parent.permissions,
            instructions=instructions,
            tools=tools,
            hidden=cls.hidden,
        )
        stops = parent.stops
        view = await parent.broker.host.start_thread(wanted)
        try:
            parent.check_not_stopped(stops)
            # The first message follows at once, so its phase is written ahead, which saves the call a commit.
            return cls.adopt(parent, wanted, view, task_name, phase="running")
        except Exception:
            if view.id and view.id not in parent.broker.sessions and view.id not in parent.broker.parents:
                parent.broker.release(view.id)
            raise

    @classmethod
    def adopt(cls, parent: Parent, wanted: ThreadSpec, view: ThreadView, task_name: str, phase: str = "idle") -> Self:
        """Verify and record a thread that the host has just made."""
        thread_id, session_id = readback.verify_started(view, wanted)
        record = Record(
            thread_id=thread_id,
            session_id=session_id,
            parent_id=parent.id,
            role=cls.role,
            provider=wanted.provider,
            model=wanted.model,
            effort=wanted.effort,
            task_name=task_name,
            cwd=wanted.cwd,
            hidden=wanted.hidden,
            phase=phase,
        )
        if thread_id in parent.broker.parents or not parent.broker.store.add(record):
            raise Refusal("OPENAI_CHILD_DUPLICATE_SESSION")
        session = parent.broker.sessions[thread_id] = cls(parent, record)
        session.loaded = parent.has_delegated = True
        session._past_turns.update(turn.id for turn in view.turns)
        session.turn.state = states.advance(session.turn.state, "found_no_turn")
        return session

    @classmethod
    def find(cls, parent: Parent, thread_id: str) -> Self:
        """The parent's own thread of this kind. A foreign one is refused just as an unknown one is."""
        sessions = parent.broker.sessions
        session = sessions.get(thread_id)
        if session and session.parent.given_up:  # it may have moved on elsewhere, so it is loaded afresh
            session = None
        record = session.record if session else parent.broker.store.find(thread_id)
        if record and (record.parent_id, record.role) == (parent.id, cls.role):
            session = sessions[thread_id] = session or cls(parent, record)
            if isinstance(session, cls):
                parent.has_delegated = True
                return session
        raise Refusal("OPENAI_CHILD_NOT_OWNED_BY_PARENT")

    def thread_spec(self) -> ThreadSpec:
        """The recorded identity, under the permissions that the parent has now."""
        record = self.record
        return ThreadSpec(
            role=record.role,
            parent_id=record.parent_id,
            provider=record.provider,
            model=record.model,
            effort=record.effort,
            cwd=record.cwd,
            permissions=self.parent.permissions,
            hidden=record.hidden,
        )

    async def refresh(self) -> None:
        """Make the state true before it is shown. Does not wait behind a send."""
        if not self.loaded or (self.in_doubt and not self._lock.locked()):
            async with self._lock:
                await self._make_current()

    async def _make_current(self) -> None:
        if not self.loaded:
            await self._load()
        elif self.in_doubt:
            await self.read_back()
        self.in_doubt = False

    async def _load(self) -> None:
        host, store, wanted = self.broker.host, self.broker.store, self.thread_spec()
        if not store.claim(self.id):
            raise RefusedError("Another broker on the same home is driving this thread.")
        self.record = store.find(self.id) or self.record  # its last holder may have moved on
        # Read first: loading sets the model and effort, which would hide a change to them.
        readback.verify_stored(await host.read_thread(self.id, False), wanted, self.id, self.record.session_id)
        view = await host.load_thread(self.id, wanted)
        readback.verify_stored(view, wanted, self.id, self.record.session_id)
        readback.verify_permissions(view, wanted)
        if view.permissions and view.permissions.profile != wanted.permissions.profile:
            raise Refusal("OPENAI_CHILD_PERMISSION_IDENTITY_CHANGED")
        self.loaded, self.permissions = True, wanted.permissions
        self._past_turns.update(turn.id for turn in view.turns[:-1])
        if view.turns and view.turns[-1].id == self.record.reported_turn:
            self._past_turns.add(view.turns[-1].id)
        self._follow_history(view)

    async def read_back(self) -> ThreadView:
        view = await self.broker.host.read_thread(self.id, True)
        readback.verify_stored(view, self.thread_spec(), self.id, self.record.session_id)
        self._follow_history(view)
        return view

    def _follow_history(self, view: ThreadView) -> None:
        for seen in view.turns:
            if seen.id in self._open_turns and seen.status != "inProgress":
                self._end(self._open_turns[seen.id], seen)
        last = view.turns[-1] if view.turns else None
        if last is None:
            self.move("found_no_turn")
        elif last.status == "inProgress" and view.active:
            if turn := self._turn_named(last.id, may_be_new=True):
                for message in () if turn.answer else last.messages:
                    turn.answer = states.better_answer(turn.answer, message)
        elif self.turn.id is None or (last.id not in self._past_turns and last.id not in self._open_turns):
            self.turn = turn = Turn(last.id, "not_loaded")
            turn.reported = last.id in self._past_turns
            if last.status == "inProgress":
                self._open_turns[last.id] = turn
                self.move("found_cut_off")
            else:
                self._end(turn, last)

    # Sending and stopping

    async def send(self, message: str) -> None:
        """Start a turn with the message, or add it to the running one."""
        parent_stops = self.parent.stops
        if self.stopper.under_way:  # a message that joined the dying turn would die with it
            await asyncio.wait([self.stopper.under_way])
        stops = self.stopper.requests
        self._queued_sends += 1
        self.notify()
        async with self._lock:
            try:
                await self._make_current()
                self._check_may_send(parent_stops)
                self.stopper.wanted = stops != self.stopper.requests
                self._expecting_turn = True
            except Exception:
                self._save_phase()
                raise
            finally:
                self._queued_sends -= 1
                self.notify()
            await self._dispatch(message)
        self.parent.check_not_stopped(parent_stops)

    def _check_may_send(self, parent_stops: int) -> None:
        self.check_permit()
        self.parent.check_not_stopped(parent_stops)
        self.on_send()
        if self.active and not readback.is_within(self.permissions, self.parent.permissions):
            hint = "Its running turn has permissions that you no longer have: stop it or let it end, then send again."
            raise Refusal("OPENAI_CHILD_PERMISSION_IDENTITY_CHANGED", hint)

    async def _dispatch(self, message: str) -> None:
        wanted, before = self.thread_spec(), self.turn
        if not self.active:
            self.permissions = wanted.permissions
        try:
            turn_id = await self.broker.host.start_turn(self.id, wanted, message)
            if turn_id is None:
                self._doubt(before)
                raise Refusal("OPENAI_CHILD_TURN_ID_UNAVAILABLE")
            if self.active and self.turn.id != turn_id and turn_id not in self._past_turns:
                await self._reconcile(turn_id)
            self._turn_named(turn_id, may_be_new=True, started=False)
        except UncertainError:
            self._doubt(before)
            raise
        finally:
            self._expecting_turn = False
            self._save_phase()
            self.notify()

    async def _reconcile(self, turn_id: str) -> None:
        """The host named a new turn while the old one seems to run: either its end is late, or the reply is wrong."""
        self.in_doubt = True
        with suppress(HostError):
            await self.read_back()
        if self.active and self.turn.id != turn_id:
            raise Refusal("OPENAI_CHILD_TURN_REQUIRES_RECONCILIATION")
        self.in_doubt = False

    def _doubt(self, before: Turn) -> None:
        self.in_doubt = True
        if self.turn is before and not self.active:
            self.turn = Turn(None, before.state)
            self.move("send_uncertain")

    def halt(self) -> asyncio.Task[None]:
        """Stop the running turn, and any that an earlier send is about to start. The task ends in bounded time."""
        return self.stopper.request()

    # Following turns

    def report(self, report: Report) -> None:
        match report:
            case TurnStarted():
                self._turn_named(report.turn_id, may_be_new=True)
            case MessageCompleted():
                if turn := self.open_turn(report.turn_id):
                    turn.answer = states.better_answer(turn.answer, report.message)
            case TurnEnded():
                if turn := self.open_turn(report.turn.id, started=False):
                    self._end(turn, report.turn)
            case ThreadClosed():
                self.loaded = False
                for turn_id, turn in list(self._open_turns.items()):
                    self._end(turn, TurnView(turn_id, "unknown"))

    def open_turn(self, turn_id: str, started: bool = True) -> Turn | None:
        """The unfinished turn that a report or a call belongs to."""
        return self._turn_named(turn_id, (self._expecting_turn or self.in_doubt) and not self.active, started)

    def _turn_named(self, turn_id: str, may_be_new: bool, started: bool = True) -> Turn | None:
        """Find an open turn, or begin it if it `may_be_new`. `started`: the news shows that it can be interrupted."""
        turn = self._open_turns.get(turn_id)
        if turn is None:
            if not may_be_new or turn_id in self._past_turns:
                return None
            turn = self.turn = self._open_turns[turn_id] = Turn(turn_id, "idle")
        if may_be_new and turn is self.turn and not self.active:
            self._expecting_turn = False
            self.move("turn_accepted")
            self.on_turn_began()
        if started and not turn.started:
            turn.started = True
            self.stopper.on_turn_started(turn)
        return turn

    def _end(self, turn: Turn, seen: TurnView) -> None:
        for message in seen.messages:
            turn.answer = states.better_answer(turn.answer, message)
        turn.state = states.end(turn.state, seen.status, turn.answer)
        turn.answer = turn.answer if turn.state == "completed" else None
        turn.error, turn.ended = seen.error, True
        self._open_turns.pop(seen.id, None)
        self._past_turns.add(seen.id)
        self.on_turn_ended(turn)
        self.changed()

    # Telling waiters and the store

    def move(self, trigger: str) -> None:
        self.turn.state = states.advance(self.turn.state, trigger)
        self.changed()

    def changed(self) -> None:
        self.version += 1
        self._save_phase()
        self.notify()

    def _save_phase(self) -> None:
        if self.turn.state not in (self.record.phase, "not_loaded"):
            self.save()

    def save(self) -> None:
        """Ownership is already on disk, so a full disk need not cost a running child its messages."""
        if self.parent.given_up:
            return
        self.record.phase = self.turn.state
        try:
            self.broker.store.save(self.record)
        except sqlite3.Error as error:
            warn(f"cannot update the store: {error}")

    def notify(self) -> None:
        self.broker.track(self)
        for waiter, is_due in self._waiters.items():
            if not waiter.done() and is_due():
                waiter.set_result(True)

    async def until(self, is_due: Callable[[], bool], seconds: float) -> bool:
        """Wait for a condition on this session. False if the time ran out first."""
        if (due := is_due()) or seconds <= 0:
            return due

        def give_up() -> None:
            if not waiter.done():
                waiter.set_result(False)

        waiter: asyncio.Future[bool] = self.broker.loop.create_future()
        self._waiters[waiter] = is_due
        timer = self.broker.loop.call_later(seconds, give_up)
        try:
            return await waiter
        finally:
            timer.cancel()
            del self._waiters[waiter]
