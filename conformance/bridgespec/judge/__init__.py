"""The judge: reads a trace record by record, and says which rules it exercises and which it breaks."""

import math
from collections.abc import Collection, Iterable
from typing import Any

from bridgespec.judge.audience import Audience
from bridgespec.judge.checker import Checker
from bridgespec.judge.checkers import CORE_CHECKERS
from bridgespec.judge.frames.express import Express
from bridgespec.judge.frames.lift import Lift
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Debt, Parent
from bridgespec.judge.verdicts import Verdicts
from bridgespec.profiles import checkers_of
from bridgespec.recorder import may_be_scrubbed
from bridgespec.recording import Recording
from bridgespec.results import Finding
from bridgespec.trace import Json, Record
from bridgespec_spec import limit, rules

#: A bridge may wait this long for the engine's reply, and owes the family nothing meanwhile.
ENGINE_PATIENCE_MS = 1000 * limit("engine_reply_seconds")
#: In a recording nobody set deadlines. A debt counts as unpaid once the bridge has relayed a frame this much younger.
RECORDED_GRACE_MS = 3_000
_THREADS_KEPT = 512
_ENDINGS = ("desktop_closed", "engine_exited")


class Judge:
    def __init__(self, header: Json, first: Iterable[type[Checker]] = ()) -> None:
        """`header` is the trace's: `staged` if the runner made it, with its `profiles` and `parent_providers`.

        The checkers in `first` hear each event before all others.
        """
        self.verdicts = Verdicts()
        self.ledger = Ledger(
            self.verdicts, staged=header.get("staged") is True, parent_providers=_names(header, "parent_providers")
        )
        self.ledger.tools_are_the_hosts = header.get("binding") == "http"
        self.ledger.scrubbed = may_be_scrubbed(header)
        self._profiles = [make(self.ledger) for make in checkers_of(_names(header, "profiles"))]
        self.ledger.audience = Audience([*(make(self.ledger) for make in (*first, *CORE_CHECKERS)), *self._profiles])
        self.lift = Lift(self.ledger, self._profiles)
        self.relay = self.lift.relay
        self._written_off: set[tuple[str, object]] = set()

    def read(self, record: Record) -> None:
        self.verdicts.record = record
        if record.mark is not None:
            self._mark(record.mark, record.detail or {})
        elif not (self.ledger.ending or (self._profiles and self.ledger.audience.claim(record))):
            self.lift.read(record)

    def read_all(self, recording: Recording) -> None:
        """A whole recording. Nobody marked its missed deadlines, unless the runner made it, so its times tell."""
        verdicts, ledger, relay, lift = self.verdicts, self.ledger, self.relay, self.lift.read
        audit_every_ms = math.inf if ledger.staged else RECORDED_GRACE_MS
        express = Express(recording, ledger, self.lift, audit_every_ms)
        for record in express:
            verdicts.record = record
            if record.mark is not None:
                express.hand_over()
                self.read(record)
            elif not (ledger.ending or (self._profiles and ledger.audience.claim(record))):
                if record.to == "desktop":
                    express.hand_over()
                lift(record)
            if abs(relay.alive_ms - relay.audited_ms) > audit_every_ms and not ledger.ending:
                express.hand_over()
                self._audit()
        self.finish()

    def finish(self) -> None:
        if not self.ledger.ending:
            self.relay.finish()
            if not self.ledger.staged:
                self._audit()

    def owed(self, scope: Any, parents: Iterable[Parent]) -> list[Debt]:
        """Everything that the bridge has yet to send, for one case."""
        if self.ledger.ending:
            return []
        debts = list(self.relay.owed(scope))
        for parent in parents:
            debts += self._owed_to(parent)
        return debts

    def _owed_to(self, parent: Parent) -> list[Debt]:
        not_before = max((c.t_ms + ENGINE_PATIENCE_MS for c in parent.commands), default=parent.engine_ms)
        return [
            debt if debt.due_ms >= not_before else Debt(debt.rule, debt.what, debt.about, debt.at, not_before)
            for owed in self.ledger.audience.owed
            for debt in owed(parent)
            if (debt.rule, debt.about) not in self._written_off
        ]

    def _audit(self) -> None:
        now = self.relay.audited_ms = self.relay.alive_ms
        debts = [debt for debt in self.relay.owed(None) if debt.due_ms + RECORDED_GRACE_MS < now]
        for debt in debts:
            self.relay.write_off(None, debt.at)
        for parent in list(self.ledger.stirred):
            if owed := self._owed_to(parent):
                debts += [debt for debt in owed if debt.due_ms + RECORDED_GRACE_MS < now]
            else:
                self.ledger.stirred.discard(parent)
        for debt in sorted(debts, key=lambda debt: debt.at):
            self._written_off.add((debt.rule, debt.about))
            actual = f"nothing in the {(now - debt.due_ms) / 1000:.0f} s that followed, though other frames passed"
            self.verdicts.add(None, Finding(debt.rule, debt.what, actual, debt.at))
        if len(self.ledger.threads) > 2 * _THREADS_KEPT:
            self.relay.forget(self.ledger.forget_oldest(keep=_THREADS_KEPT))

    def _mark(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self.finish()
            self.lift.restart()
            self.ledger.ending = False
            self.relay.audited_ms = self.relay.alive_ms = self.verdicts.record.t_ms
        elif mark in _ENDINGS:
            self.ledger.ending = True
        elif mark == "observed":
            self._observed(detail)
        self.ledger.mark(mark, detail)

    def _observed(self, detail: Json) -> None:
        """What only the runner can see: a missed deadline, a process left behind, a file on disk."""
        record, rule = self.verdicts.record, str(detail.get("rule"))
        if rule not in rules():
            return
        self.verdicts.saw(rule)
        if "actual" in detail:
            finding = Finding(rule, str(detail.get("expected")), str(detail["actual"]), record.at)
            self.verdicts.add(record.scope, finding)


def _names(header: Json, key: str) -> Collection[str]:
    value = header.get(key)
    return [str(name) for name in value] if isinstance(value, list) else []
