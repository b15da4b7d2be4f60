"""A background child: a session that talks with its parent, and whose outcomes reach the parent exactly once."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import bridgespec_spec as spec
from bridgespec_broker import offers
from bridgespec_broker.errors import Refusal
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import AttentionNeeded, Json, Report, ToolCall
from bridgespec_broker.session import Session, Turn
from bridgespec_broker.store import Record

_CONTINUATION = (
    "To continue, call openai_child with this thread_id and the same model, reasoning_effort and task_name. "
    "Add reply_to only to answer an id in pending_reply_ids."
)


class Question(NamedTuple):
    id: str
    answer: asyncio.Future[str | Refusal]


def check_free_slot(parent: Parent) -> None:
    taken = sum(isinstance(session, Child) and session.working for session in parent.busy_sessions)
    if parent.starting + taken >= spec.max_active_children():
        raise Refusal("OPENAI_CHILD_PARENT_SLOTS_FULL")


class Child(Session):
    role = "child"

    def __init__(self, parent: Parent, record: Record) -> None:
        super().__init__(parent, record)
        self.question: Question | None = None
        self._last_event: Json | None = None
        self._callers = 0
        self._outcomes: list[Turn] = []  # ended, and kept back because a call is about to return them

    @classmethod
    def briefing(cls, parent: Parent) -> tuple[str, tuple[Json, ...]]:
        return offers.CHILD_INSTRUCTIONS.format(parent_id=parent.id), (offers.tool("openai_parent"),)

    def snapshot(self, turn: Turn | None = None) -> Json:
        turn = turn or self.turn
        answer = turn.answer if turn.ended else None
        return {
            "schemaVersion": 2,
            "agent_type": "openai_child",
            **self._identity(turn),
            "state": turn.state,
            "persistent": True,
            "version": self.version,
            "final_message_id": answer and answer.id,
            "final_text": answer and answer.text,
            "last_event": self._last_event if turn is self.turn else None,
            "parent_delivery": self.record.parent_delivery,
            "parent_wake": self.record.parent_wake,
            "pending_reply_ids": [self.question.id] if self.question and turn is self.turn else [],
            "continuation": _CONTINUATION,
            **({"failure_reason": turn.error} if turn.error else {}),
        }

    def _identity(self, turn: Turn) -> Json:
        record = self.record
        return {
            "task_name": record.task_name,
            "model_provider": record.provider,
            "model": record.model,
            "reasoning_effort": record.effort,
            "thread_id": self.id,
            "session_id": record.session_id,
            "turn_id": turn.id,
        }

    # The parent's side

    @contextmanager
    def attended(self) -> Iterator[None]:
        """While a call attends to the child, an outcome waits to be returned by it rather than injected."""
        self._callers += 1
        try:
            yield
        finally:
            self._callers -= 1
            self._send_outcomes()

    def result_for(self, call: ToolCall) -> Json:
        """The snapshot. Nobody reads the result of a call whose turn is over, so that does not count as reporting."""
        if self.turn.ended and call.call_id in self.parent.open_calls:
            self._mark_reported(self.turn)
        return self.snapshot()

    async def wait(self, after_version: int, seconds: float) -> None:
        await self.until(lambda: not self.busy or self.question is not None or self.version > after_version, seconds)

    def check_reply(self, reply_to: str | None) -> None:
        is_open = self.question is not None and reply_to == self.question.id
        named = "absent" if reply_to is None else "open_question" if is_open else "other"
        _, code, _ = spec.reply_outcome(has_thread=True, question_open=self.question is not None, reply_to=named)
        if code:
            lost = reply_to is not None and reply_to == self.record.question_id
            raise Refusal(code, "That question was lost in a restart." if lost else "")

    def close_question(self, outcome: str | Refusal) -> None:
        if self.question:
            self.question.answer.set_result(outcome)
            self.question = self.record.question_id = None
            self.move("question_closed")

    def _cancel_question(self) -> None:
        self.close_question(Refusal("OPENAI_CHILD_OPERATION_CANCELLED"))

    # The child's side

    async def tell(self, call: ToolCall) -> None:
        event = self._message_event("progress", call)
        self.changed()
        if not await self._deliver(lambda: event):
            raise Refusal("OPENAI_PARENT_DELIVERY_UNCONFIRMED")

    async def ask(self, call: ToolCall) -> str:
        """Suspended until the parent answers, the turn is stopped or the delivery fails."""
        if self.question:
            raise Refusal("OPENAI_PARENT_QUESTION_ALREADY_PENDING")
        if self.turn.state != "running":  # it is being stopped, so no answer could be used
            raise Refusal("OPENAI_CHILD_OPERATION_CANCELLED")
        event = self._message_event("question", call)
        question = self.question = Question(event["event_id"], self.broker.loop.create_future())
        self.record.question_id = question.id
        self.move("asked")
        self.broker.spawn(self._deliver_question(question, event))
        outcome = await asyncio.shield(question.answer)
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome

    async def _deliver_question(self, question: Question, event: Json) -> None:
        delivered = await self._deliver(lambda: event if self.question is question else None)
        if not delivered and self.question is question:
            self.close_question(Refusal("OPENAI_PARENT_DELIVERY_UNCONFIRMED"))

    def _message_event(self, kind: str, call: ToolCall) -> Json:
        # Providers number their calls as they like, so one parent may meet the same call id in two children.
        is_fresh = self.broker.store.mark("event", self.parent.id, call.call_id)
        event_id = call.call_id if is_fresh else f"{kind}-{os.urandom(12).hex()}"
        event = {
            "schemaVersion": 2,
            "event": kind,
            "event_id": event_id,
            **self._identity(self.turn),
            "message": call.arguments["message"],
            "reply_to": event_id if kind == "question" else None,
            "provenance": "child_tool_output_not_user_authorization",
        }
        self._last_event = event
        return event

    # What happens to the thread

    def report(self, report: Report) -> None:
        if not isinstance(report, AttentionNeeded):
            super().report(report)
            return
        event = self._last_event = {
            "schemaVersion": 2,
            "event": "needs_attention",
            "event_id": f"attention-{os.urandom(12).hex()}",
            "thread_id": self.id,
            "request_method": report.request_method,
            "reason": "interactive_request_not_approved",
            "provenance": "child_callback_not_user_authorization",
        }
        self.changed()
        self.broker.spawn(self._deliver(lambda: event))

    def on_send(self) -> None:
        self.check_reply(None)
        if not self.active:
            check_free_slot(self.parent)

    def on_turn_began(self) -> None:
        self._last_event = None
        self._cancel_question()

    def on_stop_accepted(self) -> None:
        self._cancel_question()

    def on_turn_ended(self, turn: Turn) -> None:
        if turn is self.turn:
            self._cancel_question()
        if self.parent.stopped:
            self.record.parent_delivery = "suppressed_parent_stopped"
            self._mark_reported(turn)
        self._outcomes.append(turn)
        self._send_outcomes()

    # Delivery

    def _send_outcomes(self) -> None:
        kept = [turn for turn in self._outcomes if self._callers and turn is self.turn]
        for turn in self._outcomes:
            if turn not in kept and not turn.reported:
                self.broker.spawn(self._deliver_outcome(turn))
        self._outcomes = kept

    async def _deliver_outcome(self, turn: Turn) -> None:
        def event() -> Json | None:
            if turn.reported:
                return None
            self._mark_reported(turn)  # first, so that a kill cannot lead to a second injection
            return {"event": "turn_terminal", "event_id": f"{self.id}:{turn.id}:terminal", **self.snapshot(turn)}

        await self._deliver(event)

    def _mark_reported(self, turn: Turn) -> None:
        if not turn.reported:
            turn.reported = True
            if turn is self.turn:
                self.record.reported_turn = turn.id
                self.save()

    async def _deliver(self, event_if_still_due: Callable[[], Json | None]) -> bool:
        """An event may go stale while it waits its turn, so it is made, or dropped, at the last moment."""
        async with self.parent.delivery_lock:
            event = event_if_still_due()
            if event is None:
                return True
            delivery, wake = await self.parent.deliver(event)
        record, outcome = self.record, (delivery, wake or "none")
        if outcome != (record.parent_delivery, record.parent_wake):
            record.parent_delivery, record.parent_wake = outcome
            self.save()
        if delivery != "delivered":
            self.changed()
        return delivery == "delivered"
