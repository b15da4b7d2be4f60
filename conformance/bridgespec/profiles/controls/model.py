"""What the checker keeps for each thread and each control.

A bridge learns of a change some time after the engine tells it. So a result may show any value that held from the
last frame that the bridge had passed on when it was asked, up to its answer.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from bridgespec.judge.frames.reading import obj
from bridgespec.judge.model import NEVER, RECENT, Parent
from bridgespec.profiles._methods import MethodCall
from bridgespec.trace import Json
from bridgespec_spec.files import data

TABLES = data("profiles/controls.yaml")
T = TypeVar("T")
#: Far more changes than fit between a request and its answer.
_MOST_CHANGES = 256


class Timeline(Generic[T]):
    def __init__(self, first: T) -> None:
        self._changes = deque([(0, first)], maxlen=_MOST_CHANGES)

    @property
    def latest(self) -> T:
        return self._changes[-1][1]

    def set(self, at: int, value: T) -> None:
        self._changes.append((at, value))

    def after(self, at: int) -> list[T]:
        return [value for changed_at, value in self._changes if changed_at > at]

    def since(self, at: int) -> list[T]:
        """The value that held at `at`, and all later ones."""
        return [value for _, value in self._changes][-1 - len(self.after(at)) :]


@dataclass(slots=True, eq=False)
class Write:
    """The bridge's request to change something."""

    view: View
    at: int
    outcome: Literal["pending", "accepted", "refused", "uncertain"] = "pending"
    #: Until when the engine's announcement of the change is to be waited for.
    patience_ms: float = 0


@dataclass(slots=True, eq=False)
class Attempt:
    write: Write
    #: The keys of the requests that it may serve, until a result tells.
    keys: set[str]
    resolution: Timeline[str] = field(default_factory=lambda: Timeline("pending"))
    shown_at: int = NEVER
    turn_id: str | None = None
    item_id: str | None = None

    @property
    def stands(self) -> bool:
        return self.write.outcome in ("pending", "accepted")


@dataclass(slots=True, eq=False)
class View:
    """A thread, from when the desktop opens it until it is closed."""

    parent: Parent
    #: It had a life before this view, which the bridge may know of.
    resumed: bool
    #: The desktop has unsubscribed, so the bridge may or may not have stopped listening.
    unsure: bool = False
    #: The engine's frames that the bridge has yet to pass on, and the position of the last that it has.
    unshown: deque[tuple[str, int]] = field(default_factory=deque)
    known: int = 0
    #: The bridge has sent or passed on a `turn/start` since the last turn ended.
    prompted: bool = False
    next: Timeline[Json] = field(default_factory=lambda: Timeline({}))
    announced_at: int = 0
    current: Timeline[Json | None] = field(default_factory=lambda: Timeline(None))
    turn_id: str | None = None
    token_usage: Timeline[Json | None] = field(default_factory=lambda: Timeline(None))
    attempts: deque[Attempt] = field(default_factory=lambda: deque(maxlen=RECENT))


@dataclass(frozen=True, slots=True)
class Reading:
    """One of the bridge's own questions to the engine. `result` is None after an error."""

    method: str
    params: Json
    result: Json | None


@dataclass(slots=True, eq=False)
class Control:
    call: MethodCall
    view: View | None
    #: The view's `known` when it was asked.
    known: int
    valid: bool
    #: It names a thread that no control may reach.
    out_of_reach: bool
    #: The engine's methods that it calls for, and that the bridge has not yet asked.
    needs: set[str] = field(default_factory=set)
    #: What the bridge asked the engine while it was pending, and what the engine answered.
    asked: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    write: Write | None = None

    @property
    def data(self) -> Any:
        return obj(self.call.result).get("data")

    @property
    def degraded(self) -> bool:
        return bool(obj(self.call.result).get("degradations"))

    def results_of(self, method: str) -> list[Json]:
        return [reading.result for reading in self.readings if reading.method == method and reading.result is not None]
