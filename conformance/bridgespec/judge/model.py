"""What a trace is about: threads, turns, calls and commands, in the protocol's words.

Every `*_at` is a position in the trace, and NEVER until it has happened. A bridge acts some time after it is told,
so two positions matter for most facts: when it happened, and when the bridge first showed that it knew.

The judge tells the final classes apart with `type(...) is`: on a Struct, a failing `isinstance` is four times slower.
"""

from __future__ import annotations

import sys
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, final

from msgspec import Struct, field

from bridgespec.judge.settings import Settings
from bridgespec.trace import Json
from bridgespec_spec import Fault

NEVER = sys.maxsize
CHILD_TOOL, CONTROL_TOOL, PARENT_TOOL = "openai_child", "openai_child_control", "openai_parent"
#: How many answered calls, messages and turns are kept to explain what a bridge does late.
RECENT = 24

CallKind = Literal[
    "create", "judge", "send", "answer", "list", "status", "wait", "stop", "progress", "question", "invalid", "profile"
]
CommandKind = Literal[
    "start_thread", "send", "wake", "deliver", "interrupt", "read", "resume", "unsubscribe", "discard", "other"
]
DesktopAction = Literal["prompt", "stop", "delete", "unsubscribe", "resume", "compact"]


class Turn(Struct, eq=False):
    id: str
    thread: Thread
    requested_at: int
    t_ms: float
    #: The bridge's command that began it.
    command: Command | None = None
    started_at: int = NEVER
    started_ms: float = 0
    ended_at: int = NEVER
    ended_ms: float = 0
    status: str | None = None
    #: It was running when the engine went.
    died: bool = False
    compaction: bool = False
    #: The id and text of its answer so far.
    final: tuple[str, str] | None = None
    has_final_answer: bool = False
    shown_at: int = NEVER
    end_shown_at: int = NEVER
    #: Something has happened that allows the bridge to interrupt it.
    may_stop: bool = False
    interrupt_accepted: bool = False

    @property
    def active(self) -> bool:
        return self.ended_at == NEVER


class Thread(Struct, eq=False):
    id: str
    scope: Any
    settings: Settings
    #: The latest turn, active or not.
    turn: Turn | None = None
    turns: dict[str, Turn] = field(default_factory=dict)
    #: The first call under each id, in the present process.
    call_ids: dict[str, Call] = field(default_factory=dict)
    #: The engine sends this thread's notifications and calls to the bridge.
    subscribed: bool = True
    #: The trace holds its whole life, so what the trace does not show did not happen.
    known_from_birth: bool = True

    @property
    def active_turn(self) -> Turn | None:
        return self.turn if self.turn and self.turn.ended_at == NEVER else None

    def dismantle(self) -> None:
        """Cut the cycles of a thread whose whole family is forgotten, so that it goes without the cycle collector."""
        for turn in self.turns.values():
            if command := turn.command:
                turn.command = command.call = None
        self.turn, self.turns, self.call_ids = None, {}, {}


@final
class Parent(Thread):
    """A thread that the desktop opened, with everything that is under way in its family."""

    #: None where the contract leaves it to the bridge: a fork, or a provider that we know nothing of.
    managed: bool | None = None
    has_control_tool: bool | None = None
    #: Started or resumed in the present process.
    opened: bool = True
    busy: bool = False
    compaction_next: bool = False
    desktop_subscribed: bool = True
    deleted: bool = False
    children: dict[str, Child] = field(default_factory=dict)
    #: Children whose latest turn the bridge has not yet shown as ended.
    slot_holders: set[Child] = field(default_factory=set)
    #: The family's unanswered calls, latest answered calls, and unanswered commands.
    calls: list[Call] = field(default_factory=list)
    answered: deque[Call] = field(default_factory=lambda: deque(maxlen=RECENT))
    commands: list[Command] = field(default_factory=list)
    #: When the engine last answered one of the family's commands, or ended one of its turns.
    engine_ms: float = 0
    #: When the engine last failed one of them, or read back something unexpected.
    trouble_at: int = 0
    stopped: bool = False
    stop_accepted_at: int = 0
    stop_shown_at: int = NEVER
    maybe_stopped_until: int = 0

    @property
    def compacting(self) -> bool:
        return self.compaction_next or bool(self.turn and self.turn.compaction and self.turn.active)

    def maybe_stopped_since(self, at: int) -> bool:
        return self.maybe_stopped_until > at

    def dismantle(self) -> None:
        super().dismantle()
        self.answered.clear()
        self.slot_holders.clear()


