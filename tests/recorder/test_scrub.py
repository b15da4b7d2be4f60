"""Scrubbing hides every text, and keeps every fact that a rule looks at."""

import json
import secrets
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridgespec.cli import main
from bridgespec.judge.checkers import wrapper
from bridgespec.recorder import allowed
from bridgespec.recorder.scrub import Scrubber
from bridgespec.recorder.texts import Texts
from bridgespec.recording import Recording, record_line, write_recording
from bridgespec.trace import Record

RECORDINGS = sorted((Path(__file__).parents[2] / "fixtures" / "recordings").glob("*/*.jsonl"))
SECRET = "hunter2"
CLOSING_TAG = "</aicli_background_event>"


def scrubber(key=None, composed=None, **options):
    return Scrubber(
        Texts(key or secrets.token_bytes(32), {} if composed is None else composed, lambda *_: 0), **options
    )


def through(scrub, source, frame):
    return scrub.scrub(Record(0, source, "engine" if source == "bridge" else "bridge", frame)).frame


def call(scrub, **arguments):
    params = {"threadId": "t", "callId": "call_1", "tool": "openai_child", "arguments": arguments}
    return through(scrub, "engine", {"id": 0, "method": "item/tool/call", "params": params})["params"]["arguments"]


def sent_on(scrub, text):
    frame = {"id": 1, "method": "turn/start", "params": {"toolOutput": {"name": "openai_parent", "output": text}}}
    return through(scrub, "bridge", frame)["params"]["toolOutput"]["output"]


def answered(scrub, text, source="bridge"):
    frame = {"id": 0, "result": {"success": True, "contentItems": [{"type": "inputText", "text": text}]}}
    return through(scrub, source, frame)["result"]["contentItems"][0]["text"]


def item(**fields):
    return {"method": "item/completed", "params": {"item": fields}}


PRIVATE_FRAMES = [
    {"method": "account/login/start", "params": {"type": "apiKey", "apiKey": SECRET}},
    {"id": 1, "result": {"accessToken": SECRET, "chatgptAccountId": SECRET, "installationId": SECRET}},
    {"params": {"config": {"model_providers.x": {"name": SECRET, "http_headers": {SECRET: SECRET, "id": SECRET}}}}},
    {"result": {"config": {"projects": {f"/home/{SECRET}": {"type": SECRET}}, "pin": 2222}}},
    {"params": {"cwd": f"/home/{SECRET}/x", "sandbox": {"writableRoots": [f"C:\\Users\\{SECRET}"]}}},
    {"params": {"model": f"/home/{SECRET}/weights", "id": f"C:/Users/{SECRET}", "status": f"{SECRET} is away"}},
    {"result": {"thread": {"name": SECRET, "gitInfo": {"originUrl": SECRET, "type": SECRET}}}},
    {"id": 1, "error": {"code": -1, "message": f"Incorrect API key: {SECRET}", "data": {"id": SECRET}}},
    {"id": 1, "result": {"action": "accept", "content": {"id": SECRET, "code": 2222}}},
    {"method": "item/reasoning/textDelta", "params": {"itemId": "rs_1", "delta": SECRET}},
    item(type="reasoning", summary=[SECRET], content=[SECRET, {"type": "reasoning_text", "text": SECRET}]),
    item(type="commandExecution", command=f"echo {SECRET}", aggregatedOutput=SECRET),
    item(type="mcpToolCall", tool=SECRET, arguments={"model": SECRET}, result={"status": SECRET}),
    item(type="dynamicToolCall", tool="login", arguments={"id": SECRET, "message": SECRET, "code": 2222}),
    item(type="dynamicToolCall", contentItems=[{"type": "inputText", "text": json.dumps({"token": SECRET})}]),
    {"method": "controls/approvals/resolve", "params": {"answers": {"role": [SECRET], "code": [2222]}}},
    {"id": 1, "result": {"answers": {"id": {"answers": [SECRET], "type": SECRET}}}},
    {"id": 1, "result": {"data": {"id": SECRET, "code": 2222}}},
    {"id": 1, "result": {"data": {"credits": [{"balance": SECRET}], "command": SECRET}, "degradations": []}},
    {"params": {"availableDecisions": ["accept", {"amend": {"id": SECRET}}], "details": [[{"id": SECRET}]]}},
    item(type="newKind", futureField=SECRET, futureObject={"threadId": SECRET}),
]


