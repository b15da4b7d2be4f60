"""`bridgespec run`."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bridgespec.cli.targets import add_target_options, count, rerun_command, target_name, target_of
from bridgespec.live import DEFAULT_JOBS
from bridgespec.reporting.options import add_report_options

if TYPE_CHECKING:
    from bridgespec.reporting.publish import Publisher
    from bridgespec.results import CaseResult, Outcome
    from bridgespec.running import Selection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [FIXTURE...] [-- COMMAND...]"
    parser.add_argument(
        "fixtures",
        nargs="*",
        type=Path,
        metavar="FIXTURE",
        help="scenarios, recordings or folders (default: all bundled)",
    )
    add_target_options(parser)
    cases = parser.add_argument_group("cases")
    cases.add_argument(
        "--only", action="append", default=[], metavar="GLOB", help="cases by id or by rule; may be repeated"
    )
    cases.add_argument("--list", action="store_true", help="list the chosen cases, and start nothing")
    cases.add_argument("--slow", action="store_true", help="also play the cases that wait for up to a minute")
    cases.add_argument("--fail-fast", action="store_true", help="stop at the first failure")
    cases.add_argument(
        "--jobs", type=count, default=DEFAULT_JOBS, metavar="N", help="target processes at once (default: %(default)s)"
    )
    cases.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="the I-th of N equal shares")
    add_report_options(parser)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def execute(args: argparse.Namespace) -> int:
    from bridgespec.reporting.progress import Progress
    from bridgespec.reporting.publish import Publisher
    from bridgespec.running import select
    from bridgespec.text import printable

    selection = select(target_of(args), args.fixtures, args.only, args.shard)
    if args.list:
        for case in selection.cases:
            print(printable(f"{case.id}  {case.scenario.title}{'  (slow)' if case.scenario.slow else ''}"))
        return 0
    publisher = Publisher(args)
    with Progress(len(selection.cases)) as progress:
        outcome = play(args, selection, publisher, progress.advance)
    return publisher.publish(outcome)


def play(
    args: argparse.Namespace,
    selection: "Selection",
    publisher: "Publisher",
    on_result: "Callable[[CaseResult], None]" = lambda result: None,
) -> "Outcome":
    """All of the command that prints nothing, which the Python API shares."""
    from bridgespec.live.suite import Options
    from bridgespec.running import run_cases

    options = Options(args.timeout, args.jobs, lambda result: args.fail_fast and publisher.fails(result))
    target = target_of(args)
    outcome = run_cases(target, selection, options, slow=args.slow, on_result=on_result)
    outcome.target = target_name(args, target)
    if args.baseline or args.write_baseline:
        outcome.catalogue = [case.id for case in selection.everything()]
    _add_reruns(args, selection, outcome)
    return outcome


def _add_reruns(args: argparse.Namespace, selection: "Selection", outcome: "Outcome") -> None:
    """The command for a failure plays its case alone, or this whole run again if it may need the company."""
    company = [word for pattern in args.only for word in ("--only", pattern)] + ["--slow"] * args.slow
    company += ["--shard", "/".join(map(str, args.shard))] * (args.shard != (1, 1))
    shared_only = {f.rule for case in outcome.cases if case.isolation == "only_when_shared" for f in case.findings}
    for case, result in zip(selection.cases, outcome.cases, strict=True):
        if result.findings:
            fails_alone = case.alone or result.isolation == "confirmed_alone"
            needs_company = not fails_alone and any(finding.rule in shared_only for finding in result.findings)
            words = company if needs_company else ["--only", case.id, *["--slow"] * case.scenario.slow]
            result.rerun = rerun_command(args, "run", *map(str, args.fixtures), *words)
