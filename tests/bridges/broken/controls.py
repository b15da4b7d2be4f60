"""Bridges that get the controls wrong, as filters on the broker's pipes."""

from tests.bridges.bridge import Broken

MODELS, READ, UPDATE = "controls/models/list", "controls/settings/read", "controls/settings/update"
LIST, RESOLVE, USAGE = "controls/approvals/list", "controls/approvals/resolve", "controls/usage/read"
START, ATTEMPT = "controls/compaction/start", "controls/compaction/read"
WRITE, COMPACT = "thread/settings/update", "thread/compact/start"


class _Controls(Broken):
    """Each hook changes a value in place."""

    def asked(self, method, params):
        """A control's parameters, before the broker sees them."""

    def shown(self, method, params, result):
        """A control's result."""

    def refused(self, method, params, code):
        """Gives a result to show in place of the error, or None."""

    def sent(self, method, params):
        """A request to the engine."""

    def heard(self, method, params, reply):
        """The engine's whole reply, before the broker sees it."""

    def notified(self, method, params):
        """A notification or request of the engine's, which has not yet reached the broker."""

    def from_desktop(self, frame):
        if str(frame.get("method")).startswith("controls/"):
            self.asked(frame["method"], frame["params"])
            self.memory["desktop", frame["id"]] = frame["method"], frame["params"]
        super().from_desktop(frame)

    def to_desktop(self, frame):
        if "method" not in frame and (control := self.memory.pop(("desktop", frame.get("id")), None)):
            if "result" in frame:
                self.shown(*control, frame["result"])
            elif result := self.refused(*control, frame["error"]["data"]["code"]):
                frame = {"id": frame["id"], "result": result}
        super().to_desktop(frame)

    def to_engine(self, frame):
        if "method" in frame and "id" in frame:
            self.sent(frame["method"], frame["params"])
            self.memory["engine", frame["id"]] = frame["method"], frame["params"]
        super().to_engine(frame)

    def from_engine(self, frame):
        if str(frame.get("id")).startswith("filter-"):
            return
        if "method" in frame:
            self.notified(frame["method"], frame["params"])
        elif request := self.memory.pop(("engine", frame.get("id")), None):
            self.heard(*request, frame)
        super().from_engine(frame)

    def ask_engine(self, method, **params):
        self.memory["own"] = self.memory.get("own", 0) + 1
        self.send("to_engine", {"id": f"filter-{self.memory['own']}", "method": method, "params": params})


def whole(data):
    return {"data": data, "degradations": []}


def succeed(reply, result):
    del reply["error"]
    reply["result"] = result


def is_decision(frame):
    return "method" not in frame and "decision" in frame.get("result", {})


class UsageLeftToEngine(_Controls, rule="CTRL-1"):
    def from_desktop(self, frame):
        self.send("to_engine" if frame.get("method") == USAGE else "from_desktop", frame)


class ResultWithoutDegradations(_Controls, rule="CTRL-1"):
    def shown(self, method, params, result):
        if method == LIST:
            del result["degradations"]


class UnknownSettingIgnored(_Controls, rule="CTRL-2"):
    def asked(self, method, params):
        params.pop("effort", None)


class ChildToldFromUnknown(_Controls, rule="CTRL-3"):
    def result(self, call, payload):
        self.seen.add(payload.get("thread_id"))

    def refused(self, method, params, code):
        return whole([]) if method == LIST and params["threadId"] in self.seen else None


class ChildCompacted(_Controls, rule="CTRL-3"):
    """Sends the compaction, and then finds that the thread is not the desktop's."""

    def asked(self, method, params):
        if method == START:
            self.ask_engine(COMPACT, threadId=params["threadId"])


class HiddenModelListed(_Controls, rule="CTRL-4"):
    def heard(self, method, params, reply):
        for row in reply.get("result", {}).get("data", ()) if method == "model/list" else ():
            row["hidden"] = False


