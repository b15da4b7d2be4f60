"""What a request must pass before it is acted on. Each refusal is an `HTTPException`."""

import json
import re
import secrets
from typing import Any, NoReturn

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bridgespec_spec.openapi import TOKEN_VARIABLE, http_limit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def problem(error: HTTPException) -> Response:
    body = {"status": error.status_code, "detail": error.detail.encode(errors="replace").decode()}
    return JSONResponse(body, error.status_code, error.headers, "application/problem+json")


class Gate:
    """Lets in only those who hold the token, and no web page: one can reach loopback under a name of its own."""

    def __init__(self, app: ASGIApp, token: str, own_name: str) -> None:
        self._app, self._token, self._names = app, token.encode(), {own_name.lower(), *_LOOPBACK}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), scope["server"][0])
        await (problem(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers, local_address: str) -> HTTPException | None:
        host = headers.get("host", "").lower()
        if re.sub(r":\d+$", "", host).strip("[]") not in (*self._names, local_address):
            return HTTPException(403, "The Host header names another site. Use the address that the broker printed.")
        if any(origin.lower() != f"http://{host}" for origin in headers.getlist("origin")):
            return HTTPException(403, "Requests from web pages are refused.")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode("latin-1"), self._token):
            detail = f"Send `Authorization: Bearer TOKEN`, with the broker's {TOKEN_VARIABLE}."
            return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return None


async def read_body(request: Request) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send `Content-Type: application/json`.")
    most, body = http_limit("body_bytes"), bytearray()
    too_large = HTTPException(413, f"The body is larger than {most >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return bytes(body)


def parse_body(body: bytes) -> Any:
    deepest = http_limit("nesting")
    too_deep = HTTPException(400, f"The body is nested more than {deepest} levels deep.")
    try:
        value = json.loads(body.decode("utf-8-sig"), parse_constant=_no_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}") from None
    if body.count(b"[") + body.count(b"{") > deepest and _depth(value) > deepest:
        raise too_deep
    return value


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [part for part in level if isinstance(part, dict | list)]:
        depth += 1
        level = [item for part in level for item in (part.values() if isinstance(part, dict) else part)]
    return depth
