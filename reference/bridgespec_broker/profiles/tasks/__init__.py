"""The `tasks` profile: visible child sessions, driven by the `conductor_` tools and shown on the desktop's cards."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridgespec_broker.stdio.adapter import Adapter


def install(adapter: Adapter, args: argparse.Namespace) -> None:
    from bridgespec_broker.profiles.tasks.tools import add_tasks

    add_tasks(adapter)
