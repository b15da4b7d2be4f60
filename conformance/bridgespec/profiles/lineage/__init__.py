"""The runner's side of the `lineage` profile."""

from bridgespec.profiles.lineage.approvals import Approvals
from bridgespec.profiles.lineage.calls import Calls
from bridgespec.profiles.lineage.headers import Headers
from bridgespec.profiles.lineage.starts import Starts

CHECKERS = [Starts, Calls, Headers, Approvals]
