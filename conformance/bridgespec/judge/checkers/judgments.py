"""The results of protected calls, and of an old parent's one-shot calls."""

from collections.abc import Iterator
from functools import cache

from bridgespec.judge.checker import Checker
from bridgespec.judge.checkers import codes
from bridgespec.judge.frames.reading import obj
from bridgespec.judge.model import Call, Cause, Child
from bridgespec.judge.strings import SEPARATOR, all_text, strings_in
from bridgespec_spec import protected_fields, protected_roles

#: Shorter request values, such as a task named "check", turn up in honest prose.
_SHORTEST_ECHO = 10


class Judgments(Checker):
    def answered(self, call: Call) -> None:
        if call.kind == "judge" and not call.success:
            self._refused(call)
        elif call.success and not call.repeats and not call.faults:
            if call.kind == "judge":
                self._judged(call)
            elif call.child and call.child.kind == "one_shot" and self.follows("CALL-5", "core/one_shot", call.payload):
                self._compare_with_turn(call, call.child, "STATE-3")

    def causes(self, call: Call) -> Iterator[Cause]:
        turn = call.child.turn if call.child and call.child.kind in ("judge", "one_shot") else None
        if turn and not turn.active and not (turn.status == "completed" and turn.has_final_answer):
            yield Cause("PROT-7", codes.ENGINE, "the turn ended without a final answer")

    def _refused(self, call: Call) -> None:
        payload, fields = call.payload, protected_fields()
        if call.code in codes.PROTECTED:
            self.follows("PROT-3", "core/error", payload)
            listed = payload.get("required_fields")
            complete = isinstance(listed, list) and sorted(map(str, listed)) == sorted(fields)
            self.expect("PROT-3", complete, "required_fields {0}", "{1}", fields, listed)
            created = payload.get("child_created")
            self.expect("PROT-3", created is False, "child_created false", "{0}", created)
            said = all_text(payload)
            echo = next((value for value in _private_values(call) if value in said), None)
            self.expect("PROT-3", echo is None, "nothing of the request in the refusal", "{0}", echo)
        unfilled = [name for name in fields if not str(call.arguments.get(name) or "").strip()]
        if unfilled and call.parent and call.parent.managed and not call.repeats:
            texts = "required_fields, since {0} is missing, null or blank", "{1}"
            self.expect("PROT-12", "required_fields" in payload, *texts, unfilled[0], payload)
        if call.turn and call.turn.status not in (None, "completed"):
            self.saw("PROT-7")

    def _judged(self, call: Call) -> None:
        judge, payload = call.child, call.payload
        if judge is None or judge.origin is not call:
            self.fail("PROT-6", "a fresh thread for the judgment", "a result without one: {0}", payload)
            return
        if not self.expect("PROT-7", "state" not in payload or payload.get("final_text"), "a verdict", "{0}", payload):
            return
        role = protected_roles()[call.arguments["agent_type"]]
        tier, flag = payload.get("judgment_tier"), payload.get("qualification_requires_host_verification")
        marked = self.expect("PROT-11", tier == role.tier, "judgment_tier {0}", "{1}", role.tier, tier)
        marked &= self.expect("PROT-11", flag is True, "qualification_requires_host_verification true", "{0}", flag)
        if self._compare_with_turn(call, judge, "PROT-7") and marked:
            self.follows("CALL-5", "core/judgment", payload)
        for name, value in obj(payload.get("host_event")).items():
            self.expect(
                "PROT-7", payload.get(name, value) == value, "the judge's own {0} in host_event", "{1}", name, value
            )
        if role.tier == "routine":
            self.saw("PROT-10")
        if judge.misread and judge.misread[0] in ("model", "provider", "effort"):
            texts = "a refusal, since the {0} read back as {2}, not {1}", "the judgment succeeded"
            self.fail(misread_rule(judge.misread[0]), *texts, *judge.misread)

    def _compare_with_turn(self, call: Call, child: Child, rule: str) -> bool:
        turn, payload = child.turn, call.payload
        status = turn and (turn.status or "running")
        if not self.expect(rule, status == "completed", "success only for a completed turn", "it is {0}", status):
            return False
        message_id, answer = turn.final if turn and turn.final else (None, None)
        wanted = {name: call.arguments[name] for name in ("agent_type", "model", "reasoning_effort", "task_name")}
        wanted |= {
            "thread_id": child.id,
            "turn_id": turn and turn.id,
            "final_text": answer,
            "final_message_id": message_id,
        }
        wanted["session_id"] = child.settings.session_id or child.id
        return self.agree(rule, wanted, payload)


def misread_rule(setting: str) -> str:
    return "PROT-9" if setting == "effort" else "PROT-8"


def _private_values(call: Call) -> list[str]:
    """What the caller made up, as opposed to the names that any help text may use."""
    made_up = [*strings_in(call.arguments), *call.arguments]
    return [value[:200] for value in made_up if len(value.strip()) >= _SHORTEST_ECHO and value not in _public_names()]


@cache
def _public_names() -> str:
    roles = [name for role, judge in protected_roles().items() for name in (role, judge.model)]
    return SEPARATOR.join([*protected_fields(), "thread_id", "reply_to", "wait_ms", "fork_turns", *roles])