class UnfamiliarEffortDropped(_Controls, rule="CTRL-4"):
    def shown(self, method, params, result):
        familiar = ("low", "medium", "high", "xhigh", "max", "ultra")
        for model in result["data"] if method == MODELS else ():
            model["supportedReasoningEfforts"] = [e for e in model["supportedReasoningEfforts"] if e in familiar]


class CatalogCached(_Controls, rule="CTRL-4"):
    def shown(self, method, params, result):
        if method == MODELS:
            result.update(self.memory.setdefault("catalog", result))


class OnlyFirstPage(_Controls, rule="CTRL-5"):
    def heard(self, method, params, reply):
        if method == "model/list" and "result" in reply:
            reply["result"]["nextCursor"] = None


class UnreadableCatalogAsEmpty(_Controls, rule="CTRL-5"):
    def heard(self, method, params, reply):
        if method == "model/list" and "error" in reply and not params:
            succeed(reply, {"data": []})


class EffortOfAnyModel(_Controls, rule="CTRL-6", cases="controls/catalog/not-offered"):
    def heard(self, method, params, reply):
        for row in reply["result"]["data"] if method == "model/list" else ():
            row["supportedReasoningEfforts"] = reply["result"]["data"][0]["supportedReasoningEfforts"]


class ChoiceFromStaleCatalog(_Controls, rule="CTRL-6", cases="controls/catalog/changing"):
    def asked(self, method, params):
        self.memory["updating"] = method == UPDATE

    def heard(self, method, params, reply):
        if method == "model/list" and reply.get("result", {}).get("data"):
            self.memory.setdefault("rows", []).extend(reply["result"]["data"])
        elif method == "model/list" and "error" in reply and self.memory["updating"]:
            succeed(reply, {"data": self.memory["rows"]})


class UnmarkedProfileAllowed(_Controls, rule="CTRL-7", cases="controls/catalog/restricted"):
    def heard(self, method, params, reply):
        for row in reply.get("result", {}).get("data", ()) if method == "permissionProfile/list" else ():
            row.setdefault("allowed", True)


class EmptyRequirementAllowsAll(_Controls, rule="CTRL-7", cases="controls/catalog/restricted"):
    def heard(self, method, params, reply):
        if method == "configRequirements/read" and (lists := reply.get("result", {}).get("requirements")):
            lists.update({key: allowed or None for key, allowed in lists.items()})


class UnreadableRequirementsAllowAll(_Controls, rule="CTRL-7", cases="controls/catalog/restricted"):
    def heard(self, method, params, reply):
        if method == "configRequirements/read" and "error" in reply:
            succeed(reply, {"requirements": None})


class OmittedTierSentAsNull(_Controls, rule="CTRL-8"):
    def sent(self, method, params):
        if method == WRITE:
            params.setdefault("serviceTier", None)


class ModelChangeInterrupts(_Controls, rule="CTRL-8"):
    def sent(self, method, params):
        if method == WRITE and "model" in params:
            self.ask_engine("turn/interrupt", threadId=params["threadId"], turnId="")


class CurrentEffortFollowsNext(_Controls, rule="CTRL-9", cases="controls/settings/*"):
    def shown(self, method, params, result):
        if method == READ and result["data"]["current"]:
            result["data"]["current"]["reasoningEffort"] = result["data"]["next"]["reasoningEffort"]


class RerouteIgnored(_Controls, rule="CTRL-9", cases="controls/settings/*"):
    def from_engine(self, frame):
        self.send("to_desktop" if frame.get("method") == "model/rerouted" else "from_engine", frame)


class DraftEchoed(_Controls, rule="CTRL-10", cases="controls/settings/re*"):
    def shown(self, method, params, result):
        if method == UPDATE and "reasoningEffort" in result["data"]["notApplied"]:
            result["data"]["notApplied"].remove("reasoningEffort")
            result["data"]["next"]["reasoningEffort"] = params["reasoningEffort"]


class MismatchNotNamed(_Controls, rule="CTRL-10", cases="controls/settings/re*"):
    def shown(self, method, params, result):
        if method == UPDATE and result["data"]["notApplied"] == ["approvalPolicy"]:
            result["data"]["notApplied"] = []


