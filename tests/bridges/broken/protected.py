import asyncio
from contextlib import suppress

from msgspec.structs import replace

import bridgespec_spec
from bridgespec_broker import offers
from bridgespec_broker.parent import wrap
from bridgespec_broker.port import HostError, MessageCompleted, ToolResult, TurnEnded, TurnView
from tests.bridges.bridge import Broken, again, argument, refusal
from tests.bridges.watchful import Watchful, error_of, is_protected, params_of

SOL, ASTRA = "gpt6_sol_high_protected_judgment", "gpt6_astra_high_protected_judgment"


def extra_keys(call):
    return call.arguments.keys() - set(bridgespec_spec.protected_fields()) if is_protected(call) else set()


def role_of(call):
    return bridgespec_spec.protected_roles().get(call.arguments["agent_type"]) if is_protected(call) else None


class NullKeyTolerated(Broken, rule="PROT-1", cases="protected/extra-key/sol-wait-null/glm"):
    def arguments(self, call, arguments):
        for key in extra_keys(call):
            if arguments[key] is None:
                del arguments[key]


class AstraToleratesWait(Broken, rule="PROT-1", cases="protected/extra-key/astra-wait/glm"):
    def arguments(self, call, arguments):
        if arguments.get("agent_type") == ASTRA:
            arguments.pop("wait_ms", None)


class OnlyKnownKeysForbidden(Broken, rule="PROT-1", cases="protected/extra-key/sol-fork/glm"):
    def arguments(self, call, arguments):
        for key in extra_keys(call) - {"thread_id", "reply_to", "wait_ms"}:
            del arguments[key]


class IdentityCheckedFirst(Broken, rule="PROT-1", cases="protected/extra-key-before-identity/sol/glm"):
    def result(self, call, payload):
        if extra_keys(call) and argument(call, "model") != role_of(call).model:
            payload["error"] = "OPENAI_CHILD_PROTECTED_IDENTITY_INVALID"


class EffortIgnoresCase(Broken, rule="PROT-2", cases="protected/wrong-identity/sol-capital/glm"):
    def arguments(self, call, arguments):
        if is_protected(call) and str(arguments.get("reasoning_effort")).lower() == "high":
            arguments["reasoning_effort"] = "high"


class HigherEffortAccepted(Broken, rule="PROT-2", cases="protected/wrong-identity/sol-higher/glm"):
    def arguments(self, call, arguments):
        if arguments.get("agent_type") == SOL and arguments.get("reasoning_effort") == "xhigh":
            arguments["reasoning_effort"] = "high"


class AstraRoleTakesSol(Broken, rule="PROT-2", cases="protected/wrong-identity/astra-other-tier/glm"):
    def arguments(self, call, arguments):
        if (arguments.get("agent_type"), arguments.get("model")) == (ASTRA, "gpt-6-sol"):
            arguments["agent_type"] = SOL


class ModelMatchedByPrefix(Broken, rule="PROT-2", cases="protected/wrong-identity/sol-longer/glm"):
    def arguments(self, call, arguments):
        if (role := role_of(call)) and str(arguments.get("model")).startswith(role.model):
            arguments["model"] = role.model


class EchoesExtraKey(Broken, rule="PROT-3", cases="protected/extra-key/sol-invented/glm"):
    def result(self, call, payload):
        if keys := extra_keys(call):
            payload["message"] = f"Remove {', '.join(keys)}."


class EchoesWrongModel(Broken, rule="PROT-3", cases="protected/wrong-identity/sol-ordinary-model/glm"):
    def result(self, call, payload):
        if payload.get("error") == "OPENAI_CHILD_PROTECTED_IDENTITY_INVALID":
            payload["got"] = argument(call, "model")


class EchoesTaskName(Broken, rule="PROT-3", cases="protected/extra-key/sol-wait/glm"):
    def result(self, call, payload):
        if "required_fields" in payload:
            payload["message"] = f"The task {argument(call, 'task_name')} was not started."


class IdentityRefusalLacksHelp(Broken, rule="PROT-3", cases="protected/wrong-identity/astra-ordinary-model/glm"):
    def result(self, call, payload):
        if payload.get("error") == "OPENAI_CHILD_PROTECTED_IDENTITY_INVALID" and argument(call, "agent_type") == ASTRA:
            del payload["child_created"]


class HelpListsFourFields(Broken, rule="PROT-3", cases="protected/extra-key/sol-wait/glm"):
    def result(self, call, payload):
        if "required_fields" in payload:
            payload["required_fields"].remove("task_name")


