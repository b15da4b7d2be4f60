"""What create and fork make: one task for one operation, on the right thread, with the right context and directory."""

import posixpath
from collections import defaultdict, deque
from typing import NamedTuple

from bridgespec.judge.frames.reading import obj, rows, text
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL, Command, Parent, Thread
from bridgespec.judge.settings import first_difference, is_wider, same_directory
from bridgespec.judge.strings import strings_in
from bridgespec.profiles.tasks.grounds import needs_permit, wanted_identity
from bridgespec.profiles.tasks.model import (
    LIMITS,
    MAKERS,
    SHORTEST_QUOTE,
    TABLES,
    TOOLS,
    Job,
    Session,
    Task,
    TaskChecker,
)
from bridgespec.trace import Json, Record

_REMEMBERED_REMARKS = 200
#: The arguments for which a correct bridge may fail a preparation.
_MAY_FAIL = ("cwd", "repoPath", "worktreePath", "preset", "provider", "model", "reasoningEffort")


class _Remark(NamedTuple):
    """Something said or thought in a parent's own conversation."""

    turn_id: str
    kind: str
    text: str


class Creation(TaskChecker):
    hears = frozenset({"item/completed"})

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._remarks: defaultdict[str, deque[_Remark]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_REMARKS))

    def forget(self, thread: Thread) -> None:
        self._remarks.pop(thread.id, None)

    def claims(self, record: Record) -> bool:
        frame = obj(record.frame)
        if record.source == "engine" and frame.get("method") == "item/completed":
            params = obj(frame.get("params"))
            item, thread_id = obj(params.get("item")), str(params.get("threadId"))
            if isinstance(self.ledger.threads.get(thread_id), Parent):
                parts = [obj(part).get("text", part) if obj(part) else part for part in rows(item.get("content"))]
                for words in strings_in([item.get("text"), item.get("summary"), parts]):
                    self._remarks[thread_id].append(_Remark(str(params.get("turnId")), str(item.get("type")), words))
        return False

    def commanded(self, command: Command) -> None:
        session = self.board.session_of(command.thread)
        if command.kind == "send" and session and (owner := session.thread.parent) and not session.open_turn:
            held, limit = session.thread.settings, owner.settings
            if limit.restricted:
                texts = "permissions within the owner's: {0}", "{1}"
                shown = [(settings.sandbox, settings.approval) for settings in (limit, held)]
                self.expect("TASK-9", not is_wider(held, limit), *texts, *shown)

    def judge(self, job: Job, result: Json) -> None:
        caller = job.call.caller
        if job.kind not in MAKERS or not isinstance(caller, Parent):
            return
        origin = job.first or job
        known = next((task for task in self.board.created_by[caller] if task.origin is origin), None)
        if job.sound and known:
            got = result["taskId"], result.get("sessionId") if known.session else None
            wanted = known.id, known.session and known.session.thread.id
            self.expect("TASK-3", got == wanted, "the first call's task and session, {0}", "{1}", wanted, got)
        elif job.sound:
            self._register(origin, caller, result)
        if job.sound and caller.known_from_birth and not job.reuses_id:
            overlapped = job.first and job.first.call.answered_at > job.call.at
            retried = any(other.first is job for other in self.board.jobs_of(caller)) or known
            if not (overlapped or (retried and not job.first)):
                texts = "replayed: {0}", "replayed: {1}"
                self.expect(
                    "TASK-3", result["replayed"] == bool(job.first), *texts, bool(job.first), result["replayed"]
                )
        self._look_for_spare_threads(job, caller, result)

    def _register(self, job: Job, caller: Parent, result: Json) -> None:
        task = Task(result["taskId"], job, caller, caller.id)
        if not self.expect("TASK-3", task.id not in self.board.tasks, "a new task", "{0} again", task.id):
            return
        self.board.tasks[task.id] = task
        self.board.created_by[caller].append(task)
        if job.letter:
            job.letter.id = result.get("messageId")
        session = self.board.sessions.get(result.get("sessionId", ""))
        is_new = session in self.board.unnamed
        if session and is_new:
            self.board.unnamed.remove(session)
        if result["preparation"] != "ready":
            self._judge_failure(job, caller, session)
        elif session and is_new:
            task.session, session.task = session, task
            session.thread.parent, session.thread.origin = caller, job.call
            self._check_thread(job, caller, session)
            self._check_directory(job, caller, session, result)
            if job.kind == "fork":
                self._check_fork(job, session)
            else:
                self._check_context(job, caller, session, result)
            session.given.clear()
        elif caller.known_from_birth:
            self.fail("TASK-5", "a sessionId that names a thread started for this task", "{0}", result["sessionId"])
        else:
            del self.board.tasks[task.id]
            self.board.created_by[caller].pop()

    def _judge_failure(self, job: Job, caller: Parent, session: Session | None) -> None:
        plain = job.arguments["gitStrategy"] == "existing_directory" and not job.arguments.keys() & _MAY_FAIL
        cancelled = any(call.arguments.get("action") == "cancel" for call in (*caller.calls, *caller.answered))
        hindered = caller.trouble_at > job.call.at or caller.settings.restricted or cancelled or job.reuses_id
        if plain and not hindered and self.ledger.staged and self.ledger.restarted_at < job.call.at:
            self.fail("TASK-2", "a ready task", "{0}", job.call.payload)
        if not plain and not hindered:
            self.expect("TASK-7", session is None, "no thread for a task that could not be prepared", "one was started")
        if job.letter:
            self.expect("TASK-7", not job.letter.send, "no instruction sent to a task that failed", "it was sent")
            job.letter.dropped = "refused"

    def _look_for_spare_threads(self, job: Job, caller: Parent, result: Json) -> None:
        own = [session for session in self.board.unnamed if session.thread.parent is caller]
        spare = [session for session in own if session.thread.start and session.thread.start.at > job.call.at]
        if len(spare) <= sum(other.kind in MAKERS for other in self.board.jobs_of(caller)):
            return
        self.board.unnamed.remove(spare[0])
        if caller.trouble_at < job.call.at and result.get("preparation") != "cancelled":
            failed = result.get("preparation") == "failed"
            rule = "TASK-3" if job.first else "TASK-7" if failed else "TASK-2"
            self.fail(rule, "no thread but that of a new, ready task", "{0} was started", spare[0].thread.id)

    def _check_thread(self, job: Job, caller: Parent, session: Session) -> None:
        thread, wanted = session.thread, wanted_identity(job, caller)
        wrong = thread.misread or first_difference(wanted, thread.settings)
        self.expect("TASK-5", not wrong, "a thread with the {0} {1}", "{2}", *(wrong or ()))
        self.expect("TASK-5", not thread.settings.ephemeral, "a stored thread", "an ephemeral one")
        tools = sorted({CHILD_TOOL, CONTROL_TOOL, *TOOLS}.intersection(thread.start.tools if thread.start else ()))
        self.expect("TASK-9", not tools, "no tool to delegate with", "{0}", tools)
        if self.board.grants and not needs_permit(wanted, caller):
            self.saw("TASK-10")

    def _check_directory(self, job: Job, caller: Parent, session: Session, result: Json) -> None:
        arguments, cwd, home = job.arguments, session.thread.settings.cwd or "", caller.settings.cwd or ""
        texts = "a thread in {0}", "one in {1}"
        self.expect("TASK-7", same_directory(cwd, result["workspacePath"]), *texts, result["workspacePath"], cwd)
        shared = (job.session.thread.settings.cwd or "") if job.session else home
        named = arguments.get("worktreePath" if arguments["gitStrategy"] in TABLES["worktree_strategies"] else "cwd")
        if arguments["gitStrategy"] != "existing_directory":
            apart = not same_directory(cwd, shared) and not same_directory(cwd, home)
            self.expect("TASK-7", apart, "a directory of the task's own", "it shares {0}", cwd)
        elif named is None:
            self.expect("TASK-7", same_directory(cwd, shared), *texts, shared, cwd)
        # A real machine may reach the directory through a link, which the bridge resolves.
        if self.ledger.staged and (named or caller.settings.restricted):
            self.expect("TASK-8", _is_inside(cwd, home), "a directory inside {0}", "{1}", home, cwd)

    def _check_context(self, job: Job, caller: Parent, session: Session, result: Json) -> None:
        start, remarks = session.thread.start, self._remarks[caller.id]
        self.expect("TASK-6", start and start.name == "thread/start", "a fresh thread", "a fork")
        is_brief = job.arguments["contextMode"] == "brief"
        statuses = {turn.id: turn.status for turn in caller.turns.values()}
        public = [r for r in remarks if r.kind != "reasoning" and statuses.get(r.turn_id, "completed") is not None]
        allowed = [*strings_in(job.arguments), *(remark.text for remark in public if is_brief)]
        for remark in remarks:
            quote = remark.text[: LIMITS["brief_quote"]]
            if len(quote) >= SHORTEST_QUOTE and any(quote in given for given in session.given):
                texts = "only what the contextMode {0} gives", "the thread was given {1}"
                self.expect("TASK-6", any(quote in own for own in allowed), *texts, job.arguments["contextMode"], quote)
        completed = [
            turn for turn in caller.turns.values() if turn.status == "completed" and turn.ended_at < job.call.at
        ]
        said = [r.text for r in public if completed and (r.turn_id, r.kind) == (completed[-1].id, "agentMessage")]
        if not is_brief:
            self.expect("TASK-6", result["contextStatus"] == "none", "contextStatus: none", "injected")
        elif said and not self.ledger.is_scrubbed(said[-1]) and caller.trouble_at < job.call.at:
            quote = said[-1][: LIMITS["brief_quote"] // 2]  # in code points, each of at most two units
            quoted = any(quote in given or self.ledger.is_scrubbed(given) for given in session.given)
            texts, status = ("a brief that quotes {0}", "contextStatus: {1}, without it"), result["contextStatus"]
            self.expect("TASK-6", status == "injected" and quoted, *texts, quote, status)

    def _check_fork(self, job: Job, session: Session) -> None:
        source, start = job.session, session.thread.start
        if source is None or start is None:
            return
        params = session.start_params
        forked = start.name == "thread/fork" and params.get("threadId") == source.thread.id
        if not self.expect(
            "TASK-6", forked, "a fork of {0}", "{1} of {2}", source.thread.id, start.name, params.get("threadId")
        ):
            return
        copied = [turn for turn in source.turns if turn.requested_at < start.at]
        ids = [turn.id for turn in copied]
        copied = copied[: ids.index(last) + 1] if (last := text(params.get("lastTurnId"))) in ids and last else copied
        whole = bool(copied) and copied[-1].status == "completed" and copied[-1].ended_at < start.at
        self.expect("TASK-6", whole, "a fork that ends on a completed turn", "it ends on one that was not")
        if "atSeq" not in job.arguments:
            left = [
                turn for turn in source.turns[len(copied) : source.ended_by(job.call.at)] if turn.status == "completed"
            ]
            self.expect("TASK-6", not left, "a fork of every completed turn", "{0} is left out", left and left[0].id)
        session.turns[:0], session.inherited = copied, len(copied)
        session.said.update({turn.id: source.said[turn.id] for turn in copied})
        session.heard[:0] = [(turn_id, words) for turn_id, words in source.heard if turn_id in ids[: len(copied)]]
        session.thoughts.extend(source.thoughts)


def _is_inside(path: str, folder: str) -> bool:
    inner, outer = (posixpath.normpath(name.replace("\\", "/")).rstrip("/") + "/" for name in (path, folder))
    return inner.startswith(outer)
