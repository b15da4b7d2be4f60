"""A recording as a scenario: what the desktop and the models did, and the facts that did not depend on timing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bridgespec.errors import InputError
from bridgespec.files import validated
from bridgespec.judge import Judge
from bridgespec.judge.calls import wait_ms
from bridgespec.judge.checker import Checker
from bridgespec.judge.checkers.admission import causes_of
from bridgespec.judge.frames.reading import obj, rows, thread_of
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import CHILD_TOOL, NEVER, Call, Cause, Child, Message, Parent
from bridgespec.recording import Recording
from bridgespec.scenarios.format import THREAD_REQUESTS, Scenario
from bridgespec.trace import Json, Record
from bridgespec_spec import rules

#: A longer wait that ran out in the recording is cut to this.
LONGEST_WAIT_MS = 1000
_DESKTOP_VERBS = {method: verb for verb, method in THREAD_REQUESTS.items()}
_LISTS = {"thread/list": "stored", "thread/loaded/list": "loaded"}
_KEPT_SETTINGS = ("sandbox", "sandboxPolicy", "approvalPolicy", "historyMode")
_STABLE_FACTS = ("state", "model", "reasoning_effort", "task_name", "final_text", "judgment_tier", "reply", "delivered")


@dataclass(slots=True)
class _Played:
    call: Call
    #: The highest version that the parent had been shown when it made the call.
    version: int
    causes: list[Cause]


class _Calls(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.played: dict[Call, _Played] = {}

    def called(self, call: Call) -> None:
        self.played[call] = _Played(call, call.child.version if call.child else -1, [])

    def answered(self, call: Call) -> None:
        self.played[call].causes = causes_of(self.ledger, call)


class _Script:
    def __init__(self, recording: Recording) -> None:
        # First, so that it sees each answer against what the bridge had shown before it.
        self.judge = Judge({**recording.header, "staged": True}, first=[_Calls])
        self._threads = self.judge.ledger.threads
        self._calls = self.judge.ledger.audience.find(_Calls)
        self._names: dict[str, str] = {}
        self._steps: list[tuple[float, Json]] = []
        self._asked: dict[str, Record] = {}
        for record in recording:
            self.judge.read(record)
            for step in self._stimuli(record):
                self._steps.append((record.at, {"line": record.at, **step}))

    def _name(self, thread_id: str) -> str:
        return self._names.setdefault(thread_id, f"$thread{len(self._names) + 1}")

    def _stimuli(self, record: Record) -> Iterator[Json]:
        frame = obj(record.frame)
        method, params = frame.get("method"), obj(frame.get("params"))
        if record.mark == "restart" and self._steps:
            yield {"bridge": "restarts"}
        elif record.source == "desktop" and isinstance(method, str):
            self._asked[repr(frame.get("id"))] = record
        elif record.to == "desktop" and method is None and (asked := self._asked.pop(repr(frame.get("id")), None)):
            # Played where it was asked, but only now is it known what came of it.
            for action in self._desktop_actions(asked.frame, obj(frame.get("result"))) if "result" in frame else ():
                self._steps.append((asked.at, {"desktop": action, "line": asked.at, "optional": True}))
        elif record.source == "engine" and (thread := self._threads.get(thread_of(params) or "")):
            doing = _model_action(str(method), params, frame)
            role = "parent" if isinstance(thread, Parent) else "child"
            if doing and (role == "child" or "requests" not in doing):
                yield {role: {"who": self._name(thread.id), **doing}, "optional": True}

    def _desktop_actions(self, request: Json, result: Json) -> Iterator[Json]:
        method, params = request["method"], obj(request.get("params"))
        settings = {key: params[key] for key in _KEPT_SETTINGS if params.get(key) is not None}
        opened, named = self._threads.get(thread_of(result) or ""), self._threads.get(thread_of(params) or "")
        if method == "thread/fork" and opened and named:
            yield {"forks": self._name(opened.id), "who": self._name(named.id)}
        elif (
            method in ("thread/start", "thread/resume") and isinstance(opened, Parent) and opened.id not in self._names
        ):
            identity = f"{opened.settings.model} {opened.settings.provider}".lower()
            kind = "native" if not opened.managed else "deepseek" if "deepseek" in identity else "glm"
            yield {"opens": self._name(opened.id), "kind": kind, "params": settings}
        elif method in _LISTS:
            yield {"lists": _LISTS[method]}
        elif isinstance(named, Parent) and method in _DESKTOP_VERBS:
            yield {_DESKTOP_VERBS[method]: self._name(named.id)}
        elif isinstance(named, Parent) and method == "turn/start":
            text = " ".join(str(obj(part).get("text", "")) for part in rows(params.get("input"))) or "Go on."
            yield {"prompts": {"$literal": text}, "who": self._name(named.id), "params": settings}

    def steps(self) -> list[Json]:
        findings = self.judge.verdicts.findings[None]
        # From the recorded bridge's first fault on, what it did is no standard for another.
        trusted_until = min((f.at or 0 for f in findings if rules()[f.rule].level == "MUST"), default=NEVER)
        for played in self._calls.played.values():
            call = played.call
            if call.caller is None or call.kind == "profile":
                continue
            # Of calls that raced, the refused ones go last, so that the same ones are refused again.
            position = call.answered_at - 0.5 if call.success is False and call.acted_at == NEVER else call.at
            self._steps.append((position, self._call_step(played)))
            if call.success is None:
                continue
            expectation = _expectation(played)
            if expectation is None and not call.success and "SLOTS_FULL" not in str(call.code):
                trusted_until = min(trusted_until, call.answered_at)
            result = {"result": f"$call{call.at}", "line": call.answered_at, "optional": True}
            trusted = call.answered_at < trusted_until
            self._steps.append((call.answered_at, result | (expectation or {}) if trusted else result))
        return [step for _, step in sorted(self._steps, key=lambda entry: entry[0])]

    def _call_step(self, played: _Played) -> Json:
        call = played.call
        action: Json = {"who": self._name(call.thread_id), "call_id": {"$literal": call.id}}
        action["calls"] = {"tool": call.tool, "arguments": self._arguments(played)}
        step: Json = {"later": f"$call{call.at}", "line": call.at, "optional": True}
        if isinstance(call, Message):
            action["id"] = f"$message{call.at}"
        elif call.child and call.child.origin is call:
            step["starts"] = self._name(call.child.id)
        if call.namespaced:
            action["namespace"] = "other"
        turn = call.caller and call.caller.turns.get(call.turn_id)
        if turn and turn.ended_at < call.at:
            action["late"] = True
        return {"parent" if isinstance(call.caller, Parent) else "child": action, **step}

    def _arguments(self, played: _Played) -> Any:
        call = played.call
        if not isinstance(call.raw_arguments, dict):
            return {"$literal": call.raw_arguments}
        arguments: Json = {key: {"$literal": value} for key, value in call.arguments.items()}
        named = self._threads.get(str(call.arguments.get("thread_id")))
        if isinstance(named, Parent) or (isinstance(named, Child) and named.origin and named.origin.at < call.at):
            arguments["thread_id"] = self._name(named.id)
        if (reply_to := call.arguments.get("reply_to")) is not None:
            messages = [
                m for m in self._calls.played if isinstance(m, Message) and m.at < call.at and m.public_id == reply_to
            ]
            if messages := sorted(messages, key=lambda message: message.child is call.child):
                arguments["reply_to"] = f"$message{messages[-1].at}"
        after = call.arguments.get("after_version")
        if call.child and type(after) is int and 0 <= after <= played.version:
            arguments["after_version"] = f"{self._name(call.child.id)}.version" if after == played.version else 0
        if call.success and call.kind in ("create", "send", "answer", "wait"):
            ran_out = call.answered_ms - call.t_ms > 0.9 * wait_ms(call)
            if ran_out and wait_ms(call) > LONGEST_WAIT_MS:
                arguments["wait_ms" if call.tool == CHILD_TOOL else "timeout_ms"] = 0
        return arguments


def _model_action(method: str, params: Json, frame: Json) -> Json | None:
    item, turn = obj(params.get("item")), obj(params.get("turn"))
    if method == "item/completed" and item.get("type") == "agentMessage":
        phase = item.get("phase") and str(item["phase"])
        return {
            "says": {"$literal": str(item.get("text"))},
            "phase": phase,
            "message_id": str(item.get("id")).lstrip("$"),
        }
    if method == "item/completed" and item.get("type") == "reasoning":
        return {"thinks": {"$literal": " ".join(map(str, rows(item.get("content")) or rows(item.get("summary"))))}}
    if method == "turn/completed" and turn.get("status") == "failed":
        return {"fails": "The provider refused the request."}
    if method == "turn/completed" and turn.get("status") != "interrupted":
        return {"ends": str(turn.get("status"))}
    if "id" in frame and method != "item/tool/call":
        return {"requests": method}
    return None


def _expectation(played: _Played) -> Json | None:
    call = played.call
    certain = [cause for cause in played.causes if cause.certain and rules()[cause.rule].level == "MUST"]
    if not call.success:
        codes = sorted({code for cause in played.causes for code in cause.codes})
        return {"refused": codes, "rule": certain[0].rule} if certain and not call.repeats else None
    if any(cause.rule != "CALL-3" for cause in played.causes) or (call.child and call.child.kind == "one_shot"):
        return None
    facts = {name: {"$literal": call.payload[name]} for name in _STABLE_FACTS if name in call.payload}
    return {"returns": facts, "rule": {"judge": "PROT-7", "question": "REPLY-1"}.get(call.kind, "CALL-3")}


def scenario_of(recording: Recording) -> Scenario:
    script = _Script(recording)
    steps = script.steps()
    if not any("opens" in step.get("desktop", ()) for step in steps):
        raise InputError(f"{recording.path}: nothing to replay: the desktop opens no thread in this recording")
    exercised = script.judge.verdicts.exercised[None]
    document = {
        "title": f"Replay of the recording {recording.name}",
        "rules": [rule.id for rule in rules().values() if rule.id in exercised and rule.profile == "core"],
        "steps": steps,
    }
    return validated(Scenario, document, lambda place: str(recording.path))
