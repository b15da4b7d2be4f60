"""The runner's side of the `tasks` profile."""

from bridgespec.profiles.tasks.access import Access
from bridgespec.profiles.tasks.admission import Admission
from bridgespec.profiles.tasks.cards import Cards
from bridgespec.profiles.tasks.creation import Creation
from bridgespec.profiles.tasks.messages import Messages
from bridgespec.profiles.tasks.reading import Reading
from bridgespec.profiles.tasks.reports import Reports
from bridgespec.profiles.tasks.sessions import Sessions
from bridgespec.profiles.tasks.stops import Stops

# Admission judges an answer by the state before it, and tells the others whether to believe it.
CHECKERS = [Sessions, Admission, Creation, Messages, Stops, Reading, Reports, Access, Cards]
