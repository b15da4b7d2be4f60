"""Steps in which the host itself misbehaves, to try the rules of the binding."""

import asyncio
import contextlib
from functools import partial

from bridgespec.http.client import Connection, ExchangeError
from bridgespec.http.link import Host, HttpLink
from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.live.session import TargetGoneError
from bridgespec.trace import dump_json
from bridgespec_spec.openapi import TOKEN_VARIABLE, document


async def act(cast: Cast, action: str) -> None:
    link = cast.session.link
    if not isinstance(link, HttpLink) or link.host is None:
        raise ImpossibleStepError("it needs the HTTP binding")
    if action == "omits_token":
        await _try_without_token(cast, link, link.host)
    else:
        link.host.on_broken = partial(cast.session.observe, cast.scope)
        link.host.channel.loses_answers_to.add(action.removeprefix("repeats_"))


async def _try_without_token(cast: Cast, link: HttpLink, host: Host) -> None:
    if (token := link.server.token) is None:
        raise ImpossibleStepError(f"{TOKEN_VARIABLE} is not set")
    for words, wrong in (("no token", None), ("a wrong token", f"{token[:-1]}{'A' if token[-1] != 'A' else 'B'}")):
        for method, path, body in _examples(host.channel.path):
            with contextlib.closing(Connection(link.server.url, wrong)) as connection:
                try:
                    answer = await asyncio.wait_for(connection.request(method, path, body), 2 * cast.session.timeout)
                except (ExchangeError, TimeoutError) as error:
                    cast.session.lost(str(error) or f"did not answer {method} {path}")
                    raise TargetGoneError from None
            if answer.status != 401:
                cast.fail(f"401 for {method} {path} with {words}", str(answer.status), "HTTP-4")
    cast.session.observe(cast.scope, "HTTP-4")


def _examples(host_path: str) -> list[tuple[str, str, bytes]]:
    """Each operation, with the example that openapi.yaml gives for its body."""
    requests = []
    for template, operations in document()["paths"].items():
        for method in operations.keys() - {"parameters"}:
            media = operations[method].get("requestBody", {}).get("content", {}).get("application/json", {})
            example = media.get("example") or next((one["value"] for one in media.get("examples", {}).values()), None)
            path = template.replace("/v1/hosts/{host_id}", host_path)
            requests.append((method.upper(), path, dump_json(example) if example else b""))
    return requests
