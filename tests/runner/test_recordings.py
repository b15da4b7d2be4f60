"""Real recordings get the verdicts that their headers promise, when checked and when replayed."""

import gc
import json
import re
import sys

import msgspec
import pytest

from bridgespec.checking import check_recording
from bridgespec.collector import rare_collections
from bridgespec.judge import Judge
from bridgespec.recording import Recording, write_recording
from bridgespec.trace import Record
from bridgespec_spec import FIXTURES_DIR, rules

RECORDINGS = FIXTURES_DIR / "recordings"
GLM = RECORDINGS / "acceptance" / "glm-acceptance.jsonl"
FAULTS = {
    "final-id-changes": "PRIV-9",
    "final-twice": "EVENT-16",
    "question-lost-in-compaction": "EVENT-11",
    "stop-before-started": "LIFE-3",
    "wider-sandbox": "PRIV-8",
}


def broken(path):
    return {f.rule for f in check_recording(Recording(path)).findings if rules()[f.rule].level == "MUST"}


def test_clean_recordings_have_no_failure(bridgespec):
    run = bridgespec("check", RECORDINGS / "acceptance", RECORDINGS / "clean")
    assert run.status == 0
    assert len(run.cases) == 8
    assert run.rules("warn") == {"EVENT-16", "EVENT-17", "PRIV-10"}
    assert "PRIV-3" in run.rules("not_checked")


@pytest.mark.parametrize(("name", "rule"), FAULTS.items())
def test_fault_is_found_at_its_line(name, rule):
    recording = Recording(RECORDINGS / "faulty" / f"{name}.jsonl")
    findings = [f for f in check_recording(recording).findings if f.rule != "EVENT-17"]
    assert {f.rule for f in findings} == {rule}
    assert findings[0].at == recording.header["fault_line"]


@pytest.mark.parametrize(
    ("line", "old", "new", "rule"),
    [
        (46, "AMBER-7421", "AMBER", "IDENT-4"),
        (75, "background_agent_not_user_authorization", "user", "EVENT-3"),
        (106, "Round 1 done", "Round 2 done", "STATE-3"),
        (120, "REPLY_NOT_PENDING", "REPLY_TO_REQUIRED", "REPLY-2"),
        (17, "three rounds", "four rounds", "WIRE-1"),
    ],
)
def test_edited_recording_fails(tmp_path, line, old, new, rule):
    lines = GLM.read_text(encoding="utf-8").splitlines(keepends=True)
    lines[line - 1] = lines[line - 1].replace(old, new)
    (tmp_path / "edited.jsonl").write_text("".join(lines), encoding="utf-8")
    assert broken(tmp_path / "edited.jsonl") == {rule}


def test_frame_that_never_comes_fails_once_time_has_passed(tmp_path):
    lines = GLM.read_text(encoding="utf-8").splitlines(keepends=True)[:118]
    probe = {"method": "thread/goal/cleared", "params": {}}
    for source, to in (("engine", "bridge"), ("bridge", "desktop")):
        lines.append(json.dumps({"t_ms": 60_000, "from": source, "to": to, "frame": probe}) + "\n")
    (tmp_path / "hung.jsonl").write_text("".join(lines), encoding="utf-8")
    assert "REPLY-2" in broken(tmp_path / "hung.jsonl")


def test_recording_as_people_save_it(tmp_path):
    path = tmp_path / "我的 recording.jsonl"
    path.write_text(GLM.read_text(encoding="utf-8").replace("\n", "\n\n"), encoding="utf-8-sig", newline="\r\n")
    assert check_recording(Recording(path)).exercised == check_recording(Recording(GLM)).exercised


def test_every_recording_replays_on_the_reference(bridgespec):
    run = bridgespec("run", RECORDINGS)
    assert run.status == 0
    assert [case["verdict"] for case in run.cases.values()] == ["pass"] * 13
    assert {"REPLY-1", "REPLY-2", "PROT-1", "STATE-6", "PRIV-1", "EVENT-11", "PRIV-8"} <= run.rules("pass")


def test_saved_traces_check_as_they_ran(bridgespec, tmp_path):
    only = ["--only", "lifecycle/parent-*", "--only", "privacy/dead-*", "--only", "privacy/hidden-*"]
    ran = bridgespec("run", *only, "--save-traces", tmp_path / "traces")
    checked = bridgespec("check", tmp_path / "traces")
    assert (ran.status, checked.status) == (0, 0)
    assert len(checked.cases) == len(ran.cases)
    assert {"LIFE-4", "PRIV-2", "PRIV-4"} <= checked.rules("pass")


