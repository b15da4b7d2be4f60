"""A child's life as a table, with no I/O. A test holds it to spec/states.yaml."""

from bridgespec_broker.port import Message

_ENDS = {
    "completed": "completed",
    "completed_silently": "completed_without_answer",
    "interrupted": "interrupted",
    "failed": "failed",
    "ended_otherwise": "unknown",
}
_AT_REST = {"turn_accepted": "running", "send_uncertain": "unconfirmed"}

# state -> trigger -> next state. A trigger that a state does not list leaves it as it is.
TRANSITIONS: dict[str, dict[str, str]] = {
    "not_loaded": {"found_no_turn": "idle", "found_cut_off": "suspended", "turn_accepted": "running", **_ENDS},
    "idle": _AT_REST,
    "running": {
        "asked": "waiting_for_parent",
        "interrupt_accepted": "stopping",
        "stop_timed_out": "stop_unconfirmed",
        **_ENDS,
    },
    "waiting_for_parent": {
        "question_closed": "running",
        "interrupt_accepted": "stopping",
        "stop_timed_out": "stop_unconfirmed",
        **_ENDS,
    },
    "stopping": {"stop_timed_out": "stop_unconfirmed", **_ENDS},
    "stop_unconfirmed": _ENDS,
    "unconfirmed": {"found_no_turn": "idle", "found_cut_off": "suspended", "turn_accepted": "running", **_ENDS},
    "suspended": {**_AT_REST, **_ENDS},
    **dict.fromkeys(_ENDS.values(), _AT_REST),
}


def advance(state: str, trigger: str) -> str:
    """A state outside the table is a status that the host made up, and counts as ended."""
    return TRANSITIONS.get(state, _AT_REST).get(trigger, state)


def end(state: str, status: str, answer: Message | None) -> str:
    """The state of a turn that the host ended with this status. No status but `completed` is a success."""
    if status == "completed":
        return advance(state, "completed" if answer else "completed_silently")
    if status in ("interrupted", "failed"):
        return advance(state, status)
    return status if status and status not in TRANSITIONS else advance(state, "ended_otherwise")


def better_answer(so_far: Message | None, message: Message) -> Message:
    """The answer is the last `final_answer` message, or failing that the last message."""
    if so_far and so_far.phase == "final_answer" and message.phase != "final_answer":
        return so_far
    return message
