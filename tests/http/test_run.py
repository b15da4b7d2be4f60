"""`bridgespec run` over HTTP."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import bridgespec
from bridgespec.cli import main
from bridgespec_spec import rules
from tests import bridges
from tests.http.servers import TOKEN, answering

OPENED = 201, {}, '{"host_id": "h"}'


def run(capsys, *words):
    status = main(["run", *map(str, words)])
    return status, "".join(capsys.readouterr())


def test_the_reference_keeps_every_rule_that_http_can_show(capsys, tmp_path):
    status, output = run(
        capsys, "--target", "reference-http", "--strict", "--require-complete", "--json", tmp_path / "r"
    )
    assert status == 0, output
    for rule in json.loads((tmp_path / "r").read_text(encoding="utf-8"))["rules"]:
        if rules()[rule["id"]].binding == "stdio":
            assert (rule["verdict"], rule["reason"][:10]) == ("not_checked", "stdio only")
        else:
            assert rule["verdict"] == "pass", rule


def test_runs_side_by_side_and_one_after_another_share_a_server(url):
    def play(_):
        return bridgespec.run(url=url, only=["basics", "http", "reply-to/siblings", "replay/glm-acceptance"])

    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(play, range(3)))
    assert {case.verdict for report in reports for case in report.cases} == {"pass"}


def test_a_bare_url_leaves_restarts_and_the_disk_unchecked(url):
    report = bridgespec.run(url=url, only=["basics", "PRIV-1", "PRIV-3"], require_complete=True)
    unchecked = {rule.id: rule.reason for rule in report.rules if rule.verdict == "not_checked"}
    assert "a command that starts the server" in unchecked["PRIV-1"]
    assert "a command that starts the server" in unchecked["PRIV-3"]
    assert report.exit_status == 1


def test_a_stdio_profile_is_not_checked(url):
    report = bridgespec.run(url=url, profiles=["controls"], only=["controls"])
    assert {case.reason for case in report.cases} == {"the profile controls is stdio only"}


def test_a_failure_shows_the_exchange_and_no_file_holds_the_token(capsys, tmp_path):
    target = bridges.http_target("identity-checked-first")
    files = ["--json", tmp_path / "r.json", "--html", tmp_path / "r.html", "--save-traces", tmp_path]
    only = ["--only", "protected/extra-key-before-identity/sol/glm"]
    status, output = run(capsys, *only, *files, "--url", target.url, "--", *target.command)
    assert status == 1
    assert "host -> server    POST /tools/openai_child " in output
    assert "server -> host    422 to POST /tools/openai_child " in output
    assert "--url 'http://127.0.0.1:{port}' --" in output
    assert [path.name for path in tmp_path.rglob("*.*") if TOKEN.encode() in path.read_bytes()] == []


def test_a_server_that_is_down(capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        status, output = run(capsys, "--url", f"http://127.0.0.1:{reserved.getsockname()[1]}", "--only", "basics")
    assert status == 3
    assert "is not listening there" in output


@pytest.mark.parametrize(("value", "words"), [("wrong", "refuses the token in"), ("", "wants a token: set")])
def test_a_token_that_is_refused(url, capsys, monkeypatch, value, words):
    monkeypatch.setenv("BRIDGESPEC_TOKEN", value)
    status, output = run(capsys, "--url", url, "--only", "basics")
    assert status == 3
    assert f"{words} BRIDGESPEC_TOKEN" in output


def test_neither_a_redirect_nor_a_proxy_is_followed(capsys, monkeypatch):
    with (
        answering(lambda _: OPENED) as (elsewhere, asked),
        answering(lambda _: (307, {"Location": elsewhere}, "")) as (url, _),
    ):
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, elsewhere)
        monkeypatch.setenv("no_proxy", "")
        status, output = run(capsys, "--url", url, "--only", "basics")
    assert (status, asked) == (3, [])
    assert "redirects are not followed" in output


def test_a_token_that_the_server_echoes_is_struck_out(capsys):
    def answer(request):
        return OPENED if request.path == "/v1/hosts" else (500, {}, f"failed on {request.headers['Authorization']}")

    with answering(answer) as (url, _):
        status, output = run(capsys, "--url", url, "--only", "basics")
    assert status == 3
    assert "with 500 failed on Bearer [token]" in output
    assert TOKEN not in output


def test_a_server_that_never_answers_a_call_passes_nothing(capsys):
    def answer(request):
        polled = (200, {}, '{"commands": []}') if request.command == "GET" else None
        return OPENED if request.path == "/v1/hosts" else polled or (202 if "/tools/" in request.path else 204, {}, "")

    with answering(answer) as (url, _):
        report = bridgespec.run(url=url, only=["basics"], timeout=1)
    assert (report.exit_status, "spec/http.md" in report.advice) == (1, True)
    assert {rule.id for rule in report.rules if rule.verdict == "pass"} <= {"HTTP-1"}


def test_a_poll_that_does_not_wake_is_named(capsys):
    released = threading.Event()

    def answer(request):
        if request.command != "GET":
            return OPENED if request.path == "/v1/hosts" else (204, {}, "")
        if not request.path.endswith("wait_ms=0"):
            released.wait()
        return 200, {}, '{"commands": [{"id": 1, "type": "wake", "thread_id": "P"}]}'

    with answering(answer) as (url, _):
        status, output = run(capsys, "--url", url, "--only", "basics", "--timeout", "1")
        released.set()
    assert status == 3
    assert "it has not answered the open poll" in output


@pytest.mark.parametrize(
    "words",
    [["127.0.0.1:1"], ["http://me:secret@127.0.0.1:1"], ["http://127.0.0.1:{port}"], ["http://127.0.0.1:1", "--", "x"]],
)
def test_a_url_that_cannot_work_is_wrong_usage(capsys, words):
    status, output = run(capsys, "--url", *words)
    assert status == 2
    assert output.startswith("bridgespec: --url: ")
    assert "secret" not in output
