"""The runner's side of the `summaries` profile."""

from bridgespec.profiles.summaries.checker import Summaries

CHECKERS = [Summaries]
