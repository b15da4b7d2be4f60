"""Points generated requests at what exists, and judges them by what was really sent."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bridgespec.http.client import Answer
from bridgespec.http.stage import IDENTITY, Stage
from bridgespec.judge.model import PARENT_TOOL
from bridgespec.results import Finding
from bridgespec.text import brief
from bridgespec.trace import Json, Record
from bridgespec_spec import call_faults, protected_roles, rules, tool_schemas
from bridgespec_spec.openapi import problem_with

_HOSTS = "/v1/hosts/"
#: So that some calls name a child that does not exist.
_LEFT_ALONE_EVERY = 5
_SIXTH_FIELDS = {"thread_id": "C", "reply_to": "Q", "wait_ms": 0, "priority": "high"}


def protected_calls_with_a_sixth_field() -> Iterator[Json]:
    """Chance seldom gives a role its own model, and only then is the sixth field the one thing wrong."""
    envelope = dict.fromkeys(("request_id", "thread_id", "turn_id", "call_id"), "steered")
    for name, role in protected_roles().items():
        five = {"agent_type": name, "model": role.model, "reasoning_effort": role.effort}
        five |= {"task_name": "review", "message": "Is the plan sound?"}
        for field, value in _SIXTH_FIELDS.items():
            yield from (envelope | {"arguments": five | {field: given}} for given in (value, None))


class Steering:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._numbers = itertools.count(1)
        #: The hosts that this run has opened besides the stage's, and whether each is still open.
        self.hosts: dict[str, bool] = {}
        #: Calls that the server took, by request id: the tool, the body, and the exchange.
        self._taken: dict[str, tuple[str, Json, list[Record]]] = {}
        self.findings: list[Finding] = []
        self.exercised: set[str] = set()

    async def host_for(self, operation: str, generated: str) -> str:
        """A generated id is never sent: on a shared server it might be someone else's."""
        if operation in tool_schemas():
            return self._stage.host.channel.path.removeprefix(_HOSTS)
        if generated in self.hosts:
            return generated
        if not (spare := next((name for name, is_open in reversed(self.hosts.items()) if is_open), None)):
            spare = (await self._stage.server.open_host(self._stage.session.timeout)).removeprefix(_HOSTS)
            self.hosts[spare] = True
        return spare

    async def body_for(self, operation: str, body: Json) -> Json:
        number = next(self._numbers)
        body = _with_texts(body, {"request_id": f"generated-{number}"})
        if operation not in tool_schemas():
            return body
        child = await self._stage.live_child()
        caller = child if operation == PARENT_TOOL else self._stage.parent
        body = _with_texts(body, {"thread_id": caller.id, "turn_id": caller.turns[-1].id, "call_id": f"call-{number}"})
        if not isinstance(arguments := body.get("arguments"), dict) or number % _LEFT_ALONE_EVERY == 0:
            return body
        known = {"thread_id": child.id, "reply_to": self._stage.last_question(child) or "none"}
        if "thread_id" in arguments and arguments.get("agent_type") == IDENTITY["agent_type"]:
            known |= IDENTITY
        at_fault = {fault.field for fault in call_faults(operation, arguments)}
        return body | {"arguments": _with_texts(arguments, {k: v for k, v in known.items() if k not in at_fault})}

    def judge(self, operation: str, path: str, body: Any, answer: Answer) -> None:
        """`body` is what was sent, as JSON."""
        if operation == "open_host" and answer.status == 201 and not problem_with("Host", answer.json()):
            self.hosts[answer.json()["host_id"]] = True
        elif operation == "close_host" and answer.status == 204:
            self.hosts[path.rpartition("/")[2]] = False
        is_call = operation in tool_schemas()
        if not (is_call or operation == "report") or answer.status in (401, 404, 405, 413, 415, 429):
            return
        frames = exchange(f"POST {path}", body, answer)
        if wrong := problem_with("Call" if is_call else "Reports", body):
            if answer.status not in (400, 422):
                self._fail("HTTP-1", f"400, since {wrong}", str(answer), frames)
        elif not is_call:
            if answer.status != 204:
                self._fail("HTTP-1", "204 for valid reports", str(answer), frames)
        elif answer.status == 202:
            self._taken[body["request_id"]] = operation, body, frames
        elif not (faults := call_faults(operation, body["arguments"])):
            self._fail("CALL-3", "202 for a call that follows the schemas", str(answer), frames)
        elif answer.status != 422:
            self._fail("HTTP-1", f"422 with the refusal, since {faults[0].message}", str(answer), frames)
        elif rules()[faults[0].rule].level != "MAY":
            self.exercised.add(faults[0].rule)

    def conclude(self) -> Counter[str]:
        """Judge the calls that were taken by their answers. Counts those that a live child or judge served."""
        served: Counter[str] = Counter()
        for request_id, (tool, body, frames) in self._taken.items():
            answer = self._stage.answers.get(request_id)
            shown = [*frames, Record(0, "bridge", "engine", detail={"http": "GET /commands", "body": answer}, at=3)]
            faults = [fault for fault in call_faults(tool, body["arguments"]) if rules()[fault.rule].level != "MAY"]
            if faults:
                was_refused = answer and answer.get("success") is False and _code(answer) in faults[0].codes
                rule = "HTTP-1" if was_refused and rules()[faults[0].rule].level == "MUST" else faults[0].rule
                actual = f"202, and then {brief(answer) if answer else 'no refusal'}"
                self._fail(
                    rule, f"422 with {faults[0].codes[0]}: {faults[0].message}", actual, shown[: 3 if answer else 2]
                )
            elif answer and (wrong := problem_with("answer_call", answer)):
                self._fail("CALL-5", "an answer that follows its schema", wrong, shown)
            elif answer and answer["success"] and "children" not in answer["payload"]:
                served[tool] += 1
                self.exercised |= {"CALL-3", "CALL-5"}
        return served

    def _fail(self, rule: str, expected: str, actual: str, frames: list[Record]) -> None:
        self.findings.append(Finding(rule, expected, actual, 1, "a generated request", frames=frames))


def exchange(request: str, body: Any, answer: Answer) -> list[Record]:
    return [
        Record(0, "engine", "bridge", detail={"http": request, "body": body}, at=1),
        Record(0, "bridge", "engine", detail={"http": str(answer.status), "body": answer.shown()}, at=2),
    ]


def _code(answer: Json) -> object:
    return answer["payload"].get("error") if isinstance(answer.get("payload"), dict) else None


def _with_texts(generated: Json, known: dict[str, str]) -> Json:
    """Only plausible strings are replaced, so that a value that was made to be wrong stays wrong."""
    plausible = {key for key, value in generated.items() if isinstance(value, str) and 0 < len(value.strip()) <= 128}
    return generated | {key: value for key, value in known.items() if key in plausible}
