"""One life of a target, restarts included, with the desktop and the simulated engine on its two sides."""

import asyncio
import itertools
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bridgespec.engine.server import Engine
from bridgespec.errors import NoVerdictError
from bridgespec.judge import Judge
from bridgespec.judge.frames.reading import id_of
from bridgespec.live.disk import DiskWatch
from bridgespec.live.link import Link, Side
from bridgespec.live.stdio import StdioLink
from bridgespec.live.target import Scratch, Target
from bridgespec.text import brief
from bridgespec.trace import Json, Record, dump_json, record_of_line

_HANDSHAKE = {"clientInfo": {"name": "bridgespec", "version": "1"}, "capabilities": {"experimentalApi": True}}
#: The original gives its engine two seconds to exit.
_EXIT_GRACE = 3.0
#: A working target sends next to nothing that belongs to no case.
_MOST_STRAY_LINES = 20_000
#: A long line crosses the pipes in small pieces, which takes seconds on a loaded machine; it extends the deadline.
_BYTES_PER_DEADLINE = 4 * 2**20
#: In deadlines. It must end, because a bridge can also hang in a busy loop.
_LONGEST_EXTENSION = 10


class TargetGoneError(Exception):
    """The target exited, or no longer relays anything."""


@dataclass(slots=True, eq=False)
class Scope:
    """One case's share of the trace."""

    records: list[Record] = field(default_factory=list)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    #: The bridge's responses to the desktop's requests, by id.
    replies: dict[object, Json] = field(default_factory=dict)
    #: What the desktop answers to the engine's next requests. With none left, it does not answer.
    answers: list[Json] = field(default_factory=list)
    #: Texts that must not turn up on disk.
    secrets: set[str] = field(default_factory=set)


def _link_to(target: Target, scratch: Scratch, timeout: float) -> Link:
    if target.url is None:
        return StdioLink(target, scratch)
    from bridgespec.http.link import HttpLink

    return HttpLink(target, scratch, timeout)