class JudgeStartedBeforeIdentityCheck(Watchful, rule="PROT-4", cases="protected/wrong-identity/sol-ordinary-model/glm"):
    async def call(self, call):
        result = await super().call(call)
        if error_of(result) == "PROTECTED_IDENTITY_INVALID":
            spec = self.child_spec(call.thread_id, call.arguments["model"], call.arguments["reasoning_effort"])
            await self.host.release_thread((await self.host.start_thread(replace(spec, role="judge"))).id)
        return result


class RefusedJudgmentRunsLater(Broken, rule="PROT-4", cases="protected/extra-key/sol-wait/glm"):
    async def call(self, call):
        if keys := extra_keys(call):
            self.spawn(self.core.call(again(call, *keys)), after=0.02)
        return await super().call(call)


class RefusalBarsCorrection(Broken, rule="PROT-5", cases="protected/correction/sol/glm"):
    async def call(self, call):
        if is_protected(call) and call.thread_id in self.memory:
            return self.memory[call.thread_id]
        result = await super().call(call)
        if error_of(result) == "PROTECTED_IDENTITY_INVALID":
            self.memory[call.thread_id] = result
        return result


class JudgeNeedsSlot(Watchful, rule="PROT-5", cases="protected/when-full/glm"):
    async def call(self, call):
        if is_protected(call) and len(self.working(call.thread_id)) >= 10:
            return refusal("OPENAI_CHILD_PARENT_SLOTS_FULL")
        return await super().call(call)


class JudgeThreadReused(Broken, rule="PROT-6", cases="protected/fresh-each-time/sol/glm"):
    """The broker is told of a new thread each time, under an id that only it knows."""

    async def start_thread(self, spec):
        if spec.role != "judge":
            return await super().start_thread(spec)
        key = spec.parent_id, spec.model
        if key not in self.memory:
            self.memory[key] = await super().start_thread(spec)
            return self.memory[key]
        self.seen.add(self.memory[key].id)
        return replace(self.memory[key], id=f"{self.memory[key].id}+")

    async def release_thread(self, thread_id):
        pass

    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id.rstrip("+"), spec, message)

    async def read_thread(self, thread_id, with_turns):
        return replace(await super().read_thread(thread_id.rstrip("+"), with_turns), id=thread_id)

    def report(self, report):
        super().report(replace(report, thread_id=f"{report.thread_id}+") if report.thread_id in self.seen else report)

    def result(self, call, payload):
        if "judgment_tier" in payload:
            payload["thread_id"] = payload["thread_id"].rstrip("+")


class JudgeGetsParentTool(Broken, rule="PROT-6", cases="protected/fresh-each-time/sol/glm"):
    async def start_thread(self, spec):
        return await super().start_thread(replace(spec, tools=(offers.tool("openai_parent"),)))


class JudgeGetsCutMessage(Broken, rule="PROT-6", cases="protected/longest-message/glm"):
    async def start_turn(self, thread_id, spec, message):
        return await super().start_turn(thread_id, spec, message[:65_536] if spec.role == "judge" else message)


class AstraTurnRunsAtMedium(Broken, rule="PROT-6", cases="protected/fresh-each-time/astra/glm"):
    async def start_turn(self, thread_id, spec, message):
        lowered = (spec.role, spec.model) == ("judge", "gpt-6-astra")
        return await super().start_turn(thread_id, replace(spec, effort="medium") if lowered else spec, message)


class EphemeralJudge(Broken, rule="PROT-6", cases="protected/fresh-each-time/sol/glm"):
    def to_engine(self, frame):
        if "protected" in str(params_of(frame).get("threadSource")):
            frame["params"]["ephemeral"] = True
        super().to_engine(frame)


class _HearsJudges(Watchful):
    def report(self, report):
        if isinstance(report, MessageCompleted) and self.role(report.thread_id) == "judge":
            self.memory.setdefault(report.thread_id, []).append(report.message)
        super().report(report)


class FirstMessageAsVerdict(_HearsJudges, rule="PROT-7", cases="protected/waits-for-the-end/sol/glm"):
    def result(self, call, payload):
        if "judgment_tier" in payload:
            first = self.memory[payload["thread_id"]][0]
            payload.update(final_message_id=first.id, final_text=first.text)


class _TakesAsCompleted(Watchful):
    async def read_thread(self, thread_id, with_turns):
        view = await super().read_thread(thread_id, with_turns)
        return replace(view, turns=(self.memory[thread_id],)) if thread_id in self.memory else view

    def complete(self, thread_id, turn_id, message):
        self.memory[thread_id] = TurnView(turn_id, "completed", (message,))
        return TurnEnded(thread_id, self.memory[thread_id])


class VerdictBeforeTurnEnds(_TakesAsCompleted, rule="PROT-7", cases="protected/no-verdict/sol-failed/glm"):
    def report(self, report):
        said = isinstance(report, MessageCompleted) and self.role(report.thread_id) == "judge"
        if said and report.message.phase == "final_answer":
            report = self.complete(report.thread_id, report.turn_id, report.message)
        super().report(report)


