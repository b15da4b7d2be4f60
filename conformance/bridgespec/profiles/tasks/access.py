"""Who owns and who observes each task, and that list and access say so."""

from bridgespec.judge.model import NEVER, Call, Parent
from bridgespec.profiles.tasks.cards import check_acceptance
from bridgespec.profiles.tasks.model import MAKERS, Job, Task, TaskChecker
from bridgespec.trace import Json

_RULE = "TASK-17"


class Access(TaskChecker):
    """The last to see each answer."""

    def called(self, call: Call) -> None:
        job = self.board.jobs.get(call)
        if job and job.task and _may_change_access(job):
            job.task.access_at = NEVER

    def judge(self, job: Job, result: Json) -> None:
        del self.board.jobs[job.call]
        if job.kind == "list" and job.sound:
            self._check_list(job, result)
        if job.kind != "access" or job.task is None:
            return
        task = job.task
        rivals = any(other.task is task and _may_change_access(other) for other in self.board.jobs.values())
        if job.sound:
            self._apply(job, task)
        if task.access_at == NEVER and not rivals:
            task.access_at = self.ledger.at
        if job.sound and not rivals and (job.is_write or task.access_at < job.call.at):
            wanted = task.owner, task.epoch, sorted(task.observers)
            got = result["ownerSessionId"], result["ownerEpoch"], sorted(result["observers"])
            self.expect(_RULE, got == wanted, "the owner, epoch and observers {0}", "{1}", wanted, got)

    def _apply(self, job: Job, task: Task) -> None:
        other, former = job.arguments.get("sessionId", job.call.thread_id), task.owner
        if job.action == "release":
            task.released = True
        elif job.action == "observe" and other != task.owner:
            task.observers.add(other)
        elif job.action in ("unobserve", "transfer"):
            task.observers.discard(other)
            if job.action == "transfer" and other != task.owner:
                task.owner, task.epoch = other, task.epoch + 1
        if task.session and (task.released or task.owner != former):
            for letter in task.session.queue:
                letter.dropped = "withdrawn"
            owner = self.ledger.threads.get(task.owner)
            task.session.thread.parent = owner if isinstance(owner, Parent) else None

    def _check_list(self, job: Job, result: Json) -> None:
        caller, at = job.call.thread_id, job.call.at
        listed = {row["taskId"]: row for row in result["tasks"]}
        for task in self.board.tasks.values():
            if task.access_at < at and task.origin.call.answered_at < at:
                row, reads = listed.get(task.id), task.is_read_by(caller)
                texts = "the task {0} listed only for those who may read it", "listed: {1}"
                self.expect(_RULE, (row is not None) == reads, *texts, task.id, row is not None)
                if row and task.verdict_at < at:
                    check_acceptance(self, task, row)
        parent = job.call.parent
        making = any(other.kind in MAKERS for other in self.board.jobs_of(parent))
        if parent and parent.known_from_birth and not (making or self.ledger.restarted_at):
            strangers = sorted(listed.keys() - self.board.tasks.keys())
            self.expect("TASK-2", not strangers, "only tasks that a call made", "{0}", strangers)


def _may_change_access(job: Job) -> bool:
    task, caller = job.task, job.call.thread_id
    return job.kind == "access" and job.is_write and bool(task and (task.is_read_by(caller) or task.access_at == NEVER))
