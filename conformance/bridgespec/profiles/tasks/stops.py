"""Which of a task's turns the bridge must interrupt, which it may, and what it says of them."""

from collections.abc import Iterator

from bridgespec.judge.checkers.lifecycle import WATCHDOG_MS
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Command, Debt, Parent, Turn
from bridgespec.profiles.tasks.grounds import grounds, needs_permit
from bridgespec.profiles.tasks.model import Job, TaskChecker
from bridgespec.trace import Json

_RULE = "TASK-13"


class Stops(TaskChecker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: When the bridge last tried to interrupt each open turn.
        self._tried_at: dict[Turn, int] = {}

    def _stops(self, job: Job) -> bool:
        asks = job.kind == "stop" or job.arguments.get("mode") == "interrupt_and_send"
        return asks and not job.first and not any(cause.certain for cause in grounds(self.ledger, self.board, job))

    def commanded(self, command: Command) -> None:
        session = self.board.session_of(command.thread)
        if command.kind != "interrupt" or session is None:
            return
        # One that comes too late counts as well.
        turn = session.thread.turns.get(command.turn_id) if command.turn_id else session.open_turn
        if turn is None:
            return
        if turn.active:
            self._tried_at[turn] = command.at
        owner = session.thread.parent
        jobs = [job for job in self.board.jobs.values() if job.session is session]
        turn.may_stop |= any(map(self._stops, jobs)) or command.t_ms - turn.t_ms > WATCHDOG_MS
        if owner and needs_permit(session.thread.settings, owner):
            turn.may_stop |= bool(self.board.grants) or not self.ledger.staged
        rule = "TASK-3" if any(job.first for job in jobs) else _RULE
        self.expect(rule, turn.may_stop, "the task's turn left to run", "the bridge interrupted it")

    def turn_ended(self, turn: Turn) -> None:
        self._tried_at.pop(turn, None)

    def judge(self, job: Job, result: Json) -> None:
        session, found = job.session, job.found
        if job.kind != "stop" or not job.sound or session is None:
            return
        outcome = result["outcome"]
        if job.first:
            first = job.first.call.payload.get("outcome")
            if first in ("confirmed", "no_active_turn"):
                self.expect("TASK-3", outcome == first, "the first result, {0}", "{1}", first, outcome)
            return
        runs_on = found is not None and found.active
        ended = [session.outcome(turn) for turn in session.turns[session.ended_by(job.call.at) :] if not turn.active]
        if outcome == "confirmed":
            true = not runs_on and result["turnOutcome"] in ended
            self.expect(_RULE, true, "confirmed only for a turn that has ended, with its outcome", "{0}", result)
        elif outcome == "no_active_turn":
            unseen = found is None or found.shown_at > job.call.at
            self.expect(
                _RULE,
                not runs_on or (unseen and not (found and found.command)),
                "a stop of the open turn",
                "{0}",
                outcome,
            )
        elif found and runs_on:
            tried = self._tried_at.get(found, 0) > job.call.at or found.started_at > job.call.at
            self.expect(_RULE, tried, "turn/interrupt for the open turn", "unconfirmed, without one")
            found.may_stop = True

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for job in self.board.jobs_of(parent):
            turn = job.found
            if turn and turn.active and turn.started_at != NEVER and turn not in self._tried_at and self._stops(job):
                what = f"turn/interrupt for the task's turn {turn.id}"
                yield Debt(_RULE, what, turn, job.call.at, max(job.call.t_ms, turn.started_ms))
