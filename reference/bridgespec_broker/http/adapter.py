"""Joins the core to one host. Each host has a core of its own, and all share the store and the permits."""

import asyncio

import msgspec

import bridgespec_spec as spec
from bridgespec_broker import port
from bridgespec_broker.broker import Broker
from bridgespec_broker.http.remote_host import RemoteHost
from bridgespec_broker.permits import Permits
from bridgespec_broker.port import Json, ToolCall
from bridgespec_broker.store import Store

_REPORTS: dict[str, type[port.Report]] = {
    "parent_opened": port.ParentOpened,
    "parent_stopped": port.ParentStopped,
    "parent_continued": port.ParentContinued,
    "turn_started": port.TurnStarted,
    "message_completed": port.MessageCompleted,
    "turn_ended": port.TurnEnded,
    "attention_needed": port.AttentionNeeded,
    "thread_closed": port.ThreadClosed,
}


class Adapter:
    def __init__(self, store: Store, permits: Permits, cores: set[Broker]) -> None:
        """`cores` holds the core of every open host."""
        self.host = RemoteHost()
        self.broker = Broker(self.host, store, permits)
        self._cores = cores
        cores.add(self.broker)

    def take_reports(self, reports: list[Json]) -> None:
        """Reports are queued, not called: a command's result reaches the core through the loop's queue too."""
        for report in reports:
            if kind := _REPORTS.get(report["type"]):
                # Over HTTP every parent has the control tool.
                self.broker.loop.call_soon(self._report, msgspec.convert(report | {"has_control_tool": True}, kind))
            else:
                self.host.settle(report["command_id"], report)

    def _report(self, report: port.Report) -> None:
        # A host that crashed looks like a quiet one, so the last to announce a parent gets it without waiting.
        if isinstance(report, port.ParentOpened):
            for other in self._cores - {self.broker}:
                other.give_up(report.thread_id)
        self.broker.report(report)

    async def take_call(self, tool: str, body: Json) -> Json | None:
        """The refusal, if the arguments break the schema. Any other answer goes through the command queue."""
        call = ToolCall(body["thread_id"], body["turn_id"], body["call_id"], tool, body["arguments"])
        refusal, post_is_open = None, True

        async def answer() -> None:
            nonlocal refusal
            result = await self.broker.call(call)
            if post_is_open and not result.success and spec.call_faults(tool, call.arguments):
                refusal = result.payload
            else:
                self.host.issue("answer_call", request_id=body["request_id"], **msgspec.structs.asdict(result))

        self.broker.spawn(answer())
        await asyncio.sleep(0)  # the core checks the arguments before it first waits
        post_is_open = False
        return refusal

    def close(self) -> None:
        self._cores.discard(self.broker)
        self.host.close()
        self.broker.close()