class RefusedUpdateAsResult(_Controls, rule="CTRL-10", cases="controls/settings/re*"):
    def refused(self, method, params, code):
        if code != "FEATURE_UNAVAILABLE":
            return None
        return whole({"threadId": params["threadId"], "current": None, "next": {}, "notApplied": []})


class AnnouncementNotAwaited(_Controls, rule="CTRL-10", cases="controls/settings/announced-late"):
    def main(self, argv):
        from bridgespec_broker.profiles.controls.contract import TABLES

        TABLES["announcement_seconds"] = 0
        return super().main(argv)


class FallbackChoices(_Controls, rule="CTRL-11", cases="controls/approvals/*"):
    def shown(self, method, params, result):
        for approval in result["data"] if method == LIST else ():
            approval["choices"] = approval["choices"] or [{"id": "accept", "label": "Allow", "tone": "primary"}]


class OptionlessApprovalHidden(_Controls, rule="CTRL-11", cases="controls/approvals/*"):
    def shown(self, method, params, result):
        if method == LIST:
            result["data"] = [approval for approval in result["data"] if approval["choices"]]


class SecretFlagLost(_Controls, rule="CTRL-11", cases="controls/approvals/*"):
    def shown(self, method, params, result):
        for approval in result["data"] if method == LIST else ():
            for question in approval.get("questions", ()):
                question["isSecret"] = False


class StructuredDecisionFlattened(_Controls, rule="CTRL-12"):
    def to_engine(self, frame):
        if is_decision(frame) and isinstance(frame["result"]["decision"], dict):
            frame["result"]["decision"] = "accept"
        super().to_engine(frame)


class UnofferedDecisionSent(_Controls, rule="CTRL-12", cases="controls/approvals/not-offered/wider"):
    """Takes any decision that the engine's schema has."""

    def asked(self, method, params):
        if method == RESOLVE and params["choiceId"] == "acceptForSession":
            params["choiceId"], self.memory["decision"] = "choice-1", params["choiceId"]

    def to_engine(self, frame):
        if is_decision(frame) and "decision" in self.memory:
            frame["result"]["decision"] = self.memory.pop("decision")
        super().to_engine(frame)


class DecisionNeverSent(_Controls, rule="CTRL-12", cases="controls/approvals/chosen"):
    def to_engine(self, frame):
        if not (is_decision(frame) and frame["result"]["decision"] == "askMeTomorrow"):
            super().to_engine(frame)


class LateDirectAnswerPassed(_Controls, rule="CTRL-13", cases="controls/approvals/*"):
    def to_engine(self, frame):
        if is_decision(frame):
            self.seen.add(frame["id"])
        super().to_engine(frame)

    def from_desktop(self, frame):
        self.send("to_engine" if is_decision(frame) and frame["id"] in self.seen else "from_desktop", frame)


class ApprovalIdsCountFromZero(_Controls, rule="CTRL-13", cases="controls/calls/restart"):
    def shown(self, method, params, result):
        names = self.memory.setdefault("names", [])
        for approval in result["data"] if method in (LIST, RESOLVE) else ():
            names += [approval["id"]] if approval["id"] not in names else []
            approval["id"] = str(names.index(approval["id"]))

    def asked(self, method, params):
        if method == RESOLVE:
            params["approvalId"] = self.memory["names"][int(params["approvalId"])]


class ForeignAnswerIgnored(_Controls, rule="CTRL-14"):
    def asked(self, method, params):
        params.get("answers", {}).pop("extra", None)


class AnswersTrimmed(_Controls, rule="CTRL-14"):
    def asked(self, method, params):
        for answers in params.get("answers", {}).values():
            answers[:] = [answer.strip() for answer in answers]


class SkipSendsDraft(_Controls, rule="CTRL-14"):
    def asked(self, method, params):
        if params.get("choiceId") == "skip" and params.get("answers"):
            params["choiceId"] = "submit"


