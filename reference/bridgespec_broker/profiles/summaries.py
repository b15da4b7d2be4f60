"""The `summaries` profile: the desktop gets a copy of each progress message of a parent, as a reasoning summary."""

from __future__ import annotations

import argparse
import time
from typing import TYPE_CHECKING, Any

from bridgespec_broker.port import Json
from bridgespec_broker.stdio.frames import Frame, dig, rows, text
from bridgespec_spec.files import data

if TYPE_CHECKING:
    from bridgespec_broker.stdio.adapter import Adapter
    from bridgespec_broker.stdio.relay import Replacement

_NAMES = data("profiles/summaries.yaml")
_HISTORIES = ("thread/read", "thread/resume", "thread/fork", "thread/turns/list")


class Progress:
    """Follows one turn's items, and makes a summary of each message as soon as it proves to be progress."""

    def __init__(self) -> None:
        self.summaries: list[Json] = []
        self._seen: set[str] = set()
        self._undecided: list[Json] = []  # without a phase, so the final answer unless a tool item follows

    def take(self, item: Any, whole: bool = True) -> list[Json]:
        found: list[Json] = []
        kind, name, words = text(item, "type"), text(item, "id"), text(item, "text")
        if kind in _NAMES["tool_items"]:
            found, self._undecided = self._undecided, []
        elif kind == "agentMessage" and whole and name and name not in self._seen:
            self._seen.add(name)
            if words and words.strip() and item.get("phase") in ("commentary", None):
                summary = {"type": "reasoning", "id": _NAMES["id_prefix"] + name, "summary": [words], "content": []}
                (found if item.get("phase") else self._undecided).append(summary)
        self.summaries += found
        return found


class Summaries:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._turns: dict[str, tuple[str, Progress]] = {}  # each parent's running turn

    def item_came(self, frame: Frame) -> Replacement:
        thread_id = frame.thread_id or ""
        if thread_id not in self._adapter.host.parent_settings or not (turn_id := text(frame.params, "turnId")):
            return None
        known, progress = self._turns.get(thread_id) or (turn_id, Progress())
        if known != turn_id:  # it has ended unheard, while the thread was unsubscribed
            progress = Progress()
        self._turns[thread_id] = turn_id, progress
        item = frame.params.get("item")
        found = progress.take(item, whole=frame.method == "item/completed")
        added = [one for summary in found for one in _opening(thread_id, turn_id, summary)]
        return [frame, *added] if text(item, "type") == "agentMessage" else [*added, frame]

    def turn_ended(self, frame: Frame) -> Replacement:
        thread_id = frame.thread_id or ""
        if thread_id not in self._turns or self._turns[thread_id][0] != text(frame.params, "turn", "id"):
            return None
        turn_id, progress = self._turns.pop(thread_id)
        ends = [
            _frame("item/completed", thread_id, turn_id, item=summary, completedAtMs=_now_ms())
            for summary in progress.summaries
        ]
        return [*ends, frame]

    def history_came(self, request: Frame, response: Frame) -> Replacement:
        result = response.result
        thread_id = text(result, "thread", "id") or request.thread_id or ""
        was_parent = self._adapter.broker.store.is_marked("control tool", thread_id)
        if not (was_parent or thread_id in self._adapter.host.parent_settings):
            return None
        changed = False
        for turn in (
            *rows(result, "thread", "turns"),
            *rows(result, "data"),
            *rows(result, "initialTurnsPage", "data"),
        ):
            progress, items = Progress(), []
            for item in rows(turn, "items"):
                found = progress.take(item)
                items += [item, *found] if dig(item, "type") == "agentMessage" else [*found, item]
            if progress.summaries:
                turn["items"], changed = items, True
        return [Frame.of(response.body)] if changed else None


def _opening(thread_id: str, turn_id: str, summary: Json) -> list[Frame]:
    part = {"itemId": summary["id"], "summaryIndex": 0}
    return [
        _frame("item/started", thread_id, turn_id, item={**summary, "summary": []}, startedAtMs=_now_ms()),
        _frame("item/reasoning/summaryPartAdded", thread_id, turn_id, **part),
        _frame("item/reasoning/summaryTextDelta", thread_id, turn_id, **part, delta=summary["summary"][0]),
    ]


def _frame(method: str, thread_id: str, turn_id: str, **params: Any) -> Frame:
    return Frame.of({"method": method, "params": {"threadId": thread_id, "turnId": turn_id, **params}})


def _now_ms() -> int:
    return time.time_ns() // 10**6


def install(adapter: Adapter, args: argparse.Namespace) -> None:
    summaries, relay = Summaries(adapter), adapter.relay
    relay.on_engine("item/started", summaries.item_came)
    relay.on_engine("item/completed", summaries.item_came)
    relay.on_engine("turn/completed", summaries.turn_ended)
    for method in _HISTORIES:
        relay.on_response(method, summaries.history_came)
