"""A scrubbed recording of a lawful bridge accuses it of nothing."""

import pytest
from msgspec.structs import replace

from bridgespec.live.suite import Options
from bridgespec.running import run_cases, select
from tests import bridges
from tests.proof.scrubbing import checked, checked_scrubbed


@pytest.fixture(scope="module")
def cases():
    target = bridges.target("other-dialect", ["summaries", "tasks"])
    only = ["summaries/*/glm", "privacy/legacy-approval/*", "tasks/cards/preview/*", "tasks/reading/long-history/*"]
    return [case for case in run_cases(target, select(target, only=only), Options()).cases if case.trace]


@pytest.mark.parametrize("keep_texts", [False, True])
def test_a_bridge_that_words_and_cuts_its_texts_otherwise(cases, tmp_path, keep_texts):
    findings = {case.id: checked_scrubbed(tmp_path, case, keep_texts=keep_texts).findings for case in cases}
    assert findings
    assert {name: found for name, found in findings.items() if found} == {}


@pytest.mark.parametrize(
    ("header", "caught"),
    [
        ({}, True),
        ({"staged": False, "kept": "everything"}, True),
        ({"kept": "texts"}, False),
        ({"staged": False}, False),
    ],
)
def test_a_placeholder_excuses_a_wrong_text_only_where_one_may_be_scrubbed(cases, tmp_path, header, caught):
    def made_up(record):
        if record.frame and record.frame.get("method") == "item/reasoning/summaryTextDelta":
            return replace(record, frame=record.frame | {"params": record.frame["params"] | {"delta": "[text:1]"}})
        return record

    case = next(case for case in cases if case.id == "summaries/stream/commentary/glm")
    findings = checked(tmp_path, case.header | header, map(made_up, case.trace)).findings
    assert {finding.rule for finding in findings} == ({"SUM-2"} if caught else set())
