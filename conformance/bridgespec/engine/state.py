"""The engine's threads and turns, and the JSON in which it shows them."""

import itertools
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from bridgespec.trace import Json

SANDBOXES: dict[str, Json] = {
    "read-only": {"type": "readOnly", "networkAccess": False},
    "workspace-write": {
        "type": "workspaceWrite",
        "writableRoots": [],
        "networkAccess": False,
        "excludeTmpdirEnvVar": False,
        "excludeSlashTmp": False,
    },
    "danger-full-access": {"type": "dangerFullAccess"},
}
_NULL_THREAD_FIELDS = dict.fromkeys(
    ("extra", "attachedToThreadId", "parentThreadId", "section", "projectId", "agentNickname", "agentRole", "gitInfo")
)
_ID_PREFIX = f"{time.time_ns() // 10**6:012x}"
_ID_SALT = secrets.token_hex(2)
_serial = itertools.count(1)


def new_id() -> str:
    """Shaped like a UUIDv7, and rising like one."""
    serial = f"{next(_serial):08x}"
    return f"{_ID_PREFIX[:8]}-{_ID_PREFIX[8:]}-7{_ID_SALT[:3]}-8{_ID_SALT[1:]}-{serial}{serial[:3:-1]}"


def now_ms() -> int:
    return time.time_ns() // 10**6


@dataclass(slots=True, eq=False)
class SimTurn:
    id: str = field(default_factory=new_id)
    status: str = "inProgress"
    #: The engine gives out a turn's id a moment before the turn starts.
    started: bool = False
    compaction_item: Json | None = None
    items: list[Json] = field(default_factory=list)
    error: Json | None = None
    started_at: int | None = None

    def view(self, items: list[Json], items_view: str) -> Json:
        over = self.status != "inProgress"
        return {
            "id": self.id,
            "rootTurnId": self.id,
            "items": items,
            "itemsView": items_view,
            "status": self.status,
            "error": self.error,
            "startedAt": self.started_at,
            "completedAt": self.started_at if over else None,
            "durationMs": 0 if over else None,
        }


@dataclass(slots=True, eq=False)
class SimThread:
    scope: Any
    #: Under the names of the `thread/start` response: model, modelProvider, reasoningEffort, cwd, sandbox...
    settings: Json
    id: str = field(default_factory=new_id)
    tools: tuple[str, ...] = ()
    history_mode: str = "paginated"
    source: str | None = None
    ephemeral: bool = False
    forked_from: str | None = None
    name: str | None = None
    instructions: str | None = None
    #: Settings that a fault has fixed, whatever is asked for later.
    pinned: Json = field(default_factory=dict)
    turns: list[SimTurn] = field(default_factory=list)
    injected: list[Any] = field(default_factory=list)
    #: Requests to the client that are still open, with the item that each belongs to.
    asking: dict[object, tuple[Json, Json | None]] = field(default_factory=dict)
    preview: str = ""
    status: str = "idle"
    subscribed: bool = True
    archived: bool = False
    tokens: int = 0
    created_at: int = field(default_factory=lambda: now_ms() // 1000)

    @property
    def loaded(self) -> bool:
        return self.status != "notLoaded"

    @property
    def active_turn(self) -> SimTurn | None:
        return self.turns[-1] if self.turns and self.turns[-1].status == "inProgress" else None

    def status_view(self) -> Json:
        return {"type": "active", "activeFlags": []} if self.status == "active" else {"type": self.status}

    def view(self, *, turns: bool = False, source: bool = True) -> Json:
        settings = self.settings
        return {
            "id": self.id,
            "sessionId": settings.get("sessionId", self.id),
            "forkedFromId": self.forked_from,
            "preview": self.preview,
            "ephemeral": self.ephemeral,
            "historyMode": self.history_mode,
            "modelProvider": settings["modelProvider"],
            "model": settings["model"],
            "reasoningEffort": settings["reasoningEffort"],
            "createdAt": self.created_at,
            "updatedAt": self.created_at,
            "status": self.status_view(),
            "path": None if self.ephemeral else f"/codex-home/sessions/rollout-{self.id}.jsonl",
            "cwd": settings["cwd"],
            "cliVersion": "0.173.0",
            "source": "vscode",
            "threadSource": self.source if source else None,
            "name": self.name,
            **_NULL_THREAD_FIELDS,
            "turns": self.history() if turns else [],
        }

    def opened_view(self, *, turns: bool = False) -> Json:
        settings = {name: value for name, value in self.settings.items() if name != "sessionId"}
        return {"thread": self.view(turns=turns), **settings, "instructionSources": []}

    def settings_view(self) -> Json:
        renamed = {"reasoningEffort": "effort", "sandbox": "sandboxPolicy"}
        shown = {renamed.get(name, name): value for name, value in self.settings.items() if name != "sessionId"}
        mode = {"model": shown["model"], "reasoning_effort": shown["effort"], "developer_instructions": None}
        return {**shown, "collaborationMode": {"mode": "default", "settings": mode}}

    def history(self) -> list[Json]:
        if self.history_mode != "legacy":
            return [turn.view(list(turn.items), "full") for turn in self.turns]
        numbers = itertools.count(1)
        return [
            turn.view(
                [
                    item if item["type"] == "functionCallOutput" else {**item, "id": f"item-{next(numbers)}"}
                    for item in turn.items
                    if item["type"] != "dynamicToolCall"
                ],
                "full",
            )
            for turn in self.turns
        ]
