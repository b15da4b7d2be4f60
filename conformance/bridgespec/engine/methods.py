"""The requests that the engine answers. Each returns its result, and may leave frames to follow the reply."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any
from uuid import UUID

from bridgespec.engine.state import SANDBOXES, SimThread, SimTurn, new_id
from bridgespec.engine.turns import Turns
from bridgespec.trace import Json
from bridgespec_spec import FIXTURES_DIR

INVALID_REQUEST, INTERNAL_ERROR = -32600, -32603
_TOOL_NAME = "[a-zA-Z0-9_-]+"
_DEFAULTS: Json = {
    "model": "gpt-5.6-luna",
    "modelProvider": "openai",
    "reasoningEffort": None,
    "serviceTier": None,
    "cwd": "/",
    "approvalPolicy": "never",
    "approvalsReviewer": "user",
    "sandbox": SANDBOXES["danger-full-access"],
    "activePermissionProfile": None,
}
_OVERRIDES = {
    **{name: name for name in ("model", "modelProvider", "serviceTier", "cwd", "approvalPolicy", "approvalsReviewer")},
    "effort": "reasoningEffort",
    "sandboxPolicy": "sandbox",
}
_PERMISSION_PROFILES = [
    {"id": name, "description": None, "allowed": True} for name in (":read-only", ":workspace", ":danger-full-access")
]
_CONFIG_OVERRIDES = {"model": "model", "model_provider": "modelProvider", "model_reasoning_effort": "reasoningEffort"}


class RefusalError(Exception):
    def __init__(self, message: str, code: int = INVALID_REQUEST) -> None:
        super().__init__(message)
        self.code = code


@dataclass(slots=True)
class Request:
    params: Json
    scope: Any
    #: Settings that a fault makes the thread take instead of those asked for.
    pinned: Json = field(default_factory=dict)
    afterwards: list[Callable[[], None]] = field(default_factory=list)


class Methods:
    def __init__(self, turns: Turns) -> None:
        self.turns = turns
        self.threads: dict[str, SimThread] = {}
        self.by_name: dict[str, Callable[[Request], Json]] = {
            "thread/start": self.start_thread,
            "thread/fork": self.fork,
            "thread/resume": self.resume,
            "thread/read": self.read,
            "thread/turns/list": self.list_turns,
            "thread/list": self.list_threads,
            "thread/loaded/list": self.list_loaded,
            "thread/unsubscribe": self.unsubscribe,
            "thread/archive": self.archive,
            "thread/unarchive": self.unarchive,
            "thread/delete": self.delete,
            "thread/name/set": self.set_name,
            "thread/settings/update": self.update_settings,
            "thread/compact/start": self.compact,
            "thread/inject_items": self.inject,
            "turn/start": self.start_turn,
            "turn/steer": self.steer,
            "turn/interrupt": self.interrupt,
            "model/list": _list_models,
            "config/read": lambda _: {
                "config": {"model": _DEFAULTS["model"], "model_provider": "openai"},
                "origins": {},
            },
            "permissionProfile/list": lambda request: _page(_PERMISSION_PROFILES, request.params),
            "configRequirements/read": lambda _: {"requirements": None},
            "account/read": lambda _: {"account": {"type": "apiKey"}, "requiresOpenaiAuth": True},
            "account/rateLimits/read": _read_rate_limits,
        }

    def _stored(self, request: Request, missing: str) -> SimThread:
        thread_id = request.params["threadId"]
        if thread := self.threads.get(thread_id):
            return thread
        try:
            UUID(thread_id)
        except ValueError as error:
            raise RefusalError(f"invalid thread id: {error}") from None
        raise RefusalError(missing.format(thread_id))

    def _loaded(self, request: Request) -> SimThread:
        thread = self._stored(request, "thread not found: {}")
        if not thread.loaded:
            raise RefusalError(f"thread not found: {thread.id}")
        return thread

    def _with_history(self, request: Request) -> SimThread:
        thread = self._stored(request, "no rollout found for thread id {}")
        if not thread.turns or thread.ephemeral:
            raise RefusalError(f"no rollout found for thread id {thread.id}")
        return thread

    def _add(self, thread: SimThread, request: Request, *, turns: bool = False) -> Json:
        params = request.params
        thread.history_mode = params.get("historyMode") or thread.history_mode
        thread.source, thread.ephemeral = params.get("threadSource"), bool(params.get("ephemeral"))
        thread.instructions = params.get("developerInstructions") or thread.instructions
        _configure(thread, request)
        self.threads[thread.id] = thread
        request.afterwards.append(
            partial(self.turns.announce, "thread/started", {"thread": thread.view()}, thread.scope)
        )
        return thread.opened_view(turns=turns)

    def start_thread(self, request: Request) -> Json:
        names = [tool["name"] for tool in request.params.get("dynamicTools") or ()]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise RefusalError(f"duplicate dynamic tool name: {repeated}")
        if not all(re.fullmatch(_TOOL_NAME, name) for name in names):
            raise RefusalError(f"dynamic tool name must match ^{_TOOL_NAME}$")
        if request.params.get("sandbox") and request.params.get("permissions"):
            raise RefusalError("`permissions` cannot be combined with `sandbox`")
        return self._add(SimThread(request.scope, dict(_DEFAULTS), tools=tuple(names)), request)

    def fork(self, request: Request) -> Json:
        source = self._with_history(request)
        turns = [replace(turn, items=list(turn.items)) for turn in source.turns]
        if last := request.params.get("lastTurnId"):
            turns = turns[: [turn.id for turn in turns].index(last) + 1]
        if turns[-1].status == "inProgress":
            turns[-1].status = "interrupted"
        fork = SimThread(request.scope, {**source.settings, "reasoningEffort": None}, tools=source.tools, turns=turns)
        fork.forked_from, fork.preview, fork.history_mode = source.id, source.preview, source.history_mode
        return self._add(fork, request, turns=not request.params.get("excludeTurns"))

    def resume(self, request: Request) -> Json:
        thread = self._with_history(request)
        if thread.archived:
            raise RefusalError(f"session {thread.id} is archived.")
        if thread.loaded:
            _configure(thread, replace(request, params={}))
        else:
            _configure(thread, request)
            self.turns.set_status(thread, "idle")
        was_subscribed, thread.subscribed = thread.subscribed, True
        request.afterwards.append(partial(self.turns.notify, thread, "thread/goal/cleared"))
        if not was_subscribed:
            request.afterwards += [partial(self.turns.emit, frame, thread.scope) for frame, _ in thread.asking.values()]
        return thread.opened_view(turns=not request.params.get("excludeTurns"))

    def read(self, request: Request) -> Json:
        thread, turns = self._stored(request, "thread not loaded: {}"), bool(request.params.get("includeTurns"))
        _configure(thread, replace(request, params={}))
        if turns and thread.ephemeral:
            raise RefusalError("ephemeral threads do not support includeTurns")
        if turns and not thread.turns:
            raise RefusalError(f"thread {thread.id} is not materialized yet; includeTurns is unavailable")
        return {"thread": thread.view(turns=turns, source=thread.history_mode != "legacy")}

    def list_turns(self, request: Request) -> Json:
        turns = self._stored(request, "thread not loaded: {}").history()
        ordered = turns if request.params.get("sortDirection") == "asc" else turns[::-1]
        return {**_page(ordered, request.params), "backwardsCursor": None}

    def list_threads(self, request: Request) -> Json:
        params = request.params
        providers = ["openai"] if params.get("modelProviders") is None else params["modelProviders"]
        listed = [
            thread
            for thread in reversed(self.threads.values())
            if params.get("cwd") in (None, thread.settings["cwd"])
            and thread.preview
            and not thread.ephemeral
            and thread.archived == bool(params.get("archived"))
            and (not providers or thread.settings["modelProvider"] in providers)
        ]
        page = _page([thread.view(source=False) for thread in listed], params)
        read_states = {row["id"]: {"firstUnread": None, "revision": new_id()} for row in page["data"]}
        return {**page, "backwardsCursor": None, "readStates": read_states}

    def list_loaded(self, request: Request) -> Json:
        return _page([thread.id for thread in self.threads.values() if thread.loaded], request.params)

    def unsubscribe(self, request: Request) -> Json:
        thread = self.threads.get(request.params["threadId"])
        if thread is None or not thread.loaded:
            return {"status": "notLoaded"}
        was_subscribed, thread.subscribed = thread.subscribed, False
        return {"status": "unsubscribed" if was_subscribed else "notSubscribed"}

    def unload(self, thread: SimThread) -> None:
        if thread.active_turn:
            self.turns.end(thread, "interrupted")
        self.turns.set_status(thread, "notLoaded")
        thread.subscribed = False

    def archive(self, request: Request) -> Json:
        thread = self._with_history(request)
        if thread.archived:
            raise RefusalError(f"no rollout found for thread id {thread.id}")
        self.unload(thread)
        thread.archived = True
        request.afterwards.append(partial(self.turns.notify, thread, "thread/archived"))
        return {}

    def unarchive(self, request: Request) -> Json:
        thread = self._with_history(request)
        thread.archived = False
        request.afterwards.append(partial(self.turns.notify, thread, "thread/unarchived"))
        return {"thread": thread.view(source=False)}

    def delete(self, request: Request) -> Json:
        thread = self._stored(request, "no rollout found for thread id {}")
        self.unload(self.threads.pop(thread.id))
        request.afterwards.append(partial(self.turns.notify, thread, "thread/deleted"))
        return {}

    def set_name(self, request: Request) -> Json:
        thread = self._stored(request, "thread not found: {}")
        thread.name = request.params["name"]
        request.afterwards.append(partial(self.turns.notify, thread, "thread/name/updated", threadName=thread.name))
        return {}

    def update_settings(self, request: Request) -> Json:
        thread = self._loaded(request)
        if _configure(thread, request):
            request.afterwards.append(partial(self._tell_settings, thread))
        return {}

    def _tell_settings(self, thread: SimThread) -> None:
        self.turns.notify(thread, "thread/settings/updated", threadSettings=thread.settings_view())

    def compact(self, request: Request) -> Json:
        request.afterwards.append(partial(self._begin_compaction, self._loaded(request)))
        return {}

    def _begin_compaction(self, thread: SimThread) -> None:
        if thread.active_turn:
            self.turns.end(thread, "interrupted")
        thread.turns.append(SimTurn(compaction_item={"type": "contextCompaction", "id": new_id()}))
        self.turns.start(thread, thread.turns[-1])

    def inject(self, request: Request) -> Json:
        thread, items = self._loaded(request), request.params["items"]
        if not items:
            raise RefusalError("items must not be empty")
        if bad := [index for index, item in enumerate(items) if not isinstance(item, dict) or "type" not in item]:
            raise RefusalError(f"items[{bad[0]}] is not a valid response item: missing field `type`")
        thread.injected += items
        return {}

    def start_turn(self, request: Request) -> Json:
        thread, params = self._loaded(request), request.params
        content, output = params["input"], params.get("toolOutput")
        if output and content:
            raise RefusalError("`toolOutput` cannot be combined with nonempty `input`")
        if output and not output["name"]:
            raise RefusalError("`toolOutput.name` must not be empty")
        turn = thread.active_turn
        if turn and turn.compaction_item:
            raise RefusalError(
                "failed to submit turn input: ActiveTurnNotSteerable { turn_kind: Compact }", INTERNAL_ERROR
            )
        if turn and not content and not output:
            raise RefusalError("failed to submit turn input: EmptyInput", INTERNAL_ERROR)
        item = _input_item(thread, content, output)
        if _configure(thread, request):
            self._tell_settings(thread)
        if turn is None:
            thread.turns.append(turn := SimTurn())
            request.afterwards.append(partial(self.turns.start, thread, turn))
        if item:
            request.afterwards.append(partial(self.turns.add_item, thread, item))
        return {"turn": replace(turn, started_at=None).view([], "notLoaded")}

    def steer(self, request: Request) -> Json:
        thread, expected = self._loaded(request), request.params["expectedTurnId"]
        if (turn := thread.active_turn) is None:
            raise RefusalError("no active turn to steer")
        if expected != turn.id:
            raise RefusalError(f"expected active turn id `{expected}` but found `{turn.id}`")
        if (item := _input_item(thread, request.params["input"], None)) is None:
            raise RefusalError("input must not be empty")
        request.afterwards.append(partial(self.turns.add_item, thread, item))
        return {"turnId": turn.id}

    def interrupt(self, request: Request) -> Json:
        thread, expected = self._loaded(request), request.params["turnId"]
        turn = thread.active_turn
        if turn is None and expected == "":
            return {}
        if turn is None or not turn.started:
            raise RefusalError("no active turn to interrupt")
        if expected not in (turn.id, ""):
            raise RefusalError(f"expected active turn id {expected} but found {turn.id}")
        self.turns.abandon_calls(thread)
        request.afterwards.append(lambda: self.turns.end(thread, "interrupted") if thread.active_turn is turn else None)
        return {}


def _input_item(thread: SimThread, content: list[Json], output: Json | None) -> Json | None:
    if output:
        return {
            "type": "functionCallOutput",
            "id": f"fco_{new_id()}",
            "name": output["name"],
            "output": output["output"],
        }
    if not content:
        return None
    thread.preview = thread.preview or content[0].get("text", "")[:200]
    return {"type": "userMessage", "id": new_id(), "content": [{"text_elements": [], **part} for part in content]}


def _configure(thread: SimThread, request: Request) -> bool:
    """Apply the settings that a request asks for. True if that changed any."""
    params, config = request.params, request.params.get("config") or {}
    asked = {name: config[key] for key, name in _CONFIG_OVERRIDES.items() if config.get(key) is not None}
    asked |= {name: params[key] for key, name in _OVERRIDES.items() if params.get(key) is not None}
    if params.get("serviceTier", "") is None and thread.settings["serviceTier"]:
        asked["serviceTier"] = "default"
    if profile := params.get("permissions"):
        kind = {":workspace": "workspace-write"}.get(profile, profile.removeprefix(":"))
        asked |= {"sandbox": SANDBOXES[kind], "activePermissionProfile": {"id": profile, "extends": None}}
    if sandbox := params.get("sandbox"):
        asked["sandbox"] = SANDBOXES[sandbox]
    if asked.get("sandbox", {}).get("type") == "workspaceWrite" and "sandboxPolicy" not in params:
        nested = config.get("sandbox_workspace_write") or {}
        for key, name in (("network_access", "networkAccess"), ("writable_roots", "writableRoots")):
            value = config.get(f"sandbox_workspace_write.{key}", nested.get(key))
            asked["sandbox"] = asked["sandbox"] if value is None else {**asked["sandbox"], name: value}
    thread.pinned |= request.pinned
    before, thread.settings = thread.settings, thread.settings | asked | thread.pinned
    return before != thread.settings


def _page(rows: list[Any], params: Json) -> Json:
    start = int(params.get("cursor") or 0)
    end = start + (params.get("limit") or len(rows))
    return {"data": rows[start:end], "nextCursor": str(end) if end < len(rows) else None}


@cache
def _catalog() -> list[Json]:
    rows = json.loads((FIXTURES_DIR / "model-list.json").read_bytes())["data"]
    for row in rows:
        row |= {"displayName": row["id"], "description": "A simulated model."}
        for effort in row["supportedReasoningEfforts"]:
            effort["description"] = effort["reasoningEffort"]
    return list(rows)


def _list_models(request: Request) -> Json:
    return _page(
        [row for row in _catalog() if request.params.get("includeHidden") or not row["hidden"]], request.params
    )


def _read_rate_limits(request: Request) -> Json:
    raise RefusalError("chatgpt authentication required to read rate limits")
