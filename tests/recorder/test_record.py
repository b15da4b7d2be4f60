"""`bridgespec record` as a desktop runs it, around a bridge and an engine that only pass bytes on."""

import json
import os
import stat
import subprocess
import sys

import psutil
import pytest

from bridgespec.recording import Recording

ECHO = "import os\nwhile chunk := os.read(0, 65536): os.write(1, chunk)"
BRIDGE = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
PIPES = [("desktop", "bridge"), ("bridge", "engine"), ("engine", "bridge"), ("bridge", "desktop")]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "我的 run.jsonl"


def command(out, *options, engine=ECHO, bridge=BRIDGE):
    record = [sys.executable, "-m", "bridgespec", "record", "--out", str(out), *options, "--engine", sys.executable]
    return [*record, "--", sys.executable, "-c", bridge, "{engine}", "-c", engine]


def run(argv, data=b""):
    return subprocess.run(argv, input=data, capture_output=True, timeout=60)


def prompt(text, number=1):
    params = {"threadId": "t", "input": [{"type": "text", "text": text}]}
    return json.dumps({"id": number, "method": "turn/start", "params": params}).encode() + b"\n"


def texts(out):
    return [r.frame["params"]["input"][0]["text"] for r in Recording(out) if r.source == "desktop"]


@pytest.fixture
def live(out):
    """A recorder that has passed one frame there and back."""
    with subprocess.Popen(command(out), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(prompt("Hello."))
        process.stdin.flush()
        assert process.stdout.readline() == prompt("Hello.")
        yield process


def test_bytes_pass_unchanged(out):
    data = b"".join(
        [
            '{ "id" : 1,"id":2, "text":"你好\u2028"}\r\n'.encode(),
            b"\n\xff\xfe junk\n[1]\n",
            b'{"deep":' + b"[" * 500 + b"]" * 500 + b"}\n" + b"[" * 100_000 + b"\n",
            prompt("\ud800" + "x" * 3_000_000),
            b'{"cut":',
        ]
    )
    done = run(command(out), data)
    assert (done.returncode, done.stderr, done.stdout == data) == (0, b"", True)
    by_pipe = [[(r.frame, r.raw) for r in Recording(out) if (r.source, r.to) == pipe] for pipe in PIPES]
    assert len(by_pipe[0]) == 8
    assert all(lines == by_pipe[0] for lines in by_pipe)


def test_a_line_that_the_bridge_changed_is_not_recorded_as_its_original(out):
    bridge = "import sys\nfor line in sys.stdin: print(line, line.replace('Hello', 'Hullo'), sep='', end='')"
    run(command(out, bridge=bridge), prompt("Hello."))
    original, relayed, changed = (record.frame for record in Recording(out) if record.frame)
    assert original == relayed != changed
    assert b"Hullo" not in out.read_bytes()


def test_a_frame_too_deep_to_write_does_not_stop_the_conversation(out):
    data = b"".join(b'{"deep":' + b"[" * depth + b"]" * depth + b"}\n" for depth in range(800, 1000, 10))
    done = run(command(out), data)
    assert (done.stdout == data, b"Traceback" in done.stderr) == (True, False)


def test_each_record_comes_before_its_effects(out):
    run(command(out), b"".join(prompt("x" * 300, number) for number in range(2000)))
    hops = {}
    for record in filter(lambda record: record.frame, Recording(out)):
        hops.setdefault(record.frame["id"], []).append((record.source, record.to))
    assert list(hops.values()) == [PIPES] * 2000


def test_the_engine_gets_the_bridge_s_arguments_and_environment_and_its_status_comes_back(out):
    bridge = (
        "import os, subprocess, sys; os.environ['GIVEN'] = 'by the bridge'\n"
        "sys.exit(subprocess.call([os.environ['BRIDGESPEC_ENGINE'], *sys.argv[2:], 'a b', '$HOME']))"
    )
    engine = "import os, sys; print(sys.argv[1:], os.environ['GIVEN'], file=sys.stderr); sys.exit(7)"
    done = run(command(out, engine=engine, bridge=bridge))
    assert (done.returncode, done.stderr.strip()) == (7, b"['a b', '$HOME'] by the bridge")


def test_home_is_the_user_s_codex_home(out, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(out.parent))
    done = run([*command(out, bridge="import sys; print(sys.argv[-1])"), "{home}"])
    assert done.stdout.decode().strip() == str(out.parent)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_the_files_are_private_even_if_an_empty_one_was_there(out):
    out.touch(mode=0o644)
    run(command(out), prompt("Hello."))
    assert [stat.S_IMODE(path.stat().st_mode) for path in out.parent.iterdir()] == [0o600, 0o600]


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_killed_recorder_leaves_a_readable_file_and_no_process(out, live, end):
    started = psutil.Process(live.pid).children(recursive=True)
    getattr(live, end)()
    live.wait(30)
    assert [(record.source, record.to) for record in Recording(out)] == PIPES
    _, alive = psutil.wait_procs(started, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("damage", [lambda data: data + b'{"t_ms":9,"from":"desk', bytes.rstrip, bytes])
def test_the_same_command_continues_the_file_with_the_same_placeholders(out, damage):
    run(command(out), prompt("Hello."))
    out.write_bytes(damage(out.read_bytes()))
    assert run(command(out), prompt("Hello.") + prompt("Goodbye.")).returncode == 0
    records = [record for record in Recording(out) if record.mark in (None, "restart")]
    assert [record.mark for record in records] == [None] * 4 + ["restart"] + [None] * 8
    assert [record.t_ms for record in records] == sorted(record.t_ms for record in records)
    first, again, other = texts(out)
    assert first == again != other


def test_what_the_bridge_does_after_the_desktop_has_gone_is_marked(out):
    run(command(out, bridge="import sys; sys.stdin.read(); print('{}')"), prompt("Hello."))
    assert [record.mark or record.source for record in Recording(out)] == ["desktop", "desktop_closed", "bridge"]


def test_two_recordings_share_no_placeholder(out):
    run(command(out), prompt("yes"))
    first = texts(out)
    out.unlink()
    run(command(out), prompt("yes"))
    assert first != texts(out)


@pytest.mark.parametrize("flag", ["--keep-texts", "--verbatim"])
def test_keeping_texts_is_a_choice_that_a_scrubbed_file_does_not_take_later(out, flag):
    run(command(out, flag), prompt("Hello."))
    assert texts(out) == ["Hello."]
    scrubbed = out.with_name("scrubbed.jsonl")
    run(command(scrubbed), prompt("Hello."))
    refused = run(command(scrubbed, flag), prompt("Hello."))
    assert (refused.returncode, b"Hello" in scrubbed.read_bytes()) == (2, False)


@pytest.mark.parametrize("content", [b"my notes\n", b'{"recording": "made elsewhere"}\n'])
def test_another_file_is_left_alone(out, content):
    out.write_bytes(content)
    refused = run(command(out), prompt("Hello."))
    assert (refused.returncode, out.read_bytes(), list(out.parent.iterdir())) == (2, content, [out])
    assert b"choose another --out" in refused.stderr


def test_a_file_is_not_continued_without_its_key(out):
    run(command(out), prompt("Hello."))
    before = out.read_bytes()
    out.with_name(f"{out.name}.key").unlink()
    refused = run(command(out), prompt("Hello."))
    assert (refused.returncode, b".key" in refused.stderr, out.read_bytes()) == (2, True, before)


def test_a_second_recorder_does_not_write_into_a_live_recording(out, live):
    refused = run(command(out), prompt("Other."))
    assert (refused.returncode, b"another recorder" in refused.stderr) == (2, True)
    assert len(list(Recording(out))) == 4


def test_a_bridge_that_launches_its_own_engine_is_pointed_out(out):
    assert b"nothing passed through {engine}" in run(command(out, bridge=ECHO), prompt("Hello.")).stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--engine", "no-such-engine", "--", sys.executable], "cannot start the engine: no-such-engine"),
        (["--engine", sys.executable, "--", "no-such-bridge"], "cannot start the bridge: no-such-bridge"),
        (["--engine", "'open", "--", sys.executable], "--engine: No closing quotation"),
        (["--engine", sys.executable], "the bridge's command after --"),
    ],
)
def test_a_wrong_command_is_named_and_writes_nothing(out, arguments, complaint):
    refused = run([sys.executable, "-m", "bridgespec", "record", "--out", str(out), *arguments])
    assert (refused.returncode, complaint in refused.stderr.decode(), out.exists()) == (2, True, False)
