"""The freedoms of the controls profile."""

from datetime import datetime, timedelta, timezone

from tests.bridges.bridge import Fair


class OtherControlResults(Fair):
    """Other choice ids, nulls left out or spelled out, whole percentages, local times and another error number."""

    def from_desktop(self, frame):
        if str(frame.get("method")).startswith("controls/"):
            self.memory["control", frame["id"]] = frame["method"]
            if choice := frame["params"].get("choiceId"):
                frame["params"]["choiceId"] = choice.replace("option/", "choice-")
        super().from_desktop(frame)

    def to_desktop(self, frame):
        method = "method" not in frame and self.memory.pop(("control", frame.get("id")), None)
        if method and "error" in frame:
            frame["error"] |= {"code": 400, "message": "No."}
        elif method:
            _reword(method.split("/")[1], frame["result"]["data"])
        super().to_desktop(frame)


def _reword(topic, data):
    if topic == "approvals":
        for choice in (choice for approval in data for choice in approval["choices"]):
            choice |= {"id": choice["id"].replace("choice-", "option/"), "label": "Choose", "tone": "neutral"}
    elif topic == "settings":
        for name in ("current", "next"):
            data[name] = data[name] and {key: value for key, value in data[name].items() if value is not None}
    elif topic == "compaction":
        data.setdefault("resolution", None)
    elif topic == "usage":
        context = data["context"] = {"usedTokens": None, "usedPercent": None} | data.get("context", {})
        context["usedPercent"] = context["usedPercent"] and round(context["usedPercent"])
        for window in (window for window in data["windows"] if "resetsAt" in window):
            local = datetime.fromisoformat(window["resetsAt"]).astimezone(timezone(timedelta(hours=8)))
            window["resetsAt"] = local.isoformat(timespec="milliseconds")


class OtherControlReads(Fair):
    """Reads the catalog in small pages, hidden models included."""

    def main(self, argv):
        self.has_controls = "controls" in argv
        return super().main(argv)

    def from_desktop(self, frame):
        # The broker's controls must hear of it, so no other filter may take it past them.
        if self.has_controls and frame.get("method") == "thread/unsubscribe":
            self.send("from_desktop", frame)
        else:
            super().from_desktop(frame)

    def to_engine(self, frame):
        if self.has_controls and frame.get("method") == "model/list":
            frame["params"] |= {"limit": 4, "includeHidden": True}
        super().to_engine(frame)
