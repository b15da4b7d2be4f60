"""Which calls must be refused, which must not, and what a refusal may say."""

from collections.abc import Iterator

from bridgespec.judge.checker import Checker
from bridgespec.judge.checkers import codes
from bridgespec.judge.checkers.lifecycle import WATCHDOG_MS, first_joined
from bridgespec.judge.frames.reading import obj
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import (
    CHILD_TOOL,
    CONTROL_TOOL,
    NEVER,
    Call,
    Cause,
    Child,
    Message,
    Parent,
    Thread,
    Turn,
)
from bridgespec.judge.strings import all_text
from bridgespec.text import brief, utf16_units
from bridgespec.trace import Json
from bridgespec_spec import advertised_schema, call_faults, error_codes, max_active_children, rules

_STARTS_WORK = ("create", "send", "answer")
_BACKGROUND_ARGUMENTS = ("thread_id", "reply_to", "wait_ms")
_LONGEST_CALL_ID = 256
#: A bridge may read null as omitted, or refuse it.
_EITHER_WAY = "CALL-12"
_KEPT_BY_ACCEPTING = ("CALL-10", "CALL-13", _EITHER_WAY)
_KEPT_BY_REFUSING = ("CALL-7", "CALL-13", "PRIV-8", _EITHER_WAY)


