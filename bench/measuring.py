"""Timing whole commands, and the rows of the resulting table."""

import os
import statistics
import sys
import tempfile
import time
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


def timed(*argv: object, runs: int = 1) -> Run:
    """The median wall time of a command that must succeed, and the most memory that it held."""
    times, most = [], 0
    for _ in range(runs):
        with tempfile.TemporaryFile() as output:
            began = time.perf_counter()
            process = psutil.Popen(list(map(str, argv)), stdout=output, stderr=output, env=ENV)
            while process.poll() is None:
                most = max(most, resident(process))
                time.sleep(0.002 if time.perf_counter() - began < 0.5 else 0.02)
            times.append(time.perf_counter() - began)
            if process.returncode:
                output.seek(0)
                sys.exit(f"{argv} exited with {process.returncode}:\n{output.read().decode()}")
    return Run(statistics.median(times), most / 10**6)


def bridgespec(*words: object, runs: int = 1) -> Run:
    return timed(SCRIPTS / "bridgespec", *words, runs=runs)


def resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0
