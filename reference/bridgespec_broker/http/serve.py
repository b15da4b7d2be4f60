"""Runs the server until it is interrupted."""

import asyncio
import os
import secrets
import socket

import uvicorn

from bridgespec_broker.errors import StartupError, log_fault, warn
from bridgespec_broker.http.app import Service
from bridgespec_broker.http.guards import Gate
from bridgespec_broker.permits import Permits
from bridgespec_broker.store import Store
from bridgespec_spec.openapi import TOKEN_VARIABLE


def serve(address: tuple[str, int], store: Store, permits: Permits) -> None:
    host, port = address
    listener, service = _listen(host, port), Service(store, permits)
    warn(f"listening on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        token = secrets.token_urlsafe(24)
        warn(f"made a token, since none was set: {TOKEN_VARIABLE}={token}")

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            asyncio.get_running_loop().set_exception_handler(log_fault)
            await super().startup(sockets)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            service.close()  # ends the polls, which uvicorn would wait for
            await super().shutdown(sockets)

    config = uvicorn.Config(
        Gate(service.app(), token, host),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=1,
    )
    Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StartupError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, a response's body waits some 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
