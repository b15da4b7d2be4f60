"""The tasks profile on the real engine: the review task from its creation to its acceptance."""

import subprocess

from tests.codex.models import message, reasoning
from tests.codex.rig import BRIDGESPEC, DEEPSEEK

THOUGHT = "The parser may well drop its last token."
REVIEW = {"title": "Review", "instruction": "Review the parser for faults.", "operationId": "review-1"}


def card(codex, parent):
    return codex.desktop.request("tasks/cards/list", threadId=parent.id)["cards"][0]


def seen(agent):
    return "\n".join(agent.request().texts)


def test_a_review_task_from_creation_to_acceptance(codex):
    git = ["git", "-C", str(codex.workspace), "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message=First"], check=True)
    desktop = codex.start_broker("--profile", "tasks", allow="gpt-5.6-luna:low")
    parent = codex.open_parent(DEEPSEEK)
    parent.prompt("What did we settle?")
    parent.finishes("We agreed on a lossless syntax tree.")
    parent.prompt("The deploy key is in the blue folder.")
    assert parent.uses("conductor_capabilities")["durableState"]["available"]

    made = parent.uses("conductor_create", **REVIEW)
    task, named = codex.agent(made["sessionId"]), {"taskId": made["taskId"]}
    assert task.request().body["model"] == DEEPSEEK["model"]
    assert "lossless syntax tree" in seen(task) and "deploy key" not in seen(task)
    assert parent.uses("conductor_create", **REVIEW | {"title": "Audit"})["error"] == "OPERATION_CONFLICT"
    assert parent.uses("conductor_send", **named, text="Then list the tests.", mode="queue")["delivery"] == "pending"
    assert parent.uses("conductor_send", **named, text="Mind the error paths.")["delivery"] == "accepted"
    task.request().answer()  # the steer is read at the turn's next step
    assert "error paths" in seen(task) and "list the tests" not in seen(task)
    parent.finishes()
    asked = sum(request.thread == parent.id for request in codex.models.requests)

    task.request().answer(reasoning(THOUGHT), message("Two faults are in the parser."))
    task.turn_end()
    assert "list the tests" in seen(task)
    task.finishes("Three tests are missing.")
    returned = card(codex, parent)
    assert returned["completion"]["preview"] == "Two faults are in the parser."
    assert not returned["acceptance"]["accepted"]
    assert sum(request.thread == parent.id for request in codex.models.requests) == asked
    listed = desktop.request("thread/list", modelProviders=[])["data"]
    assert [row["name"] for row in listed if row["id"] == task.id] == ["Review"]

    desktop = codex.restart(kill=True)
    assert card(codex, parent) == returned
    desktop.request("thread/resume", threadId=parent.id, excludeTurns=True, **DEEPSEEK)
    parent.prompt("Go on.")
    again = parent.uses("conductor_create", **REVIEW)
    assert (again["taskId"], again["replayed"]) == (made["taskId"], True)
    history = parent.uses("conductor_read", **named, view="history")["history"]
    assert [entry["kind"] for entry in history] == ["user", "user", "assistant", "user", "assistant"]
    assert history[0]["text"] == REVIEW["instruction"]

    parent.uses("conductor_send", **named, text="Now review the lexer.")
    task.request()
    forked = parent.uses(
        "conductor_fork", sourceTaskId=made["taskId"], instruction="Mend them.", gitStrategy="current_head"
    )
    fork = codex.agent(forked["sessionId"])
    assert "Three tests" in seen(fork) and "review the lexer" not in seen(fork)
    assert forked["workspacePath"] in seen(fork)
    assert parent.uses("conductor_stop", taskId=forked["taskId"])["turnOutcome"] == "interrupted"
    assert "AUTHORIZATION_DENIED" in parent.uses("conductor_create", title="Dear", model="gpt-6-astra")["error"]

    parent.uses("conductor_watch", action="start", **named)
    parent.finishes()
    task.finishes("The lexer is sound.")
    assert [event["event"] for event in parent.events()] == ["task_report"]
    assert parent.uses("conductor_wait", targets=[named])["targets"][0]["lastTurn"] == "completed"
    assert parent.uses("conductor_send", **named, text="And the printer.")["error"] == "REPORT_TRIGGERED"
    parent.finishes()

    desktop.request("tasks/acceptance/record", threadId=parent.id, **named, verdict="pass", by="user")
    parent.prompt("Let it go.")
    parent.uses("conductor_access", action="release", **named)
    released = card(codex, parent)
    assert (released["sessionId"], "completion" in released, released["acceptance"]["accepted"]) == (
        task.id,
        False,
        True,
    )
    assert desktop.request("tasks/cards/list", threadId=task.id)["origin"]["sessionId"] == parent.id

    desktop.close()
    stored = b"".join(path.read_bytes() for path in (codex.home / "bridgespec-broker").iterdir())
    assert not any(words in stored for words in (b"for faults", b"list the tests", b"Two faults", b"lossless"))
    verdict = codex.run(*BRIDGESPEC, "check", "--strict", "--profile", "tasks", str(codex.recording))
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr
