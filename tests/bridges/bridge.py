"""The reference broker, with a method for each thing that crosses its port or its pipes.

A subclass overrides what it gets wrong, and calls `super()` to let something through. Its name is the class's, in
kebab case; a class whose name begins with `_` is only a base.

    class FailureAsSuccess(Broken, rule="STATE-2", cases="state/failed-*"):
        def snapshot(self, snapshot):
            if snapshot["state"] == "failed":
                snapshot["state"] = "completed_without_answer"

A bridge that leaves the pipes alone also works under `--http`.
"""

import asyncio
import json
import re
from copy import deepcopy

from msgspec.structs import replace

from bridgespec_broker.port import ToolResult
from tests.bridges import seams

PIPES = ("from_desktop", "to_desktop", "from_engine", "to_engine")


class Bridge:
    name = None

    def __init_subclass__(cls):
        words = re.findall(r"[A-Z][a-z]*|\d+[a-z]*", cls.__name__)
        cls.name = None if cls.__name__.startswith("_") else "-".join(words).lower()

    def __init__(self):
        self.core = None  # the broker's own `call` and `report`
        self.host = None  # the adapter's own commands
        self.outlets = {}  # by pipe, where its bytes go on
        self.seen = set()  # for `first`
        self.memory = {}  # for a subclass's own use
        self._tasks = set()

    @classmethod
    def overrides(cls, *methods):
        return any(getattr(cls, method) is not getattr(Bridge, method) for method in methods)

    @classmethod
    def needs_stdio(cls):
        return cls.overrides("main", "read", "line", "emit", *PIPES)

    def main(self, argv):
        """The whole process. `argv` is the broker's."""
        from bridgespec_broker.cli import main

        seams.wrap_port(self)
        if self.needs_stdio():
            seams.filter_pipes(self, PIPES)
        return main(argv)

    # Calls and reports, on their way in

    async def call(self, call):
        """Takes a `ToolCall`, and gives a `ToolResult`."""
        if isinstance(call.arguments, dict) and self.overrides("arguments"):
            call = replace(call, arguments=dict(call.arguments))
            self.arguments(call, call.arguments)
        result = await self.core.call(call)
        payload = deepcopy(result.payload)
        for snapshot in payload.get("children", [payload]):
            if "pending_reply_ids" in snapshot:
                self.snapshot(snapshot)
        self.result(call, payload)
        return ToolResult(result.success, payload)

    def report(self, report):
        self.core.report(report)

    # Short cuts, which change a value in place

    def arguments(self, call, arguments):
        """A call's arguments, before the broker sees them."""

    def result(self, call, payload):
        """A result or a refusal."""

    def snapshot(self, snapshot):
        """Each snapshot, whether in a result, a list or an event."""

    def event(self, event):
        """Each event, before it is wrapped."""

    # Commands, on their way out: see `bridgespec_broker.port.Host`

    async def start_thread(self, spec):
        return await self.host.start_thread(spec)

    async def load_thread(self, thread_id, spec):
        return await self.host.load_thread(thread_id, spec)

    async def read_thread(self, thread_id, with_turns):
        return await self.host.read_thread(thread_id, with_turns)

    async def release_thread(self, thread_id):
        await self.host.release_thread(thread_id)

    async def start_turn(self, thread_id, spec, message):
        return await self.host.start_turn(thread_id, spec, message)

    async def interrupt_turn(self, thread_id, turn_id):
        await self.host.interrupt_turn(thread_id, turn_id)

    async def deliver(self, parent_id, text):
        if self.overrides("event", "snapshot"):
            event = event_in(text)
            if "pending_reply_ids" in event:
                self.snapshot(event)
            self.event(event)
            text = with_event(text, event)
        await self.host.deliver(parent_id, text)

    async def wake(self, parent_id):
        return await self.host.wake(parent_id)

    # The pipes. Each of the four takes a frame as a dict; `super()` sends it on, as often as it is called.

    def from_desktop(self, frame):
        self.send("from_desktop", frame)

    def to_desktop(self, frame):
        self.send("to_desktop", frame)

    def from_engine(self, frame):
        self.send("from_engine", frame)

    def to_engine(self, frame):
        self.send("to_engine", frame)

    def read(self, pipe, data):
        """The bytes of one read from a neighbour; gives those that the broker gets."""
        return data

    def line(self, pipe, line):
        """One line of any pipe, without its line feed. A junk line never becomes a frame."""
        frame = parsed(line) if self.overrides(pipe) else None
        if frame is None:
            self.emit(pipe, line)
        else:
            getattr(self, pipe)(frame)

    def send(self, pipe, frame):
        self.emit(pipe, json.dumps(frame, separators=(",", ":")).encode())

    def emit(self, pipe, line):
        """Each line as it leaves the filter."""
        self.outlets[pipe](line)

    # Helpers

    def first(self, *key):
        """Whether this key is new to the process."""
        is_new = key not in self.seen
        self.seen.add(key)
        return is_new

    def spawn(self, work, after=0.0):
        """Run a coroutine in the background. Nobody hears of its failure."""

        async def run():
            if after:
                await asyncio.sleep(after)
            await asyncio.gather(work, return_exceptions=True)

        task = asyncio.get_running_loop().create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class Broken(Bridge):
    """`cases` is what `--only` gets, as one glob or several; by default, the cases written for the rule.

    `slow` is for a defect that only `--slow` shows, and `profile` names one that must be on besides the rule's own.
    """

    def __init_subclass__(cls, rule=None, cases=(), slow=False, profile=None):
        super().__init_subclass__()
        cls.rule, cls.slow, cls.profile = rule, slow, profile
        cls.cases = [cases] if isinstance(cases, str) else list(cases) or [rule]


class Fair(Bridge):
    """Keeps every MUST. It breaks the SHOULDs in `warns`, and those of the bridges that it combines."""

    warns = frozenset()

    def __init_subclass__(cls, warns=()):
        super().__init_subclass__()
        cls.warns = frozenset(warns).union(*(getattr(base, "warns", ()) for base in cls.__bases__))


def parsed(line):
    """The frame on this line, or None."""
    try:
        frame = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return frame if isinstance(frame, dict) else None


def event_in(text):
    return json.loads(text.split("\n")[2])


def with_event(text, event):
    lines = text.split("\n")
    lines[2] = json.dumps(event).replace("<", "\\u003c").replace(">", "\\u003e")
    return "\n".join(lines)


def refusal(code, **extra):
    return ToolResult(False, {"schemaVersion": 1, "error": code, **extra})


def argument(call, name):
    """None if it is missing, also when the arguments are no object."""
    return call.arguments.get(name) if isinstance(call.arguments, dict) else None


def again(call, *without, **changes):
    """The call with other arguments, under a call id that the broker has not seen."""
    arguments = {key: value for key, value in call.arguments.items() if key not in without} | changes
    return replace(call, call_id=f"{call.call_id}+", arguments=arguments)
