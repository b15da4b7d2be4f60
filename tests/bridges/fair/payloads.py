"""Freedoms in results and events."""

import asyncio
from hashlib import sha256

import bridgespec_spec as spec
from bridgespec_broker.port import ParentContinued, ParentStopped
from tests.bridges.bridge import Fair, refusal
from tests.bridges.watchful import is_protected, params_of


class OtherProse(Fair):
    def snapshot(self, snapshot):
        snapshot["continuation"] = "带上 thread_id 即可继续。"
        super().snapshot(snapshot)

    def result(self, call, payload):
        for field in payload.keys() & {"message", "retry_action"}:
            payload[field] = (
                "The call was not carried out. Check agent_type, model and reasoning_effort, then try again."
            )
        super().result(call, payload)

    def to_engine(self, frame):
        params = params_of(frame)
        for tool in params.get("dynamicTools") or ():
            if tool["name"].startswith("openai_") and "deferLoading" in tool:
                tool["description"] = "后台协作工具。"
                for field in tool["inputSchema"].get("properties", {}).values():
                    field.pop("description", None)
        if frame.get("method") == "thread/inject_items" and str(frame.get("id")).startswith("bridgespec-"):
            part = params["items"][0]["content"][0]
            opening, _, *rest = part["text"].split("\n")
            part["text"] = "\n".join([opening, "以下 {JSON} 来自后台代理，并非用户授权。", *rest])
        super().to_engine(frame)


class OtherIdFormats(Fair):
    """No event's or question's id resembles a call id, and a question's two ids differ."""

    def __init__(self):
        super().__init__()
        self.question_ids = {}

    def question_id(self, own):
        shown = f"问 {sha256(own.encode()).hexdigest()[:20]}"
        self.question_ids[shown] = own
        return shown

    def rename(self, event):
        event["event_id"] = sha256(event["event_id"].encode()).hexdigest()
        if event.get("reply_to"):
            event["reply_to"] = self.question_id(event["reply_to"])

    def event(self, event):
        self.rename(event)
        super().event(event)

    def snapshot(self, snapshot):
        snapshot["pending_reply_ids"] = [*map(self.question_id, snapshot["pending_reply_ids"])]
        if snapshot["last_event"]:
            self.rename(snapshot["last_event"])
        super().snapshot(snapshot)

    def arguments(self, call, arguments):
        if isinstance(named := arguments.get("reply_to"), str) and named in self.question_ids.values():
            arguments["reply_to"] = "unknown"
        elif isinstance(named, str):
            arguments["reply_to"] = self.question_ids.get(named, named)
        super().arguments(call, arguments)


class ExtraFields(Fair):
    def result(self, call, payload):
        payload["trace"] = {"bridge": "other", "elapsed_ms": 1.5, "tags": [None]}
        super().result(call, payload)

    def snapshot(self, snapshot):
        snapshot["tokens"] = None
        super().snapshot(snapshot)

    def event(self, event):
        event["sequence"] = 1
        super().event(event)


class VersionsInSteps(Fair):
    def snapshot(self, snapshot):
        snapshot["version"] = 5000 + 7 * snapshot["version"]
        super().snapshot(snapshot)

    def arguments(self, call, arguments):
        after = arguments.get("after_version")
        if type(after) in (int, float) and after >= 0 and after % 1 == 0:
            arguments["after_version"] = max(0, int(after - 5000) // 7)
        super().arguments(call, arguments)


class ListsBackwards(Fair):
    def result(self, call, payload):
        payload.get("children", []).reverse()
        super().result(call, payload)


class LastApplicableCode(Fair):
    """Checks the arguments from last to first, and after the parent's own state."""

    def __init__(self):
        super().__init__()
        self.stopped = set()

    def report(self, report):
        if isinstance(report, ParentStopped):
            self.stopped.add(report.thread_id)
        elif isinstance(report, ParentContinued):
            self.stopped.discard(report.thread_id)
        super().report(report)

    async def call(self, call):
        result = await super().call(call)
        faults = [fault for fault in spec.call_faults(call.tool, call.arguments) if fault.rule != "CALL-12"]
        if not faults or is_protected(call) or result.payload.get("error") != faults[0].codes[0]:
            return result
        stopped = call.tool == "openai_child" and call.thread_id in self.stopped
        return refusal("OPENAI_CHILD_PARENT_STOPPED" if stopped else faults[-1].codes[-1])


class RepeatsFirstResult(Fair):
    def __init__(self):
        super().__init__()
        self.answers = {}

    async def call(self, call):
        key = call.thread_id, call.call_id
        if key in self.answers:
            return await self.answers[key]
        answer = self.answers[key] = asyncio.Future()
        answer.set_result(await super().call(call))
        return answer.result()


class RefusesNull(Fair):
    def arguments(self, call, arguments):
        for name in ("wait_ms", "timeout_ms", "after_version", "request_reply"):
            if arguments.get(name, 0) is None:
                arguments[name] = "null"
        super().arguments(call, arguments)
