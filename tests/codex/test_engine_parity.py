"""What a bridge can rely on from the engine. Every test runs on the real engine and on the simulated one."""

import pytest

from tests.codex.desktop import thread_of
from tests.codex.engines import Real, Simulated
from tests.codex.rig import GLM

UNKNOWN = "00000000-0000-7000-8000-000000000000"
TOOL = {"type": "function", "name": "ask", "description": "Asks.", "inputSchema": {"type": "object"}}
EVENT = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "An event."}]}]
TASK = {"name": "openai_parent", "output": "A task."}
#: Their number and place vary from run to run.
ASIDES = ("warning", "thread/tokenUsage/updated", "thread/readState/changed")
HIGH = {"config": {"model_reasoning_effort": "high"}}


@pytest.fixture(params=["real", "simulated"])
def engine(request):
    return Real(request.getfixturevalue("codex")) if request.param == "real" else Simulated()


def text(words):
    return [{"type": "text", "text": words}]


def start(engine, **params):
    params = {"model": "gpt-5.6-luna", "cwd": engine.cwd, "dynamicTools": [TOOL], **params}
    return engine.client.request("thread/start", **params)["thread"]["id"]


def begin(engine, thread, **params):
    turn = engine.client.request("turn/start", threadId=thread, **{"input": text("Go."), **params})["turn"]["id"]
    engine.client.next("turn/started", thread)
    engine.is_thinking(thread)
    return turn


def end(engine, thread):
    return engine.client.next("turn/completed", thread)["params"]["turn"]


def used(engine, **params):
    """A thread with one finished turn."""
    thread = start(engine, **params)
    begin(engine, thread)
    engine.says(thread, "Done.")
    end(engine, thread)
    return thread


def read(engine, thread, **params):
    return engine.client.request("thread/read", threadId=thread, **params)["thread"]


def story(engine, thread, since=0):
    """The thread's frames and every response, in order, each in a word or two."""
    told = []
    for frame in engine.client.frames[since:]:
        params = frame.get("params", {})
        if "method" not in frame:
            told.append("response")
        elif thread_of(frame) == thread and frame["method"] not in ASIDES:
            told.append(
                f"{frame['method']} {(params.get('item') or params.get('status') or {}).get('type', '')}".strip()
            )
    return told


def test_a_turn_from_start_to_end(engine):
    since = len(engine.client.frames)
    thread = start(engine)
    engine.client.next("thread/started", thread)
    turn = begin(engine, thread)
    final = engine.says(thread, "Done.")
    ended = end(engine, thread)
    assert (ended["id"], ended["status"], ended["itemsView"]) == (turn, "completed", "summary")
    assert [(item["id"], item["text"], item["phase"]) for item in ended["items"]] == [(final, "Done.", "final_answer")]
    assert story(engine, thread, since) == [
        *("response", "thread/started", "response", "thread/status/changed active", "turn/started"),
        *("item/started userMessage", "item/completed userMessage"),
        *("item/started agentMessage", "item/agentMessage/delta", "item/completed agentMessage"),
        *("thread/status/changed idle", "turn/completed"),
    ]


def test_raw_reasoning_reaches_the_client(engine):
    begin(engine, thread := start(engine))
    engine.says(thread, "Done.", thinking="Hmm.")
    assert engine.client.next("item/reasoning/textDelta", thread)["params"]["delta"] == "Hmm."


@pytest.mark.parametrize(
    ("asked", "kind"),
    [
        ({"sandbox": "read-only"}, {"type": "readOnly", "networkAccess": False}),
        ({"permissions": ":danger-full-access"}, {"type": "dangerFullAccess"}),
        (
            {"sandbox": "workspace-write", "config": {"sandbox_workspace_write.network_access": True}},
            {"type": "workspaceWrite", "networkAccess": True, "writableRoots": []},
        ),
    ],
)
def test_settings_are_echoed_unchecked(engine, asked, kind):
    config = {"model_reasoning_effort": "bogus", **asked.get("config", {})}
    params = {**asked, "model": "no-such-model", "approvalPolicy": "untrusted", "cwd": engine.cwd, "config": config}
    opened = engine.client.request("thread/start", **params)
    assert (opened["model"], opened["modelProvider"], opened["reasoningEffort"]) == ("no-such-model", "openai", "bogus")
    assert (opened["approvalPolicy"], opened["thread"]["sessionId"]) == ("untrusted", opened["thread"]["id"])
    assert kind.items() <= opened["sandbox"].items()
    assert (opened["activePermissionProfile"] or {}).get("id") == asked.get("permissions")


