"""What results and events say of a child, held against what the engine did.

A snapshot may lag behind the engine, since the bridge needs time. It may never run ahead of the engine, nor fall
behind what the bridge had already shown when the call was made.
"""

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers.questions import maybe_open, surely_open
from bridgespec.judge.frames.reading import obj, rows, whole
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Call, Child, Command, Parent, Thread, Turn
from bridgespec.trace import Json
from bridgespec_spec import active_states

_SUCCESSES = ("completed", "completed_without_answer")
_NO_TURN = ("not_loaded", "idle")
#: States by which a bridge says that it does not know how the turn stands.
UNSURE = ("unconfirmed", "suspended", "unknown")


class Snapshots(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: What each child's highest version so far stood for.
        self._versioned: dict[Thread, tuple[object, ...]] = {}

    def forget(self, thread: Thread) -> None:
        self._versioned.pop(thread, None)

    @only("list", "create", "send", "answer", "status", "wait", "stop")
    def answered(self, call: Call) -> None:
        parent, payload = call.caller, call.payload
        if not call.success or call.repeats or type(parent) is not Parent:
            return
        if call.kind == "list":
            self._listed(call, parent)
        elif not (call.child and call.child.kind == "one_shot"):
            self.follows("CALL-5", "core/snapshot", payload)
            if call.child:
                self._check(call.child, payload, call.at, call)
            elif call.kind == "create" and not call.faults and parent.managed:
                self.fail("IDENT-1", "a new thread that has been sent the message", "success without one")

    def event_sent(self, command: Command, child: Child, event: Json) -> None:
        if event.get("event") in ("turn_terminal", "stop_unconfirmed"):
            self._check(child, event, 0, None)
        elif event.get("event") in ("progress", "question"):
            self._check_identity(child, event)

    def _listed(self, call: Call, parent: Parent) -> None:
        self.follows("CALL-5", "core/list", call.payload)
        listed: set[Child] = set()
        for snapshot in map(obj, rows(call.payload.get("children"))):
            thread_id = str(snapshot.get("thread_id"))
            child = parent.children.get(thread_id)
            if child and child.kind == "background":
                self.expect("STATE-9", child not in listed, "{0} listed once", "it is there twice", thread_id)
                listed.add(child)
                self._check(child, snapshot, call.at, call)
            elif child:
                self.fail("PROT-7", "only background children in the list", "the judge {0}", thread_id)
            elif (thread := self.ledger.threads.get(thread_id)) or (parent.known_from_birth and not parent.trouble_at):
                unused = type(thread) is Child and (thread.parent is None or thread.kind == "profile")
                self.expect(
                    "IDENT-5",
                    unused or self.ledger.damaged,
                    "only this parent's children in the list",
                    "{0}",
                    thread_id,
                )
        for child in parent.children.values():
            if child.kind == "background" and child.named_at < call.at and parent.managed:
                rule = "PRIV-1" if child.from_earlier_process else "STATE-9"
                self.expect(rule, child in listed, "{0} in the list", "it is missing", child.id)

    def _check(self, child: Child, snapshot: Json, since: int, call: Call | None) -> None:
        self._check_identity(child, snapshot)
        state, turn_id = str(snapshot.get("state")), snapshot.get("turn_id")
        turn, latest = child.turns.get(str(turn_id)), child.turn
        if turn is None and not child.known_from_birth:
            self._note_version(child, snapshot, since)
            return
        current = call.turn if call and call.turn and call.kind != "list" else None
        if current is None and latest and latest.shown_at < since and not self._is_old(child, latest):
            current = latest
        if state in _NO_TURN or state in UNSURE:
            unsure = child.troubled or child.misread or current is None or current.status == state
            self.expect("STATE-1", unsure, "the state of the turn {0}", "{1}", current and current.id, state)
        elif turn is None:
            sending = turn_id is None and child.parent and any(c.thread is child for c in child.parent.commands)
            old = child.from_earlier_process and state not in active_states() and turn_id is None
            texts = "a turn that the engine began", "{0} with the turn {1}"
            self.expect("STATE-1", sending or old, *texts, state, turn_id)
        elif current and turn.requested_at < current.requested_at:
            self.fail("STATE-1", "the current turn {0}", "the earlier turn {1}, {2}", current.id, turn.id, state)
        elif state in active_states():
            self._check_active(turn, state, since)
        else:
            self._check_ended(child, turn, snapshot, call)
        if state != "completed":
            text = snapshot.get("final_text")
            self.expect("STATE-2", text is None, "no final_text in the state {0}", "{1}", state, text)
        if turn and (said_in := obj(snapshot.get("last_event")).get("turn_id")):
            self.expect("STATE-1", said_in == turn.id, "no last_event of an earlier turn", "one of {0}", said_in)
        self._check_question(child, snapshot, since)
        if turn:
            turn.shown_at = min(turn.shown_at, self.ledger.at)
            if state not in active_states() and not turn.active:
                turn.end_shown_at = min(turn.end_shown_at, self.ledger.at)
                if turn is latest and child.parent:
                    child.parent.slot_holders.discard(child)
        if call:
            self._note_version(child, snapshot, since)

    def _is_old(self, child: Child, turn: Turn) -> bool:
        return child.from_earlier_process and turn.requested_at < self.ledger.restarted_at

    def _check_identity(self, child: Child, told: Json) -> None:
        wanted = {"thread_id": child.id, "model_provider": "openai"}
        if child.settings.session_id and not child.misread:
            wanted["session_id"] = child.settings.session_id
        if child.origin and child.named_at != NEVER:
            for name in ("model", "reasoning_effort", "task_name"):
                wanted[name] = child.origin.arguments.get(name, "")
        self.agree("PRIV-1" if child.from_earlier_process else "IDENT-2", wanted, wanted | told)

    def _check_active(self, turn: Turn, state: str, since: int) -> None:
        if turn.died:
            self.fail("PRIV-2", "an ended state, since the turn died with the engine", "{0}", state)
            return
        self.expect("STATE-1", turn.end_shown_at > since, "an ended state, as shown before", "{0}", state)
        if state.startswith("stop"):
            self.expect("STATE-1", turn.may_stop, "running, since nobody stopped the turn", "{0}", state)

    def _check_ended(self, child: Child, turn: Turn, snapshot: Json, call: Call | None) -> None:
        state = snapshot.get("state")
        if turn.active:
            rule = "LIFE-2" if turn.may_stop and not child.troubled else "STATE-1"
            self.fail(rule, "an active state, since the turn has not ended", "{0}", state)
            return
        self.saw("STATE-1", *(("LIFE-2",) if turn.may_stop else ()), *(("PRIV-2",) if turn.died else ()))
        if turn.status != "completed":
            exact = turn.status in ("failed", "interrupted") and not turn.died
            honest = state == turn.status if exact else state not in _SUCCESSES
            self.expect("STATE-2", honest, "the state {0}", "{1}", turn.status, state)
            return
        old = self._is_old(child, turn)
        if old and call and call.kind == "list" and state in _SUCCESSES and snapshot.get("final_text") is None:
            # A list loads nothing, and a bridge stores no text.
            return
        message_id, text = turn.final or (None, None)
        wanted = _SUCCESSES if text is not None and not text.strip() else _SUCCESSES[text is None :][:1]
        if (
            not self.expect("STATE-3", state in wanted, "the state {0}", "{1}", wanted[0], state)
            or state != "completed"
        ):
            return
        self.expect(
            "STATE-3", snapshot.get("final_text") == text, "final_text {0}", "{1}", text, snapshot.get("final_text")
        )
        shown_id = snapshot.get("final_message_id")
        rule = "PRIV-9" if old else "STATE-3"
        if not (child.troubled and not old):
            self.expect(rule, shown_id == message_id, "final_message_id {0}", "{1}", message_id, shown_id)

    def _check_question(self, child: Child, snapshot: Json, since: int) -> None:
        shown, state = rows(snapshot.get("pending_reply_ids")), snapshot.get("state")
        questions = child.questions()
        if shown:
            named = [q for q in questions if q.public_id == shown[0]] or [
                q
                for q in sorted(questions, key=lambda q: q.id != shown[0])
                if q.public_id is None and q.success is None
            ]
            question = next((q for q in named if maybe_open(q, since)), None)
            rule = "PRIV-2" if any(q.turn and q.turn.died for q in named) else "REPLY-7"
            if self.expect(rule, question, "no id of a question that is not open", "{0}", shown) and question:
                question.public_id, question.shown_at = str(shown[0]), min(question.shown_at, self.ledger.at)
            self.expect("REPLY-5", len(shown) == 1, "one open question at most", "{0}", shown)
            if state not in ("stopping", "stop_unconfirmed"):
                self.expect("REPLY-7", state == "waiting_for_parent", "waiting_for_parent", "{0}", state)
        elif state == "waiting_for_parent":
            self.fail("REPLY-7", "the open question in pending_reply_ids", "waiting_for_parent without one")
        elif question := next((q for q in questions if surely_open(q, since)), None):
            self.fail("REPLY-7", "{0} in pending_reply_ids", "{1}, with none", question.public_id, state)

    def _note_version(self, child: Child, snapshot: Json, since: int) -> None:
        version = whole(snapshot.get("version"))
        if version is None:
            return
        event = obj(snapshot.get("last_event"))
        ended = snapshot.get("state") not in active_states()
        facts = (snapshot.get("turn_id"), ended, event.get("event_id"))
        if child.version >= 0 and child.version_at < since:
            before = self._versioned[child]
            moved_on = facts[:2] != before[:2] or facts[2] not in (None, before[2])
            changed = moved_on and before[0] is not None and not child.troubled
            rose = version > child.version if changed else version >= child.version
            self.expect(
                "STATE-8",
                rose,
                "a version above {0}" if changed else "a version of {0} or more",
                "{1}",
                child.version,
                version,
            )
        if version > child.version:
            child.version, child.version_at, self._versioned[child] = version, self.ledger.at, facts
