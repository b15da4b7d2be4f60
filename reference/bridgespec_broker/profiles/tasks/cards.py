"""The desktop's two methods. Neither sends anything to a thread."""

import asyncio
from contextlib import suppress

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import HostError, Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.tasks.conductor import Conductor, session_of
from bridgespec_broker.profiles.tasks.contract import PREVIEW_LENGTH, cut
from bridgespec_broker.profiles.tasks.records import Task


async def list_cards(conductor: Conductor, params: Json) -> Json:
    thread_id = params["threadId"]
    created = [task for task in conductor.records.linked_to(thread_id) if task.creator == thread_id]
    completions = await asyncio.gather(*(_completion(conductor, task) for task in created))
    # Read again, since access may have gone while the engine was asked.
    current = (conductor.records.task(task.id) for task in created)
    own = conductor.records.task_of(thread_id)
    return {
        "cards": [_card(conductor, task, shown) for task, shown in zip(current, completions, strict=True) if task],
        "origin": own and {"taskId": own.id, "title": own.title, "sessionId": own.creator},
    }


def _card(conductor: Conductor, task: Task, completion: Json | None) -> Json:
    card = known(taskId=task.id, title=task.title, preparation=task.preparation, sessionId=task.session_id)
    card |= known(failureReason=task.failure, acceptance=task.acceptance)
    if task.is_read_by(task.creator):
        card |= known(completion=completion, pendingIntervention=conductor.signals.intervention(task.session_id))
    return card


async def _completion(conductor: Conductor, task: Task) -> Json | None:
    operation = conductor.records.operation(task.creator, task.operation_id)
    if not (operation and operation.message_id and task.preparation == "ready" and task.is_read_by(task.creator)):
        return None
    if operation.delivery == "failed":
        return {"phase": "delivery_failed", "reason": "The instruction did not reach the task."}
    with suppress(HostError):
        history = await conductor.history(task)
        # A turn that is stopped at once may never record its input.
        turn = next((t for t in history.rounds if t.id == operation.turn_id), history.holding(operation.message_id))
        if turn and not turn.is_open:
            return known(
                phase="returned",
                outcome=turn.outcome,
                detail=turn.detail,
                preview=turn.last_words and cut(turn.last_words, PREVIEW_LENGTH),
                completedAt=turn.completed_s * 1000 if isinstance(turn.completed_s, int) else None,
            )
    return None


async def record_acceptance(conductor: Conductor, params: Json) -> Json:
    task = conductor.records.task(params["taskId"])
    if task is None or task.creator != params["threadId"]:
        raise Refusal("TASK_NOT_FOUND")
    session_of(task)
    task.verdict, task.verdict_by = params["verdict"], params["by"]
    conductor.records.save(task)
    return {"taskId": task.id, "acceptance": task.acceptance}
