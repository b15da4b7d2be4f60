"""What a trace has shown of tasks. The profile's checkers share one `Board`."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, RECENT, Call, Child, Command, Parent, Thread, Turn
from bridgespec.profiles.permits.grants import Grants
from bridgespec.trace import Json
from bridgespec_spec.files import data

TABLES = data("profiles/tasks.yaml")
LIMITS: dict[str, int] = TABLES["limits"]
PREFIX = "conductor_"
TOOLS = frozenset(PREFIX + name for name in TABLES["tools"])
MAKERS = ("create", "fork")
CUT_MARK = "…"
#: A shorter text may turn up elsewhere by chance.
SHORTEST_QUOTE = 16


def is_cut_of(ledger: Ledger, shown: str, whole: str) -> bool:
    unknowable = ledger.is_scrubbed(whole) or (ledger.is_scrubbed(shown) and len(whole) > len(shown))
    return shown == whole or unknowable or (shown.endswith(CUT_MARK) and whole.startswith(shown[:-1]))


@dataclass(slots=True, eq=False)
class Ask:
    """A task's request to the user."""

    kind: str
    at: int
    shown_at: int = NEVER
    #: When the desktop answered it, or its turn ended.
    closed_at: int = NEVER
    told: set[str] = field(default_factory=set)


@dataclass(slots=True, eq=False)
class Session:
    """The life of a task's thread. In its turns, `shown_at` and `end_shown_at` are when the desktop got the news."""

    thread: Child
    #: Those of the request that started the thread.
    start_params: Json
    task: Task | None = None
    turns: list[Turn] = field(default_factory=list)
    inherited: int = 0
    said: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    #: The user messages, each with its turn's id.
    heard: list[tuple[str, str]] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    thoughts: deque[str] = field(default_factory=lambda: deque(maxlen=RECENT))
    asks: list[Ask] = field(default_factory=list)
    #: Every string that the bridge gave the thread before a result named it.
    given: list[str] = field(default_factory=list)
    letters: list[Letter] = field(default_factory=list)

    @property
    def open_turn(self) -> Turn | None:
        return self.thread.active_turn

    @property
    def sending(self) -> bool:
        return any(letter.send and letter.send.outcome == "pending" for letter in self.letters)

    @property
    def queue(self) -> list[Letter]:
        return [letter for letter in self.letters if letter.queued and not (letter.send or letter.dropped)]

    def outcome(self, turn: Turn) -> str:
        answered = turn.status == "completed" and self.said[turn.id]
        return str(turn.status) if answered or turn.status in ("failed", "interrupted") else "blocked"

    def ended_by(self, at: int) -> int:
        """How many turns the bridge surely knew to have ended."""
        return sum((turn.ended_at if turn.died else turn.end_shown_at) < at for turn in self.turns)

    @property
    def ended(self) -> int:
        return sum(not turn.active for turn in self.turns)

    def steady_since(self, at: int) -> bool:
        """No turn has begun or ended, nor was about to, since then."""
        turn = self.turns[-1] if self.turns else None
        doubt = any(
            letter.send
            and (letter.send.concluded_at > at or (letter.send.outcome == "uncertain" and not letter.turn_id))
            for letter in self.letters
        )
        return not doubt and (turn is None or (turn.shown_at < at if turn.active else self.ended_by(at) == self.ended))


@dataclass(slots=True, eq=False)
class Task:
    id: str
    origin: Job
    creator: Parent
    owner: str
    session: Session | None = None
    observers: set[str] = field(default_factory=set)
    epoch: int = 0
    released: bool = False
    #: When access last changed; NEVER while a call may be changing it.
    access_at: int = 0
    verdict: tuple[object, object] = ("pending", None)
    verdict_at: int = 0
    watched: bool = False

    def is_read_by(self, thread_id: str) -> bool:
        return not self.released and (thread_id == self.owner or thread_id in self.observers)


@dataclass(slots=True, eq=False)
class Letter:
    """A message that a call has for a task."""

    job: Job
    #: Its text, and that of an edit under way.
    texts: list[str]
    id: str | None = None
    queued: bool = False
    send: Command | None = None
    #: The turn in which the engine took it.
    turn_id: str | None = None
    #: Why it must no longer be sent: `withdrawn`, `lost` in a restart, or `refused`.
    dropped: str | None = None

    @property
    def failed(self) -> bool:
        return self.send.outcome == "refused" if self.send else self.dropped in ("lost", "refused")

    @property
    def arrived(self) -> bool:
        return self.turn_id is not None


@dataclass(slots=True, eq=False)
class Job:
    """A call of one of the profile's tools."""

    call: Call
    kind: str
    #: With the defaults filled in; empty if they break the schema.
    arguments: Json
    task: Task | None = None
    #: The call that first used this `operationId`, if that binds this one.
    first: Job | None = None
    #: The id was used by a call that came to nothing, or to nothing known.
    reuses_id: bool = False
    letter: Letter | None = None
    #: The turn that was open in its task when it came.
    found: Turn | None = None
    #: It succeeded, as it was allowed to, with a result that follows the schema.
    sound: bool = False

    @property
    def action(self) -> object:
        return self.arguments.get("action")

    @property
    def is_write(self) -> bool:
        actions = TABLES["writes"].get(self.kind, [])
        return actions == "all" or self.action in actions

    @property
    def session(self) -> Session | None:
        return self.task.session if self.task else None


@dataclass(slots=True)
class Board:
    tasks: dict[str, Task] = field(default_factory=dict)
    created_by: defaultdict[Thread, list[Task]] = field(default_factory=lambda: defaultdict(list))
    sessions: dict[str, Session] = field(default_factory=dict)
    #: Threads that no result has named yet.
    unnamed: list[Session] = field(default_factory=list)
    #: The unanswered calls.
    jobs: dict[Call, Job] = field(default_factory=dict)
    #: By caller and `operationId`.
    operations: dict[tuple[str, str], Job] = field(default_factory=dict)
    #: The turns that a report opened, each with whether nothing else can have.
    report_turns: dict[str, bool] = field(default_factory=dict)
    #: Each state of the permit file, if the runner has changed it.
    grants: list[Grants] = field(default_factory=list)

    def jobs_of(self, parent: Thread | None) -> list[Job]:
        calls = parent.calls if isinstance(parent, Parent) else []
        return [self.jobs[call] for call in calls if call in self.jobs]

    def session_of(self, thread: Thread | None) -> Session | None:
        return self.sessions.get(thread.id) if thread else None


_boards: WeakKeyDictionary[Ledger, Board] = WeakKeyDictionary()


def board_of(ledger: Ledger) -> Board:
    return _boards.setdefault(ledger, Board())


class TaskChecker(ProfileChecker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.board = board_of(ledger)

    def answered(self, call: Call) -> None:
        if job := self.board.jobs.get(call):
            self.judge(job, call.payload)

    def judge(self, job: Job, result: Json) -> None:
        """A call of the profile's has been answered."""
