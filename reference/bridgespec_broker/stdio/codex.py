"""Between Codex's shapes and the port's. No I/O."""

from typing import Any

from bridgespec_broker.port import Json, Message, Permissions, ThreadSpec, ThreadView, TurnView
from bridgespec_broker.stdio.frames import dig, rows, text


def read_permissions(policy: Any, approval: Any, profile: Any = None) -> Permissions | None:
    """None for a sandbox that the port has no word for."""
    name = text(profile, "id")
    shared: Json = {
        "approval": approval if isinstance(approval, str) else "granular",
        "profile": None if name is None or name.startswith(":") else name,  # a built-in profile is just its sandbox
    }
    network = dig(policy, "networkAccess") is True
    match text(policy, "type"):
        case "dangerFullAccess":
            return Permissions("danger-full-access", network=True, **shared)
        case "readOnly":
            return Permissions("read-only", network=network, **shared)
        case "workspaceWrite":
            return Permissions(
                "workspace-write",
                network=network,
                writable_roots=tuple(map(str, rows(policy, "writableRoots"))),
                writable_slash_tmp=not dig(policy, "excludeSlashTmp"),
                writable_tmpdir=not dig(policy, "excludeTmpdirEnvVar"),
                **shared,
            )
    return None


def read_message(item: Any) -> Message | None:
    match item:
        case {"type": "agentMessage", "id": str(message_id), "text": str(words)}:
            return Message(message_id, words, text(item, "phase"))
    return None


def read_turn(turn: Any) -> TurnView:
    messages = tuple(filter(None, map(read_message, rows(turn, "items"))))
    return TurnView(text(turn, "id") or "", text(turn, "status") or "", messages, text(turn, "error", "message"))


def read_thread(result: Json) -> ThreadView:
    """From the result of thread/start, resume, fork or read."""
    thread = result.get("thread")

    def agreed(key: str) -> str | None:
        """These stand both in the result and in its thread; if the two differ, neither counts."""
        outer, inner = text(result, key), text(thread, key)
        return inner if outer is None else outer if inner in (None, outer) else None

    return ThreadView(
        id=text(thread, "id"),
        session_id=text(thread, "sessionId"),
        provider=agreed("modelProvider"),
        model=agreed("model"),
        effort=agreed("reasoningEffort"),
        cwd=agreed("cwd"),
        permissions=read_permissions(*map(result.get, ("sandbox", "approvalPolicy", "activePermissionProfile"))),
        active=text(thread, "status", "type") == "active",
        turns=tuple(map(read_turn, rows(thread, "turns"))),
        transcript_path=text(thread, "path"),
    )


def dynamic_tool(tool: Json) -> Json:
    return {"type": "function", **tool, "deferLoading": False}


def thread_settings(spec: ThreadSpec) -> Json:
    """For thread/start, resume and fork. Every limit is spelled out, since Codex's own config may be wider."""
    permissions = spec.permissions
    config: Json = {"model_reasoning_effort": spec.effort} if spec.effort else {}
    if permissions.sandbox == "workspace-write" and not permissions.profile:
        config["sandbox_workspace_write"] = {
            "network_access": permissions.network,
            "writable_roots": list(permissions.writable_roots),
            "exclude_slash_tmp": not permissions.writable_slash_tmp,
            "exclude_tmpdir_env_var": not permissions.writable_tmpdir,
        }
    return {
        "model": spec.model,
        "modelProvider": spec.provider,
        "cwd": spec.cwd,
        "approvalPolicy": permissions.approval,
        **({"permissions": permissions.profile} if permissions.profile else {"sandbox": permissions.sandbox}),
        "config": config,
    }


def turn_settings(spec: ThreadSpec) -> Json:
    """Sent with every turn, since the parent's permissions may have narrowed since the thread was loaded."""
    permissions = spec.permissions
    settings = {"model": spec.model, "effort": spec.effort, "approvalPolicy": permissions.approval}
    if permissions.profile:
        return {**settings, "permissions": permissions.profile}
    policy: Json = {"type": "dangerFullAccess"}
    if permissions.sandbox == "read-only":
        policy = {"type": "readOnly", "networkAccess": permissions.network}
    elif permissions.sandbox == "workspace-write":
        policy = {
            "type": "workspaceWrite",
            "networkAccess": permissions.network,
            "writableRoots": list(permissions.writable_roots),
            "excludeSlashTmp": not permissions.writable_slash_tmp,
            "excludeTmpdirEnvVar": not permissions.writable_tmpdir,
        }
    return {**settings, "sandboxPolicy": policy}
