import json
import shutil
import subprocess
from functools import reduce
from operator import getitem

import pytest
import yaml

from bridgespec.changes.compare import compare
from bridgespec.changes.contract import read_contract
from bridgespec.cli import main
from bridgespec_spec import SPEC_DIR
from tests import released

GONE = object()
RULES, CODES = "rules/core.yaml", "errors/core.yaml"
DEFS, CHILD, CONTROL, SNAPSHOT, ERROR = (
    f"schemas/core/{name}.json" for name in ("defs", "openai_child", "openai_child_control", "snapshot", "error")
)
RULE = {"id": "NEW-1", "level": "MUST", "text": "Do it.", "reason": "Because."}
CODE = {"tools": ["openai_child"], "trigger": "Late.", "effect": "none"}


def copy_core(folder):
    """Other profiles refer to the core's definitions, so a change here would show in them too."""
    for name in ("contract.yaml", "states.yaml", "reply-to.yaml", RULES, CODES):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SPEC_DIR / name, folder / name)
    shutil.copytree(SPEC_DIR / "schemas/core", folder / "schemas/core")
    return folder


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return read_contract(copy_core(tmp_path_factory.mktemp("old")))


@pytest.fixture
def new(tmp_path):
    return copy_core(tmp_path / "spec")


def edit(path, pointer, value):
    document = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_bytes())
    *keys, last = (int(key) if key.isdigit() else key for key in pointer.split("/"))
    holder = reduce(getitem, keys, document)
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value(holder[last]) if callable(value) else value
    path.write_text(json.dumps(document))


BREAKING = [
    (RULES, "New", [RULE], "new MUST NEW-1"),
    (RULES, "Calls/9/level", "MUST", "CALL-10 was a SHOULD, and is a MUST"),
    (RULES, "Calls/0/binding", GONE, "CALL-1: the binding was stdio"),
    (CODES, "OPENAI_CHILD_TIMEOUT", GONE, "removed code OPENAI_CHILD_TIMEOUT"),
    (CODES, "OPENAI_CHILD_TIMEOUT/effect", "none", "the effect was possible"),
    (CODES, "OPENAI_CHILD_ID_INVALID/tools", ["openai_child"], "openai_child_control may no longer return"),
    (CODES, "BAD_MODEL", CODE | {"fields": ["openai_child.model"]}, "new code BAD_MODEL"),
    (DEFS, "$defs/message/maxLength", 9, "tightened argument in core/openai_parent: message: maxLength was 500000"),
    (DEFS, "$defs/text/pattern", "x", "tightened argument in core/openai_child: message: now pattern"),
    (
        DEFS,
        "$defs/protected_identity/allOf/0/then/properties/model/const",
        "x",
        'judgment"): may no longer be "gpt-6-sol"',
    ),
    (DEFS, "$defs/protected_identity/allOf/1", GONE, "loosened result in core/judgment: model"),
    (CHILD, "required", lambda fields: [*fields, "wait_ms"], "wait_ms: now required"),
    (CHILD, "properties/wait_ms", GONE, "tightened argument in core/openai_child: wait_ms is gone"),
    (CHILD, "properties/wait_ms/default", 5, "the default was 1000, and is 5"),
    (CHILD, "dependentRequired/wait_ms", ["thread_id"], "thread_id (if wait_ms is given): now required"),
    (
        CONTROL,
        "if/properties/action/enum",
        lambda some: [*some, "list"],
        'thread_id (if action is "list"): now required',
    ),
    (SNAPSHOT, "required", lambda fields: fields[1:], "loosened result in core/list: children.[].schemaVersion"),
    (SNAPSHOT, "properties/version/type", ["integer", "null"], "version: may now be null"),
    (SNAPSHOT, "properties/parent_wake/enum", lambda some: [*some, "later"], 'may now be "later"'),
    (SNAPSHOT, "properties/continuation", GONE, "loosened result in core/snapshot: continuation is gone"),
    (SNAPSHOT, "else", GONE, 'final_text (unless state is "completed"): no longer type null'),
    (SNAPSHOT, "required", lambda fields: [*fields, "cost"], "tightened result in core/snapshot: cost: now required"),
    (ERROR, "properties/error/anyOf", lambda some: [*some, {"maxLength": 3}], "may now be maxLength 3"),
    ("contract.yaml", "limits/active_children", 5, "active_children was 10, and is 5"),
    ("states.yaml", "states/stopping/kind", "ended", "stopping was active"),
    ("reply-to.yaml", "3/action", "answer", "reply_to table"),
]
HARMLESS = [
    (RULES, "New", [RULE | {"level": "SHOULD"}], "new SHOULD NEW-1"),
    (RULES, "Calls/1/level", "SHOULD", "CALL-2 was a MUST"),
    (RULES, "Calls/1", GONE, "removed MUST CALL-2"),
    (RULES, "Calls/1/text", "Other words.", "CALL-2 is reworded"),
    (CODES, "LATE", CODE, "new code LATE"),
    (DEFS, "$defs/wait/maximum", 60000, "loosened argument in core/openai_child: wait_ms"),
    (CHILD, "properties/label", {"type": "object", "required": ["a"], "properties": {"a": {}}}, "label is a new field"),
    (CONTROL, "if/properties/action/enum", ["status", "wait"], '(if action is "stop"): no longer required'),
    (SNAPSHOT, "properties/cost", {"type": "integer"}, "cost is a new field"),
]


