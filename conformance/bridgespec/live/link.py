"""What a session needs of a binding."""

from typing import Literal, Protocol

Side = Literal["desktop", "engine"]


class Listener(Protocol):
    def arrived(self, to: Side, line: bytes) -> None:
        """One line from the bridge, without its newline."""

    def lost(self, why: str) -> None:
        """The target has gone."""


class Link(Protocol):
    """A target that can be started, written to from both sides, and stopped."""

    @property
    def stderr(self) -> str: ...

    async def start(self, listener: Listener) -> None:
        """Raises NoVerdictError if the target cannot be started."""

    def write(self, source: Side, data: bytes) -> None: ...

    def why_not_up(self) -> str | None:
        """The likely cause, if the handshake has not reached the engine."""

    async def stop(self, grace: float) -> None:
        """Ask it to exit, wait `grace` seconds at most, then kill whatever is left. It can be started again."""
