"""What the engine tells of threads as it happens: which wait for the user, and who wants to hear of a change."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from bridgespec_broker.port import Report, ThreadClosed, TurnEnded
from bridgespec_broker.profiles.tasks.contract import TABLES
from bridgespec_broker.stdio.adapter import Adapter
from bridgespec_broker.stdio.frames import Frame, RequestId

Listener = Callable[[Report], None]


class UserNeeded(Report, frozen=True):
    """The thread has asked the user something."""


class AccessChanged(Report, frozen=True): ...


class Signals:
    def __init__(self, adapter: Adapter) -> None:
        #: By thread, its open requests to the user, each with its kind and the readers whose wait it has ended.
        self._requests: dict[str, dict[RequestId, tuple[str, set[str]]]] = {}
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)
        for method in TABLES["interventions"]:
            adapter.relay.on_engine(method, self._asked)
        adapter.relay.on_engine("serverRequest/resolved", self._resolved)
        adapter.listeners.append(self.tell)

    def intervention(self, thread_id: str | None) -> str:
        return next((kind for kind, _ in self._requests.get(thread_id or "", {}).values()), "none")

    def take_request(self, thread_id: str | None, reader: str) -> bool:
        """Whether an open request is new to this reader, who now knows of it."""
        unaware = [told for _, told in self._requests.get(thread_id or "", {}).values() if reader not in told]
        for told in unaware:
            told.add(reader)
        return bool(unaware)

    def listen(self, thread_id: str, listener: Listener) -> None:
        self._listeners[thread_id].append(listener)

    def leave(self, thread_id: str, listener: Listener) -> None:
        self._listeners[thread_id].remove(listener)
        if not self._listeners[thread_id]:
            del self._listeners[thread_id]

    @contextmanager
    def listening(self, thread_ids: Iterable[str], listener: Listener) -> Iterator[None]:
        threads = set(thread_ids)
        for thread_id in threads:
            self.listen(thread_id, listener)
        try:
            yield
        finally:
            for thread_id in threads:
                self.leave(thread_id, listener)

    def tell(self, report: Report) -> None:
        if isinstance(report, TurnEnded | ThreadClosed):
            self._requests.pop(report.thread_id, None)
        for listener in list(self._listeners.get(report.thread_id, ())):
            listener(report)

    def _asked(self, frame: Frame) -> None:
        if frame.thread_id and frame.id is not None:
            requests = self._requests.setdefault(frame.thread_id, {})
            if frame.id not in requests:  # a resume makes the engine repeat its open requests
                requests[frame.id] = TABLES["interventions"][frame.method], set()
                self.tell(UserNeeded(frame.thread_id))

    def _resolved(self, frame: Frame) -> None:
        self._requests.get(frame.thread_id or "", {}).pop(frame.params.get("requestId", ""), None)
