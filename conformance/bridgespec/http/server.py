"""The server under test: one that is already up at a URL, or one that the target's command starts."""

import asyncio
import os
import re
import secrets
import socket
from collections import deque
from collections.abc import Callable

from bridgespec.errors import InputError, NoVerdictError
from bridgespec.http.client import Connection, ExchangeError, without_token
from bridgespec.live.process import TargetProcess
from bridgespec.live.target import Scratch, Target
from bridgespec_spec.openapi import TOKEN_VARIABLE, problem_with

_KNOCK_EVERY = 0.02
_PORTS_TRIED = 3
#: The system offers a port again until the server that was given it has begun to listen.
_given_out: deque[int] = deque(maxlen=256)


def _spare_port() -> int:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port: int = spare.getsockname()[1]
        if port not in _given_out:
            _given_out.append(port)
            return port


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


class Server:
    def __init__(self, target: Target, scratch: Scratch) -> None:
        self._target, self._scratch = target, scratch
        self._process: TargetProcess | None = None
        self.url = str(target.url)
        self.token = (target.env.get(TOKEN_VARIABLE) or os.environ.get(TOKEN_VARIABLE, "")).strip() or None
        if self.token and not re.fullmatch("[!-~]+", self.token):
            raise InputError(f"{TOKEN_VARIABLE} holds a space or a character that an HTTP header cannot carry")
        self.is_ours = bool(target.command)
        if self.is_ours:
            self.token = self.token or secrets.token_urlsafe(24)

    @property
    def stderr(self) -> str:
        return without_token(self._process.stderr.encode(), self.token).decode() if self._process else ""

    def connect(self) -> Connection:
        return Connection(self.url, self.token)

    async def start(self, on_exit: Callable[[str], None], seconds: float) -> str:
        """Gives the path of a new host."""
        for _ in range(_PORTS_TRIED if self.is_ours else 0):
            port = _spare_port()
            try:
                return await self._launch(port, on_exit, seconds)
            except NoVerdictError:
                await self.stop(0)
                # Another program may take the port between our choice and the server's start.
                if _is_free(port):
                    raise
        if self.is_ours:
            raise self._not_up(f"found its port taken, {_PORTS_TRIED} times in a row")
        return await self.open_host(seconds)

    async def _launch(self, port: int, on_exit: Callable[[str], None], seconds: float) -> str:
        path = ""
        self.url = str(self._target.url).replace("{port}", str(port))
        self._process = TargetProcess(lambda data: None, lambda why: on_exit(why) if path else None)
        await self._process.start(self._target.prepare(self._scratch, port=str(port), token=str(self.token)))
        path = await self.open_host(seconds)
        return path

    async def open_host(self, seconds: float) -> str:
        """A server that we started gets `seconds` to begin listening."""
        connection = self.connect()
        problem = f"did not answer POST /v1/hosts within {seconds:g} s"
        try:
            async with asyncio.timeout(seconds):
                while True:
                    try:
                        answer = await connection.request("POST", "/v1/hosts")
                        break
                    except ExchangeError as error:
                        refused = isinstance(error.__cause__, ConnectionRefusedError)
                        problem = "is not listening there" if refused else str(error)
                        if self._process is None or self._process.exited.is_set():
                            raise self._not_up("has exited" if self._process else problem) from None
                        await asyncio.sleep(_KNOCK_EVERY)
        except TimeoutError:
            raise self._not_up(problem) from None
        finally:
            connection.close()
        if answer.status == 401:
            wrong = f"refuses the token in {TOKEN_VARIABLE}" if self.token else f"wants a token: set {TOKEN_VARIABLE}"
            raise self._not_up(wrong)
        if answer.status != 201 or problem_with("Host", answer.json()):
            hint = "; redirects are not followed, so give the final URL" if 300 <= answer.status < 400 else ""
            raise self._not_up(f"answered POST /v1/hosts with {answer}, not with 201 and a host_id{hint}")
        return f"/v1/hosts/{answer.json()['host_id']}"

    def _not_up(self, problem: str) -> NoVerdictError:
        stderr = f"\nits stderr:\n{self.stderr.rstrip()}" if self.stderr.strip() else ""
        return NoVerdictError(f"the target at {self.url} {problem}{stderr}")

    async def let_work(self, done: Callable[[], object], most: float) -> None:
        if self._process:
            await self._process.let_work(done, most)

    async def stop(self, grace: float) -> None:
        if self._process:
            await self._process.stop(grace, terminate=True)
