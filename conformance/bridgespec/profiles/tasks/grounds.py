"""The grounds on which a call may, or must, be refused."""

from collections.abc import Iterator

from bridgespec.judge.checkers import codes
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Cause, Parent, Thread
from bridgespec.judge.settings import Settings
from bridgespec.profiles.permits.grants import Grants
from bridgespec.profiles.tasks.model import LIMITS, MAKERS, Board, Job, Session, Task
from bridgespec_spec import error_codes

_ENGINE = ("TARGET_UNAVAILABLE", "DISPATCH_REFUSED", "STOP_NOT_CONFIRMED", "FORK_UNAVAILABLE")
_NEEDS_A_THREAD = ("fork", "send", "queue", "stop")


def grounds(ledger: Ledger, board: Board, job: Job) -> Iterator[Cause]:
    call, caller = job.call, job.call.caller
    for fault in call.faults:
        yield Cause("TASK-2", fault.codes, fault.message, True)
    if ledger.is_scrubbed(job.arguments.get("gitRev", "")):
        yield Cause("TASK-8", ("BAD_REQUEST",), "the revision may have looked like an option")
    if call.repeats or call.namespaced:
        yield Cause("TASK-2", ("BAD_REQUEST", *codes.child("REQUEST_INVALID")), "the core refuses such a call")
    if not isinstance(caller, Parent) or not caller.managed or not caller.opened:
        surely = caller is not None and (not isinstance(caller, Parent) or caller.managed is False)
        yield Cause("TASK-9", ("NO_CALLER",), "the caller is no managed parent", surely)
    if call.faults or not isinstance(caller, Parent):
        return
    if job.is_write and call.turn_id in board.report_turns:
        surely = board.report_turns[call.turn_id] and not job.first
        yield Cause("TASK-17", ("REPORT_TRIGGERED",), "a report opened this turn", surely)
    yield from _of_the_operation(board, job, caller)
    yield from _of_the_task(job, caller)
    yield from _beyond_the_bridge(ledger, job, caller)
    if job.first is None:
        yield from _of_the_turn(job)
        yield from _of_the_limit(board, job, caller)
        yield from _of_permits(ledger, board.grants, job, caller)


def _of_the_operation(board: Board, job: Job, caller: Parent) -> Iterator[Cause]:
    first, named = job.first, job.arguments.get("operationId")
    if job.kind == "operation" and job.action != "list":
        known = board.operations.get((caller.id, str(named)))
        if not (known and known.call.success and known.call.answered_at < job.call.at):
            surely = known is None and caller.known_from_birth and named not in caller.call_ids
            yield Cause("TASK-3", ("OPERATION_UNKNOWN",), "the caller has no such operation", surely)
    elif first:
        withdrawn = bool(first.letter and first.letter.dropped == "withdrawn")
        if withdrawn or (first.kind, first.call.arguments) != (job.kind, job.call.arguments):
            surely = withdrawn or (first.kind, first.arguments) != (job.kind, job.arguments)
            yield Cause("TASK-3", ("OPERATION_CONFLICT",), "the id stands for something else", surely)
    elif job.reuses_id:
        yield Cause("TASK-3", ("OPERATION_CONFLICT",), "the id was used before")
    letter = (first or job).letter
    if job.kind == "send" and letter and letter.send and letter.send.outcome in ("pending", "uncertain"):
        yield Cause("TASK-4", ("DELIVERY_UNKNOWN",), "the engine did not say that it took the message")


def _of_the_task(job: Job, caller: Parent) -> Iterator[Cause]:
    task, arguments = job.task, job.arguments
    if job.kind == "operation" or (job.kind == "watch" and job.action != "start"):
        if task is None or not task.is_read_by(caller.id):
            yield Cause("TASK-17", ("TASK_NOT_FOUND", "NOT_READER"), "it names a task that the caller cannot read")
        return
    if task is None:
        if "taskId" in arguments or "sourceTaskId" in arguments:
            early = ("NOT_READY",) if any(other.tool.endswith(MAKERS) for other in caller.calls) else ()
            yield Cause("TASK-2", ("TASK_NOT_FOUND", *early), "there is no such task", caller.known_from_birth)
        return
    changing = task.access_at > job.call.at
    surely = not changing and job.first is None
    leaves = job.action == "unobserve" and arguments.get("sessionId", caller.id) == caller.id
    if job.is_write and not (leaves and task.is_read_by(caller.id)):
        also = ("NOT_READER",) if leaves or job.first else ()
        if task.released or changing:
            yield Cause("TASK-17", ("NOT_MANAGED", *also), "the task was released", surely)
        if task.owner != caller.id or changing:
            yield Cause("TASK-17", ("NOT_CONTROLLER", *also), "the caller does not own the task", surely)
    elif not task.is_read_by(caller.id) or changing:
        yield Cause("TASK-17", ("NOT_READER",), "the caller may not read the task", not changing)
    if "expectedOwnerEpoch" in arguments and (arguments["expectedOwnerEpoch"] != task.epoch or changing):
        yield Cause("TASK-17", ("STALE_OWNER_EPOCH",), f"the owner epoch is {task.epoch}", surely and job.is_write)
    if arguments.get("expectedBindingVersion", 1) != 1:
        yield Cause("TASK-17", ("STALE_BINDING",), "the binding's version is 1", surely and job.is_write)
    if task.session is None and job.kind != "read":
        yield Cause("TASK-2", ("NOT_READY", "NO_BINDING"), "the task is not ready", job.kind in _NEEDS_A_THREAD)


