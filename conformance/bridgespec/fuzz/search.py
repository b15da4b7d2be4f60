"""A whole fuzz run: play generated sequences until one fails, then shrink it to a file that fails too."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir

from bridgespec.fuzz.machine import generate
from bridgespec.fuzz.model import steps_of
from bridgespec.fuzz.saving import save_new, scenario_text
from bridgespec.fuzz.shrinking import Moves, shrink
from bridgespec.live import DEFAULT_TIMEOUT
from bridgespec.live.suite import Options
from bridgespec.live.target import ParentKind, Target
from bridgespec.results import CaseResult, Outcome
from bridgespec.running import INTERRUPTED, Selection, run_cases, why_skipped
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Scenario
from bridgespec.scenarios.loading import cases_in
from bridgespec.trace import Json
from bridgespec_spec import rules

#: Sequences played together. Batches begin small, since most broken bridges fail early.
_FIRST_BATCH, _BATCH = 12, 128
#: Restarts cost processes, so the first two batches have none.
_BEFORE_RESTARTS = 4 * _FIRST_BATCH
#: A step of each kind that not every target can take, under the machine's name for the kind.
_DEMANDING_STEPS: dict[str, Json] = {"desktop": {"desktop": {"lists": "stored"}}, "restarts": {"bridge": "restarts"}}


@dataclass(frozen=True, slots=True)
class Plan:
    seed: int
    sequences: int
    timeout: float = DEFAULT_TIMEOUT
    #: Rules whose failures are known, and so end neither the search nor the run.
    known: Collection[str] = ()
    #: Whether a broken SHOULD ends the search too.
    strict: bool = False
    keep_traces: bool = False


@dataclass(frozen=True, slots=True)
class Failure:
    rule: str
    moves: Moves
    parent: ParentKind
    result: CaseResult


class Search:
    def __init__(self, target: Target, plan: Plan) -> None:
        self._target, self._plan = target, plan
        self._without = frozenset(
            kind for kind, step in _DEMANDING_STEPS.items() if why_skipped(_case("", [step], "glm"), target, False)
        )
        self.outcome = Outcome("fuzz", str(target), ["core"], [])

    def find(self, on_result: Callable[[CaseResult], None] = lambda result: None) -> Failure | None:
        """Plays sequences until one fails, or all are played."""
        plan, outcome, began = self._plan, self.outcome, time.monotonic()
        failures: list[Failure] = []
        while not failures and not outcome.no_verdict and (done := len(outcome.cases)) < plan.sequences:
            numbers = range(done + 1, min(done + min(_FIRST_BATCH + 2 * done, _BATCH), plan.sequences) + 1)
            try:
                with no_traces_of_hypothesis():
                    batch = [generate(plan.seed, number, self._without_for(number)) for number in numbers]
            except KeyboardInterrupt:
                outcome.no_verdict = INTERRUPTED
                break
            parents: list[ParentKind] = ["glm" if number % 2 else "deepseek" for number in numbers]
            names = [f"fuzz/{plan.seed}/{number}" for number in numbers]
            played = self._play(list(map(_case, names, map(steps_of, batch), parents)), on_result=on_result)
            for moves, parent, result in zip(batch, parents, played.cases, strict=True):
                failures += [Failure(rule, moves, parent, result) for rule in self._broken(result)[:1]]
                result.trace = result.trace if plan.keep_traces else ()
            outcome.cases += played.cases
            unplayable = all(result.not_checked for result in outcome.cases)
            outcome.no_verdict = played.no_verdict or (played.cases[0].not_checked if unplayable else None)
        outcome.seconds += time.monotonic() - began
        order = ["confirmed_alone", None, "only_when_shared"]
        return min(failures, key=lambda failure: order.index(failure.result.isolation), default=None)

    def _without_for(self, number: int) -> frozenset[str]:
        return self._without | {"restarts"} if number <= _BEFORE_RESTARTS else self._without

    def reduce(self, failure: Failure, folder: Path, seconds: float) -> tuple[Path, CaseResult] | None:
        """Saves the shortest scenario found that fails as `run` plays it, and adds that case to the outcome."""
        began = time.monotonic()

        def trial(candidates: Sequence[Moves]) -> list[bool] | None:
            cases = [_case(str(index), steps_of(moves), failure.parent) for index, moves in enumerate(candidates)]
            played = self._play(cases, confirmations=0)
            return None if played.no_verdict else [failure.rule in self._broken(result) for result in played.cases]

        history = shrink(_up_to_failure(failure), trial, seconds)
        stem, title = f"fuzz-{failure.rule}-seed-{self._plan.seed}", f"A generated sequence that breaks {failure.rule}"
        # A race may fail in company and not alone; then a longer sequence is the better witness.
        for moves in [*history[:-3:-1], failure.moves]:
            steps = steps_of(moves)
            text = scenario_text({"title": title, "rules": [failure.rule], "parents": [failure.parent], "steps": steps})
            with tempfile.TemporaryDirectory(prefix="bridgespec-") as scratch:
                [result] = self._play(cases_in([save_new(Path(scratch), stem, text)])).cases
            if reproduced := failure.rule in self._broken(result):
                break
        self.outcome.seconds += time.monotonic() - began
        if not reproduced:
            failure.result.notes.append("It did not fail again when played alone from a file, so none was saved.")
            return None
        self.outcome.cases.insert(0, result)
        result.isolation = "confirmed_alone"
        shrunk = f"Shrunk from the {len(steps_of(failure.moves))} steps of {failure.result.id} to {len(steps)}"
        try:
            path = save_new(folder, stem, text)
        except OSError as error:
            result.notes += [f"{shrunk}, but not saved in {folder} ({error.strerror}):", text.rstrip()]
            return None
        result.notes += [f"{shrunk}, and saved as {path}:", text.rstrip()]
        return path, result

    def _play(
        self, cases: list[Case], on_result: Callable[[CaseResult], None] = lambda result: None, confirmations: int = 1
    ) -> Outcome:
        options = Options(self._plan.timeout, confirmations=confirmations)
        outcome = run_cases(self._target, Selection(cases, ["core"]), options, on_result=on_result)
        for result in outcome.cases:
            # What follows a known failure may be only its consequence.
            known = [f.at or 0 for f in result.findings if f.rule in self._plan.known and _is_must(f.rule)]
            result.findings = [
                f for f in result.findings if not known or f.rule in self._plan.known or (f.at or 0) < min(known)
            ]
        return outcome

    def _broken(self, result: CaseResult) -> list[str]:
        levels = ("MUST", "SHOULD") if self._plan.strict else ("MUST",)
        return [f.rule for f in result.findings if rules()[f.rule].level in levels and f.rule not in self._plan.known]


def _is_must(rule: str) -> bool:
    return rules()[rule].level == "MUST"


def _case(name: str, steps: list[Json], parent: ParentKind) -> Case:
    scenario = Scenario.model_validate({"title": "A generated sequence", "rules": ["CALL-3"], "steps": steps})
    return Case(name, scenario, parent)


def _up_to_failure(failure: Failure) -> Moves:
    """The moves up to the step in which the failure showed, as far as the finding tells."""
    step = next(finding.step for finding in failure.result.findings if finding.rule == failure.rule) or ""
    number = step.removeprefix("step ").partition(":")[0]
    ends = range(1, len(failure.moves)) if number.isdecimal() else ()
    end = next((end for end in ends if len(steps_of(failure.moves[:end])) >= int(number)), None)
    return failure.moves[:end]


@contextlib.contextmanager
def no_traces_of_hypothesis() -> Iterator[None]:
    """Even without a database, it keeps caches in the working directory."""
    with tempfile.TemporaryDirectory(prefix="bridgespec-") as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)
