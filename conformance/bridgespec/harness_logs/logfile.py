"""The rows of a log file, plain or zstd, read as a stream."""

import codecs
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Any

from bridgespec.errors import InputError
from bridgespec.recording import MAX_LINE_BYTES
from bridgespec.trace import parse_json

#: Counted after decompression, since a small zstd file can hold any amount.
MAX_LOG_BYTES = 2**30
#: Format 0 has an event for each streamed token. Lines count against the same limit.
MAX_EVENTS = 10_000_000
#: A header holds a few ids and one path.
_HEADER_BYTES = 2**16
#: How far to look past blank lines for it.
_LEADING_LINES = 100
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_HEADER_START = re.compile(rb'\{\s*"type"\s*:\s*"session"\s*,')
#: What the runtime calls a log.
LOG_NAME = re.compile(r"session(\.v\d+)?\.jsonl(\.zstd)?")


def is_harness_log(path: Path) -> bool:
    """Whether the file begins with a session header, of whatever format. Reads only that far."""
    if not path.is_file():
        return False
    try:
        with closing(LogFile(path).lines(_HEADER_BYTES)) as lines:
            line = next((line for line in islice(lines, _LEADING_LINES) if line.strip()), b"")
    except InputError:
        # A log that cannot be read is to be refused, not passed over, and only its name is left to go by.
        return bool(LOG_NAME.fullmatch(path.name))
    try:
        header = parse_json(line)
    except (ValueError, RecursionError):
        return bool(_HEADER_START.match(line))
    return isinstance(header, dict) and header.get("type") == "session"


class LogFile:
    """Iterating gives each row with its line number."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: Whether a kill tore the last line or frame, once iteration has reached it.
        self.torn = False

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        size = 0
        for number, line in enumerate(self.lines(MAX_LINE_BYTES), 1):
            size += len(line)
            if len(line) >= MAX_LINE_BYTES:
                raise self.error(number, f"the line is longer than {MAX_LINE_BYTES // 2**20} MiB")
            if size > MAX_LOG_BYTES:
                raise self.error(number, f"the log holds more than {MAX_LOG_BYTES // 2**20} MiB")
            if number > MAX_EVENTS:
                raise self.error(number, f"the log has more than {MAX_EVENTS:,} lines")
            if not line.strip():
                continue
            try:
                yield number, parse_json(line)
            except RecursionError:
                raise self.error(number, "the JSON is nested too deeply") from None
            except ValueError as error:
                if line.endswith(b"\n"):
                    cause = getattr(error, "msg", error)
                    raise self.error(number, f"not one JSON value on one line of UTF-8 ({cause})") from None
                self.torn = True

    def lines(self, limit: int) -> Generator[bytes, None, None]:
        """A line longer than `limit` comes in pieces."""
        try:
            with self.path.open("rb") as file:
                compressed = file.peek().startswith(_ZSTD_MAGIC)
                yield from self._decompressed(file, limit) if compressed else _split(file, limit)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None

    def _decompressed(self, file: BufferedIOBase, limit: int) -> Iterator[bytes]:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        count = 0
        try:
            with zstd.ZstdFile(file) as stream:
                for line in _split(stream, limit):
                    count += 1
                    yield line
        except EOFError:
            if not count:
                raise self.error(1, "the zstd data ends before the header does") from None
            self.torn = True
        except zstd.ZstdError as error:
            raise self.error(count + 1, f"the zstd data is damaged ({error})") from None

    def error(self, number: int, cause: str) -> InputError:
        return InputError(f"{self.path}:{number}: {cause}")


def _split(stream: BufferedIOBase, limit: int) -> Iterator[bytes]:
    yield stream.readline(limit).removeprefix(codecs.BOM_UTF8)
    yield from iter(partial(stream.readline, limit), b"")
