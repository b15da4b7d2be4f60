"""That the tools are offered, that each call is answered, and that a refusal has a ground."""

from collections.abc import Iterator

from bridgespec.judge.checkers import codes
from bridgespec.judge.frames.reading import obj
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Call, Debt, Parent, Thread
from bridgespec.profiles.permits.grants import EVERYTHING, grants_of
from bridgespec.profiles.tasks.grounds import grounds
from bridgespec.profiles.tasks.model import MAKERS, PREFIX, TOOLS, Job, Letter, TaskChecker
from bridgespec.trace import Json
from bridgespec_spec import advertised_schema, call_faults, error_codes, limit

#: git may take this long on the runner's small repositories before the answer is due.
_WORKSPACE_MS = 20_000
_WITH_OPERATION = (*MAKERS, "send", "queue", "stop")


class Admission(TaskChecker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: What each new parent's tools lack. It counts once the parent calls one, so that no core case is blamed.
        self._lacking: dict[Thread, list[str]] = {}

    def forget(self, thread: Thread) -> None:
        self._lacking.pop(thread, None)

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self.board.jobs.clear()
        elif mark == "permits" and "parents" not in detail:
            self.board.grants[:] = [*(self.board.grants or [EVERYTHING]), grants_of(self.ledger.verdicts.record)]

    def opened(self, parent: Parent, offered: list[Json] | None) -> None:
        if offered is None or not parent.managed:
            return
        fields = {tool.get("name"): obj(obj(tool.get("inputSchema")).get("properties")) for tool in offered}
        self._lacking[parent] = [tool for tool in sorted(TOOLS) if tool not in fields] or [
            f"{tool}.{name}"
            for tool in TOOLS
            for name in advertised_schema(tool)["properties"]
            if name not in fields[tool]
        ]

    def called(self, call: Call) -> None:
        if call.tool not in TOOLS:
            return
        if call.caller and (lacking := self._lacking.pop(call.caller, None)) is not None:
            actual = "none of them. Is the profile switched on?" if len(lacking) == len(TOOLS) else "no {0}"
            self.expect("TASK-1", not lacking, "the conductor_ tools added to dynamicTools", actual, lacking)
        call.faults = call_faults(call.tool, call.raw_arguments)
        known = advertised_schema(call.tool)["properties"]
        defaults = {name: field["default"] for name, field in known.items() if "default" in field}
        job = self.board.jobs[call] = Job(
            call, call.tool.removeprefix(PREFIX), {} if call.faults else defaults | call.arguments
        )
        call.text = job.arguments.get("text") or job.arguments.get("instruction")
        job.task = self.board.tasks.get(job.arguments.get("taskId") or job.arguments.get("sourceTaskId", ""))
        job.found = job.session.open_turn if job.session else None
        self._enrol(job)

    def _enrol(self, job: Job) -> None:
        """Tie the call to its operation, and give it a letter unless it is a retry."""
        call, named = job.call, job.arguments.get("operationId")
        job.first = None
        if named and job.kind in _WITH_OPERATION and job.is_write:
            earlier = self.board.operations.get((call.thread_id, named))
            if earlier and self._binds(earlier):
                job.first = earlier
                return
            job.reuses_id = earlier is not None and not _came_to_nothing(earlier.call)
            self.board.operations[call.thread_id, named] = job
        if job.kind in (*MAKERS, "send") and call.text and call.text.strip():
            job.letter = Letter(job, [call.text], queued=job.arguments.get("mode") == "queue")
            if job.session and job.kind == "send":
                job.session.letters.append(job.letter)

    def _binds(self, earlier: Job) -> bool:
        call, letter = earlier.call, earlier.letter
        if call.pending:
            return call in self.board.jobs or bool(letter and letter.send and not letter.failed)
        if earlier.kind == "send" and letter and letter.failed:
            return False
        return bool(call.success) or call.code == "DELIVERY_UNKNOWN"

    def judge(self, job: Job, result: Json) -> None:
        call, causes = job.call, list(grounds(self.ledger, self.board, job))
        must = next((cause for cause in causes if cause.certain), None)
        if call.success and must:
            self.fail(must.rule, "refused with {0}, since {1}", "the call succeeded", must.codes[0], must.why)
        elif call.success:
            job.sound = self.follows("TASK-2", f"tasks/{job.kind}_result", result)
            if isinstance(named := result.get("operationId"), str):
                self.board.operations.setdefault((call.thread_id, named), job)
        else:
            self.follows("TASK-2", "core/error", result)
            if fitting := [cause for cause in causes if call.code in cause.codes]:
                self.saw(*(cause.rule for cause in fitting if cause.certain))
            elif must:
                self.fail(
                    must.rule, "refused with {0}, since {1}", "refused with {2}", must.codes[0], must.why, call.code
                )
            else:
                self.fail(_rule_of_refusal(job), "the call carried out", "refused with {0}", result)
            if job.letter and job.letter.send and _came_to_nothing(call):
                rule = must.rule if must else "TASK-2"
                self.fail(rule, "no effect from a call refused with {0}", "its message was sent", call.code)
            for retry in self.board.jobs_of(call.parent):
                if retry.first is job and not self._binds(job):
                    self._enrol(retry)

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for job in self.board.jobs_of(parent):
            call, spare_ms = job.call, 0
            if job.kind == "wait" and job.arguments:
                continue
            if job.kind in MAKERS and job.arguments.get("gitStrategy", "existing_directory") != "existing_directory":
                spare_ms = _WORKSPACE_MS
            elif (job.kind == "stop" or job.arguments.get("mode") == "interrupt_and_send") and job.found:
                spare_ms = 1000 * limit("stop_seconds") * job.found.active
            yield Debt("TASK-2", f"the answer to {call.tool}", call, call.at, call.t_ms + spare_ms)


def _came_to_nothing(call: Call) -> bool:
    return call.code in codes.POLICY or (call.code in error_codes() and error_codes()[call.code].effect == "none")


def _rule_of_refusal(job: Job) -> str:
    """A retry is owed its first result, and any other refusal breaks the rule that its code belongs to."""
    entry = error_codes().get(job.call.code or "")
    if job.call.code in codes.POLICY:
        return "TASK-10"
    return "TASK-3" if job.first else entry.rule if entry and entry.profile == "tasks" else "TASK-2"
