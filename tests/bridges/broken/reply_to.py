import asyncio

from bridgespec_broker.port import ToolResult, TurnEnded
from tests.bridges.bridge import Broken, again, argument, refusal
from tests.bridges.watchful import Watchful, error_of


class ReplyStripped(Broken, rule="REPLY-1", cases="reply-to/answer/padded/glm"):
    def result(self, call, payload):
        if "reply" in payload:
            payload["reply"] = payload["reply"].strip()


class LongReplyCut(Broken, rule="REPLY-1", cases="reply-to/answer/long/glm"):
    def result(self, call, payload):
        if "reply" in payload:
            payload["reply"] = payload["reply"][:65_536]


class ReplyLacksProvenance(Broken, rule="REPLY-1", cases="basics/answer-question/glm"):
    def result(self, call, payload):
        if "reply" in payload:
            del payload["provenance"]


class SecondQuestionGetsFirstReply(Broken, rule="REPLY-1", cases="reply-to/three-rounds/glm"):
    def result(self, call, payload):
        if "reply" in payload:
            payload["reply"] = self.memory.setdefault(call.thread_id, payload["reply"])


class ReplyToLatest(Watchful, rule="REPLY-2", cases="reply-to/siblings/newest-first/glm"):
    """With two children asking, any answer goes to the one that asked last."""

    async def call(self, call):
        asking = [child for child in self.questions if child in self.children(call.thread_id)]
        if argument(call, "reply_to") in [self.questions[child] for child in asking]:
            latest = (await self.control(call.thread_id, "status", thread_id=asking[-1])).payload
            target = {"thread_id": asking[-1], "reply_to": self.questions.pop(asking[-1])}
            call = again(call, **target, task_name=latest["task_name"])
        return await super().call(call)


class RepliesKeptByCallId(Broken, rule="REPLY-1", cases="reply-to/same-call-id-in-siblings/glm"):
    """One table holds a parent's answers, so siblings that ask under one call id get the same."""

    def result(self, call, payload):
        if "reply" in payload:
            payload["reply"] = self.memory.setdefault((payload["parent_thread_id"], call.call_id), payload["reply"])


class ReplyAlsoSent(Watchful, rule="REPLY-1", cases="basics/answer-question/glm"):
    async def call(self, call):
        result = await super().call(call)
        if result.success and argument(call, "reply_to"):
            child = call.arguments["thread_id"]
            await self.host.start_turn(child, self.specs[child], call.arguments["message"])
        return result


class _TakesAsFollowUp(Broken):
    """Sends the message as a follow-up when `reply_to` is an id in `seen`."""

    def arguments(self, call, arguments):
        if isinstance(named := arguments.get("reply_to"), str) and named in self.seen:
            del arguments["reply_to"]


class FinalIdAsReplyTo(_TakesAsFollowUp, rule="REPLY-2", cases="replay/glm-acceptance"):
    def snapshot(self, snapshot):
        self.seen.add(snapshot["final_message_id"])


class ProgressIdAsReplyTo(_TakesAsFollowUp, rule="REPLY-2", cases="reply-to/not-a-question/progress/glm"):
    def event(self, event):
        if event["event"] == "progress":
            self.seen.add(event["event_id"])


class AnsweredIdAsReplyTo(_TakesAsFollowUp, rule="REPLY-2", cases="reply-to/three-rounds/glm"):
    def result(self, call, payload):
        if "reply" in payload:
            self.seen.add(call.call_id)


class CancelledIdAsReplyTo(_TakesAsFollowUp, rule="REPLY-2", cases="reply-to/cut-off/stopped/glm"):
    def result(self, call, payload):
        if payload.get("error") == "OPENAI_CHILD_OPERATION_CANCELLED":
            self.seen.add(call.call_id)


class SiblingsIdAnswers(Watchful, rule="REPLY-2", cases="reply-to/siblings/newest-first/glm"):
    def arguments(self, call, arguments):
        if arguments.get("reply_to") in self.questions.values() and str(arguments.get("thread_id")) in self.questions:
            arguments["reply_to"] = self.questions[arguments["thread_id"]]


class LostQuestionTakesAnswer(Watchful, rule="REPLY-2", cases="privacy/rules-survive-restart/clean/glm"):
    async def call(self, call):
        result, child = await super().call(call), argument(call, "thread_id")
        if error_of(result) == "REPLY_NOT_PENDING" and (child not in self.specs or child in self.reloaded):
            return await super().call(again(call, "reply_to"))
        return result


