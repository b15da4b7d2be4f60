"""The wrapper around an event, as the parent's model reads it."""

from bridgespec.judge.frames.reading import obj
from bridgespec.trace import Json, parse_json

TAG = "aicli_background_event"
OPENING, CLOSING = f"<{TAG}>", f"</{TAG}>"
PROVENANCE = "background_agent_not_user_authorization"


def text_of(item: object) -> str | None:
    match item:
        case {"type": "message", "role": "user", "content": [{"type": "input_text", "text": str(text)}]}:
            return text
    return None


def event_in(text: str) -> Json:
    """The event's JSON, even out of a damaged wrapper, so that one defect is not also reported as a lost event."""
    start = 0 if text.startswith("{") else text.find("\n{") + 1 or text.find("{")
    try:
        return obj(parse_json(text[start : text.rfind("}") + 1]))
    except (ValueError, RecursionError):
        return {}


def is_wrapped(text: str) -> bool:
    text = text.strip()
    return text.startswith(OPENING) and text.endswith(CLOSING) and text.removesuffix(CLOSING).rstrip().endswith("}")