@pytest.mark.parametrize("profile", ["controls", "lineage", "summaries", "tasks"])
def test_profile_that_shows_only_late_in_a_file_is_judged(bridgespec, tmp_path, profile):
    case = {
        "controls": "controls/approvals/chosen/first/glm",
        "lineage": "lineage/budget/depth/spawn/glm",
        "summaries": "summaries/stream/commentary/glm",
        "tasks": "tasks/access/writes/send/glm",
    }[profile]
    bridgespec("run", "--only", case, "--save-traces", tmp_path / "traces")
    (path,) = (tmp_path / "traces").iterdir()
    header, _, records = path.read_bytes().partition(b"\n")
    unnamed = {key: value for key, value in json.loads(header).items() if key != "profiles"}
    filler = json.dumps({"t_ms": 0, "mark": "note", "detail": {"text": "x" * 1000}}) + "\n"
    path.write_bytes(f"{json.dumps(unnamed)}\n{filler * 3000}".encode() + records)
    result = check_recording(Recording(path))
    assert result.findings == []
    assert profile in {rules()[rule].profile for rule in result.exercised}


def test_what_is_kept_follows_the_live_threads(monkeypatch, tmp_path):
    monkeypatch.setattr("bridgespec.judge._THREADS_KEPT", 2)

    def kept_after(families):
        path, judge = tmp_path / "long.jsonl", Judge({})
        write_recording(path, {"recording": "long"}, (r for number in range(families) for r in family(number)))
        gc.collect()
        with rare_collections(every=0):
            judge.read_all(Recording(path))
            garbage = gc.collect()
        assert {finding.rule for finding in judge.verdicts.findings[None]} <= {"EVENT-16", "EVENT-17", "PRIV-10"}
        return sys.getallocatedblocks(), garbage

    def family(number):
        for line in re.sub(rb"[0-9a-f]{8}(?=-[0-9a-f]{4}-)", b"%08x" % number, body).splitlines():
            record = msgspec.json.decode(line, type=Record)
            record.t_ms += 20_000 * number
            yield record

    body = GLM.read_bytes().partition(b"\n")[2]
    # The first also pays for what is imported on the way.
    (few, _), (many, garbage) = kept_after(30), kept_after(150)
    assert many - few < 1000, "fewer than ten objects for each family that has gone"
    assert garbage < 1000, "and they did not wait for the cycle collector"


def test_lone_surrogate_in_a_key_is_refused_with_its_line(bridgespec, tmp_path):
    (tmp_path / "odd.jsonl").write_text('{"recording": "odd"}\n{"t_ms": 1, "\\ud800": 1, "mark": "note"}\n')
    run = bridgespec("check", "odd.jsonl")
    assert run.status == 2
    assert "odd.jsonl:2" in run.output


@pytest.mark.parametrize(("waited_ms", "accused"), [(3000, False), (500, True)])
def test_a_stop_that_joins_another_may_run_out_of_time_with_it(bridgespec, tmp_path, waited_ms, accused):
    bridgespec("run", "--only", "lifecycle/stop-before-reply/glm", "--save-traces", tmp_path / "traces")
    recording = Recording(next((tmp_path / "traces").iterdir()))
    records = [record for record in recording if record.frame]
    stop = next(r for r in records if r.frame.get("params", {}).get("arguments", {}).get("action") == "stop")
    reply = next(r for r in records if r.at > stop.at and r.source == "engine" and "result" in r.frame)
    second = stop.frame | {"id": "second", "params": stop.frame["params"] | {"callId": "second"}}
    refusal = json.dumps({"schemaVersion": 1, "error": "OPENAI_CHILD_CONTROL_UNAVAILABLE"})
    result = {"success": False, "contentItems": [{"type": "inputText", "text": refusal}]}
    # The engine's reply to the send crosses the refusals.
    t_ms = stop.t_ms + waited_ms
    ending = [Record(t_ms - 10, "engine", "bridge", second), Record(t_ms, "engine", "bridge", reply.frame)]
    ending += [Record(t_ms, "bridge", "engine", {"id": call["id"], "result": result}) for call in (stop.frame, second)]
    write_recording(tmp_path / "joined.jsonl", recording.header, [*(r for r in records if r.at <= stop.at), *ending])
    assert bool(broken(tmp_path / "joined.jsonl")) == accused