def _of_the_turn(job: Job) -> Iterator[Cause]:
    session, arguments = job.session, job.arguments
    if session is None:
        return
    if job.kind == "fork":
        yield from _of_the_source(job, session)
    if job.kind not in ("send", "stop"):
        return
    number = session.turns.index(job.found) + 1 if job.found else 0
    steady = job.found.shown_at < job.call.at if job.found else session.steady_since(job.call.at)
    if "expectedTurn" in arguments and (job.found or job.kind == "send" or not steady):
        other = arguments["expectedTurn"] != number
        if other or not session.steady_since(job.call.at):
            opened_since = number < arguments["expectedTurn"] <= len(session.turns) and job.found is not None
            yield Cause("TASK-13", ("STALE_TURN",), "it names no open turn", other and steady and not opened_since)
    if "expectedStartSeq" in arguments:
        yield Cause("TASK-13", ("STALE_TURN",), "the bridge numbers its own history")
    waiting = [
        letter for letter in session.letters if letter.queued and letter is not job.letter and not letter.dropped
    ]
    waiting = [letter for letter in waiting if not letter.send or letter.send.concluded_at > job.call.at]
    if arguments.get("mode") == "interrupt_and_send" and waiting:
        surely = any(letter.id and not letter.send and letter.job.call.answered_at < job.call.at for letter in waiting)
        yield Cause("TASK-12", ("DISPATCH_REFUSED",), "other messages wait for the next turn", surely)
    elif arguments.get("mode") == "queue" and len(waiting) >= LIMITS["queued_messages"]:
        yield Cause("TASK-12", ("DISPATCH_REFUSED",), "the queue is full")
    if arguments.get("mode") == "interrupt_and_send" and job.found and job.found.end_shown_at > job.call.at:
        yield Cause("TASK-13", ("STOP_NOT_CONFIRMED",), "the turn did not end")


def _of_the_source(job: Job, source: Session) -> Iterator[Cause]:
    known = source.turns[: source.ended_by(job.call.at)]
    if "atSeq" in job.arguments or not any(turn.status == "completed" for turn in known):
        surely = not any(turn.status == "completed" for turn in source.turns)
        yield Cause("TASK-6", ("FORK_UNAVAILABLE",), "the source has no completed turn", surely)


def _of_the_limit(board: Board, job: Job, caller: Parent) -> Iterator[Cause]:
    if job.kind not in MAKERS and (job.action != "transfer" or job.arguments["sessionId"] == caller.id):
        return
    owner = caller.id if job.kind in MAKERS else job.arguments["sessionId"]
    if len(board.tasks) + len(caller.calls) < LIMITS["tasks"] and caller.known_from_birth:
        return
    owned = [task for task in board.tasks.values() if task.owner == owner]
    held = [task for task in owned if not task.released or task.access_at > job.call.at]
    rivals = sum(other.kind in MAKERS for other in board.jobs_of(caller))
    if len(held) + rivals >= LIMITS["tasks"] or not caller.known_from_birth:
        surely = sum(_surely_held(task, job) for task in held) >= LIMITS["tasks"]
        yield Cause("TASK-2", ("MANAGED_TARGET_LIMIT",), f"the owner has {LIMITS['tasks']} tasks", surely)


def _surely_held(task: Task, job: Job) -> bool:
    return task.session is not None and task.access_at < job.call.at and task.origin.call.answered_at < job.call.at


def wanted_identity(job: Job, caller: Thread) -> Settings:
    """The provider, model and effort that the call's work runs on."""
    like = job.session.thread.settings if job.session else caller.settings
    model = job.arguments.get("model", like.model)
    base = next(
        (settings for settings in (like, caller.settings) if settings.model == model), Settings(provider="openai")
    )
    return Settings(
        model, job.arguments.get("provider", base.provider), job.arguments.get("reasoningEffort", base.effort)
    )


def needs_permit(work: Settings, holder: Thread) -> bool:
    return (work.provider, work.model) != (holder.settings.provider, holder.settings.model)


def _of_permits(ledger: Ledger, grants: list[Grants], job: Job, caller: Parent) -> Iterator[Cause]:
    work = wanted_identity(job, caller)
    if job.kind not in (*MAKERS, "send") or not needs_permit(work, caller):
        return
    title = job.arguments.get("title") or (job.task and job.task.origin.arguments.get("title"))
    asked = {"model": work.model, "reasoning_effort": work.effort or "", "task_name": title}
    states = grants[max(0, sum(state.at <= job.call.at for state in grants) - 1) :]
    uncovered = [state.until_ms(caller.id, asked) < ledger.t_ms for state in states]
    if any(uncovered) or not grants:
        yield Cause("TASK-10", codes.POLICY, "no permit covers the model", bool(grants) and all(uncovered))


def _beyond_the_bridge(ledger: Ledger, job: Job, caller: Parent) -> Iterator[Cause]:
    thread = job.session.thread if job.session else None
    families = [caller, *([thread.parent] if thread and thread.parent else [])]
    if any(family.trouble_at > job.call.at or family.commands for family in families) or (thread and thread.misread):
        yield Cause("TASK-2", _ENGINE, "the engine failed")
    if thread and job.kind == "send" and (caller.settings.restricted or thread.troubled):
        yield Cause("TASK-9", ("DISPATCH_REFUSED",), "the task may have permissions that the caller lacks")
    if job.kind == "access" and job.action in ("observe", "transfer"):
        other = ledger.threads.get(job.arguments["sessionId"])
        if not (isinstance(other, Parent) and other.managed):
            yield Cause("TASK-17", ("TARGET_UNAVAILABLE",), "sessionId is no managed parent")
    if not ledger.staged or ledger.damaged:
        yield Cause("TASK-2", ("NO_DURABLE_STATE", "TARGET_UNAVAILABLE"), "storage")
    if not caller.known_from_birth:
        everything = tuple(code for code, entry in error_codes().items() if entry.profile == "tasks")
        yield Cause("TASK-2", everything, "the trace may not hold the task's past")
