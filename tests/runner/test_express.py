"""The shortcut for relayed notifications changes no verdict, however a recording is damaged."""

import json
import random
import re
from unittest.mock import patch

import pytest

from bridgespec.checking import check_recording
from bridgespec.errors import InputError
from bridgespec.judge.frames.lift import Lift
from bridgespec.profiles import optional_profiles
from bridgespec.recording import Recording
from bridgespec_spec import FIXTURES_DIR

RECORDINGS = sorted((FIXTURES_DIR / "recordings").glob("*/*.jsonl"))
GLM = FIXTURES_DIR / "recordings" / "acceptance" / "glm-acceptance.jsonl"


def drop(records, at, chance):
    del records[at]


def repeat(records, at, chance):
    records.insert(at + chance.randrange(6), records[at])


def move(records, at, chance):
    records.insert(max(0, at + chance.randrange(-8, 9)), records.pop(at))


def pause(records, at, chance):
    records[at:] = [record | {"t_ms": record["t_ms"] + 4000} for record in records[at:]]


def leak(records, at, chance):
    records.insert(at + 1, records[at] | {"from": "bridge", "to": "desktop"})


def mark(records, at, chance):
    records.insert(at, {"t_ms": records[at]["t_ms"], "mark": chance.choice(["restart", "desktop_closed", "note"])})


def split(records, at, chance):
    half = json.dumps(records[at].get("frame"), separators=(",", ":"))[:30]
    records[at] = {"t_ms": records[at]["t_ms"], "from": "bridge", "to": "desktop", "raw": half}


def reword(records, at, chance):
    """In one frame, or in it and its copy."""
    frame = records[at].get("frame", {})
    other = chance.choice(["unknown", *re.findall(r'"threadId": "([^"]*)"', json.dumps(records))])
    params = chance.choice(
        [{"threadId": other}, {"threadId": ""}, {"conversationId": other}, {"thread": {"id": other}}]
    )
    change = chance.choice([{"params": params}, {"id": None}, {"jsonrpc": "2.0"}, {"method": "thread/started"}])
    for place in range(at, min(len(records), at + chance.choice([1, 12]))):
        if records[place].get("frame") == frame:
            records[place] = records[place] | {"frame": frame | change}


DAMAGES = [drop, repeat, move, pause, leak, mark, split, reword]


def verdicts(path):
    result = check_recording(Recording(path))
    return sorted((f.at, f.rule, f.expected, f.actual) for f in result.findings), result.exercised


def damaged(source, chance):
    header, *intact = map(json.loads, source.read_bytes().splitlines())
    records = intact[: chance.randrange(20, 3 * len(intact))]
    for damage in chance.choices(DAMAGES, k=chance.randrange(7)):
        damage(records, chance.randrange(len(records)), chance)
    return "".join(json.dumps(line) + "\n" for line in [header | {"staged": chance.random() < 0.3}, *records])


def assert_the_shortcut_changes_nothing(path):
    with patch("bridgespec.judge.frames.skim._decode", side_effect=ValueError):
        expected = verdicts(path)
    assert verdicts(path) == expected
    return {rule for _, rule, _, _ in expected[0]}


def try_damaged(sources, rounds, path):
    chance, broken = random.Random(sources[0].stem), set()
    for source in sources * rounds:
        path.write_text(damaged(source, chance), encoding="utf-8")
        broken |= assert_the_shortcut_changes_nothing(path)
    assert "WIRE-1" in broken


@pytest.mark.parametrize("source", RECORDINGS, ids=lambda path: path.stem)
def test_damaged_recording(tmp_path, source):
    try_damaged([source], 40, tmp_path / "damaged.jsonl")


@pytest.mark.parametrize("profile", optional_profiles())
def test_damaged_traces_of_a_profile(bridgespec, tmp_path, profile):
    bridgespec("run", "--only", f"{profile}/*/glm", "--save-traces", tmp_path / "traces")
    traces = [path for path in sorted((tmp_path / "traces").iterdir()) if path.stat().st_size < 200_000]
    try_damaged(traces, 2, tmp_path / "damaged.jsonl")


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_most_lines_take_the_shortcut(tmp_path, newline):
    path = tmp_path / "saved.jsonl"
    path.write_bytes(GLM.read_bytes().replace(b"\n", newline))
    with patch.object(Lift, "read", autospec=True, side_effect=Lift.read) as read:
        verdicts(path)
    assert 0 < read.call_count < len(GLM.read_bytes().splitlines()) / 2


@pytest.mark.parametrize(("text", "cause"), [(b"\xff", "not UTF-8"), (b"\\x", "not one JSON value")])
def test_bad_text_in_a_notification_and_its_copy_is_refused(tmp_path, text, cause):
    path = tmp_path / "bad.jsonl"
    path.write_bytes(GLM.read_bytes().replace(b'"delta":"', b'"delta":"' + text))
    with pytest.raises(InputError, match=rf"bad.jsonl:\d+: {cause}"):
        verdicts(path)
