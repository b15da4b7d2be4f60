from tests.bridges.bridge import Broken
from tests.bridges.summarising import PREFIX, finished, is_summary, item_of, stream, summary_of, turns_of
from tests.bridges.watchful import KnowsDeepseek, Watchful, params_of


class _Copies(Watchful):
    """Also makes a summary of each item that `copies` picks, under the name and with the words that it gives."""

    def from_engine(self, frame):
        super().from_engine(frame)
        if copy := self.copies(frame):
            for one in stream(frame, *copy):
                self.send("to_desktop", one)


class NoSummariesForDeepseek(KnowsDeepseek, rule="SUM-1", cases="summaries/stream/commentary"):
    def to_desktop(self, frame):
        if not (is_summary(frame) and params_of(frame)["threadId"] in self.deepseek):
            super().to_desktop(frame)


class SummariesOnlyAtTurnEnd(Broken, rule="SUM-1", cases="summaries/stream/text/chinese"):
    def to_desktop(self, frame):
        thread = params_of(frame).get("threadId")
        if is_summary(frame):
            self.memory.setdefault(thread, []).append(frame)
            return
        for held in self.memory.pop(thread, ()) if frame.get("method") == "turn/completed" else ():
            super().to_desktop(held)
        super().to_desktop(frame)


class SummaryOncePerMessageId(Broken, rule="SUM-1", cases="summaries/stream/several"):
    """Forgets that an id may come again in another turn."""

    def to_desktop(self, frame):
        params = params_of(frame)
        name = params.get("itemId") or item_of(frame).get("id")
        if not is_summary(frame) or self.first(params["threadId"], name, frame["method"]):
            super().to_desktop(frame)


class SummaryTrimmed(Broken, rule="SUM-2", cases="summaries/stream/text/outer-space"):
    def to_desktop(self, frame):
        if is_summary(frame) and (item := finished(frame, "reasoning")):
            item["summary"] = [item["summary"][0].strip()]
        super().to_desktop(frame)


class ReasoningAsSummary(_Copies, rule="SUM-2", cases="summaries/stream/reasoning"):
    def copies(self, frame):
        item = finished(frame, "reasoning")
        return item and (item["id"], item["content"][0])


class ReasoningInsideSummary(Broken, rule="SUM-2", cases="summaries/stream/reasoning"):
    def to_desktop(self, frame):
        if item := finished(frame, "reasoning"):
            thread = params_of(frame)["threadId"]
            item["content"] = self.memory.get(thread, []) if is_summary(frame) else item["content"]
            self.memory[thread] = item["content"]
        super().to_desktop(frame)


class PhaselessAnswerCopied(_Copies, rule="SUM-3", cases="summaries/stream/turn-ends/no-answer"):
    def copies(self, frame):
        item = finished(frame, "agentMessage")
        return item and item["phase"] is None and (item["id"], item["text"])


class FinalCopiedInHistory(Broken, rule="SUM-3", cases="summaries/threads/history/turns"):
    def to_desktop(self, frame):
        for turn in turns_of(frame):
            finals = [item for item in turn["items"] if item.get("phase") == "final_answer"]
            turn["items"] += [summary_of(item["id"], item["text"]) for item in finals]
        super().to_desktop(frame)


class SummaryOpenAfterInterrupt(Broken, rule="SUM-4", cases="summaries/stream/turn-ends/interrupted"):
    def from_desktop(self, frame):
        if frame.get("method") == "turn/interrupt":
            self.seen.add(params_of(frame)["turnId"])
        super().from_desktop(frame)

    def to_desktop(self, frame):
        if not (is_summary(frame) and params_of(frame)["turnId"] in self.seen):
            super().to_desktop(frame)


class SummaryWithoutPart(Broken, rule="SUM-4", cases="summaries/stream/commentary"):
    def to_desktop(self, frame):
        if not (is_summary(frame) and frame["method"].endswith("PartAdded")):
            super().to_desktop(frame)


class SummaryCompletedTwice(Broken, rule="SUM-4", cases="summaries/stream/text/chinese"):
    def to_desktop(self, frame):
        for _ in range(2 if is_summary(frame) and frame["method"] == "item/completed" else 1):
            super().to_desktop(frame)


class NativeThreadSummarised(_Copies, rule="SUM-5", cases="summaries/threads/native"):
    def copies(self, frame):
        item, thread = finished(frame, "agentMessage"), params_of(frame).get("threadId")
        return item and item["phase"] == "commentary" and thread not in self.parents and (item["id"], item["text"])


class JudgeSummarised(_Copies, rule="SUM-5", cases="summaries/threads/judge"):
    def copies(self, frame):
        item, role = finished(frame, "agentMessage"), self.role(params_of(frame).get("threadId"))
        return item and item["phase"] == "commentary" and role == "judge" and (item["id"], item["text"])


class SecondModelSummarises(Watchful, rule="SUM-6", cases="summaries/stream/commentary"):
    def to_desktop(self, frame):
        if is_summary(frame) and frame["method"] == "item/started":
            self.spawn(self.host.start_thread(self.child_spec(params_of(frame)["threadId"])))
        super().to_desktop(frame)


class SummaryInjected(Broken, rule="SUM-6", cases="summaries/stream/commentary"):
    """So that the engine's history has it."""

    def to_desktop(self, frame):
        if is_summary(frame) and "delta" in (params := params_of(frame)):
            self.spawn(self.host.deliver(params["threadId"], PREFIX + params["delta"]))
        super().to_desktop(frame)
