"""The recording while it is written: begun or continued, and whole after every line."""

import mmap
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from bridgespec.errors import InputError
from bridgespec.recorder.keyfile import KeyFile
from bridgespec.recorder.pipes import Observer
from bridgespec.recorder.scrub import Scrubber
from bridgespec.recorder.texts import Texts
from bridgespec.recording import MAX_LINE_BYTES, Recording, header_line
from bridgespec.text import printable
from bridgespec.trace import Json, Party, Record, dump_json, record_of_line

_TOO_LONG = f"a line is longer than {MAX_LINE_BYTES // 2**20} MiB"
_ENDINGS = {"desktop": "desktop_closed", "engine": "engine_exited"}
#: Many times what the pipes hold between a line's arrival and its relay.
_RELAYABLE_BYTES = 2**21
_encode_lines = msgspec.json.Encoder().encode_lines


class Log:
    """Takes lines from any thread. If it cannot write, it says so and stops; the conversation goes on."""

    def __init__(self, file: BinaryIO, scrubber: Scrubber | None, last_t_ms: float | None) -> None:
        self._file = file
        self._scrubber = scrubber
        self._zero = time.monotonic() - (last_t_ms or 0) / 1000
        self._owes_restart = last_t_ms is not None
        self._ending: str | None = None
        self._lock = threading.Lock()
        self._stopped = False
        #: The neighbours' latest lines, each with the frame that was written for it.
        self._relayable: dict[bytes, msgspec.Raw] = {}
        self._relayable_bytes = 0
        self.parties: set[Party] = set()

    def observer(self, source: Party, to: Party) -> Observer:
        unfinished = bytearray()
        had_frames = False

        def observe(chunk: bytes) -> None:
            nonlocal had_frames
            with self._lock:
                if self._stopped:
                    return
                unfinished.extend(chunk)
                had_frames = had_frames or chunk.startswith(b"{")
                # An engine that was only asked for its version is not one that left.
                if had_frames and not chunk:
                    self._ending = _ENDINGS.get(source, self._ending)
                try:
                    if len(unfinished) >= MAX_LINE_BYTES:
                        raise ValueError(_TOO_LONG)
                    if b"\n" in chunk:
                        *lines, unfinished[:] = bytes(unfinished).split(b"\n")
                        self._write(source, to, lines)
                    elif unfinished and not chunk:
                        self._write(source, to, [bytes(unfinished)])
                except (OSError, ValueError, RecursionError, sqlite3.Error) as error:
                    self._stopped = True
                    print(printable(f"bridgespec: {self._file.name}: recording stopped: {error}"), file=sys.stderr)

        return observe

    def close(self) -> None:
        with self._lock:
            self._stopped = True

    def _write(self, source: Party, to: Party, lines: list[bytes]) -> None:
        t_ms = round((time.monotonic() - self._zero) * 1000, 1)
        self.parties |= {source, to}
        records = [self._record(t_ms, source, to, line) for line in lines]
        # A neighbour's going matters only as the reason for what the bridge does next.
        if self._ending and source == "bridge":
            records.insert(0, Record(t_ms, mark=self._ending))
            self._ending = None
        if self._owes_restart:
            records.insert(0, Record(t_ms, mark="restart"))
            self._owes_restart = False
        stored = _encode_lines(records)
        if len(stored) >= MAX_LINE_BYTES:
            raise ValueError(_TOO_LONG)
        _write_all(self._file, stored)

    def _record(self, t_ms: float, source: Party, to: Party, line: bytes) -> Record:
        """Its frame is already encoded. Most of a bridge's lines are a neighbour's, and are not scrubbed again."""
        if source == "bridge" and (frame := self._relayable.get(line)):
            return Record(t_ms, source, to, frame)
        record = record_of_line(t_ms, source, to, line)
        if self._scrubber:
            record = self._scrubber.scrub(record)
        if record.frame is not None:
            record.frame = msgspec.Raw(dump_json(record.frame))
            if source != "bridge":
                self._hold(line, record.frame)
        return record

    def _hold(self, line: bytes, frame: msgspec.Raw) -> None:
        self._relayable[line] = frame
        self._relayable_bytes += len(line)
        if self._relayable_bytes > _RELAYABLE_BYTES:
            self._relayable, self._relayable_bytes = {}, 0


@contextmanager
def open_log(path: Path, header: Json) -> Iterator[Log]:
    """Begin the recording at `path`, or continue the one that the same command left there."""
    with ExitStack() as stack:
        try:
            if _holds_something(path):
                _require_continuable(path, header)
            keys = stack.enter_context(closing(KeyFile(path.with_name(f"{path.name}.key"))))
            # Asked again under the lock: a recorder that has just ended may have begun the file.
            continued = _holds_something(path)
            key = keys.key() if continued else keys.renew()
            if key is None and header["kept"] != "everything":
                raise InputError(f"{path}: cannot be continued without its old {keys.path.name}; choose another --out")
            last_t_ms = _mend_end(path) if continued else None
            path.touch(mode=0o600)
            path.chmod(0o600)
            file = stack.enter_context(path.open("ab", buffering=0))
            if not continued:
                _write_all(file, header_line(header))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        scrubber = None
        if key and header["kept"] != "everything":
            scrubber = Scrubber(Texts(key, keys.composed(), keys.remember), keep_texts=header["kept"] == "texts")
        yield stack.enter_context(closing(Log(file, scrubber, last_t_ms)))


def _holds_something(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a file; --out names the recording to write")
    return path.exists() and path.stat().st_size > 0


def _require_continuable(path: Path, header: Json) -> None:
    try:
        found = Recording(path).header
    except InputError as error:
        raise InputError(f"{error}\n{path} is left as it is; choose another --out") from None
    for field in ("kept", "bridge", "engine"):
        if found.get(field) != header[field]:
            raise InputError(
                f"{path}: holds another recording ({field} is {found.get(field)!r}, not {header[field]!r}) "
                "and is left as it is; choose another --out"
            )


def _mend_end(path: Path) -> float | None:
    """Make the file end with a whole line, and return the time of its last record."""
    recording = Recording(path)
    last_t_ms = max((record.t_ms for record in recording), default=None)
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            whole, size = content.rfind(b"\n") + 1, len(content)
        if recording.cut_at:
            # The recorder died while writing this line, so the frame in it was never passed on.
            file.truncate(whole)
        elif whole < size:
            file.seek(0, os.SEEK_END)
            file.write(b"\n")
    return last_t_ms


def _write_all(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
