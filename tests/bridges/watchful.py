"""A base for defects that depend on what happened before."""

from collections import defaultdict
from itertools import count

from bridgespec_broker.port import ParentOpened, ThreadSpec, ToolCall, TurnEnded, TurnStarted
from tests.bridges.bridge import Broken, argument, event_in

_numbers = count()


class Watchful(Broken):
    def __init__(self):
        super().__init__()
        self.parents = {}  # their latest ParentOpened
        self.specs = {}  # of children and judges
        self.reloaded = set()  # children that an earlier process created
        self.rounds = defaultdict(list)  # each thread's turn ids
        self.running = {}  # each busy thread's turn id
        self.questions = {}  # each child's latest question id

    async def start_thread(self, spec):
        view = await super().start_thread(spec)
        self.specs[view.id] = spec
        return view

    async def load_thread(self, thread_id, spec):
        if thread_id not in self.specs:
            self.reloaded.add(thread_id)
        self.specs[thread_id] = spec
        return await super().load_thread(thread_id, spec)

    async def deliver(self, parent_id, text):
        if (event := event_in(text))["event"] == "question":
            self.questions[event["thread_id"]] = event["reply_to"]
        await super().deliver(parent_id, text)

    def report(self, report):
        match report:
            case ParentOpened():
                self.parents[report.thread_id] = report
            case TurnStarted():
                self.running[report.thread_id] = report.turn_id
                self.rounds[report.thread_id].append(report.turn_id)
            case TurnEnded() if self.running.get(report.thread_id) == report.turn.id:
                del self.running[report.thread_id]
        super().report(report)

    def role(self, thread_id):
        return self.specs[thread_id].role if thread_id in self.specs else None

    def children(self, parent_id):
        return [key for key, spec in self.specs.items() if (spec.parent_id, spec.role) == (parent_id, "child")]

    def working(self, parent_id):
        return [child for child in self.children(parent_id) if child in self.running]

    def child_spec(self, parent_id, model="gpt-5.6-luna", effort="high"):
        opened = self.parents[parent_id]
        place = {"cwd": opened.cwd, "permissions": opened.permissions}
        return ThreadSpec(role="child", parent_id=parent_id, provider="openai", model=model, effort=effort, **place)

    async def control(self, parent_id, action, **arguments):
        """Use the control tool in the parent's name."""
        arguments = {"action": action, **arguments}
        return await self.core.call(
            ToolCall(parent_id, "-", f"own-{next(_numbers)}", "openai_child_control", arguments)
        )

    def stop(self, thread_id):
        if thread_id in self.running:
            self.spawn(self.host.interrupt_turn(thread_id, self.running[thread_id]))


class KnowsDeepseek(Watchful):
    """Only the pipes tell which model a parent runs."""

    def __init__(self):
        super().__init__()
        self.deepseek = set()

    def from_engine(self, frame):
        result = frame.get("result")
        if isinstance(result, dict) and "deepseek" in str(result.get("modelProvider")):
            self.deepseek.add(result["thread"]["id"])
        super().from_engine(frame)


def is_protected(call):
    return call.tool == "openai_child" and str(argument(call, "agent_type")).endswith("_protected_judgment")


def error_of(result):
    """The code, without its common prefix."""
    return result.payload.get("error", "").removeprefix("OPENAI_CHILD_").removeprefix("OPENAI_")


def params_of(frame):
    params = frame.get("params")
    return params if isinstance(params, dict) else {}


def result_of(frame):
    result = frame.get("result")
    return result if isinstance(result, dict) else {}
