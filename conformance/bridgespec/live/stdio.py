"""The stdio binding: the runner holds the target's own pipes, and those of the engine that the target launches."""

import asyncio
import secrets
import sys
from collections.abc import Callable
from functools import partial
from typing import cast

from bridgespec.live import engine_stub
from bridgespec.live.launcher import write_launcher
from bridgespec.live.link import Listener, Side
from bridgespec.live.process import TargetProcess
from bridgespec.live.target import Scratch, Target
from bridgespec.recording import MAX_LINE_BYTES

#: Frames in one write at most, so that the target has work while the runner makes more.
_BATCH = 64


class _Lines:
    def __init__(self, on_line: Callable[[bytes], None], on_overflow: Callable[[str], None]) -> None:
        self._on_line, self._on_overflow = on_line, on_overflow
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished:
            lines[0] = bytes(self._unfinished + lines[0])
            self._unfinished.clear()
        self._unfinished += rest
        if len(self._unfinished) > MAX_LINE_BYTES:
            self._unfinished.clear()
            self._on_overflow(f"wrote a line of over {MAX_LINE_BYTES // 2**20} MiB")
        for line in lines:
            self._on_line(line)


class _EngineConnection(asyncio.Protocol):
    """One launch of `{engine}`. A target may make several, to ask for a version; the one that it writes to counts."""

    def __init__(self, link: "StdioLink", listener: Listener, token: bytes) -> None:
        self._link, self._listener, self._token = link, listener, token
        self._lines = _Lines(self._line, listener.lost)
        self._greeted = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._lines.feed(data)

    def _line(self, line: bytes) -> None:
        if self._greeted:
            self._link.engine = self
            self._listener.arrived("engine", line)
            return
        token, _, pid = line.partition(b" ")
        self._greeted = secrets.compare_digest(token, self._token) and not self.transport.is_closing()
        if self._greeted:
            self._link.launched(self, int(pid))
        else:
            self.transport.abort()

    def eof_received(self) -> bool:
        if not self._link.engine_ignores_eof:
            self.send(engine_stub.EXIT, b"0")
        return self._greeted

    def send(self, channel: bytes, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(channel + len(data).to_bytes(4) + data)


class StdioLink:
    def __init__(self, target: Target, scratch: Scratch) -> None:
        self._target, self._scratch = target, scratch
        self._connections: list[_EngineConnection] = []
        self._server: asyncio.Server | None = None
        self._unsent: dict[Side, list[bytes]] = {"desktop": [], "engine": []}
        self.process = TargetProcess(lambda data: None, lambda why: None)
        self.engine: _EngineConnection | None = None
        self.engine_ignores_eof = False

    @property
    def stderr(self) -> str:
        return self.process.stderr

    async def start(self, listener: Listener) -> None:
        token = secrets.token_hex(16)
        connect = partial(_EngineConnection, self, listener, token.encode())
        self._server = await asyncio.get_running_loop().create_server(connect, "127.0.0.1", 0)
        port = self._server.sockets[0].getsockname()[1]
        stub = [sys.executable, "-I", "-S", engine_stub.__file__, str(port), token]
        launch = self._target.prepare(self._scratch, engine=write_launcher(self._scratch.root, stub).as_posix())
        self.process = TargetProcess(_Lines(partial(listener.arrived, "desktop"), listener.lost).feed, listener.lost)
        await self.process.start(launch)

    def launched(self, connection: _EngineConnection, pid: int) -> None:
        self._connections.append(connection)
        self.process.adopt(pid)

    def write(self, source: Side, data: bytes) -> None:
        # One write for each pass of the loop, rather than one for each frame.
        if not self._unsent[source]:
            asyncio.get_running_loop().call_soon(self._flush, source)
        self._unsent[source].append(data)
        if len(self._unsent[source]) >= _BATCH:
            self._flush(source)

    def _flush(self, source: Side) -> None:
        data, self._unsent[source] = b"".join(self._unsent[source]), []
        if source == "desktop":
            self.process.write(data)
        elif self.engine and data:
            self.engine.send(engine_stub.STDOUT, data)

    def write_engine_stderr(self, data: bytes) -> None:
        self._flush("engine")
        if self.engine:
            self.engine.send(engine_stub.STDERR, data)

    def exit_engine(self, status: int) -> None:
        self._flush("engine")
        if self.engine:
            self.engine.send(engine_stub.EXIT, str(status).encode())

    def close_desktop(self) -> None:
        self._flush("desktop")
        self.process.close_stdin()

    async def let_work(self, done: Callable[[], object], most: float) -> None:
        await self.process.let_work(done, most)

    def why_not_up(self) -> str | None:
        if not self._connections:
            return (
                "it never launched the engine. Put {engine} where its command, environment or files name "
                "`codex app-server`, or have it run the executable in BRIDGESPEC_ENGINE"
            )
        if self.engine is None:
            return "it launched the engine, but passed no line on to it. Does it flush after each line?"
        return None

    async def stop(self, grace: float) -> None:
        try:
            await self.process.stop(grace)
        finally:
            if self._server:
                self._server.close()
            for connection in self._connections:
                connection.transport.abort()
            self._connections, self.engine = [], None
            for unsent in self._unsent.values():
                unsent.clear()
