import asyncio

from msgspec.structs import replace

from bridgespec_broker.port import Message, MessageCompleted, ToolResult, TurnEnded, TurnView
from tests.bridges.bridge import Broken, again, argument, refusal
from tests.bridges.watchful import Watchful, error_of, is_protected


class FinalMessageEndsTurn(Watchful, rule="STATE-1", cases="state/final-text/after-commentary/glm"):
    def report(self, report):
        super().report(report)
        said = isinstance(report, MessageCompleted) and self.role(report.thread_id) == "child"
        if said and report.message.phase == "final_answer":
            self.core.report(TurnEnded(report.thread_id, TurnView(report.turn_id, "completed")))


class UnscopedEvents(Watchful, rule="STATE-1", cases="state/old-completion/glm"):
    """An older turn's end ends the current one."""

    def report(self, report):
        if isinstance(report, TurnEnded) and self.role(report.thread_id) and report.thread_id in self.running:
            report = replace(report, turn=replace(report.turn, id=self.running[report.thread_id]))
        super().report(report)


class StaleResult(Watchful, rule="STATE-1", cases="lifecycle/stop-ended/completed/glm"):
    """Until the new turn has started, a follow-up returns the last one's outcome."""

    def result(self, call, payload):
        child = payload.get("thread_id")
        if payload.get("state") == "running" and child not in self.running and child in self.memory:
            payload.update(self.memory[child])

    def snapshot(self, snapshot):
        if snapshot["state"] == "completed":
            self.memory[snapshot["thread_id"]] = {
                key: snapshot[key] for key in ("state", "turn_id", "final_message_id", "final_text")
            }


class EofBeatsResult(Broken, rule="EVENT-2", cases="state/end-before-reply/glm"):
    """Loses the end of a turn that comes before the reply to its start."""

    async def start_turn(self, thread_id, spec, message):
        self.seen.add(thread_id)
        try:
            return await super().start_turn(thread_id, spec, message)
        finally:
            self.seen.discard(thread_id)

    def report(self, report):
        if not (isinstance(report, TurnEnded) and report.thread_id in self.seen):
            super().report(report)


class ListStateIsCached(Broken, rule="STATE-1", cases="state/own-round/glm"):
    def result(self, call, payload):
        if "state" in payload:
            self.memory[payload["thread_id"]] = payload
        for row in payload.get("children", ()):
            row.update(self.memory.get(row["thread_id"], {}), version=row["version"])


class _EndsAs(Watchful):
    def report(self, report):
        if isinstance(report, TurnEnded) and self.role(report.thread_id) == "child":
            report = replace(report, turn=replace(report.turn, status=self.status(report, report.turn.status)))
        super().report(report)


class FailureAsSuccess(_EndsAs, rule="STATE-2", cases="state/failure/failed/glm"):
    def status(self, report, status):
        return "completed" if status == "failed" else status


class SecondFailureAsSuccess(_EndsAs, rule="STATE-2", cases="state/failure/failed/glm"):
    def status(self, report, status):
        return "completed" if status == "failed" and len(self.rounds[report.thread_id]) > 1 else status


class UnknownStatusAsSuccess(_EndsAs, rule="STATE-2", cases="state/unknown-status/glm"):
    def status(self, report, status):
        return status if status in ("failed", "interrupted") else "completed"


class _HearsMessages(Watchful):
    """Keeps each turn's messages in `memory`, and lets `final` choose among them."""

    states = ("completed",)

    def report(self, report):
        if isinstance(report, MessageCompleted):
            self.memory.setdefault(report.turn_id, []).append(report.message)
        super().report(report)

    def snapshot(self, snapshot):
        said = self.memory.get(snapshot["turn_id"], [])
        if snapshot["state"] in self.states and (final := self.final(snapshot, said)):
            state = snapshot["state"].removesuffix("_without_answer")
            snapshot.update(state=state, final_message_id=final.id, final_text=final.text)


class InterruptedKeepsText(_HearsMessages, rule="STATE-2", cases="state/failure/interrupted/glm"):
    states = ("interrupted",)

    def final(self, snapshot, said):
        return said and said[-1]


