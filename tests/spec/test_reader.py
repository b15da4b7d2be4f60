import json
import subprocess
import sys
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bridgespec_spec as spec
from bridgespec.recording import Recording
from bridgespec_spec.files import data

CALL = {"agent_type": "openai_child", "model": "m", "reasoning_effort": "high", "task_name": "t", "message": "x"}
SOL = CALL | {"agent_type": "gpt6_sol_high_protected_judgment", "model": "gpt-6-sol"}
WAIT = {"action": "wait", "thread_id": "C"}
RECORDINGS = sorted(spec.FIXTURES_DIR.glob("recordings/*/*.jsonl"))


def test_importing_loads_no_library():
    program = "import sys, bridgespec_spec; print({'yaml', 'jsonschema_rs', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_facts_come_from_the_data():
    assert spec.profiles()[0] == "core"
    assert spec.protected_fields() == tuple(CALL)
    assert spec.protected_roles() == {
        "gpt6_sol_high_protected_judgment": ("gpt-6-sol", "high", "routine"),
        "gpt6_astra_high_protected_judgment": ("gpt-6-astra", "high", "escalated"),
    }
    assert spec.active_states() == {"running", "waiting_for_parent", "stopping", "stop_unconfirmed"}
    assert spec.max_active_children() == 10
    assert (spec.default("openai_child", "wait_ms"), spec.default("openai_child_control", "timeout_ms")) == (
        1000,
        30000,
    )
    assert spec.default("openai_child_control", "after_version") is None


def test_no_rule_id_or_code_stands_twice():
    families = (family for profile in spec.profiles() for family in data(f"rules/{profile}.yaml").values())
    assert sum(map(len, families)) == len(spec.rules())
    assert sum(len(data(f"errors/{path.name}")) for path in spec.SPEC_DIR.glob("errors/*")) == len(spec.error_codes())


def test_the_catalogues_refer_to_what_exists():
    for rule in spec.rules().values():
        assert rule.level in ("MUST", "SHOULD", "MAY") and rule.binding in ("any", "stdio", "http", "log"), rule.id
    for code in spec.error_codes().values():
        assert code.rule in spec.rules() and code.effect in ("none", "possible"), code.code
        for tool, _, field in (name.rpartition(".") for name in code.fields):
            assert tool in code.tools and field in ("*", *spec.advertised_schema(tool)["properties"]), code.code


def test_transitions_join_known_states_and_reach_them_all():
    source = data("states.yaml")
    kinds = {state["kind"] for state in source["states"].values()}
    assert {step[end] for step in source["transitions"] for end in ("from", "to")} <= {"new", *kinds, *source["states"]}
    reached = {step["to"] for step in source["transitions"]}
    assert all({name, state["kind"]} & reached for name, state in source["states"].items())


@pytest.mark.parametrize(
    ("has_thread", "question_open", "reply_to"),
    list(product([False, True], [False, True], ["absent", "open_question", "other"])),
)
def test_the_reply_table_decides_every_call(has_thread, question_open, reply_to):
    if not has_thread:
        expected = "create" if reply_to == "absent" else "OPENAI_CHILD_REPLY_TARGET_REQUIRED"
    elif reply_to == "absent":
        expected = "OPENAI_CHILD_REPLY_TO_REQUIRED" if question_open else "send"
    else:
        expected = "answer" if question_open and reply_to == "open_question" else "OPENAI_CHILD_REPLY_NOT_PENDING"
    row = spec.reply_outcome(has_thread=has_thread, question_open=question_open, reply_to=reply_to)
    assert (row.code or row.action) == expected
    assert row.rule in spec.rules()


@pytest.mark.parametrize("character", ["x", "\U0001f41f"], ids=["ascii", "astral"])
def test_the_longest_message_counts_code_points(character):
    assert not spec.call_faults("openai_child", CALL | {"message": character * 500_000})
    assert spec.call_faults("openai_child", CALL | {"message": character * 500_001})[0].field == "message"


def test_blank_is_unicode_white_space():
    plane = [chr(point) for point in range(0x10000) if not 0xD800 <= point <= 0xDFFF]
    blank = {character for character in plane if spec.problems("core/openai_parent", {"message": character})}
    # Python also counts the four information separators.
    assert blank == set(filter(str.isspace, plane)) - set("\x1c\x1d\x1e\x1f")


def test_problems_are_short_and_survive_awkward_values():
    deep = []
    for _ in range(5000):
        deep = [deep]
    found = spec.problems("core/list", {"schemaVersion": "\ud800" * 10_000, "children": [deep], "\udc00": 1})
    assert {problem.path for problem in found} == {"schemaVersion", "children/0"}
    assert all(len(problem.message) < 250 for problem in found)
    answer = {"delivered": True, "parent_thread_id": "\ud800"}
    assert spec.problems("core/parent_result", answer) == []


TEXT = st.text(st.sampled_from("§ \0\ud800"), max_size=3) | st.just("§" * 200)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
KEYS = st.sampled_from([*CALL, *WAIT, "reply_to", "wait_ms", "timeout_ms", "after_version", "request_reply"]) | TEXT
CALLS = [
    ("openai_child", CALL),
    ("openai_child", SOL),
    ("openai_child_control", WAIT),
    ("openai_parent", {"message": "x"}),
]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(CALLS), st.dictionaries(KEYS, VALUES, max_size=3), KEYS)
def test_any_call_gets_catalogued_faults_that_echo_nothing(call, changes, dropped):
    tool, base = call
    arguments = {key: value for key, value in (base | changes).items() if key != dropped}
    faults = spec.call_faults(tool, arguments)
    undecodable = any(isinstance(value, str) and "\ud800" in value for value in arguments.values())
    assert bool(faults) == bool(undecodable or spec.problems(f"core/{tool}", arguments))
    for fault in faults:
        assert fault.rule in spec.rules() and "§" not in fault.message
        assert all(tool in spec.error_codes()[code].tools for code in fault.codes)


def frames(path):
    return [record for record in Recording(path) if isinstance(record.frame, dict)]


def schema_for(tool, success, payload):
    if not success or tool == "openai_parent":
        return "core/parent_result" if success else "core/error"
    return "core/list" if "children" in payload else "core/judgment" if "judgment_tier" in payload else "core/snapshot"


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_every_recorded_result_and_event_follows_its_schema(path):
    calls, checked = {}, 0
    for record in frames(path):
        frame = record.frame
        if record.source == "engine" and frame.get("method") == "item/tool/call":
            calls[frame["id"]] = frame["params"]
        elif record.to == "engine" and frame.get("method") == "thread/inject_items":
            wrapped = frame["params"]["items"][0]["content"][0]["text"]
            assert spec.problems("core/event", json.loads(wrapped.split("\n")[2])) == []
        elif record.to == "engine" and "contentItems" in frame.get("result", ()):
            call, result = calls[frame["id"]], frame["result"]
            payload = json.loads(result["contentItems"][0]["text"])
            assert spec.problems("core/tool_result", result) == []
            assert spec.problems(schema_for(call["tool"], result["success"], payload), payload) == []
            faults = spec.call_faults(call["tool"], call["arguments"])
            if any(fault.rule not in ("CALL-11", "CALL-12") for fault in faults):
                assert payload["error"] in {code for fault in faults for code in fault.codes}
            checked += 1
    assert checked
