import json
import re

import pytest

from bridgespec import call_check
from bridgespec.call_check import check_call
from bridgespec.errors import InputError

SOL = {
    "agent_type": "gpt6_sol_high_protected_judgment",
    "model": "gpt-6-sol",
    "reasoning_effort": "high",
    "task_name": "审查",
    "message": "安全吗？",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "one call.json"


def check(path, arguments):
    text = json.dumps({"tool": "openai_child", "arguments": arguments}, ensure_ascii=False, indent=2)
    path.write_text(f"\n{text}\n\n", encoding="utf-8-sig", newline="\r\n")
    return check_call(path)


def test_a_valid_call_passes_only_the_rules_that_it_exercises(path):
    case = check(path, SOL)
    assert (case.findings, case.exercised) == ([], {"CALL-4", "PROT-1", "PROT-2"})
    assert check(path, SOL | {"agent_type": "openai_child"}).exercised == {"CALL-4"}


@pytest.mark.parametrize("encode", [dict, json.dumps], ids=["object", "json-text"])
def test_a_fault_names_the_field_the_rule_and_the_code(path, encode):
    case = check(path, encode(SOL | {"wait_ms": None, "model": "other"}))
    [finding] = case.findings
    assert finding.rule == "PROT-1" and "PROT-2" not in case.exercised
    assert finding.actual == '"wait_ms" is null; the code for that is OPENAI_CHILD_PROTECTED_ARGUMENTS_INVALID'


def test_a_flood_of_faults_is_cut_short(path):
    case = check(path, SOL | {f"key{n}": 0 for n in range(60)})
    assert len(case.findings) == 50 and "10 more" in case.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"tool":\n oops}', "line 2"),
        (b"[]", '"tool" and "arguments"'),
        (b'{"tool": ["x"], "arguments": {}}', "the tools are openai_child"),
        (b'{"tool": "openai_child", "arguments": "{"}', '"arguments": not JSON'),
        ("{}".encode("utf-16"), "UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * 2**21, "larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_call_is_refused_with_its_file_and_cause(path, monkeypatch, content, cause):
    monkeypatch.setattr(call_check, "MAX_BYTES", 2**20)
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"one call.json.*{re.escape(cause)}"):
        check_call(path)
