"""What a session needs of a binding."""

from collections.abc import Callable
from typing import Literal, Protocol

from bridgespec.trace import Json

Side = Literal["desktop", "engine"]


class Listener(Protocol):
    def arrived(self, to: Side, line: bytes, detail: Json | None = None) -> None:
        """One line from the bridge, without its newline. `detail` is the HTTP message that it stands for."""

    def annotate(self, detail: Json) -> None:
        """The HTTP message that the line being written has become."""

    def progressed(self) -> None:
        """The target has taken a call. Those queued behind it are waiting their turn, not being ignored."""

    def crashed(self, error: Exception) -> None:
        """The runner itself has failed."""

    def lost(self, why: str) -> None:
        """The target has gone."""


class Link(Protocol):
    """A target that can be started, written to from both sides, and stopped."""

    @property
    def stderr(self) -> str: ...

    async def start(self, listener: Listener) -> None:
        """Raises NoVerdictError if the target cannot be started."""

    def write(self, source: Side, data: bytes) -> None: ...

    async def let_work(self, done: Callable[[], object], most: float) -> None:
        """Wait until `done`, for as long as the target can be seen to be at work, and `most` seconds at most."""

    def why_not_up(self) -> str | None:
        """The likely cause, if the handshake or a probe has not come through."""

    async def stop(self, grace: float) -> None:
        """Ask it to exit, wait `grace` seconds at most, then kill whatever is left. It can be started again."""
