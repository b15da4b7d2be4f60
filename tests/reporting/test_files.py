import json
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
import xmlschema

from bridgespec.cli import main
from bridgespec.errors import InputError
from bridgespec.recording import Recording, write_recording
from bridgespec.trace import Record
from bridgespec_spec import rules
from tests.reporting.outcomes import (
    HOSTILE,
    MUST,
    ROOT,
    SHOULD,
    failing,
    hostile,
    outcome,
    passing,
    publisher,
    recorded,
    skipped,
)

OUTCOMES = {
    "passing": outcome(passing("a/b")),
    "warning": outcome(failing("a/b", SHOULD)),
    "mixed": outcome(passing("a/b"), failing("a/c"), skipped("b/c"), hostile(), target=HOSTILE, advice=HOSTILE),
    "out-of-reach": outcome(passing("a/b"), out_of_reach=dict.fromkeys(rules(), "a log cannot show it")),
    "silent": outcome(no_verdict=HOSTILE),
}
each_outcome = pytest.mark.parametrize("judged", OUTCOMES.values(), ids=OUTCOMES)


@each_outcome
def test_json_follows_its_published_schema(tmp_path, judged):
    status = publisher("--json", tmp_path / "r.json").publish(judged)
    report = json.loads((tmp_path / "r.json").read_bytes())
    jsonschema.validate(report, json.loads((ROOT / "docs" / "report.schema.json").read_bytes()))
    assert report["exit_status"] == status


def test_json_on_standard_output_is_alone_there(capsys):
    publisher("--json", "-").publish(OUTCOMES["mixed"])
    out, err = capsys.readouterr()
    assert json.loads(out)["verdict"] == "fail"
    assert "FAIL" in err


@each_outcome
@pytest.mark.parametrize("options", [[], ["--strict"], ["--require-complete"], ["--baseline", "b.yaml"]])
def test_junit_is_valid_and_red_exactly_when_the_run_is(tmp_path, monkeypatch, judged, options):
    monkeypatch.chdir(tmp_path)
    Path("b.yaml").write_text(f"format: 1\nexpected_failures: [{{rule: {MUST}, reason: known}}]")
    status = publisher("--junit", "r.xml", *options).publish(judged)
    # The schema of Jenkins' xUnit plugin, by Gregory Boissinot; its licence is in the file.
    xmlschema.validate("r.xml", Path(__file__).with_name("junit-10.xsd"))
    root = ElementTree.parse("r.xml").getroot()
    assert (root.get("failures") == root.get("errors") == "0") == (status == 0)
    assert int(root.get("tests")) == len(root.findall("*/testcase")) >= len(judged.cases)


def test_traces_are_saved_inside_the_folder_under_distinct_names(tmp_path):
    trace = recorded("faulty/final-twice")
    ids = ["a/b", "a-b", "A/B", "../../x", "NUL", "问" * 300, HOSTILE]
    folder = tmp_path / "new" / "traces"
    publisher("--save-traces", folder).publish(outcome(*(passing(name, trace=trace) for name in ids)))
    saved = [Recording(path) for path in tmp_path.rglob("*.jsonl")]
    assert {recording.path.parent for recording in saved} == {folder}
    assert len({recording.path.name.lower() for recording in saved}) == len(ids)
    assert [record.frame for record in saved[0]] == [record.frame for record in trace]


def test_a_checked_recording_is_saved_whole_however_long(tmp_path):
    records = [Record(0, mark="note")] * 25_000
    write_recording(tmp_path / "long.jsonl", {"recording": "long"}, records)
    main(["check", str(tmp_path / "long.jsonl"), "--save-traces", str(tmp_path / "saved")])
    assert len(list(Recording(tmp_path / "saved" / "long.jsonl"))) == len(records)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("call.json --json ./call.json", "also an input"),
        ("--json run.jsonl", "does not overwrite a .jsonl"),
        ("run.jsonl --save-traces .", "holds a recording"),
        (".. --save-traces .", "holds a recording"),
        ("--json r --html r", "--json writes there too"),
        ("--junit missing/r.xml", "there is no folder"),
        ("--html .", "this is a folder"),
        ("--save-traces call.json", "this is a file"),
        ("--baseline missing.yaml", "missing.yaml"),
    ],
)
def test_bad_destinations_are_refused_before_the_run(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for name in ("call.json", "run.jsonl"):
        Path(name).write_text("{}")
    with pytest.raises(InputError, match=message):
        publisher(*words.split())


def test_a_report_that_cannot_be_written_does_not_lose_the_results(tmp_path, capsys):
    ready = publisher("--json", tmp_path / "r.json")
    (tmp_path / "r.json").mkdir()
    with pytest.raises(InputError, match=r"r\.json"):
        ready.publish(outcome(failing("a")))
    assert f"FAIL {MUST}" in capsys.readouterr().out


def test_github_gets_annotations_and_a_summary_that_a_target_cannot_forge(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    publisher().publish(outcome(hostile(), failing("w", SHOULD)))
    first, *lines = capsys.readouterr().out.splitlines()
    commands = lines[lines.index(f"::{first.removeprefix('::stop-commands::')}::") + 1 :]
    assert [command.split()[0] for command in commands] == ["::error", "::error", "::warning"]
    assert ",line=2::" in commands[1]
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    (row,) = (line for line in summary.splitlines() if line.startswith(f"| {MUST} "))
    assert row.count(" | ") == 5
    assert row.count("<") == row.count("\\<") > 0