class FirstFinalAnswerWins(_HearsMessages, rule="STATE-3", cases="state/final-text/two-finals/glm"):
    def final(self, snapshot, said):
        return next((message for message in said if message.phase == "final_answer"), None)


class LastMessageWins(_HearsMessages, rule="STATE-3", cases="state/final-text/before-commentary/glm"):
    def final(self, snapshot, said):
        return said and said[-1]


class SilentTurnRepeatsAnswer(_HearsMessages, rule="STATE-3", cases="state/no-answer/glm"):
    states = ("completed_without_answer",)

    def final(self, snapshot, said):
        earlier = [message for turn in self.rounds[snapshot["thread_id"]] for message in self.memory.get(turn, ())]
        return earlier and earlier[-1]


class LongAnswerCut(_HearsMessages, rule="STATE-3", cases="state/whole-final-text/long/glm"):
    def final(self, snapshot, said):
        return Message(snapshot["final_message_id"], snapshot["final_text"][:65_536])


class CommentaryIsNoAnswer(Broken, rule="STATE-3", cases="state/final-text/commentary-only/glm"):
    def report(self, report):
        if isinstance(report, TurnEnded):
            report = replace(report, turn=replace(report.turn, messages=()))
        if not (isinstance(report, MessageCompleted) and report.message.phase == "commentary"):
            super().report(report)


class UnboundedWait(Broken, rule="STATE-4", cases="state/default-wait/glm"):
    def arguments(self, call, arguments):
        if arguments.get("agent_type") == "openai_child":
            arguments.setdefault("wait_ms", 30_000)


class ZeroWaitAsDefault(Broken, rule="STATE-4", cases="state/waits-end-in-order/zero/glm"):
    def arguments(self, call, arguments):
        if arguments.get("wait_ms") == 0:
            del arguments["wait_ms"]


class DefaultWaitOfThreeSeconds(Broken, rule="STATE-4", cases="state/waits-end-in-order/default/glm"):
    def arguments(self, call, arguments):
        if "thread_id" in arguments and call.tool == "openai_child":
            arguments.setdefault("wait_ms", 3000)


class ZeroTimeoutAsDefault(Broken, rule="STATE-4", cases="state/short-waits/control-zero/glm"):
    def arguments(self, call, arguments):
        if arguments.get("timeout_ms") == 0:
            del arguments["timeout_ms"]


class AnswerIgnoresWait(Broken, rule="STATE-4", cases="reply-to/answer/plain/glm"):
    def arguments(self, call, arguments):
        if "reply_to" in arguments and arguments.get("wait_ms") == 0:
            arguments["wait_ms"] = 30_000


class _SleepsThrough(Broken):
    async def call(self, call):
        result = await super().call(call)
        if result.success and self.misses(call, result.payload):
            await asyncio.sleep(call.arguments.get("timeout_ms", call.arguments.get("wait_ms", 30_000)) / 1000)
        return result


class WaitSleepsThroughProgress(_SleepsThrough, rule="STATE-5", cases="state/wait-wakes/progress/glm"):
    def misses(self, call, payload):
        return argument(call, "action") == "wait" and payload["state"] == "running" and payload["last_event"]


class SendSleepsThroughQuestion(_SleepsThrough, rule="STATE-5", cases="state/call-wakes/question/glm"):
    def misses(self, call, payload):
        return call.tool == "openai_child" and payload.get("state") == "waiting_for_parent"


class WaitSleepsThroughFailure(_SleepsThrough, rule="STATE-5", cases="state/wait-wakes/failure/glm"):
    def misses(self, call, payload):
        return argument(call, "action") == "wait" and payload["state"] == "failed"


class AfterVersionOffByOne(Broken, rule="STATE-5", cases="state/short-waits/control/glm"):
    def arguments(self, call, arguments):
        if type(arguments.get("after_version")) is int and arguments["after_version"] > 0:
            arguments["after_version"] -= 1


