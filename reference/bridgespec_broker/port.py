"""All that the core knows of the world: the commands it gives a host, and the reports it takes from one.

Everything here is plain data (`msgspec.to_builtins` and `msgspec.convert` carry it as JSON), and none of it is Codex's.
An adapter implements `Host`, and passes reports to `Broker.report` and tool calls to `Broker.call` in arrival order.
"""

import json
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct

Json = dict[str, Any]
Sandbox = Literal["read-only", "workspace-write", "danger-full-access"]

# How long an adapter waits for the reply to a command. Starting a thread may first start its MCP servers.
REPLY_LIMIT_S = 30.0


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate can only be written as an escape
        return json.dumps(value).encode()


class HostError(Exception):
    """A command did not succeed."""


class RefusedError(HostError):
    """The host said no, and did nothing."""


class UncertainError(HostError):
    """The host may or may not have acted."""


class NoReplyError(UncertainError):
    """`REPLY_LIMIT_S` passed without a reply."""


class Permissions(Struct, frozen=True):
    """What a thread may do. The defaults are the narrowest."""

    sandbox: Sandbox = "read-only"
    approval: str = "never"
    network: bool = False
    writable_roots: tuple[str, ...] = ()
    writable_slash_tmp: bool = False
    writable_tmpdir: bool = False
    profile: str | None = None  # a set of further restrictions that the host knows by name


class ThreadSpec(Struct, frozen=True, kw_only=True):
    """The thread that the broker wants."""

    role: str  # "child", "judge", or a profile's own
    parent_id: str
    provider: str
    model: str
    effort: str | None
    cwd: str
    permissions: Permissions
    instructions: str = ""
    tools: tuple[Json, ...] = ()  # each has name, description and inputSchema
    hidden: bool = True  # kept out of the user's sight


class Message(Struct, frozen=True):
    """A finished message of an agent. Reasoning is never one."""

    id: str
    text: str
    phase: str | None = None  # "final_answer" marks the answer


class TurnView(Struct, frozen=True):
    id: str
    status: str  # "inProgress", "completed", "interrupted" or "failed"
    messages: tuple[Message, ...] = ()
    error: str | None = None


class ThreadView(Struct, frozen=True):
    """A thread as the host reads it back. None stands for what the host did not say."""

    id: str | None = None
    session_id: str | None = None
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    cwd: str | None = None
    permissions: Permissions | None = None  # owed by start_thread and load_thread
    active: bool = False
    turns: tuple[TurnView, ...] = ()  # oldest first
    transcript_path: str | None = None


class Wake(Struct, frozen=True):
    """`busy`: the running turn will read the event. `deferred`: it will not, so wake again when it has ended."""

    outcome: Literal["started", "busy", "deferred"]
    turn_id: str | None = None


class Host(Protocol):
    """Every command returns or raises `HostError` within `REPLY_LIMIT_S` of being sent."""

    async def start_thread(self, spec: ThreadSpec) -> ThreadView:
        """Create a fresh, stored thread."""

    async def load_thread(self, thread_id: str, spec: ThreadSpec) -> ThreadView:
        """Make a stored thread ready for turns, and read it back with its turns."""

    async def read_thread(self, thread_id: str, with_turns: bool) -> ThreadView:
        """Read a thread back, changing nothing."""

    async def release_thread(self, thread_id: str) -> None:
        """The broker has no more use for this thread."""

    async def start_turn(self, thread_id: str, spec: ThreadSpec, message: str) -> str | None:
        """Start a turn under `spec`, or add the message to the running one. Return the turn's id, if told it."""

    async def interrupt_turn(self, thread_id: str, turn_id: str) -> None:
        """Ask for the turn to end. Only `TurnEnded` says that it has."""

    async def deliver(self, parent_id: str, text: str) -> None:
        """Put the text in the parent's context, without the user's authority and without starting a turn."""

    async def wake(self, parent_id: str) -> Wake:
        """Start a turn without input, unless one is running."""


class ToolCall(Struct, frozen=True):
    thread_id: str
    turn_id: str
    call_id: str
    tool: str
    arguments: Any


class ToolResult(Struct, frozen=True):
    success: bool
    payload: Json


class Report(Struct, frozen=True):
    """Something that happened to a thread. A report about a thread that the broker does not know is ignored."""

    thread_id: str


class ParentOpened(Report, frozen=True):
    """The thread may delegate. Report it again whenever its directory or permissions change."""

    cwd: str
    permissions: Permissions
    has_control_tool: bool = True


class ParentStopped(Report, frozen=True):
    """The user interrupted, archived or deleted the parent."""

    turn_id: str | None = None  # the turn that the user interrupted


class ParentContinued(Report, frozen=True):
    """The user started a turn, which lifts a stop."""


class TurnStarted(Report, frozen=True):
    """The turn runs, and can be interrupted from now on."""

    turn_id: str


class MessageCompleted(Report, frozen=True):
    turn_id: str
    message: Message


class TurnEnded(Report, frozen=True):
    """Owed for parents' turns too."""

    turn: TurnView


class AttentionNeeded(Report, frozen=True):
    """The thread asked for an approval or for input, and the host refused it."""

    request_method: str


class ThreadClosed(Report, frozen=True):
    """The host unloaded the thread."""
