"""What reaches a task's thread: each accepted message once, each queued one in a turn of its own, and no other."""

from collections.abc import Iterator

from bridgespec.judge.model import Call, Command, Debt, Parent
from bridgespec.profiles.tasks.model import MAKERS, Job, Letter, Session, TaskChecker, is_cut_of
from bridgespec.trace import Json

_QUEUE, _UNCERTAIN, _WHOLE = "TASK-12", "TASK-4", "TASK-11"


class Messages(TaskChecker):
    def marked(self, mark: str, detail: Json) -> None:
        for session in self.board.sessions.values() if mark == "restart" else ():
            for letter in session.letters:
                if letter.send is None:
                    letter.dropped = letter.dropped or "lost"
                elif letter.send.outcome == "pending":
                    letter.send.outcome, letter.send.concluded_at = "uncertain", self.ledger.at

    def commanded(self, command: Command) -> None:
        session = self.board.session_of(command.thread)
        if session is None or command.kind not in ("send", "wake"):
            return
        firsts = [job.letter for job in self.board.jobs_of(command.parent) if job.kind in MAKERS and job.letter]
        letters = session.letters or ([] if session.task else firsts)
        carried = [letter for letter in letters if any(text in command.text for text in letter.texts)]
        letter = min(
            carried, key=lambda one: (not _is_due(one), bool(one.send), -len(one.texts[0]), one.queued), default=None
        )
        if letter is None:
            edited = any(letter.queued and str(letter.job.call.text) in command.text for letter in letters)
            self.fail(_QUEUE if edited else _WHOLE, "only the owner's messages, each whole", "{0}", command.text)
        elif not _is_due(letter):
            self._fail_as_undue(letter, command)
        else:
            self._check_place(session, letter)
            letter.send = command
            if letter not in session.letters:
                session.letters.append(letter)

    def _fail_as_undue(self, letter: Letter, command: Command) -> None:
        if letter.send is None:
            rule = _QUEUE if letter.dropped == "withdrawn" else "TASK-2"
            self.fail(rule, "no sending of a message that was {0}", "{1}", letter.dropped, command.text)
            return
        retried = any(job.first is letter.job for job in self.board.jobs_of(letter.job.call.parent))
        rule = _UNCERTAIN if letter.send.outcome == "uncertain" else "TASK-3" if retried else _WHOLE
        self.fail(rule, "the message sent once", "it was sent again: {0}", command.text)

    def _check_place(self, session: Session, letter: Letter) -> None:
        turn = session.open_turn
        # A turn of the user's may have begun while the message was on its way.
        joins = session.sending or (turn and (turn.command or turn.shown_at < self.ledger.at))
        if letter.queued:
            self.expect(_QUEUE, not joins, "a queued message held until the open turn has ended", "it was sent into it")
            oldest = next(
                other for other in session.queue if other is letter or other.job.call.answered_at < letter.job.call.at
            )
            self.expect(_QUEUE, oldest is letter, "the oldest first: {0}", "{1}", oldest.texts[0], letter.texts[0])
        elif letter.job.arguments.get("mode") == "interrupt_and_send" and letter.job.found:
            texts = "the message held until the turn has ended", "it was sent into it"
            self.expect("TASK-13", not letter.job.found.active, *texts)

    def concluded(self, command: Command) -> None:
        session = self.board.session_of(command.thread)
        for letter in session.letters if session and command.outcome == "accepted" else ():
            if letter.send is command:
                letter.turn_id = command.turn_id

    def called(self, call: Call) -> None:
        job = self.board.jobs.get(call)
        if job and job.action == "edit" and not job.first and (letter := _named(job)) and not letter.send:
            letter.texts.append(job.arguments["text"])

    def judge(self, job: Job, result: Json) -> None:
        letter = (job.first or job).letter
        if job.kind == "queue":
            self._judge_queue(job, result)
        elif job.kind == "operation" and job.sound:
            self._judge_operations(job, result)
        elif letter and job.sound and job.kind == "send":
            self._judge_send(job, letter, result)
        elif letter and job.sound and result["preparation"] == "ready":
            self._judge_delivery(letter, result.get("delivery"), job.call.at)
        elif letter and not job.call.success:
            self._judge_refusal(job, letter)

    def _judge_refusal(self, job: Job, letter: Letter) -> None:
        if letter.job is job and letter.send is None:
            letter.dropped = "refused"
        elif job.call.code == "DELIVERY_UNKNOWN":
            self.saw(_UNCERTAIN)
            if job.first and letter.arrived:
                self.fail("TASK-21", "replayed, since the history shows the message", "DELIVERY_UNKNOWN")
        elif letter.job is job and job.call.code in ("DISPATCH_REFUSED", "STOP_NOT_CONFIRMED", "TARGET_UNAVAILABLE"):
            self._judge_delivery(letter, "failed", job.call.at)

    def _judge_send(self, job: Job, letter: Letter, result: Json) -> None:
        delivery, first = result["delivery"], job.first
        if first and letter.id:
            self.expect(
                "TASK-3", result["messageId"] == letter.id, "the messageId {0}", "{1}", letter.id, result["messageId"]
            )
        letter.id = letter.id or result["messageId"]
        if delivery == "pending":
            waited = letter.queued and (letter.send is None or letter.send.concluded_at > job.call.at)
            self.expect(_WHOLE, waited, "pending only for a message in the queue", "pending")
            return
        self._judge_delivery(letter, "accepted", job.call.at)
        if first and first.call.answered_at < job.call.at:
            self.expect("TASK-3", delivery == "replayed", "delivery: replayed", "{0}", delivery)
            if letter.send and letter.send.outcome == "uncertain":
                self.saw("TASK-21")

    def _judge_delivery(self, letter: Letter, claim: object, since: int) -> None:
        """Whether the claim was true at some moment since then."""
        send, true = letter.send, set()
        if letter.arrived:
            true |= {"accepted", "consumed"}
        if send and send.outcome in ("pending", "uncertain"):
            true |= {"unknown"}
        if letter.failed:
            true |= {"failed"}
        if letter.dropped == "withdrawn":
            true |= {"withdrawn"}
        if not letter.dropped and (send is None or send.concluded_at > since):
            true |= {"prepared", "dispatching"} if letter.queued or letter.job.call.pending else {"failed"}
        rule = _UNCERTAIN if "unknown" in true else _QUEUE if letter.queued else _WHOLE
        self.expect(rule, claim in true, "a delivery that is {0}", "{1}", sorted(true), claim)

    def _judge_operations(self, job: Job, result: Json) -> None:
        for row in result["operations"]:
            first = self.board.operations.get((job.call.thread_id, row["operationId"]))
            letter = first.letter if first else None
            if letter is None or letter.job.call.pending:
                continue
            if job.action == "cancel" and letter.queued and not (letter.send or letter.dropped):
                letter.dropped = "withdrawn"
            self._judge_delivery(letter, row.get("delivery"), job.call.at)

    def _judge_queue(self, job: Job, result: Json) -> None:
        session, letter = job.session, None if job.first else _named(job)
        changed = result["changed"] if job.sound else None
        if letter and job.action == "edit" and job.arguments["text"] in letter.texts[1:]:
            letter.texts.remove(letter.texts[0] if changed == "edited" else job.arguments["text"])
        if not job.sound or session is None:
            return
        if letter and job.is_write:
            waits = not (letter.send or letter.dropped)
            wanted = {"edit": "edited", "withdraw": "withdrawn"}[str(job.action)]
            raced = (
                letter.send
                and letter.send.at > job.call.at
                and changed == "edited"
                and letter.texts[0] in letter.send.text
            )
            # The bridge may have taken it from the queue, and not yet have sent it.
            leaving = changed == "already_consumed" and not session.open_turn
            true = changed == wanted or leaving if waits else changed in ("already_consumed", "nothing") or raced
            self.expect(_QUEUE, true, "changed: {0}", "{1}", wanted if waits else "already_consumed", changed)
            letter.dropped = "withdrawn" if waits and changed == "withdrawn" else letter.dropped
        others = [other for other in self.board.jobs_of(job.call.parent) if other.task is job.task]
        if session.steady_since(job.call.at) and session.open_turn and not others:
            rows = [(row["messageId"], row["text"]) for row in result["messages"] if row["list"] == "queue"]
            queue = [(letter.id, letter.texts[0]) for letter in session.queue]
            same = len(rows) == len(queue) and all(
                a == b and is_cut_of(self.ledger, x, y) for (a, x), (b, y) in zip(rows, queue, strict=True)
            )
            self.expect(_QUEUE, same, "the queue {0}", "{1}", queue, rows)

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for task in self.board.created_by.get(parent, ()):
            session = task.session
            if session and not (session.open_turn or session.sending or self.board.grants) and session.queue:
                call = session.queue[0].job.call
                if not call.pending and session.thread.parent and session.thread.parent.trouble_at < call.at:
                    due_ms = max(call.answered_ms, *(turn.ended_ms for turn in session.turns[-1:]), 0)
                    yield Debt(_QUEUE, "the oldest queued message, as a new turn", session.queue[0], call.at, due_ms)


def _is_due(letter: Letter) -> bool:
    return not letter.dropped and (letter.send is None or letter.send.outcome == "refused")


def _named(job: Job) -> Letter | None:
    named = job.arguments.get("messageId")
    return (
        next((letter for letter in job.session.letters if letter.id == named), None) if job.session and named else None
    )
