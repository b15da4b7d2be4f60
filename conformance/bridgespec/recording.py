"""The recording format: JSON Lines, a header and then one record a line."""

import codecs
from collections.abc import Collection, Iterable, Iterator
from io import BytesIO
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import msgspec

from bridgespec.errors import InputError
from bridgespec.trace import Json, Record, dump_json, parse_json

#: A header without `format` is format 1.
FORMAT = 1
#: Well above the largest frames seen, which are histories with images in them.
MAX_LINE_BYTES = 256 * 2**20
#: Decoding and judging are each quicker for running a while without the other.
_BLOCK_BYTES = 2**17
_OPENING_BLOCKS = 8
_STORED = {"from": "source", "to": "to", "frame": "frame", "raw": "raw", "mark": "mark", "detail": "detail"}
_ROUTES = {"desktop": ("bridge",), "engine": ("bridge",), "bridge": ("desktop", "engine"), None: ()}
_decode_record = msgspec.json.Decoder(Record).decode


class Recording:
    """A recording on disk. Iterating streams its records."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: The number of a last line that was cut short, once iteration has reached it.
        self.cut_at: int | None = None
        lines = (line.removeprefix(codecs.BOM_UTF8) for line in self._lines())
        self._header_line, line = next(((n, line) for n, line in enumerate(lines, 1) if line.strip()), (1, b""))
        self.header = self._parse_header(line)
        self.name: str = self.header["recording"]

    def __iter__(self) -> Iterator[Record]:
        batches = (list(map(self.record, count(first), lines)) for first, lines in self.batches())
        return filter(None, chain.from_iterable(batches))

    def batches(self) -> Iterator[tuple[int, list[bytes]]]:
        """The lines after the header, each batch with the number of its first."""
        first = 1
        for block in self._blocks():
            lines = BytesIO(block).readlines()
            skipped = max(0, self._header_line + 1 - first)
            yield first + skipped, lines[skipped:]
            first += len(lines)

    def record(self, number: int, line: bytes) -> Record | None:
        """None for a blank line, and for a last one that is cut short."""
        try:
            record: Record | None = _decode_record(line)
        except (ValueError, RecursionError):
            record = self._parse_unusual(number, line)
        if record is not None:
            if record.to not in _ROUTES[record.source] and record.mark is None:
                raise self._error(number, 'a record needs "from" and "to", one of them "bridge", or a "mark"')
            record.at, record.scope = number, None
        return record

    def at_lines(self, numbers: Collection[int]) -> Iterator[Record]:
        lines, passed = self._lines(), 0
        for number in sorted(n for n in numbers if n > self._header_line):
            if record := self.record(number, next(islice(lines, number - passed - 1, None), b"")):
                yield record
            passed = number

    def holds(self, signs: Collection[bytes], *, whole: bool) -> set[bytes]:
        """Those of these short byte strings that are in the file, or in its opening. Quicker than reading records."""
        blocks = islice(self._blocks(), None if whole else _OPENING_BLOCKS)
        return {sign for block in blocks for sign in signs if sign in block}

    def _blocks(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                while block := file.read(_BLOCK_BYTES) + file.readline(MAX_LINE_BYTES):
                    yield block
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None

    def _lines(self) -> Iterator[bytes]:
        return chain.from_iterable(map(BytesIO, self._blocks()))

    def _parse_header(self, line: bytes) -> Json:
        if not line:
            raise self._error(1, "the file is empty")
        header = self._parse(self._header_line, line)
        if not isinstance(header, dict) or not isinstance(header.get("recording"), str):
            raise self._error(self._header_line, 'a recording begins with a header such as {"recording": "NAME"}')
        if header.get("format", FORMAT) != FORMAT:
            raise self._error(self._header_line, f"format {header['format']!r} is unknown; this release reads {FORMAT}")
        return header

    def _parse_unusual(self, number: int, line: bytes) -> Record | None:
        if not line.strip():
            return None
        try:
            value = self._parse(number, line)
        except InputError:
            if line.endswith(b"\n") or len(line) >= MAX_LINE_BYTES:
                raise
            self.cut_at = number
            return None
        try:
            return msgspec.convert(value, Record)
        except msgspec.ValidationError as error:
            raise self._error(number, str(error)) from None
        except UnicodeEncodeError:
            raise self._error(number, 'a key, "from" or "to" holds a lone surrogate') from None

    def _parse(self, number: int, line: bytes) -> Any:
        if len(line) >= MAX_LINE_BYTES:
            raise self._error(number, f"the line is longer than {MAX_LINE_BYTES // 2**20} MiB")
        try:
            return parse_json(line)
        except UnicodeDecodeError:
            raise self._error(number, "not UTF-8 text; save the file as UTF-8") from None
        except RecursionError:
            raise self._error(number, "the JSON is nested too deeply") from None
        except ValueError as error:
            raise self._error(number, f"not one JSON value on one line ({getattr(error, 'msg', error)})") from None

    def _error(self, number: int, cause: str) -> InputError:
        return InputError(f"{self.path}:{number}: {cause}")


def header_line(header: Json) -> bytes:
    return dump_json({**header, "format": FORMAT}) + b"\n"


def record_line(record: Record) -> bytes:
    stored = {key: value for key, name in _STORED.items() if (value := getattr(record, name)) is not None}
    return dump_json({"t_ms": round(record.t_ms, 1), **stored}) + b"\n"


def write_recording(path: Path, header: Json, records: Iterable[Record]) -> None:
    with path.open("wb") as file:
        file.write(header_line(header))
        file.writelines(map(record_line, records))
