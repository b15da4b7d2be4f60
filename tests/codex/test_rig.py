"""The rig can fail: its strict provider rejects what DeepSeek's does, and a bad config never starts a server."""

import pytest

from tests.codex.models import strict_objection


def test_a_wake_with_context_is_rejected_by_the_strict_provider(codex):
    desktop = codex.start_engine()
    parent = codex.open_parent()
    context = {"delivery": {"kind": "untrusted", "value": "An event came."}}
    desktop.request("turn/start", threadId=parent.id, input=[], additionalContext=context)
    assert parent.turn_end()["status"] == "failed"
    assert codex.models.objections == ["a tool output has no call id"]
    codex.models.objections.clear()


def test_a_message_between_a_call_and_its_result_is_rejected():
    call, output = ({"type": kind, "call_id": "1"} for kind in ("function_call", "function_call_output"))
    assert strict_objection([call, {"type": "message"}, output])
    assert not strict_objection([call, output, {"type": "message"}])


def test_an_invalid_config_is_caught_before_a_server_starts(codex):
    with pytest.raises(AssertionError, match="startup configuration unavailable"):
        codex.configure(model='x"\nno_such_key = "y', modelProvider="openai")


def test_an_interrupt_cuts_the_model_off_and_an_unsubscribed_thread_unloads(codex):
    desktop = codex.start_engine()
    parent = codex.open_parent()
    turn = parent.prompt("Work.")
    desktop.request("turn/interrupt", threadId=parent.id, turnId=turn)
    parent.wait_until_cut_off()
    assert parent.turn_end()["status"] == "interrupted"
    parent.prompt("Again.")
    assert parent.finishes("Yes.")["items"][0]["text"] == "Yes."
    desktop.request("thread/unsubscribe", threadId=parent.id)
    desktop.next("thread/closed", parent.id)
