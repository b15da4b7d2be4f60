"""`bridgespec fuzz`."""

import argparse
import contextlib
import secrets
import sys
from pathlib import Path

from bridgespec.cli.targets import add_target_options, count, rerun_command, seconds, target_name, target_of
from bridgespec.errors import InputError
from bridgespec.reporting.options import add_report_options

DEFAULT_SEQUENCES = 160


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- COMMAND...]"
    add_target_options(parser)
    search = parser.add_argument_group("search")
    search.add_argument("--seed", type=int, metavar="N", help="repeat the run that printed this seed")
    search.add_argument(
        "--sequences",
        type=count,
        default=DEFAULT_SEQUENCES,
        metavar="N",
        help="how many to play (default: %(default)s)",
    )
    search.add_argument(
        "--shrink-for",
        type=seconds,
        default=60.0,
        metavar="S",
        help="seconds to spend on shrinking (default: %(default)g)",
    )
    search.add_argument(
        "--out", type=Path, default=Path(), metavar="DIR", help="where to save a failing scenario (default: here)"
    )
    add_report_options(parser)


def execute(args: argparse.Namespace) -> int:
    from bridgespec.fuzz.search import Plan, Search
    from bridgespec.profiles import check_names
    from bridgespec.reporting.progress import Progress
    from bridgespec.reporting.publish import Publisher
    from bridgespec_spec.extras import missing_extra

    if args.write_baseline:
        raise InputError(
            "generated cases have no lasting ids; write the baseline with `run`, and give it as --baseline"
        )
    if args.out.exists() and not args.out.is_dir():
        raise InputError(f"--out {args.out}: this is a file, not a folder")
    target = target_of(args)
    check_names(target.profiles)
    if target.url and (advice := missing_extra("schemathesis", "schemathesis")):
        raise InputError(f"fuzz over HTTP {advice}")
    publisher = Publisher(args)
    seed = secrets.randbelow(10**6) if args.seed is None else args.seed
    print(f"bridgespec fuzz: seed {seed}", file=sys.stderr, flush=True)
    plan = Plan(seed, args.sequences, args.timeout, publisher.excuse_by_rule(), args.strict, publisher.needs_traces)
    search = Search(target, plan)
    with Progress(args.sequences) as progress:
        failure = search.find(progress.advance)
    outcome = search.outcome
    if target.url:
        from bridgespec.http.generated import add_schemathesis

        add_schemathesis(outcome, target, plan)
    words = ["--seed", str(seed), "--sequences", str(args.sequences), *["--strict"] * args.strict]
    words += ["--baseline", str(args.baseline)] if args.baseline else []
    for result in outcome.cases:
        result.rerun = rerun_command(args, "fuzz", *words)
    if failure and not outcome.no_verdict:
        print(f"{failure.result.id} breaks {failure.rule}; shrinking it", file=sys.stderr, flush=True)
        # Ctrl-C gives up the shrinking, and keeps the report.
        with contextlib.suppress(KeyboardInterrupt):
            if saved := search.reduce(failure, args.out, args.shrink_for):
                path, shrunk = saved
                shrunk.rerun = rerun_command(args, "run", str(path), *["--strict"] * args.strict)
    outcome.target = f"{target_name(args, target)} (seed {seed})"
    return publisher.publish(outcome)
