"""The runner's side of each optional profile: a package of its name, with `CHECKERS`.

Its module `steps`, if it has one, holds `STEPS` and `PLACEHOLDERS`. `check` does without it, and starts sooner.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType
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


@cache
def optional_profiles() -> tuple[str, ...]:
    return tuple(module.name for module in iter_modules(__path__) if module.name[0] != "_")


def check_names(profiles: Iterable[str]) -> None:
    known = ["core", *optional_profiles()]
    if unknown := set(profiles) - set(known):
        raise InputError(f"there is no profile {min(unknown)!r}; choose from {', '.join(known)}")


def placeholders_of(profile: str) -> list[str]:
    """What a target has to be told, such as a file that the profile's steps write."""
    return getattr(_steps_module(profile), "PLACEHOLDERS", [])


def steps_of(profile: str) -> dict[str, Callable[..., Awaitable[None]]]:
    return getattr(_steps_module(profile), "STEPS", {})


@cache
def _steps_module(profile: str) -> ModuleType | None:
    name = f"{__name__}.{profile}.steps"
    return import_module(name) if profile in optional_profiles() and find_spec(name) else None


def checkers_of(profiles: Iterable[str]) -> list[Callable[[Ledger], ProfileChecker]]:
    known = optional_profiles()
    return [make for name in profiles if name in known for make in import_module(f"{__name__}.{name}").CHECKERS]
