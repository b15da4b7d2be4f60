"""Which function serves which desktop method, and the checks that they share."""

from collections.abc import Awaitable, Callable
from functools import partial

from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json
from bridgespec_broker.profiles._shared import check_params
from bridgespec_broker.profiles.controls import catalog, settings, usage
from bridgespec_broker.profiles.controls.approvals import Approvals
from bridgespec_broker.profiles.controls.compaction import Compactions
from bridgespec_broker.profiles.controls.contract import TABLES
from bridgespec_broker.profiles.controls.threads import Threads
from bridgespec_broker.stdio.adapter import Adapter

Control = Callable[[Json], Awaitable[Json]]


def add_controls(adapter: Adapter) -> None:
    relay = adapter.relay
    threads = Threads(relay)
    approvals, compactions = Approvals(relay, threads), Compactions(adapter, threads)
    controls: dict[str, Control] = {
        "controls/models/list": lambda _: catalog.list_models(relay),
        "controls/settings/read": partial(settings.read, threads),
        "controls/settings/update": partial(settings.update, relay, threads),
        "controls/approvals/list": approvals.list_open,
        "controls/approvals/resolve": approvals.resolve,
        "controls/compaction/start": compactions.start,
        "controls/compaction/read": compactions.read,
        "controls/usage/read": partial(usage.read, relay, threads),
    }
    for method, schemas in TABLES["methods"].items():
        adapter.add_method(method, partial(_validated, schemas.get("params"), controls[method]))


def add_frozen_controls(adapter: Adapter) -> None:
    """Nothing else is installed, so there is nothing that a call could switch on."""

    async def refuse(_: Json) -> Json:
        raise Refusal("CONTROLS_FROZEN")

    for method in TABLES["methods"]:
        adapter.add_method(method, refuse)


async def _validated(schema: str | None, control: Control, params: Json) -> Json:
    if schema:
        check_params(f"controls/{schema}", params, "INVALID_INPUT")
    return await control(params)
