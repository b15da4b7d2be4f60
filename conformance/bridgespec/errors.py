"""The two ways a command ends without a verdict: the user's input, or the target's absence."""


class BridgespecError(Exception):
    """Shown as one message with no traceback; the process exits with `status`."""

    status: int


class InputError(BridgespecError):
    """Wrong usage or an unreadable input. The message names the file, the place and the cause."""

    status = 2


class NoVerdictError(BridgespecError):
    """The target never came up or went silent altogether, so nothing can be said about it."""

    status = 3
