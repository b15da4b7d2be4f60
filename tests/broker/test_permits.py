import json

import pytest

from bridgespec_broker.errors import Refusal
from bridgespec_broker.permits import MAX_FILE_BYTES, Permit, Permits

PERMIT = {"model": "luna", "effort": "high", "task_name": "菜单"}


def document(**more):
    return json.dumps({"permits": [{**PERMIT, **more}]}, ensure_ascii=False, indent=2)


def refusal(permits, parent="P", model="luna", effort="high", task_name="菜单"):
    try:
        permits.check(parent, model, effort, task_name)
    except Refusal as refused:
        return refused.code.removeprefix("OPENAI_CHILD_AUTHORIZATION_")
    return None


@pytest.fixture
def file(tmp_path):
    return tmp_path / "my permits.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_people_save_it(file, encoding):
    file.write_text(f"\n{document()}\n\n", encoding=encoding, newline="\r\n")
    assert refusal(Permits([], file)) is None


@pytest.mark.parametrize("other", [{"parent": "Q"}, {"model": "luna2"}, {"effort": "max"}, {"task_name": "菜"}])
def test_each_limit_of_a_permit_holds(file, other):
    file.write_bytes(document(parent="P", expires_at="2999-01-01t00:00:00z").encode())
    permits = Permits([], file)
    assert (refusal(permits), refusal(permits, **other)) == (None, "DENIED")


def test_an_expired_permit_grants_nothing(file):
    file.write_bytes(document(expires_at="2001-01-01T00:00:00+08:00").encode())
    assert refusal(Permits([], file)) == "DENIED"


def test_only_the_star_is_a_wildcard():
    permits = Permits([Permit("l?[n]*", "*")], None)
    assert (refusal(permits), refusal(permits, model="l?[n]a")) == ("DENIED", None)


BAD_FILES = {
    "line 1 column 1": "",
    "format 2": '{"format": 2, "permits": []}',
    "permits/0": document(expires="soon"),
    "permits/0/expires_at": document(expires_at="2030-13-01T00:00:00Z"),
    "nested too deeply": "[" * 100_000,
    "larger than": " " * (MAX_FILE_BYTES + 1),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_grants_nothing_says_why_and_works_once_mended(file, capsys, cause):
    file.write_bytes(BAD_FILES[cause].encode())
    permits = Permits([], file)
    assert refusal(permits) == "UNAVAILABLE"
    (line,) = capsys.readouterr().err.splitlines()
    assert str(file) in line and cause in line
    file.write_bytes(document().encode())
    assert refusal(permits) is None


@pytest.mark.parametrize("revoke", [lambda file: file.write_text('{"permits": []}'), lambda file: file.unlink()])
def test_revoking_stops_a_running_child(start, file, revoke):
    file.write_bytes(document().encode())
    desktop = start("--permits", str(file))
    desktop.open_parent()
    child = desktop.delegate()["thread_id"]
    revoke(file)
    while (state := desktop.control("wait", thread_id=child)["state"]) == "stopping":
        pass
    assert state == "interrupted"


def test_with_no_permit_the_refusal_says_how_to_allow(start):
    desktop = start("--profile", "permits")
    desktop.open_parent()
    assert "--allow MODEL:EFFORT" in desktop.delegate()["message"]


def test_a_file_that_is_replaced_during_a_read_is_read_whole(tmp_path):
    class ReplacedOnceOpen(type(tmp_path)):
        """Opens the long file, while its name already leads to the short one."""

        def open(self, *arguments):
            return (tmp_path / "long").open(*arguments)

    (tmp_path / "long").write_text('{"permits": [{"model": "m", "effort": "e"}]}')
    (tmp_path / "short").write_text('{"permits": []}')
    permits = Permits([], ReplacedOnceOpen(tmp_path / "short"))
    assert permits.problem is None
    assert permits.covers("parent", "m", "e", "task")
