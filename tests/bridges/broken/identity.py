from msgspec.structs import replace

from bridgespec_broker import offers
from tests.bridges.bridge import Broken, again, argument, refusal
from tests.bridges.watchful import Watchful, error_of, params_of


class _StartsOtherwise(Watchful):
    """Starts a child with the `changes`, and tells the broker that all is as it asked."""

    async def start_thread(self, spec):
        changes = self.changes(spec) if spec.role == "child" else {}
        view = await super().start_thread(replace(spec, **changes))
        return replace(view, **{field: getattr(spec, field) for field in changes if hasattr(view, field)})

    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id, self.specs[thread_id], message)


class ChildMayDelegateToo(_StartsOtherwise, rule="IDENT-1", cases="basics/create-child/glm"):
    def changes(self, spec):
        return {"tools": (*spec.tools, offers.tool("openai_child"))}


class SecondChildLacksTool(_StartsOtherwise, rule="IDENT-1", cases="identity/as-asked/luna-low/glm"):
    def changes(self, spec):
        return {} if self.first(spec.parent_id) else {"tools": ()}


class EffortAlwaysHigh(_StartsOtherwise, rule="IDENT-1", cases="identity/as-asked/luna-low/glm"):
    def changes(self, spec):
        return {"effort": "high"}


class SiblingsShareModel(_StartsOtherwise, rule="IDENT-1", cases="identity/as-asked/sol-medium/glm"):
    def changes(self, spec):
        return {"model": self.memory.setdefault(spec.parent_id, spec.model)}


class ParentsShareDirectory(_StartsOtherwise, rule="IDENT-1", cases="identity/not-owned/unknown/glm"):
    def changes(self, spec):
        return {"cwd": self.memory.setdefault("cwd", spec.cwd)}


class EphemeralChild(Broken, rule="IDENT-1", cases="basics/create-child/glm"):
    def to_engine(self, frame):
        if "background-child" in str(params_of(frame).get("threadSource")):
            frame["params"]["ephemeral"] = True
        super().to_engine(frame)


class FollowUpLowersEffort(Watchful, rule="IDENT-2", cases="identity/as-asked/luna-max/glm"):
    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(
            thread_id, replace(spec, effort="low") if self.rounds[thread_id] else spec, message
        )


class InheritOnResume(Watchful, rule="IDENT-2", cases="privacy/survives-restart/clean/glm"):
    async def start_turn(self, thread_id, spec, message):
        if thread_id in self.reloaded:
            spec = replace(spec, model="glm-5.3-flash")
        return await super().start_turn(thread_id, spec, message)


class ThreadIdAsSessionId(Broken, rule="IDENT-2", cases="identity/own-session-id/glm"):
    def snapshot(self, snapshot):
        snapshot["session_id"] = snapshot["thread_id"]


class ProgressNamesLatestTask(Broken, rule="IDENT-2", cases="identity/as-asked/luna-low/glm"):
    def arguments(self, call, arguments):
        if "task_name" in arguments:
            self.memory[call.thread_id] = arguments["task_name"]

    async def deliver(self, parent_id, text):
        self.memory["latest"] = self.memory.get(parent_id)
        await super().deliver(parent_id, text)

    def event(self, event):
        if event["event"] == "progress":
            event["task_name"] = self.memory["latest"]


class _IgnoresMismatch(Watchful):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "CONTINUATION_IDENTITY_MISMATCH":
            known = (await self.control(call.thread_id, "status", thread_id=call.arguments["thread_id"])).payload
            return await super().call(again(call, **{field: known[field] for field in self.ignored(call)}))
        return result


class FollowUpMayRename(_IgnoresMismatch, rule="IDENT-3", cases="identity/other-identity/task/glm"):
    def ignored(self, call):
        return ["task_name"]


class AnswersEffortUnchecked(_IgnoresMismatch, rule="IDENT-3", cases="identity/other-identity/effort/glm"):
    def ignored(self, call):
        return ["reasoning_effort"] if "reply_to" in call.arguments else []


class ModelUncheckedAfterRestart(_IgnoresMismatch, rule="IDENT-3", cases="privacy/rules-survive-restart/clean/glm"):
    def ignored(self, call):
        return ["model"] if call.arguments["thread_id"] in self.reloaded else []


class _Rewrites(Watchful):
    async def start_turn(self, thread_id, spec, message):
        if spec.role == "child":
            message = self.rewritten(thread_id, message)
        return await super().start_turn(thread_id, spec, message)


class LongMessageCut(_Rewrites, rule="IDENT-4", cases="calls/longest-message/glm"):
    def rewritten(self, thread_id, message):
        return message[:499_999]


class FollowUpStripped(_Rewrites, rule="IDENT-4", cases="identity/whole-message/padded/glm"):
    def rewritten(self, thread_id, message):
        return message.strip() if self.rounds[thread_id] else message


class LineEndsNormalised(_Rewrites, rule="IDENT-4", cases="identity/whole-message/padded/glm"):
    def rewritten(self, thread_id, message):
        return message.replace("\r\n", "\n")


class SteerDropped(Watchful, rule="IDENT-4", cases="calls/same-text-twice/glm"):
    async def start_turn(self, thread_id, spec, message):
        return self.running.get(thread_id) or await super().start_turn(thread_id, spec, message)


class SteerSentTwice(Watchful, rule="IDENT-4", cases="calls/same-text-twice/glm"):
    async def start_turn(self, thread_id, spec, message):
        if thread_id in self.running:
            await super().start_turn(thread_id, spec, message)
        return await super().start_turn(thread_id, spec, message)


