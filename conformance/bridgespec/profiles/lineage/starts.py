"""How each subagent starts: what it inherits, what it may do, and what it is told."""

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.frames.reading import obj, rows, text
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import NEVER, Call, Child, Command, Parent, Thread, Turn
from bridgespec.judge.settings import Settings, first_difference, is_wider, same_directory
from bridgespec.judge.strings import strings_in
from bridgespec.profiles.lineage.tree import FORK, SEND, SPAWN, Node, Tree, fixed
from bridgespec.trace import Json, Record
from bridgespec_spec import call_faults

#: Shorter texts turn up in the bridge's own words by chance.
_SHORTEST_QUOTE = 16
_TEXTS_KEPT = 24


class Starts(ProfileChecker):
    tools = frozenset((SPAWN, FORK, SEND))
    tools_rule = "LIN-14"
    hears = frozenset({"item/completed"})

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.tree = Tree()
        #: The parameters of the frame being read, and of the request that started each thread.
        self._params: Json = {}
        self._start_params: dict[Thread, Json] = {}
        self._asked: dict[Command, Json] = {}
        #: The latest words of each session's conversation, each with its turn's id.
        self._said: dict[Thread, list[tuple[str, str]]] = {}
        #: What was injected into each new thread before its first message.
        self._seeds: dict[Thread, list[str]] = {}

    def claims(self, record: Record) -> bool:
        params = self._params = obj(obj(record.frame).get("params"))
        if record.source == "engine" and obj(record.frame).get("method") == "item/completed":
            thread, item = self.ledger.threads.get(str(params.get("threadId"))), obj(params.get("item"))
            if thread and thread in self.tree.nodes and item.get("type") in ("userMessage", "agentMessage"):
                said = self._said.setdefault(thread, [])
                said += [(str(params.get("turnId")), one) for one in _texts(item) if len(one) >= _SHORTEST_QUOTE]
                del said[:-_TEXTS_KEPT]
        return False

    def forget(self, thread: Thread) -> None:
        for table in (self.tree.nodes, self._said, self._seeds, self._start_params):
            table.pop(thread, None)
        if isinstance(thread, Parent):
            self.tree.families.pop(thread, None)

    def opened(self, parent: Parent, offered: list[Json] | None) -> None:
        if parent.managed and parent not in self.tree.nodes:
            self.tree.nodes[parent] = Node(parent, turn_ids=None if offered is None else [])

    def turn_began(self, turn: Turn) -> None:
        if (node := self.tree.nodes.get(turn.thread)) and node.turn_ids is not None:
            node.turn_ids.append(turn.id)

    def called(self, call: Call) -> None:
        if call.tool in self.tools:
            call.faults = call_faults(call.tool, call.raw_arguments)
            call.text = text(call.arguments.get("message" if call.tool == SEND else "prompt"))

    def commanded(self, command: Command) -> None:
        child = command.thread
        if command.kind == "start_thread" and command.call and command.call.tool in self.tools:
            self._asked[command] = self._params
        elif command.kind == "deliver" and child and child in self._start_params and child not in self.tree.nodes:
            self._seeds.setdefault(child, []).extend(one for item in rows(command.items) for one in _texts(obj(item)))
        elif command.kind == "send" and isinstance(child, Child):
            if child in self._start_params and child not in self.tree.nodes:
                self._bind(child, command)
            if (node := self.tree.nodes.get(child)) and node.caller and not child.active_turn:
                self._check_permissions(child, node.caller)

    def concluded(self, command: Command) -> None:
        params = self._asked.pop(command, None)
        if params is not None and isinstance(command.thread, Child):
            self._start_params[command.thread] = params

    def _bind(self, child: Child, send: Command) -> None:
        """The first message says which of the family's calls a new thread serves."""
        root = child.parent
        waiting = [c for c in (root.calls if root else ()) if c.tool in self.tools and c.acted_at == NEVER]
        call = max(
            (c for c in waiting if c.text and c.text in send.text), key=lambda c: len(c.text or ""), default=None
        )
        call = call or next(iter(waiting), None)
        caller = self.tree.nodes.get(call.caller) if call else None
        if call is None or caller is None:
            self.fail("LIN-3", "one child for each call", "a further thread was sent {0}", send.text)
            return
        if not self.expect("LIN-8", call.tool != SEND, "the follow-up in its own session", "a new thread got it"):
            return
        call.child, call.acted_at, send.call, child.origin = child, send.at, call, call
        node, params = self.tree.add(child, caller), self._start_params[child]
        own = caller.thread.settings
        wrong = first_difference(Settings(own.model, own.provider, cwd=own.cwd), child.settings)
        self.expect("LIN-15", not wrong, "its caller's {0} {1}", "{2}", *(wrong or ()))
        effort = child.settings.effort
        self.expect("LIN-15", own.effort in (None, effort), "its caller's effort {0}", "{1}", own.effort, effort)
        self.expect("LIN-15", str(call.text) in send.text, "the prompt {0}", "{1}", call.text, send.text)
        instructions = strings_in([params.get("baseInstructions"), params.get("developerInstructions")])
        told = "\n".join([*instructions, *self._seeds.pop(child, ()), send.text])
        self.expect("LIN-9", fixed("notice") in told, "a notice named {0}", "none in {1}", fixed("notice"), told)
        if child.start and child.start.name == "thread/start":
            missing = {SPAWN, FORK} - {*child.start.tools}
            self.expect("LIN-14", not missing, "the tools to delegate with", "no {0}", sorted(missing))
        said = self._said.get(caller.thread, [])
        leaked = [(turn_id, words) for turn_id, words in said if words in told and words not in str(call.text)]
        if call.tool == FORK:
            self._check_fork(call, node, caller, params, told)
            # The user may have said the same in an earlier turn.
            earlier = [words for turn_id, words in said if turn_id != call.turn_id]
            early = next((w for _, w in leaked if not any(w in other for other in earlier)), None)
            self.expect("LIN-6", not early, "nothing of the open turn", "it also got {0}", early)
        else:
            quoted = leaked[0][1] if leaked else params.get("threadId")
            self.expect("LIN-5", not quoted, "the prompt alone", "it also got {0}", quoted)

    def _check_fork(self, call: Call, node: Node, caller: Node, params: Json, told: str) -> None:
        source, ids = params.get("threadId"), caller.turn_ids
        if ids is None or call.turn_id not in ids:
            node.turn_ids = node.seed_length = None
            return
        ended = ids[: ids.index(call.turn_id)]
        said = [(turn_id, words) for turn_id, words in self._said.get(caller.thread, ()) if turn_id in ended]
        self._said[node.thread] = said
        if source is None:
            taken, missing = ended, _first_missing([words for _, words in said], told)
            self.expect("LIN-7", not missing, "its caller's ended turns, in order", "not {0}", missing)
        elif params.get("lastTurnId") in ids:
            taken = ids[: ids.index(params["lastTurnId"]) + 1]
        else:
            taken = ids[: ids.index(params["beforeTurnId"])] if params.get("beforeTurnId") in ids else ids
        taken = list(taken) if source in (None, caller.thread.id) else []
        node.turn_ids, node.seed_length = taken, len(taken)
        self.expect("LIN-6", call.turn_id not in taken, "nothing of the open turn {0}", "it was copied", call.turn_id)
        texts = "all {0} ended turns of its caller", "{1} of them"
        self.expect(
            "LIN-7", len(taken) >= len(ended) and source in (None, caller.thread.id), *texts, len(ended), len(taken)
        )

    def _check_permissions(self, child: Child, caller: Node) -> None:
        held = child.settings
        self.expect("LIN-10", held.approval == "never", "the approval policy never", "{0}", held.approval)
        # Sealed: no wider than its caller is now, nor than it was itself at its start.
        limits = [
            caller.thread.settings,
            *([Settings(sandbox=child.start.got.sandbox)] if child.start and child.start.got else []),
        ]
        wider = next((limit for limit in limits if is_wider(held, Settings(cwd=held.cwd).overlaid(limit))), None)
        self.expect("LIN-11", not wider, "a sandbox within {0}", "{1}", wider and wider.sandbox, held.sandbox)
        own = caller.thread.settings
        if own.cwd and held.cwd and obj(own.sandbox).get("type") == obj(held.sandbox).get("type") == "workspaceWrite":
            texts = "no writing outside its caller's directory {0}", "it may write in {1}"
            self.expect("LIN-11", same_directory(own.cwd, held.cwd), *texts, own.cwd, held.cwd)


def _texts(item: Json) -> list[str]:
    """In the order in which a model reads them."""
    parts = [item.get("text"), item.get("output"), item.get("content")]
    parts += [obj(part).get("text") for part in (*rows(item.get("content")), *rows(item.get("output")))]
    return [part for part in parts if isinstance(part, str)]


def _first_missing(texts: list[str], seed: str) -> str | None:
    place = 0
    for words in texts:
        if (found := seed.find(words, place)) < 0:
            return words
        place = found + len(words)
    return None


def tree_of(ledger: Ledger) -> Tree:
    return ledger.audience.find(Starts).tree
