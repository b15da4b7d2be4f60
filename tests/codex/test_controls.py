"""The controls on the real engine, with the recording judged by the profile's rules."""

import json

import bridgespec_spec as spec
from tests.codex.rig import BRIDGESPEC, LUNA


def test_a_desktop_drives_a_thread_by_its_controls(codex):
    desktop = codex.start_broker("--profile", "controls")
    parent = codex.open_parent(approvalPolicy="untrusted")

    def control(name, **params):
        return desktop.request(f"controls/{name}", threadId=parent.id, **params)["data"]

    def refusal(name, **params):
        return desktop.refusal(f"controls/{name}", **{"threadId": parent.id, **params})["data"]["code"]

    listed = [model["id"] for model in desktop.request("controls/models/list")["data"]]
    assert listed == [row["model"] for row in desktop.request("model/list")["data"]]
    unused = control("usage/read")
    assert (unused["quota"], unused["windows"], unused.get("context")) == ("unknown", [], None)

    # The running turn stays on its model, though the engine reports the new one at once.
    parent.prompt("Make the file.")
    assert refusal("settings/update", model="no-such-model") == "INVALID_INPUT"
    settings = control("settings/update", model="gpt-6-sol", reasoningEffort="high")
    assert (settings["current"]["model"], settings["next"]["model"]) == ("glm-5.3-flash", "gpt-6-sol")
    assert settings["notApplied"] == []
    assert control("settings/update", reasoningEffort=None)["notApplied"] == ["reasoningEffort"]
    assert refusal("compaction/start", idempotencyKey="one") == "TURN_MISMATCH"

    # The engine would carry out a decision that it did not offer.
    parent.calls("exec_command", cmd="touch made.txt", login=False)
    request = desktop.next("item/commandExecution/requestApproval")
    [approval] = control("approvals/list")
    accept = approval["choices"][request["params"]["availableDecisions"].index("accept")]["id"]
    assert refusal("approvals/resolve", approvalId=approval["id"], choiceId="decline") == "INVALID_APPROVAL_CHOICE"
    assert not (codex.workspace / "made.txt").exists()
    assert control("approvals/resolve", approvalId=approval["id"], choiceId=accept) == []
    assert refusal("approvals/resolve", approvalId=approval["id"], choiceId=accept) == "APPROVAL_NOT_FOUND"
    assert parent.request().body["model"] == "glm-5.3-flash"
    assert (codex.workspace / "made.txt").exists()

    child = parent.uses("openai_child", **LUNA, message="Wait for more.", wait_ms=0)["thread_id"]
    assert refusal("settings/update", threadId=child, model="gpt-6-sol") == "THREAD_NOT_FOUND"
    parent.finishes()
    assert control("usage/read")["context"]["usedTokens"] == 120

    # Accepted is not done: the first attempt's model request fails, and the second's is answered.
    assert control("compaction/start", idempotencyKey="one")["resolution"] == "pending"
    parent.request().reject("The summary cannot be written.")
    parent.turn_end()
    assert control("compaction/read")["resolution"] == "failed"
    control("compaction/start", idempotencyKey="two")
    parent.request()
    assert control("compaction/read")["resolution"] == "pending"
    parent.finishes("A summary.")
    assert control("compaction/start", idempotencyKey="two")["resolution"] == "succeeded"

    assert control("settings/update", permissionProfileId=":read-only", approvalPolicy="never")["notApplied"] == []
    parent.prompt("Go on.")
    assert parent.request().body["model"] == control("settings/read")["current"]["model"] == "gpt-6-sol"
    desktop.close()

    report = codex.folder / "report.json"
    verdict = codex.run(*BRIDGESPEC, "check", "--strict", "--profile", "controls", "--json", report, codex.recording)
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr
    passed = {rule["id"] for rule in json.loads(report.read_bytes())["rules"] if rule["verdict"] == "pass"}
    unexercised = {rule.id for rule in spec.rules().values() if rule.profile == "controls"} - passed
    # This run has no unreadable catalog, no questions and no freeze.
    assert unexercised == {"CTRL-5", "CTRL-14", "CTRL-19", "CTRL-20"}
