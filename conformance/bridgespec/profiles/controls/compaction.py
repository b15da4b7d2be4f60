"""CTRL-15 and CTRL-16: when a compaction may be sent, and when it may be called done."""

from bridgespec.judge.frames.reading import obj, text
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.verdicts import Verdicts
from bridgespec.profiles.controls.model import Attempt, Control, View, Write
from bridgespec.trace import Json


def notified(view: View, method: str, params: Json, at: int) -> None:
    if (attempt := _pending(view)) is None:
        return
    turn_id, item = text(params.get("turnId") or obj(params.get("turn")).get("id")), obj(params.get("item"))
    if method == "turn/started":
        attempt.turn_id = attempt.turn_id or turn_id
    elif turn_id != attempt.turn_id:
        return
    elif method == "turn/completed":
        attempt.resolution.set(at, "failed")
    elif method == "item/started" and item.get("type") == "contextCompaction":
        attempt.item_id = attempt.item_id or text(item.get("id"))
    elif method == "item/completed" and attempt.item_id and item.get("id") == attempt.item_id:
        attempt.resolution.set(at, "succeeded")


def judge_write(verdicts: Verdicts, controls: list[Control], write: Write) -> None:
    """`controls` are the thread's pending starts."""
    view = write.view
    used = {key for attempt in view.attempts if attempt.stands and len(attempt.keys) == 1 for key in attempt.keys}
    keys = {control.call.params["idempotencyKey"] for control in controls}
    verdicts.expect("CTRL-15", keys - used, "one compaction for the key {0}", "a second one", min(keys))
    verdicts.expect("CTRL-15", not _pending(view), "no compaction while one is pending", "a second one")
    turn, known = view.parent.active_turn, min(control.known for control in controls)
    running = all(current is not None for current in view.current.since(known))
    busy = running or (turn and view.prompted)
    verdicts.expect("CTRL-15", not busy, "TURN_MISMATCH", "thread/compact/start, which interrupts the running turn")
    view.attempts.append(Attempt(write, keys - used))


def answered(ledger: Ledger, write: Write) -> None:
    attempt = next((attempt for attempt in write.view.attempts if attempt.write is write), None)
    if attempt is None:
        return
    parent = write.view.parent
    if write.outcome != "accepted":
        attempt.resolution.set(write.at, "failed")
    elif attempt.turn_id is None:
        # The core's rules about a compacting parent hold whoever asked for it.
        ledger.desktop_accepted(parent, "compact")
    elif turn := parent.turns.get(attempt.turn_id):
        turn.compaction = True


def judge_start(verdicts: Verdicts, control: Control, view: View) -> None:
    key = control.call.params["idempotencyKey"]
    attempt = _keyed(view, key)
    if attempt is None or attempt.write.outcome != "accepted":
        verdicts.fail("CTRL-16", "no result until the engine has accepted the compaction {0}", "{1}", key, control.data)
        return
    attempt.keys, attempt.shown_at = {key}, min(attempt.shown_at, verdicts.record.at)
    shown = control.data.get("idempotencyKey")
    if verdicts.expect("CTRL-15", shown == key, "the attempt {0}", "the attempt {1}", key, shown):
        _judge_attempt(verdicts, control, attempt)


def judge_read(verdicts: Verdicts, control: Control, view: View) -> None:
    earlier = [attempt for attempt in view.attempts if attempt.shown_at < control.call.at]
    attempt = _keyed(view, control.data.get("idempotencyKey"))
    if control.data["request"] == "idle":
        verdicts.expect("CTRL-16", not earlier, "the latest attempt", "none")
    elif attempt is None or (earlier and attempt.write.at < earlier[-1].write.at):
        verdicts.fail("CTRL-16", "the latest attempt since the thread was opened, if any", "{0}", control.data)
    else:
        _judge_attempt(verdicts, control, attempt)


def _judge_attempt(verdicts: Verdicts, control: Control, attempt: Attempt) -> None:
    shown, resolutions = control.data, attempt.resolution.since(control.known)
    fits = shown["resolution"] in resolutions or (not attempt.stands and shown["resolution"] == "pending")
    verdicts.expect("CTRL-16", fits, "resolution: {0}", "resolution: {1}", resolutions[-1], shown["resolution"])
    early = shown["request"] == "accepted" and attempt.write.outcome != "accepted"
    verdicts.expect("CTRL-16", not early, "`accepted` only once the engine has accepted it", "it has not")
    for name, own in (("turnId", attempt.turn_id), ("itemId", attempt.item_id)):
        verdicts.expect("CTRL-16", shown.get(name) in (None, own), f"{name}: {{0}}", "{1}", own, shown.get(name))


def _keyed(view: View, key: object) -> Attempt | None:
    return next((attempt for attempt in reversed(view.attempts) if key in attempt.keys), None)


def _pending(view: View) -> Attempt | None:
    return view.attempts[-1] if view.attempts and view.attempts[-1].resolution.latest == "pending" else None
