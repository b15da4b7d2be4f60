"""A base for bridges that differ from the reference in the tasks profile."""

from msgspec.structs import replace

from bridgespec_broker.port import ToolResult
from tests.bridges.bridge import Bridge, argument
from tests.bridges.watchful import params_of, result_of


class _Conducting(Bridge):
    """Each hook changes a value in place."""

    def __init__(self):
        super().__init__()
        self.threads = {}  # by task id
        self.creators = {}  # by a task's thread id

    def asked(self, tool, arguments):
        """A call's arguments, before the broker sees them. `tool` has no prefix."""

    def shown(self, tool, arguments, result):
        """A successful call's result."""

    def refused(self, tool, arguments, code):
        """Gives another code, a result to show instead, or None."""

    def sent(self, method, params):
        """A request to the engine."""

    def card(self, card):
        """Each card on its way to the desktop."""

    async def call(self, call):
        if not (call.tool.startswith("conductor_") and isinstance(call.arguments, dict)):
            return await super().call(call)
        tool, arguments = call.tool.removeprefix("conductor_"), dict(call.arguments)
        self.asked(tool, arguments)
        result = await super().call(replace(call, arguments=arguments))
        payload = result.payload
        if not result.success:
            instead = self.refused(tool, call.arguments, payload["error"]) or payload["error"]
            is_code = isinstance(instead, str)
            return ToolResult(not is_code, {**payload, "error": instead} if is_code else {**instead, "summary": ""})
        if tool in ("create", "fork") and "sessionId" in payload:
            self.threads[payload["taskId"]], self.creators[payload["sessionId"]] = payload["sessionId"], call.thread_id
        self.shown(tool, call.arguments, payload)
        return result

    def as_creator(self, call):
        thread = self.threads.get(argument(call, "taskId"))
        return replace(call, thread_id=self.creators.get(thread, call.thread_id))

    def to_engine(self, frame):
        if "method" in frame:
            self.sent(frame["method"], params_of(frame))
        super().to_engine(frame)

    def to_desktop(self, frame):
        for card in result_of(frame).get("cards", ()):
            self.card(card)
        super().to_desktop(frame)

    def from_engine(self, frame):
        if not str(frame.get("id")).startswith("filter-"):
            super().from_engine(frame)

    def ask_engine(self, method, **params):
        self.memory["own"] = self.memory.get("own", 0) + 1
        self.send("to_engine", {"id": f"filter-{self.memory['own']}", "method": method, "params": params})


def starts_task(method, params):
    return method in ("thread/start", "thread/fork") and str(params.get("threadSource")).startswith("bridgespec.task")


def module(name):
    """A part of the reference's profile, for a defect that neither pipe can show."""
    from importlib import import_module

    return import_module(f"bridgespec_broker.profiles.tasks.{name}")
