"""A race too narrow for a scenario: here the second stop is placed at each turn of the event loop."""

import asyncio
from contextlib import closing

import pytest

from bridgespec_broker import port
from bridgespec_broker.broker import Broker
from bridgespec_broker.permits import Permit, Permits
from bridgespec_broker.store import Store


class RefusesFirstInterrupt:
    interrupts = 0

    async def start_thread(self, spec):
        return port.ThreadView("C", "C", spec.provider, spec.model, spec.effort, spec.cwd, spec.permissions)

    async def start_turn(self, thread_id, spec, message):
        self.broker.report(port.TurnStarted(thread_id, "T"))
        return "T"

    async def read_thread(self, thread_id, with_turns):
        raise port.RefusedError

    async def interrupt_turn(self, thread_id, turn_id):
        self.interrupts += 1
        if self.interrupts == 1:
            raise port.RefusedError
        await let_loop_turn(20)
        self.broker.report(port.TurnEnded(thread_id, port.TurnView(turn_id, "interrupted")))

    async def deliver(self, parent_id, text):
        raise port.RefusedError


async def let_loop_turn(times):
    for _ in range(times):
        await asyncio.sleep(0)


async def stop_twice(home, lag):
    host = RefusesFirstInterrupt()
    broker = host.broker = Broker(host, Store(home), Permits([Permit("*", "*")], None))
    broker.report(port.ParentOpened("P", str(home), port.Permissions()))
    identity = {"agent_type": "openai_child", "model": "luna", "reasoning_effort": "high", "task_name": "menu"}
    await broker.call(port.ToolCall("P", "U", "create", "openai_child", {**identity, "message": "Go", "wait_ms": 0}))

    async def stop(call_id, after):
        await let_loop_turn(after)
        call = port.ToolCall("P", "U", call_id, "openai_child_control", {"action": "stop", "thread_id": "C"})
        payload = (await broker.call(call)).payload
        return payload.get("error") or payload["state"]

    with closing(broker.store), closing(broker):
        return await asyncio.gather(stop("first", 0), stop("second", lag))


@pytest.mark.parametrize("lag", range(1, 12))
def test_a_stop_that_follows_a_refused_one_is_seen_through(home, lag):
    first, second = asyncio.run(stop_twice(home, lag))
    assert first in ("interrupted", "OPENAI_CHILD_CONTROL_UNAVAILABLE")
    assert second == "interrupted"
