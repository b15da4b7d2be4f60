"""Building the results of a profile's tools and methods."""

from typing import Any

from bridgespec_broker.port import Json


def known(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
