"""The reference server, seen by a client that shares no code with the runner."""

import json
import subprocess
import sys
from uuid import uuid4

import pytest

from bridgespec_spec import call_faults
from bridgespec_spec.openapi import http_limit
from tests.http.servers import ask, send, serving

BROKER = [sys.executable, "-m", "bridgespec_broker"]
CHILD = {"agent_type": "openai_child", "model": "m", "reasoning_effort": "high", "task_name": "t", "message": "Go."}
PERMISSIONS = {"sandbox": "read-only", "approval": "never"}
JUDGE = CHILD | {"agent_type": "gpt6_sol_high_protected_judgment", "model": "gpt-6-sol"}


class Host:
    def __init__(self, url, parent=None):
        self.url, self.parent, self.received = url, parent or str(uuid4()), 0
        self.path = f"/v1/hosts/{ask(url, 'POST', '/v1/hosts')[1]['host_id']}"
        self.announce()

    def announce(self):
        assert self.report(type="parent_opened", thread_id=self.parent, cwd="/", permissions=PERMISSIONS)[0] == 204

    def post(self, path, body, **headers):
        return ask(self.url, "POST", self.path + path, body, **headers)

    def report(self, **report):
        return self.post("/reports", {"request_id": str(uuid4()), "reports": [report]})

    def call(self, arguments):
        name = str(uuid4())
        return {"request_id": name, "thread_id": self.parent, "turn_id": "T", "call_id": name, "arguments": arguments}

    def poll(self, after=0, wait_ms=0):
        return ask(self.url, "GET", f"{self.path}/commands?after={after}&wait_ms={wait_ms}")[1]["commands"]

    def next_command(self):
        command = self.poll(self.received, wait_ms=30_000)[0]
        self.received = command["id"]
        return command

    def serve(self, arguments, child, turns=()):
        """Make a call and carry out its commands. Gives their types, and the call's payload."""
        tool = "openai_child_control" if "action" in arguments else "openai_child"
        self.post(f"/tools/{tool}", self.call(arguments))
        thread = {"id": child, "session_id": child, "provider": "openai", "model": "m", "effort": "high", "cwd": "/"}
        thread |= {"permissions": PERMISSIONS, "turns": list(turns)}
        kinds = []
        while (command := self.next_command())["type"] != "answer_call":
            kinds.append(command["type"])
            if command["type"] == "start_turn":
                turn_id = f"U{len(turns) + 1}"
                self.report(type="turn_started", thread_id=child, turn_id=turn_id)
                self.report(type="command_done", command_id=command["id"], turn_id=turn_id)
            else:
                self.report(type="command_done", command_id=command["id"], thread=thread)
        return kinds, command["payload"]


