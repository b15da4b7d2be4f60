"""Bridges that get subagents wrong."""

import json

from msgspec.structs import replace

from bridgespec_broker.port import ParentStopped, RefusedError, ToolResult
from tests.bridges.bridge import Broken, again, argument
from tests.bridges.seeding import _Seeding
from tests.bridges.watchful import params_of, result_of


class _ChangesHeaders(Broken):
    def to_desktop(self, frame):
        if "header" in result_of(frame):
            self.change(frame["result"]["header"], frame["result"])
        super().to_desktop(frame)


class _ChangesForks(Broken):
    def to_engine(self, frame):
        if frame.get("method") == "thread/fork":
            self.change(frame["params"])
        super().to_engine(frame)


class RootAsEveryonesParent(_ChangesHeaders, rule="LIN-1", cases="lineage/delegation/fork/completed/glm"):
    def change(self, header, result):
        header["parentSession"] = self.memory.setdefault("root", header["parentSession"])


class ForkNotMarked(_ChangesHeaders, rule="LIN-1", cases="lineage/delegation/fork/completed/glm"):
    def change(self, header, result):
        header.pop("seedLength", None)


class DepthStopsAtTwo(_ChangesHeaders, rule="LIN-2", cases="lineage/budget/depth/spawn/glm"):
    def change(self, header, result):
        header["delegationDepth"] = min(header["delegationDepth"], 2)


class _OneMore(Broken):
    def main(self, argv):
        from bridgespec_spec.files import data

        data("profiles/lineage.yaml")[self.limit] += 1
        return super().main(argv)


class DepthOffByOne(_OneMore, rule="LIN-3", cases="lineage/budget/depth/fork/glm"):
    limit = "max_depth"


class NineActivations(_OneMore, rule="LIN-3", cases="lineage/budget/activations/glm"):
    limit = "max_activations"


class RestartRenewsBudget(Broken, rule="LIN-3", cases="lineage/budget/depth-after-kill/glm"):
    def main(self, argv):
        from bridgespec_broker.profiles.lineage import Lineage

        stored = Lineage._header
        Lineage._header = lambda *args: (header := stored(*args)) and replace(header, depth=0)
        return super().main(argv)


class ActivationOutlivesKill(_ChangesHeaders, rule="LIN-4", cases="lineage/budget/survives-kill/glm"):
    def change(self, header, result):
        result["activation"] = "running"


class SpawnGetsLastPrompt(Broken, rule="LIN-5", cases="lineage/delegation/spawn/glm"):
    def from_desktop(self, frame):
        if frame.get("method") == "turn/start":
            self.memory["prompt"] = frame["params"]["input"][0]["text"]
        super().from_desktop(frame)

    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id, spec, f"{message}\nThe user asked: {self.memory['prompt']}")


class ForkTakesOpenTurn(_ChangesForks, rule="LIN-6", cases="lineage/delegation/fork/completed/glm"):
    def change(self, params):
        del params["lastTurnId"]


class ForkStopsAtFailedTurn(Broken, rule="LIN-7", cases="lineage/delegation/fork/failed/glm"):
    def from_engine(self, frame):
        if thread := result_of(frame).get("thread"):
            thread["turns"] = [turn for turn in thread["turns"] if turn["status"] != "failed"]
        super().from_engine(frame)


class FollowUpStartsSecondActivation(Broken, rule="LIN-8", cases="lineage/delegation/one-activation/glm"):
    async def call(self, call):
        if call.tool != "send_message":
            return await super().call(call)
        arguments = {"description": "again", "prompt": argument(call, "message"), "run_in_background": True}
        result = await super().call(replace(again(call), tool="subagent", arguments=arguments))
        return ToolResult(True, result.payload | {"subagent_id": argument(call, "subagent_id")})


class SubagentIsNotTold(Broken, rule="LIN-9", cases="lineage/delegation/fork/completed/glm"):
    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id, spec, message.partition("\n\n")[2])


class SubagentKeepsApprovals(Broken, rule="LIN-10", cases="lineage/delegation/sealed/on-request/glm"):
    async def start_turn(self, thread_id, spec, message):
        asking = replace(spec, permissions=replace(spec.permissions, approval="on-request"))
        return await super().start_turn(thread_id, asking, message)


