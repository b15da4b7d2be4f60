"""Reading a thread's settings, and changing those of its next turn."""

import asyncio
from contextlib import suppress

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import HostError, Json
from bridgespec_broker.profiles.controls import catalog
from bridgespec_broker.profiles.controls.contract import TABLES, result
from bridgespec_broker.profiles.controls.threads import Thread, Threads
from bridgespec_broker.stdio.relay import Relay


async def read(threads: Threads, params: Json) -> Json:
    return result(_view(threads.named_in(params)))


async def update(relay: Relay, threads: Threads, params: Json) -> Json:
    thread, lacking = threads.named_in(params), None
    changes = {name: params[name] for name in TABLES["settings"] if name in params}
    if changes:
        before = thread.next
        await _save(relay, thread, changes)
        await _await_announcement(thread, changes, before)
        try:
            await relay.request("thread/read", {"threadId": thread.id}, thread.take_read)
        except HostError:
            lacking = "read-back"
    differing = [name for name, wanted in changes.items() if not _took(name, wanted, thread.next[name])]
    return result({**_view(thread), "notApplied": differing}, lacking)


async def _save(relay: Relay, thread: Thread, changes: Json) -> None:
    try:
        await catalog.check_offered(relay, changes, thread.next["model"])
        renamed = {TABLES["settings"][name]: value for name, value in changes.items()}
        await relay.request("thread/settings/update", {"threadId": thread.id, **renamed})
    except HostError as error:
        raise Refusal("FEATURE_UNAVAILABLE", str(error)) from None


async def _await_announcement(thread: Thread, changes: Json, before: Json) -> None:
    """Only the announcement tells of permissions and the tier, and it may come after the reply to a later read."""
    # For any other setting the engine takes null to mean no change.
    moving = [name for name, wanted in changes.items() if wanted is not None or name == "serviceTier"]
    awaited = [name for name in moving if not _took(name, changes[name], before[name])]
    with suppress(TimeoutError):
        async with asyncio.timeout(TABLES["announcement_seconds"]):
            while awaited and all(thread.next[name] == before[name] for name in awaited):
                await thread.announced.wait()


def _took(name: str, wanted: object, got: object) -> bool:
    return got == wanted or (name, wanted, got) == ("serviceTier", None, "default")


def _view(thread: Thread) -> Json:
    return {"threadId": thread.id, "current": thread.current, "next": thread.next}
