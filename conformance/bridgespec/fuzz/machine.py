"""The Hypothesis state machine. It consults only the model, so the moves do not depend on the target."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from bridgespec.fuzz import choices
from bridgespec.fuzz.arguments import MISSING, bad_values, fields_of, stray_values
from bridgespec.fuzz.choices import PICK, QUICK_MOVES, ROLES, STYLE, sometimes
from bridgespec.fuzz.conversation import WAIT_ENDINGS
from bridgespec.fuzz.model import UNKNOWN_THREAD, Model, Move, tool_of
from bridgespec.fuzz.script import FIRST_PARENT, Helper
from bridgespec.trace import Json
from bridgespec_spec import max_active_children, protected_fields

T = TypeVar("T")
_RULES_A_SEQUENCE = 24
_MOST_PARENTS = 3
#: Sequences can share a target only if they restart it alike, so all keep to this order.
_RESTARTS = ("is_killed", "restarts")
#: Races, faults and restarts come only after this many moves, so that there is something for them to disturb.
_CALM_MOVES = 6


def _among(items: Sequence[T], pick: int) -> T:
    return items[pick % len(items)]


def _move(method: str, *args: Any, **options: Any) -> Move:
    return Move(method, args, {name: value for name, value in options.items() if value not in (None, FIRST_PARENT)})


class Machine(RuleBasedStateMachine):
    def __init__(self, moves: list[Move], without: Collection[str]) -> None:
        """Fills `moves`. `without` may hold `desktop` and `restarts`, for a target that cannot have those steps."""
        super().__init__()
        self.model, self._moves, self._without = Model(), moves, without
        self._names = itertools.count(1)
        self._restarts = [] if "restarts" in without else list(_RESTARTS)
        moves.clear()

    def _make(self, *moves: Move) -> None:
        self._moves += moves
        self.model.make(*moves)

    def _do(self, method: str, *args: Any, **options: Any) -> None:
        self._make(_move(method, *args, **options))

    def _name(self, kind: str) -> str:
        return f"${kind}{next(self._names)}"

    def _parent(self, pick: int) -> str:
        return _among(self.model.parents, pick)

    def _child(self, pick: int) -> Helper:
        if not self.model.children():
            self._do("create", self._name("child"), parent=self._parent(pick))
        # Half of the picks go to the two newest, so that some children get a long history.
        return _among(self.model.children()[-2:] if pick < 30 else self.model.children(), pick)

    def _running(self, pick: int) -> Helper:
        child = self._child(pick)
        if not child.active:
            self._do("send", child.name)
        return child

    def _judge(self, pick: int) -> str:
        name = self._name("judge")
        self._do("judge", name, _among(ROLES, pick), parent=self._parent(pick // 2))
        return name

    def _speaker(self, pick: int) -> str:
        judges = [helper.name for helper in self.model.helpers.values() if helper.is_judge and helper.active]
        return _among(judges, pick) if judges and pick % 3 else self._running(pick).name

    def _quick(self, kind: str, child: Helper) -> Move:
        """A move of one step that bears on this child."""
        match kind:
            case "answer":
                return _move("send", child.name, reply_to="open" if child.question else None)
            case "fail":
                return _move("end", child.name, how="failed")
            case "interrupt":
                return _move("halt", "interrupts", parent=child.parent)
            case "create":
                return _move("create", self._name("child"), parent=child.parent)
            case "judge":
                return _move("judge", self._name("judge"), _among(ROLES, len(self._moves)), parent=child.parent)
            case "rest" | "list_children":
                return _move(kind, parent=child.parent)
        return _move(kind, child.name)

    def _warmed_up(self) -> bool:
        return len(self._moves) > _CALM_MOVES

    @initialize(kind=choices.KIND, second=st.booleans())
    def begin(self, kind: str, second: bool) -> None:
        self._do("create", self._name("child"))
        if second:
            self.open_parent(kind, None)

    @precondition(lambda self: len(self.model.parents) < _MOST_PARENTS)
    @rule(kind=choices.KIND, params=sometimes(*choices.NARROW, one_in=6))
    def open_parent(self, kind: str, params: Json | None) -> None:
        name = self._name("parent")
        self._do("open", name, kind=kind, params=params)
        self._do("create", self._name("child"), parent=name)

    @rule(pick=PICK, identity=sometimes(*choices.IDENTITIES, one_in=2), style=STYLE, wait=choices.WAIT)
    def create(self, pick: int, **options: Any) -> None:
        self._do("create", self._name("child"), parent=self._parent(pick), **options)

    @precondition(lambda self: len(self.model.children()) < max_active_children())
    @rule(
        pick=PICK,
        how=sometimes("singly", "singly", "singly", "at_once", one_in=2),
        then=st.lists(
            st.sampled_from(["end", "fail", "stop", "ask", "create", "judge", "answer"]), min_size=2, max_size=4
        ),
    )
    def fill_slots(self, pick: int, how: str | None, then: list[str]) -> None:
        child = self._running(pick)
        free = max_active_children() - sum(other.active for other in self.model.children(child.parent))
        creates = [self._quick("create", child) for _ in range(free + 1 if how else 1)]
        self._make(*([Move("race", tuple(creates))] if how == "at_once" else creates))
        for kind in (*then, "create", "answer") if how else ():
            self._make(self._quick(kind, child))

    @rule(pick=PICK, style=STYLE, wait=choices.WAIT, changing=sometimes(*choices.OTHER_IDENTITIES, one_in=2))
    def follow_up(self, pick: int, **options: Any) -> None:
        child = self._child(pick)
        self._do("send", child.name, reply_to="open" if child.question and pick % 4 else None, **options)

    @rule(pick=PICK, style=STYLE, then=st.lists(st.sampled_from(QUICK_MOVES), max_size=2), answers=st.booleans())
    def ask(self, pick: int, style: str | None, then: list[str], answers: bool) -> None:
        child = self._running(pick)
        self._do("ask", child.name, style=style)
        for kind in then:
            self._make(self._quick(kind, child))
        if answers:
            self._do("send", child.name, reply_to="open", style=style)

    @rule(pick=PICK, kind=st.sampled_from([*choices.WRONG_IDS, "unknown", "thread", "no_target"]), asking=st.booleans())
    def answer_wrongly(self, pick: int, kind: str, asking: bool) -> None:
        child = self._running(pick)
        name, other = child.name, self._child(pick + 1).name
        if kind not in child.spent:
            self._make(
                *{
                    "progress": [_move("report", name)],
                    "final": [_move("end", name)],
                    "answered": [_move("ask", name), _move("send", name, reply_to="open")],
                    "withdrawn": [_move("ask", name), _move("stop", name)],
                    "sibling": [_move("ask", other)],
                }.get(kind, ())
            )
        if asking and not child.question:
            self._do("ask", self._running(pick).name)
        self._make(_move("answer_nobody", name) if kind == "no_target" else _move("send", name, reply_to=kind))

    @rule(pick=PICK, style=STYLE)
    def report(self, pick: int, style: str | None) -> None:
        self._do("report", self._running(pick).name, style=style)

    @rule(
        pick=PICK,
        before=st.lists(choices.WORK, max_size=3),
        how=choices.ENDING,
        style=STYLE,
        reads=st.booleans(),
    )
    def work_and_end(
        self, pick: int, before: list[str | None], how: str | None, style: str | None, reads: bool
    ) -> None:
        self._finish(self._speaker(pick), before, how, style, reads)

    @rule(
        pick=PICK,
        before=st.lists(choices.WORK, max_size=2),
        how=choices.ENDING,
        style=STYLE,
        at_once=st.sampled_from([True]) | st.booleans(),
    )
    def get_judgment(
        self, pick: int, before: list[str | None], how: str | None, style: str | None, at_once: bool
    ) -> None:
        name = self._name("judge")
        self._do("judge", name, _among(ROLES, pick), parent=self._parent(pick // 2), style=style)
        if at_once:
            self._finish(name, before, how, style, reads=False)

    def _finish(self, name: str, before: list[str | None], how: str | None, style: str | None, reads: bool) -> None:
        for kind in before:
            muttering = kind in ("thinks", "retries")
            self._make(_move("mutter", name, kind) if muttering else Move("say", (name,), {"phase": kind}))
        self._make(*[_move("status", name)] * bool(reads and before))
        self._do("end", name, how=how, style=style)
        self._make(*[_move("status", name)] * reads)

    @rule(pick=PICK, everyone=st.booleans())
    def look(self, pick: int, everyone: bool) -> None:
        child = self._child(pick)
        self._make(_move("list_children", parent=child.parent) if everyone else _move("status", child.name))

    @rule(
        pick=PICK,
        until=st.sampled_from([*WAIT_ENDINGS, "reports", "stopped", None, None]),
        after=st.sampled_from(["latest", "latest", "zero"]) | st.none(),
    )
    def wait(self, pick: int, **options: Any) -> None:
        self._do("wait", self._child(pick).name, **options)

    @rule(pick=PICK)
    def stop(self, pick: int) -> None:
        self._do("stop", self._child(pick).name)

    @rule(pick=PICK, calls=st.lists(st.tuples(st.sampled_from(choices.CALLS), PICK, PICK), min_size=3, max_size=5))
    def break_the_schema(self, pick: int, calls: list[tuple[str, int, int]]) -> None:
        for call, which_key, which_value in calls:
            tool, child = tool_of(call), self._running(pick) if call == "report" else self._child(pick)
            keys = [*fields_of(tool)] if which_key < 48 else choices.STRAY_KEYS
            key = _among(keys, which_key + pick)
            values = stray_values(key) if call in ROLES and key not in protected_fields() else bad_values(tool, key)
            values = [*values, MISSING] if key == "thread_id" and call in ("status", "wait", "stop") else values
            # One pick in 60 each.
            if which_key == 58 and "desktop" not in self._without:
                self._do("use_namespace", child.name, call)
            elif which_key == 59:
                self._do("spoil", child.name, call, None, _among([None, [], "{}", 7], which_value))
            else:
                self._do("spoil", child.name, call, key, _among(values, which_value))

    @rule(
        pick=PICK,
        role=st.sampled_from(ROLES),
        tries=st.lists(choices.FALSE_CALL, min_size=1, max_size=4),
        corrects=st.booleans(),
    )
    def impersonate(self, pick: int, role: str, tries: list[tuple[Json, str | None, int]], corrects: bool) -> None:
        for identity, key, which in tries:
            extra = {key: _among(stray_values(key), which)} if key else None
            self._do(
                "impersonate", role, {} if key and which < 30 else identity, parent=self._parent(pick), extra=extra
            )
        if corrects:
            name = self._name("judge")
            self._make(_move("judge", name, role, parent=self._parent(pick)), _move("end", name))

    @rule(pick=PICK, other=PICK, call=st.sampled_from(["send", "send", "status", "wait", "stop"]))
    def intrude(self, pick: int, other: int, call: str) -> None:
        parent = self._parent(pick)
        strangers = [h.name for h in self.model.helpers.values() if h.is_judge or h.parent != parent]
        self._do("intrude", parent, call, thread=_among([*strangers[-4:], UNKNOWN_THREAD, parent], other))

    @rule(pick=PICK, who=st.sampled_from(["child", "judge", "native", "parent"]), call=st.sampled_from(choices.CALLS))
    def usurp(self, pick: int, who: str, call: str) -> None:
        thread = self._child(pick + 1).name
        if who == "parent":
            self._do("usurp", self._parent(pick), "report")
        elif who == "judge":
            self._do("usurp", self._judge(pick), call if pick < 30 else "report", thread=thread)
        else:
            self._do("usurp", self._running(pick).name if who == "child" else who, call, thread=thread)

    @precondition(lambda self: "desktop" not in self._without)
    @rule(key=st.sampled_from(["wait_ms", "thread_id"]), role=st.sampled_from(ROLES), errs=st.booleans())
    def open_old_parent(self, key: str, role: str, errs: bool) -> None:
        parent, judge = self._name("old"), self._name("judge")
        wrong = [_move("impersonate", role, {"reasoning_effort": "low"}, parent=parent)] * errs
        self._do("open_old", parent, key, *wrong, _move("judge", judge, role, parent=parent), _move("end", judge))

    @rule(back=st.sampled_from([1, 1, 2, 3, 5]))
    def repeat_call(self, back: int) -> None:
        self._do("repeat_call", back=back)

    @rule(pick=PICK, what=st.sampled_from(["reports", "asks", "end"]), again=st.booleans())
    def echo_old_turn(self, pick: int, what: str, again: bool) -> None:
        name = self._child(pick).name
        self._make(_move("end", name), *[_move("send", name)] * again)
        self._make(_move("repeat_end", name) if what == "end" else _move("speak_late", name, verb=what))
        self._do("status", name)

    @rule(pick=PICK, how=sometimes("fails"))
    def rest(self, pick: int, how: str | None) -> None:
        self._do("rest", parent=self._parent(pick), how=how)

    @rule(
        pick=PICK,
        verb=st.sampled_from(["interrupts"] * 3 + ["archives"] * 2 + ["deletes"]),
        then=sometimes("create", "send", one_in=2),
        reopens=sometimes(True),
    )
    def halt(self, pick: int, verb: str, **options: Any) -> None:
        parent = self._running(pick).parent
        self._do("halt", "archives" if verb == "deletes" and parent == FIRST_PARENT else verb, parent=parent, **options)

    @rule(
        pick=PICK,
        verb=st.sampled_from(["compacts", "unsubscribes", "lists"]),
        kind=st.sampled_from(["report", "ask", "end"]),
    )
    def use_desktop(self, pick: int, verb: str, kind: str) -> None:
        name = self._running(pick).name
        if verb == "lists" and "desktop" not in self._without:
            self._do("browse", which=_among(["stored", "loaded"], pick))
        else:
            self._do("look_away", name, "compacts" if "desktop" in self._without else verb, meanwhile=_move(kind, name))

    @precondition(lambda self: self._warmed_up() and self._restarts)
    @rule(
        pick=PICK,
        before=st.sampled_from(QUICK_MOVES),
        changing=sometimes(*choices.OTHER_IDENTITIES),
        stale=st.booleans(),
    )
    def restart(self, pick: int, before: str, changing: Json | None, stale: bool) -> None:
        child = self._running(pick)
        self._make(self._quick("ask" if stale else before, child), _move("restart", how=self._restarts.pop(0)))
        self._do("send", child.name, reply_to="withdrawn" if stale else None, changing=changing)

    @precondition(_warmed_up)
    @rule(pick=PICK, kinds=st.lists(st.sampled_from([*QUICK_MOVES, "request_approval"]), min_size=2, max_size=3))
    def race(self, pick: int, kinds: list[str]) -> None:
        child = self._running(pick)
        self._do("race", *(self._quick(kind, child) for kind in kinds))

    @precondition(_warmed_up)
    @rule(
        pick=PICK,
        command=st.sampled_from(["send", "send", "send", "interrupt", "interrupt", "deliver", "wake", "start_thread"]),
        does=st.sampled_from(choices.MISBEHAVIOURS),
        meanwhile=st.lists(st.sampled_from(QUICK_MOVES), min_size=1, max_size=2),
    )
    def misbehave(self, pick: int, command: str, does: str, meanwhile: list[str]) -> None:
        child = self._running(pick)
        before, causes = {
            "send": (_among(["end", "end", "status"], pick), ["answer", "answer", "create"]),
            "interrupt": ("status", ["stop", "stop", "interrupt"]),
            "deliver": ("status", ["report", "ask", "end"]),
            "wake": ("rest", ["report", "ask", "end"]),
            "start_thread": ("status", ["create"]),
        }[command]
        self._make(self._quick(before, child))
        self._do("misbehave", command, {"does": does})
        for kind in (_among(causes, pick // 3), *meanwhile):
            self._make(self._quick(kind, child))
        self._make(_move("release"), _move("status", child.name))

    @precondition(_warmed_up)
    @rule(pick=PICK, wrong=st.sampled_from(choices.MISREADINGS), judge=st.booleans())
    def read_back_wrongly(self, pick: int, wrong: Json, judge: bool) -> None:
        unloaded = [child for child in self.model.children() if not child.loaded]
        if unloaded and pick % 3:
            for command in ("read", "resume"):
                self._do("misbehave", command, {"reads_back": wrong})
            self._do("send", _among(unloaded, pick).name)
        else:
            self._do("misbehave", "start_thread", {"reads_back": wrong})
            self._make(_move("end", self._judge(pick)) if judge else self._quick("create", self._child(pick)))
        self._do("release")


def generate(run_seed: int, number: int, without: Collection[str] = ()) -> list[Move]:
    """The moves of one sequence, which depend on nothing but the arguments."""
    moves: list[Move] = []
    # The first example is always the simplest one; the second is kept.
    chosen = settings(
        settings.get_profile("default"),
        max_examples=2,
        stateful_step_count=_RULES_A_SEQUENCE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    factory: Any = seed(f"{run_seed}/{number}")(lambda: Machine(moves, without))
    run_state_machine_as_test(factory, settings=chosen)
    return moves
