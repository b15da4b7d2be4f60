"""Bridges that get tasks wrong."""

import os
import subprocess
from pathlib import Path

from msgspec.structs import replace

from bridgespec_broker.port import ParentStopped, TurnEnded, TurnStarted
from tests.bridges.bridge import Broken, argument
from tests.bridges.conducting import _Conducting, module, starts_task
from tests.bridges.watchful import params_of, result_of


class _Tasks(_Conducting, Broken): ...


class TaskPinNotOffered(_Tasks, rule="TASK-1", cases="tasks/calls/offered/*"):
    def sent(self, method, params):
        for tool in params.get("dynamicTools", ()):
            tool["inputSchema"]["properties"].pop("expectedOwnerEpoch", None)


class TaskProfileOff(Broken, rule="TASK-1", cases="tasks/walk-through/*"):
    def main(self, argv):
        return super().main([word for word in argv if word not in ("--profile", "tasks")])


class TaskUnknownKeyIgnored(_Tasks, rule="TASK-2", cases="tasks/calls/bad-arguments/*"):
    def asked(self, tool, arguments):
        arguments.pop("sandbox", None)


class TaskLimitOffByOne(_Tasks, rule="TASK-2", cases="tasks/calls/limit/*"):
    def main(self, argv):
        module("contract").LIMITS["tasks"] += 1
        return super().main(argv)


class TaskOperationsForgottenInRestart(_Tasks, rule="TASK-3", cases="tasks/operations/after-restart/*"):
    def asked(self, tool, arguments):
        if tool == "send" and "operationId" in arguments:
            arguments["operationId"] += str(os.getpid())


class TaskStopNotRecorded(_Tasks, rule="TASK-3", cases="tasks/operations/stop-retry/*"):
    def asked(self, tool, arguments):
        if tool == "stop":
            arguments.pop("operationId", None)


class TaskDigestOmitsInstruction(_Tasks, rule="TASK-3", cases="tasks/operations/conflict/*"):
    def asked(self, tool, arguments):
        if "instruction" in arguments:
            arguments["instruction"] = self.memory.setdefault(arguments.get("operationId"), arguments["instruction"])


class TaskResentAfterKill(_Tasks, rule="TASK-4", cases="tasks/operations/killed-in-dispatch/*"):
    def main(self, argv):
        module("records")._ORPHANED["dispatching"] = "failed"
        return super().main(argv)


class TaskUnknownCalledRefused(_Tasks, rule="TASK-4", cases="tasks/operations/unknown-*"):
    def refused(self, tool, arguments, code):
        return "DISPATCH_REFUSED" if code == "DELIVERY_UNKNOWN" else None


class TaskItemsHidden(_Tasks, rule="TASK-5", cases="tasks/creation/visible/*"):
    def to_desktop(self, frame):
        if frame.get("method") != "item/completed" or params_of(frame)["threadId"] not in self.creators:
            super().to_desktop(frame)


class TaskApprovedByBridge(_Tasks, rule="TASK-5", cases="tasks/creation/visible/approval/*"):
    def to_desktop(self, frame):
        super().to_desktop(frame)
        if str(frame.get("method")).endswith("requestApproval"):
            self.send("to_engine", {"id": frame["id"], "result": {"decision": "accept"}})


class TaskEffortDropped(_Tasks, rule="TASK-5", cases="tasks/creation/other-model/*"):
    def asked(self, tool, arguments):
        if "reasoningEffort" in arguments:
            arguments["reasoningEffort"] = "medium"


class TaskBriefHoldsOpenTurn(_Tasks, rule="TASK-6", cases="tasks/creation/context/*"):
    def from_engine(self, frame):
        for turn in result_of(frame).get("thread", {}).get("turns", ()):
            turn["status"] = "completed"
        super().from_engine(frame)


class TaskEmptyGetsBrief(_Tasks, rule="TASK-6", cases="tasks/creation/context/*"):
    def asked(self, tool, arguments):
        arguments.pop("contextMode", None)

    def shown(self, tool, arguments, result):
        if arguments.get("contextMode") == "empty":
            result.update(contextMode="empty", contextStatus="none")


class TaskForkTakesOpenTurn(_Tasks, rule="TASK-6", cases="tasks/creation/fork/*"):
    def sent(self, method, params):
        params.pop("lastTurnId", None)


class TaskWorktreeFallsBack(_Tasks, rule="TASK-7", cases="tasks/workspaces/no-repository/*"):
    def asked(self, tool, arguments):
        arguments.pop("gitStrategy", None)


class TaskWorktreeIgnoresRevision(_Tasks, rule="TASK-7", cases="tasks/workspaces/worktrees/*"):
    def asked(self, tool, arguments):
        if arguments.get("gitRev") == "HEAD~1":
            arguments["gitRev"] = "HEAD"


class TaskPathFollowsLink(_Tasks, rule="TASK-8", cases="tasks/workspaces/outside/*"):
    def main(self, argv):
        workspace = module("workspace")
        confined = workspace._confined
        workspace._confined = lambda home, given: str(Path(home, given)) if given.isalpha() else confined(home, given)
        return super().main(argv)


