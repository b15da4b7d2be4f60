import io

import pytest

import bridgespec_spec
from bridgespec.reporting import progress
from bridgespec.reporting.excerpt import excerpts
from bridgespec.reporting.report import build_report
from bridgespec.reporting.terminal import describe_case, render
from bridgespec.results import Finding
from bridgespec.trace import Record
from tests.reporting.outcomes import CORE, MUST, SHOULD, failing, hostile, outcome, passing, recorded, skipped


def text_of(*cases, **fields):
    return render(build_report(outcome(*cases, **fields)))


@pytest.mark.parametrize("tell", [text_of, describe_case])
def test_a_failure_shows_all_that_is_needed_to_mend_it(tell):
    case = failing("a", stderr="panic: boom\n", rerun="bridgespec run --only a", isolation="only_when_shared")
    frames = recorded("faulty/wider-sandbox")[27:31]
    case.findings = [Finding(MUST, "read-only", "danger-full-access", 31, "step 2", "x.jsonl", frames)]
    text = tell(case)
    wanted = [f"{MUST} (MUST)", bridgespec_spec.rules()[MUST].text, "x.jsonl:31, step 2", "expected: read-only"]
    assert [part for part in [*wanted, "panic: boom", "share the process", case.rerun] if part not in text] == []
    (marked,) = (line for line in text.splitlines() if line.lstrip().startswith(">"))
    assert " 31 " in marked
    assert '"sandbox":"danger-full-access"' in marked


def test_hundreds_of_failures_stay_short_and_every_replay_is_named():
    replays = [f"replay/{number}-acceptance" for number in range(8)]
    text = text_of(*(failing(f"calls/{number}") for number in range(300)), *map(failing, replays), advice="Offer tools")
    assert len(text.splitlines()) < 40
    assert all(name in text for name in [*replays, "in 308 cases", "and 299 more", "NEXT STEP: Offer tools"])


def test_a_passing_run_is_a_few_lines():
    assert len(text_of(*(passing(rule.id, rule.id) for rule in CORE)).splitlines()) == 5


def test_warnings_and_unchecked_cases_are_summarised():
    text = text_of(*(failing(f"w{n}", SHOULD) for n in range(50)), *(skipped(f"s{n}") for n in range(50)))
    assert f"WARN {SHOULD} (SHOULD) in 50 cases" in text
    assert f"NOT CHECKED 50 cases and 1 rule ({MUST}): needs --slow" in text
    assert len(text.splitlines()) < 15


def test_escapes_stay_text():
    text = text_of(hostile())
    assert "\\u001b[2J" in text
    assert "周五" in text
    assert text.replace("\n", "").isprintable()


def test_a_huge_frame_is_cut_around_what_the_finding_names():
    frame = {"id": 7, "result": {"text": "x" * 3_000_000 + "SECRET_REASONING" + "y" * 3_000_000}}
    finding = Finding(
        MUST, "nothing", "it holds SECRET_REASONING", 1, frames=[Record(0, "bridge", "engine", frame, at=1)]
    )
    (excerpt,) = excerpts(finding)
    assert "SECRET_REASONING" in excerpt.text
    assert len(excerpt.text) < 450


@pytest.mark.parametrize(
    ("terminal", "expected"), [(True, "\r2/3 cases, 1 failing"), (False, "2/3 cases, 1 failing\n")]
)
def test_progress(monkeypatch, terminal, expected):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    now = 0
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    with progress.Progress(3) as shown:
        shown.advance(failing("a"))
        now = 60
        shown.advance(passing("b"))
        shown.advance(passing("c"))
    assert expected in stream.getvalue()
    assert stream.getvalue().count("\n") == (0 if terminal else 1)
