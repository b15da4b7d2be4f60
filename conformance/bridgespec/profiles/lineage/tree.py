"""Who delegated to whom, as the engine's pipe shows it."""

from dataclasses import dataclass
from typing import Any

from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import Call, Child, Parent, Thread, Turn
from bridgespec_spec.files import data

SPAWN, FORK, SEND = "subagent", "subagent_fork", "send_message"


def fixed(name: str) -> Any:
    return data("profiles/lineage.yaml")[name]


@dataclass(slots=True, eq=False)
class Node:
    thread: Thread
    #: None for a root.
    caller: "Node | None" = None
    depth: int = 0
    #: The ids of its turns, inherited ones first. None where the trace does not hold them all.
    turn_ids: list[str] | None = None
    seed_length: int | None = 0
    #: For a root: the tools that it was not offered.
    lacks: list[str] | None = None
    #: The latest turn whose outcome has reached its caller.
    told: Turn | None = None


class Tree:
    def __init__(self) -> None:
        self.nodes: dict[Thread | None, Node] = {}
        #: Each root's descendants.
        self.families: dict[Parent | None, list[Node]] = {}

    def named_by(self, call: Call, ledger: Ledger) -> Node | None:
        return self.nodes.get(ledger.threads.get(str(call.arguments.get("subagent_id"))))

    def running(self, root: Parent | None) -> list[Node]:
        return [node for node in self.families.get(root, ()) if node.thread.active_turn]

    def add(self, child: Child, caller: Node) -> Node:
        node = self.nodes[child] = Node(child, caller, caller.depth + 1, [])
        self.families.setdefault(child.parent, []).append(node)
        return node
