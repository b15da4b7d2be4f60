"""Between the binding's commands and reports, and the simulated engine's frames. No I/O, and no judgment."""

from typing import Any

from bridgespec.engine.state import SANDBOXES
from bridgespec.judge.frames.reading import obj, rows, settings_read_back, text
from bridgespec.judge.model import PARENT_TOOL, Command
from bridgespec.trace import Json

#: Marks the threads that the host starts for the server, so that the desktop is not told of them.
SOURCE = "bridgespec.host"
_SANDBOX_NAMES = {policy["type"]: name for name, policy in SANDBOXES.items()}


def request_for(command: Json) -> tuple[str, Json]:
    """The engine's method and parameters that mean what the command says."""
    spec, thread = command.get("spec", {}), {"threadId": command.get("thread_id")}
    match command["type"]:
        case "start_thread":
            tools = [{"type": "function", **tool} for tool in spec.get("tools", ())]
            briefing = {"dynamicTools": tools, "developerInstructions": spec.get("instructions")}
            return "thread/start", {**_opening(spec), **briefing, "threadSource": SOURCE}
        case "load_thread":
            return "thread/resume", thread | _opening(spec)
        case "read_thread":
            return "thread/read", thread | {"includeTurns": command["with_turns"]}
        case "release_thread":
            return "thread/unsubscribe", thread
        case "start_turn":
            return "turn/start", thread | _turn(spec, command["message"])
        case "interrupt_turn":
            return "turn/interrupt", thread | {"turnId": command["turn_id"]}
        case "deliver":
            content = [{"type": "input_text", "text": command["text"]}]
            return "thread/inject_items", thread | {"items": [{"type": "message", "role": "user", "content": content}]}
    return "turn/start", thread | {"input": []}


def _policy(permissions: Json) -> Json:
    granted = {
        "networkAccess": permissions.get("network", False),
        "writableRoots": permissions.get("writable_roots", []),
        "excludeSlashTmp": not permissions.get("writable_slash_tmp"),
        "excludeTmpdirEnvVar": not permissions.get("writable_tmpdir"),
    }
    return {name: granted.get(name, value) for name, value in SANDBOXES[permissions["sandbox"]].items()}


def _opening(spec: Json) -> Json:
    permissions, config = spec["permissions"], {"model_reasoning_effort": spec["effort"]}
    if "writableRoots" in (policy := _policy(permissions)):
        names = "network_access", "writable_roots", "exclude_slash_tmp", "exclude_tmpdir_env_var"
        values = (policy[key] for key in ("networkAccess", "writableRoots", "excludeSlashTmp", "excludeTmpdirEnvVar"))
        config["sandbox_workspace_write"] = dict(zip(names, values, strict=True))
    place = {"modelProvider": spec["provider"], "cwd": spec["cwd"], "config": config}
    return _settings(spec, {"sandbox": permissions["sandbox"]}) | place


def _turn(spec: Json, message: str) -> Json:
    params = _settings(spec, {"sandboxPolicy": _policy(spec["permissions"])}) | {"effort": spec["effort"]}
    if spec["role"] == "judge":
        return params | {"input": [{"type": "text", "text": message}]}
    return params | {"input": [], "toolOutput": {"name": PARENT_TOOL, "output": message}}


def _settings(spec: Json, sandbox: Json) -> Json:
    profile = spec["permissions"].get("profile")
    limits = {"permissions": profile} if profile else sandbox
    return {"model": spec["model"], "approvalPolicy": spec["permissions"]["approval"], **limits}


def report_on(command: Json, outcome: Command, reply: Json) -> Json:
    """`outcome` is the engine's reply as the judge reads it."""
    kind, done = command["type"], {"type": "command_done", "command_id": command["id"]}
    if kind == "wake" and outcome.reason in ("busy", "compacting"):
        return done | {"outcome": "busy" if outcome.reason == "busy" else "deferred"}
    if "error" in reply or (kind == "wake" and not outcome.turn_id):
        return done | {"type": "command_refused" if outcome.outcome == "refused" else "command_failed"}
    if kind in ("start_thread", "load_thread", "read_thread"):
        return done | {"thread": _thread(obj(reply.get("result")))}
    if kind in ("start_turn", "wake"):
        return done | {"turn_id": outcome.turn_id} | ({"outcome": "started"} if kind == "wake" else {})
    return done


def permissions_of(policy: Any, approval: Any, profile: Any) -> Json | None:
    policy, name = obj(policy), text(obj(profile).get("id"))
    if (sandbox := _SANDBOX_NAMES.get(policy.get("type"))) is None:
        return None
    writes = sandbox == "workspace-write"
    return {
        "sandbox": sandbox,
        "approval": text(approval) or "granular",
        "network": sandbox == "danger-full-access" or policy.get("networkAccess") is True,
        "writable_roots": rows(policy.get("writableRoots")),
        "writable_slash_tmp": writes and not policy.get("excludeSlashTmp"),
        "writable_tmpdir": writes and not policy.get("excludeTmpdirEnvVar"),
        # The engine's built-in profiles, whose names begin with a colon, are only other names for its sandboxes.
        "profile": None if not name or name.startswith(":") else name,
    }


def _thread(result: Json) -> Json:
    thread, got = obj(result.get("thread")), settings_read_back(result)
    return {
        "id": text(thread.get("id")),
        **{name: getattr(got, name) for name in ("session_id", "provider", "model", "effort", "cwd")},
        "permissions": permissions_of(got.sandbox, got.approval, got.permission_profile),
        "active": obj(thread.get("status")).get("type") == "active",
        "turns": [_turn_view(obj(turn)) for turn in rows(thread.get("turns"))],
        "transcript_path": text(thread.get("path")),
    }


def _turn_view(turn: Json) -> Json:
    return {
        "id": str(turn.get("id")),
        "status": str(turn.get("status")),
        "messages": [message for item in rows(turn.get("items")) if (message := _message(obj(item)))],
        "error": text(obj(turn.get("error")).get("message")),
    }


def _message(item: Json) -> Json | None:
    if item.get("type") != "agentMessage":
        return None
    return {"id": str(item.get("id")), "text": text(item.get("text")) or "", "phase": text(item.get("phase"))}


def report_of(method: str, params: Json) -> Json | None:
    """What a notification tells the server, less its thread."""
    match method:
        case "turn/started":
            return {"type": "turn_started", "turn_id": str(obj(params.get("turn")).get("id"))}
        case "turn/completed":
            return {"type": "turn_ended", "turn": _turn_view(obj(params.get("turn")))}
        case "item/completed" if message := _message(obj(params.get("item"))):
            return {"type": "message_completed", "turn_id": str(params.get("turnId")), "message": message}
        case "thread/closed" | "thread/archived":
            return {"type": "thread_closed"}
    return None
