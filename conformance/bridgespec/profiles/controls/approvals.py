"""CTRL-11 to CTRL-14: the engine's approval requests, what the bridge lists of them, and what it answers.

The answer to the engine and the result for the desktop travel on different pipes, so either may be seen first.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from bridgespec.judge.frames.changes import content
from bridgespec.judge.frames.reading import id_of, obj, rows, text
from bridgespec.judge.model import NEVER, Debt, Parent
from bridgespec.judge.verdicts import Verdicts
from bridgespec.profiles.controls.model import TABLES, Control, View
from bridgespec.trace import Json, Record

Key = TypeVar("Key")
METHODS = frozenset([*TABLES["approvals"], TABLES["questions"]])
#: A late answer comes within moments if at all, so a long session need not keep them all.
_REMEMBERED = 1024


@dataclass(slots=True, eq=False)
class Approval:
    view: View
    request: Record
    #: Its choices' ids, as listed.
    choices: list[str] = field(default_factory=list)
    #: The controls that have named it.
    controls: list[Control] = field(default_factory=list)
    #: The desktop's own response to the request, and whether the core is left to follow it.
    direct: Json | None = None
    direct_is_relayed: bool = False
    #: What a control's result said was submitted, and when.
    promised: Json | None = None
    due_ms: float = 0
    submitted: bool = False
    #: When the bridge was given an answer or showed one, and when the engine withdrew the request.
    answered_at: int = NEVER
    withdrawn_at: int = NEVER

    @property
    def params(self) -> Json:
        return obj(self.request.frame.get("params"))

    @property
    def has_questions(self) -> bool:
        return bool(self.request.frame["method"] == TABLES["questions"])

    def is_gone_for(self, control: Control) -> bool:
        return self.answered_at < control.call.at or self.withdrawn_at <= control.known

    def may_be_gone(self) -> bool:
        turn = self.view.parent.turns.get(str(self.params.get("turnId")))
        resolving = any(control.call.result is None and control.call.code is None for control in self.controls)
        return resolving or min(self.answered_at, self.withdrawn_at, turn.ended_at if turn else NEVER) < NEVER

    def answer_for(self, control: Control) -> Json | None:
        """What the engine is to get, if the control is one that may be carried out."""
        choice = control.call.params["choiceId"]
        if choice not in self.choices:
            return None
        if not self.has_questions:
            return {"decision": rows(self.params.get("availableDecisions"))[self.choices.index(choice)]}
        given = control.call.params.get("answers", {}) if choice == "submit" else {}
        if choice == "submit" and not _fit(given, [obj(question) for question in rows(self.params.get("questions"))]):
            return None
        return {"answers": {name: {"answers": answers} for name, answers in given.items()}}

    def rule_for(self, control: Control) -> str:
        return "CTRL-14" if self.has_questions and control.call.params["choiceId"] in self.choices else "CTRL-12"


class Approvals:
    def __init__(self, verdicts: Verdicts) -> None:
        self._verdicts = verdicts
        #: By the engine's id and by the id that the desktop saw, in this process.
        self._asked: dict[object, Approval] = {}
        self._shown: dict[object, Approval] = {}
        #: By thread and listed id, across restarts.
        self._named: dict[tuple[str | None, str], Approval] = {}

    def restart(self) -> None:
        self._asked.clear()
        self._shown.clear()

    def asked(self, view: View, record: Record) -> None:
        known = self._asked.get(id_of(record.frame))
        if known is None or known.view is not view:
            _remember(self._asked, id_of(record.frame), Approval(view, record))

    def shown(self, view: View, frame: Json) -> None:
        alike = [approval for approval in self._of(view) if approval.params == frame.get("params")]
        if alike:
            _remember(self._shown, id_of(frame), alike[-1])

    def withdrawn(self, params: Json, at: int) -> None:
        if approval := self._asked.get(id_of({"id": params.get("requestId")})):
            approval.withdrawn_at = min(approval.withdrawn_at, at)

    def requested(self, control: Control) -> None:
        if approval := self._meant_by(control):
            approval.controls.append(control)

    def answered_directly(self, record: Record) -> bool:
        """True if a control may have got there first, so that the bridge need not pass it on."""
        approval = self._shown.get(id_of(record.frame))
        if approval is None:
            return False
        contested = any(control.call.code is None for control in approval.controls)
        approval.direct, approval.direct_is_relayed = content(record.frame), not contested
        approval.answered_at, approval.due_ms = min(approval.answered_at, record.at), record.t_ms
        return contested

    def submitted(self, record: Record, resolving: Iterable[Control], *, frozen: bool) -> bool:
        """A response from the bridge to the engine. True unless it is the core's to judge."""
        approval, sent = self._asked.get(id_of(record.frame)), content(record.frame)
        if approval is None:
            return False
        again, approval.submitted = approval.submitted, True
        approval.answered_at = min(approval.answered_at, record.at)
        if approval.direct_is_relayed and (sent == approval.direct or not approval.controls):
            approval.direct_is_relayed = not approval.controls
            return False
        record.scope = approval.request.scope
        if frozen:
            self._verdicts.fail("CTRL-20", "no answer from a frozen bridge", "{0}", sent)
        elif again:
            self._verdicts.fail("CTRL-13", "one answer to the approval", "a second one: {0}", sent)
        elif sent != approval.direct:
            self._judge_answer(approval, sent, [c for c in resolving if c.view is approval.view])
        return True

    def _judge_answer(self, approval: Approval, sent: Json, resolving: list[Control]) -> None:
        live = [control for control in approval.controls if control.call.code is None]
        match = next((control for control in live if {"result": approval.answer_for(control)} == sent), None)
        if match:
            self._verdicts.saw(approval.rule_for(match))
            withdrawn = approval.withdrawn_at <= match.known
            self._verdicts.expect("CTRL-13", not withdrawn, "no answer to a withdrawn approval", "{0}", sent)
        elif approval.controls:
            control = approval.controls[-1]
            wanted = approval.answer_for(control) or "nothing"
            self._verdicts.fail(approval.rule_for(control), "{0} for the engine", "{1}", wanted, sent)
        elif resolving:
            named = resolving[0].call.params["approvalId"]
            self._verdicts.fail("CTRL-13", "APPROVAL_NOT_FOUND for {0}", "another approval got {1}", named, sent)
        else:
            self._verdicts.fail("CTRL-12", "no answer until the desktop has chosen one", "{0}", sent)

    def judge_resolve(self, control: Control, view: View) -> None:
        approval, params = self._meant_by(control), control.call.params
        gone = approval is None or approval.promised is not None or approval.is_gone_for(control)
        self._verdicts.expect("CTRL-13", not gone, "APPROVAL_NOT_FOUND for {0}", "success", params["approvalId"])
        if approval is None or gone:
            return
        approval.promised, record = approval.answer_for(control), self._verdicts.record
        approval.answered_at, approval.due_ms = min(approval.answered_at, record.at), record.t_ms
        if self._verdicts.expect(approval.rule_for(control), approval.promised, "a refusal of {0}", "success", params):
            self.judge_list(control, view, resolved=approval)

    def judge_list(self, control: Control, view: View, resolved: Approval | None = None) -> None:
        left = [a for a in self._of(view) if a is not resolved and not a.is_gone_for(control)]
        for row in control.data:
            named = self._named.get((view.parent.id, row["id"]))
            alike = [approval for approval in left if approval.params.get("itemId") == row["itemId"]]
            approval = named if named in alike else next(iter(alike), None)
            if approval is None:
                self._verdicts.fail("CTRL-11", "only the thread's open approvals, each once", "also {0}", row)
                continue
            left.remove(approval)
            self._verdicts.expect("CTRL-13", named in (None, approval), "a new id", "{0} named another", row["id"])
            _remember(self._named, (view.parent.id, row["id"]), approval)
            self._judge_row(approval, row)
        missing = [a.params.get("itemId") for a in left if a.request.at <= control.known and not a.may_be_gone()]
        self._verdicts.expect("CTRL-11", not missing, "the open approvals of the items {0}", "not listed", missing)

    def _judge_row(self, approval: Approval, row: Json) -> None:
        params, choices = approval.params, [choice["id"] for choice in row["choices"]]
        if approval.has_questions:
            offered, fits = ["submit", "skip"], sorted(choices) == ["skip", "submit"]
        else:
            offered = rows(params.get("availableDecisions"))
            fits = len(set(choices)) == len(choices) == len(offered)
        if self._verdicts.expect("CTRL-11", fits, "one choice for each of {0}", "{1}", offered, choices):
            approval.choices = choices
        for name, given, shown in (
            ("explanation", text(params.get("reason")) or None, row.get("explanation") or None),
            ("command", text(params.get("command")) or None, row.get("command") or None),
            ("questions", _outline(params), _outline(row)),
        ):
            self._verdicts.expect("CTRL-11", given == shown, f"{name}: {{0}}", f"{name}: {{1}}", given, shown)

    def owed(self, parent: Parent) -> Iterable[Debt]:
        for approval in self._asked.values():
            given = approval.promised or (approval.direct and not approval.direct_is_relayed)
            if given and not approval.submitted and approval.view.parent is parent and approval.withdrawn_at == NEVER:
                what = "the desktop's answer to the approval, sent to the engine"
                yield Debt("CTRL-12", what, approval, approval.answered_at, approval.due_ms)

    def _of(self, view: View) -> list[Approval]:
        return [approval for approval in self._asked.values() if approval.view is view]

    def _meant_by(self, control: Control) -> Approval | None:
        approval = self._named.get((control.call.thread_id, control.call.params["approvalId"]))
        return approval if approval and approval.view is control.view else None


def _fit(given: Json, questions: list[Json]) -> bool:
    def allows(question: Json, answer: str) -> bool:
        labels = [obj(option).get("label") for option in rows(question.get("options"))]
        return bool(answer.strip()) and (question.get("isOther") is True or not labels or answer in labels)

    asked = {str(question.get("id")): question for question in questions}
    return given.keys() == asked.keys() and all(
        answers and all(allows(asked[name], answer) for answer in answers) for name, answers in given.items()
    )


def _outline(holder: Json) -> list[Json]:
    return [
        {
            **{name: question.get(name) for name in ("id", "question")},
            **{name: question.get(name) is True for name in ("isOther", "isSecret")},
            "options": [obj(option).get("label") for option in rows(question.get("options"))],
        }
        for question in map(obj, rows(holder.get("questions")))
    ]


def _remember(table: dict[Key, Approval], key: Key, approval: Approval) -> None:
    table[key] = approval
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]