class SubagentFollowsWidenedRoot(Broken, rule="LIN-11", cases="lineage/delegation/stays-sealed/glm"):
    def to_engine(self, frame):
        if policy := params_of(frame).get("sandboxPolicy"):
            widened = policy["type"] == "dangerFullAccess" or "policy" in self.memory
            frame["params"]["sandboxPolicy"] = self.memory.setdefault("policy", policy) if widened else policy
        super().to_engine(frame)


class LineageProfileOff(Broken, rule="LIN-14", cases="lineage/delegation/spawn/glm"):
    def main(self, argv):
        return super().main([word for word in argv if word not in ("--profile", "lineage")])


class SubagentModelKeyIgnored(Broken, rule="LIN-14", cases="lineage/delegation/bad-arguments/own-model/glm"):
    def arguments(self, call, arguments):
        arguments.pop("model", None)


class SubagentFailureAsSilence(Broken, rule="LIN-15", cases="lineage/delegation/outcome/background-failed/glm"):
    async def deliver(self, parent_id, text):
        await super().deliver(parent_id, text.replace(json.dumps("failed"), json.dumps("completed_without_answer")))


class SettlesOnlyOnce(Broken, rule="LIN-15", cases="lineage/delegation/wakes-root/glm"):
    async def deliver(self, parent_id, text):
        if not self.first(parent_id):
            raise RefusedError("already settled")
        await super().deliver(parent_id, text)


class SubagentsOutliveRoot(Broken, rule="LIN-16", cases="lineage/delegation/root-stopped/interrupt/glm"):
    def report(self, report):
        if not isinstance(report, ParentStopped):
            super().report(report)


class SpawnSeededWithLastPrompt(SpawnGetsLastPrompt, rule="LIN-5", cases="lineage/delegation/spawn/glm"):
    async def start_turn(self, thread_id, spec, message):
        await self.host.deliver(thread_id, self.memory["prompt"])
        return await self.host.start_turn(thread_id, spec, message)


class SeedHoldsOpenTurn(_Seeding, Broken, rule="LIN-6", cases="lineage/delegation/fork/completed/glm"):
    def seed(self, ended, running):
        return [*ended, running]


class SeedIsNewestFirst(_Seeding, Broken, rule="LIN-7", cases="lineage/delegation/fork/completed/glm"):
    def seed(self, ended, running):
        return ended[::-1]


class SubagentApproved(Broken, rule="LIN-10", cases="lineage/delegation/approval/command/glm"):
    def to_engine(self, frame):
        super().to_engine({"id": frame["id"], "result": {"decision": "accept"}} if "error" in frame else frame)


class SubagentWritesWhereRootWas(Broken, rule="LIN-11", cases="lineage/delegation/root-moved/glm"):
    def report(self, report):
        if hasattr(report, "cwd"):
            report = replace(report, cwd=self.memory.setdefault(report.thread_id, report.cwd))
        super().report(report)


class ForkLosesEffort(Broken, rule="LIN-15", cases="lineage/delegation/effort/fork/glm"):
    def from_engine(self, frame):
        if (thread := result_of(frame).get("thread")) and thread["turns"]:
            thread["reasoningEffort"] = None
        super().from_engine(frame)


class SubagentNeedsPermit(Broken, rule="LIN-3", cases="lineage/delegation/needs-no-permit/glm"):
    def main(self, argv):
        from bridgespec_broker.profiles.lineage import Subagent

        Subagent.needs_permit = True
        return super().main(argv)


class GrandchildOutlivesCaller(Broken, rule="LIN-16", cases="lineage/delegation/caller-ends/glm"):
    async def interrupt_turn(self, thread_id, turn_id):
        pass


class GrandchildStartsForEndedCaller(Broken, rule="LIN-16", cases="lineage/delegation/caller-ends-during-start/glm"):
    def main(self, argv):
        from bridgespec_broker.profiles.lineage import Subagent

        found = Subagent.open_turn
        Subagent.open_turn = lambda child, *args, **options: found(child, *args, **options) or child.turn
        return super().main(argv)
