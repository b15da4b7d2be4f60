"""A protected judgment: one turn on a fresh thread, answered only once the host has read it back."""

from __future__ import annotations

from functools import reduce

import bridgespec_spec as spec
from bridgespec_broker import offers, states
from bridgespec_broker.errors import Refusal
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import Json
from bridgespec_broker.session import Session, Turn

# The other codes tell a parent how to go on with a child, and a judgment leaves none.
_PASSED_ON = ("OPENAI_CHILD_AUTHORIZATION", "OPENAI_CHILD_PARENT_STOPPED", "OPENAI_CHILD_TIMEOUT")


class Judge(Session):
    role = "judge"
    _dismissed = False

    @classmethod
    def briefing(cls, parent: Parent) -> tuple[str, tuple[Json, ...]]:
        return offers.JUDGE_INSTRUCTIONS, ()

    def dismiss(self) -> None:
        """Nothing can continue a judgment, so however it went, its thread is released as soon as it is at rest."""
        self._dismissed = True
        if self.busy or self.in_doubt:
            self.halt()
        else:
            self.broker.release(self.id)

    def on_turn_ended(self, turn: Turn) -> None:
        if self._dismissed:
            self.broker.release(self.id)


async def judge(parent: Parent, arguments: Json) -> Json:
    role, stops = spec.protected_roles()[arguments["agent_type"]], parent.stops
    parent.check_not_stopped(stops)
    parent.broker.permits.check(parent.id, role.model, role.effort, arguments["task_name"])
    try:
        session = await Judge.start(parent, role.model, role.effort, arguments["task_name"])
        try:
            verdict = await _hear(session, arguments["message"], stops)
        finally:
            session.dismiss()
    except Refusal as refusal:
        if refusal.code.startswith(_PASSED_ON):
            raise
        raise Refusal("OPENAI_CHILD_UNAVAILABLE", refusal.hint or "The judge could not be verified.") from None
    return {
        "schemaVersion": 1,
        "agent_type": arguments["agent_type"],
        "task_name": arguments["task_name"],
        "model_provider": session.record.provider,
        "model": role.model,
        "reasoning_effort": role.effort,
        "persistent": True,
        "judgment_tier": role.tier,
        "qualification_requires_host_verification": True,
        **verdict,
    }


async def _hear(session: Judge, message: str, parent_stops: int) -> Json:
    await session.send(message)
    if not await session.until(lambda: not session.busy or session.stopper.wanted, spec.limit("turn_minutes") * 60):
        raise Refusal("OPENAI_CHILD_TIMEOUT")
    session.parent.check_not_stopped(parent_stops)
    session.check_permit()
    turn = session.turn
    if turn.state != "completed" or turn.answer is None:
        raise Refusal("OPENAI_CHILD_UNAVAILABLE", "The judge's turn did not complete with a verdict.")
    view = await session.read_back()
    messages = [message for seen in view.turns if seen.id == turn.id for message in seen.messages]
    if not messages or reduce(states.better_answer, messages).text != turn.answer.text:
        raise Refusal("OPENAI_CHILD_UNAVAILABLE", "The stored verdict is not the one that was streamed.")
    place = {"session_id": session.record.session_id, "turn_id": turn.id}
    verdict: Json = {
        "thread_id": session.id,
        **place,
        "final_message_id": turn.answer.id,
        "final_text": turn.answer.text,
    }
    if path := view.transcript_path:
        verdict |= {"transcript_path": path, "host_event": {**place, "transcript_path": path}}
    return verdict
