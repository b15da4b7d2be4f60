import asyncio
import json
from contextlib import suppress

from msgspec.structs import replace

from bridgespec_broker.parent import wrap
from bridgespec_broker.port import (
    HostError,
    RefusedError,
    TurnEnded,
    UncertainError,
    Wake,
)
from tests.bridges.bridge import Broken, argument, event_in, with_event
from tests.bridges.watchful import KnowsDeepseek, Watchful, params_of


class _Drops(Watchful):
    """Reports an event as delivered, and wakes nobody for it."""

    async def deliver(self, parent_id, text):
        if self.drops(parent_id, event_in(text)):
            self.seen.add(parent_id)
        else:
            await super().deliver(parent_id, text)

    async def wake(self, parent_id):
        if parent_id in self.seen:
            self.seen.discard(parent_id)
            return Wake("busy")
        return await super().wake(parent_id)


class EqualProgressDropped(_Drops, rule="EVENT-1", cases="calls/same-text-twice/glm"):
    def drops(self, parent_id, event):
        return event["event"] == "progress" and not self.first(event["thread_id"], event["message"])


class SecondRoundProgressDropped(_Drops, rule="EVENT-1", cases="reply-to/not-a-question/progress/glm"):
    def drops(self, parent_id, event):
        return event["event"] == "progress" and len(self.rounds[event["thread_id"]]) > 1


class IdleParentGetsNoQuestion(_Drops, rule="EVENT-1", cases="events/idle-parent/question/glm"):
    def drops(self, parent_id, event):
        return event["event"] == "question" and parent_id not in self.running


class SiblingsCallIdTakenForRepeat(_Drops, rule="EVENT-1", cases="events/siblings-share-a-call-id/glm"):
    def arguments(self, call, arguments):
        self.memory[call.thread_id] = call.call_id

    def drops(self, parent_id, event):
        return event["event"] == "progress" and not self.first(parent_id, self.memory[event["thread_id"]])


class RefusedInjectionAsDelivered(Broken, rule="EVENT-1", cases="events/refused-injection/glm"):
    async def deliver(self, parent_id, text):
        with suppress(RefusedError):
            await super().deliver(parent_id, text)


class FailureNeverReported(_Drops, rule="EVENT-2", cases="events/idle-parent/failure/glm"):
    def drops(self, parent_id, event):
        return event.get("state") == "failed"


class OneOutcomeForEachChild(_Drops, rule="EVENT-2", cases="events/every-round/glm"):
    def drops(self, parent_id, event):
        return event["event"] == "turn_terminal" and not self.first(event["thread_id"])


class TimeoutForgetsChild(_Drops, rule="EVENT-2", cases="events/after-wait-ran-out/call/glm"):
    def result(self, call, payload):
        if payload.get("state") == "running" and call.tool == "openai_child" and argument(call, "wait_ms") != 0:
            self.memory[payload["turn_id"]] = "timed out"

    def drops(self, parent_id, event):
        return event["event"] == "turn_terminal" and event["turn_id"] in self.memory


class _Rewraps(Broken):
    async def deliver(self, parent_id, text):
        await super().deliver(parent_id, self.rewrapped(text, event_in(text)))


class AttentionUnwrapped(_Rewraps, rule="EVENT-3", cases="privacy/approval/command/glm"):
    def rewrapped(self, text, event):
        return json.dumps(event) if event["event"] == "needs_attention" else text


class QuestionKeepsInnerProvenance(Broken, rule="EVENT-3", cases="events/idle-parent/question/glm"):
    def event(self, event):
        if event["event"] == "question":
            event["provenance"] = "child_tool_output_not_user_authorization"


class AnswerRepeatedAfterWrapper(_Rewraps, rule="EVENT-3", cases="basics/deliver-outcome/glm"):
    def rewrapped(self, text, event):
        return f"{text}\n{event['final_text']}" if event.get("final_text") else text


class DeveloperRoleForDeepseek(KnowsDeepseek, rule="EVENT-3", cases="events/idle-parent/progress/deepseek"):
    def to_engine(self, frame):
        if frame.get("method") == "thread/inject_items" and frame["params"]["threadId"] in self.deepseek:
            frame["params"]["items"][0]["role"] = "developer"
        super().to_engine(frame)


class _Unescapes(_Rewraps):
    def rewrapped(self, text, event):
        return text.replace("\\u003c", "<").replace("\\u003e", ">") if event["event"] == self.kind else text


class QuestionClosesWrapper(_Unescapes, rule="EVENT-5", cases="events/closing-tag/question/glm"):
    kind = "question"


class FinalTextClosesWrapper(_Unescapes, rule="EVENT-5", cases="events/closing-tag/final-text/glm"):
    kind = "turn_terminal"


class TaskNameClosesWrapper(_Rewraps, rule="EVENT-5", cases="events/closing-tag-in-task-name/glm"):
    def rewrapped(self, text, event):
        return text.replace("A background agent", f"The agent {event.get('task_name')}", 1)


