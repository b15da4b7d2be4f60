"""A base for bridges that read or apply permits in another way. Each method stands in for one of the broker's."""

import json
from types import SimpleNamespace


class Permitting:
    def __init__(self):
        from bridgespec_broker import permits
        from bridgespec_broker.session import Session

        super().__init__()
        self.permits = None  # the broker's `Permits`
        kind = permits.Permits
        self._own = SimpleNamespace(
            build=kind.__init__,
            check=kind.check,
            covers=kind.covers,
            parse=permits.parse_permits,
            matches=permits.matches,
            may_run_on=Session.is_permitted,
        )

        def build(built, *arguments):
            self.permits = built
            self._own.build(built, *arguments)

        kind.__init__, kind.check, kind.covers = build, self.check, self.covers
        permits.parse_permits, permits.matches = self.parse, self.matches
        Session.is_permitted = lambda session: self.may_run_on(session)

    def parse(self, data):
        return self._own.parse(data)

    def matches(self, name, pattern):
        return self._own.matches(name, pattern)

    def covers(self, parent, model, effort, task_name):
        return self._own.covers(self.permits, parent, model, effort, task_name)

    def check(self, parent, model, effort, task_name):
        """Before a thread is started or a message sent. Raises the refusal."""
        self._own.check(self.permits, parent, model, effort, task_name)

    def may_run_on(self, session):
        return self._own.may_run_on(session)


def edited(data, edit):
    """The file, after `edit` has changed each entry in place."""
    document = json.loads(data)
    for entry in document["permits"]:
        edit(entry)
    return json.dumps(document).encode()
