"""A case: a scenario under one parent, with what the scheduler needs to know of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bridgespec.live.target import ParentKind
from bridgespec.scenarios.format import Ability, ModelAction, Scenario, Step
from bridgespec_spec import protected_roles, rules

#: Steps that act on a whole pipe or process, and so on every case that shares it.
_PIPE_VERBS = ("writes", "closes", "floods", "ignores", "exits")
_DESKTOP_VIEW_VERBS = ("lists", "requests", "forks", "unsubscribes", "unloads")


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    scenario: Scenario
    #: None for a replay, which opens its parents itself.
    parent: ParentKind | None
    #: The file, if it is the user's own.
    source: Path | None = None
    #: The start of the id, which all variations of one scenario share.
    family: str = ""

    @cached_property
    def steps(self) -> list[Step]:
        return list(flattened(self.scenario.steps))

    @cached_property
    def profile(self) -> str:
        return next((rules()[rule].profile for rule in self.scenario.rules if rules()[rule].profile != "core"), "core")

    @cached_property
    def restarts(self) -> tuple[str, ...]:
        return tuple(step.bridge for step in self.steps if step.bridge)

    @cached_property
    def alone(self) -> bool:
        return bool(self.scenario.alone or self.scenario.env) or any(
            step.damaging or step.host or _acts_on_pipe(step) for step in self.steps
        )

    @cached_property
    def stdio_only(self) -> bool:
        wires = [wire for step in self.steps if (wire := step.desktop or step.engine)]
        return (
            all(rules()[rule].binding not in ("any", "http") for rule in self.scenario.rules)
            or any(wire.verb in _PIPE_VERBS + _DESKTOP_VIEW_VERBS for wire in wires if self.parent)
            or any(wire.split or getattr(wire, "old", False) for wire in wires)
            or any(_is_not_for_the_bridge(step) for step in self.steps if self.parent)
            or self.scenario.opens.old
        )

    @cached_property
    def needs(self) -> set[Ability]:
        found: set[Ability] = set()
        for step in self.steps:
            if action := step.parent or step.child:
                found.update(_abilities(step, action))
        return found - {self.scenario.provides}

    @cached_property
    def waits_ms(self) -> int:
        """Roughly how long it spends waiting on purpose."""
        timed = 1000 if self.parent is None or "STATE-4" in self.scenario.rules else 0
        return timed + sum(step.pause_ms for step in self.steps if step.verb == "pause_ms")


def flattened(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from flattened(step.together)
        for _ in range(step.times if step.repeat else 0):
            yield from flattened(step.repeat)


def _acts_on_pipe(step: Step) -> bool:
    wire = step.desktop or step.engine
    own_id = wire and wire.requests and wire.requests.id is not None
    return bool(wire and (wire.verb in _PIPE_VERBS or wire.split or own_id))


def _is_not_for_the_bridge(step: Step) -> bool:
    """A parent's request to the user, or a call in a namespace. An HTTP host keeps these from its server."""
    action = step.parent or step.child
    return bool(action and (action.namespace or (step.parent and action.requests)))


def _abilities(step: Step, action: ModelAction) -> Iterator[Ability]:
    verb = action.verb
    arguments = action.calls.arguments if action.calls else getattr(action, verb)
    tool = action.calls.tool if action.calls else verb
    if step.has_answer:
        yield "tools"
    if tool in ("creates", "openai_child") and step.refused is None:
        protected = isinstance(arguments, dict) and str(arguments.get("agent_type")) in protected_roles()
        yield "judgment" if protected else "child"
    elif tool == "openai_child_control":
        yield "control"
    elif tool in ("reports", "asks", "openai_parent"):
        yield (
            "question"
            if tool == "asks" or (isinstance(arguments, dict) and arguments.get("request_reply"))
            else "progress"
        )
    elif step.child and verb in ("finishes", "fails", "ends"):
        yield "outcome"
