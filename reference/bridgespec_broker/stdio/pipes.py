"""Lines over a pair of pipes, without ever blocking the event loop."""

import asyncio
import os
import socket
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

from bridgespec_broker.errors import warn

# Far above a history full of images; a longer line is dropped rather than held in memory.
MAX_LINE_BYTES = 256 << 20
# A neighbour that has this much left to read makes the other one wait.
BACKLOG_BYTES = 1 << 20
# A pipe holds no more, and asyncio's larger default costs an mmap for every read.
_CHUNK_BYTES = 1 << 16


def _can_poll(pipe: IO[bytes]) -> bool:
    return sys.platform != "win32" and stat.S_ISFIFO(os.fstat(pipe.fileno()).st_mode)


def _through_thread(
    copy: Callable[[socket.socket], object], then: Callable[[], object] = lambda: None
) -> socket.socket:
    """A socket for the loop, whose other end a thread ties to a stream that the loop cannot poll."""
    near, far = socket.socketpair()

    def run() -> None:
        with far, suppress(OSError):
            copy(far)
        then()

    threading.Thread(target=run, daemon=True).start()
    return near


class LineReader(asyncio.Protocol):
    """Calls `on_lines` with all the whole lines of each read, without their line feeds."""

    def __init__(self, name: str) -> None:
        self.on_lines: Callable[[list[bytes]], None]
        self.closed = asyncio.Event()
        self._name = name
        self._partial: list[bytes] = []
        self._partial_bytes = 0
        self._pauses = 0
        self._transport: asyncio.ReadTransport | None = None

    async def connect(self, pipe: IO[bytes]) -> None:
        def copy(far: socket.socket) -> None:
            while chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
                far.sendall(chunk)

        loop = asyncio.get_running_loop()
        if _can_poll(pipe):
            await loop.connect_read_pipe(lambda: self, pipe)
        else:
            await loop.create_connection(lambda: self, sock=_through_thread(copy))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.ReadTransport, transport)
        cast(Any, transport).max_size = _CHUNK_BYTES

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._partial_bytes:
            if self._partial_bytes + len(lines[0]) > MAX_LINE_BYTES:
                warn(f"dropped a line from the {self._name} that is longer than {MAX_LINE_BYTES >> 20} MiB")
                del lines[0]
            else:
                lines[0] = b"".join([*self._partial, lines[0]])
            self._partial, self._partial_bytes = [], 0
        if rest:
            self._partial_bytes += len(rest)
            self._partial.append(rest)
            if self._partial_bytes > MAX_LINE_BYTES:
                self._partial.clear()
        if lines:
            self.on_lines(lines)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._partial_bytes:
            self.data_received(b"\n")
        self.closed.set()

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1 and self._transport:
            self._transport.pause_reading()

    def resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0 and self._transport:
            self._transport.resume_reading()


class LineWriter(asyncio.Protocol):
    """While its neighbour lags, it pauses `source`, the reader of the other neighbour.

    Each direction thus waits only for its own receiver, as it would without a proxy, and cannot deadlock on the other.
    """

    def __init__(self, source: LineReader) -> None:
        self.closed = asyncio.Event()  # everything is written, or the neighbour is gone
        self._source = source
        self._lagging = False
        self._is_direct = True
        self._transport: asyncio.WriteTransport

    async def connect(self, pipe: IO[bytes]) -> None:
        def copy(far: socket.socket) -> None:
            with pipe:
                while chunk := far.recv(_CHUNK_BYTES):
                    while chunk:
                        chunk = chunk[os.write(pipe.fileno(), chunk) :]

        def done() -> None:
            with suppress(RuntimeError):  # the loop may be gone
                loop.call_soon_threadsafe(self.closed.set)

        loop = asyncio.get_running_loop()
        self._is_direct = _can_poll(pipe)
        if self._is_direct:
            self._transport, _ = await loop.connect_write_pipe(lambda: self, pipe)
        else:
            self._transport, _ = await loop.create_connection(lambda: self, sock=_through_thread(copy, done))
        self._transport.set_write_buffer_limits(BACKLOG_BYTES)

    def write(self, lines: list[bytes]) -> None:
        if lines and not self._transport.is_closing():
            self._transport.write(b"\n".join([*lines, b""]))

    def close(self) -> None:
        """Close once the backlog is written."""
        self._transport.close()

    def pause_writing(self) -> None:
        self._lagging = True
        self._source.pause()

    def resume_writing(self) -> None:
        if self._lagging:
            self._lagging = False
            self._source.resume()

    def connection_lost(self, exc: Exception | None) -> None:
        self.resume_writing()
        if self._is_direct:
            self.closed.set()
