"""Races too narrow for a scenario: here the second call is placed at each turn of the event loop."""

import asyncio
from contextlib import closing

import pytest

from bridgespec_broker import port
from bridgespec_broker.broker import Broker
from bridgespec_broker.permits import Permit, Permits
from bridgespec_broker.store import Store

SEND = {"agent_type": "openai_child", "model": "luna", "reasoning_effort": "high", "task_name": "menu"}
SEND |= {"message": "Go", "wait_ms": 0}
STOP = "openai_child_control", {"action": "stop", "thread_id": "C"}


class SlowHost:
    def __init__(self, refused_interrupts):
        self.refusals, self.turns = refused_interrupts, 0

    async def start_thread(self, spec):
        return port.ThreadView("C", "C", spec.provider, spec.model, spec.effort, spec.cwd, spec.permissions)

    async def start_turn(self, thread_id, spec, message):
        await let_loop_turn(20)
        self.turns += 1
        self.broker.report(port.TurnStarted(thread_id, f"T{self.turns}"))
        return f"T{self.turns}"

    async def read_thread(self, thread_id, with_turns):
        raise port.RefusedError

    async def interrupt_turn(self, thread_id, turn_id):
        self.refusals -= 1
        if self.refusals >= 0:
            raise port.RefusedError
        await let_loop_turn(20)
        self.broker.report(port.TurnEnded(thread_id, port.TurnView(turn_id, "interrupted")))

    async def deliver(self, parent_id, text):
        raise port.RefusedError


async def let_loop_turn(times):
    for _ in range(times):
        await asyncio.sleep(0)


async def stop_and_then(home, host, lag, second):
    broker = host.broker = Broker(host, Store(home), Permits([Permit("*", "*")], None))
    broker.report(port.ParentOpened("P", str(home), port.Permissions()))

    async def call(call_id, after, tool, arguments):
        await let_loop_turn(after)
        payload = (await broker.call(port.ToolCall("P", "U", call_id, tool, arguments))).payload
        return payload.get("error") or payload["state"]

    with closing(broker.store), closing(broker):
        await call("create", 0, "openai_child", SEND)
        return await asyncio.gather(call("first", 0, *STOP), call("second", lag, *second))


@pytest.mark.parametrize("lag", range(1, 12))
def test_a_stop_that_follows_a_refused_one_is_seen_through(home, lag):
    first, second = asyncio.run(stop_and_then(home, SlowHost(refused_interrupts=1), lag, STOP))
    assert first in ("interrupted", "OPENAI_CHILD_CONTROL_UNAVAILABLE")
    assert second == "interrupted"


@pytest.mark.parametrize("lag", range(18, 32))
def test_a_follow_up_that_comes_as_a_stop_ends_does_not_fail_it(home, lag):
    follow_up = "openai_child", SEND | {"thread_id": "C"}
    outcomes = asyncio.run(stop_and_then(home, SlowHost(refused_interrupts=0), lag, follow_up))
    assert outcomes == ["interrupted", "running"]
