"""What the report options ask for, carried out."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from bridgespec.errors import InputError
from bridgespec.recording import write_recording
from bridgespec.reporting import terminal
from bridgespec.reporting.destinations import STDOUT, check_destinations, trace_names
from bridgespec.reporting.model import Report
from bridgespec.reporting.report import build_report, judge_case
from bridgespec.results import CaseResult, Outcome
from bridgespec.text import printable

# Baselines and the optional reports are slow to import, so each is loaded by the option that needs it.
if TYPE_CHECKING:
    from bridgespec.reporting.baseline import Baseline


class Publisher:
    """Made before the run, so that a bad baseline or path is refused before any time is spent."""

    def __init__(self, args: Namespace) -> None:
        check_destinations(args)
        self._args = args
        self._baseline: Baseline | None = None
        if path := args.baseline or _if_written(args.write_baseline):
            from bridgespec.reporting.baseline import read_baseline

            self._baseline = read_baseline(path)
        #: Whether each case must keep its whole trace.
        self.needs_traces = bool(args.html or args.save_traces)

    def fails(self, case: CaseResult) -> bool:
        """Whether this case fails the run, given the baseline and `--strict`: what `--fail-fast` stops at."""
        if not case.findings or self._args.write_baseline:
            return False
        return any(finding.fails(self._args.strict) for finding in judge_case(case, self._baseline).findings)

    def excuse_by_rule(self) -> set[str]:
        """Let each entry of the baseline cover its rule in every case, as generated cases need. Returns the rules."""
        if self._baseline is None:
            return set()
        self._baseline = self._baseline.by_rule()
        return {entry.rule for entry in self._baseline.expected_failures}

    def report(self, outcome: Outcome, baseline: Baseline | None = None, *, quote_warnings: bool = True) -> Report:
        strict, complete = self._args.strict, self._args.require_complete
        return build_report(
            outcome,
            strict=strict,
            require_complete=complete,
            baseline=baseline or self._baseline,
            quote_warnings=quote_warnings,
        )

    def publish(self, outcome: Outcome) -> int:
        args, baseline = self._args, self._baseline
        if args.write_baseline:
            from bridgespec.reporting.baseline import Baseline

            baseline = (baseline or Baseline(format=1, expected_failures=[])).updated(outcome, strict=args.strict)
        report = self.report(outcome, baseline, quote_warnings=any((args.strict, args.json, args.junit, args.html)))
        text = terminal.render(report)
        try:
            if args.write_baseline and baseline:
                text += self._save_baseline(baseline, report)
            self._write_files(report, outcome)
        except OSError as error:
            raise InputError(f"{error.filename or 'writing a report'}: {error.strerror}") from None
        finally:
            if os.environ.get("GITHUB_ACTIONS") == "true":
                from bridgespec.reporting import github

                text = github.log(report, text)
            print(text, end="", file=sys.stderr if STDOUT in (args.json, args.junit, args.html) else sys.stdout)
        return report.exit_status

    def _save_baseline(self, baseline: Baseline, report: Report) -> str:
        from bridgespec.reporting.baseline import write_baseline

        name = printable(str(self._args.write_baseline))
        if report.no_verdict or report.verdict == "not_checked":
            return f"The baseline {name} was not written, because the run has no verdict.\n"
        if baseline.model_dump() == (self._baseline and self._baseline.model_dump()):
            return f"The baseline {name} is up to date.\n"
        write_baseline(self._args.write_baseline, baseline)
        return f"Wrote the baseline {name}. Give each new entry its reason.\n"

    def _write_files(self, report: Report, outcome: Outcome) -> None:
        args = self._args
        if args.json:
            _write(args.json, [msgspec.json.format(msgspec.json.encode(report)).decode(), "\n"])
        if args.junit:
            from bridgespec.reporting import junit

            _write(args.junit, [junit.render(report)])
        if args.html:
            from bridgespec.reporting import page

            _write(args.html, page.render(report, outcome))
        if args.save_traces:
            args.save_traces.mkdir(parents=True, exist_ok=True)
            traced = [case for case in outcome.cases if case.trace]
            for case, name in zip(traced, trace_names(case.id for case in traced), strict=True):
                write_recording(args.save_traces / name, {"recording": case.id, **case.header}, case.trace)
        if os.environ.get("GITHUB_ACTIONS") == "true" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            from bridgespec.reporting import github

            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(github.summary(report))


def _if_written(path: Path | None) -> Path | None:
    return path if path and path.exists() and not (path.is_file() and path.stat().st_size == 0) else None


def _write(path: Path, pieces: Iterable[str]) -> None:
    with nullcontext(sys.stdout.buffer) if path == STDOUT else path.open("wb") as file:
        file.writelines(piece.encode() for piece in pieces)