class GuessesOnlyAsker(Watchful, rule="REPLY-3", cases="reply-to/no-target/glm"):
    def arguments(self, call, arguments):
        for child, question in self.questions.items():
            if question == arguments.get("reply_to") and child in self.children(call.thread_id):
                arguments.setdefault("thread_id", child)


class ReplyToWithoutTargetCreates(Watchful, rule="REPLY-3", cases="reply-to/no-target/glm"):
    def arguments(self, call, arguments):
        if "thread_id" not in arguments and not self.children(call.thread_id):
            arguments.pop("reply_to", None)


class FollowUpTakenForAnswer(Watchful, rule="REPLY-4", cases="reply-to/three-rounds/glm"):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "REPLY_TO_REQUIRED":
            return await super().call(again(call, reply_to=self.questions[call.arguments["thread_id"]]))
        return result


class ProgressLetsFollowUpPass(Watchful, rule="REPLY-4", cases="reply-to/plain-follow-up/glm"):
    """Looks for the open question in `last_event`."""

    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "REPLY_TO_REQUIRED":
            child = call.arguments["thread_id"]
            status = await self.control(call.thread_id, "status", thread_id=child)
            if status.payload["last_event"]["event"] != "question":
                await self.host.start_turn(child, self.specs[child], call.arguments["message"])
                return status
        return result


class SecondQuestionAsProgress(Broken, rule="REPLY-5", cases="reply-to/second-question/glm"):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "PARENT_QUESTION_ALREADY_PENDING":
            return await super().call(again(call, "request_reply"))
        return result


class SecondQuestionHangs(Broken, rule="REPLY-5", cases="reply-to/second-question/glm"):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "PARENT_QUESTION_ALREADY_PENDING":
            await asyncio.Future()
        return result


class _ReleasesAsker(Watchful):
    """Gives the asker `released` when its event in `memory` is set."""

    released = refusal("OPENAI_CHILD_OPERATION_CANCELLED")
    patience = None

    async def call(self, call):
        answer = asyncio.ensure_future(super().call(call))
        if argument(call, "request_reply") is True and call.thread_id not in self.memory:
            release = self.memory[call.thread_id] = asyncio.Future()
            await asyncio.wait([answer, release], timeout=self.patience, return_when=asyncio.FIRST_COMPLETED)
            del self.memory[call.thread_id]
            if not answer.done():
                return self.released
        return await answer

    def release(self, child):
        if child in self.memory and not self.memory[child].done():
            self.memory[child].set_result(None)


class SilenceAsAnswer(_ReleasesAsker, rule="REPLY-6", cases="reply-to/silence/glm"):
    released = ToolResult(
        True,
        {"delivered": True, "parent_thread_id": "-", "reply": "Go on.", "provenance": "owning_parent_agent_not_user"},
    )
    patience = 0.5


class QuestionExpires(_ReleasesAsker, rule="REPLY-6", cases="reply-to/silence/glm"):
    patience = 1


class QuestionEndsWithParentsTurn(_ReleasesAsker, rule="REPLY-6", cases="reply-to/nothing-else-answers/glm"):
    def report(self, report):
        for child in self.children(report.thread_id) if isinstance(report, TurnEnded) else ():
            self.release(child)
        super().report(report)


class ProgressCancelsQuestion(_ReleasesAsker, rule="REPLY-6", cases="reply-to/plain-follow-up/glm"):
    def event(self, event):
        if event["event"] == "progress":
            self.release(event["thread_id"])


class AnsweredIdStaysPending(Watchful, rule="REPLY-7", cases="reply-to/answer/plain/glm"):
    def snapshot(self, snapshot):
        if snapshot["state"] == "running" and snapshot["thread_id"] in self.questions:
            snapshot["pending_reply_ids"] = [self.questions[snapshot["thread_id"]]]


class ProgressHidesQuestion(Broken, rule="REPLY-7", cases="reply-to/plain-follow-up/glm"):
    def snapshot(self, snapshot):
        if (snapshot["last_event"] or {}).get("event") == "progress":
            snapshot["pending_reply_ids"] = []


class ListShowsAskerAsRunning(Broken, rule="REPLY-7", cases="reply-to/siblings/newest-first/glm"):
    def result(self, call, payload):
        for row in payload.get("children", ()):
            row["state"] = row["state"].replace("waiting_for_parent", "running")
