"""The reference broker in front of the real engine. `check` must find nothing in any of these runs."""

import json
import os
import sys

import pytest
from openai_codex import Codex as Sdk
from openai_codex import CodexConfig

from tests.codex.chains import LONG_WAIT, deepseek_chain, delegate, glm_chain, protected_correction, recall
from tests.codex.rig import DEEPSEEK, ENGINE, GLM, LUNA

pytestmark = pytest.mark.usefixtures("checked")


@pytest.mark.parametrize("chain", [glm_chain, deepseek_chain, protected_correction])
def test_an_acceptance_chain(codex, chain):
    codex.start_broker()
    chain(codex)
    assert codex.desktop.close() == 0


def test_the_broker_needs_no_recorder_around_it(codex):
    codex.start([sys.executable, "-m", "bridgespec_broker", "--allow", "gpt-5.6-luna:high", "--", *ENGINE])
    glm_chain(codex)


def test_stop_ends_the_turn_and_keeps_the_session(codex):
    codex.start_broker()
    parent = codex.open_parent(DEEPSEEK)
    parent.prompt("Delegate.")
    child = delegate(codex, parent, "Remember the token FERN-19")
    assert parent.uses("openai_child_control", action="stop", thread_id=child.id)["state"] == "interrupted"
    child.wait_until_cut_off()
    call = parent.calls("openai_child", **LUNA, thread_id=child.id, message="Which token?", wait_ms=LONG_WAIT)
    child.says(recall(child))
    assert parent.result(call)["final_text"] == "FERN-19"


@pytest.mark.parametrize("method", ["turn/interrupt", "thread/archive", "thread/delete"])
def test_stopping_a_parent_stops_its_child_and_no_other(codex, method):
    desktop = codex.start_broker()
    parent, bystander = codex.open_parent(GLM), codex.open_parent(DEEPSEEK)
    turn = parent.prompt("Delegate.")
    bystander.prompt("Delegate too.")
    child, other = delegate(codex, parent), delegate(codex, bystander)
    desktop.request(method, threadId=parent.id, **({"turnId": turn} if method == "turn/interrupt" else {}))
    child.wait_until_cut_off()
    assert other.uses("openai_parent", message="Still here.")["delivered"] is True


@pytest.mark.parametrize("kill", [False, True], ids=["quit", "killed"])
def test_a_restart_loses_the_open_question_and_keeps_the_session(codex, kill):
    codex.start_broker()
    parent = codex.open_parent(DEEPSEEK)
    parent.prompt("Delegate.")
    child = delegate(codex, parent, "Remember the token MOSS-7")
    parent.finishes()
    question = child.calls("openai_parent", message="Red or green?", request_reply=True)
    parent.finishes("I will ask the user.")

    codex.restart(kill=kill).request("thread/resume", threadId=parent.id, **DEEPSEEK)
    parent.prompt("Carry on.")
    status = parent.uses("openai_child_control", action="status", thread_id=child.id)
    assert (status["state"], status["pending_reply_ids"]) == ("interrupted", [])
    follow_up = {**LUNA, "thread_id": child.id, "message": "Which token?", "wait_ms": LONG_WAIT}
    assert parent.uses("openai_child", **follow_up, reply_to=question)["error"] == "OPENAI_CHILD_REPLY_NOT_PENDING"
    call = parent.calls("openai_child", **follow_up)
    child.says(recall(child))
    assert parent.result(call)["final_text"] == "MOSS-7"


def test_a_parent_whose_provider_comes_from_the_config(codex):
    codex.configure(**DEEPSEEK)
    codex.start_broker()
    parent = codex.open_parent({})
    parent.prompt("Delegate.")
    assert parent.request().body["model"] == "deepseek-flash"
    assert {"openai_child", "openai_child_control"} <= {tool.get("name") for tool in parent.request().body["tools"]}
    assert delegate(codex, parent).request().body["model"] == "gpt-5.6-luna"


def test_a_parent_whose_provider_is_defined_in_its_request(codex):
    codex.start_broker("--parent-provider", "my_*")
    provider = {"name": "mine", "base_url": f"{codex.models.url}/strict", "wire_api": "responses"}
    parent = codex.open_parent({**GLM, "modelProvider": "my_glm"}, config={"model_providers.my_glm": provider})
    parent.prompt("Delegate.")
    child = delegate(codex, parent)
    parent.finishes()
    codex.desktop.request("thread/unsubscribe", threadId=parent.id)
    child.says("Counted.")
    assert parent.events()[-1]["final_text"] == "Counted."


def test_an_openai_thread_is_offered_no_tool(codex):
    codex.start_broker()
    native = codex.open_parent({})
    native.prompt("Hello.")
    assert "openai_child" not in json.dumps(native.request().body)


@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
def test_a_child_is_confined_as_its_parent_is(codex, sandbox):
    desktop = codex.start_broker()
    parent = codex.open_parent(sandbox=sandbox)
    parent.prompt("Delegate.")
    child = delegate(codex, parent)
    confined = [desktop.request("thread/resume", threadId=agent.id)["sandbox"] for agent in (parent, child)]
    assert confined[0] == confined[1]


def test_a_child_of_an_untrusted_parent_gets_no_approval(codex):
    desktop = codex.start_broker()
    parent = codex.open_parent(approvalPolicy="untrusted")
    parent.prompt("Delegate.")
    child = delegate(codex, parent)
    parent.finishes()
    child.calls("exec_command", cmd="touch made.txt", login=False)
    assert parent.events()[-1]["event"] == "needs_attention"
    child.request()
    assert not (codex.workspace / "made.txt").exists()
    assert not [frame for frame in desktop.frames if "requestApproval" in frame.get("method", "")]


def test_a_failing_provider_fails_the_child(codex):
    codex.start_broker()
    parent = codex.open_parent()
    parent.prompt("Delegate.")
    call = parent.calls("openai_child", **LUNA, message="Count.", wait_ms=LONG_WAIT)
    codex.new_agent().request().reject("No such model.")
    assert (parent.result(call)["state"], parent.result(call)["final_text"]) == ("failed", None)


def test_the_python_sdk_is_a_client(codex, monkeypatch):
    # The SDK hands its whole environment to the engine.
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    command = tuple(codex.broker_command())
    with Sdk(CodexConfig(launch_args_override=command, env=codex.env, cwd=str(codex.workspace))) as sdk:
        thread = sdk.thread_start(model=GLM["model"], model_provider=GLM["modelProvider"])
        turn = thread.turn("Ask Luna.")
        parent = codex.agent(thread.id)
        call = parent.calls("openai_child", **LUNA, message="What is six times seven?", wait_ms=LONG_WAIT)
        codex.new_agent().says("42")
        parent.says(f"Luna says {parent.result(call)['final_text']}.")
        assert turn.run().final_response == "Luna says 42."
        assert [listed.id for listed in sdk.thread_list(model_providers=[]).data] == [thread.id]