class Admission(Checker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: For a parent with full slots: the code that a foreign id got, and the code that an unknown one got.
        self._codes_when_full: dict[Thread, dict[bool, str | None]] = {}

    def forget(self, thread: Thread) -> None:
        self._codes_when_full.pop(thread, None)

    def opened(self, parent: Parent, offered: list[Json] | None) -> None:
        if offered is None or self.ledger.tools_are_the_hosts:
            return
        tools = {tool.get("name"): tool for tool in offered if tool.get("name") in (CHILD_TOOL, CONTROL_TOOL)}
        if parent.managed is False:
            self.expect("CALL-8", not tools, "no delegation tools for a native thread", "{0} added", list(tools))
        elif parent.managed:
            for name in (CHILD_TOOL, CONTROL_TOOL):
                if not self.expect("CALL-1", name in tools, "{0} added to dynamicTools", "it is not there", name):
                    return
                fields = obj(obj(tools[name].get("inputSchema")).get("properties"))
                missing = [field for field in advertised_schema(name)["properties"] if field not in fields]
                self.expect("CALL-1", not missing, "every field in the inputSchema of {0}", "no {1}", name, missing)

    def turn_began(self, turn: Turn) -> None:
        child = turn.thread
        if type(child) is Child and child.parent and len(child.parent.slot_holders) > max_active_children():
            active = sum(1 for other in child.parent.slot_holders if other.active_turn)
            most = max_active_children()
            self.expect("STATE-6", active <= most, "{0} active children at most", "{1}", most, active)

    def answered(self, call: Call) -> None:
        if call.kind == "profile":
            return
        causes = causes_of(self.ledger, call)
        if call.success:
            self._judge_success(call, causes)
        else:
            self._judge_refusal(call, causes)

    def _judge_success(self, call: Call, causes: list[Cause]) -> None:
        if str(call.payload.get("error")) in error_codes():
            self.fail("CALL-5", "success false with the code {0}", "success true", call.payload["error"])
        elif call.repeats:
            # The first result again is fine; acting again is caught where it happens.
            self.saw("CALL-7")
        elif cause := _gravest(causes):
            self.fail(cause.rule, f"refused with {cause.codes[0]}: {cause.why}", "the call succeeded")
        else:
            optional = [cause.rule for cause in causes if cause.rule in _KEPT_BY_ACCEPTING]
            self.saw("CALL-3", _rule_of_acceptance(call), *optional)
            if call.kind == "create" and call.parent and len(call.parent.children) > max_active_children():
                self.saw("STATE-7")

    def _judge_refusal(self, call: Call, causes: list[Cause]) -> None:
        code, known = call.code or "", error_codes().get(call.code or "")
        gravest = _gravest(causes)
        if code not in codes.PROTECTED and known:
            self.follows("CALL-5", "core/error", call.payload)
        fitting = [cause for cause in causes if code in cause.codes]
        if not self.expect("CALL-5", known, "a code from the error catalogue", "{0}", call.payload):
            return
        if not fitting and gravest:
            self.fail(gravest.rule, f"{gravest.codes[0]}: {gravest.why}", brief(code))
        elif not fitting:
            self.fail(_rule_of_wrong_refusal(call), "the call carried out", "refused with {0}", call.payload)
        elif {cause.rule for cause in fitting} == {"CALL-10"}:
            self.fail("CALL-10", fitting[0].why, f"refused with {brief(code)}")
        else:
            self.saw(*[cause.rule for cause in fitting if cause.certain or cause.rule in _KEPT_BY_REFUSING])
        if known and known.effect == "none":
            rule = gravest.rule if gravest and gravest.rule.startswith("REPLY") else "CALL-6"
            self.expect(rule, call.acted_at == NEVER, "no effect from a call refused with {0}", "it was acted on", code)
        self._compare_strangers(call)
        self._look_for_disclosure(call)

    def _look_for_disclosure(self, call: Call) -> None:
        foreign = self.ledger.threads.get(str(call.arguments.get("thread_id")))
        if type(foreign) is Child and foreign.parent and foreign.parent is not call.caller:
            said = all_text(call.payload)
            told = any(name in said for name in (foreign.parent.id, *foreign.turns))
            self.expect("IDENT-5", not told, "nothing of a foreign child in the refusal", "{0}", call.payload)

    def _compare_strangers(self, call: Call) -> None:
        named = call.arguments.get("thread_id")
        if call.kind != "send" or call.child or not call.well_formed or call.parent is None:
            return
        if len(call.slot_holders) >= max_active_children():
            seen = self._codes_when_full.setdefault(call.parent, {})
            seen[named in self.ledger.threads] = call.code
            if len(seen) == 2:
                texts = "one code for foreign and unknown ids", "{0} and {1}"
                self.expect("IDENT-7", seen[True] == seen[False], *texts, seen[True], seen[False])

    def causes(self, call: Call) -> Iterator[Cause]:
        for fault in call.faults:
            yield Cause(fault.rule, fault.codes, fault.message, fault.rule != _EITHER_WAY)
        for name, value in call.arguments.items():
            if not value.isascii() if type(value) is str else type(value) is float:
                yield from _stricter_reading(call, name, value)
        if call.repeats:
            why = "the call id was used before"
            # The first result again may be a refusal whose cause has passed.
            allowed = (*codes.child("REQUEST_INVALID"), *filter(None, [call.repeats.code]))
            yield Cause("CALL-7", allowed, why, call.repeats.success is not False)
        if call.namespaced or len(call.id) > _LONGEST_CALL_ID:
            why = "the call has a namespace or an overlong id"
            yield Cause("CALL-4", codes.child("REQUEST_INVALID"), why, call.namespaced)
        yield from self._wrong_caller(call)
        if call.tool == CHILD_TOOL and call.parent and call.parent.settings.restricted:
            yield Cause("PRIV-8", codes.ENGINE, "the bridge may have no child to offer within the parent's permissions")
        if call.success is False:
            yield from self._beyond_the_bridge(call)
        if type(call.caller) is Parent and type(call) is not Message:
            yield from self._wrong_child(call, call.caller)
            if call.kind in _STARTS_WORK:
                yield from _slots_full(call, call.caller)

    def _wrong_caller(self, call: Call) -> Iterator[Cause]:
        caller = call.caller
        if type(call) is Message:
            if not (type(caller) is Child and caller.kind == "background"):
                why = "only a background child has a parent to write to"
                yield Cause("CALL-8", codes.WRONG_CALLER[::-1], why, caller is not None)
        elif type(caller) is not Parent or caller.managed is False:
            yield Cause("CALL-8", codes.WRONG_CALLER, "the caller is no managed parent", caller is not None)
        elif caller.managed is None or not caller.opened:
            new_thread = codes.child("PARENT_PROTOCOL_REQUIRES_NEW_THREAD")
            yield Cause("CALL-13", codes.WRONG_CALLER + new_thread, "the bridge need not manage this thread")
        elif not caller.has_control_tool and call.kind != "judge":
            new_thread = codes.child("PARENT_PROTOCOL_REQUIRES_NEW_THREAD")
            why = "the parent has no control tool"
            if call.tool == CHILD_TOOL and any(call.arguments.get(key) is not None for key in _BACKGROUND_ARGUMENTS):
                yield Cause("CALL-9", new_thread, why, caller.has_control_tool is False)
            else:
                yield Cause("CALL-13", new_thread + codes.child("CONTROL_INVALID"), why)

    def _wrong_child(self, call: Call, parent: Parent) -> Iterator[Cause]:
        named, child = call.arguments.get("thread_id"), call.child
        if call.kind in ("create", "judge", "list") or named is None:
            return
        not_owned = codes.child("NOT_OWNED_BY_PARENT")
        if child is None:
            stranger = parent.known_from_birth or str(named) in self.ledger.threads
            yield Cause("IDENT-5", not_owned, "the thread is no child of this parent", stranger)
        elif child.named_at > call.at:
            yield Cause("IDENT-5", not_owned, "no result has named this child")
        if call.tool == CHILD_TOOL and (child or not parent.known_from_birth):
            origin = child and child.origin
            other = origin and [
                key
                for key in ("model", "reasoning_effort", "task_name")
                if call.arguments.get(key) != origin.arguments.get(key)
            ]
            moved = child and child.settings.cwd != parent.settings.cwd
            if other or moved or not origin:
                why = f"it differs from the child in {', '.join(other or ['its directory'])}"
                yield Cause("IDENT-3", codes.child("CONTINUATION_IDENTITY_MISMATCH"), why, bool(other))

    def _beyond_the_bridge(self, call: Call) -> Iterator[Cause]:
        """The engine, the machine or a policy stood in the way. These can only excuse a refusal."""
        parent, child = call.parent, call.child
        troubled = parent is None or parent.commands or parent.trouble_at > first_joined(call, parent).at
        if troubled or (child and (child.troubled or child.misread)) or self.ledger.t_ms - call.t_ms > WATCHDOG_MS:
            yield Cause("CALL-3", codes.ENGINE, "the engine failed")
        if self.ledger.damaged:
            # Whether the intact children still answer is for the case that did the damage to say.
            lost = codes.STORAGE + codes.FALLBACK + codes.child("PARENT_PROTOCOL_REQUIRES_NEW_THREAD")
            yield Cause("PRIV-11", lost, "a record is damaged")
        if not self.ledger.staged:
            held_elsewhere = codes.FALLBACK if child is None or child.version < 0 else ()
            yield Cause("CALL-3", codes.STORAGE + (held_elsewhere if "thread_id" in call.arguments else ()), "storage")
        if call.tool == CHILD_TOOL and not self.ledger.permits_known:
            yield Cause("CALL-3", codes.POLICY, "the bridge's own policy")


def causes_of(ledger: Ledger, call: Call) -> list[Cause]:
    return [cause for causes in ledger.audience.causes[call.kind] for cause in causes(call)]


def certain_cause(ledger: Ledger, call: Call) -> Cause | None:
    return _gravest(causes_of(ledger, call))


def _gravest(causes: list[Cause]) -> Cause | None:
    """The first certain cause that is a MUST, or else the first certain one."""
    lesser = None
    for cause in causes:
        if cause.certain:
            if rules()[cause.rule].level == "MUST":
                return cause
            lesser = lesser or cause
    return lesser


def _stricter_reading(call: Call, name: str, value: str | float) -> Iterator[Cause]:
    """A value that the schemas allow, and that a bridge counting UTF-16 units or integer literals refuses."""
    if isinstance(value, float):
        why = f"{name} accepted: {value} is an integer"
    elif utf16_units(value) > obj(advertised_schema(call.tool)["properties"].get(name)).get("maxLength", NEVER):
        why = f"{name} accepted: it has {len(value)} code points"
    else:
        return
    for fault in call_faults(call.tool, {**call.arguments, name: []}):
        if fault.field == name:
            yield Cause("CALL-10", fault.codes, why)


def _slots_full(call: Call, parent: Parent) -> Iterator[Cause]:
    most, own = max_active_children(), call.child
    if len(parent.children) + len(parent.calls) < most and parent.known_from_birth:
        return
    holders = [child for child in call.slot_holders | parent.slot_holders if child is not own]
    rivals = sum(
        1 for other in parent.calls if other is not call and other.kind in ("create", "send") and not other.turn
    )
    if len(holders) + rivals < most and parent.known_from_birth and parent.trouble_at == 0:
        return
    unsure = sum(1 for child in parent.children.values() if child.troubled or not child.known_from_birth)
    if len(holders) + rivals + unsure < most or (call.kind != "create" and own and _surely_active(own, call)):
        return
    needs_slot = call.kind == "create" or bool(own and own not in call.slot_holders and call.kind == "send")
    surely_full = sum(_surely_active(child, call) for child in holders) >= most
    why = f"{most} children are active"
    yield Cause("STATE-6", codes.child("PARENT_SLOTS_FULL"), why, needs_slot and surely_full)


def _surely_active(child: Child, call: Call) -> bool:
    turn = child.active_turn
    return turn is not None and turn.shown_at < call.at


def _rule_of_acceptance(call: Call) -> str:
    if call.kind == "judge":
        return "CALL-9" if call.parent and call.parent.has_control_tool is False else "PROT-5"
    if call.kind == "answer":
        return "REPLY-1"
    if call.child and call.child.from_earlier_process and type(call) is not Message:
        return "PRIV-1"
    return "LIFE-1" if call.kind == "stop" else "CALL-3"


def _rule_of_wrong_refusal(call: Call) -> str:
    if call.code in codes.child("PARENT_SLOTS_FULL") and call.kind != "judge":
        return "STATE-7"
    if call.code in codes.child("PARENT_STOPPED"):
        return "LIFE-7"
    if type(call) is Message and call.code in codes.UNDELIVERED:
        parent = call.parent
        if parent and parent.compacting:
            return "EVENT-11"
        return "EVENT-12" if parent and not parent.desktop_subscribed else "EVENT-1"
    if call.kind == "question" and call.code in codes.FALLBACK:
        return "REPLY-6"
    turn = call.child.turn if call.child and call.kind == "send" else None
    if turn and turn.may_stop and turn.status == "interrupted" and not turn.died:
        return "LIFE-1"
    return _rule_of_acceptance(call)
