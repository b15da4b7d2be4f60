import asyncio
import json

from msgspec.structs import replace

from bridgespec_broker import offers
from bridgespec_broker.port import ParentOpened, ToolResult
from bridgespec_spec import call_faults
from tests.bridges.bridge import Broken, argument, refusal
from tests.bridges.watchful import Watchful, error_of, is_protected, params_of, result_of


class _EditsTools(Broken):
    def to_engine(self, frame):
        params = params_of(frame)
        if str(params.get("modelProvider")).startswith("aicli_") and "dynamicTools" in params:
            self.edit(params, params["dynamicTools"])
        super().to_engine(frame)


class DropsDesktopTools(_EditsTools, rule="CALL-1", cases="calls/keeps-own-tools/glm"):
    def edit(self, params, tools):
        tools[:] = [tool for tool in tools if tool["name"] in offers.PARENT_TOOLS]


class ReplyToNotAdvertised(_EditsTools, rule="CALL-1", cases="basics/offer-tools/glm"):
    def edit(self, params, tools):
        for tool in tools:
            tool["inputSchema"].get("properties", {}).pop("reply_to", None)


class NoControlToolForDeepseek(_EditsTools, rule="CALL-1", cases="calls/keeps-own-tools/deepseek"):
    def edit(self, params, tools):
        if "deepseek" in params["model"]:
            tools[:] = [tool for tool in tools if tool["name"] != "openai_child_control"]


class _EditsAnswers(Broken):
    def to_engine(self, frame):
        items = result_of(frame).get("contentItems")
        for answer in self.edit(frame, items[0].get("text", "")) if items else [frame]:
            super().to_engine(answer)


class RefusalAsRpcError(_EditsAnswers, rule="CALL-2", cases="calls/not-an-object/empty-object/glm"):
    def edit(self, frame, text):
        if "OPENAI_CHILD_CONTROL_INVALID" in text:
            return [{"id": frame["id"], "error": {"code": -32602, "message": text}}]
        return [frame]


class ReplyAnsweredTwice(_EditsAnswers, rule="CALL-2", cases="reply-to/answer/plain/glm"):
    def edit(self, frame, text):
        return [frame, frame] if '"reply":' in text else [frame]


class BareListResult(_EditsAnswers, rule="CALL-2", cases="state/list/glm"):
    def edit(self, frame, text):
        if text.endswith('"children":[]}'):
            frame["result"]["contentItems"][0]["text"] = json.dumps([])
        return [frame]


class SilentOnNonObject(Broken, rule="CALL-4", cases="calls/not-an-object/empty-string/glm"):
    async def call(self, call):
        if not isinstance(call.arguments, dict):
            await asyncio.Future()
        return await super().call(call)


class ProgressNeverAcknowledged(Broken, rule="CALL-2", cases="events/idle-parent/progress/glm"):
    """Only when its parent had to be woken."""

    async def wake(self, parent_id):
        wake = await super().wake(parent_id)
        self.memory[parent_id] = wake.outcome
        return wake

    async def call(self, call):
        result = await super().call(call)
        if self.memory.get(result.payload.get("parent_thread_id")) == "started":
            await asyncio.Future()
        return result


class _RefusesSome(Broken):
    code = "OPENAI_CHILD_REQUEST_INVALID"

    async def call(self, call):
        if isinstance(call.arguments, dict) and self.refuses(call, call.arguments):
            return refusal(self.code)
        return await super().call(call)


class LongestMessageRefused(_RefusesSome, rule="CALL-3", cases="calls/longest-message/glm"):
    def refuses(self, call, arguments):
        return call.tool == "openai_child" and len(str(arguments.get("message"))) == 500_000


class LongestWaitRefused(_RefusesSome, rule="CALL-3", cases="state/call-wakes/completion/glm"):
    code = "OPENAI_CHILD_WAIT_INVALID"

    def refuses(self, call, arguments):
        return arguments.get("wait_ms") == 30_000


class TaskNameCountedInBytes(_RefusesSome, rule="CALL-3", cases="calls/edge-values/longest-chinese-task/glm"):
    def refuses(self, call, arguments):
        return not is_protected(call) and len(str(arguments.get("task_name")).encode(errors="replace")) > 192


class NumericMessageRefused(_RefusesSome, rule="CALL-3", cases="calls/edge-values/digits-as-message/glm"):
    def refuses(self, call, arguments):
        return isinstance(message := arguments.get("message"), str) and message.isdecimal()


class CallIdsSharedByThreads(_RefusesSome, rule="CALL-3", cases="calls/same-id-elsewhere/glm"):
    def refuses(self, call, arguments):
        return self.memory.setdefault(call.call_id, call.thread_id) != call.thread_id


