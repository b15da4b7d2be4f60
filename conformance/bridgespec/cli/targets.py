"""The options that say which bridge to drive, shared by `run` and `fuzz`."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from bridgespec.errors import InputError
from bridgespec.live import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from bridgespec.live.target import Target


def add_target_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "target",
        "After `--` comes the bridge's command, in which {engine} is the engine to launch, {home} a scratch folder and "
        "{permits} the permit file. With no target, the bundled reference broker is used.",
    )
    group.add_argument(
        "--target", type=Path, metavar="FILE", help="a target file, or a bundled one: original, reference-http"
    )
    group.add_argument("--url", metavar="URL", help="an HTTP implementation; its token is read from BRIDGESPEC_TOKEN")
    group.add_argument("--profile", action="append", default=[], metavar="NAME", help="also check this profile")
    group.add_argument(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="how long the bridge may owe a frame (default: %(default)g)",
    )


def seconds(text: str) -> float:
    if not 0 < float(text) <= 3600:
        raise argparse.ArgumentTypeError(f"{text} is not a time above 0 and up to 3600 seconds")
    return float(text)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def target_of(args: argparse.Namespace) -> "Target":
    from bridgespec.live.target import choose_target

    if args.command == []:
        raise InputError("the target's command is missing after `--`")
    return choose_target(args.target, args.command, args.profile, args.url)


def target_name(args: argparse.Namespace, target: "Target") -> str:
    return str(target) if args.target or args.command or args.url else "the bundled reference broker"


def rerun_command(args: argparse.Namespace, *words: str) -> str:
    """`bridgespec` with these words, against the same target."""
    options = ["--target", str(args.target)] if args.target else []
    options += ["--url", args.url] if args.url else []
    options += [word for name in args.profile for word in ("--profile", name)]
    options += ["--timeout", f"{args.timeout:g}"] if args.timeout != DEFAULT_TIMEOUT else []
    return shlex.join(["bridgespec", *words, *options, *(["--", *args.command] if args.command else [])])
