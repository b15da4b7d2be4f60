import asyncio
from types import SimpleNamespace

import pytest

from bridgespec_broker.stdio.eager import start_eagerly


def start(work):
    """Gives the tasks that it took."""
    loop, tasks = asyncio.get_running_loop(), []
    start_eagerly(work, SimpleNamespace(loop=loop, spawn=lambda rest: tasks.append(loop.create_task(rest))))
    return tasks


@pytest.mark.parametrize("behind", [False, True])
def test_work_runs_at_once_but_never_before_what_is_queued(behind):
    order = []

    async def work():
        order.append("work")

    async def main():
        if behind:
            asyncio.get_running_loop().call_soon(order.append, "queued")
        tasks = start(work())
        await asyncio.gather(*tasks)
        return len(tasks)

    assert (asyncio.run(main()), order) == ((1, ["queued", "work"]) if behind else (0, ["work"]))


@pytest.mark.parametrize(
    ("settle", "expected"),
    [
        (lambda future: future.set_result(7), int),
        (lambda future: future.set_exception(KeyError()), KeyError),
        (lambda future: future.cancel(), asyncio.CancelledError),
    ],
)
def test_work_that_waits_gets_the_outcome_and_can_wait_again(settle, expected):
    got = []

    async def work(future):
        try:
            outcome = await future
        except BaseException as error:
            outcome = error
        await asyncio.sleep(0)
        got.append(type(outcome))

    async def main():
        loop = asyncio.get_running_loop()
        [task] = start(work(future := loop.create_future()))
        loop.call_soon(settle, future)
        await task

    asyncio.run(main())
    assert got == [expected]
