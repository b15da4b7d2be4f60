"""The `Host` port, as requests to `codex app-server`."""

import os

from bridgespec_broker.port import Json, ThreadSpec, ThreadView, UncertainError, Wake
from bridgespec_broker.stdio import codex
from bridgespec_broker.stdio.frames import Frame, dig, text
from bridgespec_broker.stdio.relay import EngineError, EngineRefusedError, Relay

_SOURCES = {"child": "aicli.background-child", "judge": "aicli.protected-judgment"}


class EngineHost:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._hidden_sources: set[str] = set()  # of threads that the engine has not yet answered for
        self.parent_settings: dict[str, Json] = {}  # what it takes to resume each parent as the desktop opened it
        self.unsubscribed: set[str] = set()  # parents whose tool calls the engine withholds
        relay.on_engine("thread/started", self._hide_early)

    def _hide_early(self, frame: Frame) -> None:
        """The announcement may come before the reply that names the thread. A hidden thread's own agents hide too."""
        if frame.thread_id is None or self._relay.hidden.get(frame.thread_id):
            return
        thread = frame.params.get("thread")
        owner = text(thread, "parentThreadId")
        if text(thread, "threadSource") in self._hidden_sources or (owner and self._relay.hidden[owner]):
            self._relay.hidden[frame.thread_id] = True

    async def start_thread(self, spec: ThreadSpec) -> ThreadView:
        params: Json = {}
        if spec.tools:
            # Legacy history renumbers messages, which would change final_message_id at a restart.
            params = {"dynamicTools": [*map(codex.dynamic_tool, spec.tools)], "historyMode": "paginated"}
        return await self.create_thread("thread/start", spec, params)

    async def create_thread(self, method: str, spec: ThreadSpec, params: Json) -> ThreadView:
        """thread/start or thread/fork under `spec`, hidden from its first frame if the spec says so."""
        source = f"{_SOURCES.get(spec.role, f'bridgespec.{spec.role}')}.{os.urandom(16).hex()}"

        def hide(reply: Frame) -> None:
            self._hidden_sources.discard(source)
            thread_id = text(reply.result, "thread", "id")
            if thread_id and spec.hidden and thread_id not in self.parent_settings:
                self._relay.hidden[thread_id] = True

        if spec.hidden:
            self._hidden_sources.add(source)
        params = {**self._settings(spec), "ephemeral": False, "threadSource": source, **params}
        if spec.instructions:
            params["developerInstructions"] = spec.instructions
        return codex.read_thread(await self._relay.request(method, params, hide))

    def _settings(self, spec: ThreadSpec) -> Json:
        """A thread on its parent's provider needs the definition that only the parent's own request may hold."""
        settings, config = codex.thread_settings(spec), dig(self.parent_settings.get(spec.parent_id), "config")
        if spec.provider != "openai" and isinstance(config, dict):
            settings["config"] |= {key: value for key, value in config.items() if key.startswith("model_providers")}
        return settings

    async def load_thread(self, thread_id: str, spec: ThreadSpec) -> ThreadView:
        params = {"threadId": thread_id, **self._settings(spec)}
        return codex.read_thread(await self._relay.request("thread/resume", params))

    async def read_thread(self, thread_id: str, with_turns: bool) -> ThreadView:
        return codex.read_thread(await self.read_whole_thread(thread_id, with_turns))

    async def read_whole_thread(self, thread_id: str, with_turns: bool) -> Json:
        """The engine's own result, with all that the port leaves out."""
        try:
            return await self._relay.request("thread/read", {"threadId": thread_id, "includeTurns": with_turns})
        except EngineRefusedError as error:
            if with_turns and "not materialized yet" in error.message:  # it has never had a turn
                return await self.read_whole_thread(thread_id, False)
            raise

    async def release_thread(self, thread_id: str) -> None:
        await self._relay.request("thread/unsubscribe", {"threadId": thread_id})

    async def start_turn(self, thread_id: str, spec: ThreadSpec, message: str) -> str | None:
        params = {"threadId": thread_id, **codex.turn_settings(spec)}
        if spec.role == "child":  # as a tool's output, the parent's words do not pass for the user's
            params |= {"input": [], "toolOutput": {"name": "openai_parent", "output": message}}
        else:
            params["input"] = [{"type": "text", "text": message}]
        return text(await self._relay.request("turn/start", params), "turn", "id") or None

    async def interrupt_turn(self, thread_id: str, turn_id: str) -> None:
        await self._relay.request("turn/interrupt", {"threadId": thread_id, "turnId": turn_id})

    async def deliver(self, parent_id: str, text: str) -> None:
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self._ask_of_parent("thread/inject_items", parent_id, {"items": [item]})

    async def wake(self, parent_id: str) -> Wake:
        try:
            result = await self._ask_of_parent(
                "turn/start", parent_id, {"input": [], "turnTrigger": "aicli_background_event"}
            )
        except EngineError as error:
            if "EmptyInput" in error.message:
                return Wake("busy")
            if "ActiveTurnNotSteerable" in error.message:  # compaction or a review, which reads no events
                return Wake("deferred")
            raise
        if turn_id := text(result, "turn", "id"):
            return Wake("started", turn_id)
        raise UncertainError("The engine named no turn for the wake.")

    async def _ask_of_parent(self, method: str, parent_id: str, params: Json) -> Json:
        params = {"threadId": parent_id, **params}
        if parent_id not in self.unsubscribed:
            try:
                return await self._relay.request(method, params)
            except EngineRefusedError as error:
                if not error.message.startswith("thread not found"):  # unloaded, so nothing has arrived
                    raise
        resume = {"threadId": parent_id, "excludeTurns": True, **self.parent_settings.get(parent_id, {})}
        await self._relay.request("thread/resume", resume)
        self.unsubscribed.discard(parent_id)
        return await self._relay.request(method, params)
