"""The lineage rules, as far as a log can show them."""

from bridgespec.harness_logs.family import Families, describe
from bridgespec.harness_logs.session import Mark, Session
from bridgespec.results import CaseResult, Finding
from bridgespec.text import brief

#: From narrow to wide.
_SANDBOXES = ("read-only", "workspace-write", "danger-full-access")


def judge(session: Session, families: Families) -> CaseResult:
    checks = _Checks(session, families.parents.get(session))
    checks.case.not_checked = families.orphans.get(session)
    checks.header(own_ancestor=session in families.own_ancestors)
    checks.numbering()
    checks.turns()
    if session.header.parent_session is not None:
        checks.depth()
        if session.inherited:
            checks.cut()
            checks.inheritance()
    if session.delegated:
        checks.fresh_context()
        # A child that was killed before its first request may not have been set up yet.
        if (request := session.first_request) is not None:
            checks.descriptor(request)
            checks.notice(request)
            checks.approval(request)
            checks.sandbox(request)
    return checks.case


class _Checks:
    """What needs the parent is exercised only with it, but fails without it if no parent could make it right."""

    def __init__(self, session: Session, parent: Session | None) -> None:
        self.session = session
        self.parent = parent
        self.case = CaseResult(id=session.path.as_posix(), title=describe(session))

    def header(self, *, own_ancestor: bool) -> None:
        self._exercise("LIN-1")
        session, header = self.session, self.session.header
        if own_ancestor:
            self._fail("LIN-1", "a line of parents that ends at a root", "the session descends from itself")
        if header.parent_session is None:
            if session.delegated or session.descriptor:
                self._fail("LIN-1", "a parentSession in a child's header", "there is none")
            elif header.delegation_depth:
                self._fail("LIN-1", "depth 0 without a parent", f"delegationDepth is {header.delegation_depth}")
        elif session.descriptor and not session.delegated:
            self._fail("LIN-1", 'origin "subagent", as it has a descriptor', f"origin is {brief(header.origin)}")
        if (header.seed_length or 0) < 0:
            self._fail("LIN-1", "a seedLength of 0 or more", f"seedLength is {header.seed_length}")
        if header.version and not header.is_seeded and any(mark.value for mark in session.find("session/end-seed")):
            self._fail("LIN-1", "isSeeded, as the log marks events as inherited", "isSeeded is not true")

    def depth(self) -> None:
        depth, delegated = self.session.header.delegation_depth, self.session.delegated
        actual = f"delegationDepth is {depth}"
        if not self.parent:
            self._leave("LIN-2")
            if depth < int(delegated):
                self._fail("LIN-2", f"depth {int(delegated)} or more", actual)
            return
        below = self.parent.header.delegation_depth + 1
        if delegated:
            self._exercise("LIN-2")
            if depth != below:
                self._fail("LIN-2", f"depth {below}, one more than its parent's", actual)
        elif not 0 <= depth <= below:
            # Whoever makes an undelegated fork chooses whether it starts a new budget.
            self._fail("LIN-2", f"a depth from 0 to {below}", actual)

    def fresh_context(self) -> None:
        session, expected = self.session, "nothing of the parent's conversation"
        if session.inherited:
            if session.descriptor and session.descriptor.value == "spawn":
                self._fail("LIN-5", expected, f"a spawned child inherits {session.inherited} events")
        elif not self.parent:
            self._leave("LIN-5")
        elif session.messages or session.first_request is not None:
            self._exercise("LIN-5")
            copied = [position for message, position in session.messages.items() if message in self.parent.messages]
            if copied:
                self._fail("LIN-5", expected, "a message of the parent's, which is not marked as inherited", copied[0])

    def cut(self) -> None:
        session, cut = self.session, self.session.inherited
        if cut > len(session.lines):
            self._leave("LIN-6", "the log ends among its inherited events")
            return
        expected = "inherited events that end with a turn/end"
        last = [mark for mark in self._turn_marks() if mark.position < cut][-1:]
        if last and last[0].kind == "turn/start":
            # In format 4 a user may branch at any event, and the runtime then closes the turn as "forked".
            closers = session.find("turn/end", cut)[:1]
            if not session.delegated and closers and session.find("turn/forked", cut, closers[0].position + 1):
                return
            self._fail("LIN-6", expected, f"the fork is cut inside turn {brief(last[0].value)}", cut - 1)
        elif session.delegated and not session.find("turn/end", cut - 1, cut):
            self._fail("LIN-6", expected, "the fork inherits events that belong to no completed turn", cut - 1)
        self._exercise("LIN-6")

    def inheritance(self) -> None:
        session, parent = self.session, self.parent
        if not parent:
            self._leave("LIN-7")
            return
        if parent.header.version != session.header.version:
            self._leave("LIN-7", "its parent's log is in another format")
            return
        normalised = session.normalised or parent.normalised
        own, theirs = (session.outline, parent.outline) if normalised else (session.exact, parent.exact)
        for position in range(min(session.inherited, len(own), len(theirs))):
            if own[position] != theirs[position]:
                expected = f"the event at {parent.path}:{parent.lines[position]}"
                self._fail("LIN-7", expected, f"inherited event {position} is another one", position)
                return
        if session.inherited > len(own):
            self._leave("LIN-7")
        elif session.inherited > len(theirs):
            self._leave("LIN-7", "its parent's log ends before the fork's cut")
        else:
            self._exercise("LIN-7")

    def turns(self) -> None:
        running: Mark | None = None
        for mark in self._turn_marks():
            self._exercise("LIN-8")
            turn = f"turn {brief(mark.value)}"
            if mark.kind == "turn/start" and running:
                self._fail("LIN-8", f"the end of turn {brief(running.value)}", f"{turn} starts", mark.position)
                return
            if mark.kind == "turn/end" and not (running and running.value == mark.value):
                self._fail("LIN-8", "only the open turn to end", f"{turn} ends, and was not open", mark.position)
                return
            running = None if running else mark

    def notice(self, request: int) -> None:
        contexts = self.session.find("context", stop=request)
        # The notice is a section of the runtime context, which a deployment can switch off as a whole.
        if not contexts and not (self.parent and self.parent.has_runtime_context):
            return
        self._exercise("LIN-9")
        if not contexts or "subagent:delegation" not in contexts[-1].value:
            expected = "a section subagent:delegation in the runtime context"
            self._fail("LIN-9", expected, "the first model request has none", request)

    def approval(self, request: int) -> None:
        policies = self.session.find("approval/policy", stop=request)
        expected = 'the approval policy "never" at the first model request'
        if policies:
            self._exercise("LIN-10")
            if policies[-1].value != "never":
                self._fail("LIN-10", expected, f"it is {brief(policies[-1].value)}", policies[-1].position)
        # A runtime without the approval plugin has no policy to seal.
        elif any("approval:policy" in context.value for context in self.session.find("context", stop=request)):
            self._fail("LIN-10", expected, "no policy is set", request)

    def sandbox(self, request: int) -> None:
        modes = self.session.find("sandbox/mode", stop=request)
        if not modes or modes[-1].value not in _SANDBOXES:
            return
        if not self.parent:
            self._leave("LIN-11")
        elif self.parent.sandboxes and self.parent.sandboxes <= set(_SANDBOXES):
            self._exercise("LIN-11")
            # The parent's mode may have changed since, and two logs share no order of events.
            widest = max(self.parent.sandboxes, key=_SANDBOXES.index)
            if _SANDBOXES.index(modes[-1].value) > _SANDBOXES.index(widest):
                expected = f"a sandbox no wider than the parent's {widest}"
                self._fail("LIN-11", expected, f"it is {modes[-1].value}", modes[-1].position)

    def numbering(self) -> None:
        if self.session.numbered:
            self._exercise("LIN-12")
        if self.session.misnumbered:
            position, seq = self.session.misnumbered
            self._fail("LIN-12", f"seq {position}", f"seq {seq}", position)

    def descriptor(self, request: int) -> None:
        self._exercise("LIN-13")
        if not self.session.descriptor or self.session.descriptor.position > request:
            self._fail("LIN-13", "a subagent/descriptor before the first model request", "there is none", request)

    def _turn_marks(self) -> list[Mark]:
        return [mark for mark in self.session.marks if mark.kind in ("turn/start", "turn/end")]

    def _exercise(self, rule: str) -> None:
        self.case.exercised.add(rule)

    def _leave(self, rule: str, reason: str | None = None) -> None:
        """The rule applies but cannot be judged, which the report explains by the case's reason."""
        self.case.rules = [*self.case.rules, rule]
        self.case.not_checked = self.case.not_checked or reason

    def _fail(self, rule: str, expected: str, actual: str, position: int | None = None) -> None:
        """Without the position of an event, the header is at fault."""
        lines = self.session.lines
        line = self.session.header_line if position is None or position >= len(lines) else lines[position]
        self._exercise(rule)
        self.case.findings.append(Finding(rule, expected, actual, at=line, file=str(self.session.path)))
