"""CTRL-8 to CTRL-10: the running turn's settings, the next turn's, and what an update sends and claims."""

from bridgespec.judge.frames.reading import obj, text
from bridgespec.judge.verdicts import Verdicts
from bridgespec.profiles.controls import catalog
from bridgespec.profiles.controls.model import TABLES, Control, View, Write
from bridgespec.trace import Json

_NAMES: dict[str, str] = TABLES["settings"]
#: A timer may fire a little early.
_TIMER_SLACK_MS = 100


def replied(view: View, result: Json, at: int) -> None:
    """A reply that describes the thread. That of `thread/read` has only the model and the effort."""
    if "model" in result:
        view.next.set(at, _reported(result, "reasoningEffort"))
    else:
        thread = obj(result.get("thread"))
        view.next.set(
            at, view.next.latest | {key: thread[key] for key in ("model", "reasoningEffort") if key in thread}
        )


def notified(view: View, method: str, params: Json, at: int) -> None:
    turn_id, current = text(params.get("turnId") or obj(params.get("turn")).get("id")), view.current.latest
    if method == "thread/settings/updated":
        view.next.set(at, _reported(obj(params.get("threadSettings")), "effort"))
        view.announced_at = at
    elif method == "turn/started" and turn_id != view.turn_id:
        view.turn_id = turn_id
        view.current.set(at, view.next.latest)
    elif current is None or view.turn_id not in (None, turn_id):
        return
    elif method == "turn/completed":
        view.prompted = False
        view.current.set(at, None)
    elif method == "model/rerouted":
        view.current.set(at, current | {"model": params.get("toModel")})


def judge_write(verdicts: Verdicts, controls: list[Control], write: Write, params: Json) -> None:
    """`controls` are the thread's pending updates."""
    waiting = [control for control in controls if control.write is None]
    if not verdicts.expect("CTRL-8", waiting, "one thread/settings/update", "a second one: {0}", params):
        return
    control = next((control for control in waiting if _sent_for(control) == params), waiting[0])
    control.write = write
    if not _changes(control):
        verdicts.fail("CTRL-8", "nothing sent for an update that names no setting", "{0}", params)
    elif verdicts.expect("CTRL-8", _sent_for(control) == params, "{0}", "{1}", _sent_for(control), params):
        chosen = {name: value for name, value in _changes(control).items() if value is not None}
        catalog.judge_choice(verdicts, control, write.view, chosen)


def judge_read(verdicts: Verdicts, control: Control, view: View) -> None:
    shown, currents = control.data["current"], view.current.since(control.known)
    fits = any(_spelled_out(shown) == _spelled_out(current) for current in currents)
    verdicts.expect("CTRL-9", fits, "current: {0}", "current: {1}", *_differing(currents[-1], shown))
    shown, write = control.data["next"], control.write
    reports = (write and view.next.after(write.at)) or view.next.since(control.known)
    fits = any(_spelled_out(shown) == _spelled_out(report) for report in reports)
    verdicts.expect("CTRL-10", fits, "next: {0}, as the engine reports", "next: {1}", *_differing(reports[-1], shown))


def judge_update(verdicts: Verdicts, control: Control, view: View) -> None:
    write, shown = control.write, control.data
    if write and write.outcome in ("pending", "refused"):
        verdicts.fail("CTRL-10", "no result unless the engine has taken the update", f"a result; it is {write.outcome}")
        return
    if write and not view.next.after(write.at):
        expected = "a read-back after the update, or a degradation if that fails"
        verdicts.expect("CTRL-10", control.degraded and "thread/read" in control.asked, expected, "neither")
    judge_read(verdicts, control, view)
    differing = sorted(
        name
        for name, wanted in _changes(control).items()
        if (got := shown["next"].get(name)) != wanted and (name, wanted, got) != ("serviceTier", None, "default")
    )
    named = shown.get("notApplied")
    fits = named is not None and sorted(named) == differing
    verdicts.expect("CTRL-10", fits, "notApplied: {0}", "notApplied: {1}", differing, named)
    awaited = [name for name in differing if _changes(control)[name] is not None]
    if write and write.outcome == "accepted" and awaited and view.announced_at < write.at:
        waited = verdicts.record.t_ms > write.patience_ms - _TIMER_SLACK_MS
        verdicts.expect("CTRL-10", waited, "a wait for thread/settings/updated", "{0} given up on early", awaited)
    verdicts.expect("CTRL-8", write or not differing, "{0} sent to the engine", "nothing was sent", differing)


def _changes(control: Control) -> Json:
    return {name: value for name, value in control.call.params.items() if name in _NAMES}


def _sent_for(control: Control) -> Json:
    return {"threadId": control.call.thread_id, **{_NAMES[name]: value for name, value in _changes(control).items()}}


def _reported(report: Json, effort: str) -> Json:
    profile = obj(report.get("activePermissionProfile")).get("id")
    return {name: report.get(name) for name in _NAMES} | {
        "reasoningEffort": report.get(effort),
        "permissionProfileId": profile,
    }


def _spelled_out(settings: Json | None) -> Json | None:
    return None if settings is None else {name: settings.get(name) for name in _NAMES}


def _differing(one: Json | None, other: Json | None) -> tuple[Json | None, Json | None]:
    if one is None or other is None:
        return one, other
    names = [name for name in _NAMES if one.get(name) != other.get(name)]
    return {name: one.get(name) for name in names}, {name: other.get(name) for name in names}
