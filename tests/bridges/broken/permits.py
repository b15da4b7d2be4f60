import json
import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from tests.bridges.bridge import Broken, argument, refusal
from tests.bridges.permitting import Permitting, edited
from tests.bridges.watchful import error_of


class _Broken(Permitting, Broken):
    pass


class EscalatedJudgeNeedsNoPermit(_Broken, rule="PERMIT-1", cases="permits/calls/judge"):
    def covers(self, parent, model, effort, task_name):
        return model == "gpt-6-astra" or super().covers(parent, model, effort, task_name)


class PermitHalvesCombine(_Broken, rule="PERMIT-1", cases="permits/calls/not-covered/halves-of-two"):
    """Keeps a set of models and a set of efforts."""

    def parse(self, data):
        entries = json.loads(data)["permits"]
        mixed = [{**one, "effort": other["effort"]} for one in entries for other in entries]
        return super().parse(json.dumps({"permits": mixed}).encode())


class PermitAsShellGlob(_Broken, rule="PERMIT-1", cases="permits/calls/not-covered/question-*"):
    def matches(self, name, pattern):
        return fnmatchcase(name, pattern)


class PermitCachedAcrossParents(_Broken, rule="PERMIT-1", cases="permits/calls/parent/glm"):
    def covers(self, parent, *work):
        if super().covers(parent, *work):
            self.seen.add(work)
        return work in self.seen


class PermitIgnoresTaskName(_Broken, rule="PERMIT-1", cases="permits/calls/task-name/longer"):
    def parse(self, data):
        return super().parse(edited(data, lambda entry: entry.pop("task_name", None)))


class ExpiryIgnoresOffset(_Broken, rule="PERMIT-1", cases="permits/calls/expired/east"):
    def parse(self, data):
        def as_utc(entry):
            if "expires_at" in entry:
                entry["expires_at"] = datetime.fromisoformat(entry["expires_at"]).replace(tzinfo=UTC).isoformat()

        return super().parse(edited(data, as_utc))


class ThreadBeforePermit(_Broken, rule="PERMIT-1", cases="permits/calls/not-covered/none"):
    """Checks only when it is about to send."""

    def check(self, parent, model, effort, task_name):
        if not self.first(parent, task_name):
            super().check(parent, model, effort, task_name)


class FollowUpNeedsNoPermit(_Broken, rule="PERMIT-2", cases="permits/calls/follow-up/revoked"):
    def check(self, *work):
        if work not in self.seen:
            super().check(*work)
        self.seen.add(work)


class AnswerNeedsNoPermit(_Broken, rule="PERMIT-2", cases="permits/calls/answer"):
    async def call(self, call):
        self.memory[call.thread_id] = argument(call, "reply_to")
        return await super().call(call)

    def check(self, parent, *work):
        if not self.memory[parent]:
            super().check(parent, *work)

    def may_run_on(self, session):
        """It polls too slowly to win the race with the answer."""
        return session.question is not None or super().may_run_on(session)


class DenialRemembered(_Broken, rule="PERMIT-3", cases="permits/calls/granted-later"):
    def covers(self, *work):
        if not super().covers(*work):
            self.seen.add(work)
        return work not in self.seen


class FirstMatchingPermitDecides(_Broken, rule="PERMIT-3", cases="permits/calls/not-yet-expired/west"):
    def parse(self, data):
        return {parent: permits[:1] for parent, permits in super().parse(data).items()}


class StopNeedsPermit(_Broken, rule="PERMIT-3", cases="permits/calls/control/stop"):
    async def call(self, call):
        if argument(call, "action") != "stop":
            return await super().call(call)
        self.permits.refresh()
        if not self.covers(call.thread_id, "gpt-5.6-luna", "high", ""):
            return refusal("OPENAI_CHILD_AUTHORIZATION_DENIED")
        return await super().call(call)


class RevocationSparesJudges(_Broken, rule="PERMIT-4", cases="permits/running/judge/sol"):
    def may_run_on(self, session):
        return session.role == "judge" or super().may_run_on(session)


class RevocationSparesAsker(_Broken, rule="PERMIT-4", cases="permits/running/asker"):
    def may_run_on(self, session):
        return getattr(session, "question", None) is not None or super().may_run_on(session)


class ExpiryOnlyOnCalls(_Broken, rule="PERMIT-4", cases="permits/running/expires/child"):
    def may_run_on(self, session):
        groups = self.parse(self.permits.file.read_bytes()).get(session.parent.id, ())
        return any(permit.expires_at < math.inf for permit in groups) or super().may_run_on(session)


class RevocationStopsSiblings(_Broken, rule="PERMIT-5", cases="permits/running/only-those-uncovered"):
    def may_run_on(self, session):
        return all(map(super().may_run_on, session.parent.busy_sessions))


class ExpiryTimerOverflows(_Broken, rule="PERMIT-5", cases="permits/running/still-covered/ends-far-off"):
    def may_run_on(self, session):
        groups = self.parse(self.permits.file.read_bytes()).get(session.parent.id, ())
        return not any(2**31 < (permit.expires_at - time.time()) * 1000 < math.inf for permit in groups)


class KeepsLastGoodPermits(_Broken, rule="PERMIT-6", cases="permits/file/malformed"):
    def parse(self, data):
        with suppress(ValueError):
            self.memory = super().parse(data)
        return self.memory


class AnyPermitFormat(_Broken, rule="PERMIT-6", cases="permits/file/malformed"):
    def parse(self, data):
        return super().parse(data.replace(b'"format": 2', b'"format": 1'))


class MissingFileAllowsAll(_Broken, rule="PERMIT-6", cases="permits/file/gone/missing"):
    def check(self, *work):
        if self.permits.file.exists():
            super().check(*work)


class UnreadableFileAsDenial(Broken, rule="PERMIT-6", cases="permits/file/gone/unreadable"):
    async def call(self, call):
        result = await super().call(call)
        return refusal("OPENAI_CHILD_AUTHORIZATION_DENIED") if "AUTHORIZATION" in error_of(result) else result


class PermitFollowsUpgrade(_Broken, rule="PERMIT-7", cases="permits/calls/new-model/successor"):
    """Reads the catalog before each call, and takes a model's permit for its upgrade's."""

    async def call(self, call):
        catalog = await self.host._relay.request("model/list", {})
        self.memory = {row["id"]: row.get("upgrade") for row in catalog["data"]}
        return await super().call(call)

    def matches(self, name, pattern):
        return self.memory.get(pattern) == name or super().matches(name, pattern)


class PermitFileWithBomRefused(_Broken, rule="PERMIT-8"):
    def parse(self, data):
        json.loads(data.decode())
        return super().parse(data)
