"""One server for all of tests/bridges, since a process for each would take minutes: /NAME/v1/... is the bridge NAME."""

import sys
from contextvars import ContextVar
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from bridgespec_broker.broker import Broker
from bridgespec_broker.cli import main
from bridgespec_broker.http import app, guards
from tests import bridges
from tests.bridges import seams

BRIDGES = {bridge.name: bridge for bridge in bridges.broken_bridges() + bridges.fair_bridges()}
chosen = ContextVar("chosen")
admit, plain_adapter, plain_init = guards.Gate.__call__, app.Adapter, Broker.__init__


async def choose_bridge(gate, scope, receive, send):
    _, name, path = scope["path"].split("/", 2)
    chosen.set(BRIDGES[name])
    await admit(gate, scope | {"path": f"/{path}"}, receive, send)


def wrapped_adapter(*arguments):
    seams.wrap_port(chosen.get()())
    try:
        return plain_adapter(*arguments)
    finally:
        Broker.__init__ = plain_init


guards.Gate.__call__, app.Adapter = choose_bridge, wrapped_adapter
sys.exit(main())
