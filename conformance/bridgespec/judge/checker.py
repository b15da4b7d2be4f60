"""The vocabulary of events. A checker overrides those that its rules are about, and knows of no binding."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from bridgespec.judge.model import (
    Approval,
    Call,
    CallKind,
    Cause,
    Child,
    Command,
    CommandKind,
    Debt,
    DesktopAction,
    Parent,
    Thread,
    Turn,
)
from bridgespec.trace import Json, Record

if TYPE_CHECKING:
    from bridgespec.judge.ledger import Ledger


_Handler = TypeVar("_Handler", bound=Callable[..., object])


def only(*kinds: CallKind | CommandKind) -> Callable[[_Handler], _Handler]:
    """For an event about a call or a command: tell this method of these kinds alone."""

    def mark(handler: _Handler) -> _Handler:
        vars(handler)["kinds"] = kinds
        return handler

    return mark


class Checker:
    """Each event comes after the ledger has taken it in."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.saw, self.expect, self.fail = ledger.verdicts.saw, ledger.verdicts.expect, ledger.verdicts.fail
        self.agree, self.follows = ledger.verdicts.agree, ledger.verdicts.follows

    def opened(self, parent: Parent, offered: list[Json] | None) -> None:
        """The desktop opened a thread. `offered` holds the tools that the bridge added, if the thread is new."""

    def desktop_acted(self, parent: Parent, action: DesktopAction) -> None:
        """The engine accepted something that the desktop asked."""

    def called(self, call: Call) -> None: ...

    def answered(self, call: Call) -> None: ...

    def commanded(self, command: Command) -> None: ...

    def concluded(self, command: Command) -> None: ...

    def turn_began(self, turn: Turn) -> None: ...

    def thought(self, child: Child, text: str) -> None: ...

    def turn_ended(self, turn: Turn) -> None: ...

    def approval_asked(self, approval: Approval) -> None: ...

    def approval_answered(self, approval: Approval, granted: bool) -> None: ...

    def event_sent(self, command: Command, child: Child, event: Json) -> None:
        """An event about one of the parent's own children, taken out of its wrapper."""

    def marked(self, mark: str, detail: Json) -> None:
        """Something beside the pipes, such as `restart`."""

    def forget(self, thread: Thread) -> None:
        """Drop what is kept for a thread that has long been idle."""

    def causes(self, call: Call) -> Iterable[Cause]:
        """Grounds on which the bridge may or must refuse the call, given all that has happened since it was made."""
        return ()

    def owed(self, parent: Parent) -> Iterable[Debt]:
        """What the bridge still has to send for this family."""
        return ()


class ProfileChecker(Checker):
    """A profile's checker, which may also take frames out of the core's sight."""

    #: Its tools: their calls arrive with the kind `profile`, and so do the threads that they start.
    tools: frozenset[str] = frozenset()
    #: The rule that a bridge breaks by leaving such a call to the desktop.
    tools_rule = "CALL-2"
    #: The kinds of event that it judges itself. The core still judges the wakes that follow them.
    events: frozenset[str] = frozenset()
    #: The engine's notifications that `claims` reads. In a recording, others and their copies may pass it by.
    hears: frozenset[str] = frozenset()

    def claims(self, record: Record) -> bool:
        """Sees each frame first. True if the profile accounts for it, so that the core must not judge it."""
        return False

    def restored(self, thread_id: str | None, sent: Json, got: Json) -> Json:
        """A response that the bridge changed on its way, without the changes that the profile accounts for."""
        return got
