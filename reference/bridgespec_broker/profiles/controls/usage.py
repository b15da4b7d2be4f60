"""A thread's context and the account's quota: two figures from two sources, either of which may be unknown."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from bridgespec_broker.port import HostError, Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.controls.contract import TABLES, result
from bridgespec_broker.profiles.controls.threads import Threads
from bridgespec_broker.stdio.frames import dig
from bridgespec_broker.stdio.relay import Relay


async def read(relay: Relay, threads: Threads, params: Json) -> Json:
    thread = threads.named_in(params) if "threadId" in params else None
    limits = None
    with suppress(HostError):
        limits = (await relay.request("account/rateLimits/read", None)).get("rateLimits")
    windows = [_window(name, window) for name in ("primary", "secondary") if (window := dig(limits, name))]
    used = [window["usedPercent"] for window in windows if "usedPercent" in window]
    usage = known(
        updatedAt=datetime.now(UTC).isoformat(timespec="seconds"),
        windows=windows,
        quota=next((state for state, least in TABLES["quota"].items() if used and max(used) >= least), "unknown"),
        credits=[balance] if (balance := dig(limits, "credits")) else None,
        context=_context(thread.token_usage) if thread else None,
        availability={"rateLimits": "temporarily-unavailable" if limits is None else "available"},
    )
    return result(usage, "rateLimits" if limits is None else None)


def _window(name: str, window: Any) -> Json:
    used, resets, minutes = (_number(window, key) for key in ("usedPercent", "resetsAt", "windowDurationMins"))
    shown: Json = {"id": name, "label": f"{minutes} minutes" if minutes else name}
    if used is not None:
        shown |= {"usedPercent": min(used, 100), "remainingPercent": max(100 - used, 0)}
    if resets is not None:
        with suppress(ValueError, OverflowError, OSError):  # no date that a calendar has
            shown["resetsAt"] = datetime.fromtimestamp(resets, UTC).isoformat()
    return shown


def _context(report: Any) -> Json | None:
    used, limit = _number(report, "last", "totalTokens"), _number(report, "modelContextWindow") or None
    percent = min(100 * used / limit, 100) if limit and used is not None else None
    return known(usedTokens=used, limitTokens=limit, usedPercent=percent) or None


def _number(value: Any, *keys: str) -> float | None:
    found = dig(value, *keys)
    return found if type(found) in (int, float) and found >= 0 else None
