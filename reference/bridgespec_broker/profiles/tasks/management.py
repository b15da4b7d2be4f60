"""conductor_capabilities, conductor_access and conductor_operation."""

import shutil

import bridgespec_spec as spec
from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.tasks.conductor import Conductor, Request, check_pins
from bridgespec_broker.profiles.tasks.records import Operation, Task
from bridgespec_broker.profiles.tasks.signals import AccessChanged

_MOST_LISTED = 50


async def capabilities(conductor: Conductor, request: Request) -> Json:
    lacking = {"preset": "Codex has no presets.", "worktree_snapshot": "A worktree starts from a commit."}
    lacking |= {} if shutil.which("git") else {"worktree": "git is not installed."}
    unresolved = sum(o.delivery == "unknown" for o in conductor.records.operations_by(request.caller.id))
    return {
        "pluginVersion": spec.version(),
        "protocolVersion": "1.0",
        "dataSchemaVersion": 1,
        "disabledFeatures": [{"feature": feature, "reason": reason} for feature, reason in lacking.items()],
        "durableState": {"available": True, "unresolvedOperations": unresolved},
        "summary": "Tasks are available.",
    }


async def access(conductor: Conductor, request: Request) -> Json:
    caller, arguments = request.caller, request.arguments
    action, other = arguments["action"], arguments.get("sessionId", caller.id)
    if action == "list" or (action, other) == ("unobserve", caller.id):
        task = conductor.readable(caller, arguments["taskId"])
        check_pins(task, arguments)
    else:
        task = conductor.writable(request, arguments["taskId"])
    before = task.owner, list(task.observers), task.released
    if action != "list":
        _change_access(conductor, task, action, other)
    if changed := before != (task.owner, task.observers, task.released):
        conductor.records.save(task)
        if thread := conductor.held(task):
            thread.withdraw(lambda letter: task.released or letter.sender.id != task.owner)
        conductor.signals.tell(AccessChanged(task.session_id or ""))
    return {
        "taskId": task.id,
        "ownerSessionId": task.owner,
        "ownerEpoch": task.owner_epoch,
        "observers": task.observers,
        "uncertain": [o.message_id for o in conductor.records.operations_on(task.id) if o.delivery == "unknown"],
        "changed": changed,
        "summary": "Access has changed." if changed else "Access is as it was.",
    }


def _change_access(conductor: Conductor, task: Task, action: str, other: str) -> None:
    if task.preparation == "preparing":
        raise Refusal("NOT_READY")
    if action in ("observe", "transfer") and not conductor.broker.store.is_marked("control tool", other):
        raise Refusal("TARGET_UNAVAILABLE", "sessionId is no managed parent.")
    if action == "release":
        task.released = True
    elif action == "observe":
        task.observers += [] if task.is_read_by(other) else [other]
    elif other != task.owner:
        if action == "transfer":
            conductor.check_room(other)
            task.owner, task.owner_epoch = other, task.owner_epoch + 1
        task.observers = [observer for observer in task.observers if observer != other]


async def operation(conductor: Conductor, request: Request) -> Json:
    caller, arguments, records = request.caller.id, request.arguments, conductor.records
    if arguments["action"] == "list":
        found = [o for o in records.operations_by(caller) if arguments.get("taskId") in (None, o.task_id)]
    elif one := records.operation(caller, arguments["operationId"]):
        if arguments["action"] == "cancel":
            _cancel(conductor, one)
        await conductor.reconcile(one)
        found = [records.operation(caller, one.id) or one]
    else:
        raise Refusal("OPERATION_UNKNOWN")
    rows = [_shown(conductor, one) for one in found[-_MOST_LISTED:]]
    return {"operations": rows, "summary": f"Operations: {len(rows)} of {len(found)}."}


def _cancel(conductor: Conductor, operation: Operation) -> None:
    task = conductor.records.task(operation.task_id)
    if operation.task_id in conductor.preparing:
        conductor.preparing[operation.task_id] = True
    elif thread := task and conductor.held(task):
        thread.withdraw(lambda letter: operation.message_id == letter.operation.message_id)


def _shown(conductor: Conductor, operation: Operation) -> Json:
    task = conductor.records.task(operation.task_id) if operation.kind in ("create", "fork") else None
    return known(
        operationId=operation.id,
        kind=operation.kind,
        taskId=operation.task_id,
        messageId=operation.message_id,
        delivery=operation.delivery,
        phase=task and task.preparation,
        withdrawn=operation.delivery == "withdrawn",
    )