class AfterVersionIgnored(Broken, rule="STATE-5", cases="state/wait-returns-at-once/question/glm"):
    def arguments(self, call, arguments):
        if type(arguments.get("after_version")) is int and arguments["after_version"] >= 0:
            arguments["after_version"] = 2**31


class DefaultWaitIsZero(Broken, rule="STATE-5", cases="state/default-wait/glm"):
    def arguments(self, call, arguments):
        if arguments.get("agent_type") == "openai_child":
            arguments.setdefault("wait_ms", 0)


class _Miscounts(Watchful):
    """Where `admits` says so, lets a call past the broker's cap."""

    async def call(self, call):
        result = await super().call(call)
        if error_of(result) != "PARENT_SLOTS_FULL" or not await self.admits(call):
            return result
        child, spec = argument(call, "thread_id"), self.specs[self.children(call.thread_id)[0]]
        child = child or (await self.start_thread(spec)).id
        turn_id = await self.host.start_turn(child, spec, call.arguments["message"])
        shown = (await self.control(call.thread_id, "status", thread_id=self.working(call.thread_id)[0])).payload
        named = {"thread_id": child, "turn_id": turn_id, "task_name": call.arguments["task_name"]}
        session_id = (await self.host.read_thread(child, False)).session_id
        return ToolResult(True, shown | named | {"session_id": session_id, "state": "running", "pending_reply_ids": []})


class ElevenSlots(_Miscounts, rule="STATE-6", cases="state/eleventh/completed/glm"):
    async def admits(self, call):
        return self.first(call.thread_id)


class FollowUpNeedsNoSlot(_Miscounts, rule="STATE-6", cases="state/eleventh/completed/glm"):
    async def admits(self, call):
        return "thread_id" in call.arguments


class AskerHoldsNoSlot(_Miscounts, rule="STATE-6", cases="state/when-full/glm"):
    async def admits(self, call):
        return any(child in self.questions for child in self.working(call.thread_id))


class StartingChildHoldsNoSlot(_Miscounts, rule="STATE-6", cases="state/twelve-at-once/glm"):
    async def admits(self, call):
        if len(self.working(call.thread_id)) >= 10:
            return False
        while len(self.working(call.thread_id)) < 10:
            await asyncio.sleep(0.01)
        return True


class _Overcounts(Watchful):
    async def call(self, call):
        creates = call.tool == "openai_child" and not is_protected(call) and not argument(call, "thread_id")
        if creates and self.taken(call.thread_id) >= 10:
            return refusal("OPENAI_CHILD_PARENT_SLOTS_FULL")
        return await super().call(call)

    def taken(self, parent_id):
        return len({*self.working(parent_id), *self.seen.intersection(self.children(parent_id))})


class SlotLeak(_Overcounts, rule="STATE-7", cases="state/eleventh/completed/glm"):
    def taken(self, parent_id):
        return len(self.children(parent_id))


class FailedTurnKeepsSlot(_Overcounts, rule="STATE-7", cases="state/eleventh/failed/glm"):
    def snapshot(self, snapshot):
        if snapshot["state"] == "failed":
            self.seen.add(snapshot["thread_id"])


class MailboxPinsSlot(_Overcounts, rule="STATE-7", cases="state/no-slot-leaks/glm"):
    """A child that was sent a message while it ran keeps its slot."""

    async def start_turn(self, thread_id, spec, message):
        if thread_id in self.running:
            self.seen.add(thread_id)
        return await super().start_turn(thread_id, spec, message)


class SlotsSharedByParents(_Overcounts, rule="STATE-7", cases="state/when-full/glm"):
    def taken(self, parent_id):
        return sum(self.role(thread_id) == "child" for thread_id in self.running)


class JudgeHoldsSlot(_Overcounts, rule="STATE-7", cases="protected/when-full/glm"):
    def taken(self, parent_id):
        return sum(spec.parent_id == parent_id for key, spec in self.specs.items() if key in self.running)


class VersionRestartsEachTurn(Broken, rule="STATE-8", cases="state/own-round/glm"):
    def snapshot(self, snapshot):
        snapshot["version"] -= self.memory.setdefault(snapshot["turn_id"], snapshot["version"]) - 1


