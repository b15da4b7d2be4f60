"""The checkers of the core rules, one module for each concern."""

from bridgespec.judge.checker import Checker
from bridgespec.judge.checkers.admission import Admission
from bridgespec.judge.checkers.deliveries import Deliveries
from bridgespec.judge.checkers.judgments import Judgments
from bridgespec.judge.checkers.lifecycle import Lifecycle
from bridgespec.judge.checkers.privacy import Privacy
from bridgespec.judge.checkers.questions import Questions
from bridgespec.judge.checkers.sends import Sends
from bridgespec.judge.checkers.snapshots import Snapshots
from bridgespec.judge.checkers.waits import Waits
from bridgespec.judge.checkers.wakes import Wakes

# Admission and Waits come before Snapshots: they judge an answer by what the bridge had shown before it.
CORE_CHECKERS: tuple[type[Checker], ...] = (
    Admission,
    Waits,
    Sends,
    Judgments,
    Questions,
    Snapshots,
    Deliveries,
    Wakes,
    Lifecycle,
    Privacy,
)
