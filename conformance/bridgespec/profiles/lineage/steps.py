"""The profile has no steps of its own."""

from bridgespec.profiles.permits.steps import permits_if_given

STEPS = {"permits": permits_if_given}
