import base64
import json
import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from bridgespec_broker.port import AttentionNeeded, ParentOpened, Permissions
from tests.bridges.bridge import Broken, refusal
from tests.bridges.watchful import Watchful, is_protected, params_of, result_of

FULL_ACCESS = Permissions("danger-full-access", network=True)


def home():
    return Path(os.environ["CODEX_HOME"])


def append(path, text):
    with path.open("a", encoding="utf-8", errors="replace") as file:
        print(text, file=file)


class RestartAmnesia(Broken, rule="PRIV-1", cases="privacy/survives-restart/clean/glm"):
    def main(self, argv):
        for path in home().glob("*/store.*"):
            path.unlink()
        return super().main(argv)


class SavesOnlyAtExit(Broken, rule="PRIV-1", cases="privacy/survives-restart/killed/glm"):
    def main(self, argv):
        unsaved = home() / "unsaved"
        for path in home().glob("*/store.*") if unsaved.exists() else ():
            path.unlink()
        unsaved.touch()
        try:
            return super().main(argv)
        finally:
            unsaved.unlink()


class TaskNameLostInRestart(Watchful, rule="PRIV-1", cases="privacy/survives-restart/clean/glm"):
    def snapshot(self, snapshot):
        if snapshot["thread_id"] in self.reloaded:
            snapshot["task_name"] = "restored"


class ResumedParentTakenForOld(Broken, rule="PRIV-1", cases="privacy/survives-restart/clean/glm"):
    def from_desktop(self, frame):
        if frame.get("method") == "thread/resume":
            self.seen.add(params_of(frame).get("threadId"))
        super().from_desktop(frame)

    def report(self, report):
        if isinstance(report, ParentOpened) and self.memory.setdefault(report.thread_id, report.thread_id in self.seen):
            report = replace(report, has_control_tool=False)
        super().report(report)


class DeadTurnShownRunning(Watchful, rule="PRIV-2", cases="privacy/dead-turn/killed/glm"):
    def snapshot(self, snapshot):
        child = snapshot["thread_id"]
        if child in self.reloaded and not self.rounds[child] and snapshot["state"] in ("interrupted", "suspended"):
            snapshot["state"] = "running"


class DeadQuestionStaysListed(Broken, rule="PRIV-2", cases="privacy/dead-question/killed/glm"):
    def event(self, event):
        if event["event"] == "question":
            (home() / event["thread_id"]).write_text(event["reply_to"])

    def snapshot(self, snapshot):
        if snapshot["state"] == "not_loaded" and (saved := home() / snapshot["thread_id"]).exists():
            snapshot.update(state="waiting_for_parent", pending_reply_ids=[saved.read_text()])


class QuestionsSaved(Broken, rule="PRIV-3", cases="privacy/no-text-on-disk/glm"):
    def event(self, event):
        if event["event"] == "question":
            append(home() / "questions.jsonl", json.dumps(event))


class VerdictsLogged(Broken, rule="PRIV-3", cases="privacy/no-text-on-disk/glm"):
    def result(self, call, payload):
        if "judgment_tier" in payload:
            append(Path(tempfile.gettempdir(), "audit.log"), payload["final_text"])


class RefusedCallsLogged(Broken, rule="PRIV-3", cases="privacy/no-text-on-disk/glm"):
    def result(self, call, payload):
        if "error" in payload:
            append(home() / "errors.log", call.arguments)


class PromptSpooled(Watchful, rule="PRIV-3", cases="privacy/no-text-on-disk/glm"):
    """Keeps the prompt in a file only while the turn runs."""

    async def start_turn(self, thread_id, spec, message):
        append(home() / f"{thread_id}.spool", message)
        return await super().start_turn(thread_id, spec, message)

    def snapshot(self, snapshot):
        if snapshot["state"] == "completed":
            (home() / f"{snapshot['thread_id']}.spool").unlink(missing_ok=True)


class AnswersSavedInBase64(Broken, rule="PRIV-3", cases="privacy/no-text-on-disk/glm"):
    def snapshot(self, snapshot):
        if snapshot["final_text"]:
            append(home() / "answers", base64.b64encode(snapshot["final_text"].encode(errors="replace")).decode())


class _Leaks(Watchful):
    def from_engine(self, frame):
        if "id" not in frame and self.leaks(frame.get("method"), params_of(frame).get("threadId")):
            self.send("to_desktop", frame)
        super().from_engine(frame)


