"""The freedoms of the permits profile."""

import math

from tests.bridges.bridge import Fair
from tests.bridges.permitting import Permitting


class OtherPermitReading(Permitting, Fair):
    """Polls once a second, reads only a file whose time has changed, drops fractions, and gives a reason."""

    def __init__(self):
        from bridgespec_broker import broker, permits

        super().__init__()
        broker.PERMIT_POLL_S = 1.0
        refresh = permits.Permits.refresh

        def refresh_if_saved(own):
            saved = int(own.file.stat().st_mtime) if own.file and own.file.is_file() else None
            if saved is None or self.first("permit file", saved):
                refresh(own)

        permits.Permits.refresh = refresh_if_saved

    def parse(self, data):
        def rounded(permit):
            return permit._replace(expires_at=permit.expires_at // 1) if permit.expires_at < math.inf else permit

        return {parent: list(map(rounded, permits)) for parent, permits in super().parse(data).items()}

    def result(self, call, payload):
        super().result(call, payload)
        if "AUTHORIZATION" in payload.get("error", ""):
            payload["error"] += ": ask the user"
