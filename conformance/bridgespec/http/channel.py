"""One life of a host on the wire: posts go out one at a time and in order, and commands come in by polling."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from bridgespec.errors import NoVerdictError
from bridgespec.http.client import Answer, Connection, ExchangeError
from bridgespec.text import brief
from bridgespec.trace import Json, dump_json
from bridgespec_spec.openapi import http_limit, problem_with

_LONG_POLL_MS = 20_000
_GOODBYE_SECONDS = 1.0
#: A server may give up on a command whose result is much later than this, and would be blamed for the host's delay.
_LONGEST_QUEUEING = 20.0
#: After an empty answer, so as not to spin; and while posts are queued, since one poll for many commands costs less.
_PAUSE_BETWEEN_POLLS = 0.01


class Receiver(Protocol):
    def commanded(self, command: Json) -> None: ...

    def broke(self, rule: str, expected: str, actual: str) -> None:
        """The server broke a rule of the binding, and the host can go on."""

    def failed(self, error: Exception) -> None:
        """The host cannot go on."""


@dataclass(slots=True)
class _Post:
    path: str
    #: Without a body, it is a batch of reports, which grows until it is sent.
    body: bytes | None = None
    reports: list[bytes] = field(default_factory=list)
    size: int = 0
    then: list[Callable[[Answer], None]] = field(default_factory=list)
    is_probe: bool = False
    queued_at: float = field(default_factory=time.monotonic)


class Channel:
    def __init__(self, posting: Connection, polling: Connection, path: str, receiver: Receiver) -> None:
        self.path = path
        #: Act as if the first answer to each post, or to each poll, were lost with its connection.
        self.loses_answers_to: set[str] = set()
        self._posting, self._polling, self._receiver = posting, polling, receiver
        self._posts: asyncio.Queue[_Post] = asyncio.Queue()
        self._last: _Post | None = None
        self._request_ids = (f"r{number}" for number in itertools.count(1))
        self._received = 0
        self._polled, self._poll_is_due = asyncio.Event(), False
        self._most_bytes = http_limit("body_bytes") // 2
        self._tasks = [asyncio.create_task(self._forever(work)) for work in (self._post_next, self._long_poll)]

    @property
    def waiting_for(self) -> str | None:
        return "the open poll, though it has commands for it" if self._poll_is_due else self._posting.waiting_for

    def report(self, report: Json) -> None:
        line, batch = dump_json(report), self._last
        if batch is None or batch.body or batch.size + len(line) > self._most_bytes:
            batch = self._enqueue(_Post("/reports"))
        batch.reports.append(line)
        batch.size += len(line)

    def call(self, tool: str, fields: Json, then: Callable[[Answer], None]) -> Json:
        body = {"request_id": next(self._request_ids), **fields}
        self._enqueue(_Post(f"/tools/{tool}", dump_json(body), then=[then]))
        return body

    def once_taken(self, then: Callable[[], None]) -> None:
        """Call back when the server has taken all that came before, and never from within this call."""
        (self._last or self._enqueue(_Post("/reports"))).then.append(lambda _: then())

    def probe(self, then: Callable[[], None]) -> None:
        """Call back when the server has answered a post, and its commands up to then are in."""
        self._enqueue(_Post("/reports", then=[lambda _: then()], is_probe=True))

    def _enqueue(self, post: _Post) -> _Post:
        self._posts.put_nowait(post)
        self._last = post
        return post

    async def _forever(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            while True:
                await work()
        except Exception as error:
            self._receiver.failed(error)

    async def _post_next(self) -> None:
        post, answer = await self._posts.get(), Answer(204, b"")
        self._last = None if post is self._last else self._last
        if post.reports and time.monotonic() - post.queued_at > _LONGEST_QUEUEING:
            raise NoVerdictError(
                f"posts take so long that the host is over {_LONGEST_QUEUEING:g} s behind with its reports; "
                "play fewer cases at a time, with --only or --shard"
            )
        if post.body:
            answer = await self._post(post.path, post.body)
        elif post.reports or post.is_probe:
            request_id = dump_json(next(self._request_ids))
            body = b'{"request_id":%b,"reports":[%b]}' % (request_id, b",".join(post.reports))
            if (answer := await self._post(post.path, body)).status != 204:
                sent = brief(b",".join(post.reports).decode())
                raise ExchangeError(f"answered POST {post.path} with {answer}, not with 204; the reports were {sent}")
        if post.is_probe:
            await self._catch_up()
        for then in post.then:
            then(answer)

    async def _post(self, path: str, body: bytes) -> Answer:
        answer = await self._posting.request("POST", self.path + path, body)
        if "posts" in self.loses_answers_to:
            self._posting.close()
            again = await self._posting.request("POST", self.path + path, body)
            if again.status != answer.status:
                self._receiver.broke("HTTP-3", f"{answer} again, for the repeated POST {path}", str(again))
        return answer

    async def _catch_up(self) -> None:
        """Only looks: if it took the commands, it would hide a server whose open polls do not wake."""
        while waiting := await self._fetch(self._posting, after := self._received, 0):
            self._poll_is_due = True
            while self._received < max(waiting[-1]["id"], after + 1):
                self._polled.clear()
                await self._polled.wait()
            self._poll_is_due = False

    async def _long_poll(self) -> None:
        after = self._received
        commands = await self._fetch(self._polling, after, _LONG_POLL_MS)
        if commands and "polls" in self.loses_answers_to:
            self._polling.close()
            if (again := await self._fetch(self._polling, after, 0))[:1] != commands[:1]:
                expected = f"the command {brief(commands[0])} again, for the repeated poll with after={after}"
                self._receiver.broke("HTTP-2", expected, brief(again))
        for command in commands:
            if command["id"] != self._received + 1:
                raise ExchangeError(f"answered a poll with {brief(command)}, where {self._received + 1} is next")
            self._received += 1
            self._receiver.commanded(command)
        self._polled.set()
        if not commands or not self._posts.empty():
            await asyncio.sleep(_PAUSE_BETWEEN_POLLS)

    async def _fetch(self, connection: Connection, after: int, wait_ms: int) -> list[Json]:
        query = f"/commands?after={after}&wait_ms={wait_ms}"
        answer = await connection.request("GET", self.path + query)
        match answer.json():
            case {"commands": list(commands)} if answer.status == 200:
                for command in commands:
                    if wrong := _problem_with_command(command):
                        raise ExchangeError(f"sent a command that breaks openapi.yaml: {wrong}; it is {brief(command)}")
                return commands
        raise ExchangeError(f"answered GET {query} with {answer}, not with 200 and a list of commands")

    async def close(self, *, say_goodbye: bool) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.wait(self._tasks)
            if say_goodbye:
                with contextlib.suppress(ExchangeError, TimeoutError):
                    await asyncio.wait_for(self._posting.request("DELETE", self.path), _GOODBYE_SECONDS)
        finally:
            self._posting.close()
            self._polling.close()


def _problem_with_command(command: object) -> str | None:
    match command:
        case {"type": "answer_call", "id": int(), "request_id": str()}:
            return None  # what it holds is for the rule checkers to judge
    return problem_with("Command", command)
