"""Progress on stderr: one updating line on a terminal, and elsewhere a plain line now and then."""

import os
import sys
from time import monotonic
from typing import Self

import bridgespec_spec
from bridgespec.results import CaseResult

_REDRAW_SECONDS = 0.1
#: Often enough to show a CI log that the run is alive; a usual run prints none.
_LOG_SECONDS = 30.0


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = self._failed = self._drawn = 0
        self._live = sys.stderr.isatty() and not os.environ.get("CI")
        self._shown_at = monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._show()
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            print("\r" + " " * self._drawn, end="\r", file=sys.stderr, flush=True)

    def advance(self, case: CaseResult) -> None:
        self._done += 1
        self._failed += any(bridgespec_spec.rules()[finding.rule].level == "MUST" for finding in case.findings)
        if monotonic() - self._shown_at >= (_REDRAW_SECONDS if self._live else _LOG_SECONDS):
            self._show()

    def _show(self) -> None:
        self._shown_at = monotonic()
        line = f"{self._done}/{self._total} cases" + (f", {self._failed} failing" if self._failed else "")
        if self._live:
            self._drawn = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)