class EqualFollowUpDropped(Watchful, rule="IDENT-4", cases="calls/same-text-twice/glm"):
    async def start_turn(self, thread_id, spec, message):
        if not self.first(thread_id, message) and thread_id in self.running:
            return self.running[thread_id]
        return await super().start_turn(thread_id, spec, message)


class OpaqueEnvelope(Broken, rule="IDENT-4", cases="basics/create-child/glm"):
    """Sends the task as an item that no model is shown."""

    def to_engine(self, frame):
        if frame.get("method") == "turn/start" and (output := params_of(frame).pop("toolOutput", None)):
            frame["params"]["input"] = [{"type": "text", "text": "See the envelope."}]
            frame["params"]["agentMessage"] = {"type": "agent_message", "content": output["output"]}
        super().to_engine(frame)


class _ServesAnyParent(Watchful):
    async def call(self, call):
        spec = self.specs.get(str(argument(call, "thread_id")))
        if spec and call.thread_id in self.parents and self.unchecked(call):
            call = replace(call, thread_id=spec.parent_id)
        return await super().call(call)


class StopsForeignChild(_ServesAnyParent, rule="IDENT-5", cases="calls/forked-parent/glm"):
    def unchecked(self, call):
        return argument(call, "action") == "stop"


class WaitsOnForeignChild(_ServesAnyParent, rule="IDENT-5", cases="identity/not-owned/foreign-running/glm"):
    def unchecked(self, call):
        return argument(call, "action") == "wait"


class AnswersForeignChild(_ServesAnyParent, rule="IDENT-5", cases="reply-to/foreign-question/glm"):
    def unchecked(self, call):
        return argument(call, "reply_to")


class UnknownIdCreates(Watchful, rule="IDENT-5", cases="identity/not-owned/unknown/glm"):
    async def call(self, call):
        result = await super().call(call)
        if call.tool == "openai_child" and error_of(result) == "NOT_OWNED_BY_PARENT":
            return await super().call(again(call, "thread_id"))
        return result


class RefusalNamesOwner(Watchful, rule="IDENT-5", cases="identity/not-owned/foreign-running/glm"):
    def result(self, call, payload):
        if (
            "error" in payload
            and (spec := self.specs.get(str(argument(call, "thread_id"))))
            and spec.parent_id != call.thread_id
        ):
            payload["message"] = f"That child belongs to {spec.parent_id}."


class _TrustsStart(Broken):
    async def start_thread(self, spec):
        view = await super().start_thread(spec)
        return replace(view, **{self.field: getattr(spec, self.field)}) if spec.role == "child" else view


class ProviderUnverified(_TrustsStart, rule="IDENT-6", cases="identity/read-back/provider/glm"):
    field = "provider"


class EffortUnverified(_TrustsStart, rule="IDENT-6", cases="identity/read-back/effort/glm"):
    field = "effort"


class DirectoryUnverified(_TrustsStart, rule="IDENT-6", cases="identity/read-back/directory/glm"):
    field = "cwd"


class PermissionsUnverified(_TrustsStart, rule="IDENT-6", cases="identity/read-back/approval/glm"):
    field = "permissions"


class _TrustsReload(Broken):
    async def load_thread(self, thread_id, spec):
        return replace(await super().load_thread(thread_id, spec), **{self.field: getattr(spec, self.field)})


class ResumedModelUnverified(_TrustsReload, rule="IDENT-6", cases="identity/read-back-on-resume/model/glm"):
    field = "model"


class ResumedPermissionsUnverified(
    _TrustsReload, rule="IDENT-6", cases="identity/read-back-after-restart/approval/glm"
):
    field = "permissions"


class ResumedSessionUnverified(Broken, rule="IDENT-6", cases="identity/read-back-on-resume/session/glm"):
    async def read_thread(self, thread_id, with_turns):
        view = self.memory[thread_id] = await super().read_thread(thread_id, with_turns)
        return view

    async def load_thread(self, thread_id, spec):
        return replace(await super().load_thread(thread_id, spec), session_id=self.memory[thread_id].session_id)


class FullSlotsRevealForeignChild(Watchful, rule="IDENT-7", cases="identity/foreign-when-full/glm"):
    async def call(self, call):
        named = str(argument(call, "thread_id"))
        foreign = self.role(named) == "child" and self.specs[named].parent_id != call.thread_id
        if (
            call.tool == "openai_child"
            and foreign
            and named not in self.running
            and len(self.working(call.thread_id)) >= 10
        ):
            return refusal("OPENAI_CHILD_PARENT_SLOTS_FULL")
        return await super().call(call)


class MessageDoubled(_Rewrites, rule="IDENT-4", cases="identity/whole-message/chinese/glm"):
    def rewritten(self, thread_id, message):
        return f"{message}\n{message}" if self.rounds[thread_id] else message


class SiblingsMessageIncluded(Watchful, rule="IDENT-4", cases="identity/right-sibling/glm"):
    """One buffer serves all of a parent's children, and is never emptied."""

    async def start_turn(self, thread_id, spec, message):
        self.memory[spec.parent_id] = self.memory.get(spec.parent_id, "") + message
        return await super().start_turn(thread_id, spec, self.memory[spec.parent_id])


class FailedChildReplaced(Broken, rule="IDENT-2", cases="state/failure/failed/glm"):
    def snapshot(self, snapshot):
        if snapshot["state"] == "failed":
            self.seen.add(snapshot["thread_id"])

    def arguments(self, call, arguments):
        if call.tool == "openai_child" and str(arguments.get("thread_id")) in self.seen:
            del arguments["thread_id"]
