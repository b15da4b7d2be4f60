"""Real recordings get the verdicts that their headers promise, when checked and when replayed."""

import json

import pytest

from bridgespec.checking import check_recording
from bridgespec.recording import Recording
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
