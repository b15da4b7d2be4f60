"""Summaries on the real engine, with the recording judged by the profile's rules."""

import json

from tests.codex.models import message, reasoning, tool_call
from tests.codex.rig import BRIDGESPEC, LUNA

PREFIX = "aicli-public-summary:"


def summaries_among(items):
    return {item["id"].removeprefix(PREFIX): item["summary"] for item in items if item["id"].startswith(PREFIX)}


def test_a_parent_s_progress_is_shown_apart_from_its_answer(codex):
    desktop = codex.start_broker("--profile", "summaries")
    parent = codex.open_parent()
    parent.prompt("Count the dishes.")
    note, aside = message("正在读取菜单。", "commentary"), message("I will ask Luna.", None)
    delegation = tool_call("openai_child", {**LUNA, "message": "Count.", "wait_ms": 30_000})
    parent.request().answer(reasoning("The menu may be old."), note, aside, delegation)
    child = codex.new_agent()
    wanted = {note["id"]: ["正在读取菜单。"], aside["id"]: ["I will ask Luna."]}
    deltas = [desktop.next("item/reasoning/summaryTextDelta", parent.id)["params"] for _ in wanted]
    assert {delta["itemId"].removeprefix(PREFIX): [delta["delta"]] for delta in deltas} == wanted

    child.request().answer(message("I am counting.", "commentary"), message("Nine."))
    assert parent.result(delegation["call_id"])["final_text"] == "Nine."
    parent.request().answer(message("There are nine dishes.", None))
    parent.turn_end()
    completed = [frame["params"]["item"] for frame in desktop.frames if frame.get("method") == "item/completed"]
    assert summaries_among(completed) == wanted
    assert [request.thread for request in codex.models.requests] == [parent.id, child.id, parent.id]
    assert not any(PREFIX in json.dumps(request.body) for request in codex.models.requests)

    desktop = codex.restart()
    [turn] = desktop.request("thread/read", threadId=parent.id, includeTurns=True)["thread"]["turns"]
    assert summaries_among(turn["items"]) == wanted
    desktop.close()

    report = codex.folder / "report.json"
    verdict = codex.run(*BRIDGESPEC, "check", "--strict", "--profile", "summaries", "--json", report, codex.recording)
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr
    rules = json.loads(report.read_bytes())["rules"]
    assert {rule["verdict"] for rule in rules if rule["id"].startswith("SUM")} == {"pass"}
