"""The scenario format. Each field's meaning is in docs/scenarios.md."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from bridgespec.engine.server import Misbehaviour
from bridgespec.files import Strict
from bridgespec.trace import Json
from bridgespec_spec import error_codes, rules

_MOST_UNROLLED = 100_000
#: The desktop's verbs that are one request about the thread that they name.
THREAD_REQUESTS = {
    "interrupts": "turn/interrupt",
    "archives": "thread/archive",
    "unarchives": "thread/unarchive",
    "deletes": "thread/delete",
    "unsubscribes": "thread/unsubscribe",
    "resumes": "thread/resume",
    "compacts": "thread/compact/start",
}
_CALLING_VERBS = ("openai_child", "openai_child_control", "openai_parent", "calls", "creates", "reports", "asks")


def _known_rule(rule: str) -> str:
    if rule not in rules():
        raise ValueError(f"there is no rule {rule!r}")
    return rule


def _known_codes(codes: str | list[str]) -> str | list[str]:
    for code in [codes] if isinstance(codes, str) else codes:
        if code != "any" and code not in error_codes():
            raise ValueError(f"there is no error code {code!r}")
    return codes


RuleId = Annotated[str, AfterValidator(_known_rule)]
Variable = Annotated[str, Field(pattern=r"^\$[a-z]\w*$")]
#: The basic abilities that other cases build on, in the order in which to build them.
Ability = Literal["tools", "child", "outcome", "control", "progress", "question", "judgment"]


class OneOf(Strict):
    """Exactly one of the keys in `VERBS` says what happens; the other keys say how."""

    VERBS: ClassVar[tuple[str, ...]]

    @property
    def verb(self) -> str:
        return next(name for name in self.VERBS if name in self.model_fields_set)

    @model_validator(mode="after")
    def _has_one_verb(self) -> Self:
        if len(self.model_fields_set.intersection(self.VERBS)) != 1:
            raise ValueError(f"needs exactly one of {', '.join(self.VERBS)}")
        return self


class ToolCall(Strict):
    tool: str
    arguments: Any = None


class Rpc(Strict):
    method: str
    params: Any = {}
    id: int | str | None = None


class ModelAction(OneOf):
    """What a parent's or a child's model does."""

    VERBS = (*_CALLING_VERBS, "says", "thinks", "finishes", "fails", "retries", "ends", "requests")
    who: Variable | None = None
    openai_child: Any = None
    openai_child_control: Any = None
    openai_parent: Any = None
    calls: ToolCall | None = None
    creates: Variable | None = None
    reports: Any = None
    asks: Any = None
    says: Any = None
    thinks: Any = None
    finishes: Any = None
    fails: str = ""
    retries: str = ""
    ends: str = ""
    requests: str | Rpc = ""
    omit: list[str] = []
    call_id: Any = None
    namespace: str | None = None
    turn_id: str | None = None
    late: bool = False
    id: Variable | None = None
    message_id: str | None = None
    phase: str | None = "commentary"


class Opening(Strict):
    """A thread that the desktop opens."""

    kind: Literal["glm", "deepseek", "native"] | None = None
    old: bool = False
    params: Json = {}


class Wire(OneOf):
    """What either neighbour can put on its pipe."""

    who: Variable | None = None
    requests: Rpc | None = None
    notifies: Rpc | None = None
    writes: Any = None
    answer: Any = None
    split: bool = False


class DesktopAction(Wire, Opening):
    VERBS = ("opens", "forks", "prompts", *THREAD_REQUESTS, "lists", "requests", "notifies", "writes", "closes")
    opens: Variable | None = None
    forks: Variable | None = None
    prompts: Any = None
    interrupts: Variable | None = None
    archives: Variable | None = None
    unarchives: Variable | None = None
    deletes: Variable | None = None
    unsubscribes: Variable | None = None
    resumes: Variable | None = None
    compacts: Variable | None = None
    lists: Literal["stored", "loaded"] = "stored"
    closes: Literal["stdin"] = "stdin"


class EngineAction(Wire):
    VERBS = (
        "next",
        "releases",
        "unloads",
        "repeats_end",
        "requests",
        "notifies",
        "writes",
        "floods",
        "ignores",
        "exits",
    )
    next: str = ""
    does: Misbehaviour | None = None
    reads_back: Json = {}
    releases: Literal["all"] = "all"
    unloads: Variable | None = None
    repeats_end: Variable | None = None
    floods: Annotated[int, Field(gt=0, le=2**26)] = 1
    ignores: Literal["eof"] = "eof"
    exits: Annotated[int, Field(ge=0, le=255)] = 0


class Reception(OneOf):
    """A pattern for something that the bridge sends."""

    VERBS = ("event", "desktop", "engine")
    event: Json = {}
    desktop: Json = {}
    engine: Json = {}


class Step(OneOf):
    VERBS = (
        "parent",
        "child",
        "desktop",
        "engine",
        "bridge",
        "result",
        "together",
        "repeat",
        "receives",
        "pause_ms",
        "disk",
        "host",
        "profile",
    )
    parent: ModelAction | None = None
    child: ModelAction | None = None
    desktop: DesktopAction | None = None
    engine: EngineAction | None = None
    bridge: Literal["restarts", "is_killed"] | None = None
    damaging: Variable | None = None
    result: Variable | None = None
    together: list["Step"] = []
    repeat: list["Step"] = []
    times: Annotated[int, Field(gt=0, le=10_000)] = 1
    receives: Reception | None = None
    pause_ms: Annotated[int, Field(gt=0, le=3_600_000)] = 1
    disk: Literal["holds_no_text"] | None = None
    host: Literal["repeats_posts", "repeats_polls", "omits_token"] | None = None
    profile: Json = {}
    returns: Any = None
    refused: Annotated[str | list[str], AfterValidator(_known_codes)] | None = None
    later: Variable | None = None
    starts: Variable | None = None
    rule: RuleId | None = None
    optional: bool = False
    #: For a replay: the line of the recording that this step comes from.
    line: int | None = None

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if getattr(self, self.verb) is None:
            raise ValueError(f"{self.verb} is empty")
        if (self.repeat or self.together) and self.unrolled > _MOST_UNROLLED:
            raise ValueError(f"it stands for over {_MOST_UNROLLED:,} steps")
        if self.returns is not None and self.refused is not None:
            raise ValueError("a call either returns or is refused")
        if self.expects and not self.has_answer:
            raise ValueError("returns and refused belong to a call, a request or a result")
        return self

    @property
    def unrolled(self) -> int:
        return self.times * sum(step.unrolled for step in self.repeat + self.together) or 1

    @property
    def expects(self) -> bool:
        return self.returns is not None or self.refused is not None

    @property
    def refusals(self) -> list[str]:
        return [self.refused] if isinstance(self.refused, str) else self.refused or []

    @property
    def has_answer(self) -> bool:
        action = self.parent or self.child
        return bool(self.result or self.desktop or (action and action.verb in _CALLING_VERBS))


class Scenario(Strict):
    format: Literal[1] = 1
    name: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = None
    title: str
    rules: Annotated[list[RuleId], Field(min_length=1)]
    parents: Annotated[list[Literal["glm", "deepseek"]], Field(min_length=1)] | None = None
    opens: Opening = Opening.model_construct()
    slow: bool = False
    alone: bool = False
    variant: str | None = None
    env: dict[str, str] = {}
    provides: Ability | None = None
    advice: str | None = None
    steps: Annotated[list[Step], Field(min_length=1)]