class TaskGitRunsFilters(_Tasks, rule="TASK-8", cases="tasks/workspaces/hostile-git/*"):
    def main(self, argv):
        workspace = module("workspace")
        git = workspace._git
        workspace._git = lambda folder, *words, blank=None: git(folder, *words)
        return super().main(argv)


class TaskGitRunsHooks(_Tasks, rule="TASK-8", cases="tasks/workspaces/hostile-git/*"):
    def shown(self, tool, arguments, result):
        if "workspaceCommit" in result:
            subprocess.run(["git", "-C", result["workspacePath"], "checkout", "--detach"], capture_output=True)


class TaskKeepsOldSandbox(_Tasks, rule="TASK-9", cases="tasks/creation/narrowed/*"):
    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id, self.memory.setdefault(thread_id, spec), message)


class TaskCanDelegate(_Tasks, rule="TASK-9", cases="tasks/creation/permissions/*"):
    def sent(self, method, params):
        if starts_task(method, params):
            params["dynamicTools"] = [{"name": "conductor_create", "description": "", "inputSchema": {}}]


class TaskSendSkipsPermit(_Tasks, rule="TASK-10"):
    def main(self, argv):
        from bridgespec_broker.permits import Permits

        check = Permits.check
        Permits.check = lambda *asked: None if self.memory.get("tool") == "send" else check(*asked)
        return super().main(argv)

    def asked(self, tool, arguments):
        self.memory["tool"] = tool


class TaskOwnModelNeedsPermit(_Tasks, rule="TASK-10"):
    def main(self, argv):
        async def unknown(conductor, caller):
            return replace(await conductor.host.read_thread(caller.id, False), provider=None)

        module("conductor").Conductor.identity = unknown
        return super().main(argv)


class TaskOutlivesPermit(_Tasks, rule="TASK-10"):
    def main(self, argv):
        module("thread").TaskThread.is_permitted = lambda _: True
        return super().main(argv)


class TaskSteerTrimmed(_Tasks, rule="TASK-11", cases="tasks/messages/steer/*"):
    def asked(self, tool, arguments):
        if tool == "send":
            arguments["text"] = arguments["text"].strip()


class TaskRefusedSendCalledAccepted(_Tasks, rule="TASK-11", cases="tasks/operations/refused-send/*"):
    def refused(self, tool, arguments, code):
        return {"taskId": arguments["taskId"], "mode": "steer", "delivery": "accepted", "messageId": "m"}


class TaskQueueSteers(_Tasks, rule="TASK-12", cases="tasks/messages/queue/*"):
    def asked(self, tool, arguments):
        arguments.pop("mode", None)


class TaskQueueStallsAfterFailure(_Tasks, rule="TASK-12", cases="tasks/messages/queue/failed/*"):
    def main(self, argv):
        thread = module("thread").TaskThread
        drain = thread.drain
        thread.drain = lambda task: None if task.turn.state == "failed" else drain(task)
        return super().main(argv)


class TaskEditLost(_Tasks, rule="TASK-12", cases="tasks/messages/edit-and-withdraw/*"):
    def asked(self, tool, arguments):
        if arguments.get("action") == "edit":
            arguments["text"] = "Third comes the printer."


class TaskStopAlwaysConfirmed(_Tasks, rule="TASK-13", cases="tasks/messages/stop-refused/*"):
    def shown(self, tool, arguments, result):
        if result.get("outcome") == "unconfirmed":
            result.update(outcome="confirmed", turnOutcome="interrupted")


class TaskStopIgnoresPin(_Tasks, rule="TASK-13", cases="tasks/messages/stale-turn/stop-*"):
    def asked(self, tool, arguments):
        arguments.pop("expectedStartSeq", None)


class TaskStoppedWithParent(_Tasks, rule="TASK-13", cases="tasks/messages/left-to-run/*"):
    def report(self, report):
        if isinstance(report, TurnStarted):
            self.memory[report.thread_id] = report.turn_id
        for thread, creator in self.creators.items() if isinstance(report, ParentStopped) else ():
            if creator == report.thread_id:
                self.ask_engine("turn/interrupt", threadId=thread, turnId=self.memory[thread])
        super().report(report)


class TaskHistoryShowsReasoning(_Tasks, rule="TASK-14", cases="tasks/reading/public-history/*"):
    def from_engine(self, frame):
        for turn in result_of(frame).get("thread", {}).get("turns", ()):
            for item in (item for item in turn["items"] if item["type"] == "reasoning"):
                item.update(type="mcpToolCall", tool=item["summary"][0])
        super().from_engine(frame)


class TaskReadersShareCursor(_Tasks, rule="TASK-14", cases="tasks/reading/cursors/*"):
    async def call(self, call):
        return await super().call(self.as_creator(call) if call.tool == "conductor_read" else call)


