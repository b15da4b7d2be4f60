"""The HTML report in real Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from bridgespec.results import Finding
from bridgespec.trace import Record
from tests.reporting.outcomes import (
    CORE,
    HOSTILE,
    MUST,
    OTHER_MUST,
    failing,
    hostile,
    outcome,
    passing,
    publisher,
    recorded,
    skipped,
)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def show(browser, tmp_path):
    page = browser.new_page(offline=True)
    path = tmp_path / "report.html"
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or trouble.append(request.url))

    def show(judged):
        publisher("--html", path).publish(judged)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


def lost_question():
    trace = recorded("faulty/question-lost-in-compaction")
    case = failing("replay/lost", trace=trace)
    case.findings = [Finding(MUST, "an open question", "a refusal", 79)]
    return case


def test_the_offending_message_is_marked_and_its_frame_is_one_click_away(show):
    page = show(outcome(passing("a"), lost_question()))
    expect(page.locator("h1")).to_contain_text("FAIL")
    expect(page.locator(".lanes b")).to_have_text(["desktop", "parent", "bridge", "child"])
    expect(page.locator(".diagram")).to_contain_text("周一还是周五？📅")
    page.locator(".offending summary").click()
    expect(page.locator(".offending pre")).to_contain_text('"success": false')
    page.get_by_label("Show all").check()
    expect(page.locator(".message")).to_have_count(len(lost_question().trace))


def test_the_matrix_holds_every_rule_and_filters_the_cases(show):
    page = show(outcome(passing("calls/a"), failing("calls/b"), skipped("events/c", OTHER_MUST)))
    shown = page.locator(".case:visible > summary code")
    expect(page.locator("#matrix button")).to_have_count(len(CORE))
    expect(page.locator("#matrix .not_checked")).to_have_count(len(CORE) - 1)
    page.get_by_label("Filter").fill("CALLS/")
    expect(shown).to_have_text(["calls/b", "calls/a"])
    page.get_by_label("Verdict").select_option("pass")
    expect(shown).to_have_text(["calls/a"])
    page.get_by_label("Filter").fill("")
    page.get_by_label("Verdict").select_option("")
    page.locator("#matrix").get_by_text(OTHER_MUST, exact=True).click()
    expect(shown).to_have_text(["events/c"])
    expect(page.locator("#rule")).to_contain_text("needs --slow")


def test_markup_and_escapes_stay_text(show):
    page = show(outcome(hostile(), target=HOSTILE, advice=HOSTILE, no_verdict=HOSTILE))
    page.locator(".offending summary").click()
    for place in ("header", ".finding", ".message q >> nth=0", ".offending pre"):
        expect(page.locator(place)).to_contain_text('</script><img src=x onerror="document.title=1">]]> \\u001b[2J')
    expect(page.locator("img")).to_have_count(0)


def test_a_whole_suite_stays_small_and_draws_only_the_open_case(show, tmp_path):
    trace = recorded("faulty/final-twice")
    huge = Record(0, "bridge", "desktop", {"id": 2**63, "result": {"text": "长" * 4_000_000}}, at=999)
    case = failing("huge", trace=[*trace, huge])
    case.findings[0].at = huge.at
    page = show(outcome(case, *(passing(f"case/{number}", trace=trace) for number in range(900))))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    expect(page.locator(".case")).to_have_count(901)
    expect(page.locator(".diagram")).to_have_count(1)
    page.locator(".offending summary").click()
    expect(page.locator(".offending pre")).to_contain_text(f'"id": {2**63}')
    expect(page.locator(".offending pre")).to_contain_text("cut to fit")
