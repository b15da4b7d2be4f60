"""Open approvals. The engine's request still goes to the desktop, which may answer it there or by a control."""

import os
from typing import Any

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json
from bridgespec_broker.profiles._shared import known
from bridgespec_broker.profiles.controls.contract import TABLES, result
from bridgespec_broker.profiles.controls.threads import Thread, Threads
from bridgespec_broker.stdio.frames import Frame, RequestId, rows, text
from bridgespec_broker.stdio.relay import Relay, Replacement

_TITLES = {"commandExecution": "Run a command", "fileChange": "Change files", "permissions": "Grant permissions"}
_TONES = {"accept": "primary", "submit": "primary", "decline": "danger", "cancel": "danger"}


class Approvals:
    def __init__(self, relay: Relay, threads: Threads) -> None:
        self._relay, self._threads = relay, threads
        #: By the engine's id. That starts at 0 in each process, so the desktop gets a random one.
        self._open: dict[RequestId | None, tuple[str, Frame]] = {}
        self._answered_here: set[RequestId | None] = set()
        for method in (*TABLES["approvals"], TABLES["questions"]):
            threads.watch(method, self._asked)
        threads.watch("serverRequest/resolved", self._withdrawn)
        threads.on_close.append(self._closed)
        relay.on_desktop(None, self._answered_directly)

    async def list_open(self, params: Json) -> Json:
        return result([_view(*entry) for entry in self._of(self._threads.named_in(params)).items()])

    async def resolve(self, params: Json) -> Json:
        request = self._of(self._threads.named_in(params)).get(params["approvalId"])
        if request is None:
            raise Refusal("APPROVAL_NOT_FOUND")
        offered, choice = _offered(request), params["choiceId"]
        if choice not in offered:
            raise Refusal("INVALID_APPROVAL_CHOICE")
        if request.method != TABLES["questions"]:
            answer = {"decision": offered[choice]}
        else:
            answer = {"answers": _answers(request, params.get("answers", {})) if choice == "submit" else {}}
        del self._open[request.id]
        self._answered_here.add(request.id)
        self._relay.tell_engine({"id": request.id, "result": answer})
        return await self.list_open(params)

    def _of(self, thread: Thread) -> dict[str, Frame]:
        return {name: request for name, request in self._open.values() if request.thread_id == thread.id}

    def _asked(self, _: Thread, request: Frame) -> None:
        # A resume makes the engine repeat its open requests.
        if request.id is not None and request.id not in self._answered_here:
            self._open.setdefault(request.id, (os.urandom(12).hex(), request))

    def _withdrawn(self, _: Thread, frame: Frame) -> None:
        if isinstance(request_id := frame.params.get("requestId"), int | str):
            self._open.pop(request_id, None)

    def _closed(self, thread: Thread) -> None:
        for request in self._of(thread).values():
            del self._open[request.id]

    def _answered_directly(self, response: Frame) -> Replacement:
        self._open.pop(response.id, None)
        return [] if response.id in self._answered_here else None


def _offered(request: Frame) -> dict[str, Any]:
    """The decisions, by the id of their choice."""
    if request.method == TABLES["questions"]:
        return {"submit": "submit", "skip": "skip"}
    return {f"choice-{n}": decision for n, decision in enumerate(rows(request.params, "availableDecisions"), 1)}


def _answers(request: Frame, given: dict[str, list[str]]) -> Json:
    questions = {text(question, "id"): question for question in rows(request.params, "questions")}
    if given.keys() != questions.keys() or not all(_fits(given[name], questions[name]) for name in given):
        raise Refusal("INVALID_INPUT", "Each question, and nothing else, needs an answer that it allows.")
    return {name: {"answers": answers} for name, answers in given.items()}


def _fits(answers: list[str], question: Json) -> bool:
    labels = [text(option, "label") for option in rows(question, "options")]
    is_free = question.get("isOther") is True or not labels
    return bool(answers) and all(answer.strip() and (is_free or answer in labels) for answer in answers)


def _view(name: str, request: Frame) -> Json:
    params = request.params
    labels = {
        choice: str(next(iter(decision), "") if isinstance(decision, dict) else decision)
        for choice, decision in _offered(request).items()
    }
    questions = [{"isOther": False, "isSecret": False} | question for question in rows(params, "questions")]
    return known(
        id=name,
        threadId=request.thread_id,
        turnId=text(params, "turnId"),
        title=_TITLES.get(str(request.method).split("/")[1], "Answer a question"),
        explanation=text(params, "reason"),
        command=text(params, "command"),
        choices=[{"id": key, "label": label, "tone": _TONES.get(label, "neutral")} for key, label in labels.items()],
        limitation=None if labels else "The engine named no decisions, so answer its own request or stop the turn.",
        questions=questions or None,
    ) | {"itemId": text(params, "itemId")}