@pytest.fixture
def host(url):
    return Host(url)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer caf\xe9"}, 401),
        ({"Host": "bridge.example"}, 403),
        ({"Host": "localhost.example:80"}, 403),
        ({"Origin": "http://bridge.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content_Type": "text/plain"}, 415),
    ],
)
def test_a_guard_refuses_the_call_and_nothing_happens(host, headers, status):
    got, body = host.post("/tools/openai_child", host.call(CHILD), **headers)
    assert (got, host.poll()) == (status, [])
    assert body["detail"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"{", "not JSON"),
        (b'{"request_id": NaN}', "not JSON"),
        (b"\xff\xfe{\x00}\x00", "not JSON"),
        (b"[" * 100_000, "nested"),
        (b"[" * 257 + b"]" * 257, "nested"),
        (b"[]", "breaks the schema"),
        (b'{"request_id": "r", "reports": [{"type": "turn_started", "thread_id": "P"}]}', "turn_id"),
        (b'{"request_id": "r", "reports": [{"type": "\\ud800"}]}', "reports/0"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_a_bad_body_is_told_what_is_wrong(host, body, words):
    status, problem = host.post("/reports", body)
    assert status == 400
    assert words in problem["detail"]


def test_a_body_past_the_limit_is_refused_unread_or_as_it_streams(host):
    most = http_limit("body_bytes")
    assert host.post("/reports", b"", Content_Length=str(most + 1))[0] == 413
    assert host.post("/reports", iter([b" " * most, b" "]))[0] == 413


def test_a_refusal_is_the_payload_of_stdio(host):
    arguments = JUDGE | {"wait_ms": 0}
    status, payload = host.post("/tools/openai_child", host.call(arguments))
    assert (status, payload["error"]) == (422, call_faults("openai_child", arguments)[0].codes[0])
    assert (payload["child_created"], host.poll()) == (False, [])


def test_dropped_connections_lose_and_repeat_nothing(host, url):
    send(url, "GET", f"{host.path}/commands?wait_ms=30000").close()
    call = host.call(CHILD)
    send(url, "POST", f"{host.path}/tools/openai_child", call).close()
    assert [host.post("/tools/openai_child", call)[0] for _ in range(2)] == [202, 202]
    [start] = host.poll(wait_ms=30_000)
    assert (start["id"], start["type"], host.poll()) == (1, "start_thread", [start])
    host.report(type="command_refused", command_id=1)
    host.report(type="command_done", command_id=1)
    [answer] = host.poll(after=1, wait_ms=30_000)
    assert (answer["request_id"], answer["payload"]["error"]) == (call["request_id"], "OPENAI_CHILD_UNAVAILABLE")
    assert host.poll(after=2) == []


def test_what_would_lose_a_message_is_a_conflict(host, url):
    call = host.call({"action": "list"})
    assert host.post("/tools/openai_child_control", call)[0] == 202
    assert host.post("/tools/openai_child_control", call | {"call_id": "other"})[0] == 409
    assert ask(url, "GET", f"{host.path}/commands?after=2")[0] == 409
    assert len(host.poll()) == 1


def test_hosts_are_kept_apart_and_a_closed_one_is_gone(host, url):
    other = Host(url)
    other.post("/tools/openai_child", host.call(CHILD))
    assert [command["success"] for command in other.poll(wait_ms=30_000)] == [False]
    assert host.poll() == []
    assert [ask(url, "DELETE", host.path)[0] for _ in range(2)] == [204, 404]


def test_only_the_last_host_to_announce_a_parent_drives_its_children(host, url):
    child = str(uuid4())
    follow_up = CHILD | {"thread_id": child, "wait_ms": 0}
    status = {"action": "status", "thread_id": child}
    turns = [{"id": name, "status": "interrupted"} for name in ("U1", "U2")]
    assert host.serve(CHILD | {"wait_ms": 0}, child)[1]["state"] == "running"

    # The first host has not said goodbye, so it may be alive or have crashed.
    later = Host(url, host.parent)
    assert later.serve(status, child, turns[:1])[1]["state"] == "interrupted"
    assert later.serve(follow_up, child, turns[:1])[1]["turn_id"] == "U2"
    host.report(type="parent_continued", thread_id=host.parent)
    kinds, refusal = host.serve(follow_up, child)
    assert (kinds, refusal.get("error")) == (["interrupt_turn"], "OPENAI_CHILD_REQUEST_INVALID")

    host.announce()
    assert later.next_command()["type"] == "interrupt_turn"
    kinds, snapshot = host.serve(status, child, turns)
    assert (kinds, snapshot["turn_id"]) == (["read_thread", "load_thread"], "U2")


def test_a_host_that_lost_a_parent_delivers_and_records_nothing_more_for_it(host, url):
    child, turns = str(uuid4()), [{"id": "U1", "status": "interrupted"}]
    host.serve(CHILD | {"wait_ms": 0}, child)
    later = Host(url, host.parent)
    host.report(type="turn_ended", thread_id=child, turn=turns[0])
    assert "deliver" not in host.serve({"action": "list"}, child)[0]
    snapshot = later.serve({"action": "status", "thread_id": child}, child, turns)[1]
    assert (snapshot["state"], snapshot["parent_delivery"]) == ("interrupted", "none")


@pytest.mark.parametrize("stopped", [False, True], ids=["failed", "stopped"])
def test_the_thread_of_a_judgment_without_a_verdict_is_released(host, stopped):
    judge = str(uuid4())
    thread = {"id": judge, "session_id": judge, "provider": "openai", "model": JUDGE["model"], "effort": "high"}
    thread |= {"cwd": "/", "permissions": PERMISSIONS}
    host.post("/tools/openai_child", host.call(JUDGE))
    host.report(type="command_done", command_id=host.next_command()["id"], thread=thread)
    host.report(type="command_done", command_id=host.next_command()["id"], turn_id="U")
    host.report(type="turn_started", thread_id=judge, turn_id="U")
    if stopped:
        host.report(type="parent_stopped", thread_id=host.parent)
    host.report(type="turn_ended", thread_id=judge, turn={"id": "U", "status": "interrupted" if stopped else "failed"})
    host.post("/tools/openai_child_control", host.call({"action": "list"}))
    released = [command["thread_id"] for command in host.poll() if command["type"] == "release_thread"]
    assert released == [judge]


def test_without_a_token_it_makes_one(tmp_path):
    with serving(BROKER, tmp_path, token="") as (url, process):
        token = process.stderr.readline().strip().partition("BRIDGESPEC_TOKEN=")[2]
        assert url.startswith("http://127.0.0.1:")
        assert ask(url, "POST", "/v1/hosts", Authorization="Bearer ")[0] == 401
        assert ask(url, "POST", "/v1/hosts", Authorization=f"Bearer {token}")[0] == 201


def test_a_taken_port_is_named(url, tmp_path):
    port = url.rpartition(":")[2]
    done = subprocess.run([*BROKER, "--home", tmp_path, "--http", port], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert f"cannot listen on 127.0.0.1:{port}" in done.stderr


def test_a_missing_extra_is_named_with_the_place_this_copy_came_from(monkeypatch, tmp_path, capsys):
    from bridgespec_broker.cli import main

    origin = {"url": "https://git.example/bridgespec", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (info := tmp_path / "bridgespec-1.dist-info").mkdir()
    (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["--http", "0", "--home", str(tmp_path)]) == 2
    assert 'pip install "bridgespec[http] @ git+https://git.example/bridgespec@abc"' in capsys.readouterr().err
