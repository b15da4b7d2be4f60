"""The engine's front: takes frames, answers them, and misbehaves where a case has asked it to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from bridgespec.engine.methods import INTERNAL_ERROR, Methods, RefusalError, Request
from bridgespec.engine.turns import Emit, Turns
from bridgespec.trace import Json

Misbehaviour = Literal[
    "refuse",  # a definite refusal
    "fail",  # an internal error, without acting
    "act_then_fail",
    "act_without_reply",
    "ignore",
    "reply_last",  # what follows the reply comes before it
    "hold",  # these three last until the case releases them
    "hold_reply",
    "hold_effect",  # the reply comes, and what follows it waits
]
_NEEDS_EXPERIMENTAL_API = ("dynamicTools", "historyMode", "additionalContext")


@dataclass(slots=True, eq=False)
class Fault:
    """What to do instead, once, on a case's next request of one kind."""

    #: A method, or a kind of command such as `wake`.
    on: str
    does: Misbehaviour | None = None
    reads_back: Json = field(default_factory=dict)
    #: A result to give in place of the real one.
    replies: Any = None


class Engine:
    def __init__(self, emit: Emit) -> None:
        self.turns = Turns(emit)
        self.methods = Methods(self.turns)
        self.threads = self.methods.threads
        #: By scope: faults that have yet to strike, and what they hold back.
        self.faults: dict[Any, list[Fault]] = {}
        self.held: dict[Any, list[Callable[[], None]]] = {}
        self._capabilities: Json | None = None

    def receive(self, frame: Json, scope: Any = None, kind: str | None = None) -> None:
        """`kind` names the request if it is one of the bridge's own commands."""
        if "method" not in frame:
            self.turns.take_response(frame)
        elif "id" in frame:
            waiting = self.faults.get(scope, [])
            fault = next((fault for fault in waiting if fault.on in (frame["method"], kind)), None)
            if fault:
                waiting.remove(fault)
            self._answer(frame, scope, fault or Fault(""))

    def release(self, scope: Any) -> None:
        self.faults.pop(scope, None)
        for resume in self.held.pop(scope, ()):
            resume()

    def restart(self) -> None:
        """What a new process finds on disk."""
        self._capabilities = None
        self.turns.restart()
        self.faults.clear()
        self.held.clear()
        for thread in list(self.threads.values()):
            if thread.ephemeral or not thread.turns:
                del self.threads[thread.id]
            if turn := thread.active_turn:
                turn.status = "interrupted"
            thread.status, thread.subscribed = "notLoaded", False
            thread.asking.clear()

    def _answer(self, frame: Json, scope: Any, fault: Fault) -> None:
        if fault.does == "hold":
            self.held.setdefault(scope, []).append(partial(self._answer, frame, scope, Fault("")))
        if fault.does in ("hold", "ignore"):
            return
        params = frame.get("params")
        request = Request(params if isinstance(params, dict) else {}, scope, fault.reads_back)
        try:
            reply: Json = {"id": frame["id"], "result": self._act(str(frame["method"]), request, fault)}
        except RefusalError as refusal:
            reply = {"error": {"code": refusal.code, "message": str(refusal)}, "id": frame["id"]}
            if fault.does == "fail":
                reply["error"]["data"] = {"simulated": True}
        respond: list[Callable[[], None]] = [partial(self.turns.emit, reply, scope)]
        later: list[Callable[[], None]]
        match fault.does:
            case "act_without_reply":
                now, later = request.afterwards, []
            case "reply_last":
                now, later = request.afterwards + respond, []
            case "hold_reply":
                now, later = request.afterwards, respond
            case "hold_effect":
                now, later = respond, request.afterwards
            case _:
                now, later = respond + request.afterwards, []
        for action in now:
            action()
        if later:
            self.held.setdefault(scope, []).extend(later)

    def _act(self, method: str, request: Request, fault: Fault) -> Any:
        if fault.does == "refuse":
            raise RefusalError("the engine refuses this request")
        if fault.does != "fail":
            known = method in self.methods.by_name
            result = self._carry_out(method, request) if known or fault.replies is None else None
        if fault.does in ("fail", "act_then_fail"):
            raise RefusalError("internal error", INTERNAL_ERROR)
        return result if fault.replies is None else fault.replies

    def _carry_out(self, method: str, request: Request) -> Json:
        if method == "initialize":
            return self._initialize(request)
        if self._capabilities is None:
            raise RefusalError("Not initialized")
        if method not in self.methods.by_name:
            raise RefusalError(f"Invalid request: unknown variant `{method}`")
        if not self._capabilities.get("experimentalApi"):
            for name in _NEEDS_EXPERIMENTAL_API:
                if request.params.get(name) is not None:
                    raise RefusalError(f"{method}.{name} requires experimentalApi capability")
        try:
            return self.methods.by_name[method](request)
        except KeyError as error:
            raise RefusalError(f"Invalid request: missing field `{error.args[0]}`") from None
        except (TypeError, AttributeError, ValueError) as error:
            # The real engine's typed parser refuses such parameters before anything runs.
            raise RefusalError(f"Invalid request: {error}") from None

    def _initialize(self, request: Request) -> Json:
        if self._capabilities is not None:
            raise RefusalError("Already initialized")
        capabilities = request.params.get("capabilities")
        self._capabilities = capabilities if isinstance(capabilities, dict) else {}
        return {
            "userAgent": "bridgespec/0.173.0",
            "codexHome": "/codex-home",
            "platformFamily": "unix",
            "platformOs": "linux",
        }
