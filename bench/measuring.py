"""Timing whole commands, and the rows of the resulting table."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

SCRIPTS = Path(sys.executable).parent
# As after an ordinary install: modules are compiled once, and output is buffered.
ENV = {name: value for name, value in os.environ.items() if name not in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")}


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    holds: bool | None = None

    def __str__(self) -> str:
        return f"| {self.what} | {self.measured} | {self.target} | {({True: 'yes', False: 'NO'}).get(self.holds, '')} |"


class Run(NamedTuple):
    seconds: float
    megabytes: float


def timed(*argv: object, runs: int = 1, statuses: Container[int] = (0,)) -> Run:
    """The median wall time of a command, and the most memory that it held."""
    return _summary([_once(argv, statuses) for _ in range(runs)])


def in_turn(*commands: Sequence[object], runs: int) -> list[Run]:
    """Commands to be compared take turns, so that a busy spell slows them alike."""
    rounds = [[_once(argv, (0,)) for argv in commands] for _ in range(runs)]
    return [_summary(column) for column in zip(*rounds, strict=True)]


def _summary(runs: Sequence[Run]) -> Run:
    return Run(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))


def _once(argv: Sequence[object], statuses: Container[int]) -> Run:
    with tempfile.TemporaryFile() as output:
        began, most = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, argv)), stdout=output, stderr=output, env=ENV)
        while process.poll() is None:
            most = max(most, resident(process))
            time.sleep(0.002 if time.perf_counter() - began < 2 else 0.02)
        seconds = time.perf_counter() - began
        if process.returncode not in statuses:
            output.seek(0)
            sys.exit(f"{argv} exited with {process.returncode}:\n{output.read().decode()}")
    return Run(seconds, most / 10**6)


def bridgespec(*words: object, runs: int = 1) -> Run:
    return timed(SCRIPTS / "bridgespec", *words, runs=runs)


def resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0