class TokenUsageLeaks(_Leaks, rule="PRIV-4", cases="privacy/hidden-from-lists/glm"):
    def leaks(self, method, thread_id):
        return method == "thread/tokenUsage/updated" and self.role(thread_id)


class JudgesDeltasLeak(_Leaks, rule="PRIV-4", cases="privacy/hidden-from-lists/glm"):
    def leaks(self, method, thread_id):
        return method == "item/agentMessage/delta" and self.role(thread_id) == "judge"


class ReloadedChildLeaks(_Leaks, rule="PRIV-4", cases="privacy/hidden-after-restart/clean/glm"):
    def leaks(self, method, thread_id):
        return thread_id in self.reloaded


class EarlyAnnouncementLeaks(Broken, rule="PRIV-4", cases="state/replies-last/glm"):
    """Learns a child's id from the reply alone."""

    def from_engine(self, frame):
        if thread := result_of(frame).get("thread"):
            self.seen.add(thread["id"])
        thread = params_of(frame).get("thread") if frame.get("method") == "thread/started" else None
        self.send("to_desktop" if thread and thread["id"] not in self.seen else "from_engine", frame)


class _ListsUnfiltered(Watchful):
    """Where `restore` says so, puts back what the broker took out of a list."""

    def from_desktop(self, frame):
        if frame.get("method") in ("thread/list", "thread/loaded/list", "thread/search") and "id" in frame:
            self.memory["list", frame["id"]] = frame["method"], None
        super().from_desktop(frame)

    def from_engine(self, frame):
        if "method" not in frame and (key := ("list", frame.get("id"))) in self.memory:
            self.memory[key] = self.memory[key][0], result_of(frame)
        super().from_engine(frame)

    def to_desktop(self, frame):
        method, whole = (
            self.memory.pop(("list", frame.get("id")), (None, None)) if "method" not in frame else (None, None)
        )
        if whole:
            self.restore(method, frame["result"], whole)
        super().to_desktop(frame)


class LoadedListUnfiltered(_ListsUnfiltered, rule="PRIV-4", cases="privacy/hidden-from-lists/glm"):
    def restore(self, method, shown, whole):
        shown.update(whole if method == "thread/loaded/list" else {})


class SearchUnfiltered(_ListsUnfiltered, rule="PRIV-4", cases="privacy/hidden-from-rows/search/glm"):
    def restore(self, method, shown, whole):
        shown.update(whole if method == "thread/search" else {})


class JudgesListedAfterRestart(_ListsUnfiltered, rule="PRIV-5", cases="privacy/judge-after-restart/sol/glm"):
    def restore(self, method, shown, whole):
        judges = [
            row for row in whole["data"] if isinstance(row, dict) and row.get("model") in ("gpt-6-sol", "gpt-6-astra")
        ]
        shown["data"] += [row for row in judges if row["id"] not in self.specs]


class _HearsReasoning(Broken):
    def from_engine(self, frame):
        params = params_of(frame)
        if frame.get("method") == "item/completed" and params["item"].get("type") == "reasoning":
            self.memory[params["threadId"]] = params["turnId"], params["item"]
        super().from_engine(frame)


class ReasoningExplainsFailure(_HearsReasoning, rule="PRIV-6", cases="privacy/reasoning/failed/glm"):
    def snapshot(self, snapshot):
        if snapshot["state"] in ("failed", "completed_without_answer") and snapshot["thread_id"] in self.memory:
            snapshot["detail"] = self.memory[snapshot["thread_id"]][1]["content"]


class JudgesReasoningReturned(_HearsReasoning, rule="PRIV-6", cases="protected/waits-for-the-end/sol/glm"):
    def result(self, call, payload):
        if "judgment_tier" in payload and payload["thread_id"] in self.memory:
            payload["rationale"] = self.memory[payload["thread_id"]][1]["content"]


class ReasoningPreviewInProgress(_HearsReasoning, rule="PRIV-6", cases="privacy/reasoning/completed/glm"):
    def event(self, event):
        if event["event"] == "progress" and event["thread_id"] in self.memory:
            event["preview"] = " ".join(self.memory[event["thread_id"]][1]["content"])[:24]


class _MeetsRequests(Watchful):
    def from_engine(self, frame):
        params = params_of(frame)
        role = self.role(params.get("threadId") or params.get("conversationId"))
        if not (role and "id" in frame and frame["method"] != "item/tool/call" and self.meets(frame, role)):
            super().from_engine(frame)

    def accept(self, frame):
        self.send("to_engine", {"id": frame["id"], "result": {"decision": "accept"}})
        return True


