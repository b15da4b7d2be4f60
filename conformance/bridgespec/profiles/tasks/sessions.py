"""Follows each task's thread through the frames, and checks that the desktop sees it."""

from collections import defaultdict
from collections.abc import Iterator

from bridgespec.judge.frames.reading import id_of, obj, rows, text, thread_of
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Child, Command, Debt, Parent, Thread, Turn
from bridgespec.judge.strings import strings_in
from bridgespec.profiles.tasks.model import TABLES, TOOLS, Ask, Session, TaskChecker
from bridgespec.trace import Json, Record

_MUST_PASS = frozenset({"turn/started", "turn/completed", "item/completed", *TABLES["interventions"]})


class Sessions(TaskChecker):
    tools, tools_rule = TOOLS, "TASK-1"
    hears = _MUST_PASS

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For each family, the frames that the desktop has yet to get.
        self._unseen: defaultdict[Thread | None, list[tuple[Session, Record]]] = defaultdict(list)
        #: Open requests to the user: by the engine's id, and by the id that the desktop saw.
        self._asked: dict[object, tuple[Ask, Record]] = {}
        self._shown: dict[object, Ask] = {}
        self._starts: dict[Command, Json] = {}
        self._unwatched: set[Session] = set()

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            for ask, _ in self._asked.values():
                ask.closed_at = min(ask.closed_at, self.ledger.at)
            for table in (self._unseen, self._asked, self._shown, self._starts, self._unwatched):
                table.clear()

    def commanded(self, command: Command) -> None:
        session, frame = self.board.session_of(command.thread), self.ledger.verdicts.record.frame
        if command.kind == "start_thread":
            if command.call and command.call.tool in TOOLS:
                self._starts[command] = obj(frame.get("params"))
        elif session and not session.task:
            session.given += strings_in(frame.get("params"))

    def concluded(self, command: Command) -> None:
        params = self._starts.pop(command, None)
        if params is not None and command.outcome == "accepted" and isinstance(command.thread, Child):
            session = self.board.sessions[command.thread.id] = Session(command.thread, params, given=strings_in(params))
            self.board.unnamed.append(session)

    def turn_began(self, turn: Turn) -> None:
        if session := self.board.session_of(turn.thread):
            session.turns.append(turn)

    def turn_ended(self, turn: Turn) -> None:
        for ask in session.asks if (session := self.board.session_of(turn.thread)) else ():
            ask.closed_at = min(ask.closed_at, self.ledger.at)

    def claims(self, record: Record) -> bool:
        frame = obj(record.frame)
        method, params = text(frame.get("method")), obj(frame.get("params"))
        if method is None:
            self._response(record, frame)
        elif session := self.board.sessions.get(thread_of(params) or ""):
            if record.source == "engine":
                self._note(session, record, method, params)
            elif record.to == "desktop":
                self._seen(session, frame)
            elif record.source == "desktop" and method in ("thread/unsubscribe", "thread/resume"):
                (self._unwatched.add if method == "thread/unsubscribe" else self._unwatched.discard)(session)
        return False

    def _note(self, session: Session, record: Record, method: str, params: Json) -> None:
        item, turn = obj(params.get("item")), obj(params.get("turn"))
        if method in TABLES["interventions"]:
            if id_of(record.frame) in self._asked:  # the engine repeats it when the thread is resumed
                return
            session.asks.append(Ask(TABLES["interventions"][method], record.at))
            self._asked[id_of(record.frame)] = session.asks[-1], record
        elif method == "turn/completed" and (error := text(obj(turn.get("error")).get("message"))):
            session.errors[str(turn.get("id"))] = error
        elif method == "item/completed":
            self._note_item(session, str(params.get("turnId")), item)
        if method in _MUST_PASS and session not in self._unwatched:
            self._unseen[_family(session)].append((session, record))

    def _note_item(self, session: Session, turn_id: str, item: Json) -> None:
        if item.get("type") == "agentMessage" and item.get("text"):
            session.said[turn_id].append(str(item["text"]))
        elif item.get("type") == "reasoning":
            session.thoughts.extend(map(str, (*rows(item.get("summary")), *rows(item.get("content")))))
        elif item.get("type") in ("userMessage", "functionCallOutput"):
            parts = [obj(part).get("text") for part in rows(item.get("content"))]
            words = "\n".join(strings_in([*parts, item.get("output")]))
            session.heard.append((turn_id, words))
            for letter in session.letters:
                if letter.send and letter.send.text == words and not letter.arrived:
                    letter.turn_id = turn_id
                    break

    def _seen(self, session: Session, frame: Json) -> None:
        unseen, method = self._unseen[_family(session)], frame["method"]
        found = next((pair for pair in unseen if pair[0] is session and _same_news(pair[1].frame, frame)), None)
        if found is None:
            return
        unseen.remove(found)
        sent, at = found[1].frame, self.ledger.at
        if "id" in sent and (asked := self._asked.get(id_of(sent))):
            asked[0].shown_at, self._shown[id_of(frame)] = at, asked[0]
        elif turn := session.thread.turns.get(str(obj(sent["params"].get("turn")).get("id"))):
            turn.shown_at = min(turn.shown_at, at)
            turn.end_shown_at = min(turn.end_shown_at, at if method == "turn/completed" else NEVER)

    def _response(self, record: Record, frame: Json) -> None:
        if record.source == "desktop" and (ask := self._shown.pop(id_of(frame), None)):
            ask.closed_at = min(ask.closed_at, record.at)
        elif record.source == "engine" and self._unwatched:
            self._catch_up(obj(obj(frame.get("result")).get("thread")))
        elif record.to == "engine" and (asked := self._asked.pop(id_of(frame), None)):
            ask, sent = asked
            record.scope = sent.scope
            texts = "{0} left for the user to answer", "the bridge answered it"
            self.expect("TASK-5", ask.closed_at != NEVER, *texts, sent.frame["method"])

    def _catch_up(self, thread: Json) -> None:
        """A turn that ended while nobody was subscribed shows only in a read-back."""
        session = self.board.sessions.get(str(thread.get("id")))
        if session in self._unwatched and session and (turn := session.open_turn):
            for seen in map(obj, rows(thread.get("turns"))):
                if seen.get("id") == turn.id and seen.get("status") != "inProgress":
                    session.said[turn.id].clear()
                    for item in rows(seen.get("items")):
                        self._note_item(session, turn.id, obj(item))
                    self.ledger.turn_ended(session.thread, turn.id, str(seen.get("status")))

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for _, sent in self._unseen.get(parent, ()):
            what = f"the task's {sent.frame['method']}, passed to the desktop"
            yield Debt("TASK-5", what, sent.at, sent.at, sent.t_ms)


def _family(session: Session) -> Thread | None:
    return session.thread.start.parent if session.thread.start else None


def _same_news(sent: Json, got: Json) -> bool:
    """By ids alone: whether a frame passes unchanged is the core's to judge."""

    def named(frame: Json) -> tuple[object, ...]:
        params = obj(frame.get("params"))
        return frame["method"], obj(params.get("turn")).get("id"), obj(params.get("item")).get("id")

    return named(sent) == named(got)
