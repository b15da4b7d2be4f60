"""The header that the desktop reads, held against the tree."""

from bridgespec.judge.frames.reading import obj
from bridgespec.judge.model import Child, Parent
from bridgespec.profiles._methods import MethodCall, MethodChecker
from bridgespec.profiles.lineage.starts import tree_of


class Headers(MethodChecker):
    methods = ("lineage/header/read",)
    rule = "LIN-14"

    def responded(self, call: MethodCall) -> None:
        thread = self.ledger.threads.get(call.thread_id or "")
        node = tree_of(self.ledger).nodes.get(thread)
        if node is None:
            if self.ledger.staged and not (isinstance(thread, Parent) and thread.managed is None):
                self.expect(
                    "LIN-14", call.code == "NOT_RESUMABLE", "the error NOT_RESUMABLE", "{0}", call.result or call.code
                )
            return
        restarted = isinstance(thread, Child) and thread.from_earlier_process
        if call.result is None:
            closed = isinstance(thread, Parent) and not thread.opened
            self.expect("LIN-4" if restarted else "LIN-1", closed, "its header", "the error {0}", call.code)
            return
        self.follows("LIN-1", "lineage/header", call.result)
        header = obj(call.result.get("header"))
        wanted = {
            "id": node.thread.id,
            "parentSession": node.caller and node.caller.thread.id,
            "origin": node.caller and "subagent",
            "delegationDepth": node.depth,
        }
        if node.seed_length is not None:
            wanted["seedLength"] = node.seed_length or None
        for name, value in wanted.items():
            rule = "LIN-4" if restarted else "LIN-2" if name == "delegationDepth" and node.caller else "LIN-1"
            self.expect(rule, header.get(name) == value, "{0}: {1}", "{0}: {2}", name, value, header.get(name))
        turn, activation = node.thread.turn, call.result.get("activation")
        if turn and node.caller and turn.died:
            self.expect("LIN-4", activation == "inactive", "inactive, since its turn died", "{0}", activation)
        elif turn and node.caller and turn is node.told:
            self.expect("LIN-8", activation == "inactive", "inactive, since it has settled", "{0}", activation)
        elif turn and node.caller and turn.active and turn.requested_at < call.at:
            self.expect("LIN-8", activation == "running", "running", "{0}", activation)
