"""Running a process with every byte of its stdin and stdout shown to an observer first."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

#: Is shown each chunk before it is passed on, and an empty one at the end.
Observer = Callable[[bytes], None]
_CHUNK_BYTES = 2**18
#: How long the last output of a process that has ended may take to pass.
_DRAIN_S = 5


def start(command: Sequence[str], env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)


def stand_in(process: subprocess.Popen[bytes], inward: Observer, outward: Observer) -> int:
    """Be `process` to whoever holds our stdin and stdout, and return its exit status."""
    assert process.stdin and process.stdout
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: process.terminate())
    _in_background(_pump, 0, process.stdin, inward)
    output = _in_background(_pump, process.stdout.fileno(), os.fdopen(1, "wb", closefd=False), outward)
    status = process.wait()
    # A process that it left behind may share its pipes, and ends when its input does.
    _in_background(_close, process.stdin)
    output.join(_DRAIN_S)
    return status if status >= 0 else 128 - status


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _close(pipe: IO[bytes]) -> None:
    with suppress(OSError):
        pipe.close()


def _pump(source: int, sink: IO[bytes], observe: Observer) -> None:
    # ValueError: the sink was closed from outside.
    with suppress(OSError, ValueError), sink:
        while chunk := os.read(source, _CHUNK_BYTES):
            observe(chunk)
            sink.write(chunk)
            sink.flush()
        observe(b"")
