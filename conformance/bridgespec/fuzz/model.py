"""The whole model: the conversation, calls that must be refused, and what the desktop and the engine do to both."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bridgespec.fuzz.arguments import MISSING, fields_of
from bridgespec.fuzz.conversation import Conversation
from bridgespec.fuzz.script import FIRST_PARENT, Helper, NotNowError, refused
from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL, PARENT_TOOL
from bridgespec.trace import Json
from bridgespec_spec import max_active_children, protected_fields, protected_roles

UNKNOWN_THREAD = "019a0000-0000-7000-8000-000000000000"
#: A bridge may read null in these as omitted.
_NULLABLE = ("wait_ms", "timeout_ms", "after_version", "request_reply")


@dataclass(frozen=True, slots=True)
class Move:
    """A call of one of the model's methods. Leaving out an option always gives a plainer move."""

    method: str
    args: tuple[Any, ...] = ()
    options: Json = field(default_factory=dict)


def tool_of(call: str) -> str:
    """`call` is `create`, `send`, `report`, a control action or a protected role."""
    if call in fields_of(CONTROL_TOOL)["action"]["enum"]:
        return CONTROL_TOOL
    return PARENT_TOOL if call == "report" else CHILD_TOOL


class Model(Conversation):
    def make(self, *moves: Move) -> None:
        for move in moves:
            with contextlib.suppress(NotNowError):
                getattr(self, move.method)(*move.args, **move.options)

    def _arguments(self, call: str, thread: str) -> Json:
        """Valid but for who makes the call."""
        if tool_of(call) == CONTROL_TOOL:
            timed = {"timeout_ms": 0} if call == "wait" else {}
            return {"action": call} | ({} if call == "list" else {"thread_id": thread}) | timed
        message = {"message": self.text("stray message")}
        if call in protected_roles():
            return {"agent_type": call} | message
        if call == "report":
            return message
        return ({"thread_id": thread} if call == "send" else {}) | message | {"wait_ms": 0}

    def spoil(self, name: str, call: str, key: str | None, value: Any) -> None:
        """A call about this child with one bad field; without `key`, `value` stands for all the arguments."""
        child, tool = self._child(name, active=call == "report"), tool_of(call)
        arguments = self._arguments(call, name)
        if key is None:
            action: Json = {"calls": {"tool": tool, "arguments": value}}
        else:
            action = {tool: arguments, "omit": [key]} if value == MISSING else {tool: arguments | {key: value}}
        expectation = refused("CALL-4")
        unused = tool == CONTROL_TOOL and key in fields_of(tool) and key not in arguments and call != "wait"
        if call in protected_roles() and key and key not in protected_fields():
            expectation = refused("PROT-1", "PROTECTED_ARGUMENTS_INVALID")
        elif unused or (key in _NULLABLE and key in fields_of(tool) and value is None):
            expectation = {}
            self.sure &= call not in ("create", "send")
        if call == "report":
            self.helper_does(child, action, **expectation)
        else:
            self.parent_does(child.parent, action, **expectation)
        if call == "stop" and not expectation:
            # Whether or not that one was carried out, the child is stopped after this.
            self.stop(name)

    def use_namespace(self, name: str, call: str) -> None:
        child = self._child(name, active=call == "report")
        action = {tool_of(call): self._arguments(call, name), "namespace": "other"}
        if call == "report":
            self.helper_does(child, action)
        else:
            self.parent_does(child.parent, action)

    def impersonate(self, role: str, identity: Json, parent: str = FIRST_PARENT, extra: Json | None = None) -> None:
        own = protected_roles()[role]
        self.require(extra or not identity.items() <= {"model": own.model, "reasoning_effort": own.effort}.items())
        arguments = self._arguments(role, "") | identity | (extra or {})
        rule, code = ("PROT-1", "ARGUMENTS") if extra else ("PROT-2", "IDENTITY")
        self.parent_does(parent, {CHILD_TOOL: arguments}, **refused(rule, f"PROTECTED_{code}_INVALID"))

    def answer_nobody(self, name: str) -> None:
        child = self._child(name)
        arguments = self._arguments("create", "") | {"reply_to": child.question[0] if child.question else "nothing"}
        self.parent_does(child.parent, {CHILD_TOOL: arguments}, **refused("REPLY-3"))

    def intrude(self, parent: str, call: str, thread: str = UNKNOWN_THREAD) -> None:
        """A call about a thread that is no child of this parent."""
        named = self.helpers.get(thread)
        self.require(named.is_judge or named.parent != parent if named else thread in (UNKNOWN_THREAD, *self.parents))
        arguments = self._arguments(call, thread)
        arguments |= {"reply_to": named.question[0]} if call == "send" and named and named.question else {}
        self.parent_does(parent, {tool_of(call): arguments}, **refused("IDENT-5"))

    def usurp(self, caller: str, call: str, thread: str = UNKNOWN_THREAD) -> None:
        """A tool that the caller was never given. The bridge may leave such a call to the desktop."""
        self.require(thread == UNKNOWN_THREAD or thread in self.helpers)
        action = {tool_of(call): self._arguments(call, thread)}
        if caller in self.parents:
            self.require(call == "report")
            self.parent_does(caller, action)
        elif caller == "native":
            native = self.variable("native")
            self.write({"desktop": {"opens": native, "kind": "native"}})
            self.write({"parent": {"who": native, **action}})
        else:
            helper = self.helper(caller, active=True)
            self.require(helper.is_judge or call != "report")
            self.helper_does(helper, action)

    def open_old(self, name: str, key: str, *then: Move) -> None:
        """A parent without the control tool asks for a background child by this key, and makes protected calls."""
        self.write({"desktop": {"opens": name, "old": True}})
        self.parents.append(name)
        arguments = {"message": self.text("task"), key: 0 if key == "wait_ms" else UNKNOWN_THREAD}
        self.parent_does(name, {CHILD_TOOL: arguments}, **refused("CALL-9"))
        self.make(*then)
        self._drop(name)

    def repeat_call(self, back: int = 1) -> None:
        self.require(len(self.accepted) >= back)
        first = self.accepted[-back]
        actor = "parent" if "parent" in first else "child"
        who = first[actor].get("who", FIRST_PARENT)
        self.require(who in self.parents or self.helper(who, active=True))
        # Real call ids are unique beyond their thread, also among the sequences that share a target.
        first[actor].setdefault("call_id", {"$join": [self.variable("call")[1:] + "-", FIRST_PARENT]})
        self.write({actor: {key: value for key, value in first[actor].items() if key != "id"}})

    def speak_late(self, name: str, verb: str = "reports") -> None:
        """A message from a turn that is over."""
        child = self._child(name)
        self.require(child.loaded and (not child.active or (child.turns > 1 and "returns" in child.creation)))
        action: Json = {verb: self.text("late word"), "late": True}
        if child.active:
            action["turn_id"] = child.creation["returns"].setdefault("turn_id", self.variable("turn"))
        self.helper_does(child, action)

    def repeat_end(self, name: str) -> None:
        child = self._child(name)
        self.require(child.turns > 1 or not child.active)
        self.write({"engine": {"repeats_end": name}})

    def request_approval(self, name: str, method: str = "item/commandExecution/requestApproval") -> None:
        self.helper_does(self.helper(name, active=True), {"requests": method})
        # One way to refuse ends the turn.
        self.sure = False

    def open(self, name: str, kind: str | None = None, params: Json | None = None) -> None:
        self.write(
            {"desktop": {"opens": name} | ({"kind": kind} if kind else {}) | ({"params": params} if params else {})}
        )
        self.parents.append(name)
        # The engine keeps no thread without a turn.
        self.parent_does(name, {"says": "Let me begin."})
        # A bridge may refuse to delegate for a parent with narrow permissions.
        self.sure &= not params

    def rest(self, parent: str = FIRST_PARENT, how: str | None = None) -> None:
        """The parent's turn ends, which it does not while a judgment keeps it waiting."""
        self.require(not any(h.is_judge and h.active and h.parent == parent for h in self.helpers.values()))
        self.parent_does(parent, {how or "finishes": self.text("summary")})

    def halt(self, verb: str, parent: str = FIRST_PARENT, then: str | None = None, reopens: bool = False) -> None:
        """The desktop `interrupts`, `archives` or `deletes` a parent; `then` is a call that was already on its way."""
        self.require(parent in self.parents and any(h.parent == parent for h in self.helpers.values()))
        family = [helper for helper in self.helpers.values() if helper.parent == parent]
        self.write({"desktop": {verb: parent}})
        self._cut_off(family, "interrupted")
        if reopens and verb == "interrupts":
            self.write({"desktop": {"resumes": parent}})
        if then and verb == "interrupts":
            self.sure = False
            self.parent_does(parent, {tool_of(then): self._arguments(then, family[0].name), "late": True})
        if verb == "deletes":
            self._drop(parent)

    def _drop(self, parent: str) -> None:
        self.parents.remove(parent)
        self.helpers = {name: helper for name, helper in self.helpers.items() if helper.parent != parent}

    def _cut_off(self, helpers: Iterable[Helper], state: str | None) -> None:
        for helper in helpers:
            self.close_turn(helper, state)
            # The bridge has told nobody of these ends, so nothing shows when it freed their slots.
            self.sure &= len(self.children(helper.parent)) < max_active_children()

    def look_away(self, name: str, verb: str, meanwhile: Move | None = None) -> None:
        """The desktop `compacts` or `unsubscribes` the child's parent while the child acts."""
        parent = self._child(name, active=True).parent
        self.rest(parent)
        self.write({"desktop": {verb: parent}})
        self.make(*filter(None, [meanwhile]))
        if verb == "compacts":
            self.parent_does(parent, {"ends": "completed"})
        else:
            self.write({"desktop": {"resumes": parent}})

    def browse(self, which: str = "stored") -> None:
        self.require(FIRST_PARENT in self.parents)
        self.write({"desktop": {"lists": which}})

    def restart(self, how: str = "restarts") -> None:
        self.require(self.helpers)
        self.steps.append({"bridge": how})
        self._cut_off(self.helpers.values(), None)
        for helper in self.helpers.values():
            helper.state, helper.loaded = None, False
        self.accepted.clear()

    def misbehave(self, command: str, fault: Json) -> None:
        self.sure = False
        self.steps.append({"engine": {"next": command, **fault}})

    def release(self) -> None:
        self.require(not self.sure)
        self.steps.append({"engine": {"releases": "all"}})

    def race(self, *moves: Move) -> None:
        start, self.sure = len(self.steps), False
        self.make(*moves)
        racing = self.steps[start:]
        if len(racing) > 1:
            for step in racing:
                del step["optional"]
            self.steps[start:] = [{"together": racing, "optional": True}]


def steps_of(moves: Iterable[Move]) -> list[Json]:
    model = Model()
    model.make(*moves)
    return model.steps
