"""The runner's side of each optional profile: a module or package of its name, with `CHECKERS`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from bridgespec.errors import InputError

if TYPE_CHECKING:
    from bridgespec.judge.checker import ProfileChecker
    from bridgespec.judge.ledger import Ledger


#: What shows in a recording that the bridge had a profile on. Inside a text, the quotes would be escaped.
SIGNS = {
    b'"conductor_create"': "tasks",
    b'"subagent_fork"': "lineage",
    b'"controls/': "controls",
    b'"aicli-public-summary:': "summaries",
}


def optional_profiles() -> list[str]:
    return [module.name for module in iter_modules(__path__) if module.name[0] != "_"]


def check_names(profiles: Iterable[str]) -> None:
    known = ["core", *optional_profiles()]
    if unknown := set(profiles) - set(known):
        raise InputError(f"there is no profile {min(unknown)!r}; choose from {', '.join(known)}")


def placeholders_of(profile: str) -> list[str]:
    """What a target has to be told, such as a file that the profile's steps write."""
    known = profile in optional_profiles()
    return getattr(import_module(f"{__name__}.{profile}"), "PLACEHOLDERS", []) if known else []


def checkers_of(profiles: Iterable[str]) -> list[Callable[[Ledger], ProfileChecker]]:
    known = optional_profiles()
    return [make for name in profiles if name in known for make in import_module(f"{__name__}.{name}").CHECKERS]