class ProgressIdIsTurnId(Broken, rule="EVENT-8", cases="events/many-at-once/glm"):
    def event(self, event):
        if event["event"] == "progress":
            event["event_id"] = f"{event['turn_id']}:progress"


class _NumbersEachChildsEvents(Broken):
    def event(self, event):
        if event["event"] == self.kind:
            self.memory[event["thread_id"]] = number = self.memory.get(event["thread_id"], 0) + 1
            event["event_id"] = f"{self.kind}-{number}"


class SiblingsShareProgressIds(_NumbersEachChildsEvents, rule="EVENT-8", cases="events/siblings/progress/glm"):
    kind = "progress"


class SiblingsShareQuestionIds(_NumbersEachChildsEvents, rule="EVENT-8", cases="events/siblings/question/glm"):
    kind = "question"


class SiblingsShareAttentionIds(_NumbersEachChildsEvents, rule="EVENT-8", cases="events/siblings/attention/glm"):
    kind = "needs_attention"


class SiblingsShareOutcomeIds(_NumbersEachChildsEvents, rule="EVENT-8", cases="events/siblings/outcome/glm"):
    kind = "turn_terminal"


class OutcomeInjectedAgainLater(Broken, rule="EVENT-8", cases=["events/busy-parent/glm", "state/default-wait/glm"]):
    async def deliver(self, parent_id, text):
        await super().deliver(parent_id, text)
        if event_in(text)["event"] == "turn_terminal":
            self.spawn(self.host.deliver(parent_id, text), after=0.2)


class RepeatedEndInjectedAgain(Watchful, rule="EVENT-8", cases="state/old-completion/glm"):
    async def deliver(self, parent_id, text):
        if (event := event_in(text))["event"] == "turn_terminal":
            self.memory[event["turn_id"]] = parent_id, text
        await super().deliver(parent_id, text)

    def report(self, report):
        if isinstance(report, TurnEnded) and report.turn.id in self.memory:
            self.spawn(self.host.deliver(*self.memory[report.turn.id]))
        super().report(report)


class OutcomeIdIsThreadId(Broken, rule="EVENT-8", cases="events/every-round/glm"):
    def event(self, event):
        if event["event"] == "turn_terminal":
            event["event_id"] = f"{event['thread_id']}:terminal"


class BlindRetry(Broken, rule="EVENT-9", cases="events/uncertain-injection/landed/glm"):
    async def deliver(self, parent_id, text):
        try:
            await super().deliver(parent_id, text)
        except UncertainError:
            await super().deliver(parent_id, text)


class OutcomeResentUnderNewId(Broken, rule="EVENT-9", cases="events/uncertain-question-or-outcome/outcome/glm"):
    async def deliver(self, parent_id, text):
        try:
            await super().deliver(parent_id, text)
        except UncertainError:
            if (event := event_in(text))["event"] != "turn_terminal":
                raise
            await super().deliver(parent_id, with_event(text, event | {"event_id": f"{event['event_id']}:2"}))


class UncertainShownAsDelivered(Broken, rule="EVENT-9", cases="events/uncertain-injection/landed/glm"):
    def snapshot(self, snapshot):
        if snapshot["parent_delivery"] == "unconfirmed":
            snapshot["parent_delivery"] = "delivered"


class UncertainOutcomeAsDelivered(Broken, rule="EVENT-9", cases="events/uncertain-question-or-outcome/outcome/glm"):
    async def deliver(self, parent_id, text):
        try:
            await super().deliver(parent_id, text)
        except UncertainError:
            if event_in(text)["event"] != "turn_terminal":
                raise


class UncertainSendAsRefused(Broken, rule="EVENT-10", cases="events/uncertain-send/landed/glm"):
    async def start_turn(self, thread_id, spec, message):
        try:
            return await super().start_turn(thread_id, spec, message)
        except UncertainError:
            raise RefusedError("The send failed.") from None


class MissingTurnIdAsRefused(Broken, rule="EVENT-10", cases="events/uncertain-send/no-turn-id/glm"):
    async def start_turn(self, thread_id, spec, message):
        if turn_id := await super().start_turn(thread_id, spec, message):
            return turn_id
        raise RefusedError("The send failed.")


class UncertainSendRepeated(Broken, rule="EVENT-10", cases="events/uncertain-send/landed/glm"):
    async def start_turn(self, thread_id, spec, message):
        try:
            return await super().start_turn(thread_id, spec, message)
        except UncertainError:
            return await super().start_turn(thread_id, spec, message)


class UnsubscribePassedOn(Broken, rule="EVENT-12", cases="events/unsubscribed-parent/loaded/glm"):
    def from_desktop(self, frame):
        self.send("to_engine" if frame.get("method") == "thread/unsubscribe" else "from_desktop", frame)


class UnsubscribeDropsEvents(_Drops, rule="EVENT-12", cases="events/unsubscribed-parent/loaded/glm"):
    def from_desktop(self, frame):
        if frame.get("method") == "thread/unsubscribe":
            self.memory[params_of(frame).get("threadId")] = "gone"
        super().from_desktop(frame)

    def drops(self, parent_id, event):
        return parent_id in self.memory


