"""Every frame of the simulated engine and of the broker, over the whole suite, follows the real engine's schema."""

import subprocess

from bridgespec.recording import Recording
from bridgespec.trace import Record
from tests.codex.rig import BRIDGESPEC

#: Cases that send what the real engine never would, on purpose.
DELIBERATE = ()


def test_the_whole_suite_s_frames_follow_the_schema(protocol, tmp_path):
    done = subprocess.run([*BRIDGESPEC, "run", "--save-traces", str(tmp_path)], capture_output=True, encoding="utf-8")
    traces = [Recording(path) for path in sorted(tmp_path.rglob("*.jsonl"))]
    assert traces, done.stdout + done.stderr
    faults = [
        f"{trace.name}: {source}: {fault}"
        for trace in traces
        if not trace.name.startswith(DELIBERATE)
        for source in ("engine", "bridge")
        for fault in protocol.faults(trace, source)
    ]
    assert faults == []


def test_a_frame_that_breaks_the_schema_is_noticed(protocol):
    records = [
        Record(0, "bridge", "engine", {"id": 1, "method": "turn/start", "params": {"threadId": "t", "input": "Go."}}),
        Record(0, "engine", "bridge", {"id": 1, "result": {"turn": {"id": "u", "items": [], "status": "banana"}}}),
        Record(0, "engine", "bridge", {"method": "turn/begun", "params": {}}),
    ]
    assert [len(list(protocol.faults(records, source))) for source in ("bridge", "engine")] == [1, 2]
