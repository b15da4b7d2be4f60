"""The freedoms of the lineage profile."""

from tests.bridges.bridge import Fair
from tests.bridges.seeding import _Seeding


class ForksBySeeding(_Seeding, Fair): ...
