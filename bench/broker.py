"""The broker and the recorder as relays, each beside the same engine read directly; and the cost of a call."""

import json
import os
import shlex
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measuring import ENV, SCRIPTS, Row, resident
from bridgespec.engine.server import Engine

ENGINE = [sys.executable, str(Path(__file__).with_name("stream_engine.py"))]
_HANDSHAKE = {"capabilities": {"experimentalApi": True}}


def broker_command(home: Path, engine: list[str]) -> list[str]:
    return [str(SCRIPTS / "bridgespec-broker"), "--home", str(home), "--allow", "*:*", "--", *engine]


def _ask(process: psutil.Popen, method: str, params: dict, lines: int = 1) -> tuple[float, int]:
    """The time until so many lines have come back, and the most memory meanwhile. The lines are only counted."""
    began, most, reads = time.perf_counter(), 0, 0
    process.stdin.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
    process.stdin.flush()
    while lines > 0:
        data = os.read(process.stdout.fileno(), 2**20)
        if not data:
            raise RuntimeError(f"{process.args} exited")
        lines, reads = lines - data.count(b"\n"), reads + 1
        most = max(most, resident(process)) if reads % 256 == 0 else most
    return time.perf_counter() - began, max(most, resident(process))


def stream(command: list[str], count: int) -> tuple[float, float, float]:
    """Seconds from spawn to the first response, notifications a second, and megabytes."""
    began = time.perf_counter()
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENV) as process:
        _ask(process, "initialize", _HANDSHAKE)
        first = time.perf_counter() - began
        _ask(process, "stream", {"count": count // 10}, count // 10 + 1)
        seconds, most = _ask(process, "stream", {"count": count}, count + 1)
    return first, count / seconds, most / 10**6


def _side_by_side(command: list[str], count: int, runs: int) -> list[list[float]]:
    pairs = [(stream(ENGINE, count), stream(command, count)) for _ in range(runs)]
    return [[statistics.median(column) for column in zip(*side, strict=True)] for side in zip(*pairs, strict=True)]


def relaying(folder: Path) -> Iterator[Row]:
    (direct_first, direct, _), (first, rate, megabytes) = _side_by_side(broker_command(folder, ENGINE), 300_000, 7)
    measured = f"{rate / direct:.2f} ({rate:,.0f}/s of {direct:,.0f}/s)"
    yield Row("notifications through the broker, share of direct", measured, "0.33 or more", rate / direct >= 0.33)
    yield Row("broker memory while streaming", f"{megabytes:.0f} MB", "35 MB", megabytes <= 35)
    measured = f"{first / direct_first:.1f} times ({1000 * first:.0f} ms over {1000 * direct_first:.0f} ms)"
    yield Row("spawn to first response, over the engine's", measured, "5.8 times", first / direct_first <= 5.8)


def recording(folder: Path) -> Iterator[Row]:
    for count in (10_000, 100_000):
        options = ["--out", str(folder / f"recorded-{count}.jsonl"), "--engine", shlex.join(ENGINE)]
        command = [str(SCRIPTS / "bridgespec"), "record", *options, "--", *broker_command(folder, ["{engine}"])]
        _, rate, megabytes = stream(command, count)
        yield Row(f"`record`, {count:,} notifications", f"{rate:,.0f}/s in {megabytes:.0f} MB")


class _Rig:
    """Both neighbours of a broker in one thread: its stdio, and the simulated engine behind a relay."""

    def __init__(self, home: Path) -> None:
        with socket.create_server(str(home / "engine.sock"), family=socket.AF_UNIX) as server:
            relay = [sys.executable, str(Path(__file__).with_name("socket_engine.py")), server.getsockname()]
            self.broker = subprocess.Popen(
                broker_command(home, relay), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=ENV
            )
            self._socket = server.accept()[0]
        self._lines = self._socket.makefile("rb")
        self._unsent: list[dict] = []
        self.engine = Engine(lambda frame, scope: self._unsent.append(frame))

    def _exchange(self) -> dict:
        if data := "".join(json.dumps(frame) + "\n" for frame in self._unsent).encode():
            self._socket.sendall(data)
        self._unsent.clear()
        return json.loads(self._lines.readline())

    def desktop(self, method: str, params: dict) -> None:
        self.broker.stdin.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
        self.broker.stdin.flush()
        self.engine.receive(self._exchange())

    def call(self, tool: str, arguments: dict) -> tuple[float, dict]:
        """The time includes the relay, the simulated engine's work, and encoding and decoding here."""
        parent = next(iter(self.engine.threads.values()))
        params = {"callId": f"call_{time.perf_counter_ns()}", "turnId": parent.turns[-1].id}
        key = self.engine.turns.call(parent, {**params, "namespace": None, "tool": tool, "arguments": arguments})
        began = time.perf_counter()
        while "method" in (frame := self._exchange()) or frame["id"] != key:
            self.engine.receive(frame)
        seconds = time.perf_counter() - began
        assert frame["result"]["success"], frame
        return seconds, json.loads(frame["result"]["contentItems"][0]["text"])

    def close(self) -> None:
        self._lines.close()
        self._socket.close()
        self.broker.communicate()


def _call_times(folder: Path) -> tuple[float, float]:
    folder.mkdir()
    rig = _Rig(folder)
    rig.desktop("initialize", _HANDSHAKE)
    rig.desktop("thread/start", {"model": "glm-5.3-flash", "modelProvider": "aicli_glm", "cwd": str(folder)})
    rig.desktop("turn/start", {"threadId": next(iter(rig.engine.threads)), "input": [{"type": "text", "text": "Go."}]})
    identity = {"agent_type": "openai_child", "model": "gpt-5.6-luna", "reasoning_effort": "high", "task_name": "t"}
    creates = []
    for _ in range(300):
        seconds, child = rig.call("openai_child", {**identity, "message": "Begin.", "wait_ms": 0})
        creates.append(seconds)
        rig.call("openai_child_control", {"action": "stop", "thread_id": child["thread_id"]})
    status = {"action": "status", "thread_id": child["thread_id"]}
    statuses = [rig.call("openai_child_control", status)[0] for _ in range(3000)]
    rig.close()
    return statistics.median(creates), statistics.median(statuses)


def calling(folder: Path) -> Iterator[Row]:
    creates, statuses = zip(*(_call_times(folder / str(number)) for number in range(9)), strict=True)
    for what, times, most in (("create a child", creates, 1.0), ("status", statuses, 0.16)):
        ms = 1000 * statistics.median(times)
        yield Row(what, f"{ms:.2f} ms ({1000 * min(times):.2f} to {1000 * max(times):.2f})", f"{most} ms", ms <= most)
