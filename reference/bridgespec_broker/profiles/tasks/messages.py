"""conductor_send, conductor_queue and conductor_stop."""

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.tasks.conductor import Conductor, Request
from bridgespec_broker.profiles.tasks.contract import LIMITS, PREVIEW_LENGTH, cut
from bridgespec_broker.profiles.tasks.history import outcome_of
from bridgespec_broker.profiles.tasks.records import Operation, new_id
from bridgespec_broker.profiles.tasks.thread import Letter, TaskThread


async def send(conductor: Conductor, request: Request) -> Json:
    async with conductor.operation(request) as (operation, replayed):
        if operation.delivery == "unknown":
            await conductor.reconcile(operation)
        if operation.delivery == "unknown":
            raise Refusal("DELIVERY_UNKNOWN")
        if not replayed or operation.delivery == "failed":  # certainly not sent, and the retry brings the text again
            await _send(conductor, request, operation)
            replayed = False
        waits = operation.delivery in ("prepared", "dispatching")
        return {
            "taskId": operation.task_id,
            "operationId": operation.id,
            "messageId": operation.message_id,
            "mode": request.arguments["mode"],
            "delivery": "pending" if waits else "replayed" if replayed else "accepted",
            "summary": "The message waits for a later turn." if waits else "The engine has taken the message.",
        }


async def _send(conductor: Conductor, request: Request, operation: Operation) -> None:
    caller, arguments = request.caller, request.arguments
    conductor.writable(request, arguments["taskId"])
    own = await conductor.identity(caller)
    thread = await _pinned_thread(conductor, request)
    record, mode = thread.record, arguments["mode"]
    needs_permit = (record.provider, record.model) != (own.provider, own.model)
    if needs_permit:
        conductor.broker.permits.check(caller.id, record.model, record.effort, record.task_name)
    if mode == "interrupt_and_send":
        if thread.queue:
            raise Refusal("DISPATCH_REFUSED", "Other messages wait for the next turn. Withdraw them first.")
        if (turn := await thread.stop()) and not turn.ended:
            raise Refusal("STOP_NOT_CONFIRMED")
    if mode == "queue" and len(thread.queue) >= LIMITS["queued_messages"]:
        raise Refusal("DISPATCH_REFUSED", "The queue is full.")
    operation.task_id, operation.message_id = arguments["taskId"], operation.message_id or new_id("message")
    letter = Letter(operation, arguments["text"], caller, needs_permit, conductor.records.save)
    if mode == "queue" and thread.has_work:
        letter.mark("prepared")
        thread.queue.append(letter)
        thread.drain()
    else:
        await thread.deliver(letter)


async def _pinned_thread(conductor: Conductor, request: Request) -> TaskThread:
    """Nothing is awaited after the last check, so the caller acts on the turn that it named."""
    arguments = request.arguments
    task = conductor.writable(request, arguments["taskId"])
    thread = await conductor.loaded(request, task)
    seen = (await conductor.history(task)).open if "expectedStartSeq" in arguments else None
    conductor.writable(request, task.id)
    if thread.busy or request.kind == "send":
        number = thread.turn_number if thread.active else 0
        start = seen.start_seq if seen and thread.active and seen.id == thread.turn.id else -1
        if (arguments.get("expectedTurn", number), arguments.get("expectedStartSeq", start)) != (number, start):
            raise Refusal("STALE_TURN")
    return thread


async def stop(conductor: Conductor, request: Request) -> Json:
    async with conductor.operation(request) as (operation, replayed):
        if not replayed:
            thread = await _pinned_thread(conductor, request)
            number = thread.turn_number if thread.active else None
            operation.task_id, operation.result = request.arguments["taskId"], {"outcome": "unconfirmed"}
            conductor.records.save(operation)  # first, so that a retry after a kill cannot stop a later turn
            turn = await thread.stop()
            if turn is None:
                operation.result = {"outcome": "no_active_turn"}
            elif turn.ended:
                outcome = outcome_of(turn.state, answered=turn.answer is not None)
                operation.result = known(outcome="confirmed", turn=number, turnOutcome=outcome)
            conductor.records.save(operation)
        reason = {"no_active_turn": "No turn was open.", "confirmed": "The turn has ended."}.get(
            operation.result["outcome"], "The turn may still run. To try again, use another operationId."
        )
        return {"taskId": operation.task_id, **operation.result, "reason": reason, "summary": reason}


async def queue(conductor: Conductor, request: Request) -> Json:
    arguments, change = request.arguments, {"changed": "nothing"}
    if arguments["action"] != "list":
        async with conductor.operation(request) as (operation, replayed):
            if not replayed:
                operation.task_id, operation.result = arguments["taskId"], _change_queue(conductor, request)
                conductor.records.save(operation)
            change = operation.result
    task = conductor.readable(request.caller, arguments["taskId"])
    messages = [
        {"messageId": letter.operation.message_id, "list": "queue", "text": cut(letter.text, PREVIEW_LENGTH)}
        for letter in conductor.thread(task).queue
    ]
    return {"taskId": task.id, "messages": messages, **change, "summary": f"Waiting: {len(messages)}."}


def _change_queue(conductor: Conductor, request: Request) -> Json:
    task, message_id = conductor.writable(request, request.arguments["taskId"]), request.arguments["messageId"]
    thread = conductor.thread(task)
    letter = next((letter for letter in thread.queue if letter.operation.message_id == message_id), None)
    if letter is None:
        gone = [o.delivery for o in conductor.records.operations_on(task.id) if o.message_id == message_id]
        changed = "nothing" if set(gone) <= {"failed", "withdrawn"} else "already_consumed"
    elif request.arguments["action"] == "edit":
        letter.text, changed = request.arguments["text"], "edited"
    else:
        thread.withdraw(lambda other: other is letter)
        changed = "withdrawn"
    return {"changed": changed, "messageId": message_id}
