"""The runner's side of the `controls` profile."""

from bridgespec.profiles.controls.checker import Controls

CHECKERS = [Controls]
