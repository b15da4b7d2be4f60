"""How any profile's step refuses a scenario that uses it wrongly."""

from typing import NoReturn

from bridgespec.errors import InputError
from bridgespec.live.cast import Cast


def refuse(cast: Cast, cause: str) -> NoReturn:
    raise InputError(f"{cast.case.source or 'the scenario'}: {cast.case.id}: {cause}")


def require_alone(cast: Cast, changed: str) -> None:
    if not cast.case.alone:
        refuse(cast, f"this step changes {changed}, so the scenario needs `alone: true`")
