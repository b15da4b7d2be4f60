"""The lineage profile on the real engine: a spawn, a fork and its own child, a restart and a follow-up."""

from tests.codex.rig import BRIDGESPEC, GLM


def seen(agent):
    return "\n".join(agent.request().texts)


def test_spawn_fork_and_follow_up(codex):
    # The parent's own model needs no permit.
    codex.start_broker("--profile", "lineage", allow="gpt-5.6-luna:low")
    parent = codex.open_parent()
    parent.prompt("What did we settle?")
    parent.finishes("We agreed on a lossless syntax tree.")
    parent.prompt("The deploy key is in the blue folder.")

    call = parent.calls("subagent", description="count", prompt="Count the open files.")
    spawned = codex.new_agent()
    assert spawned.request().body["model"] == GLM["model"]
    assert "subagent:delegation" in seen(spawned) and "syntax tree" not in seen(spawned)
    spawned.says("Twelve.")
    assert parent.result(call)["final_text"] == "Twelve."

    call = parent.calls("subagent_fork", description="compare", prompt="Try the other way round.")
    fork = codex.new_agent()
    assert "syntax tree" in seen(fork) and "deploy key" not in seen(fork)
    inner = fork.calls("subagent", description="deeper", prompt="Look at the subfolder.")
    codex.new_agent().says("It is empty.")
    assert fork.result(inner)["final_text"] == "It is empty."
    fork.says("The other way is better.")
    assert parent.result(call)["subagent_id"] == fork.id
    parent.finishes()

    codex.restart()
    header = {"id": fork.id, "parentSession": parent.id, "origin": "subagent", "delegationDepth": 1, "seedLength": 1}
    assert codex.desktop.request("lineage/header/read", threadId=fork.id) == {
        "header": header,
        "activation": "inactive",
    }
    codex.desktop.request("thread/resume", threadId=parent.id, excludeTurns=True, **GLM)
    parent.prompt("Ask it why.")
    assert parent.uses("send_message", subagent_id=fork.id, message="Say why it is better.")["status"] == "running"
    parent.finishes()
    assert "other way is better" in seen(fork)
    fork.says("It is shorter.")
    assert parent.events()[-1]["final_text"] == "It is shorter."
    parent.finishes()

    checked = codex.run(*BRIDGESPEC, "check", "--strict", str(codex.recording))
    assert checked.returncode == 0, checked.stdout
