"""The profile's tables, and how its texts are cut to length."""

from bridgespec_spec import schema
from bridgespec_spec.files import data

TABLES = data("profiles/tasks.yaml")
LIMITS: dict[str, int] = TABLES["limits"]
DETAIL_LENGTH: int = schema("tasks/defs")["$defs"]["detail"]["maxLength"]
PREVIEW_LENGTH: int = schema("tasks/cards")["$defs"]["completion"]["properties"]["preview"]["maxLength"]


class PreparationError(Exception):
    """The task is kept, as failed. The text is stored, so it holds nothing of the request or of git's output."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(f"{code}: {cause}")


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut(text: str, most: int) -> str:
    """At most `most` UTF-16 units, the mark included. Half a pair is dropped."""
    if units(text) <= most:
        return text
    return text.encode("utf-16-le", "surrogatepass")[: 2 * most - 2].decode("utf-16-le", "ignore") + "…"
