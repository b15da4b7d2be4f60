"""The command-line options for gating and reports. Imports nothing heavy, so that `--help` stays quick."""

from argparse import ArgumentParser
from pathlib import Path


def add_report_options(parser: ArgumentParser) -> None:
    gating = parser.add_argument_group("gating")
    gating.add_argument("--strict", action="store_true", help="fail on a broken SHOULD too")
    gating.add_argument("--require-complete", action="store_true", help="fail if a MUST is left unchecked")
    baseline = gating.add_mutually_exclusive_group()
    baseline.add_argument(
        "--baseline", type=Path, metavar="FILE", help="expected failures; a new failure or a stale entry fails"
    )
    baseline.add_argument(
        "--write-baseline", type=Path, metavar="FILE", help="create or update a baseline, keeping its reasons"
    )
    reports = parser.add_argument_group("reports")
    reports.add_argument("--json", type=Path, metavar="FILE", help="write the JSON report; - is standard output")
    reports.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    reports.add_argument("--html", type=Path, metavar="FILE", help="write one page with a diagram of each case")
    reports.add_argument("--save-traces", type=Path, metavar="DIR", help="save each case's trace as a recording")