class CompactsStartingTurn(_Controls, rule="CTRL-15"):
    """Takes a thread for idle until `turn/started`."""

    def main(self, argv):
        from bridgespec_broker.profiles.controls.threads import Thread

        Thread.busy = property(lambda thread: thread.current is not None)
        return super().main(argv)


class KeyForgottenWhenSettled(_Controls, rule="CTRL-15"):
    def notified(self, method, params):
        if method == "turn/completed":
            self.memory[params["threadId"]] = self.memory.get(params["threadId"], "") + "+"

    def asked(self, method, params):
        if method == START and len(params["idempotencyKey"]) < 100:
            params["idempotencyKey"] += self.memory.get(params["threadId"], "")

    def shown(self, method, params, result):
        if method in (START, ATTEMPT) and "idempotencyKey" in result["data"]:
            result["data"]["idempotencyKey"] = result["data"]["idempotencyKey"].rstrip("+")


class AcceptedAsCompleted(_Controls, rule="CTRL-16", cases="controls/compaction/*"):
    def shown(self, method, params, result):
        if method == START:
            result["data"]["resolution"] = "succeeded"


class TurnEndAsCompaction(_Controls, rule="CTRL-16", cases="controls/compaction/*"):
    def notified(self, method, params):
        if method == "turn/completed" and params["turn"]["status"] == "completed":
            self.seen.add(params["turn"]["id"])

    def shown(self, method, params, result):
        if method == ATTEMPT and result["data"].get("turnId") in self.seen:
            result["data"]["resolution"] = "succeeded"


class FailedCompactionStaysPending(_Controls, rule="CTRL-16", cases="controls/compaction/*"):
    def shown(self, method, params, result):
        if method == ATTEMPT and result["data"].get("resolution") == "failed":
            result["data"]["resolution"] = "pending"


class UnknownContextAsZero(_Controls, rule="CTRL-17"):
    def shown(self, method, params, result):
        if method == USAGE and "context" in result["data"]:
            result["data"]["context"].setdefault("usedPercent", 0)


class AnotherThreadsContext(_Controls, rule="CTRL-17"):
    def shown(self, method, params, result):
        if method == USAGE and params and (context := result["data"].get("context") or self.memory.get("context")):
            result["data"]["context"] = self.memory["context"] = context


class UnknownQuotaAsAvailable(_Controls, rule="CTRL-18"):
    def shown(self, method, params, result):
        if method == USAGE and result["data"]["quota"] == "unknown" and not result["degradations"]:
            result["data"]["quota"] = "available"


class StaleQuota(_Controls, rule="CTRL-18"):
    def heard(self, method, params, reply):
        if method == "account/rateLimits/read" and "result" in reply:
            self.memory["limits"] = reply["result"]
        elif method == "account/rateLimits/read" and "limits" in self.memory:
            succeed(reply, self.memory["limits"])


class NoCreditsAsExhausted(_Controls, rule="CTRL-18"):
    def shown(self, method, params, result):
        if method == USAGE and any(not entry["hasCredits"] for entry in result["data"].get("credits", ())):
            result["data"]["quota"] = "exhausted"


class FrozenApprovalsLookEmpty(_Controls, rule="CTRL-19"):
    def refused(self, method, params, code):
        return whole([]) if method == LIST and code == "CONTROLS_FROZEN" else None


class FreezeIgnored(_Controls, rule="CTRL-19"):
    def main(self, argv):
        return super().main([word for word in argv if word != "--frozen"])


class FrozenProbe(_Controls, rule="CTRL-20"):
    """Refuses, and then looks whether the engine would have answered."""

    def refused(self, method, params, code):
        if method == USAGE and code == "CONTROLS_FROZEN":
            self.ask_engine("account/rateLimits/read")


class FrozenAfterSaving(_Controls, rule="CTRL-20"):
    def asked(self, method, params):
        if method == UPDATE and "model" in params:
            self.ask_engine(WRITE, **params)
