"""A ledger's checkers, sorted by the events that each cares about."""

from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from bridgespec.judge.checker import Checker, ProfileChecker
from bridgespec.trace import Record

_Arguments = ParamSpec("_Arguments")
_Handler = TypeVar("_Handler")
_Result = TypeVar("_Result")
_Wanted = TypeVar("_Wanted", bound=Checker)


class _ByKind(dict[str, list[_Handler]]):
    """For each kind of call or command, the methods that are not marked for `only` others."""

    def __init__(self, handlers: list[_Handler]) -> None:
        self._handlers = [(tell, getattr(tell, "kinds", None)) for tell in handlers]

    def __missing__(self, kind: str) -> list[_Handler]:
        return self.setdefault(kind, [tell for tell, kinds in self._handlers if kinds is None or kind in kinds])


class Audience:
    """For each event, the methods that override it. Most checkers leave most events alone."""

    def __init__(self, checkers: Sequence[Checker]) -> None:
        self._checkers = checkers
        self.profiles = [checker for checker in checkers if isinstance(checker, ProfileChecker)]
        self._claims = [one.claims for one in self.profiles if type(one).claims is not ProfileChecker.claims]
        self.heard = {method for profile in self.profiles for method in profile.hears}
        self.opened = self._of(Checker.opened)
        self.desktop_acted = self._of(Checker.desktop_acted)
        self.called = _ByKind(self._of(Checker.called))
        self.answered = _ByKind(self._of(Checker.answered))
        self.commanded = _ByKind(self._of(Checker.commanded))
        self.concluded = _ByKind(self._of(Checker.concluded))
        self.turn_began = self._of(Checker.turn_began)
        self.thought = self._of(Checker.thought)
        self.turn_ended = self._of(Checker.turn_ended)
        self.approval_asked = self._of(Checker.approval_asked)
        self.approval_answered = self._of(Checker.approval_answered)
        self.event_sent = self._of(Checker.event_sent)
        self.marked = self._of(Checker.marked)
        self.forget = self._of(Checker.forget)
        self.causes = _ByKind(self._of(Checker.causes))
        self.owed = self._of(Checker.owed)

    def _of(self, event: Callable[Concatenate[Checker, _Arguments], _Result]) -> list[Callable[_Arguments, _Result]]:
        name = event.__name__
        return [getattr(checker, name) for checker in self._checkers if getattr(type(checker), name) is not event]

    def claim(self, record: Record) -> bool:
        """Show a frame to every profile. True if one of them accounts for it."""
        claimed = False
        for claims in self._claims:
            claimed |= claims(record)
        return claimed

    def find(self, kind: type[_Wanted]) -> _Wanted:
        return next(checker for checker in self._checkers if isinstance(checker, kind))
