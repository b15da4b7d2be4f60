"""The desktop's two methods: what a card shows, to whom, and what counts as accepted."""

from bridgespec.judge.checker import Checker
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Command, Parent
from bridgespec.judge.strings import strings_in
from bridgespec.profiles._methods import MethodCall, MethodChecker
from bridgespec.profiles.tasks.model import SHORTEST_QUOTE, TABLES, Session, Task, board_of, is_cut_of
from bridgespec.profiles.tasks.reading import asked_of_user, leaked_thought
from bridgespec.text import utf16_units
from bridgespec.trace import Json
from bridgespec_spec import problems, schema

_LIST = "tasks/cards/list"
_RETURN, _HIDDEN, _ACCEPTANCE = "TASK-18", "TASK-19", "TASK-20"


def check_acceptance(checker: Checker, task: Task, holder: Json) -> None:
    verdict, by = task.verdict
    wanted = {"verdict": verdict, "by": by, "accepted": verdict == "pass" and by in ("user", "deterministic_check")}
    got = {name: holder["acceptance"].get(name) for name in wanted}
    checker.expect(_ACCEPTANCE, got == wanted, "the acceptance {0}", "{1}", wanted, got)


class Cards(MethodChecker):
    methods = TABLES["methods"]
    rule = "TASK-1"

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._board = board_of(ledger)

    def requested(self, call: MethodCall) -> None:
        if call.method != _LIST and (task := self._board.tasks.get(str(call.params.get("taskId")))):
            task.verdict_at = NEVER

    def commanded(self, command: Command) -> None:
        parent = command.parent
        if parent and command.kind in ("send", "wake", "deliver", "start_thread") and not parent.calls:
            looking = any(call.method == _LIST and call.thread_id == parent.id for call in self.pending.values())
            tasks = self._board.created_by.get(parent, ())
            if looking and self.ledger.staged and not parent.children and not any(map(_has_work, tasks)):
                self.fail(_HIDDEN, "nothing sent while cards are listed", "{0}", command.name)

    def responded(self, call: MethodCall) -> None:
        schemas, task = self.methods[call.method], self._board.tasks.get(str(call.params.get("taskId")))
        thread = self.ledger.threads.get(call.thread_id or "")
        if task and call.method != _LIST:
            task.verdict_at = self.ledger.at
        code = "BAD_REQUEST" if problems(f"tasks/{schemas['params']}", call.params) else None
        if code is None and call.method != _LIST:
            if not (task or self.ledger.staged):
                return
            code = "TASK_NOT_FOUND" if not task or task.creator is not thread else None if task.session else "NOT_READY"
        if code or call.result is None:
            rule = _ACCEPTANCE if call.method != _LIST and call.result is not None else "TASK-2"
            self.expect(rule, code and call.code == code, "{0}", "{1}", code or "a result", call.code or call.result)
            return
        if not self.follows("TASK-2", f"tasks/{schemas['result']}", call.result):
            return
        if task and call.method != _LIST:
            task.verdict = call.params["verdict"], call.params["by"]
            check_acceptance(self, task, call.result)
        elif thread:
            self._check_links(call, call.result, self._board.created_by.get(thread, []))

    def _check_links(self, call: MethodCall, result: Json, created: list[Task]) -> None:
        session = self._board.sessions.get(call.thread_id or "")
        if own := session and session.task:
            origin = result["origin"] or {}
            wanted, got = (own.id, own.creator.id), (origin.get("taskId"), origin.get("sessionId"))
            self.expect(_HIDDEN, got == wanted, "an origin with the task and its creator, {0}", "{1}", wanted, got)
        cards = {card["taskId"]: card for card in result["cards"]}
        strangers = [name for name in cards if name in self._board.tasks and self._board.tasks[name] not in created]
        self.expect(_HIDDEN, not strangers, "only the cards of this thread's tasks", "{0}", strangers)
        for task in (task for task in created if task.origin.call.answered_at < call.at or task.id in cards):
            card = cards.get(task.id, {})
            linked = card and (task.session is None or card.get("sessionId") == task.session.thread.id)
            if self.expect(_HIDDEN, linked, "a card that leads to the task {0}", "{1}", task.id, card):
                self._check_card(call, task, card)

    def _check_card(self, call: MethodCall, task: Task, card: Json) -> None:
        if task.verdict_at < call.at:
            check_acceptance(self, task, card)
        session = task.session
        if session is None:
            self.expect(_RETURN, "completion" not in card, "no completion for a task that never ran", "{0}", card)
        elif task.access_at > call.at:
            return
        elif task.is_read_by(task.creator.id):
            thought, asking = leaked_thought(session, card), asked_of_user(session, call.at)
            self.expect(_RETURN, thought is None, "no reasoning on a card", "{0}", thought)
            got = card.get("pendingIntervention", "none")
            self.expect(_RETURN, asking in (None, got), "pendingIntervention: {0}", "{1}", asking, got)
            self._check_completion(call, task, session, card.get("completion"))
        else:
            said = [words[:100] for turn in session.said.values() for words in turn if len(words) >= SHORTEST_QUOTE]
            told = any(words in text for words in said for text in strings_in(card))
            shows = told or "completion" in card or card.get("pendingIntervention", "none") != "none"
            self.expect(_HIDDEN, not shows, "nothing of the task's turns, since access has gone", "{0}", card)

    def _check_completion(self, call: MethodCall, task: Task, session: Session, shown: Json | None) -> None:
        letter, owner = task.origin.letter, session.thread.parent
        turn = next((turn for turn in session.turns if letter and turn.id == letter.turn_id), None)
        if letter and (letter.failed or letter.send is None):
            failed = shown and shown["phase"] == "delivery_failed"
            self.expect(_RETURN, failed, "the phase delivery_failed", "{0}", shown)
        elif turn is None or turn.active:
            self.expect(_RETURN, shown is None, "no completion until the instruction's turn has ended", "{0}", shown)
        elif shown is None:
            known = session.turns.index(turn) < session.ended_by(call.at)
            sure = letter and letter.send and letter.send.outcome == "accepted"
            unreadable = isinstance(owner, Parent) and owner.trouble_at > call.at
            self.expect(_RETURN, not (known and sure) or unreadable, "a completion, since the turn has ended", "none")
        else:
            outcome, said, preview = session.outcome(turn), session.said[turn.id], shown.get("preview")
            self.expect(_RETURN, shown.get("outcome") == outcome, "the outcome {0}", "{1}", outcome, shown)
            room = schema("tasks/cards")["$defs"]["completion"]["properties"]["preview"]["maxLength"]
            last = said[-1] if said else ""
            if utf16_units(last) <= room:
                true = bool(preview) if self.ledger.is_scrubbed(last) else (preview or "") == last
            else:
                full = preview and (room - 1 <= utf16_units(preview) <= room or self.ledger.is_scrubbed(preview))
                true = bool(preview and full and is_cut_of(self.ledger, preview, last))
            self.expect(_RETURN, true, "a preview of {0}, in {1} UTF-16 units at most", "{2}", last, room, preview)


def _has_work(task: Task) -> bool:
    """Whether a queue or a watch may explain a command."""
    return task.watched or bool(task.session and any(letter.queued for letter in task.session.letters))
