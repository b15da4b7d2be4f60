"""conductor_create and conductor_fork. A refusal comes before the task is recorded; a later failure is the task's."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from bridgespec_broker.errors import Refusal
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import HostError, Json, ThreadSpec, ThreadView
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.tasks import workspace
from bridgespec_broker.profiles.tasks.conductor import Conductor, Request, session_of
from bridgespec_broker.profiles.tasks.contract import PreparationError
from bridgespec_broker.profiles.tasks.history import read_history
from bridgespec_broker.profiles.tasks.records import Binding, Operation, Task, new_id
from bridgespec_broker.profiles.tasks.thread import Letter, TaskThread


class Origin(NamedTuple):
    """What a task starts from, and has unless the call says otherwise."""

    title: str
    like: ThreadView
    cwd: str
    method: str
    params: Json
    start: Json  # for the result
    brief: str | None = None


async def create(conductor: Conductor, request: Request) -> Json:
    async def from_caller(own: ThreadView) -> Origin:
        caller, mode = request.caller, request.arguments["contextMode"]
        brief = (await read_history(conductor.host, caller.id)).brief() if mode == "brief" else None
        start = {"contextMode": mode, "contextStatus": "injected" if brief else "none"}
        start |= {"contextSourceSessionId": caller.id} if brief else {}
        # Each read of a paginated history sends the user a deprecation notice.
        params = {"historyMode": "legacy"}
        return Origin(request.arguments["title"], own, caller.cwd, "thread/start", params, start, brief)

    return await _once(conductor, request, from_caller)


async def fork(conductor: Conductor, request: Request) -> Json:
    async def from_source(_: ThreadView) -> Origin:
        source = conductor.writable(request, request.arguments["sourceTaskId"])
        record, history = conductor.thread(source).record, await conductor.history(source)
        cutoff = request.arguments.get("atSeq", history.cursor)
        last = next((r for r in reversed(history.rounds) if r.status == "completed" and r.end_seq <= cutoff), None)
        if last is None:
            raise Refusal("FORK_UNAVAILABLE")
        like = ThreadView(provider=record.provider, model=record.model, effort=record.effort)
        params = {"threadId": session_of(source), "lastTurnId": last.id}
        start = {"sourceTaskId": source.id, "sourceSessionId": source.session_id, "cutoffSeq": last.end_seq}
        return Origin(request.arguments.get("title", source.title), like, record.cwd, "thread/fork", params, start)

    return await _once(conductor, request, from_source)


async def _once(conductor: Conductor, request: Request, find: Callable[[ThreadView], Awaitable[Origin]]) -> Json:
    async with conductor.operation(request) as (operation, replayed):
        if not replayed:
            own = await conductor.identity(request.caller)
            await _start(conductor, request, operation, own, await find(own))
        elif operation.delivery == "unknown":
            await conductor.reconcile(operation)
        task = conductor.records.task(operation.task_id)
        if task is None:
            raise Refusal("NO_DURABLE_STATE")
        return task.start | known(
            taskId=task.id,
            operationId=operation.id,
            preparation=task.preparation,
            preparationPhase=task.phase,
            replayed=replayed,
            sessionId=task.session_id,
            failureReason=task.failure,
            messageId=operation.message_id,
            delivery=operation.delivery,
            summary=task.failure or "The task is ready. That says nothing yet of its result.",
        )


async def _start(conductor: Conductor, request: Request, operation: Operation, own: ThreadView, origin: Origin) -> None:
    caller, arguments = request.caller, request.arguments
    provider, model, effort = _chosen(arguments, own, origin.like)
    needs_permit = (provider, model) != (own.provider, own.model)
    if needs_permit:
        conductor.broker.permits.check(caller.id, model, effort, origin.title)
    conductor.check_room(caller.id)
    task = Task(id=new_id("task"), title=origin.title, creator=caller.id, owner=caller.id, operation_id=operation.id)
    task.start, operation.task_id = dict(origin.start), task.id
    instruction = arguments.get("instruction", "")
    if instruction.strip():
        operation.message_id, operation.delivery = new_id("message"), "prepared"
    conductor.records.save(task, operation)
    conductor.preparing[task.id], thread = False, None
    try:
        if "preset" in arguments:
            raise PreparationError("PRESET_UNAVAILABLE", "This bridge has no presets.")
        # A permit names no provider, so none is used that the user has not already chosen.
        if provider not in ("openai", own.provider, origin.like.provider):
            raise PreparationError("MODEL_SELECTION_UNAVAILABLE", "The provider must be your own, or openai.")
        thread = await _prepare(conductor, request, task, origin, (provider, model, effort))
        task.preparation = task.phase = "ready"
    except PreparationError as error:
        task.preparation, task.failure = "cancelled" if conductor.preparing[task.id] else "failed", str(error)
        operation.delivery = operation.delivery and "failed"
    finally:
        del conductor.preparing[task.id]
    conductor.records.save(task, operation)
    if thread and operation.delivery:
        with suppress(Refusal):  # the operation says what became of it
            await thread.deliver(Letter(operation, instruction, caller, needs_permit, conductor.records.save))


def _chosen(arguments: Json, own: ThreadView, like: ThreadView) -> tuple[str, str, str | None]:
    model = arguments.get("model", like.model or "")
    base = next((view for view in (like, own) if view.model == model), ThreadView())
    return arguments.get("provider", base.provider or "openai"), model, arguments.get("reasoningEffort", base.effort)


async def _prepare(
    conductor: Conductor, request: Request, task: Task, origin: Origin, identity: tuple[str, str, str | None]
) -> TaskThread:
    def enter(phase: str) -> None:
        if conductor.preparing[task.id]:
            raise PreparationError("PREPARATION_CANCELLED", "You cancelled it.")
        task.phase = phase

    caller, (provider, model, effort) = request.caller, identity
    enter("workspace")
    place = task.id, request.arguments, caller.cwd, origin.cwd, caller.permissions
    task.start |= await asyncio.to_thread(workspace.prepare, *place)
    enter("session")
    wanted = ThreadSpec(
        role=TaskThread.role,
        parent_id=caller.id,
        provider=provider,
        model=model,
        effort=effort,
        cwd=task.start["workspacePath"],
        permissions=caller.permissions,
        hidden=False,
    )
    try:
        view = await conductor.host.create_thread(origin.method, wanted, origin.params)
        thread = TaskThread.adopt(Parent(conductor.broker, caller.id), wanted, view, task.title)
        task.binding = Binding(thread.id, wanted.cwd)
        enter("context")
        if origin.brief:
            await conductor.host.deliver(thread.id, origin.brief)
    except HostError as error:
        raise PreparationError("TARGET_UNAVAILABLE", str(error)) from None
    except Refusal:
        raise PreparationError("TARGET_UNAVAILABLE", "The engine did not set the thread up as asked.") from None
    with suppress(HostError):
        await conductor.relay.request("thread/name/set", {"threadId": thread.id, "name": task.title})
    enter("ready")
    return thread
