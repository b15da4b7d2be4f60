"""One kept-alive connection to one URL. It follows no redirect and knows no proxy, so it can reach nothing else."""

import asyncio
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import h11

from bridgespec.recording import MAX_LINE_BYTES
from bridgespec.text import clip
from bridgespec.trace import parse_json

#: A shorter token could be part of an honest answer by chance, and is struck out only after "Bearer".
_SHORTEST_UNIQUE_TOKEN = 12


class ExchangeError(Exception):
    """The server did not give the answer that the binding asks for. The message goes on from "the target"."""


class Answer(NamedTuple):
    status: int
    body: bytes

    def json(self) -> Any:
        """None if the body is no JSON."""
        try:
            return parse_json(self.body)
        except (ValueError, RecursionError):
            return None

    def shown(self) -> Any:
        """For a trace: the JSON, or failing that the start of the text."""
        return self.json() or self._start()

    def _start(self) -> str:
        return clip(self.body.decode(errors="replace"), 300)

    def __str__(self) -> str:
        return f"{self.status} {self._start()}".strip()


def without_token(text: bytes, token: str | None) -> bytes:
    """A server may echo a header or log its token, and reports get published."""
    if not token:
        return text
    secret = token if len(token) >= _SHORTEST_UNIQUE_TOKEN else f"Bearer {token}"
    return text.replace(secret.encode(), b"[token]")


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        self.url, self.token = url, token
        self._parts = urlsplit(url)
        self._headers = [("Host", self._parts.netloc), *([("Authorization", f"Bearer {token}")] if token else [])]
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._http = h11.Connection(h11.CLIENT)
        #: The request that is waiting for its answer.
        self.waiting_for: str | None = None

    async def request(self, method: str, path: str, body: bytes = b"") -> Answer:
        """A server may close an idle connection at any moment, and every request is safe to repeat."""
        self.waiting_for = f"{method} {path}"
        try:
            while True:
                reused = self._streams is not None
                try:
                    return await self._exchange(method, path, body)
                except (OSError, h11.RemoteProtocolError) as error:
                    self.close()
                    if not reused:
                        cause = without_token(str(error).encode(), self.token).decode()
                        raise ExchangeError(f"gave no HTTP answer to {method} {path} ({clip(cause, 200)})") from error
        except asyncio.CancelledError:
            self.close()
            raise
        finally:
            self.waiting_for = None

    async def _exchange(self, method: str, path: str, body: bytes) -> Answer:
        parts, secure = self._parts, self._parts.scheme == "https"
        if self._streams is None:
            self._streams = await asyncio.open_connection(parts.hostname, parts.port or (80, 443)[secure], ssl=secure)
            self._http = h11.Connection(h11.CLIENT)
        (reader, writer), http = self._streams, self._http
        headers = [*self._headers, ("Content-Length", str(len(body)))] if method == "POST" else self._headers
        headers = [*headers, ("Content-Type", "application/json")] if body else headers
        head = http.send(h11.Request(method=method, target=parts.path.rstrip("/") + path, headers=headers))
        writer.write(head + http.send(h11.Data(data=body)) + http.send(h11.EndOfMessage()))
        status, content = 0, bytearray()
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(2**16))
            elif isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                content += event.data
            if len(content) > MAX_LINE_BYTES:
                self.close()
                raise ExchangeError(f"answered {method} {path} with over {MAX_LINE_BYTES // 2**20} MiB")
        if http.our_state is http.their_state is h11.DONE:
            http.start_next_cycle()
        else:
            self.close()
        return Answer(status, without_token(bytes(content), self.token))

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None
