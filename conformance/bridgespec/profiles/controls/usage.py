"""CTRL-17 and CTRL-18: each figure is the engine's, or is left out."""

from datetime import datetime
from typing import Any

from bridgespec.judge.frames.reading import obj, rows
from bridgespec.judge.verdicts import Verdicts
from bridgespec.profiles.controls.model import TABLES, Control
from bridgespec.trace import Json


def judge_context(verdicts: Verdicts, control: Control) -> None:
    view, shown = control.view, obj(control.data.get("context"))
    reports = view.token_usage.since(control.known) if view else [None]
    if view and view.resumed and None in reports and shown.get("usedTokens"):
        return
    contexts = [_context(obj(report)) for report in reports]
    fits = any(_same_figures(context, shown) for context in contexts)
    verdicts.expect("CTRL-17", fits, "context: {0}", "context: {1}", contexts[-1], control.data.get("context"))


def judge_quota(verdicts: Verdicts, control: Control) -> None:
    readings = [reading for reading in control.readings if reading.method == "account/rateLimits/read"]
    given = [obj(reading.result).get("rateLimits") for reading in readings] or [None]
    departures = [_departure(limits, control.data) for limits in given]
    name, expected, actual = departures[-1] or ("", None, None)
    verdicts.expect("CTRL-18", None in departures, f"{name}: {{0}}", f"{name}: {{1}}", expected, actual)


def _context(report: Json) -> Json:
    used, limit = _number(obj(report.get("last")).get("totalTokens")), _number(report.get("modelContextWindow")) or None
    percent = min(100 * used / limit, 100) if limit and used is not None else None
    return {"usedTokens": used, "limitTokens": limit, "usedPercent": percent}


def _departure(limits: Any, shown: Json) -> tuple[str, Any, Any] | None:
    windows = {name: _window(obj(limits[name])) for name in ("primary", "secondary") if obj(limits).get(name)}
    if sorted(window["id"] for window in shown["windows"]) != sorted(windows):
        return "windows", windows, shown["windows"]
    for window in shown["windows"]:
        if not _same_figures(windows[window["id"]], window | {"resetsAt": _seconds(window.get("resetsAt"))}):
            return f"the {window['id']} window, with resetsAt in ISO 8601", windows[window["id"]], window
    used = [window["usedPercent"] for window in windows.values() if window["usedPercent"] is not None]
    quota = next((state for state, least in TABLES["quota"].items() if used and max(used) >= least), "unknown")
    balance = obj(obj(limits).get("credits"))
    pairs = {
        "quota": (quota, shown["quota"]),
        "availability.rateLimits": (
            "temporarily-unavailable" if limits is None else "available",
            shown["availability"]["rateLimits"],
        ),
        "credits": (_credits([balance] if balance else []), _credits(rows(shown.get("credits")))),
    }
    return next(((name, *pair) for name, pair in pairs.items() if pair[0] != pair[1]), None)


def _credits(entries: list[Json]) -> list[Json]:
    return [{name: entry.get(name) for name in ("hasCredits", "unlimited", "balance")} for entry in entries]


def _window(window: Json) -> Json:
    used = _number(window.get("usedPercent"))
    return {
        "usedPercent": None if used is None else min(used, 100),
        "remainingPercent": None if used is None else max(100 - used, 0),
        "resetsAt": _number(window.get("resetsAt")),
    }


def _same_figures(expected: Json, shown: Json) -> bool:
    """A percentage may be rounded either way."""
    pairs = [(figure, shown.get(name)) for name, figure in expected.items()]
    return all(one == other or (None not in (one, other) and abs(one - other) < 1) for one, other in pairs)


def _seconds(time: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(time or "")
    except ValueError:
        return None if time is None else -1
    return moment.timestamp() if moment.tzinfo else -1


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) and value >= 0 else None
