"""Each rule that a log can show is seen to fail, and the shapes that real logs take are seen not to."""

import json
import re
from copy import deepcopy

import pytest

import bridgespec_spec
from tests.harness_logs.logs import FIXTURES, broken, check, event, family, first, last, renumber, save

RUNS = sorted(path.name for path in FIXTURES.iterdir() if path.is_dir())
LIVE_ONLY = {"LIN-3", "LIN-4"}
NEED_THE_PARENT = {"LIN-2", "LIN-5", "LIN-7", "LIN-11"}


def header(**fields):
    return lambda parent, child: child[0].update(fields)


def data(kind, **fields):
    return lambda parent, child: last(child, kind)["data"].update(fields)


def without(kind):
    def change(parent, child):
        child.remove(last(child, kind))
        renumber(child)

    return change


def deep_root(parent, child):
    parent[0]["delegationDepth"], child[0]["delegationDepth"] = 1, 2


def ring(parent, child):
    parent[0]["parentSession"] = child[0]["id"]


def leak(parent, child):
    child.insert(child.index(first(child, "user/message")), dict(first(parent, "user/message")))
    renumber(child)


def early_marker(parent, child):
    marker = child.pop(child.index(first(child, "session/end-seed")))
    child.insert(child.index(first(child, "turn/end")), marker)
    renumber(child)


def rewritten_history(parent, child):
    first(child, "user/message")["data"]["content"][0]["text"] = "Something else"


def overlap(parent, child):
    child.remove(first(child, "turn/end"))
    renumber(child)


def no_notice(parent, child):
    last(child, "user/message")["data"]["source"]["sections"].pop()


FAULTS = {
    "no parent": ("v4-spawn", header(parentSession=None), "LIN-1"),
    "no origin": ("v0-spawn", header(origin=None), "LIN-1"),
    "deep root": ("v0-spawn", deep_root, "LIN-1"),
    "ring": ("v0-spawn", ring, "LIN-1"),
    "seed denied": ("v4-fork", header(isSeeded=False), "LIN-1"),
    "too deep": ("v4-spawn", header(delegationDepth=2), "LIN-2"),
    "too shallow": ("v0-fork", header(delegationDepth=0), "LIN-2"),
    "leak": ("v4-spawn", leak, "LIN-5"),
    "seeded spawn": ("v4-fork", data("subagent/descriptor", provider="spawn"), "LIN-5"),
    "seed not declared": ("v0-fork", header(seedLength=None), "LIN-5"),
    "cut counted in lines": ("v0-fork", header(seedLength=17), "LIN-6"),
    "cut past the turn": ("v0-fork", header(seedLength=22), "LIN-6"),
    "marker inside the turn": ("v4-fork", early_marker, "LIN-6"),
    "rewritten history": ("v4-fork", rewritten_history, "LIN-7"),
    "rewritten delta": (
        "v0-fork",
        lambda parent, child: first(child, "text-chunks")["data"]["texts"].reverse(),
        "LIN-7",
    ),
    "seed longer than the log": ("v0-fork", header(seedLength=999), "LIN-7"),
    "no marker": ("v4-fork", without("session/end-seed"), "LIN-7"),
    "overlap": ("v4-continue", overlap, "LIN-8"),
    "end of another turn": ("v4-spawn", data("turn/end", turn=7), "LIN-8"),
    "no notice": ("v0-fork", no_notice, "LIN-9"),
    "no context": ("v4-spawn", without("user/message"), "LIN-9"),
    "may ask": ("v4-spawn", data("approval/policy", policy="ask"), "LIN-10"),
    "inherits ask": ("v4-fork", without("approval/policy"), "LIN-10"),
    "no policy": ("v0-spawn", without("approval/policy"), "LIN-10"),
    "wider sandbox": ("v4-spawn", data("sandbox/mode", mode="danger-full-access"), "LIN-11"),
    "gap": ("v0-spawn", lambda parent, child: child.remove(first(child, "text-chunks")), "LIN-12"),
    "no descriptor": ("v4-spawn", without("subagent/descriptor"), "LIN-13"),
}


def test_the_fixtures_pass_together_and_exercise_every_rule_that_a_log_can_show():
    cases = check(FIXTURES)
    assert len({case.id for case in cases}) == 18
    assert not broken(cases)
    assert not any(case.not_checked for case in cases)
    catalogue = {rule.id for rule in bridgespec_spec.rules().values() if rule.profile == "lineage"}
    assert set().union(*(case.exercised for case in cases)) == {rule for *_, rule in FAULTS.values()}
    assert {rule for *_, rule in FAULTS.values()} <= catalogue - LIVE_ONLY


@pytest.mark.parametrize(("run", "change", "rule"), FAULTS.values(), ids=FAULTS)
def test_a_fault_breaks_its_rule(tmp_path, run, change, rule):
    parent, child = family(run)
    change(parent, child)
    assert rule in broken(check(save(tmp_path, parent, child)))


def test_a_finding_names_file_and_line(tmp_path):
    parent, child = family("v0-fork")
    child[0]["seedLength"] = 12
    (finding,) = (found for found in check(save(tmp_path, parent, child))[1].findings if found.rule == "LIN-6")
    assert finding.file == str(tmp_path / "--workspace--" / "1" / "session.jsonl")
    assert child[finding.at - 1]["type"] == "text-chunks"


