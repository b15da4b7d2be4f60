"""The profile's own steps: what the engine says of its catalog and account, and a desktop that skips the controls."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bridgespec.engine.methods import RefusalError, Request
from bridgespec.judge.frames.reading import obj
from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.profiles._steps import refuse, require_alone
from bridgespec.trace import Json


async def engine_gives(cast: Cast, given: Any) -> None:
    """By method, a list of results. The cursor "N" gets the one at index N, and a cursor past the end an error."""
    if not isinstance(given, dict) or not all(isinstance(pages, list) for pages in given.values()):
        refuse(cast, "engine_gives maps each method to a list of results")
    for method, pages in given.items():
        _replace(cast, method, partial(_page, cast.value(pages)))


async def endless_pages(cast: Cast, method: Any) -> None:
    _replace(cast, str(method), lambda request: {"data": [], "nextCursor": str(_index(request) + 1)})


async def desktop_answers(cast: Cast, result: Any) -> None:
    """Respond to the latest of the engine's requests that reached the desktop."""
    frames = (obj(record.frame) for record in reversed(cast.scope.records) if record.to == "desktop")
    request = next((frame for frame in frames if "id" in frame and "method" in frame), None)
    if request is None:
        raise ImpossibleStepError("the desktop has no request to answer")
    cast.session.send("desktop", {"id": request["id"], "result": cast.value(result)}, cast.scope)


def _replace(cast: Cast, method: str, answer: Callable[[Request], Json]) -> None:
    require_alone(cast, "the whole engine")
    cast.engine.methods.by_name[method] = answer


def _page(pages: list[Json], request: Request) -> Json:
    if _index(request) >= len(pages):
        raise RefusalError("the engine does not know")
    return pages[_index(request)]


def _index(request: Request) -> int:
    return int(request.params.get("cursor") or 0)


STEPS = {"engine_gives": engine_gives, "endless_pages": endless_pages, "desktop_answers": desktop_answers}
