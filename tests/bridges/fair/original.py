"""The original's choice on every SHOULD and MAY, without its broken MUSTs."""

import asyncio
from functools import reduce

import bridgespec_spec as spec
from bridgespec_broker.port import ParentStopped, ToolResult, TurnEnded
from bridgespec_broker.states import better_answer
from tests.bridges.bridge import Fair, argument, refusal
from tests.bridges.broken import calls, events, identity, lifecycle, privacy, protected, state, wakes
from tests.bridges.watchful import Watchful, result_of

SHORTFALLS = (
    calls.CountsUtf16Units,
    calls.WholeFloatRefused,
    calls.UnusedFieldsUnchecked,
    calls.NulRefusedLate,
    protected.BareRefusalForMissingField,
    identity.FullSlotsRevealForeignChild,
    state.AfterVersionDefaultsToZero,
    events.WaitAndInject,
    wakes.WakeCarriesContext,
    events.AttentionIdsRestart,
    lifecycle.DeleteDoesNotCascade,
    privacy.LegacyHistoryRenumbers,
    privacy.ReadStatesUnfiltered,
    privacy.DamageDisablesAll,
)


class _OneShotForOldParents(Watchful):
    def __init__(self):
        super().__init__()
        self.ends = {}

    def report(self, report):
        if isinstance(report, TurnEnded) and report.thread_id in self.ends:
            self.ends.pop(report.thread_id).set_result(report.turn)
        for thread_id in (
            self.ends.keys() & self.children(report.thread_id) if isinstance(report, ParentStopped) else ()
        ):
            self.stop(thread_id)
        super().report(report)

    async def call(self, call):
        parent, arguments = self.parents.get(call.thread_id), call.arguments
        is_old = parent and not parent.has_control_tool and argument(call, "agent_type") == "openai_child"
        if not is_old or set(arguments) != set(spec.protected_fields()) or spec.call_faults(call.tool, arguments):
            return await super().call(call)
        wanted = self.child_spec(call.thread_id, arguments["model"], arguments["reasoning_effort"])
        view = await self.start_thread(wanted)
        end = self.ends[view.id] = asyncio.Future()
        await self.start_turn(view.id, wanted, arguments["message"])
        turn = await end
        if turn.status != "completed" or not turn.messages:
            return refusal("OPENAI_CHILD_UNAVAILABLE")
        answer = reduce(better_answer, turn.messages)
        told = {key: value for key, value in arguments.items() if key != "message"}
        told |= {"thread_id": view.id, "session_id": view.session_id, "turn_id": turn.id, "model_provider": "openai"}
        told |= {"final_message_id": answer.id, "final_text": answer.text}
        return ToolResult(True, {"schemaVersion": 1, **told, "persistent": False})


class _RefusesForks(Fair):
    def __init__(self):
        super().__init__()
        self.forks = set()

    def from_engine(self, frame):
        thread = result_of(frame).get("thread")
        if isinstance(thread, dict) and thread.get("forkedFromId") and not thread.get("threadSource"):
            self.forks.add(thread["id"])
        super().from_engine(frame)

    def report(self, report):
        if report.thread_id not in self.forks:
            super().report(report)


class _CallIdsAsEventIds(Fair):
    """Also where two siblings use the same."""

    def __init__(self):
        super().__init__()
        self.call_ids = {}

    async def call(self, call):
        self.call_ids[call.thread_id, str(argument(call, "message"))] = call.call_id
        return await super().call(call)

    def event(self, event):
        if event["event"] in ("progress", "question") and event["event_id"].startswith(f"{event['event']}-"):
            event["event_id"] = self.call_ids[event["thread_id"], event["message"]]
        super().event(event)


class LikeTheOriginal(
    _RefusesForks, _CallIdsAsEventIds, *SHORTFALLS, _OneShotForOldParents, warns=[bridge.rule for bridge in SHORTFALLS]
):
    pass
