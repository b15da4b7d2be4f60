"""The runner's side of the `permits` profile."""

from bridgespec.profiles.permits.checker import Permits

CHECKERS = [Permits]
