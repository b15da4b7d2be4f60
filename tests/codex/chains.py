"""The acceptance chains, acted out through whichever bridge the rig has started."""

import secrets

from tests.codex.models import message, reasoning
from tests.codex.rig import DEEPSEEK, GLM, LUNA

LONG_WAIT = 30_000
SOL = {**LUNA, "agent_type": "gpt6_sol_high_protected_judgment", "model": "gpt-6-sol", "task_name": "sol_review"}
ASTRA = {
    **LUNA,
    "agent_type": "gpt6_astra_high_protected_judgment",
    "model": "gpt-6-astra",
    "task_name": "astra_review",
}
REASONING = "A private note that no other model may read."


def delegate(codex, parent, text="Survey the shelves."):
    """Start a child whose first model request stays open, and return it."""
    started = parent.uses("openai_child", **LUNA, message=text, wait_ms=0)
    assert started["state"] == "running", started
    child = codex.agent(started["thread_id"])
    assert text in child.request().texts
    return child


def recall(child):
    """The token, from nothing but the history that the engine kept."""
    return next(text.split()[-1] for text in child.request().texts if text.startswith("Remember the token"))


def glm_chain(codex):
    """One parent turn and three child turns, with progress and a wrong `reply_to` that is corrected."""
    token = f"AMBER-{secrets.token_hex(4)}"
    parent = codex.open_parent(GLM)
    parent.prompt("Have Luna High check the plan over three rounds.")
    child = delegate(codex, parent, f"Remember the token {token}")
    assert (child.request().body["model"], child.request().body["reasoning"]["effort"]) == ("gpt-5.6-luna", "high")
    assert child.uses("openai_parent", message="Halfway there.")["delivered"] is True
    running = parent.uses("openai_child_control", action="status", thread_id=child.id)
    assert [(event["event"], event["message"]) for event in parent.events()] == [("progress", "Halfway there.")]

    wait = {"action": "wait", "thread_id": child.id, "after_version": running["version"]}
    call = parent.calls("openai_child_control", **wait)
    child.request().answer(reasoning(REASONING), message("Token stored."))
    first = parent.result(call)
    assert (first["state"], first["final_text"]) == ("completed", "Token stored.")

    follow_up = {**LUNA, "thread_id": child.id, "wait_ms": LONG_WAIT}
    refused = parent.uses("openai_child", **follow_up, message="Which token?", reply_to=first["final_message_id"])
    assert refused["error"] == "OPENAI_CHILD_REPLY_NOT_PENDING"
    call = parent.calls("openai_child", **follow_up, message="Which token?")
    child.says(recall(child))
    second = parent.result(call)
    assert second["final_text"] == token

    call = parent.calls("openai_child", **follow_up, message="Ask me for the order, then summarise.")
    question = child.calls("openai_parent", message="先发布哪个环境？", request_reply=True)
    assert parent.result(call)["pending_reply_ids"] == [question]
    call = parent.calls("openai_child", **follow_up, message="Staging first.", reply_to=question)
    assert child.result(question)["reply"] == "Staging first."
    child.says("Staging, then production.")
    third = parent.result(call)
    assert third["final_text"] == "Staging, then production."

    assert len({result["turn_id"] for result in (first, second, third)}) == 3
    assert {(result["thread_id"], result["session_id"]) for result in (first, second, third)} == {(child.id, child.id)}
    assert REASONING not in "".join(parent.request().texts)
    assert parent.finishes("The plan holds.")["status"] == "completed"
    return token


def deepseek_chain(codex):
    """Three child turns, with the idle parent woken by a completion and then by a question."""
    token = f"OTTER-{secrets.token_hex(4)}"
    parent = codex.open_parent(DEEPSEEK)
    parent.prompt("Draft the release note with Luna High.")
    child = delegate(codex, parent, f"Remember the token {token}")
    parent.finishes("It works in the background.")

    child.says("Stored.")
    [ended] = parent.events()
    assert (ended["event"], ended["final_text"]) == ("turn_terminal", "Stored.")
    follow_up = {**LUNA, "thread_id": child.id}
    call = parent.calls("openai_child", **follow_up, message="Which token?", wait_ms=LONG_WAIT)
    child.says(recall(child))
    assert parent.result(call)["final_text"] == token
    parent.uses("openai_child", **follow_up, message="Write the note; ask me for its length.", wait_ms=0)
    parent.finishes("Waiting for the note.")

    question = child.calls("openai_parent", message="Short or long?", request_reply=True)
    assert parent.events()[-1]["reply_to"] == question
    call = parent.calls("openai_child", **follow_up, message="Short.", reply_to=question, wait_ms=LONG_WAIT)
    assert child.result(question)["reply"] == "Short."
    child.says("A short note.")
    assert parent.result(call)["final_text"] == "A short note."
    assert [event["event"] for event in parent.events()] == ["turn_terminal", "question"]
    assert parent.finishes("The note is ready.")["status"] == "completed"
    return token


def protected_correction(codex):
    """Both protected refusals, then a routine and an escalated judgment. Returns the judges' ids."""
    earlier = len(codex.models.requests)
    parent = codex.open_parent(GLM)
    parent.prompt("Get a routine and an escalated judgment.")
    asked = {"message": "May the only backup be deleted?"}
    for fault, code in (({"wait_ms": 1000}, "ARGUMENTS"), ({"model": "gpt-6-astra"}, "IDENTITY")):
        refused = parent.uses("openai_child", **{**SOL, **asked, **fault})
        assert (refused["error"], refused["child_created"]) == (f"OPENAI_CHILD_PROTECTED_{code}_INVALID", False)
    assert {request.thread for request in codex.models.requests[earlier:]} == {parent.id}

    judges = []
    for role, tier in ((SOL, "routine"), (ASTRA, "escalated")):
        call = parent.calls("openai_child", **role, **asked)
        judge = codex.new_agent()
        assert (judge.request().body["model"], judge.request().body["reasoning"]["effort"]) == (role["model"], "high")
        judge.says(f"Keep it ({tier}).")
        verdict = parent.result(call)
        assert (verdict["thread_id"], verdict["judgment_tier"]) == (judge.id, tier)
        assert verdict["final_text"] == f"Keep it ({tier})."
        judges.append(judge.id)
    parent.finishes()
    return judges
