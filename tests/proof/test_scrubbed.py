"""A scrubbed recording of a lawful bridge accuses it of nothing."""

import pytest

from bridgespec.live.suite import Options
from bridgespec.running import run_cases, select
from tests import bridges
from tests.proof.scrubbing import checked_scrubbed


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
