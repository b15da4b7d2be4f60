"""Starting a coroutine at once, as `eager_start` does for tasks from Python 3.12 on.

Most reads never wait, and making and scheduling a task would be a quarter of what they cost the broker.
"""

import types
from collections.abc import Coroutine, Generator
from contextlib import suppress
from typing import Any, cast

from bridgespec_broker.broker import Broker

Work = Coroutine[Any, Any, None]


def start_eagerly(work: Work, broker: Broker) -> None:
    """Like `broker.spawn`, but if that task would be the loop's next job anyway, run it here until it first waits.

    Until then there is no current task, so `asyncio.timeout` cannot be used.
    """
    if cast(Any, broker.loop)._ready:  # asyncio has no public way to ask
        broker.spawn(work)
        return
    try:
        awaited = work.send(None)
    except StopIteration:
        return

    async def finish() -> None:
        await _resumed(work, awaited)

    broker.spawn(finish())


@types.coroutine
def _resumed(work: Work, awaited: object) -> Generator[object, None, None]:
    """Stands between `work` and its task, which has yet to hear what `work` waits for."""
    with suppress(StopIteration):
        while True:
            try:
                yield awaited
            except BaseException as error:
                awaited = work.throw(error)
            else:
                awaited = work.send(None)