@pytest.mark.parametrize(("file", "pointer", "value", "words"), BREAKING, ids=[row[3] for row in BREAKING])
def test_a_breaking_change_is_named(old, new, file, pointer, value, words):
    edit(new / file, pointer, value)
    assert words in "\n".join(change.text for change in compare(old, read_contract(new)) if change.breaking)


@pytest.mark.parametrize(("file", "pointer", "value", "words"), HARMLESS, ids=[row[3] for row in HARMLESS])
def test_a_harmless_change_is_listed_and_breaks_nothing(old, new, file, pointer, value, words):
    edit(new / file, pointer, value)
    changes = compare(old, read_contract(new))
    assert words in "\n".join(change.text for change in changes)
    assert not any(change.breaking for change in changes)


def test_rewriting_a_schema_is_no_change(old, new):
    edit(
        new / CHILD,
        "properties/wait_ms",
        {"allOf": [{"type": "integer", "maximum": 30000}, {"minimum": 0, "maximum": 90000}], "default": 1000},
    )
    edit(new / CHILD, "required", lambda fields: fields[::-1])
    edit(new / CHILD, "description", "Other words.")
    edit(new / SNAPSHOT, "properties/persistent", {"enum": [True]})
    (new / RULES).write_text((new / RULES).read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert compare(old, read_contract(new)) == []


def test_a_new_profile_breaks_nobody_until_it_changes(old, new):
    (new / "rules/extra.yaml").write_text(json.dumps({"Extra": [RULE]}))
    (new / "schemas/extra").mkdir()
    tree = {"properties": {"id": {"$ref": "../core/defs.json#/$defs/id"}, "below": {"items": {"$ref": "#"}}}}
    (new / "schemas/extra/tree.json").write_text(json.dumps(tree))
    with_profile = read_contract(new)
    assert compare(old, with_profile) == [(False, "new optional profile extra"), (False, "new schema extra/tree")]
    assert (True, "removed schema extra/tree") in compare(with_profile, old)
    edit(new / "rules/extra.yaml", "More", [RULE | {"id": "NEW-2"}])
    assert compare(with_profile, read_contract(new)) == [(True, "new MUST NEW-2: Do it.")]


def test_an_http_operation_breaks_only_once_there_is_a_binding(old, new):
    (new / "openapi.yaml").write_text("paths: {/a: {get: {}, parameters: []}}")
    first = read_contract(new)
    assert compare(old, first) == [(False, "new operation GET /a")]
    assert compare(first, old) == [(True, "removed operation GET /a")]


def test_a_profile_s_table_breaks_when_it_changes(old, new):
    (new / "profiles").mkdir()
    (new / "profiles/lineage.yaml").write_text("max_depth: 3")
    first = read_contract(new)
    assert compare(old, first) == [(False, "max_depth of the profile lineage is new")]
    (new / "profiles/lineage.yaml").write_text("max_depth: 2")
    assert compare(first, read_contract(new)) == [(True, "max_depth of the profile lineage has changed")]


def test_the_exit_status_says_whether_anything_breaks(new, tmp_path, capsys):
    assert main(["diff", str(SPEC_DIR)]) == 0
    edit(new / RULES, "New", [RULE | {"text": "\x1b[2J"}])
    assert main(["diff", str(copy_core(tmp_path / "old")), str(new.parent)]) == 1
    assert "Breaks implementers:\n  new MUST NEW-1: \\u001b[2J" in capsys.readouterr().out


MULTIPLYING = {
    "$ref": "#/$defs/0",
    "$defs": {n: {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(30)} | {30: {}},
}


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("contract.yaml", None, "no contract.yaml"),
        (RULES, None, "core.yaml"),
        (RULES, "Calls: [", "not valid YAML"),
        (RULES, "Calls: [{id: A-1, level: OUGHT, text: x}]", "OUGHT"),
        (CHILD, "{", "line 1"),
        (CHILD, '{"maxLength": "9"}', "not a JSON Schema at /maxLength"),
        (CHILD, '{"$ref": "other.json"}', "leads to nothing"),
        (CHILD, "[" * 100_000, "nested too deeply"),
        (CHILD, json.dumps(MULTIPLYING), "more than 50,000 parts"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_unreadable_contract_exits_2_with_the_cause(new, capsys, file, content, cause):
    (new / file).unlink()
    if content:
        (new / file).write_text(content)
    assert main(["diff", str(new)]) == 2
    assert cause in capsys.readouterr().err


def test_a_break_since_the_last_release_needs_a_new_major_version(new, capsys):
    def git(*words):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", "-C", new.parent, *settings, *words], check=True, capture_output=True)

    git("init")
    assert released.main(new.parent) == 0
    assert "nothing was checked" in capsys.readouterr().out
    git("add", "spec")
    git("commit", "-m", "Release")
    git("tag", "v1.0.0")
    assert released.main(new.parent) == 0
    edit(new / RULES, "New", [RULE])
    assert released.main(new.parent) == 1
    edit(new / "contract.yaml", "version", "99.0.0")
    assert released.main(new.parent) == 0
