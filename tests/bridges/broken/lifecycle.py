import asyncio

from msgspec.structs import replace

from bridgespec_broker.port import (
    ParentContinued,
    ParentOpened,
    ParentStopped,
    RefusedError,
    TurnEnded,
    TurnStarted,
    TurnView,
)
from tests.bridges.bridge import Broken, argument, refusal
from tests.bridges.watchful import Watchful, is_protected, params_of


class StopBlocks(Broken, rule="LIFE-1", cases="lifecycle/stop/glm"):
    """A second stop waits for an end that has already come."""

    async def call(self, call):
        if argument(call, "action") == "stop" and not self.first(str(argument(call, "thread_id"))):
            await asyncio.Future()
        return await super().call(call)


class StopSkipsAsker(Watchful, rule="LIFE-1", cases="lifecycle/stop-asker/glm"):
    async def call(self, call):
        if argument(call, "action") == "stop" and str(argument(call, "thread_id")) in self.questions:
            call = replace(call, arguments={**call.arguments, "action": "status"})
        return await super().call(call)


class StopNamesFirstTurn(Watchful, rule="LIFE-1", cases="lifecycle/stop/glm"):
    async def interrupt_turn(self, thread_id, turn_id):
        await super().interrupt_turn(thread_id, (self.rounds[thread_id] or [turn_id])[0])


class StopEndsSession(Broken, rule="LIFE-1", cases="lifecycle/stop/glm"):
    async def call(self, call):
        child = str(argument(call, "thread_id"))
        if argument(call, "action") == "stop":
            self.seen.add(child)
        elif call.tool == "openai_child" and child in self.seen:
            return refusal("OPENAI_CHILD_UNAVAILABLE")
        return await super().call(call)


class AcceptedInterruptAsEnd(Broken, rule="LIFE-2", cases="lifecycle/stop-not-yet-confirmed/accepted/glm"):
    async def interrupt_turn(self, thread_id, turn_id):
        await super().interrupt_turn(thread_id, turn_id)
        self.core.report(TurnEnded(thread_id, TurnView(turn_id, "interrupted")))


class RefusedInterruptAsEnd(Broken, rule="LIFE-2", cases="lifecycle/stop-refused/refused/glm"):
    async def interrupt_turn(self, thread_id, turn_id):
        try:
            await super().interrupt_turn(thread_id, turn_id)
        except RefusedError:
            self.core.report(TurnEnded(thread_id, TurnView(turn_id, "interrupted")))


class StopTimeoutAsEnd(Broken, rule="LIFE-2", cases="lifecycle/stop-never-confirmed/glm", slow=True):
    def snapshot(self, snapshot):
        snapshot["state"] = snapshot["state"].replace("stop_unconfirmed", "interrupted")


class EarlyStopRefused(Watchful, rule="LIFE-3", cases="lifecycle/stop-before-first-start/glm"):
    async def call(self, call):
        if (
            argument(call, "action") == "stop"
            and self.role(child := argument(call, "thread_id"))
            and not self.rounds[child]
        ):
            return refusal("OPENAI_CHILD_CONTROL_UNAVAILABLE")
        return await super().call(call)


class InterruptsTooEarly(Broken, rule="LIFE-3", cases="lifecycle/stop-before-started/stop/glm"):
    """Takes a follow-up's acceptance for its start, so that its one interrupt is refused."""

    async def start_turn(self, thread_id, spec, message):
        turn_id = await super().start_turn(thread_id, spec, message)
        if turn_id and not self.first(thread_id):
            self.core.report(TurnStarted(thread_id, turn_id))
        return turn_id


class _Spares(Watchful):
    """When their parent is stopped, some threads get no interrupt."""

    def report(self, report):
        if isinstance(report, ParentStopped):
            self.seen.update(self.spared(report))
        super().report(report)

    async def interrupt_turn(self, thread_id, turn_id):
        if thread_id in self.seen:
            raise RefusedError("It runs on.")
        await super().interrupt_turn(thread_id, turn_id)


class NoCascade(_Spares, rule="LIFE-4", cases="lifecycle/parent-stopped/interrupt/glm"):
    def spared(self, report):
        return self.children(report.thread_id)


class CascadeStopsOneChild(_Spares, rule="LIFE-4", cases="lifecycle/parent-stopped/interrupt/glm"):
    def spared(self, report):
        return self.working(report.thread_id)[1:]


class CascadeSkipsAsker(_Spares, rule="LIFE-4", cases="lifecycle/parent-stopped/interrupt/glm"):
    def spared(self, report):
        return self.questions.keys() & self.children(report.thread_id)


class ArchiveDoesNotCascade(_Spares, rule="LIFE-4", cases="lifecycle/parent-stopped/archive/glm"):
    def spared(self, report):
        return [] if report.turn_id else self.children(report.thread_id)


class CascadeSkipsReloaded(_Spares, rule="LIFE-4", cases="lifecycle/parent-stopped-after-restart/glm"):
    def spared(self, report):
        return self.reloaded.intersection(self.children(report.thread_id))


