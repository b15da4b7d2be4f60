"""What a call asks for, read from its arguments alone."""

from typing import cast

from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL, Call, CallKind
from bridgespec_spec import call_faults, default, protected_roles

_ACTIONS = ("list", "status", "wait", "stop")


def classify(call: Call) -> None:
    arguments = call.arguments = call.raw_arguments if isinstance(call.raw_arguments, dict) else {}
    message = arguments.get("message")
    call.text = message if isinstance(message, str) else None
    if call.kind == "profile":
        return
    call.faults = call_faults(call.tool, call.raw_arguments)
    if call.tool == CONTROL_TOOL:
        call.kind = cast(CallKind, arguments["action"]) if arguments.get("action") in _ACTIONS else "invalid"
    elif call.tool != CHILD_TOOL:
        call.kind = "question" if arguments.get("request_reply") is True else "progress"
    elif str(arguments.get("agent_type")) in protected_roles():
        call.kind = "judge"
    elif arguments.get("thread_id") in (None, ""):
        call.kind = "create"
    else:
        call.kind = "send" if arguments.get("reply_to") in (None, "") else "answer"


def wait_ms(call: Call) -> float:
    """How long the call asks to wait for a change."""
    name = "timeout_ms" if call.tool == CONTROL_TOOL else "wait_ms"
    asked = call.arguments.get(name)
    return asked if isinstance(asked, int | float) else cast(float, default(call.tool, name))