def test_refusals_and_their_words(engine):
    fresh, idle, busy = start(engine), used(engine), start(engine)
    turn = begin(engine, busy)
    expected = [
        ("initialize", {"clientInfo": {"name": "again", "version": "1"}}, "Already initialized"),
        ("no/such", {}, "Invalid request: unknown variant `no/such`"),
        ("thread/read", {}, "Invalid request: missing field `threadId`"),
        ("thread/read", {"threadId": UNKNOWN}, f"thread not loaded: {UNKNOWN}"),
        ("thread/read", {"threadId": "junk"}, "invalid thread id:"),
        ("thread/resume", {"threadId": UNKNOWN}, f"no rollout found for thread id {UNKNOWN}"),
        ("thread/resume", {"threadId": fresh}, f"no rollout found for thread id {fresh}"),
        ("thread/start", {"dynamicTools": [TOOL, TOOL]}, "duplicate dynamic tool name: ask"),
        ("thread/start", {"dynamicTools": [{**TOOL, "name": "a b"}]}, "dynamic tool name must match"),
        ("thread/start", {"sandbox": "read-only", "permissions": ":read-only"}, "`permissions` cannot be combined"),
        ("thread/inject_items", {"threadId": UNKNOWN, "items": EVENT}, f"thread not found: {UNKNOWN}"),
        ("thread/inject_items", {"threadId": idle, "items": []}, "items must not be empty"),
        ("thread/inject_items", {"threadId": idle, "items": [{}]}, "items[0] is not a valid response item:"),
        ("turn/start", {"threadId": UNKNOWN, "input": []}, f"thread not found: {UNKNOWN}"),
        ("turn/start", {"threadId": idle, "input": text("Go."), "toolOutput": TASK}, "`toolOutput` cannot be combined"),
        ("turn/start", {"threadId": idle, "input": [], "toolOutput": {**TASK, "name": ""}}, "`toolOutput.name` must"),
        ("turn/interrupt", {"threadId": idle, "turnId": UNKNOWN}, "no active turn to interrupt"),
        ("turn/interrupt", {"threadId": busy, "turnId": "x"}, f"expected active turn id x but found {turn}"),
        ("turn/steer", {"threadId": idle, "expectedTurnId": "x", "input": text("Go.")}, "no active turn to steer"),
        ("turn/steer", {"threadId": busy, "expectedTurnId": "x", "input": text("Go.")}, "expected active turn id `x`"),
        ("turn/steer", {"threadId": busy, "expectedTurnId": turn, "input": []}, "input must not be empty"),
    ]
    answers = [engine.client.exchange(method, **params).get("error", {}) for method, params, _ in expected]
    assert [
        (got.get("code"), got.get("message", "")[: len(row[2])]) for got, row in zip(answers, expected, strict=True)
    ] == [(-32600, words) for _, _, words in expected]


def test_an_injection_starts_no_turn_and_a_wake_does(engine):
    thread = used(engine)
    since = len(engine.client.frames)
    assert engine.client.request("thread/inject_items", threadId=thread, items=EVENT) == {}
    assert read(engine, thread)["status"] == {"type": "idle"}
    begin(engine, thread, input=[])
    assert story(engine, thread, since) == [*["response"] * 3, "thread/status/changed active", "turn/started"]
    busy = engine.client.refusal("turn/start", threadId=thread, input=[])
    assert busy == {"code": -32603, "message": "failed to submit turn input: EmptyInput"}


def test_a_tool_output_starts_a_turn_or_joins_the_running_one(engine):
    thread = start(engine)
    turn = begin(engine, thread, input=[], toolOutput=TASK)
    item = engine.client.next("item/completed", thread)["params"]["item"]
    assert (item["type"], item["output"]) == ("functionCallOutput", "A task.")
    assert engine.client.request("turn/start", threadId=thread, input=[], toolOutput=TASK)["turn"]["id"] == turn
    assert engine.client.request("thread/list")["data"] == []


