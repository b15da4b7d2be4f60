"""Compression, torn ends, files as people save them, and refusals."""

import sys

import pytest

from bridgespec.errors import InputError
from bridgespec.harness_logs import check_logs, is_harness_log, logfile
from tests.harness_logs.logs import FIXTURES, broken, check, encode, family

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PARENT, CHILD = family("v4-fork")
LOG = encode(PARENT)


def frames(rows):
    return b"".join(zstd.compress(encode([row])) for row in rows)


def judged(path, content):
    path.write_bytes(content)
    assert is_harness_log(path)
    (case,) = check_logs([path])
    return case


@pytest.mark.parametrize(
    "content",
    [frames(PARENT), zstd.compress(LOG), b"\xef\xbb\xbf\r\n" + LOG.replace(b"\n", b"\r\n\r\n"), LOG.rstrip()],
    ids=["frames", "one frame", "windows", "no last newline"],
)
def test_the_form_of_a_file_does_not_matter(tmp_path, content):
    path = tmp_path / "会话 1"
    assert judged(path, content) == judged(path, LOG)


@pytest.mark.parametrize("pack", [encode, frames])
@pytest.mark.parametrize("lost", [2, 9, 40])
def test_a_torn_log_is_judged_as_far_as_it_goes(tmp_path, pack, lost):
    case = judged(tmp_path / "log", pack([*PARENT[:-3], *PARENT[-2:]])[:-lost])
    assert "torn at the end" in case.title
    assert broken([case]) == {"LIN-12"}


def test_a_parent_decompressed_beside_itself_is_still_the_parent(tmp_path):
    for name, content in {"parent": LOG, "parent.zstd": frames(PARENT), "child": encode(CHILD)}.items():
        (tmp_path / name).write_bytes(content)
    assert sum("LIN-7" in case.exercised for case in check(tmp_path)) == 1


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff" * 10**6, b"[" * 10**5, zstd.compress(b"text")], ids=len)
def test_other_files_are_no_logs(tmp_path, content):
    (tmp_path / "session.jsonl").write_bytes(content)
    assert not is_harness_log(tmp_path / "session.jsonl")


def test_recordings_and_folders_are_no_logs():
    assert not any(map(is_harness_log, (FIXTURES.parent / "recordings").rglob("*")))


REFUSALS = {
    ":1: DeepSeek Harness log format 3 is unknown": encode([{"type": "session", "version": 3}]),
    r":1: Expected `int`, got `str` - at `\$.delegationDepth`": encode([PARENT[0] | {"delegationDepth": "0"}]),
    ":2: not one JSON value": encode(PARENT[:1]) + b"{\n" + encode(PARENT[1:]),
    ":2: Expected `object`": encode([PARENT[0], []]),
    ":2: the JSON is nested too deeply": encode(PARENT[:1]) + b"[" * 10**5 + b"\n",
    ":3: the zstd data is damaged": frames(PARENT[:2]) + b"not a frame" + frames(PARENT[2:]),
    ":1: the zstd data ends before the header": frames(PARENT)[:20],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_refused_with_its_place(tmp_path, message):
    with pytest.raises(InputError, match=f"session.jsonl{message}"):
        judged(tmp_path / "session.jsonl", REFUSALS[message])


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_LOG_BYTES", "holds more"), ("MAX_LINE_BYTES", "longer"), ("MAX_EVENTS", "has more")]
)
def test_limits_count_what_is_decompressed(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(logfile, limit, 1000)
    with pytest.raises(InputError, match=message):
        judged(tmp_path / "log", zstd.compress(encode(PARENT[:1]) + b"\n" * 2000 + b" " * 2000))
