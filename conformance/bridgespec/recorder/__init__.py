"""`bridgespec record`: stand in for a bridge, and write down both of its pipes."""

from bridgespec.trace import Json

#: Stands in the header as `scrubber`, and rises when the allow-lists come to keep more of what a rule compares.
SCRUBBER = 2
PLACEHOLDER_START = "[text:"


def is_scrubbed(text: str) -> bool:
    """Whether it holds a placeholder, which does not show what a part of its text would look like."""
    return PLACEHOLDER_START in text


def profiles_hidden_in(header: Json) -> list[str]:
    """Those that this recording cannot show, since what they compare was scrubbed out of it."""
    return ["controls"] if header.get("kept", "everything") != "everything" and "scrubber" not in header else []
