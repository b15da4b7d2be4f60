import asyncio
import sqlite3
from contextlib import closing

import pytest

from bridgespec_broker import port
from bridgespec_broker.broker import Broker
from bridgespec_broker.permits import Permit, Permits
from bridgespec_broker.store import Store


def listed(desktop):
    return {child["thread_id"] for child in desktop.control("list")["children"]}


def test_every_child_that_was_announced_survives_a_kill_among_creations(start):
    parent, announced = None, set()
    for answers_read in (1, 4, 7):
        desktop = start()
        parent = desktop.open_parent(parent)
        assert announced <= listed(desktop)
        for _ in range(10):
            desktop.start_delegating()
        announced |= {desktop.call_result()["thread_id"] for _ in range(answers_read)}
        desktop.kill()
    desktop = start()
    desktop.open_parent(parent)
    assert announced <= listed(desktop)
    assert desktop.delegate(thread_id=announced.pop())["state"] == "running"


def test_a_second_broker_hides_a_child_and_drives_it_only_once_the_first_is_gone(start):
    first, second = start(), start()
    second.open_parent(first.open_parent())
    child = first.delegate()["thread_id"]
    assert second.request("thread/list", data=[{"id": child}, {"id": "other"}]) == {"data": [{"id": "other"}]}
    assert second.delegate(thread_id=child)["error"] == "OPENAI_CHILD_UNAVAILABLE"
    assert second.control("status", thread_id=child)["error"] == "OPENAI_CHILD_CONTROL_UNAVAILABLE"
    first.kill()
    assert second.delegate(thread_id=child)["state"] == "running"


def test_a_damaged_record_costs_one_child_which_stays_hidden(start, home):
    desktop = start()
    parent = desktop.open_parent()
    damaged, *intact = (desktop.delegate()["thread_id"] for _ in range(5))
    desktop.process.communicate()
    for path in (home / "bridgespec-broker").iterdir():
        assert b"SECRET" not in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(damaged.encode(), damaged.encode()[:-4] + b"\xff" * 4))
    desktop = start()
    desktop.open_parent(parent)
    assert listed(desktop) == set(intact)
    assert desktop.request("thread/loaded/list", data=[damaged]) == {"data": []}


def test_a_store_of_another_format_is_refused_by_name_and_left_alone(run, home):
    path = home / "bridgespec-broker" / "store.sqlite3"
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 7")
    before = path.read_bytes()
    ended = run("--", "ENGINE")
    assert (ended.returncode, path.read_bytes()) == (2, before)
    assert "store format 7" in ended.stderr


@pytest.mark.parametrize(
    ("failure", "phase"), [(None, "running"), (port.RefusedError, "idle"), (port.UncertainError, "unconfirmed")]
)
def test_the_stored_phase_tells_how_the_first_message_went(home, failure, phase):
    class Host:
        async def start_thread(self, spec):
            return port.ThreadView("C", "C", spec.provider, spec.model, spec.effort, spec.cwd, spec.permissions)

        async def start_turn(self, thread_id, spec, message):
            if failure:
                raise failure
            return "T"

    async def create(store):
        broker = Broker(Host(), store, Permits([Permit("*", "*")], None))
        broker.report(port.ParentOpened("P", str(home), port.Permissions()))
        who = {"agent_type": "openai_child", "model": "m", "reasoning_effort": "high", "task_name": "t"}
        await broker.call(port.ToolCall("P", "U", "create", "openai_child", who | {"message": "Go", "wait_ms": 0}))
        return store.find("C").phase

    with closing(Store(home)) as store:
        assert asyncio.run(create(store)) == phase