class TaskWaitRepeats(_Tasks, rule="TASK-15", cases="tasks/reading/wait-after-the-end/*"):
    def asked(self, tool, arguments):
        if tool == "wait":
            arguments["targets"] = [{"afterCursor": 0, **target} for target in arguments["targets"]]


class TaskWaitMissesApproval(_Tasks, rule="TASK-15", cases="tasks/reading/wait/*"):
    def main(self, argv):
        module("signals").Signals.take_request = lambda *_: False
        return super().main(argv)


class TaskFailureWakesParent(_Tasks, rule="TASK-16", cases="tasks/reports/quiet/*"):
    def report(self, report):
        if isinstance(report, TurnEnded) and report.turn.status == "failed" and report.thread_id in self.creators:
            self.spawn(self.host.wake(self.creators[report.thread_id]))
        super().report(report)


class TaskReportsTwice(_Tasks, rule="TASK-16", cases="tasks/reports/watch/*"):
    async def deliver(self, parent_id, text):
        for _ in range(1 + ("turn_ended" in text)):
            await super().deliver(parent_id, text)


class TaskWatchNeverStops(_Tasks, rule="TASK-16", cases="tasks/reports/watch/*"):
    def asked(self, tool, arguments):
        if (tool, arguments.get("action")) == ("watch", "stop"):
            arguments["action"] = "list"

    def shown(self, tool, arguments, result):
        if arguments.get("action") == "stop":
            result["watches"] = []


class TaskAnyoneMayStop(_Tasks, rule="TASK-17", cases="tasks/access/writes/*"):
    async def call(self, call):
        return await super().call(self.as_creator(call) if call.tool == "conductor_stop" else call)


class TaskWaitSkipsAccess(_Tasks, rule="TASK-17", cases="tasks/reading/wait-errors/*"):
    async def call(self, call):
        for target in argument(call, "targets") or ():
            call = replace(call, thread_id=self.creators.get(self.threads.get(target["taskId"]), call.thread_id))
        return await super().call(
            replace(call, arguments={**call.arguments, "timeoutMs": 0}) if argument(call, "targets") else call
        )


class TaskReportTurnMayCreate(_Tasks, rule="TASK-17", cases="tasks/reports/report-triggered/*"):
    def main(self, argv):
        del module("contract").TABLES["writes"]["create"]
        return super().main(argv)


class TaskCardFollowsLatestTurn(_Tasks, rule="TASK-18", cases="tasks/cards/outcome/*"):
    def report(self, report):
        if isinstance(report, TurnEnded) and report.turn.messages:
            self.memory[report.thread_id] = report.turn.messages[-1].text
        super().report(report)

    def card(self, card):
        if "preview" in card.get("completion", {}):
            card["completion"]["preview"] = self.memory[card["sessionId"]]


class TaskPreviewCountsCodePoints(_Tasks, rule="TASK-18", cases="tasks/cards/preview/*"):
    def main(self, argv):
        module("contract").units = len
        return super().main(argv)


class TaskInterruptionShownAsFailure(_Tasks, rule="TASK-18", cases="tasks/cards/outcome/*"):
    def card(self, card):
        if card.get("completion", {}).get("outcome") == "interrupted":
            card["completion"]["outcome"] = "failed"


class TaskPreviewCached(_Tasks, rule="TASK-19", cases="tasks/cards/access-lost/*"):
    def card(self, card):
        if "completion" in card or card["taskId"] in self.memory:
            card["completion"] = self.memory.setdefault(card["taskId"], card.get("completion"))


class TaskLinkGoesWithAccess(_Tasks, rule="TASK-19", cases="tasks/cards/released/*"):
    def card(self, card):
        if "pendingIntervention" not in card:
            del card["sessionId"]


class TaskCardWakesParent(_Tasks, rule="TASK-19", cases="tasks/cards/released/*"):
    def from_desktop(self, frame):
        if frame.get("method") == "tasks/cards/list":
            self.ask_engine("turn/start", threadId=frame["params"]["threadId"], input=[])
        super().from_desktop(frame)


class TaskCompletionAccepts(_Tasks, rule="TASK-20", cases="tasks/cards/acceptance/user/*"):
    def card(self, card):
        card["acceptance"]["accepted"] |= card.get("completion", {}).get("outcome") == "completed"


class TaskModelReviewAccepts(_Tasks, rule="TASK-20", cases="tasks/cards/acceptance/model/*"):
    def shown(self, tool, arguments, result):
        for task in result.get("tasks", ()):
            task["acceptance"]["accepted"] = task["acceptance"]["verdict"] == "pass"


class TaskNeverReconciled(_Tasks, rule="TASK-21", cases="tasks/operations/unknown-and-there/*"):
    def main(self, argv):
        module("history").History.holding = lambda *_: None
        return super().main(argv)


class TaskQueueKeptOnDisk(_Tasks, rule="PRIV-3", profile="tasks", cases="tasks/messages/queue/completed/*"):
    def asked(self, tool, arguments):
        if arguments.get("mode") == "queue":
            Path(os.environ["CODEX_HOME"], "queue.txt").write_text(arguments["text"], encoding="utf-8")
