import itertools
import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

ENGINE = [sys.executable, str(Path(__file__).with_name("fake_engine.py"))]
BROKER = [sys.executable, "-m", "bridgespec_broker"]


class Desktop:
    """A broker in front of the fake engine."""

    def __init__(self, home, options):
        command = [*BROKER, "--home", str(home), *options, "--", *ENGINE]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ids = itertools.count()

    def send(self, frame):
        self.process.stdin.write(json.dumps(frame).encode() + b"\n")
        self.process.stdin.flush()

    def read_until(self, is_wanted):
        return next(frame for frame in map(json.loads, self.process.stdout) if is_wanted(frame))

    def request(self, method, **params):
        request_id = next(self.ids)
        self.send({"id": request_id, "method": method, "params": params})
        return self.read_until(lambda frame: frame.get("id") == request_id)["result"]

    def open_parent(self, thread_id=None):
        method = "thread/resume" if thread_id else "thread/start"
        self.parent = self.request(method, threadId=thread_id, modelProvider="aicli_test")["thread"]["id"]
        return self.parent

    def engine_says(self, line):
        self.send({"method": "say", "params": {"line": line}})

    def start_call(self, tool, arguments):
        params = {"threadId": self.parent, "turnId": "U", "callId": uuid.uuid4().hex, "tool": tool}
        call = {"id": next(self.ids), "method": "item/tool/call", "params": {**params, "arguments": arguments}}
        self.engine_says(json.dumps(call))

    def call_result(self):
        answer = self.read_until(lambda frame: frame.get("method") == "answered")
        return json.loads(answer["params"]["result"]["contentItems"][0]["text"])

    def start_delegating(self, **more):
        five = {"agent_type": "openai_child", "model": "luna", "reasoning_effort": "high", "task_name": "菜单"}
        self.start_call("openai_child", {**five, "message": "SECRET", "wait_ms": 0, **more})

    def delegate(self, **more):
        self.start_delegating(**more)
        return self.call_result()

    def control(self, action, **more):
        self.start_call("openai_child_control", {"action": action, **more})
        return self.call_result()

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def home(tmp_path):
    return tmp_path / "my home"


@pytest.fixture
def start(home):
    desktops = []

    def start(*options):
        desktops.append(Desktop(home, options or ("--allow", "*:*")))
        return desktops[-1]

    yield start
    for desktop in desktops:
        if desktop.process.returncode is None:
            desktop.kill()


@pytest.fixture
def run(home):
    """Run the command to its end; ENGINE among the words stands for the fake engine."""

    def run(*words, **streams):
        words = [part for word in words for part in (ENGINE if word == "ENGINE" else [word])]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **streams}
        command = [*BROKER, "--home", str(home), *words]
        return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=60, **streams)

    return run
