"""Follows the controls through a trace, judges CTRL-1 to 3, 19 and 20, and hands the rest to the topics' modules."""

from collections.abc import Iterable
from dataclasses import replace

from bridgespec.judge.frames import reading
from bridgespec.judge.frames.reading import id_of, obj, text, thread_of
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Child, Command, Debt, DesktopAction, Parent, Thread
from bridgespec.profiles._methods import MethodCall, MethodChecker
from bridgespec.profiles.controls import approvals, catalog, compaction, settings, usage
from bridgespec.profiles.controls.model import TABLES, Control, Reading, View, Write
from bridgespec.trace import Json, Record
from bridgespec_spec import error_codes, limit, problems

_UPDATE, _RESOLVE, _START = "controls/settings/update", "controls/approvals/resolve", "controls/compaction/start"
#: The engine's methods that change something, and the control that each serves.
_WRITES = {"thread/settings/update": _UPDATE, "thread/compact/start": _START}
_ACCOUNT_READS = ("model/", "account/", "permissionProfile/", "configRequirements/")
#: The question without a thread that a control, or a setting in an update, calls for.
_NEEDS = {
    **dict.fromkeys(("controls/models/list", "model", "reasoningEffort", "serviceTier"), "model/list"),
    **dict.fromkeys(TABLES["requirements"], "configRequirements/read"),
    "permissionProfileId": "permissionProfile/list",
    "controls/usage/read": "account/rateLimits/read",
}
_CLOSINGS = ("thread/closed", "thread/archived", "thread/deleted")
_FOLLOWED = approvals.METHODS | {
    *("turn/started", "turn/completed", "item/started", "item/completed", "model/rerouted"),
    *("thread/settings/updated", "thread/tokenUsage/updated", "serverRequest/resolved"),
}
#: Each reply of the engine's renews a control's time, but a bridge that asks without end gets no more after these.
_MOST_READINGS = 10 * TABLES["most_pages"]


