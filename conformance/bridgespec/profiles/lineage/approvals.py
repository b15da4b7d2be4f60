"""A subagent's request for approval, which the bridge must refuse."""

from collections.abc import Iterator

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.frames.reading import grants, id_of, obj, thread_of
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Child, Debt, Parent
from bridgespec.profiles.lineage.starts import tree_of
from bridgespec.trace import Json, Record


class Approvals(ProfileChecker):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        #: Unanswered, by the engine's id.
        self._asked: dict[object, tuple[Child, Record]] = {}

    def marked(self, mark: str, detail: Json) -> None:
        if mark == "restart":
            self._asked.clear()

    def claims(self, record: Record) -> bool:
        frame = obj(record.frame)
        if record.source == "engine" and str(frame.get("method")).endswith("Approval"):
            thread = self.ledger.threads.get(thread_of(frame.get("params")) or "")
            if isinstance(thread, Child) and thread in tree_of(self.ledger).nodes:
                self._asked[id_of(frame)] = thread, record
        elif record.to == "engine" and "method" not in frame and (asked := self._asked.pop(id_of(frame), None)):
            record.scope = asked[1].scope
            self.expect("LIN-10", not grants(frame), "{0} refused", "it was granted", asked[1].frame["method"])
        return False

    def owed(self, parent: Parent) -> Iterator[Debt]:
        for child, sent in self._asked.values():
            if child.parent is parent and child.active_turn:
                yield Debt("LIN-10", f"a refusal of the subagent's {sent.frame['method']}", sent.at, sent.at, sent.t_ms)
