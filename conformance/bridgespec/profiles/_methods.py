"""Desktop methods that a bridge answers itself, for any profile that has some."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.frames.reading import id_of, obj, text
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Debt, Parent
from bridgespec.trace import Json, Record


@dataclass(slots=True, eq=False)
class MethodCall:
    """The desktop's request and, once it has come, the bridge's response."""

    method: str
    params: Json
    at: int
    scope: Any
    #: From when on the response is owed.
    due_ms: float
    #: None after an error.
    result: Json | None = None
    #: An error's `data.code`.
    code: str | None = None

    @property
    def thread_id(self) -> str | None:
        return text(self.params.get("threadId"))


class MethodChecker(ProfileChecker):
    """Takes the requests for `methods` and their responses out of the core's sight, and pairs them."""

    methods: Collection[str]
    #: The rule which says that the bridge answers them.
    rule: str

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: Unanswered, by the desktop's id.
        self.pending: dict[object, MethodCall] = {}
        #: What a bridge without the profile passed to the engine, by the id that the engine saw.
        self._passed_on: dict[object, MethodCall] = {}

    def requested(self, call: MethodCall) -> None: ...

    def responded(self, call: MethodCall) -> None: ...

    def claims(self, record: Record) -> bool:
        frame = obj(record.frame)
        if "id" not in frame:
            return False
        if "method" not in frame:
            return self._response(record, frame)
        if text(frame["method"]) not in self.methods:
            return False
        if record.source == "desktop":
            call = MethodCall(frame["method"], obj(frame.get("params")), record.at, record.scope, record.t_ms)
            self.pending[id_of(frame)] = call
            if isinstance(parent := self.ledger.threads.get(call.thread_id or ""), Parent):
                self.ledger.stirred.add(parent)
            self.requested(call)
            return True
        return record.to == "engine" and self._passed(record, frame)

    def _passed(self, record: Record, frame: Json) -> bool:
        sent = frame["method"], obj(frame.get("params"))
        waiting = (call for call in self.pending.values() if call not in self._passed_on.values())
        if (call := next((call for call in waiting if (call.method, call.params) == sent), None)) is None:
            return False
        self._passed_on[id_of(frame)], record.scope = call, call.scope
        actual = "it went to the engine. Is the profile switched on?"
        self.fail(self.rule, "the bridge answers {0} itself", actual, call.method)
        return True

    def _response(self, record: Record, frame: Json) -> bool:
        if record.source == "engine":
            return id_of(frame) in self._passed_on
        if record.to != "desktop" or (call := self.pending.pop(id_of(frame), None)) is None:
            return False
        record.scope = call.scope
        if passed := [key for key, other in self._passed_on.items() if other is call]:
            del self._passed_on[passed[0]]
            return True
        if "error" in frame:
            call.code = text(obj(obj(frame["error"]).get("data")).get("code"))
        else:
            call.result = obj(frame.get("result"))
        self.saw(self.rule)
        self.responded(call)
        return True

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self.pending.clear()
            self._passed_on.clear()

    def owed(self, parent: Parent) -> Iterable[Debt]:
        for call in self.pending.values():
            if call.thread_id == parent.id:
                yield Debt(self.rule, f"the response to {call.method}", call, call.at, call.due_ms)
