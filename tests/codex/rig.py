"""The real Codex engine, offline, with the test playing the desktop and every model.

def test_a_child_answers(codex):
    codex.start_broker()                        # takes the broker's options, such as "--profile", "tasks"
    parent = codex.open_parent()
    parent.prompt("Delegate.")
    call = parent.calls("openai_child", **LUNA, message="Count.", wait_ms=30_000)
    codex.new_agent().says("Three.")            # the next thread that asks a model
    assert parent.result(call)["final_text"] == "Three."

A model request stays open until the test answers it, so a turn is active for exactly as long as the test wants.
`codex.desktop` sends any other request.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from string import Template

from codex_cli_bin import bundled_codex_path

from tests.codex.desktop import Desktop
from tests.codex.models import PATIENCE_S, ScriptedModels, message, tool_call

CODEX = str(bundled_codex_path())
ENGINE = [CODEX, "app-server", "--strict-config"]
BRIDGESPEC = [sys.executable, "-m", "bridgespec"]
GLM = {"model": "glm-5.3-flash", "modelProvider": "aicli_glm_5_3_flash"}
DEEPSEEK = {"model": "deepseek-flash", "modelProvider": "aicli_deepseek_flash"}
LUNA = {"agent_type": "openai_child", "model": "gpt-5.6-luna", "reasoning_effort": "high", "task_name": "luna_high"}


class Agent:
    """One thread: what its user does to it, and what its model sees and answers."""

    def __init__(self, codex, thread):
        self._codex = codex
        self.id = thread

    def prompt(self, text, **params):
        """Start a turn as the user, and return its id once the model has been asked."""
        content = [{"type": "text", "text": text}]
        turn = self._codex.desktop.request("turn/start", threadId=self.id, input=content, **params)["turn"]["id"]
        self.request()
        return turn

    def request(self):
        """Wait for the model request that this thread has open."""
        models = self._codex.models
        return models.wait(lambda: models.open_requests(self.id), f"a request from {self.id}")[-1]

    def calls(self, tool, /, **arguments):
        """Answer with a tool call, and return the call's id."""
        call = tool_call(tool, arguments)
        self.request().answer(call)
        return call["call_id"]

    def result(self, call):
        """Wait until the model is shown the result of a call."""
        outputs = [item for item in self.request().history if item["type"] == "function_call_output"]
        return json.loads(next(item["output"] for item in outputs if item.get("call_id") == call))

    def uses(self, tool, /, **arguments):
        return self.result(self.calls(tool, **arguments))

    def says(self, text):
        """Answer with a final message, and return the message's id."""
        final = message(text)
        self.request().answer(final)
        return final["id"]

    def finishes(self, text="Done."):
        """End the turn of a thread that the desktop sees, and return the turn."""
        self.says(text)
        return self.turn_end()

    def turn_end(self):
        return self._codex.desktop.next("turn/completed", self.id)["params"]["turn"]

    def events(self):
        """The bridge's events in the history that the model is shown now."""
        wrapped = [text for text in self.request().texts if text.startswith("<aicli_background_event>")]
        return [json.loads(text.split("\n")[-2]) for text in wrapped]

    def wait_until_cut_off(self):
        """Wait until the engine drops the open model request, as it does when the turn is interrupted."""
        models = self._codex.models
        models.wait(lambda: not models.open_requests(self.id), f"the engine to hang up on {self.id}")


class Codex:
    """A Codex home, its scripted models, and the desktop that is connected now."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "codex home"
        self.workspace = folder / "workspace"
        self.home.mkdir()
        self.workspace.mkdir()
        #: Both pipes of the broker, verbatim.
        self.recording = folder / "broker.jsonl"
        self.models = ScriptedModels()
        self.desktop = None
        self._command = None
        self._known = set()
        inherited = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        self.env = {**inherited, "HOME": str(folder), "CODEX_HOME": str(self.home), "NO_PROXY": "127.0.0.1"}
        (self.home / "auth.json").write_text('{"OPENAI_API_KEY": "dummy-key"}')
        self.configure(model="gpt-5.6-luna", modelProvider="openai")

    def configure(self, model, modelProvider):
        """Set the defaults in Codex's own config."""
        template = Template(Path(__file__).with_name("config.toml").read_text())
        config = template.substitute(url=self.models.url, model=model, provider=modelProvider)
        (self.home / "config.toml").write_text(config)
        checked = self.run(*ENGINE, "--print-startup-config")
        assert checked.returncode == 0, checked.stderr

    def run(self, *command):
        return subprocess.run(
            command, env=self.env, cwd=self.workspace, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )

    def broker_command(self, *options, allow="*:*", record=None):
        """The broker on the real engine, under `bridgespec record` with the options in `record`."""
        record = record or ["--out", str(self.recording), "--verbatim"]
        broker = [sys.executable, "-m", "bridgespec_broker", "--allow", allow, *options, "--", "{engine}", *ENGINE[1:]]
        return [*BRIDGESPEC, "record", *record, "--engine", CODEX, "--", *broker]

    def start(self, command):
        self._command = command
        self.desktop = Desktop(command, self.env, self.workspace, self.folder / "stderr.log")
        self.desktop.initialize()
        return self.desktop

    def start_engine(self):
        return self.start(ENGINE)

    def start_broker(self, *options, allow="*:*"):
        return self.start(self.broker_command(*options, allow=allow))

    def restart(self, *, kill=False):
        self.desktop.kill() if kill else self.desktop.close()
        self.models.wait(lambda: not any(request.open for request in self.models.requests), "the engine to go")
        return self.start(self._command)

    def open_parent(self, identity=GLM, **params):
        started = self.desktop.request("thread/start", **{"cwd": str(self.workspace), **identity, **params})
        return self.agent(started["thread"]["id"])

    def agent(self, thread):
        self._known.add(thread)
        return Agent(self, thread)

    def new_agent(self):
        """Wait for a model request from a thread that the test has not met: a child or a judge."""
        requests = self.models.requests
        found = self.models.wait(lambda: [r for r in requests if r.thread not in self._known], "a new thread")
        return self.agent(found[0].thread)

    def wait_for_frame(self, word):
        """Wait until a frame on one of the broker's pipes holds `word`. A file gives no signal, so this polls."""
        deadline = time.monotonic() + PATIENCE_S
        while word.encode() not in self.recording.read_bytes():
            assert time.monotonic() < deadline, f"no frame held {word}"
            time.sleep(0.01)

    def close(self):
        try:
            if self.desktop:
                self.desktop.close()
        finally:
            self.models.shutdown()
            self.models.server_close()
