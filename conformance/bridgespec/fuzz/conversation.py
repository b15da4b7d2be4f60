"""Moves in which parents, children and judges talk, with what the contract says must come of each."""

from typing import Any

from bridgespec.fuzz.arguments import fields_of, filled_to, longest
from bridgespec.fuzz.script import FIRST_PARENT, Helper, Script, refused, returns
from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL
from bridgespec.trace import Json
from bridgespec_spec import max_active_children, protected_roles

#: Long enough for the judge to tell a wait from none.
SHORT_WAIT_MS = 250
WAIT_ENDINGS = ("finishes", "asks", "completed", "failed", "interrupted")
_LONGEST_WAIT_MS = fields_of(CHILD_TOOL)["wait_ms"]["maximum"]


class Conversation(Script):
    def create(
        self,
        name: str,
        parent: str = FIRST_PARENT,
        identity: Json | None = None,
        style: str | None = None,
        wait: str | None = None,
    ) -> None:
        given = {"task_name": name.removeprefix("$"), **(identity or {})}
        if given["task_name"] == "longest":
            given["task_name"] = filled_to(name.removeprefix("$"), longest("task_name"))
        arguments = {**given, "message": self.text("task", style)}
        if self._is_full(parent):
            self.parent_does(parent, {CHILD_TOOL: arguments}, **refused("STATE-6", "PARENT_SLOTS_FULL"))
            return
        self.require(parent in self.parents)
        child = self.helpers[name] = Helper(name, parent, is_judge=False)
        child.creation = self._carry(child, arguments, wait, starts=name, **returns("IDENT-1", **given))

    def send(
        self,
        name: str,
        reply_to: str | None = None,
        changing: Json | None = None,
        style: str | None = None,
        wait: str | None = None,
    ) -> None:
        """`reply_to` says which kind of id to name; `changing` holds an identity that no child has."""
        child = self._child(name)
        arguments = {"thread_id": name, "message": self.text("answer" if reply_to else "follow-up", style)}
        arguments |= {"reply_to": self._id_of(child, reply_to)} if reply_to else {}
        arguments |= {key: _altered(child, value) for key, value in (changing or {}).items()}
        grounds = [
            (changing, "IDENT-3", "CONTINUATION_IDENTITY_MISMATCH"),
            (reply_to not in (None, "open"), "REPLY-2", "REPLY_NOT_PENDING"),
            (child.question and not reply_to, "REPLY-4", "REPLY_TO_REQUIRED"),
            (not child.active and self._is_full(child.parent), "STATE-6", "PARENT_SLOTS_FULL"),
        ]
        if found := {code: rule for holds, rule, code in grounds if holds}:
            expectation = refused(next(iter(found.values())), *found)
            self.parent_does(child.parent, {CHILD_TOOL: arguments | {"wait_ms": 0}}, **expectation)
            return
        if not child.active:
            child.answer, child.answer_is_final, child.turns = None, False, child.turns + 1
        question, child.question, child.state, child.loaded = child.question, None, "running", True
        self._carry(child, arguments, wait, **returns("IDENT-2", thread_id=name))
        if question:
            child.spent["answered"] = question[0]
            self.expect_result(question[1], **returns("REPLY-1", reply=arguments["message"]))

    def _carry(self, child: Helper, arguments: Json, wait: str | None, **more: Any) -> Json:
        """A call that reaches the child. It may wait `briefly`, `by_default`, or for one of `WAIT_ENDINGS`."""
        if wait in WAIT_ENDINGS:
            child.awaited_by = self.variable("call")
            more = {"later": child.awaited_by} | ({"starts": child.name} if "starts" in more else {})
        wait_ms = {None: 0, "briefly": SHORT_WAIT_MS, "by_default": None}.get(wait, _LONGEST_WAIT_MS)
        timed = arguments if wait_ms is None else arguments | {"wait_ms": wait_ms}
        step = self.parent_does(child.parent, {CHILD_TOOL: timed}, **more)
        self.accepted.append(step)
        self._end_wait(child, wait)
        return step

    def _end_wait(self, child: Helper, how: str | None) -> None:
        if how == "asks":
            self.ask(child.name)
        elif how in WAIT_ENDINGS:
            self.end(child.name, None if how == "finishes" else how)

    def _id_of(self, child: Helper, kind: str) -> Any:
        siblings = [other.question[0] for other in self.children() if other.question and other is not child]
        known: Json = {**child.spent, "unknown": "no-such-question", "thread": child.name}
        known |= {"open": child.question[0], "longer": {"$join": [child.question[0], "0"]}} if child.question else {}
        known |= {"sibling": siblings[0]} if siblings else {}
        self.require(kind in known)
        return known[kind]

    def _child(self, name: str, *, active: bool = False) -> Helper:
        child = self.helper(name, active=active)
        self.require(not child.is_judge)
        return child

    def _is_full(self, parent: str) -> bool:
        return sum(child.active for child in self.children(parent)) >= max_active_children()

    def judge(self, name: str, role: str, parent: str = FIRST_PARENT, style: str | None = None) -> None:
        call, arguments = self.variable("judgment"), {"agent_type": role, "message": self.text("case", style)}
        step = self.parent_does(parent, {CHILD_TOOL: arguments}, starts=name, later=call)
        self.helpers[name] = Helper(name, parent, is_judge=True, creation=step, awaited_by=call)

    def list_children(self, parent: str = FIRST_PARENT) -> None:
        self.parent_does(parent, {CONTROL_TOOL: {"action": "list"}}, **returns("STATE-9"))

    def status(self, name: str) -> None:
        child = self._child(name)
        self._control(child, {"action": "status"}, **returns("STATE-1", **_snapshot(child)))

    def wait(self, name: str, until: str | None = None, after: str | None = None) -> None:
        """`after` is the `latest` version that was shown, or `zero`."""
        child = self._child(name)
        arguments: Json = {"action": "wait"}
        arguments |= {"after_version": f"{name}.version" if after == "latest" else 0} if after else {}
        if until is None or child.state != "running":
            timed = arguments | {"timeout_ms": SHORT_WAIT_MS}
            self._control(child, timed, **returns("STATE-4", **_snapshot(child)))
            return
        # Only a version that is up to date makes the wait last. What it returns is for the checkers to say.
        self.status(name)
        self._control(child, arguments)
        if until == "reports":
            self.report(name)
        elif until == "stopped":
            self.stop(name)
        self._end_wait(child, until)

    def stop(self, name: str) -> None:
        child = self._child(name)
        self.accepted.append(self._control(child, {"action": "stop"}, **returns("LIFE-1", thread_id=name)))
        self.close_turn(child, "interrupted")

    def _control(self, child: Helper, arguments: Json, **more: Any) -> Json:
        return self.parent_does(child.parent, {CONTROL_TOOL: {**arguments, "thread_id": child.name}}, **more)

    def report(self, name: str, style: str | None = None) -> None:
        child = self._child(name, active=True)
        child.spent["progress"] = self.variable("progress")
        action = {"reports": self.text("note", style), "id": child.spent["progress"]}
        self.accepted.append(self.helper_does(child, action))

    def ask(self, name: str, style: str | None = None) -> None:
        child = self._child(name, active=True)
        action = {"asks": self.text("question", style)}
        if child.question:
            self.helper_does(child, action, **refused("REPLY-5", "OPENAI_PARENT_QUESTION_ALREADY_PENDING"))
            return
        child.question, child.state = (self.variable("question"), self.variable("asking")), "waiting_for_parent"
        self.accepted.append(self.helper_does(child, action | {"id": child.question[0]}, later=child.question[1]))
        self._answer_waiter(child)

    def say(self, name: str, phase: str | None = "commentary", style: str | None = None) -> None:
        helper, text = self.helper(name, active=True), self.text("remark", style)
        self.helper_does(helper, {"says": text} | ({} if phase == "commentary" else {"phase": phase}))
        if phase == "final_answer" or not helper.answer_is_final:
            helper.answer, helper.answer_is_final = text, phase == "final_answer"

    def mutter(self, name: str, verb: str) -> None:
        """`thinks` or `retries`: neither is an answer, nor an end."""
        self.helper_does(self.helper(name, active=True), {verb: self.text("aside")})

    def end(self, name: str, how: str | None = None, style: str | None = None) -> None:
        """With a final answer, or else `completed` with no more words, `failed` or `interrupted`."""
        helper = self.helper(name, active=True)
        if how is None:
            helper.answer, helper.spent["final"] = self.text("result", style), self.variable("final")
            self.helper_does(helper, {"finishes": helper.answer, "message_id": helper.spent["final"]})
        else:
            self.helper_does(helper, {"fails": "The model is overloaded."} if how == "failed" else {"ends": how})
        state = how or "completed"
        self.close_turn(helper, "completed_without_answer" if state == "completed" and not helper.answer else state)
        self._answer_waiter(helper)

    def close_turn(self, helper: Helper, state: str | None) -> None:
        if helper.active:
            helper.spent |= {"withdrawn": helper.question[0]} if helper.question else {}
            helper.state, helper.question = state, None

    def _answer_waiter(self, helper: Helper) -> None:
        call, helper.awaited_by = helper.awaited_by, None
        if call and not helper.is_judge:
            self.expect_result(call, **returns("STATE-5", **_snapshot(helper)))
        elif call and helper.state == "completed":
            role = protected_roles()[helper.creation["parent"][CHILD_TOOL]["agent_type"]]
            self.expect_result(call, **returns("PROT-7", final_text=helper.answer, model=role.model))
        elif call:
            self.expect_result(call, **refused("PROT-7"))


def _altered(child: Helper, value: str) -> str:
    """`{name}` and `{NAME}` give near misses of the child's usual task name."""
    name = child.name.removeprefix("$")
    return value.format(name=name, NAME=name.upper())


def _snapshot(child: Helper) -> Json:
    if child.state is None:
        return {}
    known: Json = {"state": child.state}
    known |= {"pending_reply_ids": [child.question[0]]} if child.question else {}
    return known | ({"final_text": child.answer} if child.state == "completed" else {})
