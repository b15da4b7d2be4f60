"""Every frame of the simulated engine and of the broker, over the whole suite, follows the real engine's schema."""

import subprocess

from bridgespec.recording import Recording
from bridgespec.scenarios.loading import bundled_cases
from bridgespec.trace import Record
from tests.codex.rig import BRIDGESPEC


def dictates_a_frame(step):
    """Such a step spells out a frame itself, to send what the real engine or a real desktop never would."""
    model, wire = step.parent or step.child, step.engine or step.desktop
    if model:
        own_options = "availableDecisions" in getattr(model.requests, "params", ())
        return own_options or model.ends not in ("", "completed", "interrupted", "failed")
    if step.profile.keys() & {"engine_gives", "desktop_answers"}:
        return True
    return bool(wire) and (
        wire.verb in ("notifies", "writes") or wire.answer is not None or _is_invented(wire.requests)
    )


def _is_invented(request):
    return bool(request) and request.method.startswith("future/")


def test_the_whole_suite_s_frames_follow_the_schema(protocol, tmp_path):
    done = subprocess.run([*BRIDGESPEC, "run", "--save-traces", str(tmp_path)], capture_output=True, encoding="utf-8")
    deliberate = {case.id.replace("/", "-") for case in bundled_cases() if any(map(dictates_a_frame, case.steps))}
    traces = [trace for trace in map(Recording, sorted(tmp_path.glob("*.jsonl"))) if trace.name not in deliberate]
    assert len(traces) > 4 * len(deliberate), done.stdout + done.stderr
    faults = [
        f"{trace.name}: {source}: {fault}"
        for trace in traces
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
