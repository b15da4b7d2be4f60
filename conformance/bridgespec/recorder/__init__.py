"""`bridgespec record`: stand in for a bridge, and write down both of its pipes."""

from bridgespec.trace import Json

#: Stands in the header as `scrubber`, and rises when the allow-lists come to keep more of what a rule compares.
SCRUBBER = 2
PLACEHOLDER_START = "[text:"


def may_be_scrubbed(header: Json) -> bool:
    """A header without `kept` leaves it open, unless the runner made the trace: there a placeholder is real text."""
    return bool(header.get("kept", "everything" if header.get("staged") is True else None) != "everything")


def profiles_hidden_in(header: Json) -> list[str]:
    """Those that this recording cannot show, since what they compare was scrubbed out of it."""
    return ["controls"] if header.get("kept", "everything") != "everything" and "scrubber" not in header else []
