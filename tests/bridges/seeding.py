"""A base for bridges whose `subagent_fork` starts a new thread and injects the history."""

from msgspec.structs import replace

from bridgespec_broker.stdio import codex
from tests.bridges.bridge import Bridge


class _Seeding(Bridge):
    def seed(self, ended, running):
        """The turns that the fork is given."""
        return ended

    def main(self, argv):
        from bridgespec_broker.profiles.lineage import _with_tools
        from bridgespec_broker.stdio.engine_host import EngineHost

        create, read = EngineHost.create_thread, EngineHost.read_thread
        inherited = {}  # the engine's history does not show what was injected

        async def create_seeded(host, method, spec, params):
            if (method, spec.role) != ("thread/fork", "subagent"):
                return await create(host, method, spec, params)
            source = await host._relay.request("thread/read", {"threadId": params["threadId"], "includeTurns": True})
            *ended, running = inherited.get(params["threadId"], []) + source["thread"]["turns"]
            view = await create(host, "thread/start", spec, _with_tools())
            inherited[view.id] = ended
            items = [message for turn in self.seed(ended, running) for message in _messages(turn)]
            await host._relay.request("thread/inject_items", {"threadId": view.id, "items": items})
            return view

        async def read_seeded(host, thread_id, with_turns):
            view = await read(host, thread_id, with_turns)
            seed = inherited.get(thread_id, ()) if with_turns else ()
            return replace(view, turns=(*map(codex.read_turn, seed), *view.turns))

        EngineHost.create_thread, EngineHost.read_thread = create_seeded, read_seeded
        return super().main(argv)


def _messages(turn):
    for item in turn["items"]:
        if item["type"] == "agentMessage":
            yield {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": item["text"]}]}
        elif item["type"] == "userMessage":
            parts = [{"type": "input_text", "text": part["text"]} for part in item["content"]]
            yield {"type": "message", "role": "user", "content": parts}