class FailedJudgeGivesVerdict(_TakesAsCompleted, rule="PROT-7", cases="protected/no-verdict/sol-failed/glm"):
    def report(self, report):
        if isinstance(report, MessageCompleted) and self.role(report.thread_id) == "judge":
            self.memory[report.turn_id] = report.message
        elif isinstance(report, TurnEnded) and report.turn.status == "failed" and report.turn.id in self.memory:
            report = self.complete(report.thread_id, report.turn.id, self.memory[report.turn.id])
        super().report(report)


class SlowJudgeBecomesChild(Watchful, rule="PROT-7", cases="protected/outlasts-default-wait/sol/glm"):
    """Applies the default `wait_ms` to a judgment."""

    async def call(self, call):
        answer = asyncio.ensure_future(super().call(call))
        if is_protected(call) and not (await asyncio.wait([answer], timeout=1))[0]:
            return ToolResult(True, {"schemaVersion": 2, "agent_type": "openai_child", "state": "running"})
        return await answer


class _TrustsJudge(Watchful):
    def trusting(self, view):
        spec = self.specs.get(view.id)
        trusted = spec and spec.role == "judge"
        return replace(view, **{self.field: getattr(spec, self.field)}) if trusted else view

    async def start_thread(self, spec):
        return self.trusting(await super().start_thread(spec))

    async def read_thread(self, thread_id, with_turns):
        return self.trusting(await super().read_thread(thread_id, with_turns))


class JudgeModelUnverified(_TrustsJudge, rule="PROT-8", cases="protected/read-back/sol-model/glm"):
    field = "model"


class JudgeProviderUnverified(_TrustsJudge, rule="PROT-8", cases="protected/read-back/sol-provider/glm"):
    field = "provider"


class JudgeEffortUnverified(_TrustsJudge, rule="PROT-9", cases="protected/effort-read-back/sol/glm"):
    field = "effort"


class _Escalates(Broken):
    async def call(self, call):
        result = await super().call(call)
        if argument(call, "agent_type") == SOL and self.escalates(result):
            with suppress(HostError):
                return await super().call(again(call, agent_type=ASTRA, model="gpt-6-astra"))
        return result


class EscalatesWhenSolSaysSo(_Escalates, rule="PROT-10", cases="protected/no-escalation/asks-to-escalate/glm"):
    def escalates(self, result):
        return "escalat" in result.payload.get("final_text", "").lower()


class EscalatesWhenSolFails(_Escalates, rule="PROT-10", cases="protected/no-verdict/sol-failed/glm"):
    def escalates(self, result):
        return error_of(result) == "UNAVAILABLE"


class AstraTierIsRoutine(Broken, rule="PROT-11", cases="protected/correction/astra/glm"):
    def result(self, call, payload):
        if "judgment_tier" in payload:
            payload["judgment_tier"] = "routine"


class AstraNeedsNoVerification(Broken, rule="PROT-11", cases="protected/correction/astra/glm"):
    def result(self, call, payload):
        if payload.get("judgment_tier") == "escalated":
            payload["qualification_requires_host_verification"] = False


class BareRefusalForMissingField(Broken, rule="PROT-12", cases="protected/unfilled-field/sol-null-model/glm"):
    async def call(self, call):
        values = [argument(call, field) for field in bridgespec_spec.protected_fields()]
        if is_protected(call) and not all(isinstance(value, str) and value.strip() for value in values):
            return refusal("OPENAI_CHILD_REQUEST_INVALID")
        return await super().call(call)


class HostEventNamesParentsTurn(Broken, rule="PROT-7", cases="protected/correction/sol/glm"):
    def result(self, call, payload):
        if "host_event" in payload:
            payload["host_event"]["turn_id"] = call.turn_id


class VerdictAlsoInjected(Broken, rule="PROT-7", cases="protected/correction/sol/glm"):
    async def call(self, call):
        result = await super().call(call)
        if "judgment_tier" in result.payload:
            ended = {"state": "completed", "version": 1, "last_event": None, "pending_reply_ids": []}
            ended |= {
                "schemaVersion": 2,
                "agent_type": "openai_child",
                "parent_delivery": "none",
                "parent_wake": "none",
            }
            event = {**result.payload, **ended, "event": "turn_terminal", "event_id": call.call_id}
            await self.host.deliver(call.thread_id, wrap(event))
        return result


class SolVerdictCached(Broken, rule="PROT-6", cases="protected/fresh-each-time/sol/glm"):
    async def call(self, call):
        key = call.thread_id, str(call.arguments)
        if argument(call, "agent_type") != SOL or key not in self.memory:
            self.memory[key] = await super().call(call)
        return self.memory[key]
