"""A step's own expectations. They come on top of the checkers, which judge every frame whatever the step says."""

from typing import Any

from bridgespec.judge.checkers import codes, wrapper
from bridgespec.judge.checkers.lifecycle import gave_up_waiting
from bridgespec.judge.frames.reading import obj, rows
from bridgespec.judge.model import CONTROL_TOOL, Call
from bridgespec.live.cast import Cast, ImpossibleStepError, StuckError
from bridgespec.scenarios.format import Reception, Step
from bridgespec.scenarios.replay import LONGEST_WAIT_MS
from bridgespec.scenarios.values import mismatch
from bridgespec.text import brief
from bridgespec.trace import Json
from bridgespec_spec import active_states

_FIRST_RETRY = 0.01


async def check_call(cast: Cast, step: Step, call: Call) -> None:
    creates = step.parent is not None and step.parent.creates is not None
    if step.optional and step.result:
        await _compare_with_recording(cast, step, call)
    elif step.expects or step.result or creates:
        await _answer_to(cast, call)
        delay = _FIRST_RETRY
        while (wrong := _departure(cast, step, call)) and _may_lag(call) and delay < cast.session.timeout / 2:
            # A bridge may take a moment to learn what the engine has just told it.
            await cast.pause(delay)
            call, delay = await _answer_to(cast, _ask_again(cast, call)), delay * 2
        if wrong:
            cast.fail(*wrong, "CALL-3" if creates else None)
        if step.expects:
            cast.expectation_held()
    _stop_if_unanswerable(cast, call)


async def _answer_to(cast: Cast, call: Call) -> Call:
    await cast.settle(lambda: not call.pending, f"the answer to {call.tool}", about=call)
    _stop_if_unanswerable(cast, call)
    return call


def _stop_if_unanswerable(cast: Cast, call: Call) -> None:
    if not call.pending and call.success is None and cast.has_failed():
        raise StuckError
    if call.code in codes.POLICY and not cast.ledger.permits_known and call.well_formed:
        asked = f"{call.arguments.get('model')}:{call.arguments.get('reasoning_effort')}"
        cast.forbidden = f"the target's own policy refuses {asked}; start it so that it allows every model"
        raise ImpossibleStepError(cast.forbidden)


def _departure(cast: Cast, step: Step, call: Call) -> tuple[str, str] | None:
    actual = f"{'success' if call.success else 'refused'}: {brief(call.payload)}"
    if step.refused is not None:
        wanted = step.refusals
        # A call that the bridge left to the desktop was not carried out either.
        fits = call.success is None or (not call.success and ("any" in wanted or call.code in wanted))
        return None if fits else (f"refused with {' or '.join(wanted)}", actual)
    if not call.success and (step.returns is not None or not step.result):
        return "success", actual
    return None if step.returns is None else matched(cast, step.returns, call.payload)


def matched(cast: Cast, pattern: Any, value: Any) -> tuple[str, str] | None:
    """Match, and keep the pattern's new variables if it fits."""
    bound = {name: known() if callable(known) else known for name, known in cast.variables.items()}
    wrong = mismatch(pattern, value, bound, cast.lookup)
    if wrong is None:
        cast.variables = bound | cast.variables
    return wrong


def _may_lag(call: Call) -> bool:
    snapshots = rows(call.payload.get("children")) or [call.payload]
    active = any(str(obj(snapshot).get("state")) in active_states() for snapshot in snapshots)
    lags = (active and call.kind in ("status", "list")) or gave_up_waiting(call)
    return lags and call.caller is not None and call.caller.active_turn is not None


def _ask_again(cast: Cast, call: Call) -> Call:
    params = {"callId": cast.new_call_id(), "namespace": None, "tool": CONTROL_TOOL, "arguments": call.arguments}
    again, _ = cast.session.judge.lift.engine_asks[cast.engine.turns.call(cast.engine.threads[call.thread_id], params)]
    assert isinstance(again, Call)
    return again


async def _compare_with_recording(cast: Cast, step: Step, call: Call) -> None:
    soon = cast.session.now_ms() + LONGEST_WAIT_MS
    if any(debt.about is call and debt.due_ms <= soon for debt in cast.debts()):
        await _answer_to(cast, call)
    recorded_state = cast.value(obj(step.returns).get("state"))
    if call.pending or cast.diverged or not step.expects:
        return
    if call.success and recorded_state != call.payload.get("state"):
        # Which of two states a call catches is a matter of timing; the checkers judge whether this one is true.
        return
    if wrong := _departure(cast, step, call):
        cast.fail(f"as recorded, {wrong[0]}", wrong[1])


def check_reply(cast: Cast, step: Step, reply: Json) -> None:
    """For a request of the desktop's, `refused` is looked for anywhere in the JSON-RPC error."""
    error = brief(reply["error"], 10_000) if "error" in reply else None
    if step.refused is not None:
        wanted = step.refusals
        if error is None or not any(code == "any" or code in error for code in wanted):
            cast.fail(f"an error with {' or '.join(wanted)}", brief(reply))
    elif wrong := ("a result", error) if error else matched(cast, step.returns, reply.get("result")):
        cast.fail(*wrong)
    cast.expectation_held()


async def receive(cast: Cast, reception: Reception) -> None:
    verb = reception.verb
    pattern = getattr(reception, verb)

    def has_come() -> bool:
        side = "desktop" if verb == "desktop" else "engine"
        frames = [obj(record.frame) for record in cast.scope.records if record.to == side]
        if verb == "event":
            items = [item for frame in frames for item in rows(obj(frame.get("params")).get("items"))]
            frames = [wrapper.event_in(wrapper.text_of(item) or "") for item in items]
        return any(matched(cast, pattern, frame) is None for frame in frames)

    await cast.settle(has_come, f"{'an event' if verb == 'event' else f'a frame to the {verb}'} like {brief(pattern)}")
    cast.expectation_held()
