"""The engine's process. It shares the broker's stderr, so no flood there passes through the broker."""

import shutil
import subprocess
from contextlib import suppress
from typing import Self

from bridgespec_broker.errors import StartupError


class EngineProcess:
    """Leaving the context leaves no process."""

    def __init__(self, command: list[str]) -> None:
        # On Windows only `which` finds a command such as codex.cmd.
        program = shutil.which(command[0]) or command[0]
        try:
            self.process = subprocess.Popen(
                [program, *command[1:]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
            )
        except OSError as error:
            raise StartupError(f"cannot start the engine {command[0]!r}: {error.strerror}") from None
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout
        self.exit_status = 0  # the engine's own, unless the broker had to kill it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """End the engine, if it still runs, with its descendants: the command may be a wrapper around the real one."""
        if (status := self.process.returncode) is not None:
            self.exit_status = status if status >= 0 else 128 - status
            return
        import psutil

        with suppress(psutil.Error):
            for descendant in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    descendant.kill()
        self.process.kill()
        self.process.wait()
