"""A whole run: choose the cases, play them, and give the outcome."""

import asyncio
import contextlib
import re
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from bridgespec.collector import rare_collections
from bridgespec.errors import InputError
from bridgespec.harness_logs import log_only_rules
from bridgespec.http.coverage import rules_out_of_reach, why_not_over_http
from bridgespec.live.suite import Options, Suite, unplayed
from bridgespec.live.target import Target
from bridgespec.profiles import check_names
from bridgespec.results import CaseResult, Outcome
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.loading import bundled_cases, cases_in
from bridgespec_spec import rules

INTERRUPTED = "the run was interrupted"
_OBJECTS_PER_COLLECTION = 100_000


@dataclass(frozen=True, slots=True)
class Selection:
    cases: list[Case]
    profiles: list[str]
    #: Loads every case that the fixtures hold, chosen or not.
    everything: Callable[[], list[Case]] = list


def select(
    target: Target, fixtures: Sequence[Path] = (), only: Sequence[str] = (), shard: tuple[int, int] = (1, 1)
) -> Selection:
    check_names(target.profiles)
    profiles = list(dict.fromkeys(["core", *target.profiles, *["http"] * bool(target.url)]))
    everything: Callable[[], list[Case]]
    if fixtures:
        cases = cases_in(fixtures)
        everything = cases.copy
    else:
        with rare_collections(every=_OBJECTS_PER_COLLECTION):
            candidates = bundled_cases(lambda topic: _may_hold_a_match(topic, profiles, only))
        cases, everything = [case for case in candidates if case.profile in profiles], bundled_cases
    for pattern in only:
        if not any(_matches(case, pattern) for case in cases):
            raise InputError(
                f"--only {pattern!r} matches no case id or rule of the profiles {', '.join(profiles)}; see --list"
            )
    cases = [case for case in cases if not only or any(_matches(case, pattern) for pattern in only)]
    index, count = shard
    return Selection(cases[index - 1 :: count], profiles, everything)


def _may_hold_a_match(topic: str, profiles: Sequence[str], only: Sequence[str]) -> bool:
    """Whether a bundled file is worth parsing. `topic` begins its cases' ids, and a profile's folder has its name."""
    folder, is_nested, _ = topic.partition("/")
    if is_nested and folder not in profiles:
        return False
    for pattern in only or ["*"]:
        start = re.split(r"[*?[]", pattern)[0]
        if topic.startswith(start) or start.startswith(f"{topic}/") or any(fnmatchcase(r, pattern) for r in rules()):
            return True
    return False


def _matches(case: Case, pattern: str) -> bool:
    if case.id == pattern or fnmatchcase(case.id, pattern) or fnmatchcase(case.id, f"{pattern}/*"):
        return True
    return any(fnmatchcase(rule, pattern) for rule in case.scenario.rules)


def run_cases(
    target: Target,
    selection: Selection,
    options: Options,
    *,
    slow: bool = False,
    on_result: Callable[[CaseResult], None] = lambda result: None,
) -> Outcome:
    began = time.monotonic()
    skipped = {case.id: unplayed(case, why) for case in selection.cases if (why := why_skipped(case, target, slow))}
    for result in skipped.values():
        on_result(result)
    playable = [case for case in selection.cases if case.id not in skipped]
    suite = Suite(target, options, on_result)
    try:
        with _terminable(), rare_collections(every=_OBJECTS_PER_COLLECTION):
            asyncio.run(suite.run(playable))
    except KeyboardInterrupt:
        suite.no_verdict = suite.stopped = INTERRUPTED
    except Exception as error:
        if wrong_input := _input_error(error):
            raise wrong_input from None
        suite.no_verdict, suite.stopped = f"the runner itself failed\n{traceback.format_exc()}", "the runner failed"
    results = {result.id: result for result in suite.results(playable)} | skipped
    http_advice = " The last table of spec/http.md gives these in HTTP's words." if target.url else ""
    return Outcome(
        "run",
        str(target),
        selection.profiles,
        [results[case.id] for case in selection.cases],
        no_verdict=suite.no_verdict,
        advice=suite.advice and suite.advice + http_advice,
        seconds=time.monotonic() - began,
        out_of_reach=rules_out_of_reach() if target.url else log_only_rules(),
    )


def why_skipped(case: Case, target: Target, slow: bool) -> str | None:
    variant = case.scenario.variant
    if case.profile == "http":
        return None if target.url else "needs an HTTP target"
    if target.url and (why := why_not_over_http(case, target)):
        return why
    if case.profile not in ("core", *target.profiles):
        return f"needs --profile {case.profile}"
    if variant and variant not in target.variants:
        return f"needs a target file with [variants.{variant}]"
    return "needs --slow" if case.scenario.slow and not slow else None


def _input_error(error: BaseException) -> InputError | None:
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(_input_error, error.exceptions)), None)
    return error if isinstance(error, InputError) else None


@contextlib.contextmanager
def _terminable() -> Iterator[None]:
    """A cancelled CI job ends the run as Ctrl-C does."""
    main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT)) if main else None
    try:
        yield
    finally:
        if main:
            signal.signal(signal.SIGTERM, before)
