"""The two places where a bridge is put around the broker."""

from functools import partial
from types import SimpleNamespace


class _Host:
    """The bridge's commands, and the adapter's for anything that the port lacks."""

    def __init__(self, bridge):
        self._bridge = bridge

    def __getattr__(self, name):
        return getattr(self._bridge if hasattr(type(self._bridge), name) else self._bridge.host, name)


def wrap_port(bridge):
    from bridgespec_broker.broker import Broker

    build = Broker.__init__

    def build_wrapped(broker, host, *rest, **options):
        bridge.host = host
        build(broker, _Host(bridge), *rest, **options)
        bridge.core = SimpleNamespace(call=broker.call, report=broker.report)
        broker.call, broker.report = bridge.call, bridge.report

    Broker.__init__ = build_wrapped


def filter_pipes(bridge, pipes):
    """In the broker's own process, since a second one would double the cost of starting."""
    from bridgespec_broker.stdio.relay import Relay

    build = Relay.__init__

    def each_line(pipe, lines):
        for line in lines:
            bridge.line(pipe, line)

    def build_filtered(relay, *rest, **options):
        build(relay, *rest, **options)
        for pipe in pipes:
            end, is_read = getattr(relay, pipe), pipe.startswith("from")
            method = "on_lines" if is_read else "write"
            bridge.outlets[pipe] = lambda line, onward=getattr(end, method): onward([line])  # noqa: B008
            setattr(end, method, partial(each_line, pipe))
            if is_read:
                end.data_received = lambda data, pipe=pipe, take=end.data_received: take(bridge.read(pipe, data))

    Relay.__init__ = build_filtered
