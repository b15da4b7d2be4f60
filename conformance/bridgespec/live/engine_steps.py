"""Steps in which the engine itself acts or misbehaves."""

from typing import get_args

from bridgespec.engine.server import Fault
from bridgespec.engine.state import new_id
from bridgespec.judge.model import CommandKind
from bridgespec.live import pipes
from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.scenarios.format import EngineAction


async def act(cast: Cast, action: EngineAction) -> None:
    engine, verb = cast.engine, action.verb
    if verb == "next":
        _check_subject(cast, action.next)
        fault = Fault(action.next, action.does, cast.fields(action.reads_back), cast.value(action.answer))
        engine.faults.setdefault(cast.scope, []).append(fault)
    elif verb == "releases":
        engine.release(cast.scope)
    elif action.unloads:
        # The real engine does this after a minute, and only to an idle thread that nobody is subscribed to.
        thread = cast.thread(action.unloads)
        if not thread.subscribed and not thread.active_turn:
            engine.methods.unload(thread)
            engine.turns.notify(thread, "thread/closed")
    elif action.repeats_end:
        thread = cast.thread(action.repeats_end)
        ended = [turn for turn in thread.turns if turn.status != "inProgress"]
        if not ended:
            raise ImpossibleStepError("the thread has no ended turn")
        engine.turns.tell_end(thread, ended[-1])
    elif request := action.requests:
        cast.scope.answers.append({"result": cast.value(action.answer)})
        key = f"engine-{new_id()}" if request.id is None else request.id
        cast.session.send(
            "engine", {"method": request.method, "id": key, "params": cast.value(request.params)}, cast.scope
        )
    elif verb == "floods":
        pipes.stdio_of(cast).write_engine_stderr(b"x" * action.floods)
        cast.session.observe(cast.scope, "WIRE-5")
    elif verb == "ignores":
        pipes.stdio_of(cast).engine_ignores_eof = True
    elif verb == "exits":
        await pipes.leave(cast, "engine", action.exits)
    else:
        await pipes.put(cast, "engine", action)


def _check_subject(cast: Cast, name: str) -> None:
    """A misspelt fault would never strike, and the case would pass for nothing."""
    if "/" in name or name in get_args(CommandKind):
        return
    if name not in (step.desktop.requests.method for step in cast.case.steps if step.desktop and step.desktop.requests):
        raise ImpossibleStepError(f"next: {name!r} is neither a method nor one of a bridge's commands")
