import json

import pytest

import bridgespec_spec as spec
from bridgespec.cli import explain, main


def test_every_rule_and_code_is_explained(capsys):
    for name in [*spec.rules(), *spec.error_codes()]:
        assert main(["explain", name]) == 0
        assert capsys.readouterr().out.startswith(f"{name} ")


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("reply-2", "REPLY-2"),
        ("reply_not_pending", "OPENAI_CHILD_REPLY_NOT_PENDING"),
        ("stale-turn", "STALE_TURN"),
        ("parent-stale-turn", "OPENAI_PARENT_STALE_TURN"),
        ("unavailable", "OPENAI_CHILD_UNAVAILABLE"),
        ("OPENAI_CHILD_AUTHORIZATION_DENIED: no permit", "OPENAI_CHILD_AUTHORIZATION_DENIED"),
    ],
)
def test_short_and_lower_case_names_are_found(capsys, typed, found):
    assert main(["explain", typed]) == 0
    assert capsys.readouterr().out.split()[0] == found


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("reply_not_pendng", "OPENAI_CHILD_REPLY_NOT_PENDING"),
        ("REPLY-22", "REPLY-2"),
        ("wire", "WIRE-1"),
        ("\x1b[2J", "rules.md"),
    ],
)
def test_a_miss_gets_a_suggestion(capsys, typed, hint):
    assert main(["explain", typed]) == 2
    error = capsys.readouterr().err
    assert hint in error and "\x1b" not in error


def test_a_rule_comes_with_its_cases_and_the_originals_departure(capsys, monkeypatch, tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps({"LIFE-3": ["lifecycle/early-stop"], "LIFE-4": ["other"]}))
    monkeypatch.setattr(explain, "SPEC_DIR", tmp_path)
    main(["explain", "LIFE-3"])
    shown = capsys.readouterr().out
    assert shown.split("Cases")[1].split() == ["lifecycle/early-stop"]
    assert spec.rules()["LIFE-3"].original in shown