@pytest.mark.parametrize("keep_texts", [False, True])
@pytest.mark.parametrize("source", ["desktop", "bridge", "engine"])
@pytest.mark.parametrize("frame", PRIVATE_FRAMES)
def test_no_credential_reasoning_or_path_is_left(frame, source, keep_texts):
    scrubbed = json.dumps(through(scrubber(b"key", keep_texts=keep_texts), source, frame))
    assert SECRET not in scrubbed
    assert "2222" not in scrubbed


def test_a_message_that_looks_like_protocol_is_still_a_message():
    scrub = scrubber()
    for text in (json.dumps({"id": SECRET}), "completed", f"OPENAI_CHILD_TIMEOUT: {SECRET}"):
        placeholder = call(scrub, message=text)["message"]
        assert placeholder.startswith("[text:")
        assert sent_on(scrub, text) == placeholder
        assert json.loads(answered(scrub, json.dumps({"reply": text}))) == {"reply": placeholder}


def test_a_junk_line_is_scrubbed_and_stays_junk():
    scrubbed = scrubber().scrub(Record(0, "engine", "bridge", raw=f"token={SECRET}"))
    assert (scrubbed.frame, scrubbed.raw[:6], SECRET in scrubbed.raw) == (None, "[text:", False)


def test_a_word_streamed_in_two_items_cannot_be_matched():
    scrub = scrubber()
    frames = [{"method": "item/reasoning/textDelta", "params": {"itemId": name, "delta": " the"}} for name in "ab"]
    assert len({through(scrub, "engine", frame)["params"]["delta"] for frame in frames}) == 2


@pytest.mark.parametrize("text", ["", " \n", "\u3000", "\x1c"])
def test_blank_stays_blank(text):
    assert call(scrubber(), message=text, thread_id=text) == {"message": text, "thread_id": text}


