"""The real engine and the simulated one behind one face, for the tests that run on both."""

import itertools
import json

from bridgespec.engine.server import Engine
from tests.codex.desktop import Client
from tests.codex.models import message, reasoning


class Real:
    def __init__(self, codex):
        self._codex = codex
        self.cwd = str(codex.workspace)
        self.client = codex.start_engine()

    def is_thinking(self, thread):
        self._codex.agent(thread).request()

    def says(self, thread, text, thinking=None):
        final = message(text)
        self._codex.agent(thread).request().answer(*[reasoning(thinking)] * bool(thinking), final)
        return final["id"]

    def calls(self, thread, tool, arguments):
        return self._codex.agent(thread).calls(tool, **arguments)

    def fails(self, thread):
        self._codex.agent(thread).request().reject("No such model.")

    def restart(self):
        self.client = self._codex.restart(kill=True)

    def unloads(self, thread):
        """The rig's engine does so by itself, as soon as the thread is idle and unsubscribed."""


class Simulated:
    cwd = "/workspace"

    def __init__(self):
        self._engine = Engine(lambda frame, _: self.client.frames.append(json.loads(json.dumps(frame))))
        self._numbers = itertools.count(1)
        self._connect()

    def is_thinking(self, thread):
        assert self._engine.threads[thread].active_turn

    def says(self, thread, text, thinking=None):
        turns, state, final = self._engine.turns, self._engine.threads[thread], f"msg_{next(self._numbers)}"
        if thinking:
            turns.think(state, thinking)
        if not state.active_turn.compaction_item:
            turns.say(state, text, "final_answer", final)
        turns.end(state, "completed")
        return final

    def calls(self, thread, tool, arguments):
        call = {"callId": f"call_{next(self._numbers)}", "namespace": None, "tool": tool, "arguments": arguments}
        self._engine.turns.call(self._engine.threads[thread], call)
        return call["callId"]

    def fails(self, thread):
        self._engine.turns.end(self._engine.threads[thread], "failed", "No such model.")

    def restart(self):
        self._engine.restart()
        self._connect()

    def unloads(self, thread):
        self._engine.methods.unload(self._engine.threads[thread])

    def _connect(self):
        self.client = _InProcess(self._engine)
        self.client.initialize()


class _InProcess(Client):
    def __init__(self, engine):
        super().__init__()
        self.write = engine.receive

    def wait(self, find, what):
        found = find()
        assert found, f"the simulation did not send {what}"
        return found
