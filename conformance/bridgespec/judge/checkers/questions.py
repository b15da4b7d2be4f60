"""A child's messages, and the `reply_to` rules."""

from collections.abc import Iterator
from typing import Literal

from bridgespec.judge.checker import Checker, only
from bridgespec.judge.checkers import codes
from bridgespec.judge.checkers.admission import certain_cause
from bridgespec.judge.model import CHILD_TOOL, NEVER, Call, Cause, Child, Debt, Message, Parent
from bridgespec_spec import reply_outcome

_PROVENANCE = "owning_parent_agent_not_user"
_Possibility = tuple[bool, Literal["absent", "open_question", "other"]]


def maybe_open(question: Message, since: int) -> bool:
    """Whether a bridge could rightly have held the question open at some time from `since` until now."""
    turn = question.turn
    return question.answered_at > since and turn is not None and not turn.died and turn.end_shown_at > since


def surely_open(question: Message, since: int, but_for: Call | None = None) -> bool:
    """Whether the bridge has held it open all the time from `since` until now, or until it acted on `but_for`."""
    turn, parent = question.turn, question.parent
    if question.shown_at > since or turn is None or parent is None or not turn.active or turn.may_stop:
        return False
    if not question.pending and (but_for is None or question.answer is not but_for):
        return False
    rivals = (c for c in (*parent.calls, *parent.answered) if c is not but_for and c.success is not False)
    return not (
        question.delivery_failed
        or parent.maybe_stopped_since(question.at)
        or any(c.kind == "answer" and _names(c, question) for c in rivals)
    )


def _names(call: Call, question: Message) -> bool:
    return call.child is question.child and call.arguments.get("reply_to") == (question.public_id or question.id)


class Questions(Checker):
    @only("send", "answer", "progress", "question")
    def causes(self, call: Call) -> Iterator[Cause]:
        if type(call) is Message:
            yield from self._causes_for_message(call)
        else:
            possibilities = _possibilities(call)
            rows = [reply_outcome(has_thread=True, question_open=o, reply_to=r) for o, r in possibilities]
            refusals = [row for row in rows if row.code]
            for row in refusals:
                why = "reply_to is not this child's open question" if call.kind == "answer" else "a question is open"
                yield Cause(row.rule, (str(row.code),), why, call.child is not None and len(refusals) == len(rows))

    def _causes_for_message(self, message: Message) -> Iterator[Cause]:
        child, turn = message.child, message.turn
        if child is None or child.kind != "background":
            return
        if turn is None or not turn.active or child.troubled:
            stale = (
                turn is None
                or turn.end_shown_at < message.at
                or (turn.ended_at < message.at and turn is not child.turn)
            )
            yield Cause("STATE-10", codes.TURN_OVER + codes.FALLBACK, "it comes from no active turn", stale)
        elif turn.may_stop:
            yield Cause("LIFE-1", codes.TURN_OVER + codes.FALLBACK, "the turn is being stopped")
        if message.kind == "question":
            others = [
                q for q in child.questions() if q is not message and maybe_open(q, message.at) and q.at < self.ledger.at
            ]
            if others:
                certain = any(surely_open(other, message.at) for other in others)
                yield Cause("REPLY-5", codes.parent("QUESTION_ALREADY_PENDING"), "another question is open", certain)

    @only("progress", "question")
    def answered(self, call: Call) -> None:
        if type(call) is not Message or not call.success or call.parent is None or call.repeats:
            return
        payload = call.payload
        if call.kind == "question":
            self._question_answered(call, call.parent)
        else:
            self.expect("REPLY-6", payload.get("reply") is None, "no reply to progress", "{0}", payload.get("reply"))
        if call.kind == "progress" or payload.get("provenance") == _PROVENANCE:
            self.follows("CALL-5", "core/parent_result", payload)
        named = payload.get("parent_thread_id", call.parent.id)
        self.expect("IDENT-2", named == call.parent.id, "parent_thread_id {0}", "{1}", call.parent.id, named)

    def _question_answered(self, question: Message, parent: Parent) -> None:
        reply = question.payload.get("reply")
        calls = [c for c in (*parent.calls, *reversed(parent.answered)) if c.tool == CHILD_TOOL and c.at > question.at]
        proper = [c for c in calls if c.kind == "answer" and _names(c, question) and c.acted_at == NEVER]
        proper.sort(key=lambda c: (c.text != reply, c.success is False, not c.well_formed))
        answer = next((c for c in (*proper, *calls) if c.text == reply), None) or next(
            (c for c in proper if c.success is not False), None
        )
        if answer is None:
            if not certain_cause(self.ledger, question):
                self.fail("REPLY-6", "the asker suspended until the parent answers", "it got {0}", question.payload)
            return
        cause = certain_cause(self.ledger, answer) if answer not in proper or answer.success is False else None
        if answer in proper:
            question.answer, answer.turn = answer, question.turn
        answer.acted_at = min(answer.acted_at, self.ledger.at)
        if answer.repeats and answer.repeats.success is not False:
            self.fail("CALL-7", "no effect from the repeated call id {0}", "it answered a question", answer.id)
        elif answer.success is False or (answer not in proper and not cause):
            rule = cause.rule if cause else "CALL-6" if answer.success is False else "REPLY-1"
            self.fail(
                rule, "the question {0} left open by that call", "it got the reply {1}", question.public_id, reply
            )
        elif answer in proper:
            self.saw("REPLY-6")
            self.expect("REPLY-1", reply == answer.text, "the reply {0}", "{1}", answer.text, reply)
            provenance = question.payload.get("provenance")
            self.expect("REPLY-1", provenance == _PROVENANCE, "provenance {0}", "{1}", _PROVENANCE, provenance)

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for question in parent.calls:
            if type(question) is not Message or question.kind != "question":
                continue
            if question.turn and question.turn.active and not question.turn.may_stop:
                for call in parent.answered:
                    if call.success and call.kind == "answer" and call.at > question.at and _names(call, question):
                        what = "the accepted answer, as the result of the child's suspended call"
                        yield Debt("REPLY-1", what, call, call.at, call.answered_ms)


def _possibilities(call: Call) -> list[_Possibility]:
    """The states, as the `reply_to` table tells them apart, in which the bridge may have met this call."""
    child: Child | None = call.child
    if child is None:
        return [(False, "other")] if call.kind == "answer" else []
    questions = [
        q for q in child.questions() if maybe_open(q, call.at) and (q.success is not False or q.shown_at != NEVER)
    ]
    if call.kind == "send":
        none_open: list[_Possibility] = [] if any(surely_open(q, call.at) for q in questions) else [(False, "absent")]
        return [(True, "absent"), *none_open] if questions else none_open
    named = next((q for q in questions if _names(call, q) and q.answer in (None, call)), None)
    if named is None:
        return [(bool(questions), "other")]
    if surely_open(named, call.at, but_for=call):
        return [(True, "open_question")]
    return [(True, "open_question"), (False, "other")]