def test_the_tree_is_drawn(tmp_path):
    parent, child = family("v4-killed")
    logs = [[{**child[0], "id": name}, *child[1:]] for name in ("a", "b", "c\x1b")]
    logs[2][0].update(parentSession="a", delegationDepth=2)
    assert check(save(tmp_path, parent, *logs))[0].notes == [
        "session-parent (root, depth 0, format 4, last turn open)",
        "|- a (spawn, depth 1, format 4, last turn open)",
        "|  `- c\\u001b (spawn, depth 2, format 4, last turn open)",
        "`- b (spawn, depth 1, format 4, last turn open)",
    ]


@pytest.mark.parametrize("run", ["v0-fork", "v4-fork", "v4-spawn"])
def test_a_parent_in_another_sessions_folder_is_absent(tmp_path, run):
    parent, child = family(run)
    child[0]["delegationDepth"] = 5
    save(tmp_path / "a", child)
    save(tmp_path / "b", parent)
    orphan, _ = check(tmp_path)
    assert "session-parent is not among the logs" in orphan.not_checked
    assert not orphan.findings
    assert not orphan.exercised & NEED_THE_PARENT


def test_what_no_parent_could_make_right_fails_without_one(tmp_path):
    _, child = family("v4-fork")
    child[0]["delegationDepth"] = 0
    early_marker(None, child)
    assert broken(check(save(tmp_path, child))) == {"LIN-2", "LIN-6"}


def test_a_parent_is_found_under_another_working_directory(tmp_path):
    parent, child = family("v4-spawn")
    (save(tmp_path, parent) / "--workspace--").rename(tmp_path / "--elsewhere--")
    assert "LIN-2" in check(save(tmp_path, child))[1].exercised


def test_two_sessions_with_the_parents_id_leave_the_child_unchecked(tmp_path):
    cases = check(save(tmp_path, family("v4-spawn")[0], *family("v4-fork")))
    assert not broken(cases)
    assert "does not tell which" in cases[-1].not_checked


@pytest.mark.parametrize("run", RUNS)
def test_a_kill_after_any_line_of_a_child_raises_no_alarm(tmp_path, run):
    *elders, child = family(run)
    for length in range(1, len(child)):
        assert not broken(check(save(tmp_path / str(length), *elders, child[:length])))


@pytest.mark.parametrize("run", RUNS)
def test_normalised_snapshots_pass(tmp_path, run):
    for number, rows in enumerate(family(run)):
        bare = [{key: row[key] for key in row.keys() - {"seq", "seq0", "time", "time0"}} for row in rows[1:]]
        text = re.sub(r'"id": "[0-9a-f-]{36}"', f'"id": "{{{{message:{number}}}}}"', "\n".join(map(json.dumps, bare)))
        (tmp_path / f"session.{number}.jsonl").write_text(json.dumps(rows[0] | {"cwd": "{{cwd}}"}) + "\n" + text)
    cases = check(tmp_path)
    assert not broken(cases)
    assert "LIN-2" in cases[1].exercised
    assert not any("LIN-12" in case.exercised or case.not_checked for case in cases)


def test_a_fork_may_pack_deltas_otherwise(tmp_path):
    parent, child = family("v0-fork")
    at = child.index(first(child, "text-chunks"))
    texts = child[at]["data"]["texts"]
    child[at : at + 1] = [event("assistant/chunk", chunk={"type": "text-delta", "text": text}) for text in texts]
    _, case = check(save(tmp_path, parent, renumber(child)))
    assert not case.findings
    assert "LIN-7" in case.exercised


def test_a_plugins_fork_of_a_fork_needs_no_origin_depth_or_seal(tmp_path):
    parent, child = family("v0-fork")
    own_header = {"type": "session", "version": 0, "id": "task", "parentSession": child[0]["id"], "seedLength": 43}
    task = renumber([own_header | {"delegationDepth": 0}, *deepcopy(child[1:]), event("session/end-seed")])
    cases = check(save(tmp_path, parent, child, task))
    assert not broken(cases)
    assert {"LIN-6", "LIN-7"} <= cases[2].exercised


@pytest.mark.parametrize(("origin", "rules"), [(None, set()), ("subagent", {"LIN-6"})])
def test_only_a_user_may_branch_inside_a_turn(tmp_path, origin, rules):
    parent, child = family("v4-fork")
    branch = [
        child[0] | {"origin": origin},
        *child[1 : child.index(first(child, "turn/end"))],
        event("session/end-seed", inherited=True),
        event("turn/end", turn=1, reason={"kind": "forked"}),
    ]
    assert broken(check(save(tmp_path, parent, renumber(branch)))) == rules


def test_a_repaired_and_reloaded_log_passes(tmp_path):
    parent, child = family("v4-killed")
    child += [
        event("step/end", turn=1, step=1),
        event("turn/end", turn=1, reason={"kind": "interrupted"}),
        event("session/end-seed"),
        event("turn/start", turn=2),
    ]
    assert not broken(check(save(tmp_path, parent, renumber(child))))