@pytest.mark.parametrize(
    ("reply", "status", "shown"),
    [
        ({"result": {"success": True, "contentItems": [{"type": "inputText", "text": "Yes."}]}}, "completed", "Yes."),
        ({"result": {"success": False, "contentItems": [{"type": "inputText", "text": "No."}]}}, "failed", "No."),
        ({"error": {"code": -32000, "message": "Hidden."}}, "failed", "dynamic tool request failed"),
        ({"result": {}}, "failed", "dynamic tool response was invalid"),
    ],
)
def test_a_tool_call_and_its_answer(engine, reply, status, shown):
    turn = begin(engine, thread := start(engine))
    engine.client.next("item/completed", thread)
    call = engine.calls(thread, "ask", {"unchecked": 1})
    asked = engine.client.next("item/tool/call", thread)
    place = {"threadId": thread, "turnId": turn, "callId": call, "namespace": None}
    assert (asked["id"], asked["params"]) == (0, {**place, "tool": "ask", "arguments": {"unchecked": 1}})
    engine.client.write({"id": 0, **reply})
    item = engine.client.next("item/completed", thread)["params"]["item"]
    assert (item["id"], item["status"], [part["text"] for part in item["contentItems"]]) == (call, status, [shown])


def test_an_interrupt_fails_the_open_call_before_it_is_answered(engine):
    turn = begin(engine, thread := start(engine))
    engine.calls(thread, "ask", {})
    engine.client.next("item/tool/call", thread)
    since = len(engine.client.frames)
    engine.client.request("turn/interrupt", threadId=thread, turnId=turn)
    assert (ended := end(engine, thread))["status"] == "interrupted"
    assert ended["items"] == []
    told = story(engine, thread, since)
    assert told == ["item/completed dynamicToolCall", "response", "thread/status/changed idle", "turn/completed"]
    assert engine.client.refusal("turn/interrupt", threadId=thread, turnId=turn)["message"].startswith("no active turn")


def test_a_failed_turn_leaves_a_thread_that_takes_the_next(engine):
    begin(engine, thread := start(engine))
    engine.fails(thread)
    assert end(engine, thread)["status"] == "failed"
    assert {"thread/status/changed systemError", "error"} <= set(story(engine, thread)[:-1])
    assert read(engine, thread)["status"] == {"type": "systemError"}
    begin(engine, thread)


def test_an_unsubscribed_thread_s_call_is_withheld_until_it_is_resumed(engine):
    begin(engine, thread := start(engine))
    statuses = [
        engine.client.request("thread/unsubscribe", threadId=one)["status"] for one in (thread, thread, UNKNOWN)
    ]
    assert statuses == ["unsubscribed", "notSubscribed", "notLoaded"]
    call = engine.calls(thread, "ask", {})
    assert read(engine, thread)["status"]["type"] == "active"
    assert "item/tool/call" not in story(engine, thread)
    engine.client.request("thread/resume", threadId=thread)
    assert engine.client.next("item/tool/call", thread)["params"]["callId"] == call


def test_an_unloaded_thread_takes_nothing_until_it_is_resumed(engine):
    thread = used(engine)
    engine.client.request("thread/unsubscribe", threadId=thread)
    engine.unloads(thread)
    while engine.client.next("thread/status/changed", thread)["params"]["status"]["type"] != "notLoaded":
        pass
    refused = engine.client.refusal("thread/inject_items", threadId=thread, items=EVENT)
    assert refused["message"] == f"thread not found: {thread}"
    engine.client.request("thread/resume", threadId=thread)
    assert engine.client.request("thread/inject_items", threadId=thread, items=EVENT) == {}


@pytest.mark.parametrize(
    ("method", "news"), [("thread/archive", "thread/archived"), ("thread/delete", "thread/deleted")]
)
def test_archiving_or_deleting_interrupts_and_unloads(engine, method, news):
    begin(engine, thread := used(engine))
    assert engine.client.request(method, threadId=thread) == {}
    engine.client.next(news, thread)
    assert end(engine, thread)["status"] == "interrupted"
    refused = engine.client.refusal("thread/resume", threadId=thread)["message"]
    assert refused.startswith(f"session {thread} is archived." if method == "thread/archive" else "no rollout found")


def test_compaction_is_a_turn_that_takes_injections_and_no_wake(engine):
    thread = used(engine, **GLM)
    engine.client.request("thread/compact/start", threadId=thread)
    engine.client.next("turn/started", thread)
    engine.is_thinking(thread)
    assert engine.client.request("thread/inject_items", threadId=thread, items=EVENT) == {}
    assert engine.client.refusal("turn/start", threadId=thread, input=[]) == {
        "code": -32603,
        "message": "failed to submit turn input: ActiveTurnNotSteerable { turn_kind: Compact }",
    }
    engine.says(thread, "A summary.")
    assert end(engine, thread)["status"] == "completed"
    assert story(engine, thread)[-3:] == [
        "item/completed contextCompaction",
        "thread/status/changed idle",
        "turn/completed",
    ]


