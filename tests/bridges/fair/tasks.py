"""The freedoms of the tasks profile."""

from tests.bridges.bridge import Fair
from tests.bridges.conducting import module
from tests.bridges.watchful import params_of, result_of


class OtherTaskHabits(Fair):
    """Other ids, numbers and folders; turn/steer; a resume after an unsubscribe; a queue even for an idle task."""

    def main(self, argv):
        if "tasks" in argv:
            history, numbered = module("history"), module("history")._round
            history._round = lambda turn, start: numbered(turn, start + 100)
            module("creation").new_id = module("messages").new_id = lambda kind: module("records").new_id("任务")
            module("workspace")._OWN_FOLDER = "other trees"
            module("thread").TaskThread.has_work = True
        return super().main(argv)

    def from_desktop(self, frame):
        thread = {"threadId": params_of(frame).get("threadId")}
        if frame.get("method") == "thread/unsubscribe" and ("task", thread["threadId"]) in self.seen:
            self.send("to_engine", frame)
            self.send("to_engine", {"id": "again", "method": "thread/resume", "params": thread})
        else:
            super().from_desktop(frame)

    def result(self, call, payload):
        self.seen.add(("task", payload.get("sessionId")))
        super().result(call, payload)

    def from_engine(self, frame):
        params = params_of(frame)
        if frame.get("method") in ("turn/started", "turn/completed") and "turn" in params:
            running = params["turn"].get("id") if frame["method"] == "turn/started" else None
            self.memory["open turn", params.get("threadId")] = running
        if frame.get("id") == "again":
            return
        if "steered" in self.seen and list(result_of(frame)) == ["turnId"]:
            frame["result"] = {"turn": {"id": frame["result"]["turnId"]}}
        super().from_engine(frame)

    def to_engine(self, frame):
        params = params_of(frame)
        running = self.memory.get(("open turn", params.get("threadId")))
        if frame.get("method") == "turn/start" and running and "[Message 任务" in str(params.get("input")):
            self.seen.add("steered")
            steer = {"threadId": params["threadId"], "expectedTurnId": running, "input": params["input"]}
            frame = {**frame, "method": "turn/steer", "params": steer}
        super().to_engine(frame)
