"""The model's state, and the steps that it has written so far. It knows nothing of the judge or of any bridge."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from bridgespec.fuzz.arguments import styled
from bridgespec.trace import Json

FIRST_PARENT = "$parent"
_EXPECTATIONS = ("returns", "refused", "rule")


class NotNowError(Exception):
    """The move makes no sense as things stand. Shrinking leaves many such moves behind."""


@dataclass(slots=True, eq=False)
class Helper:
    """A child or a judge."""

    name: str
    parent: str
    is_judge: bool
    #: None where the contract leaves the name of the state open, as after a restart.
    state: str | None = "running"
    loaded: bool = True
    #: The variables of the open question's id and of the suspended call.
    question: tuple[str, str] | None = None
    #: Ids that `reply_to` must not name, by what they are the id of.
    spent: dict[str, str] = field(default_factory=dict)
    answer: Any = None
    answer_is_final: bool = False
    turns: int = 1
    #: The step that created it, and the variable of a call that lasts until its turn ends or it asks.
    creation: Json = field(default_factory=dict)
    awaited_by: str | None = None

    @property
    def active(self) -> bool:
        return self.state in ("running", "waiting_for_parent")


class Script:
    def __init__(self) -> None:
        self.steps: list[Json] = []
        self.parents = [FIRST_PARENT]
        self.helpers: dict[str, Helper] = {}
        #: False once a race, a fault or a MAY has left the bridge a choice. The state is then a guess: it still picks
        #: likely moves, but expects nothing, and the rule checkers judge alone.
        self.sure = True
        #: Calls that were carried out in the present process.
        self.accepted: list[Json] = []
        self._numbers = itertools.count(1)

    def children(self, parent: str | None = None) -> list[Helper]:
        return [h for h in self.helpers.values() if not h.is_judge and parent in (None, h.parent)]

    def helper(self, name: str, *, active: bool = False) -> Helper:
        found = self.helpers.get(name)
        self.require(found and (found.active or not active))
        return self.helpers[name]

    def require(self, condition: object) -> None:
        if not condition:
            raise NotNowError

    def variable(self, kind: str) -> str:
        return f"${kind}{next(self._numbers)}"

    def text(self, kind: str, style: str | None = None) -> Any:
        """No two are alike, so that a misrouted one shows."""
        return styled(f"This is {kind} number {next(self._numbers)}.", style)

    def write(self, step: Json) -> Json:
        if not self.sure:
            step = {key: value for key, value in step.items() if key not in _EXPECTATIONS} | {"optional": True}
        self.steps.append(step)
        return step

    def parent_does(self, parent: str, action: Json, **more: Any) -> Json:
        self.require(parent in self.parents)
        return self.write({"parent": action if parent == FIRST_PARENT else {"who": parent, **action}, **more})

    def helper_does(self, helper: Helper, action: Json, **more: Any) -> Json:
        return self.write({"child": {"who": helper.name, **action}, **more})

    def expect_result(self, call: str, **expectation: Any) -> None:
        if self.sure:
            self.write({"result": call, **expectation})


def returns(rule: str, **fields: Any) -> Json:
    return {"returns": fields, "rule": rule}


def refused(rule: str, *codes: str) -> Json:
    """Without codes, any will do."""
    names = [code if code.startswith("OPENAI_") else f"OPENAI_CHILD_{code}" for code in codes] or ["any"]
    return {"refused": names if len(names) > 1 else names[0], "rule": rule}
