import json
import sys

import psutil
import pytest


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "codex app-server"),
        (("--allow", "luna", "--", "ENGINE"), "is not MODEL:EFFORT"),
        (("--http", "web"), "is not [HOST:]PORT"),
        (("--http", "1", "--", "ENGINE"), "either"),
        (("--profile", "nope", "--", "ENGINE"), "no profile 'nope'"),
        (("--frozen", "--", "ENGINE"), "--frozen"),
        (("--", "no-such-engine"), "cannot start the engine 'no-such-engine'"),
        (("--home", __file__, "--", "ENGINE"), "cannot open the store"),
    ],
)
def test_wrong_usage_is_explained(run, words, said):
    ended = run(*words)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert said in ended.stderr and "Traceback" not in ended.stderr


def test_streams_that_cannot_be_polled_work_too(run, tmp_path):
    """Plain files take the path that every pipe takes on Windows."""
    params = {"text": "菜" * 1_000_000}
    (tmp_path / "in").write_text(json.dumps({"id": 1, "method": "echo", "params": params}))
    with (tmp_path / "in").open() as stdin, (tmp_path / "out").open("w") as stdout:
        assert run("--", "ENGINE", stdin=stdin, stdout=stdout).returncode == 0
    assert json.loads((tmp_path / "out").read_text()) == {"id": 1, "result": params}


def test_what_the_engine_said_last_is_passed_on_with_its_exit_status(start):
    desktop = start()
    desktop.engine_says("x" * 3_000_000)
    desktop.send({"method": "exit", "params": {"status": 7}})
    assert desktop.process.stdout.read() == b"x" * 3_000_000 + b"\n"
    assert desktop.process.wait() == 7
    desktop.kill()


def test_an_engine_that_ignores_the_end_of_its_input_is_killed(run):
    ended = run("--", sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(100)")
    assert ended.returncode == 0
    assert not psutil.pid_exists(int(ended.stdout))


@pytest.mark.parametrize("key", ["threadId", "conversationId"])
@pytest.mark.parametrize("odd", ['"\\ud800"', "[" * 50_000 + "]" * 50_000, "1e999"], ids=["surrogate", "deep", "huge"])
def test_an_odd_frame_passes_whole_unless_it_is_a_childs(start, odd, key):
    desktop = start()
    desktop.open_parent()
    child = desktop.delegate()["thread_id"]
    hidden, shown = (
        f'{{"method":"item/completed","params":{{"item":{odd},"{key}":"{thread}"}}}}' for thread in (child, "T")
    )
    desktop.engine_says(hidden)
    desktop.engine_says(shown)
    assert desktop.process.stdout.readline() == shown.encode() + b"\n"
