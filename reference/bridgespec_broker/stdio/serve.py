"""Runs the proxy until either neighbour goes."""

import argparse
import asyncio
import os
import signal
import threading
from collections.abc import Awaitable
from contextlib import suppress
from types import ModuleType

from bridgespec_broker.errors import log_fault
from bridgespec_broker.permits import Permits
from bridgespec_broker.stdio.adapter import Adapter
from bridgespec_broker.stdio.engine_process import EngineProcess
from bridgespec_broker.store import Store

# Codex exits within a tenth of a second of its input closing.
EXIT_GRACE_S = 1.0
# How long a slow desktop gets to read what the engine had already sent.
FLUSH_GRACE_S = 5.0


def serve(
    engine: EngineProcess, store: Store, permits: Permits, args: argparse.Namespace, profiles: list[ModuleType]
) -> None:
    async def run() -> None:
        asyncio.get_running_loop().set_exception_handler(log_fault)
        adapter = Adapter(store, permits, args.parent_provider)
        for profile in profiles:
            profile.install(adapter, args)
        await _relay_until_the_end(adapter, engine)

    asyncio.run(run())


async def _relay_until_the_end(adapter: Adapter, engine: EngineProcess) -> None:
    relay, loop = adapter.relay, asyncio.get_running_loop()
    exited, terminated = asyncio.Event(), asyncio.Event()

    def wait_for_engine() -> None:
        engine.process.wait()
        with suppress(RuntimeError):  # the loop may be gone
            loop.call_soon_threadsafe(exited.set)

    threading.Thread(target=wait_for_engine, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(terminated.set))
    await relay.to_engine.connect(engine.stdin)
    await relay.to_desktop.connect(os.fdopen(1, "wb", buffering=0, closefd=False))
    await relay.from_engine.connect(engine.stdout)
    await relay.from_desktop.connect(os.fdopen(0, "rb", buffering=0, closefd=False))

    ends = relay.from_desktop.closed, relay.to_desktop.closed, relay.from_engine.closed, exited, terminated
    await asyncio.wait([asyncio.create_task(end.wait()) for end in ends], return_when=asyncio.FIRST_COMPLETED)

    if relay.from_desktop.closed.is_set():
        await _within(EXIT_GRACE_S, relay.desktop_drained())
    relay.to_engine.close()
    if await _within(EXIT_GRACE_S, exited.wait()):
        relay.to_desktop.resume_writing()  # what is left fits in a pipe
        await _within(EXIT_GRACE_S, relay.from_engine.closed.wait())  # a process that it left may hold the pipe open
    relay.to_desktop.close()
    await _within(FLUSH_GRACE_S, relay.to_desktop.closed.wait())


async def _within(seconds: float, work: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(work, seconds)
    except TimeoutError:
        return False
    return True
