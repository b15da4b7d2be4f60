"""Reports to the parents that asked for them, and the turns that those reports open."""

import time
from collections import defaultdict

from bridgespec_broker.parent import Parent
from bridgespec_broker.port import Json, ParentContinued, Report, TurnEnded, TurnStarted
from bridgespec_broker.profiles.tasks.records import Records, new_id
from bridgespec_broker.profiles.tasks.signals import AccessChanged, Signals, UserNeeded
from bridgespec_broker.stdio.adapter import Adapter


class Watch:
    def __init__(self, watches: "Watches", parent: Parent, task_id: str, session_id: str) -> None:
        self._watches, self.parent, self.task_id, self.session_id = watches, parent, task_id, session_id
        self.reported = self.unread = 0
        self.notified_ms: int | None = None
        self.held: list[str] = []  # the causes of reports that a stopped parent did not get
        self.unconfirmed = False

    def hear(self, report: Report) -> None:
        if isinstance(report, AccessChanged):
            self._watches.keeps(self)
        elif isinstance(report, TurnEnded | UserNeeded):
            cause = "turn_ended" if isinstance(report, TurnEnded) else "needs_attention"
            self.parent.broker.spawn(self._watches.deliver(self, cause))


class Watches:
    def __init__(self, adapter: Adapter, records: Records, signals: Signals) -> None:
        self._records, self._signals = records, signals
        self.of: defaultdict[str, dict[str, Watch]] = defaultdict(dict)  # by parent, then by task
        self._woken: set[str] = set()  # parents whose next turn a report opens
        self.report_turns: dict[str, str] = {}  # by parent
        adapter.listeners.append(self._follow_parent)

    def start(self, parent: Parent, task_id: str, session_id: str) -> None:
        if task_id not in self.of[parent.id]:
            watch = self.of[parent.id][task_id] = Watch(self, parent, task_id, session_id)
            self._signals.listen(session_id, watch.hear)
            parent.has_delegated = True  # so that it stays subscribed

    def stop(self, parent: Parent, task_id: str) -> None:
        if watch := self.of[parent.id].pop(task_id, None):
            self._signals.leave(watch.session_id, watch.hear)

    def keeps(self, watch: Watch) -> bool:
        """A watch ends with the access that it needs."""
        task = self._records.task(watch.task_id)
        if not (task and task.is_read_by(watch.parent.id)):
            self.stop(watch.parent, watch.task_id)
        return self.of[watch.parent.id].get(watch.task_id) is watch

    async def deliver(self, watch: Watch, cause: str) -> bool:
        parent = watch.parent
        async with parent.delivery_lock:
            if not self.keeps(watch):
                return False
            if parent.stopped:
                watch.held.append(cause)
                return False
            event: Json = {
                "event": "task_report",
                "event_id": new_id("report"),
                "taskId": watch.task_id,
                "cause": cause,
            }
            self._woken.add(parent.id)
            delivery, _ = await parent.deliver(event)
            if not parent.awaits_wake:
                self._woken.discard(parent.id)
        if delivery == "unconfirmed":
            watch.unconfirmed = True
            return False
        watch.reported, watch.unread, watch.notified_ms = watch.reported + 1, watch.unread + 1, time.time_ns() // 10**6
        return True

    def _follow_parent(self, report: Report) -> None:
        if isinstance(report, ParentContinued):
            self._woken.discard(report.thread_id)
            self.report_turns.pop(report.thread_id, None)
        elif isinstance(report, TurnStarted) and report.thread_id in self._woken:
            self._woken.remove(report.thread_id)
            self.report_turns[report.thread_id] = report.turn_id
