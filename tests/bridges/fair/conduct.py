"""Freedoms in what a bridge asks of the engine, and when."""

import asyncio
import random
from itertools import count

from msgspec.structs import replace

from bridgespec_broker.port import ParentOpened, Wake
from tests.bridges.bridge import Fair, refusal
from tests.bridges.watchful import params_of


class EventsBeforeResults(Fair):
    async def call(self, call):
        result = await super().call(call)
        if call.tool != "openai_parent":
            await asyncio.sleep(0.02)
        return result


class EventsAfterResults(Fair):
    async def deliver(self, parent_id, text):
        await asyncio.sleep(0.02)
        await super().deliver(parent_id, text)


class JitteryCommands(Fair):
    delays = random.Random(2)

    async def dawdle(self):
        await asyncio.sleep(self.delays.uniform(0, 0.03))

    async def start_thread(self, spec):
        await self.dawdle()
        return await super().start_thread(spec)

    async def start_turn(self, thread_id, spec, message):
        await self.dawdle()
        return await super().start_turn(thread_id, spec, message)

    async def interrupt_turn(self, thread_id, turn_id):
        await self.dawdle()
        await super().interrupt_turn(thread_id, turn_id)


class _AsksEngine(Fair):
    def __init__(self):
        super().__init__()
        self.asked = {}
        self.ask_numbers = count()

    async def ask(self, method, params):
        key = f"extra-{next(self.ask_numbers)}"
        self.asked[key] = asyncio.Future()
        self.to_engine({"id": key, "method": method, "params": params})
        return await self.asked[key]

    def from_engine(self, frame):
        if "method" not in frame and str(frame.get("id")) in self.asked:
            self.asked.pop(frame["id"]).set_result(frame)
        else:
            super().from_engine(frame)


class ExtraReads(_AsksEngine):
    async def start_thread(self, spec):
        await self.ask("model/list", {})
        await self.ask("thread/read", {"threadId": spec.parent_id, "includeTurns": False})
        return await super().start_thread(spec)

    async def start_turn(self, thread_id, spec, message):
        turn_id = await super().start_turn(thread_id, spec, message)
        self.spawn(self.ask("thread/loaded/list", {}))
        self.spawn(self.ask("thread/read", {"threadId": thread_id, "includeTurns": False}))
        return turn_id


class ResumesUnsubscribedParent(_AsksEngine):
    """Passes the unsubscribe on, and subscribes again when it has an event to deliver."""

    def __init__(self):
        super().__init__()
        self.unsubscribed = set()

    def from_desktop(self, frame):
        if (
            frame.get("method") == "thread/unsubscribe"
            and params_of(frame).get("threadId") in self.host.parent_settings
        ):
            self.unsubscribed.add(params_of(frame).get("threadId"))
            self.to_engine(frame)
        else:
            super().from_desktop(frame)

    async def deliver(self, parent_id, text):
        if parent_id in self.unsubscribed:
            self.unsubscribed.discard(parent_id)
            await self.ask("thread/resume", {"threadId": parent_id})
        await super().deliver(parent_id, text)


class _KnowsCompactions(Fair):
    def __init__(self):
        super().__init__()
        self.compactions = {}

    def from_engine(self, frame):
        params = params_of(frame)
        if frame.get("method") == "item/started" and params["item"].get("type") == "contextCompaction":
            self.compactions[params["threadId"]] = asyncio.Event()
        elif frame.get("method") == "turn/completed" and params.get("threadId") in self.compactions:
            self.compactions.pop(params["threadId"]).set()
        super().from_engine(frame)


class NeverWakesBusyParent(_KnowsCompactions):
    """The reference always tries."""

    def __init__(self):
        super().__init__()
        self.busy = set()

    def from_engine(self, frame):
        params = params_of(frame)
        if frame.get("method") == "thread/status/changed":
            (self.busy.add if params["status"]["type"] == "active" else self.busy.discard)(params["threadId"])
        super().from_engine(frame)

    async def wake(self, parent_id):
        if parent_id in self.compactions:
            return Wake("deferred")
        return Wake("busy") if parent_id in self.busy else await super().wake(parent_id)


class HoldsEventsInCompaction(_KnowsCompactions):
    async def deliver(self, parent_id, text):
        if parent_id in self.compactions:
            await self.compactions[parent_id].wait()
        await super().deliver(parent_id, text)


class TextInput(Fair):
    def to_engine(self, frame):
        params = params_of(frame)
        if frame.get("method") == "turn/start" and (params.get("toolOutput") or {}).get("name") == "openai_parent":
            params["input"] = [{"type": "text", "text": params.pop("toolOutput")["output"]}]
        super().to_engine(frame)


class DeclinesRequests(Fair):
    """Where a request has a way to say no, uses that rather than an error."""

    REFUSALS = {
        "item/commandExecution/requestApproval": {"decision": "decline"},
        "item/fileChange/requestApproval": {"decision": "decline"},
        "item/permissions/requestApproval": {"permissions": {}},
        "mcpServer/elicitation/request": {"action": "decline"},
        "execCommandApproval": {"decision": "denied"},
    }

    def __init__(self):
        super().__init__()
        self.refusals = {}

    def from_engine(self, frame):
        if str(frame.get("method")) in self.REFUSALS:
            self.refusals[frame.get("id")] = self.REFUSALS[frame["method"]]
        super().from_engine(frame)

    def to_engine(self, frame):
        if "background thread" in str(frame.get("error")) and frame["id"] in self.refusals:
            frame = {"id": frame["id"], "result": self.refusals.pop(frame["id"])}
        super().to_engine(frame)


class RefusesRestrictedParents(Fair):
    def __init__(self):
        super().__init__()
        self.restricted = {}

    def report(self, report):
        if isinstance(report, ParentOpened):
            held = report.permissions
            self.restricted[report.thread_id] = held.sandbox != "danger-full-access" or held.approval == "untrusted"
        super().report(report)

    async def call(self, call):
        if call.tool == "openai_child" and self.restricted.get(call.thread_id):
            return refusal("OPENAI_CHILD_UNAVAILABLE")
        return await super().call(call)


class ReadOnlyChildren(Fair):
    def main(self, argv):
        # A parent that the broker takes for read-only would be denied its worktrees.
        self.narrows = "tasks" not in argv
        return super().main(argv)

    def report(self, report):
        if isinstance(report, ParentOpened) and self.narrows:
            narrowest = type(report.permissions)(profile=report.permissions.profile)
            report = replace(report, permissions=narrowest)
        super().report(report)
