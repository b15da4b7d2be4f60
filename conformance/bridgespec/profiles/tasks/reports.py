"""That a task leaves its parent in peace, but for the reports of a watch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from bridgespec.judge.checkers import wrapper
from bridgespec.judge.frames.reading import rows
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Call, Command, Debt, DesktopAction, Parent, Thread, Turn
from bridgespec.judge.strings import strings_in
from bridgespec.profiles.tasks.model import SHORTEST_QUOTE, Job, Task, TaskChecker
from bridgespec.trace import Json
from bridgespec_spec import problems

_RULE, _REPORT = "TASK-16", "task_report"


@dataclass(slots=True)
class _Watch:
    #: How many of the task's events there had been when it began, or at its last report.
    least: int
    most: int
    #: False where the bridge may or may not be watching.
    sure: bool = False
    answered_at: int = NEVER


def _events(task: Task) -> int:
    return task.session.ended + len(task.session.asks) if task.session else 0


class Reports(TaskChecker):
    events = frozenset({_REPORT})

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._watches: defaultdict[Thread, dict[Task, _Watch]] = defaultdict(dict)
        #: For each parent, whether each injection since its last turn ended was a report.
        self._injected: defaultdict[Thread, list[bool]] = defaultdict(list)
        self._ever_injected: set[Thread] = set()

    def forget(self, thread: Thread) -> None:
        self._watches.pop(thread, None)
        self._injected.pop(thread, None)
        self._ever_injected.discard(thread)

    def marked(self, mark: str, detail: Json) -> None:
        for watches in self._watches.values() if mark == "restart" else ():
            for watch in watches.values():
                watch.sure = False

    def called(self, call: Call) -> None:
        job = self.board.jobs.get(call)
        if job and job.kind == "watch" and job.task and job.session and call.caller:
            watches = self._watches[call.caller]
            if job.action == "start":
                known = job.session.ended_by(call.at) + sum(ask.shown_at < call.at for ask in job.session.asks)
                watches.setdefault(job.task, _Watch(known, known))
                job.task.watched = True
            elif job.action == "stop" and job.task in watches:
                watches[job.task].sure = False

    def judge(self, job: Job, result: Json) -> None:
        watches = self._watches.get(job.call.caller, {}) if job.call.caller else {}
        if job.kind != "watch" or job.task not in watches or job.task is None:
            return
        watch = watches[job.task]
        if job.action == "start" and job.sound and not watch.sure:
            watch.sure, watch.most, watch.answered_at = True, _events(job.task), job.call.answered_at
        elif (job.action == "stop" and job.sound) or (job.action == "start" and watch.answered_at == NEVER):
            del watches[job.task]

    def commanded(self, command: Command) -> None:
        parent = command.thread
        if not isinstance(parent, Parent):
            return
        if command.kind == "deliver":
            self._ever_injected.add(parent)
            for item in rows(command.items):
                self._check_injection(parent, wrapper.text_of(item) or " ".join(strings_in(item)))
        elif command.kind in ("send", "wake") and self.board.created_by.get(parent) and not parent.children:
            asked = command.kind == "wake" and (parent in self._ever_injected or self._watches.get(parent))
            self.expect(_RULE, asked, "the parent's model left alone", "the bridge began a turn")

    def _check_injection(self, parent: Parent, text: str) -> None:
        event = wrapper.event_in(text)
        self._injected[parent].append(event.get("event") == _REPORT)
        if event.get("event") != _REPORT:
            if str(event.get("thread_id")) not in parent.children:
                self._look_for_tasks(parent, text)
            return
        wrong = problems("tasks/report", event)
        self.expect(_RULE, wrapper.is_wrapped(text) and not wrong, "a wrapped tasks/report", "{0}", text)
        task = self.board.tasks.get(str(event.get("taskId")))
        if task is None:
            self.expect(_RULE, not parent.known_from_birth, "a report only of a task", "{0}", event)
        elif task.access_at < self.ledger.at and not task.is_read_by(parent.id) and task.access_at < _latest(task):
            self.fail("TASK-17", "no report for a parent that may not read the task", "{0}", event)
        elif watch := self._watches[parent].get(task):
            self.expect(_RULE, watch.least < _events(task), "one report for each event", "another: {0}", event)
            # One report may stand for several events.
            watch.least, watch.most = watch.least + 1, _events(task)
        else:
            self.fail(_RULE, "no report without a watch", "{0}", event)

    def _look_for_tasks(self, parent: Parent, text: str) -> None:
        for task in self.board.created_by.get(parent, ()):
            said = [w[:100] for words in task.session.said.values() for w in words] if task.session else []
            marks = [task.id, task.session.thread.id if task.session else "", *said]
            told = any(mark in text for mark in marks if len(mark) >= SHORTEST_QUOTE)
            self.expect(_RULE, not told, "nothing of a task in its parent's thread", "{0}", text)

    def turn_began(self, turn: Turn) -> None:
        injected = self._injected.get(turn.thread)
        if injected and any(injected):
            self.board.report_turns[turn.id] = all(injected) and turn.command is not None

    def turn_ended(self, turn: Turn) -> None:
        if not turn.compaction:
            self._injected.pop(turn.thread, None)
        self.board.report_turns.pop(turn.id, None)
        session = self.board.session_of(turn.thread)
        if session and session.task and not self._watches.get(session.task.creator):
            self.saw(_RULE)

    def desktop_acted(self, parent: Parent, action: DesktopAction) -> None:
        if action == "prompt":
            self._injected.pop(parent, None)
            self.board.report_turns.pop(parent.turn.id if parent.turn else "", None)

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for task, watch in self._watches.get(parent, {}).items():
            kept = task.is_read_by(parent.id) and task.access_at < watch.answered_at
            if watch.sure and kept and _events(task) > watch.most and not parent.maybe_stopped_since(_latest(task)):
                owner = task.session.thread.parent if task.session else None
                due_ms = owner.engine_ms if owner else 0
                yield Debt(_RULE, f"a report of the task {task.id}", (task, watch.most), _latest(task), due_ms)


def _latest(task: Task) -> int:
    """Where the task's latest event stands in the trace."""
    session = task.session
    ends = [turn.ended_at for turn in session.turns if not turn.active] if session else []
    return max([0, *ends, *(ask.at for ask in (session.asks if session else ()))])
