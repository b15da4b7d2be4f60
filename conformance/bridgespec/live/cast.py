"""What the steps of one case share: its threads, its variables, and the patience to wait for the bridge."""

import itertools
from collections.abc import Callable
from typing import Any, NoReturn

from bridgespec.engine.state import SimThread
from bridgespec.judge.model import Call, Child, Debt, Parent
from bridgespec.live.disk import secret_in
from bridgespec.live.session import Scope, Session, TargetGoneError
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Step
from bridgespec.scenarios.values import filled
from bridgespec.text import brief
from bridgespec.trace import Json
from bridgespec_spec import rules

#: Once a case has failed, a missing frame is most likely the same fault again, and not worth a whole deadline.
_PATIENCE_AFTER_FAILURE = 0.3
#: A frame that pays a debt may belong to no case, and so wake nobody.
_LOOK_AGAIN = 0.25
#: A bridge that keeps sending other frames cannot put a deadline off for good.
_MOST_DEADLINES = 12
_call_numbers = itertools.count(1)


class StuckError(Exception):
    """The bridge has broken a rule in a way that leaves nothing to play on with."""


class ImpossibleStepError(Exception):
    """The step cannot be played as things stand, through no fault that the bridge is known to have."""


class Cast:
    def __init__(self, case: Case, session: Session, scope: Scope) -> None:
        self.case, self.session, self.scope = case, session, scope
        self.engine, self.ledger = session.engine, session.judge.ledger
        #: A value may be a function, for what is known only later.
        self.variables: dict[str, Any] = {}
        self.parents: list[Parent] = []
        self.calls: list[Call] = []
        self.step: Step | None = None
        #: A replay has taken another course than its recording, so recorded results no longer apply.
        self.diverged = False
        #: Set if the target's own policy refused a model that the case needs.
        self.forbidden: str | None = None
        session.scopes.append(scope)

    def value(self, value: Any) -> Any:
        return filled(value, self.lookup)

    def fields(self, value: Any) -> Json:
        """A value that is merged into others."""
        found = self.value(value)
        if not isinstance(found, dict):
            raise ImpossibleStepError(f"the step gives {brief(found)} where an object belongs")
        return found

    def lookup(self, name: str) -> Any:
        base, _, attribute = name.partition(".")
        found = self.variables.get(base)
        found = found() if callable(found) else found
        if found is None:
            raise ImpossibleStepError(f"{base} has no value")
        return self._attribute(name, str(found), attribute) if attribute else found

    def _attribute(self, name: str, thread_id: str, attribute: str) -> Any:
        thread, known = self.engine.threads.get(thread_id), self.ledger.threads.get(thread_id)
        if attribute == "version" and isinstance(known, Child):
            return max(known.version, 0)
        if attribute == "turn" and thread and thread.turns:
            return thread.turns[-1].id
        if attribute == "cwd" and thread:
            return thread.settings["cwd"]
        raise ImpossibleStepError(f"{name} has no value")

    def text(self, value: Any) -> Any:
        """A model's or user's words, which the bridge must keep off its disk."""
        text = self.value(value)
        if isinstance(text, str) and (secret := secret_in(text)):
            self.scope.secrets.add(secret)
        return text

    def thread(self, who: str | None, *, is_parent: bool = True) -> SimThread:
        """By default the first parent, or the child that was started last."""
        if who:
            thread = self.engine.threads.get(str(self.lookup(who)))
        elif is_parent:
            thread = self.engine.threads.get(self.parents[0].id) if self.parents else None
        else:
            children = [child for parent in self.parents for child in parent.children.values()]
            latest = max(children, key=lambda child: child.used_at, default=None)
            thread = self.engine.threads.get(latest.id) if latest else None
        if thread is None:
            raise ImpossibleStepError(f"there is no thread for {who or ('the parent' if is_parent else 'the child')}")
        return thread

    def new_call_id(self) -> str:
        # Real engines use both shapes.
        number = next(_call_numbers)
        return f"call_{number:06}" if number % 4 else f"exec-{number:06}"

    def has_failed(self) -> bool:
        findings = self.session.judge.verdicts.findings.get(self.scope, ())
        return any(rules()[finding.rule].level == "MUST" for finding in findings)

    @property
    def blamed_rule(self) -> str:
        return (self.step and self.step.rule) or self.case.scenario.rules[0]

    def expectation_held(self) -> None:
        self.session.judge.verdicts.exercised[self.scope].add(self.blamed_rule)

    def fail(self, expected: str, actual: str, rule: str | None = None) -> NoReturn:
        """End the case. Where a checker has already named a fault, this is only its consequence."""
        rule = rule or self.blamed_rule
        findings = self.session.judge.verdicts.findings.get(self.scope, ())
        if not self.has_failed() and all(finding.rule != rule for finding in findings):
            self.session.observe(self.scope, rule, expected, actual)
        raise StuckError

    def debts(self) -> list[Debt]:
        return self.session.judge.owed(self.scope, self.parents)

    async def pause(self, seconds: float) -> None:
        if await self.session.until(lambda: self.session.gone, self.scope, seconds):
            raise TargetGoneError

    async def settle(self, goal: Callable[[], object] | None = None, what: str = "", about: object = None) -> None:
        """Wait until the bridge owes nothing that is due, and `goal` is reached.

        Time counts only while the bridge serves no case at all, so a slow or busy bridge is never taken for a hung one.
        `about` is what the goal waits for; if a debt is about the same, the goal is due when that debt is.
        """
        session, began_ms = self.session, self.session.now_ms()
        # How long the case's trace was at the last probe: a frame since then earns another.
        probed = -1
        while not session.gone:
            # Frames in transit are due at once, and asking the checkers costs more than waiting for them.
            early = session.now_ms() - began_ms < _LOOK_AGAIN * 1000
            if early and session.judge.relay.owes(self.scope) and await session.next_frame(self.scope, _LOOK_AGAIN):
                continue
            now_ms, debts = session.now_ms(), self.debts()
            reached = goal is None or goal()
            awaited = [debt for debt in debts if debt.due_ms <= now_ms or (not reached and debt.about is about)]
            if reached and not awaited:
                session.progressed()
                return
            due_ms = max(min((debt.due_ms for debt in awaited), default=began_ms), began_ms, session.progress_ms)
            patience = _PATIENCE_AFTER_FAILURE if self.has_failed() else session.timeout
            left = (due_ms - now_ms) / 1000 + patience
            if left > 0:
                probed = -1
                await session.next_frame(self.scope, min(left, _LOOK_AGAIN))
            elif probed == len(self.scope.records) or self.has_failed() or -left > _MOST_DEADLINES * patience:
                self._miss(awaited, what)
            else:
                probed = len(self.scope.records)
                # After a stall of the whole machine the probe comes back first; give the rest a moment too.
                await session.probe()
                await self.pause(session.timeout / 10)
                await self._let_work()
        raise TargetGoneError

    async def _let_work(self) -> None:
        seen = len(self.scope.records)
        await self.session.let_work(lambda: len(self.scope.records) > seen)

    def _miss(self, awaited: list[Debt], what: str) -> NoReturn:
        actual = f"nothing within {self.session.timeout:g} s, though the bridge still relays other traffic"
        # An unanswered call is often the consequence of a more telling debt.
        debt = min(awaited, key=lambda d: (rules()[d.rule].level != "MUST", d.rule == "CALL-2", d.at), default=None)
        self.fail(debt.what if debt else what, actual, debt.rule if debt else None)