@final
class Child(Thread):
    """A thread that the bridge started."""

    #: `unused` until its first message tells which call it serves.
    kind: Literal["unused", "background", "judge", "one_shot", "profile"] = "unused"
    parent: Parent | None = None
    start: Command | None = None
    #: The call that created it. Until a result names the thread this is a guess among equal calls.
    origin: Call | None = None
    used_at: int = NEVER
    named_at: int = NEVER
    #: A setting that the engine read back wrong: its name, what was wanted and what came.
    misread: tuple[str, Any, Any] | None = None
    #: A send failed or its record was damaged, so the bridge may be unsure of its state.
    troubled: bool = False
    from_earlier_process: bool = False
    messages: deque[Message] = field(default_factory=lambda: deque(maxlen=RECENT))
    #: The highest version shown in this process, and where it was first shown.
    version: int = -1
    version_at: int = 0

    def questions(self) -> list[Message]:
        return [message for message in self.messages if message.kind == "question"]

    def dismantle(self) -> None:
        super().dismantle()
        self.messages.clear()
        self.start = self.origin = None


class Call(Struct, eq=False):
    """A model's tool call and, once it has come, the bridge's answer."""

    thread_id: str
    turn_id: str
    id: str
    tool: str
    raw_arguments: Any
    namespaced: bool
    at: int = 0
    t_ms: float = 0
    scope: Any = None
    kind: CallKind = "invalid"
    arguments: Json = field(default_factory=dict)
    #: The `message` argument, if it is text.
    text: str | None = None
    faults: list[Fault] = field(default_factory=list)
    #: The earlier call with the same id.
    repeats: Call | None = None
    caller: Thread | None = None
    #: The family that it belongs to, and the child that it names, creates or comes from.
    parent: Parent | None = None
    child: Child | None = None
    slot_holders: frozenset[Child] = frozenset()
    #: The command that carried its message, and the turn that it started, joined or came from.
    command: Command | None = None
    turn: Turn | None = None
    #: When the bridge first did something for it.
    acted_at: int = NEVER
    answered_at: int = NEVER
    answered_ms: float = 0
    #: None if the answer was no tool result.
    success: bool | None = None
    payload: Json = field(default_factory=dict)
    #: A refusal's code, without any reason after it.
    code: str | None = None

    @property
    def pending(self) -> bool:
        return self.answered_at == NEVER

    @property
    def well_formed(self) -> bool:
        return not (self.faults or self.repeats or self.namespaced)


@final
class Message(Call):
    """A child's `openai_parent` call."""

    #: The id under which the bridge showed it to the parent.
    public_id: str | None = None
    shown_at: int = NEVER
    #: A result's `last_event` has carried it to the parent.
    carried: bool = False
    #: The command that injected it, and whether that or the wake after it failed.
    delivery: Command | None = None
    delivery_failed: bool = False
    #: The parent's call that answered it.
    answer: Call | None = None


class Command(Struct, eq=False):
    """Something that the bridge itself asks of the engine."""

    kind: CommandKind
    name: str
    thread_id: str | None
    #: The settings that it asks for, and those that the engine's reply reads back.
    wanted: Settings
    text: str = ""
    turn_id: str | None = None
    tools: tuple[str, ...] = ()
    items: Any = None
    context: Any = None
    at: int = 0
    t_ms: float = 0
    scope: Any = None
    thread: Thread | None = None
    parent: Parent | None = None
    call: Call | None = None
    #: A refusal is definite; after `uncertain` the engine may or may not have acted.
    outcome: Literal["pending", "accepted", "refused", "uncertain"] = "pending"
    reason: Literal["busy", "compacting", "unloaded"] | None = None
    concluded_at: int = NEVER
    got: Settings | None = None
    turn: Turn | None = None


class Approval(Struct, eq=False):
    """A hidden thread's request for something that only a user can give."""

    child: Child
    method: str
    at: int
    t_ms: float
    answered: bool = False
    reported: bool = False


class Cause(Struct, frozen=True):
    """A ground for refusing a call. If it is `certain`, the call must be refused."""

    rule: str
    codes: tuple[str, ...]
    why: str
    certain: bool = False


@dataclass(frozen=True, slots=True)
class Debt:
    """A frame that the bridge owes. `about` tells one debt from another."""

    rule: str
    what: str
    about: object
    at: int
    due_ms: float
