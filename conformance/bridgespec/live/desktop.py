"""Steps in which the desktop acts."""

import itertools
from dataclasses import dataclass
from typing import Any

from bridgespec.engine.methods import Request
from bridgespec.engine.server import Fault
from bridgespec.engine.state import SimThread, SimTurn
from bridgespec.judge.frames.reading import obj, thread_of
from bridgespec.judge.model import CHILD_TOOL, Parent
from bridgespec.live import expectations, pipes
from bridgespec.live.cast import Cast, ImpossibleStepError, StuckError
from bridgespec.scenarios.format import THREAD_REQUESTS, DesktopAction, Opening, Step
from bridgespec.text import brief
from bridgespec.trace import Json

_NATIVE = {"model": "gpt-6.2-sol", "modelProvider": "openai"}
_UNRESTRICTED = {"approvalPolicy": "never", "sandbox": "danger-full-access"}
_workspace_numbers = itertools.count(1)


@dataclass(frozen=True, slots=True)
class Asked:
    """A request of the desktop's, whose reply a step may want."""

    method: str
    key: object


def ask(cast: Cast, method: str, params: Any, key: object = None) -> Asked:
    return Asked(method, cast.session.request(method, params, cast.scope, key))


async def reply_to(cast: Cast, asked: Asked) -> Json:
    await cast.settle(lambda: asked.key in cast.scope.replies, f"the response to {asked.method}")
    return cast.scope.replies[asked.key]


async def _result_of(cast: Cast, asked: Asked) -> Json:
    reply = await reply_to(cast, asked)
    if "result" not in reply:
        raise ImpossibleStepError(f"{asked.method} was answered with {brief(reply.get('error'))}")
    return obj(reply["result"])


async def open_thread(cast: Cast, name: str, opening: Opening) -> None:
    kind = opening.kind or cast.case.parent or "glm"
    model = None if kind == "native" else cast.session.target.parent(kind)
    # A directory of its own tells whose child a new thread is, however many cases share the target.
    workspace = cast.session.scratch.workspaces / f"parent-{next(_workspace_numbers)}"
    workspace.mkdir()
    params: Json = {"model": model.model, "modelProvider": model.provider} if model else dict(_NATIVE)
    params |= {"cwd": str(workspace), **_UNRESTRICTED, **cast.fields(opening.params)}
    asked = _resume(cast, _old_thread(cast, params)) if opening.old else ask(cast, "thread/start", params)
    _adopt(cast, name, await _result_of(cast, asked))
    if model and cast.has_failed() and CHILD_TOOL not in cast.thread(name).tools:
        raise StuckError


def _old_thread(cast: Cast, params: Json) -> SimThread:
    """A parent from before the control tool existed, which the bridge has never seen."""
    request = Request({**params, "dynamicTools": [{"name": CHILD_TOOL}]}, cast.scope)
    thread = cast.engine.threads[cast.engine.methods.start_thread(request)["thread"]["id"]]
    thread.turns.append(SimTurn(status="completed", started=True))
    thread.status, thread.subscribed = "notLoaded", False
    return thread


def _adopt(cast: Cast, name: str, result: Json) -> None:
    parent = cast.ledger.threads.get(thread_of(result) or "")
    if not isinstance(parent, Parent):
        raise ImpossibleStepError("the response names no thread that the engine opened")
    cast.parents.append(parent)
    cast.variables[name] = parent.id


def _resume(cast: Cast, thread: SimThread) -> Asked:
    return ask(cast, "thread/resume", {"threadId": thread.id, **_routing(thread), "excludeTurns": True})


def _routing(thread: SimThread) -> Json:
    return {name: thread.settings[name] for name in ("model", "modelProvider")}


def _prompt(cast: Cast, thread: SimThread, text: Any, params: Json) -> Asked:
    content = [{"type": "text", "text": cast.text(text)}]
    return ask(cast, "turn/start", {"threadId": thread.id, "input": content, **params})


async def _bring_back(cast: Cast, thread: SimThread) -> None:
    known = cast.ledger.threads.get(thread.id)
    if thread.archived:
        await _result_of(cast, ask(cast, "thread/unarchive", {"threadId": thread.id}))
    if not thread.loaded or (isinstance(known, Parent) and not known.opened):
        await _result_of(cast, _resume(cast, thread))


async def bring_into_turn(cast: Cast, thread: SimThread) -> None:
    await _bring_back(cast, thread)
    if not thread.active_turn:
        await _result_of(cast, _prompt(cast, thread, "Please take the next step of the plan.", {}))


async def make_ready(cast: Cast, action: DesktopAction) -> None:
    if action.interrupts:
        await bring_into_turn(cast, cast.thread(action.interrupts))
    elif action.verb == "prompts":
        await _bring_back(cast, cast.thread(action.who))


async def act(cast: Cast, action: DesktopAction) -> Asked | None:
    verb = action.verb
    if action.opens:
        await open_thread(cast, action.opens, action)
    elif action.forks:
        source = cast.thread(action.who)
        asked = ask(cast, "thread/fork", {"threadId": source.id, **_routing(source), "excludeTurns": True})
        _adopt(cast, action.forks, await _result_of(cast, asked))
    elif verb == "prompts":
        return _prompt(cast, cast.thread(action.who), action.prompts, cast.fields(action.params))
    elif action.resumes:
        return _resume(cast, cast.thread(action.resumes))
    elif verb in THREAD_REQUESTS:
        thread = cast.thread(getattr(action, verb))
        turn = {"turnId": thread.turns[-1].id} if action.interrupts else {}
        return ask(cast, THREAD_REQUESTS[verb], {"threadId": thread.id, **turn, **cast.fields(action.params)})
    elif verb == "lists":
        stored = {"modelProviders": [], "cwd": cast.thread(action.who).settings["cwd"]}
        return ask(cast, "thread/list", stored) if action.lists == "stored" else ask(cast, "thread/loaded/list", {})
    elif request := action.requests:
        if action.answer is not None:
            cast.engine.faults.setdefault(cast.scope, []).append(
                Fault(request.method, replies=cast.value(action.answer))
            )
        return ask(cast, request.method, cast.value(request.params), request.id)
    elif verb == "closes":
        await pipes.leave(cast, "desktop", 0)
    else:
        await pipes.put(cast, "desktop", action)
    return None


async def conclude(cast: Cast, step: Step, asked: Asked) -> None:
    if step.expects:
        expectations.check_reply(cast, step, await reply_to(cast, asked))
