"""A thread's settings, and how two sets of them compare."""

import posixpath
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import astuple

from bridgespec.trace import Json

_SANDBOX_WIDTH = {"readOnly": 0, "workspaceWrite": 1}
_FULL_ACCESS = 2
_COMPARED = ("model", "provider", "effort", "session_id", "approval")
_compared = attrgetter(*_COMPARED)


class Settings(msgspec.Struct, frozen=True, gc=False):
    """None stands for not stated."""

    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    cwd: str | None = None
    session_id: str | None = None
    sandbox: Json | None = None
    approval: Any = None
    permission_profile: Any = None
    ephemeral: bool | None = None

    def overlaid(self, other: "Settings") -> "Settings":
        if other is UNSTATED:
            return self
        return Settings(*[old if new is None else new for old, new in zip(astuple(self), astuple(other), strict=True)])

    @property
    def restricted(self) -> bool:
        return _width(self.sandbox) < _FULL_ACCESS or self.approval == "untrusted"


UNSTATED = Settings()


def same_directory(one: str, other: str) -> bool:
    return one == other or _normal(one) == _normal(other)


def first_difference(wanted: Settings, got: Settings) -> tuple[str, Any, Any] | None:
    """The first setting that both state, and state differently. A narrower sandbox does no harm."""
    for name, one, other in zip(_COMPARED, _compared(wanted), _compared(got), strict=True):
        if one != other and one is not None and other is not None:
            return name, one, other
    if wanted.cwd and got.cwd and not same_directory(wanted.cwd, got.cwd):
        return "cwd", wanted.cwd, got.cwd
    if wanted.sandbox and got.sandbox and _width(got.sandbox) > _width(wanted.sandbox):
        return "sandbox", wanted.sandbox, got.sandbox
    return None


def is_wider(child: Settings, parent: Settings) -> bool:
    if child.sandbox is None:
        return False
    if parent.approval == "untrusted" and child.approval != "untrusted" and _width(child.sandbox) > 0:
        return True
    if parent.sandbox is None or _width(parent.sandbox) == _FULL_ACCESS:
        return False
    return (
        _width(child.sandbox) > _width(parent.sandbox)
        or bool(child.sandbox.get("networkAccess") and not parent.sandbox.get("networkAccess"))
        or any(root not in _roots(parent) for root in _roots(child) if root != child.cwd)
    )


def _width(sandbox: Json | None) -> int:
    return _SANDBOX_WIDTH.get(str(sandbox and sandbox.get("type")), _FULL_ACCESS)


def _roots(settings: Settings) -> list[Any]:
    roots = settings.sandbox and settings.sandbox.get("writableRoots")
    return [settings.cwd, *(roots if isinstance(roots, list) else ())]


def _normal(path: str) -> str:
    # A trace may come from another system than the one that reads it.
    return posixpath.normpath(path.replace("\\", "/")).casefold()