class KillOnTurnEnd(Watchful, rule="LIFE-5", cases="lifecycle/runs-on/turn-completes/glm"):
    def report(self, report):
        super().report(report)
        for child in self.working(report.thread_id) if isinstance(report, TurnEnded) else ():
            self.stop(child)


class KillOnFailedTurn(Watchful, rule="LIFE-5", cases="lifecycle/runs-on/turn-fails/glm"):
    def report(self, report):
        super().report(report)
        if isinstance(report, TurnEnded) and report.turn.status == "failed":
            for child in self.working(report.thread_id):
                self.stop(child)


class _KillsOnRequest(Watchful):
    def from_desktop(self, frame):
        if frame.get("method") == self.method:
            for child in self.working(params_of(frame).get("threadId")):
                self.stop(child)
        super().from_desktop(frame)


class KillOnUnsubscribe(_KillsOnRequest, rule="LIFE-5", cases="lifecycle/unsubscribe/glm"):
    method = "thread/unsubscribe"


class KillOnRefusedInterrupt(_KillsOnRequest, rule="LIFE-5", cases="lifecycle/runs-on/interrupt-refused/glm"):
    method = "turn/interrupt"


class StopHitsSiblings(Watchful, rule="LIFE-5", cases="lifecycle/stop/glm"):
    def arguments(self, call, arguments):
        if arguments.get("action") == "stop":
            for child in self.working(call.thread_id):
                if child != arguments.get("thread_id"):
                    self.stop(child)


class WaitTimeoutStopsChild(Watchful, rule="LIFE-5", cases="state/short-waits/control/glm"):
    def result(self, call, payload):
        if argument(call, "action") == "wait" and argument(call, "timeout_ms") and payload.get("state") == "running":
            self.stop(payload["thread_id"])


class JudgmentRunsOn(_Spares, rule="LIFE-6", cases="lifecycle/judgment-stopped/sol-interrupt/glm"):
    def spared(self, report):
        return [key for key, spec in self.specs.items() if (spec.parent_id, spec.role) == (report.thread_id, "judge")]


class JudgmentOutlivesArchive(JudgmentRunsOn, rule="LIFE-6", cases="lifecycle/judgment-stopped/sol-archive/glm"):
    def spared(self, report):
        return [] if report.turn_id else super().spared(report)


class ResumeLiftsStop(Broken, rule="LIFE-7", cases="lifecycle/stays-stopped/glm"):
    def report(self, report):
        super().report(report)
        if isinstance(report, ParentOpened):
            super().report(ParentContinued(report.thread_id))


class StopForgottenOnceChildrenEnd(Watchful, rule="LIFE-7", cases="lifecycle/stays-stopped/glm"):
    def report(self, report):
        if isinstance(report, TurnEnded) and (spec := self.specs.get(report.thread_id)):
            self.core.report(ParentContinued(spec.parent_id))
        super().report(report)


class StoppedParentMayCreate(Broken, rule="LIFE-7", cases="lifecycle/stays-stopped/glm"):
    def arguments(self, call, arguments):
        if call.tool == "openai_child" and "thread_id" not in arguments and not is_protected(call):
            self.core.report(ParentContinued(call.thread_id))


class CrossedWakeRunsOn(Watchful, rule="LIFE-7", cases="lifecycle/stopped-during-wake/wake/glm"):
    async def interrupt_turn(self, thread_id, turn_id):
        if thread_id not in self.parents:
            await super().interrupt_turn(thread_id, turn_id)


class DeleteDoesNotCascade(Broken, rule="LIFE-8", cases="lifecycle/parent-deleted/glm"):
    def from_desktop(self, frame):
        if frame.get("method") == "thread/delete":
            self.send("to_engine", frame)
        else:
            super().from_desktop(frame)


class CascadeHitsEveryParent(Watchful, rule="LIFE-5", cases="lifecycle/parent-stopped/interrupt/glm"):
    def report(self, report):
        super().report(report)
        for parent_id in self.parents.keys() - {report.thread_id} if isinstance(report, ParentStopped) else ():
            for child in self.working(parent_id):
                self.stop(child)


class OnlyFirstStopCascades(_Spares, rule="LIFE-4", cases="lifecycle/parent-stopped/interrupt/glm"):
    def spared(self, report):
        return [] if self.first("stop", report.thread_id) else self.children(report.thread_id)


class StopNeverLifted(Broken, rule="LIFE-7", cases="lifecycle/stays-stopped/glm"):
    def report(self, report):
        if not isinstance(report, ParentContinued):
            super().report(report)


class StoppedChildsEndWakesParent(Watchful, rule="LIFE-7", cases="lifecycle/late-end-after-stop/glm"):
    def report(self, report):
        super().report(report)
        if isinstance(report, ParentStopped):
            self.seen.add(report.thread_id)
        elif (
            isinstance(report, TurnEnded) and (spec := self.specs.get(report.thread_id)) and spec.parent_id in self.seen
        ):
            self.spawn(self.host.wake(spec.parent_id))