class VersionFallsWithDecimalPoint(Broken, rule="STATE-8", cases="state/own-round/glm"):
    def snapshot(self, snapshot):
        snapshot["version"] = 1000.0 - snapshot["version"]


class ProgressKeepsVersion(Broken, rule="STATE-8", cases="state/wait-wakes/progress/glm"):
    def event(self, event):
        if event["event"] == "progress":
            self.memory[event["thread_id"]] = self.memory.get(event["thread_id"], 0) + 1

    def snapshot(self, snapshot):
        snapshot["version"] -= self.memory.get(snapshot["thread_id"], 0)


class _EditsList(Watchful):
    def result(self, call, payload):
        if "children" in payload:
            payload["children"] = self.listed(payload["children"])


class ListOmitsEnded(_EditsList, rule="STATE-9", cases="state/list/glm"):
    def listed(self, rows):
        return [row for row in rows if row["state"] not in ("interrupted", "failed")]


class ListStopsAtTen(_EditsList, rule="STATE-9", cases="state/list/glm"):
    def listed(self, rows):
        return rows[:10]


class ListRowForEachTurn(_EditsList, rule="STATE-9", cases="state/version-rises/glm"):
    def listed(self, rows):
        return [row for row in rows for _ in self.rounds[row["thread_id"]] or [None]]


class OldTurnMayReport(Watchful, rule="STATE-10", cases="state/stale-message/progress/glm"):
    async def call(self, call):
        if call.tool == "openai_parent" and call.thread_id in self.running:
            call = replace(call, turn_id=self.running[call.thread_id])
        return await super().call(call)


class EndedTurnToldDelivered(Watchful, rule="STATE-10", cases="state/stale-message/progress/glm"):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "PARENT_STALE_TURN" and call.thread_id not in self.running:
            return ToolResult(True, {"delivered": True, "parent_thread_id": self.specs[call.thread_id].parent_id})
        return result


class AfterVersionDefaultsToZero(Broken, rule="STATE-11", cases="state/wait-without-version/glm"):
    def arguments(self, call, arguments):
        if arguments.get("action") == "wait" and arguments.get("after_version") is None:
            arguments["after_version"] = 0
        super().arguments(call, arguments)


class LastEventOutlivesTurn(Broken, rule="STATE-1", cases="state/version-rises/glm"):
    def snapshot(self, snapshot):
        self.memory["latest"] = snapshot["last_event"] = snapshot["last_event"] or self.memory.get("latest")


class WaitCappedAtOneSecond(Broken, rule="STATE-5", cases="state/outlasts-a-second/call/glm"):
    def arguments(self, call, arguments):
        if type(arguments.get("wait_ms")) is int and arguments["wait_ms"] <= 30_000:
            arguments["wait_ms"] = min(arguments["wait_ms"], 1000)


class TimeoutSharesWaitsDefault(Broken, rule="STATE-5", cases="state/outlasts-a-second/control/glm"):
    def arguments(self, call, arguments):
        if arguments.get("action") == "wait":
            arguments.setdefault("timeout_ms", 1000)


class SiblingEndsWait(Watchful, rule="STATE-5", cases="state/wait-ignores-sibling/glm"):
    async def call(self, call):
        if argument(call, "action") != "wait":
            return await super().call(call)
        ended = self.memory[call.thread_id] = asyncio.Future()
        answer = asyncio.ensure_future(super().call(call))
        await asyncio.wait([answer, ended], return_when=asyncio.FIRST_COMPLETED)
        return await (answer if answer.done() else super().call(again(call, timeout_ms=0)))

    def report(self, report):
        super().report(report)
        if isinstance(report, TurnEnded) and (spec := self.specs.get(report.thread_id)):
            self.memory.pop(spec.parent_id, asyncio.Future()).set_result(None)


class EndKeepsVersion(Broken, rule="STATE-8", cases="state/version-rises/glm"):
    def snapshot(self, snapshot):
        if snapshot["state"] == "completed":
            snapshot["version"] = self.memory.get(snapshot["thread_id"], 0)
        self.memory[snapshot["thread_id"]] = snapshot["version"]
