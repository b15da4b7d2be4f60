"""The contract's pages name only what exists, and their examples are valid."""

import json
import re

import pytest

import bridgespec_spec as spec
from tests.generate import update

PAGES = sorted(spec.SPEC_DIR.glob("*.md"))
GENERATED = ("rules.md", "errors.md")
PROSE = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.name not in GENERATED)


def test_named_rules_and_codes_exist():
    assert set(re.findall(r"\b[A-Z]{4,}-\d+\b", PROSE)) <= spec.rules().keys()
    assert set(re.findall(r"\bOPENAI_[A-Z_]+\b", PROSE)) <= spec.error_codes().keys()


def test_the_prose_explains_every_core_rule():
    core = {rule.id for rule in spec.rules().values() if rule.profile == "core"}
    assert core - set(re.findall(r"[A-Z]+-\d+", PROSE)) == set()


def test_examples_follow_their_schemas():
    examples = re.findall(r"```json (\S+)\n(.*?)```", PROSE, re.DOTALL)
    [event] = re.findall(r"<aicli_background_event>\n.*\n(.*)\n</", PROSE)
    assert examples
    for name, text in [*examples, ("core/event", event)]:
        assert spec.problems(name, json.loads(text)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_generator_finds_drift_and_mends_only_its_regions(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "Kept.\n<!-- generated: a -->\nold\n<!-- /generated -->\n<!-- generated: b -->\n<!-- /generated -->\n"
    )
    places = {"page.md#a": "new", "page.md#b": r"\1", "out/whole.json": "{}\n"}
    assert update(places, tmp_path, write=False) == ["page.md", "out/whole.json"]
    assert "old" in page.read_text()
    update(places, tmp_path, write=True)
    assert re.sub("<!--.*\n", "", page.read_text()) == "Kept.\nnew\n\\1\n"
    assert update(places, tmp_path, write=False) == []
    with pytest.raises(SystemExit, match="no region"):
        update({"page.md#c": ""}, tmp_path, write=False)
