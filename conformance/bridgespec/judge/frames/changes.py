"""The changes that a bridge may make to a frame that it passes on."""

from collections.abc import Callable
from typing import Any

from bridgespec.judge.frames.reading import obj, rows
from bridgespec.text import brief
from bridgespec.trace import Json

#: Requests to which a bridge may add fields: those that set a parent up, and the handshake's capabilities.
EXTENSIBLE = frozenset({"initialize", "thread/start", "thread/resume", "thread/fork", "turn/start"})
THREAD_LISTS = frozenset({"thread/list", "thread/loaded/list", "thread/search"})
ROW_KEYS = ("data", "threads", "threadIds")
_ROUTING = ("modelProvider", "allowProviderModelFallback")
_ABSENT = "nothing"


def content(frame: Json) -> Json:
    """A frame without the members that are the bridge's to choose."""
    kept = {key: value for key, value in frame.items() if key not in ("jsonrpc", "id")}
    if frame.get("method") == "serverRequest/resolved":
        # It names a request id, which a bridge may have rewritten.
        kept["params"] = {**obj(kept.get("params")), "requestId": None}
    return kept


def extends(got: Json, sent: Json) -> bool:
    params = {key: value for key, value in obj(sent.get("params")).items() if key not in _ROUTING}
    return _contains(obj(got.get("params")), params, "")


def _contains(got: Any, sent: Any, key: str) -> bool:
    if got == sent or sent is None:
        return True
    if isinstance(got, dict) and isinstance(sent, dict):
        return all(_contains(got.get(name), value, name) for name, value in sent.items())
    if key == "dynamicTools":
        return all(tool in rows(got) for tool in rows(sent))
    return key.endswith("Instructions") and isinstance(got, str) and str(sent) in got


def row_id(row: object) -> str:
    return row if isinstance(row, str) else str(obj(row).get("id") or obj(obj(row).get("thread")).get("id"))


def without_threads(reply: Json, hidden: Callable[[str], bool]) -> Json:
    result = dict(obj(reply.get("result")))
    for key in ROW_KEYS:
        if isinstance(result.get(key), list):
            result[key] = [row for row in result[key] if not hidden(row_id(row))]
    if isinstance(result.get("readStates"), dict):
        result["readStates"] = {key: value for key, value in result["readStates"].items() if not hidden(key)}
    return {**reply, "result": result}


def without_added_models(got: Json, sent: Json) -> Json:
    engine_ids = {row_id(row) for row in rows(obj(sent.get("result")).get("data"))}
    return without_threads(got, lambda model: model not in engine_ids)


def difference(sent: Any, got: Any, path: str = "") -> tuple[str, str]:
    """Where two unequal values first differ, and how, as the expected and the actual text."""
    if isinstance(sent, dict) and isinstance(got, dict):
        for key in (*sent, *got):
            if key not in sent or key not in got:
                one, other = (brief(side[key]) if key in side else _ABSENT for side in (sent, got))
                return f"{path}{key}: {one}", f"{path}{key}: {other}"
            if sent[key] != got[key]:
                return difference(sent[key], got[key], f"{path}{key}.")
    if isinstance(sent, list) and isinstance(got, list) and len(sent) == len(got):
        for index, (one, other) in enumerate(zip(sent, got, strict=True)):
            if one != other:
                return difference(one, other, f"{path}{index}.")
    place = path.removesuffix(".")
    return f"{place}: {brief(sent)}", f"{place}: {brief(got)}"
