from bridgespec_broker.port import (
    HostError,
    TurnEnded,
    UncertainError,
    Wake,
)
from tests.bridges.bridge import Broken, event_in
from tests.bridges.watchful import KnowsDeepseek, Watchful, params_of


class _FillsWake(Broken):
    def event(self, event):
        self.memory["latest"] = event

    def to_engine(self, frame):
        if params_of(frame).get("turnTrigger") == "aicli_background_event":
            self.fill(frame["params"], self.memory["latest"])
        super().to_engine(frame)


class ChildAsUser(_FillsWake, rule="EVENT-4", cases="events/busy-parent/glm"):
    def fill(self, params, event):
        if event["event"] == "question":
            params["input"] = [{"type": "text", "text": event["message"]}]


class WakeSaysContinue(_FillsWake, rule="EVENT-4", cases="events/idle-parent/completion/glm"):
    def fill(self, params, event):
        if event["event"] == "turn_terminal":
            params["input"] = [{"type": "text", "text": "Continue."}]


class SteersBusyParent(Watchful, rule="EVENT-4", cases="events/busy-parent/glm"):
    def to_engine(self, frame):
        params = params_of(frame)
        if frame.get("method") == "thread/inject_items" and (turn_id := self.running.get(params["threadId"])):
            words = [{"type": "text", "text": params["items"][0]["content"][0]["text"]}]
            frame |= {
                "method": "turn/steer",
                "params": {"threadId": params["threadId"], "expectedTurnId": turn_id, "input": words},
            }
        super().to_engine(frame)


class _SkipsWake(Watchful):
    async def deliver(self, parent_id, text):
        self.memory[parent_id] = event_in(text)
        await super().deliver(parent_id, text)

    async def wake(self, parent_id):
        return Wake("busy") if self.skips(parent_id, self.memory[parent_id]) else await super().wake(parent_id)


class ProgressWakesNobody(_SkipsWake, rule="EVENT-6", cases="events/idle-parent/progress/glm"):
    def skips(self, parent_id, event):
        return event["event"] == "progress"


class WakesOnlyOnce(_SkipsWake, rule="EVENT-6", cases="events/idle-parent/progress/glm"):
    def skips(self, parent_id, event):
        return parent_id not in self.running and not self.first(parent_id)


class LostWake(_SkipsWake, rule="EVENT-6", cases="events/parent-ends-meanwhile/before-injection/glm"):
    """Goes by whether the parent was busy when the event arose, though its turn may end before the injection."""

    async def deliver(self, parent_id, text):
        (self.seen.add if parent_id in self.running else self.seen.discard)(parent_id)
        await super().deliver(parent_id, text)

    def skips(self, parent_id, event):
        return parent_id in self.seen


class DeepseekNeverWoken(KnowsDeepseek, rule="EVENT-6", cases="events/idle-parent/progress/deepseek"):
    async def wake(self, parent_id):
        return Wake("busy") if parent_id in self.deepseek else await super().wake(parent_id)


class WakesWhileChildrenWork(Watchful, rule="EVENT-6", cases="events/no-news/glm"):
    def report(self, report):
        super().report(report)
        if isinstance(report, TurnEnded) and self.working(report.thread_id) and self.first(report.thread_id):
            self.spawn(self.host.wake(report.thread_id), after=0.1)


class FailedWakeAsBusy(Broken, rule="EVENT-6", cases="events/failed-wake/progress/glm"):
    async def wake(self, parent_id):
        try:
            return await super().wake(parent_id)
        except HostError:
            return Wake("busy")


class QuestionInterruptsParent(Watchful, rule="EVENT-7", cases="events/busy-parent/glm"):
    async def deliver(self, parent_id, text):
        await super().deliver(parent_id, text)
        if event_in(text)["event"] == "question":
            self.stop(parent_id)


class InterruptsCompaction(Watchful, rule="EVENT-7", cases="events/compaction/progress/glm"):
    async def wake(self, parent_id):
        wake = await super().wake(parent_id)
        if wake.outcome == "deferred":
            self.stop(parent_id)
        return wake


class QuestionLostInCompaction(Broken, rule="EVENT-11", cases="events/question-in-compaction/completed/glm"):
    async def wake(self, parent_id):
        wake = await super().wake(parent_id)
        if wake.outcome == "deferred":
            raise UncertainError("The wake failed.")
        return wake


class DropOnCompaction(Broken, rule="EVENT-11", cases="events/compaction/outcome/glm"):
    """Takes a compaction for a turn that will read the event."""

    async def wake(self, parent_id):
        wake = await super().wake(parent_id)
        return Wake("busy") if wake.outcome == "deferred" else wake


class WakeCarriesContext(Broken, rule="EVENT-17", cases="events/idle-parent/progress/glm"):
    def to_engine(self, frame):
        if params_of(frame).get("turnTrigger") == "aicli_background_event":
            hint = {"kind": "untrusted", "value": "Read the event."}
            frame["params"]["additionalContext"] = {"aicli_background_delivery": hint}
        super().to_engine(frame)