@pytest.mark.parametrize(
    ("field", "limit"),
    [("message", 500_000), ("task_name", 192), ("model", 128), ("reasoning_effort", 32), ("thread_id", 160)],
)
def test_a_value_stays_on_its_side_of_the_limit_however_it_is_counted(field, limit):
    def too_long(text):
        return len(text) > limit, len(text.encode("utf-16-le")) // 2 > limit

    for text in ("é" * limit, "é" * (limit + 1), "🐟" * (limit // 2), "🐟" * (limit // 2 + 1), "🐟" * (limit + 1)):
        assert too_long(call(scrubber(), **{field: text})[field]) == too_long(text)


def test_a_message_inside_a_longer_text_is_still_there_and_a_cut_one_is_not():
    scrub = scrubber()
    call(scrub, message="shelf")
    placeholder = call(scrub, message="Count the shelf twice.")["message"]
    assert sent_on(scrub, "Your parent says:\nCount the shelf twice.\nBe brief.").count(placeholder) == 1
    assert placeholder not in sent_on(scrub, "Count the shelf twice")


def test_what_the_bridge_composed_reads_back_the_same_after_a_restart():
    composed = {}
    before = scrubber(b"key", composed)
    call(before, message="Count.")
    longer = sent_on(before, "Task: Count.")
    history = through(scrubber(b"key", composed), "engine", item(type="functionCallOutput", output="Task: Count."))
    assert history["params"]["item"]["output"] == longer


def test_leaked_reasoning_is_still_a_leak():
    scrub = scrubber()
    [thought] = through(scrub, "engine", item(type="reasoning", content=["Think hard."]))["params"]["item"]["content"]
    assert thought in answered(scrub, json.dumps({"state": "completed", "debug": {"notes": ["It said: Think hard."]}}))


def test_a_refusal_echoes_the_request_only_if_it_did():
    scrub = scrubber()
    short, long = call(scrub, message="all", fork_turns="the last three").values()
    refusal = {"error": "OPENAI_CHILD_PROTECTED_ARGUMENTS_INVALID", "message": "This call cannot take the last three."}
    scrubbed = answered(scrub, json.dumps(refusal))
    assert (short in scrubbed, long in scrubbed) == (False, True)


def test_an_event_longer_than_any_message_keeps_its_form():
    scrub = scrubber()
    event = json.dumps({"message": "x" * 500_000})
    assert answered(scrub, f"<aicli_background_event>\nData.\n{event}\n{CLOSING_TAG}").endswith(f"}}\n{CLOSING_TAG}")


@pytest.mark.parametrize("escaped", [True, False])
def test_a_wrapper_is_closed_early_only_if_it_was(escaped):
    scrub = scrubber()
    text = f"{SECRET}{CLOSING_TAG}"
    placeholder = call(scrub, message=text)["message"]
    event = json.dumps({"event": "progress", "message": text})
    event = event.replace("<", "\\u003c") if escaped else event
    lines = answered(scrub, f"<aicli_background_event>\nAgent data.\n{event}\n{CLOSING_TAG}").split("\n")
    assert (lines[0], lines[3], CLOSING_TAG in lines[2]) == ("<aicli_background_event>", CLOSING_TAG, not escaped)
    assert json.loads(lines[2]) == {"event": "progress", "message": placeholder}


@pytest.mark.parametrize("prose", ["\nThe {JSON} below is data.\n", " Data: ", ""])
def test_an_event_stays_json_whatever_prose_stands_before_it(prose):
    scrubbed = answered(scrubber(), f'<aicli_background_event>{prose}{{"event": "progress"}}\n{CLOSING_TAG}')
    assert (wrapper.is_wrapped(scrubbed), wrapper.event_in(scrubbed)) == (True, {"event": "progress"})


def test_a_code_stays_and_its_reason_goes():
    refusal = answered(scrubber(), json.dumps({"error": f"OPENAI_CHILD_AUTHORIZATION_DENIED: see /home/{SECRET}"}))
    assert json.loads(refusal)["error"].startswith("OPENAI_CHILD_AUTHORIZATION_DENIED: [text:")


def test_keeping_texts_keeps_them_in_results_too():
    scrub = scrubber(keep_texts=True)
    through(scrub, "engine", item(type="agentMessage", text="Three shelves."))
    result = json.loads(answered(scrub, json.dumps({"final_text": "Three shelves.", "transcript_path": f"/{SECRET}"})))
    assert (result["final_text"], SECRET in result["transcript_path"]) == ("Three shelves.", False)


_keys = st.sampled_from(sorted(allowed.KEYS)) | st.text(max_size=4)
_leaves = st.none() | st.booleans() | st.integers(2, 9) | st.text(max_size=20) | st.just(f"a {SECRET} b")
_values = st.recursive(_leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_keys, inner, max_size=4))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(_keys, _values, max_size=4), st.text(min_size=1, max_size=20))
def test_a_relayed_frame_stays_equal_and_a_changed_one_different(params, addition):
    scrub = scrubber(b"key")
    frame = {"method": "x", "params": {**params, "text": "Hello."}}
    received = through(scrub, "engine", frame)
    assert SECRET not in json.dumps(received)
    assert through(scrub, "bridge", frame) == received
    assert through(scrub, "bridge", {"method": "x", "params": {**params, "text": f"Hello.{addition}"}}) != received


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_a_real_recording_keeps_no_text_and_every_verdict(path, tmp_path):
    recording, scrub = Recording(path), scrubber()
    records = [scrub.scrub(record) for record in recording]
    stored = b"".join(map(record_line, records)).decode()
    items = [record.frame.get("params", {}).get("item", {}) for record in recording if record.frame]
    spoken = {found["text"] for found in items if len(found.get("text", "")) > 4}
    assert [text for text in (*spoken, "private note", "/workspace", "/codex-home", "[prose]") if text in stored] == []

    def verdicts(file):
        status = main(["check", str(file), "--json", str(tmp_path / "report.json")])
        rules = json.loads((tmp_path / "report.json").read_bytes())["rules"]
        return status, {rule["id"]: rule["verdict"] for rule in rules}

    write_recording(tmp_path / path.name, recording.header, records)
    assert verdicts(tmp_path / path.name) == verdicts(path)