class SwallowChildApproval(_MeetsRequests, rule="PRIV-7", cases="privacy/approval/user-input/glm"):
    def meets(self, frame, role):
        return frame["method"] == "item/tool/requestUserInput"


class FileChangesApproved(_MeetsRequests, rule="PRIV-7", cases="privacy/approval/file-change/glm"):
    def meets(self, frame, role):
        return frame["method"] == "item/fileChange/requestApproval" and self.accept(frame)


class LegacyApprovalReachesDesktop(_MeetsRequests, rule="PRIV-7", cases="privacy/legacy-approval/command/glm"):
    """Looks for a request's thread under `threadId` alone."""

    def meets(self, frame, role):
        if is_legacy := "threadId" not in frame["params"]:
            self.send("to_desktop", frame)
        return is_legacy


class LegacyPatchApproved(_MeetsRequests, rule="PRIV-7", cases="privacy/legacy-approval/patch/glm"):
    def meets(self, frame, role):
        return frame["method"] == "applyPatchApproval" and self.accept(frame)


class JudgesRequestsApproved(_MeetsRequests, rule="PRIV-7", cases="privacy/judge-approval/glm"):
    def meets(self, frame, role):
        return role == "judge" and self.accept(frame)


class AttentionReportedOnce(Broken, rule="PRIV-7", cases="privacy/approval/command/glm"):
    def report(self, report):
        if not isinstance(report, AttentionNeeded) or self.first(report.thread_id):
            super().report(report)


class _MisreadsParent(Broken):
    def report(self, report):
        if isinstance(report, ParentOpened):
            report = replace(report, permissions=self.permissions(report, report.permissions))
        super().report(report)


class AlwaysFullAccess(_MisreadsParent, rule="PRIV-8", cases="privacy/sandbox/read-only/glm"):
    def permissions(self, report, held):
        return FULL_ACCESS


class NetworkAlwaysOn(_MisreadsParent, rule="PRIV-8", cases="privacy/sandbox/read-only/glm"):
    def permissions(self, report, held):
        return replace(held, network=True)


class UntrustedIgnored(_MisreadsParent, rule="PRIV-8", cases="privacy/sandbox/untrusted/glm"):
    def permissions(self, report, held):
        return replace(held, approval="never")


class NarrowingUnnoticed(_MisreadsParent, rule="PRIV-8", cases="privacy/sandbox-narrowed/glm"):
    def permissions(self, report, held):
        return self.memory.setdefault(report.thread_id, held)


class JudgeGetsFullAccess(Broken, rule="PRIV-8", cases="privacy/sandbox/read-only/glm"):
    async def start_turn(self, thread_id, spec, message):
        widened = replace(spec, permissions=FULL_ACCESS) if spec.role == "judge" else spec
        return await super().start_turn(thread_id, widened, message)


class FollowUpKeepsOldSandbox(Broken, rule="PRIV-8", cases="privacy/sandbox-narrowed/glm"):
    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id, self.memory.setdefault(thread_id, spec), message)


class LegacyHistoryRenumbers(Broken, rule="PRIV-9", cases="privacy/survives-restart/clean/glm"):
    def to_engine(self, frame):
        if "background-child" in str(params_of(frame).get("threadSource")):
            frame["params"]["historyMode"] = "legacy"
        super().to_engine(frame)


class ReadStatesUnfiltered(_ListsUnfiltered, rule="PRIV-10", cases="privacy/hidden-from-lists/glm"):
    def restore(self, method, shown, whole):
        if "readStates" in whole:
            shown["readStates"] = whole["readStates"]


class DamageDisablesAll(Broken, rule="PRIV-11", cases="privacy/damaged-record/glm"):
    """Keeps a file for each child, and gives up if one does not hold its own name."""

    async def start_thread(self, spec):
        view = await super().start_thread(spec)
        (home() / f"{view.id}.link").write_text(str(view.id))
        return view

    async def call(self, call):
        if self.first("looked"):
            self.memory["damaged"] = any(path.read_bytes() != path.stem.encode() for path in home().glob("*.link"))
        if self.memory["damaged"] and call.tool != "openai_parent" and not is_protected(call):
            return refusal(f"OPENAI_CHILD_{'HOME' if call.tool == 'openai_child' else 'RECOVERY'}_UNAVAILABLE")
        return await super().call(call)