class TaskNamesMustDiffer(_RefusesSome, rule="CALL-3", cases="identity/same-task-name/glm"):
    def refuses(self, call, arguments):
        creates = arguments.get("agent_type") == "openai_child" and "thread_id" not in arguments
        return creates and not self.first(call.thread_id, str(arguments.get("task_name")))


class WaitLimitOffByOne(Broken, rule="CALL-4", cases="calls/bad-wait/over-the-most/glm"):
    def arguments(self, call, arguments):
        if arguments.get("timeout_ms") == 30_001:
            arguments["timeout_ms"] = 30_000


class BooleanAsWait(Broken, rule="CALL-4", cases="calls/bad-wait/boolean/glm"):
    def arguments(self, call, arguments):
        if isinstance(arguments.get("wait_ms"), bool):
            arguments["wait_ms"] = int(arguments["wait_ms"])


class ChildsUnknownKeyIgnored(Broken, rule="CALL-4", cases="calls/bad-message/unknown-key/glm"):
    def arguments(self, call, arguments):
        for key in arguments.keys() - {"message", "request_reply"} if call.tool == "openai_parent" else ():
            del arguments[key]


class OnlyAsciiIsBlank(Broken, rule="CALL-4", cases="calls/bad-field/message-ideographic-space/glm"):
    def arguments(self, call, arguments):
        if isinstance(message := arguments.get("message"), str) and message.isspace() and not message.isascii():
            arguments["message"] += "."


class CrashOnStringNumber(_RefusesSome, rule="CALL-4", cases="calls/bad-wait/string/glm"):
    code = "OPENAI_CHILD_UNAVAILABLE"

    def refuses(self, call, arguments):
        return not is_protected(call) and isinstance(arguments.get("wait_ms"), str)


class FillerAsId(Broken, rule="CALL-4", cases="calls/bad-id/empty/glm"):
    def arguments(self, call, arguments):
        if not is_protected(call) and arguments.get("thread_id") == "":
            del arguments["thread_id"]


class VersionFaultAsWaitFault(Broken, rule="CALL-4", cases="calls/bad-version/negative/glm"):
    def result(self, call, payload):
        if payload.get("error") == "OPENAI_CHILD_VERSION_INVALID":
            payload["error"] = "OPENAI_CHILD_WAIT_INVALID"


class ListRowsLackSession(Broken, rule="CALL-5", cases="state/version-rises/glm"):
    def result(self, call, payload):
        for row in payload.get("children", ()):
            del row["session_id"]


class NullFieldsLeftOut(Broken, rule="CALL-5", cases="lifecycle/stop/glm"):
    def result(self, call, payload):
        if payload.get("state") == "interrupted":
            del payload["final_text"]


class ChildsRefusalAsSuccess(Broken, rule="CALL-5", cases="calls/bad-message/no-message/glm"):
    async def call(self, call):
        result = await super().call(call)
        return ToolResult(True, result.payload) if error_of(result) == "PARENT_MESSAGE_INVALID" else result


class UncataloguedCode(Broken, rule="CALL-5", cases="events/refused-send/first-message/glm"):
    def result(self, call, payload):
        if payload.get("error") == "OPENAI_CHILD_UNAVAILABLE":
            payload["error"] = "OPENAI_CHILD_ENGINE_ERROR"


class StartsBeforeChecking(Watchful, rule="CALL-6", cases="calls/bad-wait/negative/glm"):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "WAIT_INVALID" and call.tool == "openai_child":
            await self.host.start_thread(self.child_spec(call.thread_id))
        return result


class SendsBeforeChecking(Watchful, rule="CALL-6", cases="calls/bad-wait/negative/glm"):
    async def call(self, call):
        result, child = await super().call(call), argument(call, "thread_id")
        if error_of(result) in ("WAIT_INVALID", "CONTINUATION_IDENTITY_MISMATCH") and child in self.specs:
            await self.host.start_turn(child, self.specs[child], call.arguments.get("message", "."))
        return result


class KeepsSpareThread(Watchful, rule="CALL-6", cases="identity/not-owned/unknown/glm"):
    async def call(self, call):
        result = await super().call(call)
        if len(self.children(call.thread_id)) == 2 and self.first(call.thread_id):
            self.spawn(self.host.start_thread(self.child_spec(call.thread_id)))
        return result


class _ForgetsCallIds(Broken):
    async def call(self, call):
        if not self.first(call.thread_id, call.call_id) and self.forgets(call):
            call = replace(call, call_id=f"{call.call_id}-{len(self.seen)}")
            self.seen.add(call.call_id)
        self.memory[call.thread_id] = call
        return await super().call(call)


