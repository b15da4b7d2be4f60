"""A target's process, with everything that it starts."""

import asyncio
import contextlib
import shutil
import time
from collections.abc import Callable
from typing import cast

import psutil

from bridgespec.errors import NoVerdictError
from bridgespec.live.target import Launch

_STDERR_KEPT = 4096
_SAMPLE_EVERY, _IDLE_SAMPLES = 0.05, 3


class TargetProcess(asyncio.SubprocessProtocol):
    def __init__(self, on_stdout: Callable[[bytes], None], on_exit: Callable[[str], None]) -> None:
        self._on_stdout, self._on_exit = on_stdout, on_exit
        self._stderr = b""
        #: The target first, so that it is killed before it can notice the others go.
        self._family: dict[psutil.Process, None] = {}
        self._transport: asyncio.SubprocessTransport | None = None
        self.exited = asyncio.Event()

    async def start(self, launch: Launch) -> None:
        program = shutil.which(launch.argv[0], path=launch.env.get("PATH")) or launch.argv[0]
        loop = asyncio.get_running_loop()
        try:
            # In a session of its own, Ctrl-C reaches the runner alone and is not taken for the target's crash.
            await loop.subprocess_exec(lambda: self, program, *launch.argv[1:], env=launch.env, start_new_session=True)
        except (OSError, ValueError) as error:
            cause = "no such program" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", error)
            raise NoVerdictError(f"cannot start the target {launch.argv[0]!r}: {cause}") from None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self.adopt(self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._on_stdout(data)
        else:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]

    def process_exited(self) -> None:
        self.exited.set()
        status = self._transport and self._transport.get_returncode()
        # Its last words on the pipes may still be unread.
        asyncio.get_running_loop().call_later(0.05, self._on_exit, f"exited with status {status}")

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    @property
    def _stdin(self) -> asyncio.WriteTransport | None:
        pipe = self._transport and self._transport.get_pipe_transport(0)
        return cast(asyncio.WriteTransport, pipe) if pipe and not pipe.is_closing() else None

    def write(self, data: bytes) -> None:
        if stdin := self._stdin:
            stdin.write(data)

    def close_stdin(self) -> None:
        if stdin := self._stdin:
            stdin.write_eof()

    def adopt(self, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            self._family[psutil.Process(pid)] = None

    def take_census(self) -> None:
        """Note the descendants now: once their parent has gone, nothing links them to it."""
        for process in [] if self.exited.is_set() else list(self._family)[:1]:
            with contextlib.suppress(psutil.Error):
                self._family |= dict.fromkeys(process.children(recursive=True))

    async def let_work(self, done: Callable[[], object], most: float) -> None:
        """Wait, `most` seconds at most, while it is working or queueing for a core. A hung bridge does neither."""
        deadline, idle_samples, spent = time.monotonic() + most, 0, None
        if not done():
            self.take_census()
        while not done() and idle_samples < _IDLE_SAMPLES and time.monotonic() < deadline:
            before, (spent, queueing) = spent, self._sample()
            working = queueing or (before is not None and spent - before > _SAMPLE_EVERY / 4)
            idle_samples = 0 if working else idle_samples + 1
            await asyncio.sleep(_SAMPLE_EVERY)

    def _sample(self) -> tuple[float, bool]:
        """The processor time that it has used, and whether any part of it wants more now."""
        spent, queueing = 0.0, False
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                spent += sum(process.cpu_times()[:2])
                # Windows calls every process running that is not suspended.
                queueing |= not psutil.WINDOWS and process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return spent, queueing

    def survivors(self) -> list[str]:
        names = []
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    names.append(f"{process.name()} (pid {process.pid})")
        return names

    async def stop(self, grace: float, *, terminate: bool = False) -> None:
        """With `terminate`, it is asked to go by a signal too: a server does not read its input."""
        if self._transport is None:
            return
        self._on_exit = lambda why: None
        try:
            self.take_census()
            if grace:
                self.close_stdin()
                if terminate and not self.exited.is_set():
                    self._transport.terminate()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.exited.wait(), grace)
                await self.let_work(self.exited.is_set, grace)
        finally:
            for process in self._family:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            await self.exited.wait()
            self._on_stdout = lambda data: None
            self._transport.close()
