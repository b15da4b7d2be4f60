"""The three tools. Each takes a call and returns its payload, or raises a refusal."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import bridgespec_spec as spec
from bridgespec_broker import readback
from bridgespec_broker.child import Child, check_free_slot
from bridgespec_broker.errors import Refusal
from bridgespec_broker.judge import judge
from bridgespec_broker.parent import Parent
from bridgespec_broker.port import Json, ToolCall

if TYPE_CHECKING:
    from bridgespec_broker.broker import Broker


async def openai_child(broker: Broker, call: ToolCall) -> Json:
    parent = broker.parents.get(call.thread_id)
    if parent is None:
        raise Refusal("OPENAI_CHILD_REQUEST_INVALID", "This thread is not a managed parent.")
    arguments = call.arguments
    agent_type = arguments.get("agent_type") if isinstance(arguments, dict) else None
    if isinstance(agent_type, str) and agent_type in spec.protected_roles():
        _check_protected(call)
        return await judge(parent, arguments)
    if agent_type == "openai_child" and not parent.has_control_tool:
        raise Refusal("OPENAI_CHILD_PARENT_PROTOCOL_REQUIRES_NEW_THREAD")
    check_arguments(call)
    parent.check_not_stopped(parent.stops)
    child = _continued_child(parent, arguments) if "thread_id" in arguments else await _new_child(parent, arguments)
    with child.attended():
        if "reply_to" in arguments:
            child.check_permit()
            child.check_reply(arguments["reply_to"])
            child.close_question(arguments["message"])
        else:
            child.check_reply(None)
            await child.send(arguments["message"])
        await child.wait(child.version, _argument(call, "wait_ms") / 1000)
        return child.result_for(call)


async def _new_child(parent: Parent, arguments: Json) -> Child:
    model, effort, task_name = arguments["model"], arguments["reasoning_effort"], arguments["task_name"]
    check_free_slot(parent)
    parent.broker.permits.check(parent.id, model, effort, task_name)
    parent.starting += 1
    try:
        return await Child.start(parent, model, effort, task_name)
    finally:
        parent.starting -= 1


def _continued_child(parent: Parent, arguments: Json) -> Child:
    child = Child.find(parent, arguments["thread_id"])
    record = child.record
    named = arguments["model"], arguments["reasoning_effort"], arguments["task_name"]
    if named != (record.model, record.effort, record.task_name):
        raise Refusal("OPENAI_CHILD_CONTINUATION_IDENTITY_MISMATCH")
    if "reply_to" not in arguments and not readback.same_directory(parent.cwd, record.cwd):
        raise Refusal(
            "OPENAI_CHILD_CONTINUATION_IDENTITY_MISMATCH", "The child works in a directory that you have left."
        )
    return child


async def openai_child_control(broker: Broker, call: ToolCall) -> Json:
    parent = broker.parents.get(call.thread_id)
    if parent is None:
        raise Refusal("OPENAI_CHILD_CONTROL_INVALID", "This thread is not a managed parent.")
    check_arguments(call)
    action = call.arguments["action"]
    if action == "list":
        children = [Child.find(parent, record.thread_id) for record in broker.store.owned_by(parent.id, Child.role)]
        return {"schemaVersion": 2, "children": [child.result_for(call) for child in children]}
    child = Child.find(parent, call.arguments["thread_id"])
    if action == "status" and child.is_current:
        return child.result_for(call)
    with child.attended():
        await (_stop(child) if action == "stop" else child.refresh())
        if action == "wait":
            # A version from before a restart may be ahead of this process's.
            named = call.arguments.get("after_version")
            after = child.version if named is None else min(named, child.version)
            await child.wait(after, _argument(call, "timeout_ms") / 1000)
        return child.result_for(call)


async def _stop(child: Child) -> None:
    if not child.busy:
        await child.refresh()
    if child.busy or child.in_doubt:
        await child.stopper.request_and_wait()
        if child.stopper.refused:
            child.stopper.wanted = False
            raise Refusal("OPENAI_CHILD_CONTROL_UNAVAILABLE", "The interrupt was refused, and the turn runs on.")
        if child.stopper.met_no_turn:
            raise Refusal("OPENAI_CHILD_CONTROL_UNAVAILABLE", "The turn has not started yet; it is stopped if it does.")


async def openai_parent(broker: Broker, call: ToolCall) -> Json:
    child = broker.sessions.get(call.thread_id)
    if not isinstance(child, Child):
        raise Refusal("OPENAI_PARENT_MESSAGE_INVALID", "This thread is not a background child.")
    check_arguments(call)
    if child.open_turn(call.turn_id) is not child.turn:
        raise Refusal("OPENAI_PARENT_STALE_TURN" if child.turn.id else "OPENAI_PARENT_NO_ACTIVE_TURN")
    receipt = {"delivered": True, "parent_thread_id": child.parent.id}
    if _argument(call, "request_reply"):
        return {**receipt, "reply": await child.ask(call), "provenance": "owning_parent_agent_not_user"}
    await child.tell(call)
    return receipt


def check_arguments(call: ToolCall) -> None:
    for fault in spec.call_faults(call.tool, call.arguments):
        if fault.rule != "CALL-12":  # a null that is read as omitted
            raise Refusal(fault.codes[0], fault.message)


def _check_protected(call: ToolCall) -> None:
    for fault in spec.call_faults(call.tool, call.arguments):
        raise Refusal(
            fault.codes[0],
            fault.message,
            required_fields=list(spec.protected_fields()),
            child_created=False,
            retry_action="Call again with exactly the required fields, and the model and effort of the role.",
        )


def _argument(call: ToolCall, name: str) -> Any:
    value = call.arguments.get(name)
    return spec.default(call.tool, name) if value is None else value


class Tool(NamedTuple):
    run: Callable[[Broker, ToolCall], Awaitable[Json]]
    when_unavailable: str  # the code for a host or a store that fails
    when_timed_out: str


TOOLS = {
    "openai_child": Tool(openai_child, "OPENAI_CHILD_UNAVAILABLE", "OPENAI_CHILD_TIMEOUT"),
    "openai_child_control": Tool(
        openai_child_control, "OPENAI_CHILD_CONTROL_UNAVAILABLE", "OPENAI_CHILD_OPERATION_CANCELLED"
    ),
    "openai_parent": Tool(openai_parent, "OPENAI_CHILD_CONTROL_UNAVAILABLE", "OPENAI_CHILD_OPERATION_CANCELLED"),
}