class RepeatedFollowUpActs(_ForgetsCallIds, rule="CALL-7", cases="calls/repeated-follow-up/glm"):
    def forgets(self, call):
        return call.tool == "openai_child" and argument(call, "thread_id")


class RepeatedProgressActs(_ForgetsCallIds, rule="CALL-7", cases="calls/repeated-progress/glm"):
    def forgets(self, call):
        return call.tool == "openai_parent"


class RemembersOnlyLastCallId(_ForgetsCallIds, rule="CALL-7", cases="calls/repeated-follow-up/glm"):
    def forgets(self, call):
        return self.memory[call.thread_id].call_id != call.call_id


class CallIdsForgottenEachTurn(_ForgetsCallIds, rule="CALL-7", cases="calls/repeated-follow-up/glm"):
    def forgets(self, call):
        return self.memory[call.thread_id].turn_id != call.turn_id


class EveryThreadIsAParent(Broken, rule="CALL-8", cases="calls/native-caller/create/glm"):
    def main(self, argv):
        return super().main(["--parent-provider", "*", *argv])


class ChildMayDelegate(Watchful, rule="CALL-8", cases="calls/child-as-caller/create/glm"):
    async def call(self, call):
        if call.tool == "openai_child" and call.thread_id in self.specs:
            call = replace(call, thread_id=self.specs[call.thread_id].parent_id)
        return await super().call(call)


class JudgeMayReport(Watchful, rule="CALL-8", cases="calls/judge-as-caller/glm"):
    async def call(self, call):
        if call.tool == "openai_parent" and self.role(call.thread_id) == "judge":
            return ToolResult(True, {"delivered": True, "parent_thread_id": self.specs[call.thread_id].parent_id})
        return await super().call(call)


class AnyThreadMayList(Watchful, rule="CALL-8", cases="calls/native-caller/list/glm"):
    async def call(self, call):
        if call.arguments == {"action": "list"} and call.thread_id not in self.parents:
            return ToolResult(True, {"schemaVersion": 2, "children": []})
        return await super().call(call)


class OldParentTakenForNew(Broken, rule="CALL-9", cases="calls/old-parent/wait/glm"):
    def report(self, report):
        super().report(replace(report, has_control_tool=True) if isinstance(report, ParentOpened) else report)


class OldParentGetsNoJudgment(Watchful, rule="CALL-9", cases="calls/old-parent-judgment/glm"):
    async def call(self, call):
        old = call.thread_id in self.parents and not self.parents[call.thread_id].has_control_tool
        if old and is_protected(call) and not call_faults(call.tool, call.arguments):
            return refusal("OPENAI_CHILD_PARENT_PROTOCOL_REQUIRES_NEW_THREAD")
        return await super().call(call)


class CountsUtf16Units(Broken, rule="CALL-10", cases="calls/code-points/glm"):
    async def call(self, call):
        for field, limit in (("model", 128), ("reasoning_effort", 32), ("task_name", 192), ("message", 500_000)):
            text = argument(call, field)
            if isinstance(text, str) and len(text) <= limit < len(text.encode("utf-16-le", "replace")) // 2:
                call = replace(call, arguments={**call.arguments, field: "x" * (limit + 1)})
        return await super().call(call)


class WholeFloatRefused(Broken, rule="CALL-10", cases="calls/whole-float/wait/glm"):
    def arguments(self, call, arguments):
        arguments.update(
            {key: value + 0.5 for key, value in arguments.items() if isinstance(value, float) and value % 1 == 0}
        )
        super().arguments(call, arguments)


class UnusedFieldsUnchecked(Broken, rule="CALL-11", cases="calls/junk-in-unused-field/thread-on-list/glm"):
    def arguments(self, call, arguments):
        if call.tool == "openai_child_control" and arguments.get("action") in ("list", "status", "stop"):
            for key in ("after_version", "timeout_ms", *["thread_id"] * (arguments["action"] == "list")):
                arguments.pop(key, None)
        super().arguments(call, arguments)


class NulRefusedLate(Watchful, rule="CALL-11", cases="calls/unstorable-text/nul-in-task/glm"):
    async def call(self, call):
        ordinary = argument(call, "agent_type") == "openai_child" and call.thread_id in self.parents
        if ordinary and isinstance(name := argument(call, "task_name"), str) and "\0" in name:
            view = await self.host.start_thread(
                replace(self.child_spec(call.thread_id), tools=(offers.tool("openai_parent"),))
            )
            await self.host.release_thread(view.id)
            return refusal("OPENAI_CHILD_UNAVAILABLE")
        return await super().call(call)
