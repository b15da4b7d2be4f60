"""The runner's side of the `controls` profile."""

from bridgespec.profiles.controls.checker import Controls
from bridgespec.profiles.controls.steps import desktop_answers, endless_pages, engine_gives

CHECKERS = [Controls]
STEPS = {"engine_gives": engine_gives, "endless_pages": endless_pages, "desktop_answers": desktop_answers}
