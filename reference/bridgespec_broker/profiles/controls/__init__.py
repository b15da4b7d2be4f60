"""The `controls` profile: desktop methods for models, settings, approvals, compaction and usage."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridgespec_broker.stdio.adapter import Adapter


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--frozen", action="store_true", help="refuse every control for as long as the broker runs")


def install(adapter: Adapter, args: argparse.Namespace) -> None:
    from bridgespec_broker.profiles.controls.methods import add_controls, add_frozen_controls

    (add_frozen_controls if args.frozen else add_controls)(adapter)
