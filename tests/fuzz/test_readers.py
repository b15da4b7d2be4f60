"""Whatever a reader is given, it gives a result or an InputError, and the judge never raises."""

import json
from functools import cache

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bridgespec.checking import check_paths, check_recording
from bridgespec.errors import InputError
from bridgespec.judge import Judge
from bridgespec.recording import Recording
from bridgespec.reporting.report import build_report
from bridgespec.reporting.terminal import render
from bridgespec.scenarios.loading import cases_in
from bridgespec.trace import Record, dump_json, record_of_line
from bridgespec_spec import FIXTURES_DIR, rules
from tests.fuzz.mutations import JSON, RANDOM, mutated, seeded, spliced

RECORDINGS = sorted((FIXTURES_DIR / "recordings").glob("*/*.jsonl"))
CLEAN = [path for path in RECORDINGS if path.parent.name != "faulty"]
ROUTES = [("desktop", "bridge"), ("bridge", "desktop"), ("engine", "bridge"), ("bridge", "engine")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readers")


@cache
def scenarios():
    files = sorted((FIXTURES_DIR / "scenarios").glob("*.yaml"))
    return [document for path in files for document in path.read_bytes().split(b"\n---\n")]


@cache
def records_of(path):
    return list(Recording(path))


def written(path, data):
    path.write_bytes(data)
    return path


def load(path):
    """Everything that `run` does with a file before it starts a target."""
    try:
        cases = cases_in([path])
    except InputError as error:
        assert path.name in str(error)
    else:
        assert cases
        for case in cases:
            assert case.id and None not in (case.alone, case.stdio_only, case.needs, case.waits_ms, case.profile)


def check(path):
    try:
        outcome = check_paths([path])
    except InputError as error:
        assert path.name in str(error)
    else:
        report = build_report(outcome)
        assert render(report).encode() and msgspec.json.encode(report)


@seeded(100)
@given(data=st.binary(max_size=40) | st.text(max_size=40).map(str.encode) | JSON.map(dump_json))
def test_arbitrary_files(folder, data):
    load(written(folder / "any.yaml", data))
    for content in (data, b'{"recording": "any"}\n' + data + b"\n"):
        load(written(folder / "any.jsonl", content))
        check(folder / "any.jsonl")


@seeded(250)
@given(random=RANDOM)
def test_scenario_with_changed_bytes(folder, random):
    load(written(folder / "changed.yaml", spliced(random.choice(scenarios()), random)))


@seeded(250)
@given(random=RANDOM)
def test_scenario_with_a_changed_value(folder, random):
    document = yaml.load(random.choice(scenarios()), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    load(written(folder / "changed.yaml", json.dumps(mutated(document, random), default=str).encode()))


@seeded(60)
@given(random=RANDOM)
def test_recording_with_changed_lines(folder, random):
    lines = random.choice(RECORDINGS).read_bytes().splitlines()[:150]
    index = random.choice([0, *random.sample(range(len(lines)), 5)])
    if random.random() < 0.3:
        lines[index] = spliced(lines[index], random)
    else:
        record = json.loads(lines[index])
        key = random.choice([*record, "mark", "detail", "raw"])
        lines[index] = dump_json(record | {key: mutated(record.get(key), random)})
    path = written(folder / "changed.jsonl", b"\n".join(lines))
    check(path)
    load(path)


@seeded(80)
@given(random=RANDOM)
def test_recording_with_changed_frames(folder, random):
    """Also frames lost, repeated or out of order. A replay reads them too."""
    header, *lines = random.choice(RECORDINGS).read_bytes().splitlines()
    telling = [index for index, line in enumerate(lines) if b'"id":' in line.replace(b" ", b"")]
    for index in random.choices(telling, k=random.choice([1, 8, 40])):
        record = json.loads(lines[index] or "{}")
        changed = dump_json(record | {"frame": mutated(record["frame"], random)}) if "frame" in record else b""
        lines[index] = random.choice([changed] * 8 + [b"", random.choice(lines)])
    path = written(folder / "changed.jsonl", b"\n".join([header, *lines]))
    check(path)
    load(path)


@seeded(150)
@given(random=RANDOM, line=st.binary(max_size=20) | JSON.map(dump_json))
def test_live_judge_with_changed_frames(random, line):
    """As in a run: any line on any pipe, and the question what the bridge still owes."""
    judge = Judge({"staged": True})
    for at, record in enumerate(records_of(random.choice(RECORDINGS))[:250], 1):
        if record.frame is not None and random.random() < 0.05:
            data = random.choice(
                [line, dump_json(mutated(record.frame, random)), spliced(dump_json(record.frame), random)]
            )
            route = random.choice([(record.source, record.to)] * 12 + ROUTES)
            record = record_of_line(record.t_ms, *route, data)
            assert (record.frame is None) != (record.raw is None)
        judge.read(Record(record.t_ms, record.source, record.to, record.frame, record.raw, record.mark, at=at))
        if at % 10 == 0:
            judge.owed(None, [thread for thread in judge.ledger.threads.values() if hasattr(thread, "children")])
    judge.finish()


@seeded(200)
@given(random=RANDOM, whole_lines=st.booleans())
def test_every_prefix_of_a_clean_recording_is_clean(folder, random, whole_lines):
    data = random.choice(CLEAN).read_bytes()
    end = random.randrange(data.index(b"\n") + 1, len(data))
    prefix = data[: data.rindex(b"\n", 0, end) + 1 if whole_lines else end]
    result = check_recording(Recording(written(folder / "prefix.jsonl", prefix)))
    assert [finding for finding in result.findings if rules()[finding.rule].level == "MUST"] == []


def test_nested_repeats_are_refused_before_they_are_unrolled(folder):
    step = {"pause_ms": 1}
    for _ in range(3):
        step = {"repeat": [step], "times": 10_000}
    path = written(folder / "many.yaml", json.dumps({"title": "Many", "rules": ["CALL-3"], "steps": [step]}).encode())
    with pytest.raises(InputError, match=r"many\.yaml"):
        cases_in([path])
