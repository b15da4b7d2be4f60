"""`bridgespec check`."""

import argparse
from pathlib import Path

from bridgespec.collector import lasting
from bridgespec.errors import InputError
from bridgespec.reporting.options import add_report_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a recording, a log, a folder of them, or a call as JSON"
    )
    parser.add_argument("--profile", action="append", default=[], metavar="NAME", help="also judge this profile")
    add_report_options(parser)


def execute(args: argparse.Namespace) -> int:
    with lasting():
        from bridgespec.checking import check_paths
        from bridgespec.profiles import check_names
        from bridgespec.reporting.publish import Publisher

    if args.command is not None:
        raise InputError("check starts nothing, so it takes no command after `--`")
    check_names(args.profile)
    publisher = Publisher(args)
    return publisher.publish(check_paths(args.paths, profiles=args.profile))
