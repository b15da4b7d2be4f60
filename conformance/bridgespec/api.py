"""The Python API. It goes through the commands' own options, so that the two cannot come to differ."""

import argparse
import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from bridgespec.checking import check_paths
from bridgespec.cli import check as check_command
from bridgespec.cli import run as run_command
from bridgespec.cli.targets import target_of
from bridgespec.errors import BridgespecError, InputError
from bridgespec.profiles import check_names
from bridgespec.reporting.api_model import CaseReport, Report, RuleReport
from bridgespec.reporting.publish import Publisher
from bridgespec.reporting.terminal import render
from bridgespec.running import INTERRUPTED, Selection, select

__all__ = ["BridgespecError", "CaseReport", "InputError", "Report", "RuleReport", "check", "render", "run"]

StrPath = str | os.PathLike[str]


def run(
    *fixtures: StrPath,
    command: Sequence[StrPath] | None = None,
    target: StrPath | None = None,
    url: str | None = None,
    profiles: str | Sequence[str] = (),
    only: str | Sequence[str] = (),
    slow: bool = False,
    fail_fast: bool = False,
    strict: bool = False,
    require_complete: bool = False,
    baseline: StrPath | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
) -> Report:
    """Play scenarios and recordings, by default all bundled ones, against a bridge, by default the reference.

    `command` is what follows `--` in `bridgespec run`, and each other keyword is the option of its name.
    Raises InputError where the command would exit with 2. A target that never comes up sets `no_verdict`.
    """
    if isinstance(command, str):
        raise InputError("command is a list of words, such as ['./my-bridge', '--', '{engine}']")
    words = _words(target=target, url=url, profile=profiles, only=only, slow=slow, timeout=timeout, jobs=jobs)
    words += _words(fail_fast=fail_fast, strict=strict, require_complete=require_complete, baseline=baseline)
    args = parsed(run_command.configure, words)
    args.fixtures = list(map(Path, fixtures))
    args.command = None if command is None else [os.fspath(word) for word in command]
    return report_of(args, select(target_of(args), args.fixtures, args.only))


def check(
    path: StrPath,
    *more: StrPath,
    profiles: str | Sequence[str] = (),
    strict: bool = False,
    require_complete: bool = False,
    baseline: StrPath | None = None,
) -> Report:
    """Judge recordings, DeepSeek Harness logs or tool calls, as `bridgespec check` does. Starts nothing.

    Raises InputError for a file that cannot be read.
    """
    words = _words(profile=profiles, strict=strict, require_complete=require_complete, baseline=baseline)
    args = parsed(check_command.configure, [*words, "--", *(os.fspath(one) for one in (path, *more))])
    check_names(args.profile)
    publisher = Publisher(args)
    return Report.model_validate(publisher.report(check_paths(args.paths, profiles=args.profile)))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parsed(configure: Callable[[argparse.ArgumentParser], None], words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    configure(parser)
    return parser.parse_args(words, argparse.Namespace(command=None))


def report_of(args: argparse.Namespace, selection: Selection) -> Report:
    publisher = Publisher(args)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        inside_loop = False
    else:
        inside_loop = True
    # The runner needs a loop of its own. Where it can, it stays on this thread, since only that gets Ctrl-C.
    if inside_loop:
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(run_command.play, args, selection, publisher).result()
    else:
        outcome = run_command.play(args, selection, publisher)
    if outcome.no_verdict == INTERRUPTED:
        raise KeyboardInterrupt
    return Report.model_validate(publisher.report(outcome))


def _words(**options: object) -> list[str]:
    words = []
    for name, given in options.items():
        option = "--" + name.replace("_", "-")
        values = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        words += [option if v is True else f"{option}={v}" for v in values if v is not None and v is not False]
    return words
