import pytest
import yaml

from bridgespec.errors import InputError
from bridgespec.reporting.baseline import UNEXPLAINED, Baseline, read_baseline
from bridgespec.reporting.report import build_report
from tests.reporting.outcomes import MUST, OTHER_MUST, SHOULD, failing, outcome, passing, publisher, skipped


def expecting(rule=MUST, cases=None):
    return Baseline(
        format=1, expected_failures=[{"rule": rule, "reason": "known", **({"cases": cases} if cases else {})}]
    )


@pytest.mark.parametrize("cases", [None, ["x/a"], ["x/*"]])
def test_a_listed_failure_is_expected(cases):
    report = build_report(outcome(failing("x/a"), passing("x/b")), baseline=expecting(cases=cases))
    assert (report.verdict, report.exit_status, report.cases[0].verdict) == ("expected_failure", 0, "expected_failure")


@pytest.mark.parametrize("cases", [[failing("a", MUST, OTHER_MUST)], [failing("a"), failing("b")]])
def test_a_new_rule_or_a_new_case_still_fails(cases):
    assert build_report(outcome(*cases), baseline=expecting(cases=["a"])).exit_status == 1


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [
        (expecting(), "it now passes"),
        (expecting(cases=["a"]), "it now passes"),
        (expecting(cases=["*"]), "it now passes"),
        (expecting(OTHER_MUST, ["a"]), "it now passes"),
        (expecting(cases=["gone"]), "there is no such case"),
        (expecting("NONE-1"), "there is no such rule"),
    ],
)
def test_a_stale_entry_fails_the_run(baseline, cause):
    report = build_report(outcome(passing("a"), skipped("slow", SHOULD)), baseline=baseline)
    assert (report.exit_status, [entry.cause for entry in report.stale]) == (1, [cause])


@pytest.mark.parametrize("cases", [None, ["b"], ["*"]])
@pytest.mark.parametrize(
    "partial",
    [
        outcome(passing("a"), catalogue=["a", "b"]),
        outcome(passing("a"), skipped("b")),
        outcome(passing("a"), passing("b"), no_verdict="interrupted"),
    ],
    ids=["filtered", "not checked", "interrupted"],
)
def test_what_was_not_run_is_never_stale(partial, cases):
    assert build_report(partial, baseline=expecting(cases=cases)).stale == []


def test_a_file_that_check_was_not_given_is_not_stale():
    checked = outcome(passing("a"))
    checked.command = "check"
    assert build_report(checked, baseline=expecting(cases=["b"])).stale == []


def test_a_case_that_fails_before_it_reaches_the_rule_does_not_make_it_stale():
    assert build_report(outcome(failing("a", OTHER_MUST)), baseline=expecting(cases=["a"])).stale == []


def test_rewriting_keeps_reasons_and_unrun_cases_and_drops_what_passes(tmp_path):
    path = tmp_path / "baseline.yaml"
    first = outcome(failing("a"), failing("b"), failing("c"), failing("w", SHOULD))
    assert publisher("--write-baseline", path).publish(first) == 0
    assert publisher("--baseline", path).publish(first) == 0
    path.write_text(path.read_text().replace(UNEXPLAINED, "已知问题"), encoding="utf-8")

    second = outcome(failing("a"), passing("b"), failing("d"), catalogue=list("abcd"))
    assert publisher("--baseline", path).publish(second) == 1
    assert publisher("--write-baseline", path).publish(second) == 0
    assert yaml.safe_load(path.read_bytes())["expected_failures"] == [
        {"rule": MUST, "reason": "已知问题", "cases": ["a", "c"]},
        {"rule": MUST, "reason": UNEXPLAINED, "cases": ["d"]},
    ]


def test_strict_writes_warnings_too(tmp_path):
    path, warned = tmp_path / "baseline.yaml", outcome(failing("w", SHOULD))
    publisher("--strict", "--write-baseline", path).publish(warned)
    assert publisher("--strict", "--baseline", path).publish(warned) == 0


def test_a_run_without_a_verdict_writes_no_baseline(tmp_path):
    path = tmp_path / "baseline.yaml"
    assert publisher("--write-baseline", path).publish(outcome(failing("a"), no_verdict="interrupted")) != 0
    assert not path.exists()


def test_fail_fast_passes_over_expected_failures(tmp_path):
    path = tmp_path / "baseline.yaml"
    path.write_text(f"format: 1\nexpected_failures: [{{rule: {MUST}, reason: known}}]")
    fails = publisher("--baseline", path).fails
    assert [fails(failing("a", rule)) for rule in (MUST, SHOULD, OTHER_MUST)] == [False, False, True]


def test_a_baseline_whose_last_entry_was_deleted_expects_nothing(tmp_path):
    path = tmp_path / "baseline.yaml"
    path.write_text("format: 1\nexpected_failures:\n")
    assert publisher("--baseline", path).publish(outcome(failing("a"))) == 1


def test_rewriting_keeps_an_entry_for_a_whole_rule():
    assert expecting().updated(outcome(failing("a")), strict=False).model_dump() == expecting().model_dump()


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "my baseline.yaml"
    path.write_bytes(f"\ufeffformat: 1\r\n\r\nexpected_failures:\r\n- rule: {MUST}\r\n  reason: 已知\r\n".encode())
    assert read_baseline(path).reason_for(MUST, "a") == "已知"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"steps: []", "not a baseline"),
        (b"format: 1\nexpected_failures:\n- rule: A\n  reason: r\n  cases:\n", "failures.1.cases"),
        (b"format: 2", "version 2 is unknown"),
        (b"format: '1'", "a number, without quotes"),
        (b"format: 1\nx: [", r"yaml:3: not valid YAML"),
        (b"\xff\xfe", "UTF-8"),
        (b"[" * 600 + b"]" * 600, "levels|nesting depth"),
        (b"format: 1\nx:\n\t- a", r"yaml:3: not valid YAML: .*, in '\\t- a'"),
        (b"format: 1\nexpected_failures: [{rule: A}]", "failures.1.reason"),
        (b"format: 1\nexpected_failures: [{cases: [a], reason: r}]", "failures.1.rule"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_baseline_is_refused_and_never_overwritten(tmp_path, content, message):
    path = tmp_path / "baseline.yaml"
    path.write_bytes(content)
    for option in ("--baseline", "--write-baseline"):
        with pytest.raises(InputError, match=message):
            publisher(option, path)