class Session:
    def __init__(self, target: Target, profiles: Sequence[str], timeout: float, sole: Scope | None = None) -> None:
        """With `sole`, one case has the target to itself and owns every frame."""
        self.target, self.timeout = target, timeout
        providers = [parent.provider for parent in target.parents.values()]
        self.header: Json = {"staged": True, "profiles": list(profiles), "parent_providers": providers}
        self.header |= {"binding": "http"} if target.url else {}
        self.judge = Judge(self.header)
        self.engine = Engine(lambda frame, scope: self.send("engine", frame, scope))
        self.commons = sole or Scope()
        self.scopes: list[Scope] = []
        #: Why the target can no longer be played against.
        self.gone: str | None = None
        self.silent = False
        self.expects_exit = False
        #: When the bridge last did something that a case was waiting for.
        self.progress_ms = 0.0
        self._folder = tempfile.TemporaryDirectory(prefix="bridgespec-", ignore_cleanup_errors=True)
        self.scratch = Scratch(Path(self._folder.name).resolve())
        self.scratch.create()
        self.disk = DiskWatch(self.scratch)
        self.link = _link_to(target, self.scratch, timeout)
        self._probes = Scope()
        self._positions, self._request_ids = itertools.count(1), itertools.count()
        self._began = time.monotonic()
        self._failure: Exception | None = None

    def now_ms(self) -> float:
        return (time.monotonic() - self._began) * 1000

    async def start(self) -> None:
        self.gone = None
        await self.link.start(self)
        key = self.request("initialize", _HANDSHAKE, self.commons)
        # Starting a runtime takes longer than answering a frame.
        answered = await self._in_time(lambda: key in self.commons.replies, self.commons, 2 * self.timeout)
        cause = self.link.why_not_up()
        if answered and not cause:
            self.send("desktop", {"method": "initialized"}, self.commons)
            return
        problem = self.gone or (None if answered else f"did not answer `initialize` within {2 * self.timeout:g} s")
        cause = cause or (None if self.gone else "the engine answered, but the reply was not passed on as one line")
        lines = [f"the target never came up: {'; '.join(filter(None, (problem and f'it {problem}', cause)))}"]
        if junk := next((record.raw for record in self.commons.records if record.raw), None):
            lines.append(f"it wrote {brief(junk)} to stdout, which is for frames alone")
        if self.link.stderr.strip():
            lines.append(f"its stderr:\n{self.link.stderr.rstrip()}")
        raise NoVerdictError("\n".join(lines))

    async def restart(self, *, kill: bool) -> None:
        await self.shut_down(kill=kill)
        await self.start_again()

    async def shut_down(self, *, kill: bool) -> None:
        self.look_at_disk()
        self.mark("desktop_closed")
        await self.link.stop(0 if kill else _EXIT_GRACE)

    async def start_again(self) -> None:
        self.mark("restart")
        self.engine.restart()
        try:
            await self.start()
        except NoVerdictError as error:
            self.lost(f"did not come up again ({error})")

    async def finish(self) -> None:
        """Let whatever is still on its way arrive, and judge what the target leaves on disk."""
        if not self.gone and not self.expects_exit:
            await self.probe()
        self.judge.finish()
        await self.shut_down(kill=bool(self.gone))
        self.look_at_disk()

    async def close(self) -> None:
        try:
            await self.link.stop(0)
        finally:
            # Deleting a database can take long enough to hold up every other session.
            await asyncio.to_thread(self._folder.cleanup)

    def look_at_disk(self) -> None:
        found = self.disk.find({text for scope in self.scopes for text in scope.secrets})
        for scope in self.scopes:
            for text in sorted(scope.secrets & found.keys())[:1]:
                self.observe(scope, "PRIV-3", "no message text on disk", f"{brief(text)} in {found[text]}")

    def send(self, source: Side, frame: Json, scope: Scope) -> None:
        line = dump_json(frame)
        self._take(Record(self.now_ms(), source, "bridge", frame, scope=scope))
        self.link.write(source, line + b"\n")
        if len(line) > _BYTES_PER_DEADLINE:
            allowance_ms = len(line) / _BYTES_PER_DEADLINE * self.timeout * 1000
            self.progress_ms = max(self.progress_ms, self.now_ms()) + allowance_ms

    def note_line(self, source: Side, line: bytes, scope: Scope) -> None:
        """Put a line in the trace that the caller writes in its own way."""
        record = record_of_line(self.now_ms(), source, "bridge", line)
        record.scope = scope
        if record.frame is not None and dump_json(record.frame) != line:
            record.raw = line.decode()
        self._take(record)

    def request(self, method: str, params: Any, scope: Scope, key: object = None) -> object:
        key = next(self._request_ids) if key is None else key
        scope.replies.pop(key, None)
        self.send("desktop", {"id": key, "method": method, "params": params}, scope)
        return key

    def mark(self, mark: str, detail: Json | None = None, scope: Scope | None = None) -> None:
        """Without `scope`, the mark is part of every case's trace."""
        record = Record(self.now_ms(), mark=mark, detail=detail, scope=scope or self.commons)
        self._take(record)
        for other in () if scope else self.scopes:
            if other is not self.commons:
                other.records.append(record)

    def observe(self, scope: Scope, rule: str, expected: str = "", actual: str | None = None) -> None:
        """Record what frames cannot show. Without `actual`, the rule was put to the test and held."""
        detail = {"rule": rule} if actual is None else {"rule": rule, "expected": expected, "actual": actual}
        self.mark("observed", detail, scope)

    def arrived(self, to: Side, line: bytes, detail: Json | None = None) -> None:
        try:
            if not self.gone:
                record = record_of_line(self.now_ms(), "bridge", to, line)
                record.detail = detail
                self._arrived(record)
        except Exception as error:
            self.crashed(error)

    def annotate(self, detail: Json) -> None:
        self.judge.verdicts.record.detail = detail

    def progressed(self) -> None:
        self.progress_ms = max(self.progress_ms, self.now_ms())

    def crashed(self, error: Exception) -> None:
        # The event loop would only log it, and the target would be blamed for the silence.
        self._failure = error
        self.lost("could not be followed")

    def _arrived(self, record: Record) -> None:
        record.scope = self.commons
        self._take(record)
        scope, frame = record.scope, record.frame
        if frame is not None:
            if record.to == "engine":
                command = self.judge.lift.commands.get(id_of(frame)) if "method" in frame else None
                self.engine.receive(frame, scope, command.kind if command and command.at == record.at else None)
            elif "method" not in frame:
                scope.replies[id_of(frame)] = frame
            elif "id" in frame and scope.answers:
                self.send("desktop", {"id": frame["id"], **scope.answers.pop(0)}, scope)
        scope.changed.set()
        if scope is self.commons and len(scope.records) > _MOST_STRAY_LINES and scope not in self.scopes:
            self.lost("flooded the runner with lines that nobody asked for")

    def _take(self, record: Record) -> None:
        record.at = next(self._positions)
        self.judge.read(record)
        record.scope.records.append(record)

    def lost(self, why: str) -> None:
        self.gone = self.gone or (None if self.expects_exit else why)
        for scope in (self.commons, self._probes, *self.scopes):
            scope.changed.set()

    async def until(self, done: Callable[[], object], scope: Scope, seconds: float) -> bool:
        """Wait for frames of `scope` until `done`, the time is up or the target has gone."""
        deadline = time.monotonic() + seconds
        while not done() and not self.gone and (left := deadline - time.monotonic()) > 0:
            await self.next_frame(scope, left)
        return bool(done())

    async def let_work(self, done: Callable[[], object]) -> None:
        """Before a deadline counts as missed: a target that a loaded machine is holding up gets more time."""
        await self.link.let_work(lambda: done() or self.gone, _LONGEST_EXTENSION * self.timeout)

    async def _in_time(self, done: Callable[[], object], scope: Scope, seconds: float) -> bool:
        if not await self.until(done, scope, seconds):
            await self.let_work(done)
        return bool(done())

    async def next_frame(self, scope: Scope, seconds: float) -> bool:
        """False if the time ran out first."""
        seen = len(scope.records)
        scope.changed.clear()
        timer = asyncio.get_running_loop().call_later(seconds, scope.changed.set)
        try:
            await scope.changed.wait()
        finally:
            timer.cancel()
        if self._failure:
            raise self._failure
        return len(scope.records) > seen

    async def probe(self) -> bool:
        """Whether the target still relays. Whatever it had read before the probe has had its turn by then."""
        key = self.request("account/read", {}, self._probes, f"probe-{next(self._request_ids)}")
        while (
            not await self._in_time(lambda: key in self._probes.replies, self._probes, self.timeout) and not self.gone
        ):
            if self.now_ms() - self.progress_ms > self.timeout * 1000:
                self.silent = True
                self.lost(f"went silent: {self.link.why_not_up() or 'it no longer relays even a probe'}")
        return not self.gone
