"""The runner's side of the `lineage` profile."""

from bridgespec.profiles.lineage.approvals import Approvals
from bridgespec.profiles.lineage.calls import Calls
from bridgespec.profiles.lineage.headers import Headers
from bridgespec.profiles.lineage.starts import Starts
from bridgespec.profiles.permits.steps import permits_if_given

CHECKERS = [Starts, Calls, Headers, Approvals]
STEPS = {"permits": permits_if_given}
