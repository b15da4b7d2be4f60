"""Steps that act on a pipe itself: raw lines, split writes, and a neighbour that goes away."""

import asyncio
import time

from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.live.link import Side
from bridgespec.live.stdio import StdioLink
from bridgespec.scenarios.format import Wire
from bridgespec.trace import dump_json

#: Long enough for a reader to take each piece by itself.
_BETWEEN_PIECES = 0.002
_MOST_PIECES = 40
#: No event tells when a process that is not our own child has gone.
_CENSUS_EVERY = 0.02


def stdio_of(cast: Cast) -> StdioLink:
    if not isinstance(cast.session.link, StdioLink):
        raise ImpossibleStepError("it needs the stdio binding")
    return cast.session.link


async def put(cast: Cast, source: Side, action: Wire) -> None:
    if action.notifies:
        frame = {"method": action.notifies.method, "params": cast.value(action.notifies.params)}
        if not action.split:
            cast.session.send(source, frame, cast.scope)
            return
        line = dump_json(frame)
    else:
        line = str(cast.value(action.writes)).encode(errors="surrogateescape")
    link = stdio_of(cast)
    cast.session.note_line(source, line, cast.scope)
    # Cut inside characters, where a decoder that works read by read goes wrong.
    cuts = [index for index, byte in enumerate(line) if 0x80 <= byte < 0xC0][:_MOST_PIECES] if action.split else []
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        link.write(source, line[start:end] + (b"\n" if end is None else b""))
        if end is not None:
            await asyncio.sleep(_BETWEEN_PIECES)
    if cuts:
        await cast.settle()
        cast.session.observe(cast.scope, "WIRE-4")


async def leave(cast: Cast, who: Side, status: int) -> None:
    link, session = stdio_of(cast), cast.session
    rule = "WIRE-6" if who == "desktop" else "WIRE-7"
    link.process.take_census()
    session.expects_exit = True
    session.mark("desktop_closed" if who == "desktop" else "engine_exited")
    if who == "desktop":
        link.close_desktop()
    else:
        link.exit_engine(status)
    # No probe can tell a slow exit from none, so this deadline is a generous one.
    deadline = time.monotonic() + 2 * session.timeout
    while link.process.survivors() and time.monotonic() < deadline:
        await asyncio.sleep(_CENSUS_EVERY)
    await session.let_work(lambda: not link.process.survivors())
    if left := link.process.survivors():
        cast.fail(
            f"no process left once the {who} has gone",
            f"still running after {2 * session.timeout:g} s: {', '.join(left)}",
            rule,
        )
    session.observe(cast.scope, rule)
