"""The runner's side of the `permits` profile."""

from bridgespec.profiles.permits.checker import Permits
from bridgespec.profiles.permits.steps import PLACEHOLDER, awaits, catalog_gains, permit_file, permits

CHECKERS = [Permits]
STEPS = {"permits": permits, "permit_file": permit_file, "awaits": awaits, "catalog_gains": catalog_gains}
PLACEHOLDERS = [PLACEHOLDER]
