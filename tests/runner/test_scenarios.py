"""The bundled scenarios cover the contract, and a user's own are read with care."""

from fnmatch import fnmatchcase

import pytest

from bridgespec.errors import InputError
from bridgespec.live.target import Target, reference_target
from bridgespec.running import select
from bridgespec.scenarios.loading import SCENARIOS_DIR, bundled_cases, cases_in
from bridgespec_spec import error_codes, rules

HEAD = "title: Mine\nrules: [CALL-3]\nsteps:\n"


def test_reference_keeps_every_rule(bridgespec):
    run = bridgespec("run", "--strict", "--require-complete")
    assert run.status == 0, run.output
    assert len(run.cases) >= 400
    assert {case["reason"] for case in run.cases.values() if case["verdict"] != "pass"} <= {"needs --slow"} | {
        case["reason"] for name, case in run.cases.items() if name.startswith("http/")
    }


def test_every_rule_has_a_scenario():
    written_for = {rule for case in bundled_cases() if case.parent for rule in case.scenario.rules}
    assert {rule.id for rule in rules().values() if rule.binding != "log"} <= written_for


def test_every_reachable_code_has_a_scenario():
    text = "".join(path.read_text(encoding="utf-8") for path in SCENARIOS_DIR.rglob("*.yaml"))
    assert [code.code for code in error_codes().values() if not code.unreachable and code.code not in text] == []


def test_shards_hold_each_case_once():
    whole = select(reference_target()).cases
    shards = [case.id for index in (1, 2, 3) for case in select(reference_target(), shard=(index, 3)).cases]
    assert sorted(shards) == sorted({case.id for case in whole})


@pytest.mark.parametrize(
    "pattern", ["reply-to", "re*", "replay/glm-*", "tasks", "tasks/cards/*/glm", "[bc]a*", "*/siblings", "PERMIT-?"]
)
def test_filter_finds_its_cases_without_reading_every_file(pattern):
    def matches(case):
        names = [case.id, *case.scenario.rules]
        return fnmatchcase(case.id, f"{pattern}/*") or any(fnmatchcase(name, pattern) for name in names)

    assert select(reference_target(), only=[pattern]).cases == list(filter(matches, bundled_cases()))


def test_a_profile_s_folder_holds_no_core_case():
    core = [case for case in bundled_cases() if case.profile == "core"]
    assert select(Target(command=["bridge"])).cases == core


def test_baseline_is_held_to_cases_that_the_filter_leaves_out(bridgespec, tmp_path):
    entry = "{rule: CALL-3, reason: Known., cases: [tasks/cards/*, calls/gone]}"
    (tmp_path / "known.yaml").write_text(f"format: 1\nexpected_failures: [{entry}]")
    run = bridgespec("run", "--only", "reply-to/finished-message/glm", "--baseline", "known.yaml")
    assert run.status == 1
    assert "calls/gone" in run.output
    assert "tasks/cards" not in run.output


def test_a_profile_that_is_named_twice_is_checked_once(bridgespec):
    run = bridgespec("run", "--profile", "tasks", "--profile", "tasks", "--only", "tasks/cards/*/glm")
    assert run.status == 0, run.output


def test_filter_that_matches_nothing_is_an_error(bridgespec):
    run = bridgespec("run", "--only", "reply-too/*")
    assert run.status == 2
    assert "matches no case" in run.output


def test_late_wake_that_a_prompt_has_joined_need_not_be_interrupted(bridgespec, tmp_path):
    steps = """
      - parent: {creates: $luna}
      - engine: {next: wake, does: hold}
      - child: {reports: This is on its way when the user stops the parent.}
      - desktop: {interrupts: $parent}
      - engine: {next: turn/start, does: hold}
      - {desktop: {prompts: Go on after all.}, later: $prompt}
      - engine: {releases: all}
    """
    (tmp_path / "mine.yaml").write_text(HEAD + steps)
    run = bridgespec("run", "mine.yaml")
    assert {case["verdict"] for case in run.cases.values()} == {"pass"}


def test_wrong_expectation_fails_with_its_step(bridgespec, tmp_path):
    steps = "  - parent: {creates: $luna}\n\n  - child: {reports: 一半}\n    returns: {delivered: false}\n"
    (tmp_path / "我的 case.yaml").write_text(HEAD + steps, encoding="utf-8-sig", newline="\r\n")
    run = bridgespec("run", "--fail-fast", "我的 case.yaml")
    assert run.status == 1
    assert "step 2: child reports" in run.output
    assert "delivered: false" in run.output


@pytest.mark.parametrize(
    "step",
    [
        "child: {finishes: There is no child.}",
        "desktop: {interrupts: }",
        "engine: {next: sned, does: refuse}",
        "parent: {requests: {method: future/ask, params: 5}}",
    ],
)
def test_step_that_cannot_be_played_is_not_a_pass(bridgespec, tmp_path, step):
    (tmp_path / "mine.yaml").write_text(f"{HEAD}  - {step}\n")
    run = bridgespec("run", "mine.yaml")
    assert {case["verdict"] for case in run.cases.values()} == {"not_checked"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "  - parent: {creates: $a}\n    retruns: {}\n", r"mine.yaml:5: steps.1.retruns: unknown key"),
        (HEAD + "  - parent: {creates: $a, says: b}\n", r"mine.yaml:4: .*exactly one of"),
        (HEAD + "  - parent: {openai_child: {}}\n    refused: NO\n", r"mine.yaml:5: .*no error code 'NO'"),
        (HEAD + "  - desktop:\n", r"mine.yaml:4: .*desktop is empty"),
        (HEAD + "  - parent: {says: a, says: b}\n", r"mine.yaml:4: .*twice"),
        (HEAD + "  - parent: {says: [}\n", r"mine.yaml:4: not valid YAML"),
        (HEAD.replace("CALL-3", "CALL-99") + "  - pause_ms: 1\n", r"mine.yaml:2: .*no rule 'CALL-99'"),
        ("format: 2\n" + HEAD, r"mine.yaml:1: format: version 2 is unknown"),
        ("a: &a [*a]\n", "aliases"),
        ("[" * 100_000, "nesting depth"),
        ("", "no scenario"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_scenario(tmp_path, text, words):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        cases_in([tmp_path / "mine.yaml"])
