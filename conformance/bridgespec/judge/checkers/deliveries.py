"""Events: that each reaches the right parent, once, in its wrapper, and that failures are owned up to."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers import codes, wrapper
from bridgespec.judge.checkers.admission import certain_cause
from bridgespec.judge.checkers.snapshots import UNSURE
from bridgespec.judge.checkers.waits import held_back
from bridgespec.judge.frames.reading import obj, rows
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Call, Cause, Child, Command, Debt, Message, Parent, Thread, Turn
from bridgespec.judge.strings import strings_in
from bridgespec.trace import Json
from bridgespec_spec import active_states

_REMEMBERED_EVENTS = 1024


@dataclass(slots=True)
class _Mailbox:
    #: What the parent has yet to hear of.
    messages: list[Message] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    #: Each event id so far: the command that injected it, and what it told.
    events: dict[object, tuple[Command, tuple[object, ...]]] = field(default_factory=dict)


@dataclass(slots=True)
class _Outcome:
    """How the end of a child's latest turn has reached the parent."""

    turn: Turn
    returned: bool = False
    injection: Command | None = None


class Deliveries(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._mailboxes: dict[Thread, _Mailbox] = {}
        self._outcomes: dict[Thread, _Outcome] = {}
        #: The latest injection about each child.
        self._latest: dict[Thread, Command] = {}
        #: The first one.
        self._first: dict[Thread, Command] = {}

    def forget(self, thread: Thread) -> None:
        for table in (self._mailboxes, self._outcomes, self._latest, self._first):
            table.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._latest.clear()
            for mailbox in filter(None, map(self._mailboxes.get, self.ledger.outlived)):
                mailbox.messages.clear()
                mailbox.turns.clear()

    def _mailbox(self, parent: Parent) -> _Mailbox:
        return self._mailboxes.get(parent) or self._mailboxes.setdefault(parent, _Mailbox())

    @only("progress", "question")
    def called(self, call: Call) -> None:
        if type(call) is Message and call.parent and call.child and call.child.kind == "background":
            self._mailbox(call.parent).messages.append(call)

    def turn_ended(self, turn: Turn) -> None:
        child = turn.thread
        if type(child) is Child and child.kind == "background" and child.parent:
            self._outcomes[child] = _Outcome(turn)
            self._mailbox(child.parent).turns.append(turn)

    @only("deliver")
    def commanded(self, command: Command) -> None:
        parent = command.thread
        if type(parent) is not Parent:
            return
        for item in rows(command.items) or [command.items]:
            text = wrapper.text_of(item)
            self.expect("EVENT-3", text, "a user message with one input_text", "{0}", item)
            text = text or max(strings_in(item), key=len, default="")
            event = wrapper.event_in(text)
            if any(str(event.get("event")) in profile.events for profile in self.ledger.audience.profiles):
                continue
            self._check_wrapping(text, event)
            child = self.ledger.threads.get(str(event.get("thread_id")))
            if type(child) is Child and child.kind == "judge":
                self.fail("PROT-7", "a verdict in the call's result alone", "an event about the judge {0}", child.id)
            elif type(child) is Child and child.parent is parent:
                self._latest[child] = command
                self._first.setdefault(child, command)
                self._match(command, parent, child, event)
                for tell in self.ledger.audience.event_sent:
                    tell(command, child, event)
            elif event and (child or parent.known_from_birth):
                texts = "only events about this parent's children", "one about {0}"
                self.fail("EVENT-15", *texts, event.get("thread_id"))

    def _check_wrapping(self, text: str, event: Json) -> None:
        closings = text.count(wrapper.CLOSING)
        named_inside = text.count(wrapper.TAG) > 2
        if closings > 1 or (named_inside and any(wrapper.CLOSING in value for value in strings_in(event))):
            self.expect("EVENT-5", closings <= 1, "one closing tag, at the end", "{0} of them", closings)
        if not self.expect(
            "EVENT-3", event and wrapper.is_wrapped(text), "an event's JSON inside the wrapper", "{0}", text
        ):
            return
        provenance = event.get("provenance")
        if self.expect(
            "EVENT-3", provenance == wrapper.PROVENANCE, "provenance {0}", "{1}", wrapper.PROVENANCE, provenance
        ):
            self.follows("EVENT-3", "core/event", event)

    def _match(self, command: Command, parent: Parent, child: Child, event: Json) -> None:
        kind, event_id = event.get("event"), repr(event.get("event_id"))
        mailbox, message = self._mailbox(parent), None
        if kind in ("progress", "question"):
            message = self._match_message(command, child, event)
        # An engine's call ids need only be unique within a thread, and a bridge may use them as event ids.
        key = (child.id, event_id) if message and message.id == event.get("event_id") else event_id
        told = (kind, child.id, event.get("turn_id"), event.get("state"))
        earlier, earlier_told = mailbox.events.get(key, (None, ()))
        if earlier is None or earlier.outcome == "refused":
            self.saw("EVENT-8", *(("EVENT-18",) if self._spans_restart(mailbox) else ()))
        elif earlier_told[:3] == told[:3] and earlier_told != told:
            self.fail(
                "EVENT-14", "one outcome under the id {0}", "{1}, then {2}", event["event_id"], earlier_told[3], told[3]
            )
        elif earlier.at < self.ledger.restarted_at and not (kind == "turn_terminal" and earlier_told == told):
            self.fail("EVENT-18", "a new event id", "{0}, used before the restart", event.get("event_id"))
        elif not (message and message.delivery is not command):
            self._fail_as_resent(earlier, event)
            earlier = command
        mailbox.events[key] = command, told
        if len(mailbox.events) > _REMEMBERED_EVENTS:
            del mailbox.events[next(iter(mailbox.events))]
        if kind == "turn_terminal":
            self._match_outcome(command, child, event, reported=earlier is command)

    def _spans_restart(self, mailbox: _Mailbox) -> bool:
        return bool(mailbox.events) and next(iter(mailbox.events.values()))[0].at < self.ledger.restarted_at

    def _fail_as_resent(self, earlier: Command, event: Json) -> None:
        rule = "EVENT-8" if earlier.outcome == "accepted" else "EVENT-9"
        self.fail(rule, "the event {0} injected once", "it was injected again", event.get("event_id"))

    def _match_message(self, command: Command, child: Child, event: Json) -> Message | None:
        alike = [m for m in child.messages if m.text == event.get("message")]
        alike = alike or [m for m in child.messages if m.id == event.get("event_id")]
        message = min(
            alike, key=lambda m: (_injected(m), not _deliverable(m), m.id != event.get("event_id")), default=None
        )
        if message is None:
            texts = "only what the child said", "{0}"
            self.expect("EVENT-15", not child.known_from_birth, *texts, event.get("message"))
            return None
        if message.delivery and _injected(message):
            self._fail_as_resent(message.delivery, event)
            return message
        cause = certain_cause(self.ledger, message) if message.shown_at == NEVER else None
        message.delivery, message.acted_at, message.shown_at = command, command.at, min(message.shown_at, command.at)
        self._delivered(child, "EVENT-1")
        if message.success is False and message.code not in codes.FALLBACK + codes.UNDELIVERED:
            self.fail("CALL-6", "no effect from a call refused with {0}", "its message was injected", message.code)
        elif cause:
            self.fail(cause.rule, "a refusal with {0}", "the message was injected", cause.codes[0])
        self.agree("EVENT-15", {"event": message.kind, "message": message.text, "turn_id": message.turn_id}, event)
        reply_to = event.get("reply_to")
        if message.kind == "progress":
            self.expect("REPLY-7", reply_to is None, "no reply_to on progress", "{0}", reply_to)
            message.public_id = str(event.get("event_id"))
        elif self.expect(
            "REPLY-7", message.public_id in (None, reply_to), "reply_to {0}", "{1}", message.public_id, reply_to
        ):
            message.public_id = str(reply_to)
            turn = message.answer and message.parent and message.parent.turns.get(message.answer.turn_id)
            self.expect(
                "EVENT-15", not turn or turn.active, "no event for a question answered in an earlier turn", "{0}", event
            )
        return message

    def _match_outcome(self, command: Command, child: Child, event: Json, *, reported: bool) -> None:
        state, outcome = event.get("state"), self._outcomes.get(child)
        self.expect("EVENT-15", str(state) not in active_states(), "turn_terminal only for an ended turn", "{0}", state)
        if state in UNSURE or not (turn := child.turns.get(str(event.get("turn_id")))):
            return
        self._told(child, turn)
        if outcome is None or outcome.turn is not turn:
            return
        if outcome.injection and outcome.injection.outcome != "refused" and not reported:
            self._fail_as_resent(outcome.injection, event)
        outcome.injection = command
        if child.troubled:
            self.saw("EVENT-14")
        if outcome.returned:
            self._fail_as_doubled()

    def _fail_as_doubled(self) -> None:
        self.fail("EVENT-16", "the final result by one route", "it was both returned and injected")

    def _told(self, child: Child, turn: Turn) -> None:
        if child.parent and turn in (turns := self._mailbox(child.parent).turns):
            turns.remove(turn)
            self._delivered(child, "EVENT-2")

    def _delivered(self, child: Child, plain: str) -> None:
        self.saw(plain, _flow_rule(child, plain))

    @only("deliver", "wake")
    def concluded(self, command: Command) -> None:
        parent = command.thread
        if type(parent) is not Parent or command.outcome == "accepted":
            return
        # A bridge that let the parent be unloaded has not been let down by the engine: it still owes the event.
        own_doing = command.reason == "unloaded" and not parent.desktop_subscribed
        if command.reason in ("busy", "compacting"):
            return
        mailbox = self._mailbox(parent)
        for message in (m for child in parent.children.values() for m in child.messages if m.delivery):
            if message.delivery is command and message.success:
                self.fail(
                    "EVENT-9", "the child told that delivery is unconfirmed", "it had been told {0}", message.payload
                )
            elif message.delivery is command and own_doing:
                message.delivery, message.shown_at = None, NEVER
            elif message.pending and (message.delivery is command or command.kind == "wake"):
                message.delivery_failed = True
        if own_doing:
            mailbox.turns += [o.turn for o in self._outcomes.values() if o.injection is command]

    @only("progress", "question")
    def causes(self, call: Call) -> Iterator[Cause]:
        if type(call) is not Message or call.parent is None:
            return
        parent, delivery = call.parent, call.delivery
        if call.delivery_failed or any(command.kind in ("deliver", "wake") for command in parent.commands):
            lost = bool(delivery and delivery.outcome in ("refused", "uncertain") and call.kind == "progress")
            rule = "EVENT-1" if delivery and delivery.outcome == "refused" else "EVENT-9"
            yield Cause(rule, codes.UNDELIVERED + codes.FALLBACK, "the injection was not confirmed", lost)
        if not parent.opened or parent.maybe_stopped_since(call.at):
            stopped = codes.UNDELIVERED + codes.FALLBACK + codes.child("PARENT_STOPPED")
            yield Cause("LIFE-7", stopped, "the parent is stopped")

    def answered(self, call: Call) -> None:
        parent = call.parent
        if parent is None or parent not in self._mailboxes:
            return
        mailbox = self._mailboxes[parent]
        if mailbox.messages:
            mailbox.messages = [m for m in mailbox.messages if m.pending or (_deliverable(m) and not _reached(m))]
        if not call.success or type(call) is Message or call.repeats:
            return
        for snapshot in map(obj, rows(call.payload.get("children")) if call.kind == "list" else [call.payload]):
            if child := parent.children.get(str(snapshot.get("thread_id"))):
                self._returned(call, child, snapshot)

    def _returned(self, call: Call, child: Child, snapshot: Json) -> None:
        last = obj(snapshot.get("last_event"))
        if last.get("event") in ("progress", "question") and child.known_from_birth:
            said = [m for m in child.messages if m.text == last.get("message")]
            if self.expect("EVENT-15", said, "only what the child said in last_event", "{0}", last.get("message")):
                message = next((m for m in said if m.id == last.get("event_id")), said[-1])
                message.carried = True
        latest = self._latest.get(child)
        if (
            latest
            and latest.outcome == "uncertain"
            and (
                (latest is self._first[child] and child.known_from_birth)
                or any(m.delivery is latest and m.answered_at < call.at for m in child.messages)
            )
        ):
            claim = snapshot.get("parent_delivery")
            self.expect("EVENT-9", claim != "delivered", "parent_delivery unconfirmed", "{0}", claim)
        state, turn = str(snapshot.get("state")), child.turns.get(str(snapshot.get("turn_id")))
        if turn is None or turn.active or state in active_states() or state in UNSURE:
            return
        self._told(child, turn)
        outcome = self._outcomes.get(child)
        # Nobody reads the result of a call whose own turn is over.
        asked_in = call.caller.turns.get(call.turn_id) if call.caller else None
        read = call.kind != "list" and (asked_in is None or asked_in.active)
        if outcome and outcome.turn is turn and state == "completed" and read:
            # A call made after the turn's end may simply have crossed the event.
            if outcome.injection and call.at < turn.ended_at:
                self._fail_as_doubled()
            elif call.at < turn.ended_at:
                outcome.returned = True
                self.saw("EVENT-16")

    def owed(self, parent: Parent) -> Iterator[Debt]:
        mailbox = self._mailboxes.get(parent)
        if mailbox is None or parent.compacting or not parent.opened:
            return
        for message in mailbox.messages:
            child, turn = message.child, message.turn
            if child is None or _reached(message) or not _deliverable(message) or held_back(child):
                continue
            over = message.pending and (turn is None or not turn.active or turn.may_stop)
            if not over and not parent.maybe_stopped_since(message.at) and not certain_cause(self.ledger, message):
                what = f"the child's {message.kind}, injected into the parent"
                yield Debt(_flow_rule(child, "EVENT-1"), what, message, message.at, message.t_ms)
        mailbox.turns = [turn for turn in mailbox.turns if not _may_go_untold(turn, parent)]
        for turn in mailbox.turns:
            if type(speaker := turn.thread) is Child and not held_back(speaker):
                what = f"the outcome of the turn ({turn.status}), in a result or a turn_terminal event"
                yield Debt(_flow_rule(speaker, "EVENT-2"), what, turn, turn.ended_at, turn.ended_ms)


def _injected(message: Message) -> bool:
    return message.delivery is not None and message.delivery.outcome != "refused"


def _reached(message: Message) -> bool:
    return message.delivery is not None or message.carried


def _deliverable(message: Message) -> bool:
    return message.success is not False and not message.repeats and message.answer is None


def _may_go_untold(turn: Turn, parent: Parent) -> bool:
    stopped_with_parent = parent.maybe_stopped_since(turn.ended_at) or parent.stop_accepted_at > turn.requested_at
    never_accepted = turn.command and turn.command.outcome != "accepted" and turn.status == "interrupted"
    return bool(stopped_with_parent or never_accepted)


def _flow_rule(child: Child, plain: str) -> str:
    """The most telling rule under which this child's events are owed."""
    parent = child.parent
    if parent and not parent.desktop_subscribed:
        return "EVENT-12"
    if parent and parent.turn and parent.turn.compaction:
        return "EVENT-11"
    return "EVENT-13" if child.troubled or child.from_earlier_process else plain