class Controls(MethodChecker):
    methods = frozenset(TABLES["methods"])
    rule = "CTRL-1"
    hears = _FOLLOWED.union(_CLOSINGS)

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._verdicts = ledger.verdicts
        self._approvals = approvals.Approvals(ledger.verdicts)
        self._views: dict[str | None, View] = {}
        self._controls: dict[MethodCall, Control] = {}
        #: The bridge's unanswered questions with their parameters, and its unanswered writes by id.
        self._reads: dict[Command, Json] = {}
        self._writes: dict[object, Write] = {}
        #: Writes that the desktop made past the controls, and that the bridge has yet to pass on.
        self._direct: list[tuple[str, Json]] = []
        #: None until a response of this process tells.
        self._frozen: bool | None = None

    # Threads

    def opened(self, parent: Parent, offered: list[Json] | None) -> None:
        record = self._verdicts.record
        result = obj(record.frame.get("result"))
        view = self._views.get(parent.id)
        if view is None:
            view = self._views[parent.id] = View(parent, resumed=offered is None)
            if obj(obj(result.get("thread")).get("status")).get("type") == "active":
                view.current.set(0, {})
        settings.replied(view, result, record.at if view.next.latest else 0)

    def desktop_acted(self, parent: Parent, action: DesktopAction) -> None:
        if action == "unsubscribe":
            self.forget(parent)

    def forget(self, thread: Thread) -> None:
        if view := self._views.pop(thread.id, None):
            view.unsure = True

    def marked(self, mark: str, detail: Json) -> None:
        super().marked(mark, detail)
        if mark == "restart":
            for table in (self._views, self._controls, self._reads, self._writes, self._direct):
                table.clear()
            self._approvals.restart()
            self._frozen = None

    # Frames

    def claims(self, record: Record) -> bool:
        frame = record.frame
        if not isinstance(frame, dict):
            return False
        if super().claims(record):
            return True
        if (method := text(frame.get("method"))) is None:
            return "id" in frame and self._response_passing(record)
        params = obj(frame.get("params"))
        view = self._views.get(thread_of(params))
        if record.source == "desktop":
            if method in _WRITES:
                self._direct.append((method, params))
            elif view and method == "thread/unsubscribe":
                view.unsure = True
        elif record.to == "engine":
            if view and method == "turn/start":
                view.prompted = True
            return method in _WRITES and self._written(record, method, params)
        elif view and record.source == "engine":
            self._from_engine(view, record, method, params)
        elif view and method in _FOLLOWED:
            self._passed_to_desktop(view, record, method)
        return False

    def _from_engine(self, view: View, record: Record, method: str, params: Json) -> None:
        if method in _CLOSINGS:
            self.forget(view.parent)
        if method not in _FOLLOWED:
            return
        if not view.unsure:
            view.unshown.append((method, record.at))
        if method in approvals.METHODS:
            self._approvals.asked(view, record)
        elif method == "serverRequest/resolved":
            self._approvals.withdrawn(params, record.at)
        elif method == "thread/tokenUsage/updated":
            view.token_usage.set(record.at, obj(params.get("tokenUsage")))
        else:
            settings.notified(view, method, params, record.at)
            compaction.notified(view, method, params, record.at)

    def _passed_to_desktop(self, view: View, record: Record, method: str) -> None:
        if method in approvals.METHODS:
            self._approvals.shown(view, record.frame)
        if passed := next((entry for entry in view.unshown if entry[0] == method), None):
            view.unshown.remove(passed)
            view.known = max(view.known, passed[1])

    def _response_passing(self, record: Record) -> bool:
        if record.source == "desktop":
            return self._approvals.answered_directly(record)
        if record.to == "engine":
            resolving = (c for c in self._controls.values() if c.call.method == _RESOLVE and c.valid)
            return self._approvals.submitted(record, resolving, frozen=bool(self._frozen))
        if record.source != "engine" or (write := self._writes.pop(id_of(record.frame), None)) is None:
            return False
        outcome = reading.command_of("", {})
        reading.fill_outcome(outcome, record.frame)
        write.outcome, record.scope = outcome.outcome, write.view.parent.scope
        write.patience_ms = record.t_ms + 1000 * TABLES["announcement_seconds"]
        for control in self._concerned(write.view.parent.id):
            control.call.due_ms = write.patience_ms if control.write is write else max(control.call.due_ms, record.t_ms)
        compaction.answered(self.ledger, write)
        return True

    def _written(self, record: Record, method: str, params: Json) -> bool:
        if (method, params) in self._direct:
            self._direct.remove((method, params))
            return False
        thread_id = thread_of(params)
        controls = [c for c in self._concerned(thread_id) if thread_id and c.call.method == _WRITES[method]]
        if not controls:
            self._judge_if_frozen(method, thread_id)
            return False
        record.scope = controls[0].call.scope
        for control in controls:
            control.asked.append(method)
        self._judge_if_frozen(method, thread_id)
        valid, view = [control for control in controls if control.valid], self._views.get(thread_id)
        self.expect("CTRL-2", valid, "nothing sent for parameters that break the schema", "{0}", method)
        self.expect("CTRL-3", not controls[0].out_of_reach, "nothing sent for the thread {0}", "{1}", thread_id, method)
        if view is None:
            return False
        write = self._writes[id_of(record.frame)] = Write(view, record.at)
        if valid and _WRITES[method] == _UPDATE:
            settings.judge_write(self._verdicts, valid, write, params)
        elif valid:
            compaction.judge_write(self._verdicts, valid, write)
        return True

    # The bridge's other requests, which the core follows too

    def commanded(self, command: Command) -> None:
        controls = self._concerned(command.thread_id)
        if command.kind in ("interrupt", "send") or command.name == "turn/settings/update":
            if isinstance(command.thread, Parent) and any(control.call.method == _UPDATE for control in controls):
                self.fail("CTRL-8", "the running turn left alone", "{0}", command.name)
        elif command.name.startswith(_ACCOUNT_READS) or (command.kind in ("read", "resume") and controls):
            record = self._verdicts.record
            self._reads[command] = obj(record.frame.get("params"))
            # Where cases share a process, a case's own trace should hold the answer that its control rests on.
            if needing := [control for control in controls if command.name in control.needs]:
                served = min(needing, key=catalog.names_an_unlisted_model)
                served.needs.remove(command.name)
                command.scope = record.scope = served.call.scope
            if self._frozen is False or not self._serves_a_tool(command.thread_id):
                self._judge_if_frozen(command.name, command.thread_id)
                for control in controls:
                    control.asked.append(command.name)

    def concluded(self, command: Command) -> None:
        if (params := self._reads.pop(command, None)) is None:
            return
        record = self._verdicts.record
        result = None if "error" in record.frame else obj(record.frame.get("result"))
        for control in self._concerned(command.thread_id):
            if len(control.readings) < _MOST_READINGS * len(self._controls):
                control.readings.append(Reading(command.name, params, result))
                control.call.due_ms = max(control.call.due_ms, record.t_ms)
        if result and "thread" in result and (view := self._views.get(command.thread_id)):
            settings.replied(view, result, record.at)

    def _concerned(self, thread_id: str | None) -> list[Control]:
        """A request that names no thread may serve any control."""
        return [control for control in self._controls.values() if thread_id in (None, control.call.thread_id)]

    def _serves_a_tool(self, thread_id: str | None) -> bool:
        return any(view.parent.calls for name, view in self._views.items() if thread_id in (None, name))

    def _judge_if_frozen(self, method: str, thread_id: str | None) -> None:
        if self._frozen and (thread_id is None or thread_id in self._views):
            self.fail("CTRL-20", "no engine call for a frozen control", "{0}", method)

    # Controls

    def requested(self, call: MethodCall) -> None:
        schema = TABLES["methods"][call.method].get("params")
        thread_id = call.thread_id if schema else None
        thread, view = self.ledger.threads.get(thread_id or ""), self._views.get(thread_id)
        hidden = isinstance(thread, Child) and thread.kind != "profile"
        control = self._controls[call] = Control(
            call,
            view,
            known=view.known if view else 0,
            valid=not (schema and problems(f"controls/{schema}", call.params)),
            out_of_reach=hidden or bool(thread_id and thread is None and self.ledger.staged),
        )
        if control.valid and not control.out_of_reach:
            chosen = [name for name, value in call.params.items() if value is not None]
            control.needs = {_NEEDS[name] for name in (call.method, *chosen) if name in _NEEDS}
        if call.method == _RESOLVE and control.valid:
            self._approvals.requested(control)

    def responded(self, call: MethodCall) -> None:
        control, frozen = self._controls.pop(call), call.code == "CONTROLS_FROZEN"
        if frozen or self._frozen:
            expected = "CONTROLS_FROZEN for every control of one process, or for none"
            self.expect("CTRL-19", self._frozen in (None, frozen), expected, "{0} differs", call.method)
        if frozen:
            self.expect("CTRL-20", not control.asked, "no engine call for a frozen control", "{0}", control.asked)
        self._frozen = frozen if self._frozen is None else self._frozen
        if self._is_well_formed(call) and not frozen and self._is_admitted(control):
            if call.result is not None:
                self._judge_result(control)
            elif control.write and error_codes()[str(call.code)].effect == "none":
                self.fail("CTRL-8", "nothing sent for an update that gets {0}", "it was sent", call.code)

    def _is_well_formed(self, call: MethodCall) -> bool:
        if call.result is None:
            schema, value = "error", self._verdicts.record.frame["error"]
        else:
            schema, value = TABLES["methods"][call.method]["result"], call.result
        if found := problems(f"controls/{schema}", value):
            self.fail("CTRL-1", f"a response that follows controls/{schema}.json", "at {0}: {1}", *found[0])
            return False
        codes = [code.code for code in error_codes().values() if call.method in code.tools]
        return self.expect(
            "CTRL-1", call.result is not None or call.code in codes, "one of {0}", "{1}", codes, call.code
        )

    def _is_admitted(self, control: Control) -> bool:
        call = control.call
        if not control.valid:
            self.expect("CTRL-2", call.code, "INVALID_INPUT for {0}", "success", call.params)
        elif control.out_of_reach:
            hides = call.code == "THREAD_NOT_FOUND"
            self.expect("CTRL-3", hides, "THREAD_NOT_FOUND for {0}", "{1}", call.thread_id, call.code or call.result)
        return control.valid and not control.out_of_reach

    def _judge_result(self, control: Control) -> None:
        method, view, verdicts = control.call.method, control.view, self._verdicts
        followed = view if view and not view.unsure else None
        if method == "controls/models/list":
            catalog.judge_list(verdicts, control)
        elif method == "controls/usage/read":
            usage.judge_quota(verdicts, control)
            if followed or control.call.thread_id is None:
                usage.judge_context(verdicts, control)
        elif followed:
            judge = {
                "controls/settings/read": settings.judge_read,
                _UPDATE: settings.judge_update,
                "controls/approvals/list": lambda _, *about: self._approvals.judge_list(*about),
                _RESOLVE: lambda _, *about: self._approvals.judge_resolve(*about),
                _START: compaction.judge_start,
                "controls/compaction/read": compaction.judge_read,
            }[method]
            judge(verdicts, control, followed)

    def owed(self, parent: Parent) -> Iterable[Debt]:
        reading_out = any(command.thread_id is None for command in self._reads)
        waits = reading_out or any(write.view.parent is parent for write in self._writes.values())
        for debt in super().owed(parent):
            yield replace(debt, due_ms=debt.due_ms + 1000 * limit("engine_reply_seconds")) if waits else debt
        yield from self._approvals.owed(parent)
