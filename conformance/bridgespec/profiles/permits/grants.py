"""What the permit file grants, as the trace's `permits` marks tell it.

A mark's detail has `permits`, the entries as written, or null for a file that cannot be used; `clock`, the time of day
in seconds at the mark; `parents`, if it speaks only of these; and `bom`, if the file begins with a byte order mark.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from bridgespec.judge.frames.reading import obj, rows
from bridgespec.trace import Json, Record


@dataclass(frozen=True, slots=True)
class Grants:
    """The file from one change until the next."""

    at: int
    t_ms: float
    #: Each entry with its end, on the trace's clock.
    entries: tuple[tuple[Json, float], ...]
    usable: bool = True
    bom: bool = False

    def until_ms(self, parent_id: str, work: Json) -> float:
        """When the last permit for this work ends. `work` is the arguments of a call."""
        return max((end for entry, end in self.entries if _covers(entry, parent_id, work)), default=-math.inf)


#: The runner's file before any step has changed it.
EVERYTHING = Grants(0, 0, (({"model": "*", "effort": "*"}, math.inf),))


def grants_of(mark: Record) -> Grants:
    detail = obj(mark.detail)
    entries = tuple((obj(entry), _end_ms(obj(entry), mark)) for entry in rows(detail.get("permits")))
    return Grants(mark.at, mark.t_ms, entries, detail.get("permits") is not None, detail.get("bom") is True)


def _end_ms(entry: Json, mark: Record) -> float:
    with suppress(KeyError, TypeError, ValueError):
        end = datetime.fromisoformat(str(entry["expires_at"]).upper()).timestamp()
        return mark.t_ms + (end - float(obj(mark.detail)["clock"])) * 1000
    return math.inf


def _covers(entry: Json, parent_id: str, work: Json) -> bool:
    return (
        entry.get("parent") in (None, parent_id)
        and entry.get("task_name") in (None, work.get("task_name"))
        and _matches(str(entry.get("model")), str(work.get("model")))
        and _matches(str(entry.get("effort")), str(work.get("reasoning_effort")))
    )


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.DOTALL) is not None
