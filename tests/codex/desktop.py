"""A small desktop: a JSON-RPC client on the stdio of an engine or a bridge."""

import itertools
import json
import subprocess
import threading
from contextlib import suppress

import psutil

from tests.codex.models import PATIENCE_S


def thread_of(frame):
    params = frame.get("params") or {}
    return params.get("threadId") or (params.get("thread") or {}).get("id")


class Client:
    """What a desktop can do, given `write` and `wait`."""

    def __init__(self):
        #: Every frame received, in order.
        self.frames = []
        self._taken = set()
        self._ids = itertools.count(1)

    def initialize(self):
        client = {"name": "test_desktop", "version": "1"}
        self.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self.write({"method": "initialized"})

    def exchange(self, method, /, **params):
        """Send a request, and return the whole response."""
        number = next(self._ids)
        self.write({"id": number, "method": method, "params": params})
        return self._take(lambda frame: "method" not in frame and frame["id"] == number, f"the response to {method}")

    def request(self, method, /, **params):
        response = self.exchange(method, **params)
        assert "result" in response, f"{method}: {response}"
        return response["result"]

    def refusal(self, method, /, **params):
        response = self.exchange(method, **params)
        assert "error" in response, f"{method}: {response}"
        return response["error"]

    def next(self, method, thread=None):
        """The oldest notification or server request of this kind that no earlier `next` returned."""
        return self._take(lambda frame: frame.get("method") == method and thread in (None, thread_of(frame)), method)

    def _take(self, matches, what):
        def find():
            return next(((n, f) for n, f in enumerate(self.frames) if n not in self._taken and matches(f)), None)

        number, frame = self.wait(find, what)
        self._taken.add(number)
        return frame


class Desktop(Client):
    def __init__(self, command, env, cwd, log):
        super().__init__()
        self._log = log
        self._changed = threading.Condition()
        self._ended = False
        with log.open("ab") as stderr:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, env=env, cwd=cwd)
        threading.Thread(target=self._read, daemon=True).start()

    def write(self, frame):
        self.process.stdin.write(json.dumps(frame).encode() + b"\n")
        self.process.stdin.flush()

    def wait(self, find, what):
        with self._changed:
            self._changed.wait_for(lambda: self._ended or find(), PATIENCE_S)
            found = find()
        assert found, f"the desktop waited in vain for {what}; stderr:\n{self._log.read_text(errors='replace')[-3000:]}"
        return found

    def close(self):
        """Quit as a desktop does, and return the exit status."""
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        """End the bridge and the engine with no chance to tidy up."""
        root = psutil.Process(self.process.pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.close()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                with self._changed:
                    self.frames.append(json.loads(line))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()
