"""What read and wait tell: the truth, each thing once, and no reasoning."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Debt, Parent
from bridgespec.judge.strings import strings_in
from bridgespec.profiles.tasks.model import LIMITS, SHORTEST_QUOTE, Job, Session, Task, TaskChecker, is_cut_of
from bridgespec.text import utf16_units
from bridgespec.trace import Json

_READ, _WAIT = "TASK-14", "TASK-15"
#: Below this, timers are too coarse to tell an early return from a punctual one.
_SHORTEST_TIMED_MS = 200


@dataclass(slots=True)
class _Reader:
    #: How many of the task's agent messages its history reads have given; None once that is not known.
    messages: int | None = 0
    #: The fewest and the most ended turns that its waits can have told it of.
    fewest_ends: int = 0
    most_ends: int = 0


def leaked_thought(session: Session, value: object) -> str | None:
    public = [*(words for said in session.said.values() for words in said), *(words for _, words in session.heard)]
    openings = [thought[: 2 * SHORTEST_QUOTE] for thought in session.thoughts if len(thought) >= SHORTEST_QUOTE]
    shown = strings_in(value) if openings else []
    return next(
        (o for o in openings if any(o in text for text in shown) and not any(o in text for text in public)), None
    )


class Reading(TaskChecker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._readers: dict[tuple[str, Session], _Reader] = {}

    def _reader(self, job: Job, session: Session) -> _Reader:
        new = _Reader(0, session.inherited, session.inherited)
        return self._readers.setdefault((job.call.thread_id, session), new)

    def marked(self, mark: str, detail: Json) -> None:
        for (_, session), reader in self._readers.items() if mark == "restart" else ():
            # A cursor may start over.
            reader.messages, reader.fewest_ends = None if reader.messages else 0, session.inherited

    def judge(self, job: Job, result: Json) -> None:
        if job.sound and job.kind == "wait":
            self._judge_wait(job, result)
        elif job.sound and job.kind == "read" and job.task and job.session:
            self._check_snapshot(job, job.task, job.session, result)
            if job.arguments["view"] == "history":
                self._check_history(job, job.session, result)

    def _check_snapshot(self, job: Job, task: Task, session: Session, shown: Json) -> None:
        at, thought = job.call.at, leaked_thought(session, shown)
        self.expect(_READ, thought is None, "no reasoning", "{0}", thought)
        wanted: Json = {"state": "ready", "sessionId": session.thread.id}
        wanted |= {"ownerEpoch": task.epoch} if task.access_at < at else {}
        if session.steady_since(at):
            ended, turn = [turn for turn in session.turns if not turn.active], session.open_turn
            wanted |= {"lastTurn": session.outcome(ended[-1]) if ended else None}
            wanted |= {"expectedTurn": len(session.turns) if turn else None}
            states: tuple[str, ...] = ("running", "interrupting") if turn else ("idle",)
            states += ("reconciling",) if session.thread.troubled else ()
            if not session.queue or turn:
                self.expect(_READ, shown["execution"] in states, "execution: {0}", "{1}", states[0], shown["execution"])
            if (asking := asked_of_user(session, at)) is not None:
                wanted["pendingIntervention"] = asking
        for name, value in wanted.items():
            got = shown.get(name, "none" if name == "pendingIntervention" else None)
            self.expect(_READ, got == value, "{0} as {1}", "{2}", name, value, got)

    def _check_history(self, job: Job, session: Session, result: Json) -> None:
        entries, reader = result["history"], self._reader(job, session)
        numbers = [job.arguments.get("afterCursor", -1), *(entry["seq"] for entry in entries)]
        self.expect(_READ, numbers == sorted(set(numbers)), "entries in order, after the cursor", "{0}", numbers)
        length = sum(utf16_units(entry["text"]) for entry in entries)
        fits = len(entries) <= job.arguments["limit"] and length <= LIMITS["page_length"]
        self.expect(_READ, fits and (entries or not result["truncated"]), "one page", "{0} entries", len(entries))
        for text in (entry["text"] for entry in entries if entry["kind"] == "user"):
            heard = any(text[:-1] in words for _, words in session.heard)
            sent = any(text[:-1] in letter.send.text for letter in session.letters if letter.send)
            self.expect(
                _READ, heard or sent or self.ledger.is_scrubbed(text), "only messages that the task got", "{0}", text
            )
        shown = [entry["text"] for entry in entries if entry["kind"] == "assistant"]
        said = [words for turn in session.turns for words in session.said[turn.id]]
        start = (
            reader.messages if "afterCursor" not in job.arguments else 0 if not job.arguments["afterCursor"] else None
        )
        starts = range(len(said) + 1) if start is None else [start]
        in_order = any(
            len(said[n:]) >= len(shown) and all(map(partial(is_cut_of, self.ledger), shown, said[n:])) for n in starts
        )
        if self.expect(_READ, in_order, "the agent's messages {0}", "{1}", said[start:], shown) and start is not None:
            due = sum(len(session.said[turn.id]) for turn in session.turns[: session.ended_by(job.call.at)])
            whole = result["truncated"] or start + len(shown) >= due
            self.expect(_READ, whole, "the agent's messages {0}", "{1}, and not truncated", said[start:due], shown)
        if "afterCursor" not in job.arguments and reader.messages is not None:
            rivals = any(other.kind == "read" for other in self.board.jobs_of(job.call.parent))
            reader.messages = None if rivals else reader.messages + len(shown)

    def _judge_wait(self, job: Job, result: Json) -> None:
        call, targets, rows = job.call, job.arguments["targets"], result["targets"]
        named = [target["taskId"] for target in targets]
        if not self.expect(_WAIT, [row["taskId"] for row in rows] == named, "the targets {0}", "{1}", named, rows):
            return
        missed = self._news(job, call.at)
        woke = any("wake" in row or "error" in row for row in rows)
        self.expect(
            _WAIT, result["timedOut"] == (result["ending"] == "timed_out"), "timedOut as the ending says", "{0}", result
        )
        self.expect(_WAIT, woke or result["ending"] != "woke", "a target that woke it", "none has a wake")
        if result["ending"] == "timed_out":
            asked, took = job.arguments["timeoutMs"], call.answered_ms - call.t_ms
            self.expect(_WAIT, not missed, "a wake, since {0}", "it timed out", missed)
            waited = asked < _SHORTEST_TIMED_MS or took > asked / 2
            self.expect(_WAIT, waited, "a wait of {0} ms", "it timed out after {1} ms", asked, round(took))
        for target, row in zip(targets, rows, strict=True):
            task = self.board.tasks.get(row["taskId"])
            if task and task.access_at < call.at and not task.is_read_by(call.thread_id):
                self.expect("TASK-17", "error" in row and "execution" not in row, "an error alone", "{0}", row)
            elif task and task.session and "execution" in row:
                self._check_snapshot(job, task, task.session, row)
                self._check_wake(job, task.session, target, row.get("wake"))

    def _check_wake(self, job: Job, session: Session, target: Json, wake: object) -> None:
        reader, caller = self._reader(job, session), job.call.thread_id
        if wake == "turn_ended":
            told = session.inherited if "afterCursor" in target else reader.fewest_ends
            self.expect(_WAIT, session.ended > told, "a wake for each turn's end once", "one without a new end")
            reader.most_ends = session.ended
            if "afterCursor" not in target:
                reader.fewest_ends = max(told + 1, session.ended_by(job.call.at))
        elif wake == "needs_attention":
            new = [ask for ask in session.asks if ask.closed_at > job.call.at and caller not in ask.told]
            self.expect(_WAIT, new, "a wake for each request to the user once", "one without a new request")
            for ask in [ask for ask in new if ask.shown_at < job.call.at] or new[:1]:
                ask.told.add(caller)

    def _news(self, job: Job, before: int) -> str | None:
        """What the wait must return for, of the things that the bridge knew before then."""
        for target in job.arguments["targets"]:
            task = self.board.tasks.get(target["taskId"])
            if task and task.session and "afterCursor" not in target and task.is_read_by(job.call.thread_id):
                if task.session.ended_by(before) > self._reader(job, task.session).most_ends:
                    return "a turn has ended"
                asks = [ask for ask in task.session.asks if ask.closed_at == NEVER]
                if asks and all(ask.shown_at < before and job.call.thread_id not in ask.told for ask in asks):
                    return "the task needs the user"
        return None

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for job in self.board.jobs_of(parent):
            call, turn = job.call, parent.turns.get(job.call.turn_id)
            if job.kind == "wait" and job.arguments and (turn is None or turn.active):
                news, patience = self._news(job, NEVER), job.arguments["timeoutMs"]
                what = f"the answer to {call.tool}, since {news or 'its time is up'}"
                yield Debt(
                    _WAIT, what, call, call.at, max(call.t_ms, parent.engine_ms) if news else call.t_ms + patience
                )


def asked_of_user(session: Session, at: int) -> str | None:
    """The `pendingIntervention` that has surely held since then, or None if it may have changed."""
    if any(ask.shown_at > at and ask.closed_at > at for ask in session.asks):
        return None
    kinds = {ask.kind for ask in session.asks if ask.closed_at == NEVER}
    # The engine's word that an answered request is over may still be on its way.
    just_closed = any(
        ask.closed_at != NEVER and session.open_turn and ask.at > session.open_turn.requested_at for ask in session.asks
    )
    return None if just_closed or len(kinds) > 1 else next(iter(kinds), "none")