@pytest.mark.parametrize(("mode", "stable"), [("legacy", False), ("paginated", True)])
def test_what_a_kill_leaves(engine, mode, stable):
    thread = start(engine, historyMode=mode, threadSource="test.source", sandbox="read-only", **HIGH)
    begin(engine, thread)
    final = engine.says(thread, "Done.")
    end(engine, thread)
    begin(engine, thread)
    engine.restart()
    stored = read(engine, thread, includeTurns=True)
    assert (stored["status"]["type"], stored["model"], stored["reasoningEffort"]) == (
        "notLoaded",
        "gpt-5.6-luna",
        "high",
    )
    assert [turn["status"] for turn in stored["turns"]] == ["completed", "interrupted"]
    assert stored["turns"][0]["items"][-1]["id"] == (final if stable else "item-2")
    listed = engine.client.request("thread/list")
    assert ([row["threadSource"] for row in listed["data"]], [*listed["readStates"]]) == ([None], [thread])
    resumed = engine.client.request("thread/resume", threadId=thread)
    assert (resumed["reasoningEffort"], resumed["thread"]["sessionId"]) == ("high", thread)
    assert resumed["sandbox"]["type"] == "readOnly"
    begin(engine, thread)
    engine.calls(thread, "ask", {})
    assert engine.client.next("item/tool/call", thread)["id"] == 0


def test_a_list_holds_used_threads_of_the_default_provider(engine):
    native, foreign = used(engine), used(engine, **GLM)
    unused, ephemeral = start(engine), used(engine, ephemeral=True)
    assert [row["id"] for row in engine.client.request("thread/list")["data"]] == [native]
    assert {row["id"] for row in engine.client.request("thread/list", modelProviders=[])["data"]} == {native, foreign}
    assert set(engine.client.request("thread/loaded/list")["data"]) == {native, foreign, unused, ephemeral}


def test_turns_are_listed_newest_first(engine):
    thread = used(engine)
    turn = begin(engine, thread)
    final = engine.says(thread, "Again.")
    end(engine, thread)
    page = engine.client.request("thread/turns/list", threadId=thread, limit=1, itemsView="full")
    assert [(row["id"], row["items"][-1]["id"]) for row in page["data"]] == [(turn, final)]
    assert page["nextCursor"]


def test_a_fork_keeps_turns_and_tools_and_loses_the_effort(engine):
    source = used(engine, threadSource="test.source", **HIGH)
    forked = engine.client.request("thread/fork", threadId=source)
    fork = forked["thread"]
    assert (fork["forkedFromId"], fork["sessionId"], fork["threadSource"]) == (source, fork["id"], None)
    assert (forked["reasoningEffort"], len(fork["turns"])) == (None, 1)
    begin(engine, fork["id"])
    engine.calls(fork["id"], "ask", {})
    engine.client.next("item/tool/call", fork["id"])


def test_an_override_persists_and_is_read_back_during_the_old_turn(engine):
    thread = start(engine, **HIGH)
    begin(engine, thread, effort="low")
    assert engine.client.next("thread/settings/updated", thread)["params"]["threadSettings"]["effort"] == "low"
    assert engine.client.request("thread/settings/update", threadId=thread, model="gpt-6-sol") == {}
    assert engine.client.next("thread/settings/updated", thread)["params"]["threadSettings"]["model"] == "gpt-6-sol"
    assert (read(engine, thread)["model"], read(engine, thread)["reasoningEffort"]) == ("gpt-6-sol", "low")


def test_the_catalog_and_the_unknown_quota(engine):
    rows = {row["id"]: row for row in engine.client.request("model/list")["data"]}
    efforts = [effort["reasoningEffort"] for effort in rows["gpt-5.6-luna"]["supportedReasoningEfforts"]]
    assert (len(rows), efforts) == (11, ["low", "medium", "high", "xhigh", "max"])
    assert engine.client.request("model/list", limit=1)["nextCursor"] == "1"
    assert engine.client.refusal("account/rateLimits/read")["code"] == -32600
