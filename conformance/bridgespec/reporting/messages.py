"""A trace told as messages between desktop, parents, bridge and children, for diagrams and transcripts.

It only describes, and judges nothing. A broken bridge may send any JSON at all, so no field's type is assumed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bridgespec.judge.frames.reading import obj, rows
from bridgespec.reporting.excerpt import abridge
from bridgespec.text import brief, clip, printable
from bridgespec.trace import Json, Record, parse_json

#: Left to right in a diagram. Traffic that belongs to no thread is the engine's own.
ROLES = ("desktop", "parent", "bridge", "child", "engine")
MAX_LABEL = 160
MAX_TEXT = 600
_OPENS_A_THREAD = ("thread/start", "thread/fork")
_BACKGROUND = ("initialize", "thread/read", "thread/list", "thread/turns/list", "thread/items/list", "model/list")
_TELLING_ARGUMENTS = ("action", "reply_to", "thread_id", "model", "reasoning_effort", "request_reply", "wait_ms")
_TELLING_RESULTS = ("state", "thread_id", "judgment_tier", "delivered", "pending_reply_ids")


class Message(NamedTuple):
    #: A role, numbered from the second of its kind: "child", "child 2". Both are empty for a mark.
    who: str
    to: str
    label: str
    #: What a person or a model said in it, if anything.
    text: str
    record: Record
    #: Acknowledgements, deltas and relayed notifications: the story reads without them.
    routine: bool


def messages(records: Iterable[Record]) -> Iterator[Message]:
    """Exactly one message for each record."""
    narrator = _Narrator()
    for record in records:
        who, to, label, text, routine = narrator.tell(record)
        yield Message(who, to, printable(clip(label, MAX_LABEL)), printable(clip(text, MAX_TEXT)), record, routine)


class _Narrator:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        #: By sender, receiver and id: the method, and the thread's name.
        self._requests: dict[tuple[object, object, str], tuple[str, str]] = {}
        #: The models of threads that the desktop has asked for. Any other new thread is the bridge's own: a child.
        self._wanted: list[object] = []

    def tell(self, record: Record) -> tuple[str, str, str, str, bool]:
        frame = record.frame
        if record.mark is not None:
            if record.mark == "restart":
                self._wanted.clear()
            detail = _show(record.detail) if record.detail else ""
            return "", "", record.mark, detail, record.mark != "restart"
        if not isinstance(frame, dict):
            thread, label, text, routine = "engine", "not a JSON object", record.raw or _show(frame), False
        elif isinstance(frame.get("method"), str):
            thread = self._thread_of(record)
            label, text, routine = self._describe_request(record, thread)
            if "id" in frame:
                self._requests[record.source, record.to, _show(frame["id"])] = frame["method"], thread
        else:
            method, thread = self._requests.pop((record.to, record.source, _show(frame.get("id"))), ("", "engine"))
            if method in _OPENS_A_THREAD and record.source == "engine":
                self._names[_text(frame, "result", "thread", "id")] = thread
            label, text, routine = self._describe_response(frame, method)
        who, to = (thread if party == "engine" else str(party) for party in (record.source, record.to))
        return who, to, label, text, routine

    def _thread_of(self, record: Record) -> str:
        method, params = record.frame["method"], obj(record.frame.get("params"))
        if method in _OPENS_A_THREAD and record.source == "desktop":
            self._wanted.append(params.get("model"))
        elif method in _OPENS_A_THREAD and record.to == "engine":
            for model in (params.get("model"), None):
                if model in self._wanted:
                    self._wanted.remove(model)
                    return self._introduce("parent")
            return self._introduce("child")
        thread_id = _text(params, "threadId")
        if not thread_id:
            return self._names.get(_text(params, "thread", "id") or "none", "engine")
        if thread_id not in self._names:
            self._names[thread_id] = self._introduce("child" if params.get("tool") == "openai_parent" else "parent")
        return self._names[thread_id]

    def _introduce(self, role: str) -> str:
        self._counts[role] += 1
        return role if self._counts[role] == 1 else f"{role} {self._counts[role]}"

    def _describe_request(self, record: Record, thread: str) -> tuple[str, str, bool]:
        method, params = record.frame["method"], obj(record.frame.get("params"))
        relayed = record.to == "desktop" and not thread.startswith("child")
        match method:
            case "item/tool/call":
                arguments = obj(params.get("arguments"))
                return (
                    self._label(_text(params, "tool"), arguments, _TELLING_ARGUMENTS),
                    _text(arguments, "message"),
                    False,
                )
            case "thread/start" | "thread/resume" | "thread/fork":
                return self._label(method, params, ("model", "sandbox")), "", False
            case "turn/start" | "turn/steer":
                said = _text(params, "toolOutput", "output") or _joined(params.get("input"))
                return method if said else f"{method} (wake)", said, False
            case "thread/inject_items":
                said = "\n".join(_joined(obj(item).get("content")) for item in rows(params.get("items")))
                event = next(filter(None, map(_embedded, said.split("\n")[:20])), None)
                if not event:
                    return method, said, False
                label = self._label(f"event {_text(event, 'event')}", event, ("thread_id", "state", "reply_to"))
                return label, _said(event), False
            case "item/completed" if _text(params, "item", "type") == "agentMessage":
                final = _text(params, "item", "phase") == "final_answer"
                return "final answer" if final else "says", _text(params, "item", "text"), relayed
            case "item/started" | "item/completed":
                return f"{method} {_text(params, 'item', 'type')}", "", True
            case "turn/completed":
                return f"turn {_text(params, 'turn', 'status')}", _text(params, "turn", "error", "message"), relayed
        return method, "", "id" not in record.frame or method in _BACKGROUND

    def _describe_response(self, frame: Json, method: str) -> tuple[str, str, bool]:
        if "error" in frame:
            return f"{method} error".strip(), _text(frame, "error", "message"), False
        if not method:
            return "answer to no known request", "", False
        if method != "item/tool/call":
            return f"{method} result", "", True
        result = obj(frame.get("result"))
        said = _joined(result.get("contentItems"))
        body = _embedded(said)
        if result.get("success") is False:
            return f"refused: {_text(body, 'error')}".removesuffix(": "), "" if body else said, False
        return self._label("result", body, _TELLING_RESULTS), _said(body) if body else said, False

    def _label(self, head: str, source: Json, names: Iterable[str]) -> str:
        given = ((name, value) for name in names if (value := source.get(name)) not in (None, []))
        fields = ", ".join(
            f"{name}: {self._names.get(value, value[:MAX_LABEL]) if isinstance(value, str) else _show(value)}"
            for name, value in given
        )
        return f"{head}({fields})" if fields else head


def _text(value: Any, *path: str) -> str:
    for key in path:
        value = obj(value).get(key)
    return value if isinstance(value, str) else ""


def _joined(parts: Any) -> str:
    return "\n".join(_text(part, "text") for part in rows(parts))


def _said(body: Json) -> str:
    return _text(body, "message") or _text(body, "final_text") or _text(body, "reply")


def _embedded(text: str) -> Json:
    try:
        return obj(parse_json(text)) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _show(value: Any) -> str:
    return str(value) if type(value) is int else brief(abridge(value, MAX_LABEL))
