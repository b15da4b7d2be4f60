"""The broker's own errors: a refusal is for the model, a start-up error for the person."""

import sys
from typing import Any


class Refusal(Exception):
    """A tool call is answered with `success: false`. `hint` and `extra` never hold text from the request."""

    def __init__(self, code: str, hint: str = "", **extra: Any) -> None:
        super().__init__(code)
        self.code = code
        self.hint = hint
        self.extra = extra


class StartupError(Exception):
    """The broker cannot run as asked; the message says why and what to do."""


def warn(message: str) -> None:
    print(f"bridgespec-broker: {message}", file=sys.stderr, flush=True)


def warn_of_fault(error: BaseException) -> None:
    """Name the exception and its place. Its text stays out of the log, since it may quote a conversation."""
    import traceback

    places = traceback.extract_tb(error.__traceback__)
    place = f" at {places[-1].filename}:{places[-1].lineno}" if places else ""
    warn(f"internal fault: {type(error).__name__}{place}")


def log_fault(_loop: object, context: dict[str, Any]) -> None:
    """The event loop's exception handler."""
    error = context.get("exception")
    if error and not isinstance(error, OSError):  # a broken pipe is how a neighbour leaves
        warn_of_fault(error)
