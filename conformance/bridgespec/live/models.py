"""Steps in which a parent's or a child's model acts."""

from typing import Any

from bridgespec.engine.state import SimThread, new_id, now_ms
from bridgespec.judge.model import CHILD_TOOL, PARENT_TOOL, Call, Child
from bridgespec.live import desktop
from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.scenarios.format import ModelAction, Rpc
from bridgespec.trace import Json
from bridgespec_spec import protected_roles

_ORDINARY = {"agent_type": "openai_child", "model": "gpt-5.6-luna", "reasoning_effort": "high"}
_COMMAND = {"command": "touch made.txt", "cwd": "/"}
#: The least that each request to the user holds, beside its thread and turn.
_USER_REQUESTS: dict[str, Json] = {
    "item/commandExecution/requestApproval": {**_COMMAND, "availableDecisions": ["accept", "cancel"]},
    "item/permissions/requestApproval": {"cwd": "/", "permissions": {"network": {"enabled": True}}},
    "item/tool/requestUserInput": {
        "isBlocking": True,
        "questions": [{"id": "go", "header": "Go", "question": "Go on?"}],
    },
    "mcpServer/elicitation/request": {
        "serverName": "forms",
        "mode": "form",
        "message": "Go on?",
        "requestedSchema": {"type": "object", "properties": {}},
    },
}
#: The same for the older requests, which name their thread as `conversationId`, and no turn.
_LEGACY_REQUESTS: dict[str, Json] = {
    "execCommandApproval": {"command": ["touch", "made.txt"], "cwd": "/", "parsedCmd": []},
    "applyPatchApproval": {"fileChanges": {"/made.txt": {"type": "add", "content": ""}}},
}


async def make_ready(cast: Cast, action: ModelAction, *, speak_only_if_awake: bool) -> None:
    """A parent acts only in a turn, so the desktop resumes and prompts it if nothing else has."""
    thread = cast.thread(action.who)
    if (
        not action.late
        and not speak_only_if_awake
        and (action.verb not in ("ends", "finishes") or not thread.active_turn)
    ):
        await desktop.bring_into_turn(cast, thread)


def act(cast: Cast, action: ModelAction, *, is_parent: bool) -> Call | None:
    thread, turns, verb = cast.thread(action.who, is_parent=is_parent), cast.engine.turns, action.verb
    if not action.late and not (thread.active_turn and thread.active_turn.started):
        raise ImpossibleStepError(f"the {'parent' if is_parent else 'child'} has no running turn to act in")
    if verb in ("says", "finishes"):
        message_id = _message_id(cast, action)
        phase = "final_answer" if verb == "finishes" and "phase" not in action.model_fields_set else action.phase
        turns.say(thread, str(cast.text(getattr(action, verb))), phase, message_id)
    match verb:
        case "says":
            pass
        case "finishes" | "ends":
            turns.end(thread, action.ends or "completed")
        case "fails":
            turns.end(thread, "failed", action.fails)
        case "retries":
            turns.report_error(thread, action.retries, will_retry=True)
        case "thinks":
            turns.think(thread, str(cast.text(action.thinks)))
        case "requests":
            request = action.requests if isinstance(action.requests, Rpc) else Rpc(method=action.requests)
            turns.ask(thread, request.method, _usual_params(cast, thread, request.method) | cast.fields(request.params))
        case _:
            return _call(cast, thread, action)
    return None


def _usual_params(cast: Cast, thread: SimThread, method: str) -> Json:
    if method in _LEGACY_REQUESTS:
        return {"conversationId": thread.id, "callId": cast.new_call_id(), **_LEGACY_REQUESTS[method]}
    return {"itemId": cast.new_call_id(), "startedAtMs": now_ms(), **_USER_REQUESTS.get(method, {})}


def _message_id(cast: Cast, action: ModelAction) -> str:
    if action.message_id and not action.message_id.startswith("$"):
        return action.message_id
    message_id = f"msg_{new_id()[-12:]}"
    if action.message_id:
        cast.variables[action.message_id] = message_id
    return message_id


def _call(cast: Cast, thread: SimThread, action: ModelAction) -> Call | None:
    tool, arguments = _tool_and_arguments(cast, action)
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if name not in action.omit}
        cast.text({"$literal": arguments.get("message")})
    call_id = cast.value(action.call_id) if action.call_id is not None else cast.new_call_id()
    params = {"callId": call_id, "namespace": action.namespace, "tool": tool, "arguments": arguments}
    if action.turn_id:
        params["turnId"] = cast.value(action.turn_id)
    key = cast.engine.turns.call(thread, params)
    asked, _ = cast.session.judge.lift.engine_asks.get(key, (None, None))
    if isinstance(asked, Call):
        cast.calls.append(asked)
        if asked.kind == "profile":  # its checker knows which argument is the message
            cast.text({"$literal": asked.text})
        return asked
    if not thread.subscribed:
        raise ImpossibleStepError("the engine withholds the call, since nobody is subscribed to the thread")
    return None


def _tool_and_arguments(cast: Cast, action: ModelAction) -> tuple[str, Any]:
    verb = action.verb
    if action.calls:
        return action.calls.tool, cast.value(action.calls.arguments)
    if verb == "creates":
        task = f"Work on the part called {str(action.creates).removeprefix('$')}, number {len(cast.calls) + 1}."
        return CHILD_TOOL, _with_defaults(cast, {"message": task, "wait_ms": 0})
    arguments = cast.value(getattr(action, verb))
    if verb in ("reports", "asks"):
        return PARENT_TOOL, {"message": arguments} | ({"request_reply": True} if verb == "asks" else {})
    return verb, _with_defaults(cast, arguments) if verb == CHILD_TOOL and isinstance(arguments, dict) else arguments


def _with_defaults(cast: Cast, given: Json) -> Json:
    """A follow-up repeats its child's identity, and a protected call takes its role's."""
    defaults = _ORDINARY | {"task_name": f"task_{len(cast.calls) + 1}", "message": "Carry on with the agreed work."}
    child = cast.ledger.threads.get(str(given.get("thread_id")))
    if role := protected_roles().get(str(given.get("agent_type"))):
        defaults |= {"model": role.model, "reasoning_effort": role.effort}
    elif isinstance(child, Child) and child.origin:
        defaults |= {name: child.origin.arguments.get(name, "") for name in ("model", "reasoning_effort", "task_name")}
    return defaults | given
