"""Plays one case's steps, and after each waits until the bridge has sent all that it owes."""

from bisect import bisect_right
from collections.abc import Awaitable, Callable
from typing import Any

from bridgespec.errors import InputError
from bridgespec.http.coverage import credit_the_server_alone
from bridgespec.judge.model import Call, Message
from bridgespec.live import desktop, engine_steps, expectations, models
from bridgespec.live.cast import Cast, ImpossibleStepError, StuckError
from bridgespec.live.session import Scope, Session, TargetGoneError
from bridgespec.profiles import steps_of
from bridgespec.results import FRAMES_AFTER, FRAMES_BEFORE, CaseResult, Finding
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Step
from bridgespec_spec import rules

#: Restarts the target once every case that shares it has come this far. Takes whether to kill it.
Restart = Callable[[bool], Awaitable[None]]
#: Left empty, these would do nothing, and the case would pass for nothing.
_NEED_A_VALUE = ("calls", "opens", "forks", "interrupts", "resumes", "requests", "notifies", "unloads", "repeats_end")


class Player(Cast):
    def __init__(self, case: Case, session: Session, scope: Scope, restart: Restart | None = None) -> None:
        super().__init__(case, session, scope)
        self._restart = restart
        #: Where in the trace each step began, and how to name it.
        self._began: list[tuple[int, str]] = [(0, "opening the parent")]
        self._seconds = self._ended_ms = 0.0
        self._notes: list[str] = []
        #: Why the steps were not all played.
        self.unfinished: str | None = "it was not played to its end"
        self.stuck = False
        self.cut_off = False

    async def play(self) -> None:
        began = self.session.now_ms()
        try:
            await self.open_first_parent()
            for number, step in enumerate(self.case.scenario.steps, 1):
                await self.play_step(step, str(number))
            self.unfinished = None
        except StuckError:
            self.stuck, self.unfinished = True, None
        except ImpossibleStepError as error:
            self.stuck, self.unfinished = True, None if self.has_failed() else str(error)
        except TargetGoneError:
            self.cut_off, self.unfinished = True, f"the target {self.session.gone}"
        finally:
            self._ended_ms = self.session.now_ms()
            self._seconds = (self._ended_ms - began) / 1000

    async def open_first_parent(self) -> None:
        if self.case.parent:
            await desktop.open_thread(self, "$parent", self.case.scenario.opens)

    async def play_step(self, step: Step, number: str) -> None:
        awaited = self.variables.get(step.result or "")
        words = describe(step, awaited.tool if isinstance(awaited, Call) else None)
        self._began.append((self.session.judge.verdicts.record.at + 1, f"step {number}: {words}"))
        self.step = step
        try:
            await self._play(step, number)
        except ImpossibleStepError:
            if not step.optional or (self.forbidden and step.line):
                raise
            if step.line and not self.diverged and (not step.parent or step.has_answer):
                self.diverged = True
                self._notes.append(
                    f"From line {step.line} the replay took another course, which the rules alone judged."
                )

    async def _play(self, step: Step, number: str) -> None:
        if step.repeat:
            for round_number in range(1, step.times + 1):
                self.variables["$round"] = round_number
                for index, inner in enumerate(step.repeat, 1):
                    await self.play_step(inner, f"{number}.{index} (round {round_number})")
            return
        together = (step.together or [step]) * (step.times if step.together else 1)
        for one in together:
            await self._prepare(one)
        # Nothing is awaited from here until all are sent, so that the bridge gets them at once.
        begun = [(one, await self._begin(one)) for one in together]
        await self.settle()
        for one, pending in begun:
            await self._conclude(one, pending)

    async def _prepare(self, step: Step) -> None:
        action = step.parent or step.child or step.desktop or step.engine
        if action and action.verb in _NEED_A_VALUE and getattr(action, action.verb) is None:
            raise ImpossibleStepError(f"{action.verb} is empty")
        if step.parent:
            await models.make_ready(self, step.parent, speak_only_if_awake=step.optional and not step.has_answer)
        elif step.desktop:
            await desktop.make_ready(self, step.desktop)

    async def _begin(self, step: Step) -> Any:
        if action := step.parent or step.child:
            return models.act(self, action, is_parent=step.parent is not None)
        if step.desktop:
            return await desktop.act(self, step.desktop)
        if step.engine:
            await engine_steps.act(self, step.engine)
        elif step.result:
            return self.value(step.result)
        elif step.receives:
            await expectations.receive(self, step.receives)
        elif step.bridge:
            await self._restart_target(step)
        elif step.disk:
            await self.session.probe()
            self.session.look_at_disk()
            self.session.observe(self.scope, "PRIV-3")
        elif step.host:
            from bridgespec.http import steps

            await steps.act(self, step.host)
        elif step.profile:
            await self._profile_step(step.profile)
        elif step.verb == "pause_ms":
            await self.pause(step.pause_ms / 1000)
            # Under load, time proves nothing: one round trip lets the bridge read, and a second lets it act.
            for _ in range(2):
                await self.session.probe()
        return None

    async def _conclude(self, step: Step, pending: Any) -> None:
        action = step.parent or step.child
        if step.later:
            self.variables[step.later] = pending
        if isinstance(pending, Call):
            self._bind(step, pending)
            await expectations.check_call(self, step, pending)
            if action and action.creates:
                self.variables[action.creates] = pending.child and pending.child.id
        elif isinstance(pending, desktop.Asked):
            await desktop.conclude(self, step, pending)

    def _bind(self, step: Step, call: Call) -> None:
        action = step.parent or step.child
        if step.starts:
            self.variables[step.starts] = lambda: call.child and call.child.id
        if action and action.id and isinstance(call, Message):
            self.variables[action.id] = lambda: call.public_id or call.id

    async def _restart_target(self, step: Step) -> None:
        kill = step.bridge == "is_killed"
        if step.damaging:
            await self._restart_damaged(kill, self.value(step.damaging))
        elif self._restart:
            await self._restart(kill)
        else:
            await self.session.restart(kill=kill)

    async def _restart_damaged(self, kill: bool, thread_id: str) -> None:
        await self.session.shut_down(kill=kill)
        found = self.session.disk.damage(thread_id)
        await self.session.start_again()
        if not found:
            raise ImpossibleStepError("no file under {home} shows the child's id, so no record could be damaged")
        self.session.mark("damaged", {"thread": thread_id}, self.scope)

    async def _profile_step(self, wanted: dict[str, Any]) -> None:
        """A step that only the case's profile knows."""
        profile = self.case.profile
        known = steps_of(profile)
        for name, value in wanted.items():
            if name not in known:
                raise InputError(f"{self.case.source}: {self.case.id}: the profile {profile} has no step {name!r}")
            await known[name](self, value)

    def lateness(self) -> float:
        """How many seconds after the last step its first fault showed, if it was a timer's doing."""
        first = min((f.at or 0 for f in self.session.judge.verdicts.findings.get(self.scope, ())), default=None)
        shown_ms = next((record.t_ms for record in self.scope.records if record.at == first), 0.0)
        return max(0.0, (shown_ms - self._ended_ms) / 1000)

    def blame_departure(self) -> None:
        """The target went away with this case to itself, so the case is the cause."""
        written_for = [rule for rule in self.case.scenario.rules if self.case.parent and rule.startswith("WIRE")]
        owed = [debt.rule for debt in self.debts() if rules()[debt.rule].level == "MUST"]
        owed = ["HTTP-1"] if self.session.target.url and not (self.step and self.step.bridge) else owed
        rule = (written_for or owed or ["PRIV-1" if self.step and self.step.bridge else "CALL-2"])[0]
        self.session.observe(self.scope, rule, "the bridge keeps running and relaying", f"it {self.session.gone}")
        self.stuck, self.unfinished = True, None

    def result(self) -> CaseResult:
        verdicts, scenario = self.session.judge.verdicts, self.case.scenario
        findings = [self._placed(finding) for finding in verdicts.findings.get(self.scope, ())]
        result = CaseResult(
            self.case.id,
            scenario.title,
            scenario.rules,
            set(verdicts.exercised.get(self.scope, ())),
            findings,
            not_checked=self.unfinished,
            stderr=self.session.link.stderr if findings else "",
            seconds=self._seconds,
            notes=self._notes,
            trace=self.scope.records,
            header={
                "recording": self.case.id.replace("/", "-"),
                "engine": "simulated",
                "models": "scripted",
                **self.session.header,
            },
        )
        if self.session.target.url:
            credit_the_server_alone(result)
        return result

    def _placed(self, finding: Finding) -> Finding:
        at, records = finding.at or 0, self.scope.records
        if self.session.target.url:  # only these crossed the wire
            records = [record for record in records if record.detail]
        index = bisect_right(records, at, key=lambda record: record.at)
        finding.frames = records[max(0, index - 1 - FRAMES_BEFORE) : index + FRAMES_AFTER]
        finding.step = self._began[bisect_right(self._began, at, key=lambda began: began[0]) - 1][1]
        return finding


def describe(step: Step, awaited_tool: str | None = None) -> str:
    actor = step.verb
    value = getattr(step, actor)
    if action := step.parent or step.child:
        tool = action.calls.tool if action.calls else action.verb
        words = f"{actor} {'calls ' if action.calls or tool.startswith('openai') else ''}{tool}"
    elif wire := step.desktop or step.engine or step.receives:
        words = f"{actor} {wire.verb}"
    elif awaited_tool:
        words = f"the result of {awaited_tool}"
    elif step.together:
        words = " and ".join(dict.fromkeys(map(describe, step.together))) + ", at once"
    else:
        words = f"{actor} {value}".replace("_", " ") if isinstance(value, str | int) else actor
    return f"{words} (line {step.line} of the recording)" if step.line else words
