"""These two profiles accuse no lawful bridge, leave the core's cases alone, and can be judged from a saved trace."""

import pytest

from bridgespec.checking import check_recording
from bridgespec.errors import InputError
from bridgespec.live.suite import Options
from bridgespec.live.target import choose_target, reference_target
from bridgespec.recording import Recording, write_recording
from bridgespec.reporting.report import build_report
from bridgespec.running import run_cases, select
from bridgespec_spec import rules
from tests import bridges
from tests.proof.runs import findings_of, run, run_broken
from tests.proof.test_fair import COMBINED

PROFILES = ["permits", "summaries"]
OWN_RULES = {rule.id for rule in rules().values() if rule.profile in PROFILES}
BROKER = ["bridgespec-broker", "--home", "{home}", "--permits", "{permits}"]


def saved_and_checked(case, folder):
    write_recording(folder / "trace.jsonl", case.header, case.trace)
    return check_recording(Recording(folder / "trace.jsonl"))


@pytest.mark.parametrize("bridge", COMBINED, ids=lambda bridge: bridge.name)
def test_a_fair_bridge_keeps_every_rule(bridge):
    report = build_report(run(bridges.target(bridge.name, PROFILES), PROFILES))
    assert report.exit_status == 0, findings_of(report)
    assert {rule.id for rule in report.rules if rule.verdict == "pass"} >= OWN_RULES


def test_core_cases_pass_with_both_checkers_on_and_prove_nothing_about_permits():
    target = choose_target(None, [*BROKER, "--profile", "summaries", "--", "{engine}"], PROFILES)
    report = build_report(run(target, ["basics", "replay", "lifecycle"]))
    assert report.exit_status == 0, findings_of(report)
    assert {rule.verdict for rule in report.rules if rule.id.startswith("PERMIT")} == {"not_checked"}


def test_the_trace_of_a_case_that_shared_its_process_passes_by_itself(tmp_path):
    exercised = set()
    for case in run(reference_target(), PROFILES).cases:
        result = saved_and_checked(case, tmp_path)
        assert result.findings == [], case.id
        exercised |= result.exercised
    assert exercised >= OWN_RULES


def test_a_saved_trace_shows_what_was_permitted(tmp_path):
    case = run_broken(bridges.find("expiry-ignores-offset")).cases[0]
    assert {finding.rule for finding in saved_and_checked(case, tmp_path).findings} == {"PERMIT-1"}


def test_a_target_must_be_told_of_the_permit_file(tmp_path):
    with pytest.raises(InputError, match=r"needs \{permits\} in the target's command, env or files"):
        choose_target(None, ["bridge", "{engine}"], ["permits"])
    file = tmp_path / "target.toml"
    for place in ('[env]\nP = "{permits}"', '[files]\nconfig = "{permits}"', '[variants.permits.env]\nP = "{permits}"'):
        file.write_text(f'command = ["bridge"]\n{place}')
        assert choose_target(file, None, ["permits"]).profiles == ["permits"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("permits: everything", "a list of entries"),
        ("permits: [{model: m}]", "effort"),
        ("permits: [{model: m, effort: e, expires_in_ms: soon}]", "give no time"),
        ("permit_file: missing", "alone: true"),
    ],
)
def test_a_wrong_step_is_named(tmp_path, step, cause):
    file = tmp_path / "mine.yaml"
    file.write_text(f"title: Mine\nrules: [PERMIT-1]\nparents: [glm]\nsteps:\n  - profile: {{{step}}}\n")
    with pytest.raises(InputError, match=f"mine.yaml: mine/glm: .*{cause}"):
        run_cases(reference_target(), select(reference_target(), [file]), Options())
