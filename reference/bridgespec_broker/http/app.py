"""The operations of spec/openapi.yaml."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bridgespec_broker.broker import Broker
from bridgespec_broker.http.adapter import Adapter
from bridgespec_broker.http.guards import parse_body, problem, read_body
from bridgespec_broker.permits import Permits
from bridgespec_broker.port import Json, encode
from bridgespec_broker.store import Store
from bridgespec_broker.tools import TOOLS
from bridgespec_spec import schema
from bridgespec_spec.openapi import http_limit, problem_with

MAX_HOSTS = 1024
# Ten times what a thousand children can have outstanding.
MAX_BACKLOG = 20_000
# A host has one post in flight, so one would do; the rest is for copies that linger in the network.
_REMEMBERED_POSTS = 256


@dataclass(slots=True)
class _Client:
    adapter: Adapter
    last_heard: float = field(default_factory=time.monotonic)
    answers: dict[str, tuple[bytes, Response]] = field(default_factory=dict)  # by request id: a digest, and the answer
    posting: asyncio.Lock = field(default_factory=asyncio.Lock)


class Service:
    def __init__(self, store: Store, permits: Permits) -> None:
        self._store, self._permits = store, permits
        self._clients: dict[str, _Client] = {}
        self._cores: set[Broker] = set()

    def app(self) -> Starlette:
        host = "/v1/hosts/{host_id}"
        routes = [
            Route(f"{host}/commands", self._poll, methods=["GET"]),
            Route(f"{host}/reports", partial(self._post, "Reports", self._report), methods=["POST"]),
            *(
                Route(f"{host}/tools/{tool}", partial(self._post, "Call", partial(self._call, tool)), methods=["POST"])
                for tool in TOOLS
            ),
            Route("/v1/hosts", self._open_host, methods=["POST"]),
            Route(host, self._close_host, methods=["DELETE"]),
        ]
        app = Starlette(routes=routes, exception_handlers={HTTPException: _explain})
        app.router.redirect_slashes = False
        return app

    def close(self, host_ids: list[str] | None = None) -> None:
        """By default, every host."""
        for host_id in list(self._clients) if host_ids is None else host_ids:
            self._clients.pop(host_id).adapter.close()

    def _client(self, request: Request) -> _Client:
        client = self._clients.get(request.path_params["host_id"])
        if client is None:
            raise HTTPException(404, "No such host is open. Open one with POST /v1/hosts, and announce its parents.")
        client.last_heard = time.monotonic()
        return client

    async def _open_host(self, _: Request) -> Response:
        long_ago = time.monotonic() - http_limit("idle_seconds")
        self.close([host_id for host_id, client in self._clients.items() if client.last_heard < long_ago])
        if len(self._clients) >= MAX_HOSTS:
            raise HTTPException(429, f"{MAX_HOSTS} hosts are open. Close one.")
        host_id = secrets.token_hex(8)
        self._clients[host_id] = _Client(Adapter(self._store, self._permits, self._cores))
        return JSONResponse({"host_id": host_id}, 201)

    async def _close_host(self, request: Request) -> Response:
        self._client(request)
        self.close([request.path_params["host_id"]])
        return Response(status_code=204)

    async def _poll(self, request: Request) -> Response:
        host = self._client(request).adapter.host
        after, wait_ms = _number(request, "after"), _number(request, "wait_ms")
        if wait_ms > (longest := schema("core/defs")["$defs"]["wait"]["maximum"]):
            raise HTTPException(400, f"wait_ms is {longest} at most.")
        if after > host.issued:
            raise HTTPException(409, f"The last command that this host was given is {host.issued}.")
        commands = await host.fetch(after, wait_ms / 1000)
        return Response(b'{"commands":[%b]}' % b",".join(commands), media_type="application/json")

    async def _post(
        self, component: str, act: Callable[[Adapter, Json], Awaitable[Response]], request: Request
    ) -> Response:
        """Act once for each request id, and give a repeat the first answer."""
        data = await read_body(request)
        client, body = self._client(request), parse_body(data)
        if wrong := problem_with(component, body):
            raise HTTPException(400, f"The body breaks the schema {component}: {wrong}")
        answers, request_id = client.answers, body["request_id"]
        digest = blake2b(request.scope["path"].encode() + data, digest_size=16).digest()
        async with client.posting:
            if request_id not in answers:
                answers[request_id] = digest, await act(client.adapter, body)
            first, answer = answers[request_id]
            if len(answers) > _REMEMBERED_POSTS:
                del answers[next(iter(answers))]
        if first != digest:
            raise HTTPException(409, "This request_id was used for another request.")
        return answer

    async def _report(self, adapter: Adapter, body: Json) -> Response:
        adapter.take_reports(body["reports"])
        return Response(status_code=204)

    async def _call(self, tool: str, adapter: Adapter, body: Json) -> Response:
        if adapter.host.backlog >= MAX_BACKLOG:
            raise HTTPException(429, f"{MAX_BACKLOG} commands wait to be fetched. Poll, then post this call again.")
        refusal = await adapter.take_call(tool, body)
        return Response(encode(refusal), 422, media_type="application/json") if refusal else Response(status_code=202)


def _number(request: Request, name: str) -> int:
    text, *others = request.query_params.getlist(name) or ["0"]
    if others or not (text.isascii() and text.isdecimal() and len(text) < 100):
        raise HTTPException(400, f"{name} must be one whole number, from 0.")
    return int(text)


async def _explain(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return problem(error)
