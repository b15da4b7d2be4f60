"""One run of a bridge between its real neighbours: desktop, recorder, bridge, tap, engine."""

import json
import os
import secrets
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path

from bridgespec.errors import InputError
from bridgespec.live.launcher import write_launcher
from bridgespec.recorder.log import Log
from bridgespec.recorder.pipes import stand_in, start
from bridgespec.trace import Party


def record(log: Log, bridge: Sequence[str], engine: Sequence[str]) -> int:
    """Stand in for `bridge` until it ends, and return its exit status."""
    # A live run has no scratch folder: the engine needs the user's own sign-in and history.
    home = os.environ.get("CODEX_HOME") or str(Path.home() / ".codex")
    with _tap(log, engine) as launcher:
        command = [word.replace("{home}", home).replace("{engine}", str(launcher)) for word in bridge]
        try:
            process = start(command, {**os.environ, "BRIDGESPEC_ENGINE": str(launcher), "BRIDGESPEC_HOME": home})
        except OSError as error:
            raise InputError(f"cannot start the bridge {command[0]}: {error.strerror}") from None
        return stand_in(process, log.observer("desktop", "bridge"), log.observer("bridge", "desktop"))


@contextmanager
def _tap(log: Log, engine: Sequence[str]) -> Iterator[Path]:
    """An executable that runs `engine` and reports to `log`."""
    # Each greeting is both the password and the name of one direction.
    directions: dict[str, tuple[Party, Party]] = {
        secrets.token_hex(16): ("bridge", "engine"),
        secrets.token_hex(16): ("engine", "bridge"),
    }

    def serve(connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            if direction := directions.get(connection.recv_bytes(maxlength=32).decode(errors="replace")):
                observe = log.observer(*direction)
                while True:
                    observe(connection.recv_bytes())
                    connection.send_bytes(b"")

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept(),), daemon=True).start()

    with Listener(("127.0.0.1", 0), backlog=8) as listener, tempfile.TemporaryDirectory(prefix="bridgespec-") as name:
        threading.Thread(target=accept, daemon=True).start()
        settings = Path(name, "tap.json")
        settings.write_text(json.dumps({"port": listener.address[1], "greetings": [*directions], "engine": engine}))
        # -P keeps the bridge's working directory, which may be anyone's project, off the import path.
        yield write_launcher(settings.parent, [sys.executable, "-P", "-m", "bridgespec.recorder.tap", str(settings)])
