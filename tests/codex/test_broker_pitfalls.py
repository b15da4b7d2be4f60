"""The places where the real engine does not do what a bridge's author would assume."""

import json

import pytest

from tests.codex.chains import LONG_WAIT, delegate, protected_correction
from tests.codex.models import tool_call
from tests.codex.rig import DEEPSEEK, GLM, LUNA

pytestmark = pytest.mark.usefixtures("checked")


@pytest.fixture
def family(codex):
    """An idle DeepSeek parent and its running child."""
    codex.start_broker()
    parent = codex.open_parent(DEEPSEEK)
    parent.prompt("Delegate.")
    child = delegate(codex, parent)
    parent.finishes()
    return parent, child


def answer(parent, child):
    """Answer the question that the parent was woken for, and return what the child got."""
    question = parent.events()[-1]["reply_to"]
    parent.uses("openai_child", **LUNA, thread_id=child.id, reply_to=question, message="Green.", wait_ms=0)
    return child.result(question)["reply"]


def test_a_wake_leaves_a_history_that_a_strict_provider_accepts(family):
    parent, child = family
    child.says("Counted.")
    assert parent.finishes("Noted.")["status"] == "completed"
    parent.prompt("Anything else?")
    assert parent.finishes("No.")["status"] == "completed"


def test_an_event_never_comes_between_a_call_and_its_result(family):
    parent, child = family
    parent.prompt("Wait for it.")
    call = parent.calls("openai_child_control", action="wait", thread_id=child.id)
    child.uses("openai_parent", message="Halfway.")
    child.says("Counted.")
    assert "error" not in parent.result(call)
    assert parent.events()[0]["message"] == "Halfway."


def test_a_stop_straight_after_a_follow_up_stops_that_turn(family):
    parent, child = family
    child.says("Counted.")
    stop = {"action": "stop", "thread_id": child.id}
    for round_ in range(8):
        follow_up = tool_call("openai_child", {**LUNA, "thread_id": child.id, "message": f"Go {round_}.", "wait_ms": 0})
        stopping = tool_call("openai_child_control", stop)
        parent.request().answer(follow_up, stopping)
        sent, stopped = parent.result(follow_up["call_id"]), parent.result(stopping["call_id"])
        if stopped["turn_id"] != sent["turn_id"]:
            # The engine delivered the two calls in the other order.
            stopped = parent.uses("openai_child_control", **stop)
        assert (stopped["turn_id"], stopped["state"]) == (sent["turn_id"], "interrupted")
        child.wait_until_cut_off()


def test_an_unsubscribed_parent_is_woken_and_can_answer(codex, family):
    parent, child = family
    assert codex.desktop.request("thread/unsubscribe", threadId=parent.id) == {"status": "unsubscribed"}
    child.calls("openai_parent", message="Red or green?", request_reply=True)
    assert answer(parent, child) == "Green."


def test_a_parent_outlasts_the_unloading_of_unsubscribed_threads(codex, family):
    parent, child = family
    later = codex.open_parent({})
    for thread in (parent, later):
        codex.desktop.request("thread/unsubscribe", threadId=thread.id)
    codex.desktop.next("thread/closed", later.id)
    child.calls("openai_parent", message="Red or green?", request_reply=True)
    assert answer(parent, child) == "Green."


def test_a_question_to_a_compacting_parent_stays_open_and_the_wake_follows(codex, family):
    parent, child = family
    codex.desktop.request("thread/compact/start", threadId=parent.id)
    compaction = parent.request()
    question = tool_call("openai_parent", {"message": "Red or green?", "request_reply": True})
    child.request().answer(question)
    codex.wait_for_frame("thread/inject_items")
    assert parent.request() is compaction
    parent.finishes("A summary of the talk so far.")
    assert answer(parent, child) == "Green."


def test_judges_stay_out_of_lists_after_a_restart(codex):
    codex.start_broker()
    judges = protected_correction(codex)
    for desktop in (codex.desktop, None):
        listed = (desktop or codex.restart()).request("thread/list", modelProviders=[])
        assert len(listed["data"]) == 1
        assert not [judge for judge in judges if judge in json.dumps(listed)]


def test_the_final_message_id_survives_a_restart(codex, family):
    parent, child = family
    final = child.says("Counted.")
    assert parent.events()[-1]["final_message_id"] == final
    parent.finishes()
    codex.restart().request("thread/resume", threadId=parent.id, **DEEPSEEK)
    parent.prompt("What did it say?")
    status = parent.uses("openai_child_control", action="status", thread_id=child.id)
    assert (status["final_message_id"], status["final_text"]) == (final, "Counted.")


def test_a_fork_owns_its_own_children_and_not_its_source_s(codex, family):
    parent, child = family
    fork = codex.agent(codex.desktop.request("thread/fork", threadId=parent.id, **DEEPSEEK)["thread"]["id"])
    fork.prompt("Delegate.")
    refused = fork.uses("openai_child_control", action="stop", thread_id=child.id)
    assert refused["error"] == "OPENAI_CHILD_NOT_OWNED_BY_PARENT"
    own = delegate(codex, fork)
    assert [row["thread_id"] for row in fork.uses("openai_child_control", action="list")["children"]] == [own.id]


def test_a_result_that_an_interrupt_dropped_is_still_readable(codex, family):
    parent, child = family
    turn = parent.prompt("Do your own part.")
    child.says("Counted.")
    codex.wait_for_frame("thread/inject_items")
    codex.desktop.request("turn/interrupt", threadId=parent.id, turnId=turn)
    parent.wait_until_cut_off()
    parent.prompt("What did it say?")
    assert parent.uses("openai_child_control", action="status", thread_id=child.id)["final_text"] == "Counted."


@pytest.mark.parametrize("wrong", [{"model": "no-such-model"}, {"reasoning_effort": "bogus"}])
def test_a_model_or_effort_that_the_engine_would_echo_needs_a_permit(codex, wrong):
    codex.start_broker(allow="gpt-5.6-luna:high")
    parent = codex.open_parent(GLM)
    parent.prompt("Delegate.")
    refused = parent.uses("openai_child", **{**LUNA, **wrong}, message="Count.", wait_ms=LONG_WAIT)
    assert refused["error"].startswith("OPENAI_CHILD_AUTHORIZATION_DENIED")
    assert {request.thread for request in codex.models.requests} == {parent.id}


def test_a_child_shows_to_the_desktop_only_in_notifications_without_a_thread(codex, family):
    parent, child = family
    codex.desktop.request("thread/loaded/list")
    seen = len(codex.desktop.frames)
    child.says("Counted.")
    parent.request()
    assert codex.desktop.request("thread/loaded/list")["data"] == [parent.id]
    later = codex.desktop.frames[seen:]
    assert "account/rateLimits/updated" in [frame.get("method") for frame in later]
    assert child.id not in json.dumps(later)
