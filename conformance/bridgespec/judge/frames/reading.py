"""Reading single frames. A broken bridge may put anything anywhere, so no shape is taken for granted."""

from typing import Any

from bridgespec.judge.model import Command, CommandKind, DesktopAction
from bridgespec.judge.settings import UNSTATED, Settings
from bridgespec.trace import Json, parse_json

DESKTOP_ACTIONS: dict[str, DesktopAction] = {
    "turn/start": "prompt",
    "turn/interrupt": "stop",
    "thread/archive": "stop",
    "thread/delete": "delete",
    "thread/unsubscribe": "unsubscribe",
    "thread/resume": "resume",
    "thread/compact/start": "compact",
}
_COMMANDS: dict[str, CommandKind] = {
    "thread/start": "start_thread",
    "thread/fork": "start_thread",
    "turn/start": "send",
    "turn/steer": "send",
    "thread/inject_items": "deliver",
    "turn/interrupt": "interrupt",
    "thread/read": "read",
    "thread/turns/list": "read",
    "thread/resume": "resume",
    "thread/unsubscribe": "unsubscribe",
    "thread/archive": "discard",
    "thread/delete": "discard",
}
_SANDBOX_TYPES = {
    "read-only": "readOnly",
    "workspace-write": "workspaceWrite",
    "danger-full-access": "dangerFullAccess",
}
_DEFINITE_REFUSAL = -32600
_ID_TYPES = (int, str, float)
_NOTHING: Json = {}


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else _NOTHING


def rows(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def whole(value: object) -> int | None:
    """In JSON, 2.0 is the integer 2."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int) else None


def thread_of(params: object) -> str | None:
    if type(params) is not dict:
        return None
    found = params.get("threadId") or obj(params.get("thread")).get("id") or params.get("conversationId")
    return found if isinstance(found, str) else None


def id_of(frame: Json) -> object:
    """A frame's id as a dictionary key that keeps its type."""
    found = frame.get("id")
    return found if type(found) in _ID_TYPES else repr(found)


def tool_names(params: Json) -> tuple[str, ...]:
    return (
        tuple([str(obj(tool).get("name")) for tool in rows(params["dynamicTools"])]) if "dynamicTools" in params else ()
    )


def settings_asked(params: Json) -> Settings:
    sandbox_type = _SANDBOX_TYPES.get(str(params.get("sandbox")))
    return Settings(
        model=text(params.get("model")),
        provider=text(params.get("modelProvider")),
        effort=text(params.get("effort") or obj(params.get("config")).get("model_reasoning_effort")),
        cwd=text(params.get("cwd")),
        sandbox={"type": sandbox_type} if sandbox_type else obj(params.get("sandboxPolicy")) or None,
        approval=params.get("approvalPolicy"),
    )


def settings_read_back(result: Json) -> Settings:
    thread = obj(result.get("thread"))
    return Settings(
        model=text(result.get("model") or thread.get("model")),
        provider=text(result.get("modelProvider") or thread.get("modelProvider")),
        effort=text(result.get("reasoningEffort") or thread.get("reasoningEffort")),
        cwd=text(thread.get("cwd") or result.get("cwd")),
        session_id=text(thread.get("sessionId")),
        sandbox=obj(result.get("sandbox")) or None,
        approval=result.get("approvalPolicy"),
        permission_profile=result.get("activePermissionProfile"),
        ephemeral=thread.get("ephemeral"),
    )


def command_of(method: str, params: Json) -> Command:
    kind = _COMMANDS.get(method, "other")
    command = Command(kind, method, text(params.get("threadId")), UNSTATED)
    if kind == "deliver":
        command.items = params.get("items")
    elif kind == "interrupt":
        command.turn_id = text(params.get("turnId"))
    elif kind in ("start_thread", "resume", "send"):
        command.wanted, command.tools = settings_asked(params), tool_names(params)
    if kind == "send":
        command.context = params.get("additionalContext")
        if params.get("input") or params.get("toolOutput"):
            output = obj(params.get("toolOutput")).get("output")
            parts = [text(obj(part).get("text")) for part in (*rows(params.get("input")), *rows(output))]
            command.text = "\n".join(filter(None, [text(output), *parts]))
        else:
            command.kind = "wake"
    return command


def fill_outcome(command: Command, reply: Json) -> None:
    if "error" in reply:
        error = obj(reply["error"])
        message = str(error.get("message"))
        if "EmptyInput" in message:
            command.reason = "busy"
        elif "ActiveTurnNotSteerable" in message:
            command.reason = "compacting"
        elif message.startswith("thread not found"):
            command.reason = "unloaded"
        command.outcome = "refused" if command.reason or error.get("code") == _DEFINITE_REFUSAL else "uncertain"
        return
    result = obj(reply.get("result"))
    named: str | None = "done"
    if command.kind in ("send", "wake"):
        named = command.turn_id = text(obj(result.get("turn")).get("id") or result.get("turnId"))
    elif command.name.startswith("thread/") and command.kind in ("start_thread", "resume", "read"):
        command.got = settings_read_back(result)
        if command.name != "thread/turns/list":
            named = command.thread_id = thread_of(result)
    command.outcome = "accepted" if named else "uncertain"


def tool_result(reply: Json) -> tuple[bool, Json] | None:
    """A reply's success flag and payload, if it is a tool result."""
    try:
        success, (item,) = reply["result"]["success"], reply["result"]["contentItems"]
        payload = parse_json(item["text"]) if item["type"] == "inputText" and type(item["text"]) is str else None
    except (LookupError, TypeError, ValueError, RecursionError):
        return None
    return (success, payload) if type(success) is bool and type(payload) is dict else None


def grants(reply: Json) -> bool:
    """Whether a reply to a request for approval or input gives what was asked."""
    result = obj(reply.get("result"))
    decision = result.get("decision", result.get("action"))
    if decision is not None:
        return decision not in ("decline", "cancel", "denied", "abort") and "denied" not in obj(decision)
    answers = (obj(answer).get("answers") for answer in obj(result.get("answers")).values())
    return any(obj(result.get("permissions")).values()) or any(answers) or result.get("success") is True
