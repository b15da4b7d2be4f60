"""Long recordings for the benchmarks: the clean ones in turn, each time with new ids and later times."""

import itertools
import re
from pathlib import Path

from bridgespec_spec import FIXTURES_DIR

_ID_START = re.compile(rb"[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-)")
_TIME = re.compile(rb'^\{"t_ms":(\d+)', re.MULTILINE)
_DELTA = re.compile(rb'^.*"method":"item/agentMessage/delta".*\n', re.MULTILINE)
#: Longer than any of the recordings.
_MS_EACH = 20_000


def write_long_recording(path: Path, megabytes: int, deltas: int = 1) -> None:
    """A scripted model gives a text as one delta, and a real one as many: each is written `deltas` times."""
    folders = (FIXTURES_DIR / "recordings" / kind for kind in ("acceptance", "clean"))
    bodies = [file.read_bytes().partition(b"\n")[2] for folder in folders for file in sorted(folder.glob("*.jsonl"))]
    bodies = [_DELTA.sub(lambda line: line[0] * deltas, body) for body in bodies]
    with path.open("wb") as out:
        out.write(b'{"recording":"long"}\n')
        for number, body in enumerate(itertools.cycle(bodies)):
            if out.tell() >= megabytes * 10**6:
                return
            out.write(_moved(body, number))


def _moved(body: bytes, number: int) -> bytes:
    start = number * _MS_EACH
    body = _TIME.sub(lambda found: b'{"t_ms":%d' % (start + int(found[1])), _ID_START.sub(b"%08x" % number, body))
    return body + b'{"t_ms":%d,"mark":"restart"}\n' % (start + _MS_EACH - 1)