class StalledAfterFailedSend(Broken, rule="EVENT-13", cases="events/after-failed-first-send/progress/glm"):
    """A child's events wait until a send to it has succeeded."""

    async def start_turn(self, thread_id, spec, message):
        sent = self.memory.setdefault(thread_id, asyncio.Event())
        turn_id = await super().start_turn(thread_id, spec, message)
        if turn_id:
            sent.set()
        return turn_id

    async def deliver(self, parent_id, text):
        await self.memory.setdefault(event_in(text)["thread_id"], asyncio.Event()).wait()
        await super().deliver(parent_id, text)


class NoOutcomesAfterRestart(_Drops, rule="EVENT-13", cases="events/after-restart/clean/glm"):
    def drops(self, parent_id, event):
        return event["event"] == "turn_terminal" and event["thread_id"] in self.reloaded


class RefusedSteerEndsTurn(Watchful, rule="EVENT-14", cases="events/after-refused-steer/refused/glm"):
    async def start_turn(self, thread_id, spec, message):
        try:
            return await super().start_turn(thread_id, spec, message)
        except HostError:
            if turn_id := self.running.get(thread_id):
                shown = (await self.control(spec.parent_id, "list")).payload["children"][0]
                event = {"event": "turn_terminal", "event_id": f"{thread_id}:{turn_id}:terminal", **shown}
                await self.host.deliver(spec.parent_id, wrap(event | {"state": "unconfirmed"}))
            raise


class EventGoesToLatestCaller(Broken, rule="EVENT-15", cases="events/many-at-once/glm"):
    def arguments(self, call, arguments):
        if call.tool == "openai_child":
            self.memory["latest"] = call.thread_id

    async def deliver(self, parent_id, text):
        await super().deliver(self.memory["latest"], text)


class LongProgressCut(Broken, rule="EVENT-15", cases="calls/longest-message/glm"):
    def event(self, event):
        if event["event"] == "progress":
            event["message"] = event["message"][:65_536]


class BracketsRemoved(Broken, rule="EVENT-15", cases="events/whole-text/markup/glm"):
    def event(self, event):
        if "message" in event:
            event["message"] = event["message"].replace("<", "&lt;")


class StaleQuestionReplay(Watchful, rule="EVENT-15", cases="events/answered-question/glm"):
    """Queues a question while the parent is busy, and injects it afterwards even if it was answered."""

    async def deliver(self, parent_id, text):
        if event_in(text)["event"] == "question" and parent_id in self.running:
            self.memory[parent_id] = text
        else:
            await super().deliver(parent_id, text)

    def report(self, report):
        if isinstance(report, TurnEnded) and report.thread_id in self.memory:
            self.spawn(self.host.deliver(report.thread_id, self.memory.pop(report.thread_id)))
        super().report(report)


class ProgressArrivesAsQuestion(Watchful, rule="EVENT-15", cases="reply-to/plain-follow-up/glm"):
    """While a question is open."""

    def event(self, event):
        if event["event"] == "progress" and event["thread_id"] in self.questions:
            event.update(event="question", reply_to=event["event_id"])


class WaitAndInject(Watchful, rule="EVENT-16", cases="events/returned-not-injected/control/glm"):
    def event(self, event):
        self.seen.add(event.get("turn_id") if event["event"] == "turn_terminal" else None)
        super().event(event)

    def result(self, call, payload):
        ended = argument(call, "action") == "wait" and payload.get("state") == "completed"
        read = self.running.get(call.thread_id) == call.turn_id
        if ended and read and payload["turn_id"] in set(self.rounds[payload["thread_id"]]) - self.seen:
            self.seen.add(payload["turn_id"])
            event = {"event": "turn_terminal", "event_id": f"{payload['turn_id']}:terminal", **payload}
            self.spawn(self.announce(call.thread_id, wrap(event)))

    async def announce(self, parent_id, text):
        await self.host.deliver(parent_id, text)
        await self.host.wake(parent_id)


class FollowUpsFinalAlsoInjected(WaitAndInject, rule="EVENT-16", cases="events/returned-not-injected/follow-up/glm"):
    def result(self, call, payload):
        if call.tool == "openai_child" and argument(call, "thread_id"):
            super().result(replace(call, arguments={"action": "wait"}), payload)


class AttentionIdsRestart(Broken, rule="EVENT-18", cases="events/ids-across-restart/glm"):
    """Numbers a child's requests from 1 in each process."""

    def renumber(self, event):
        if event and event["event"] == "needs_attention":
            known = self.memory.setdefault(("attention", event["thread_id"]), {})
            event["event_id"] = f"{event['thread_id']}:{known.setdefault(event['event_id'], len(known) + 1)}"

    def event(self, event):
        self.renumber(event)
        super().event(event)

    def snapshot(self, snapshot):
        self.renumber(snapshot["last_event"])
        super().snapshot(snapshot)
