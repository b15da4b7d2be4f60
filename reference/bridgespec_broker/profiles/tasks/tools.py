"""Which function serves which tool and desktop method, and the checks that they all share."""

import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial

import bridgespec_spec as spec
from bridgespec_broker import offers
from bridgespec_broker.broker import Broker
from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json, ToolCall
from bridgespec_broker.profiles._shared import check_params
from bridgespec_broker.profiles.tasks import cards, creation, management, messages, reading
from bridgespec_broker.profiles.tasks.conductor import Conductor, Request
from bridgespec_broker.profiles.tasks.contract import TABLES
from bridgespec_broker.profiles.tasks.thread import TaskThread
from bridgespec_broker.stdio.adapter import Adapter
from bridgespec_broker.stdio.frames import Frame
from bridgespec_broker.stdio.relay import Replacement
from bridgespec_broker.tools import Tool, check_arguments

_TOOLS: dict[str, Callable[[Conductor, Request], Awaitable[Json]]] = {
    "capabilities": management.capabilities,
    "create": creation.create,
    "fork": creation.fork,
    "list": reading.list_tasks,
    "read": reading.read,
    "send": messages.send,
    "queue": messages.queue,
    "stop": messages.stop,
    "wait": reading.wait,
    "watch": reading.watch,
    "access": management.access,
    "operation": management.operation,
}
_METHODS = {"tasks/cards/list": cards.list_cards, "tasks/acceptance/record": cards.record_acceptance}


def add_tasks(adapter: Adapter) -> None:
    conductor = Conductor(adapter)
    for kind in _TOOLS:
        name = f"conductor_{kind}"
        tool = Tool(partial(_call, conductor, kind), "TARGET_UNAVAILABLE", "TARGET_UNAVAILABLE")
        adapter.add_tool(name, tool, offers.tool(name))
    for method in _METHODS:
        adapter.add_method(method, partial(_request, conductor, method))
    adapter.relay.on_desktop("thread/unsubscribe", partial(_keep_subscribed, conductor))


async def _call(conductor: Conductor, kind: str, broker: Broker, call: ToolCall) -> Json:
    try:
        caller = broker.parents.get(call.thread_id)
        if caller is None or broker.store.find(caller.id):  # the desktop may have opened a task
            raise Refusal("NO_CALLER")
        check_arguments(call)
        fields = spec.advertised_schema(call.tool)["properties"]
        arguments = {name: field["default"] for name, field in fields.items() if "default" in field} | call.arguments
        writes = TABLES["writes"].get(kind, [])
        is_write = writes == "all" or arguments.get("action") in writes
        if is_write and conductor.watches.report_turns.get(caller.id) == call.turn_id:
            raise Refusal("REPORT_TRIGGERED")
        return await _TOOLS[kind](conductor, Request(caller, kind, arguments))
    except sqlite3.Error:
        raise Refusal("NO_DURABLE_STATE") from None


async def _request(conductor: Conductor, method: str, params: Json) -> Json:
    check_params(f"tasks/{TABLES['methods'][method]['params']}", params, "BAD_REQUEST")
    return await _METHODS[method](conductor, params)


def _keep_subscribed(conductor: Conductor, frame: Frame) -> Replacement:
    """The engine would withhold the task's turns from the broker too, and its queue and watches would stall."""
    record = conductor.broker.store.find(frame.thread_id or "")
    if frame.id is None or record is None or record.role != TaskThread.role:
        return None
    conductor.relay.tell_desktop({"id": frame.id, "result": {"status": "unsubscribed"}})
    return []
