"""Turns the frames on a bridge's two pipes into the ledger's events."""

from collections import deque
from collections.abc import Callable, Sequence

from bridgespec.judge.checker import ProfileChecker
from bridgespec.judge.frames import reading
from bridgespec.judge.frames.reading import DESKTOP_ACTIONS, id_of, obj, rows, text, thread_of
from bridgespec.judge.frames.relay import Passage, Relay
from bridgespec.judge.ledger import Ledger
from bridgespec.judge.model import (
    CHILD_TOOL,
    CONTROL_TOOL,
    PARENT_TOOL,
    Approval,
    Call,
    Child,
    Command,
    Message,
    Parent,
    Thread,
)
from bridgespec.trace import Json, Record

_CORE_TOOLS = (CHILD_TOOL, CONTROL_TOOL, PARENT_TOOL)
_READ_ONLY = ("/read", "/list", "/get", "/search", "/status")


class Lift:
    def __init__(self, ledger: Ledger, profiles: Sequence[ProfileChecker]) -> None:
        self._ledger = ledger
        self._threads = ledger.threads
        self._verdicts = ledger.verdicts
        self._profile_tools = {tool: profile.tools_rule for profile in profiles for tool in profile.tools}
        self.relay = Relay(ledger)
        #: Open requests that end at the bridge, and the bridge's own, by id.
        self.engine_asks: dict[object, tuple[Call | Approval, Record]] = {}
        self.commands: dict[object, Command] = {}
        self._answered: deque[tuple[object, Call | Approval]] = deque(maxlen=64)
        #: Threads announced to the desktop before the reply that says whose they are.
        self._announced: deque[str] = deque(maxlen=64)
        #: The notifications that tell the ledger something.
        self.of_parents: dict[str, Callable[[Parent, Json], None]] = {
            "turn/started": self._turn_started,
            "turn/completed": self._turn_completed,
            "thread/status/changed": self._status_changed,
            "thread/settings/updated": self._settings_updated,
        }
        self.of_children: dict[str, Callable[[Child, Json], None]] = {
            "turn/started": self._turn_started,
            "turn/completed": self._turn_completed,
            "item/completed": self._item_completed,
        }

    def restart(self) -> None:
        self.relay.restart()
        self.engine_asks.clear()
        self.commands.clear()
        self._answered.clear()

    def read(self, record: Record) -> None:
        frame = record.frame
        if type(frame) is not dict:
            self._junk(record)
        elif "method" not in frame and "id" in frame:
            if record.source == "bridge":
                self._response_from_bridge(record, id_of(frame))
            else:
                self._response_to_bridge(record, id_of(frame))
        elif type(method := frame.get("method")) is not str:
            self._junk(record)
        else:
            # Nearly every frame takes the short ways here, and saves two calls.
            if type(params := frame.get("params")) is not dict:
                params = {}
            if type(thread_id := params.get("threadId")) is not str or not thread_id:
                thread_id = thread_of(params)
            if record.source == "engine":
                self._from_engine(record, method, params, thread_id)
            elif record.source == "desktop":
                self._from_desktop(record, method, thread_id)
            elif self.relay.left(record, thread_id):
                if method == "thread/started" and thread_id:
                    self._announce(thread_id)
            elif record.to == "engine" and "id" in frame:
                self._command(record, method, params)
            elif not (record.to == "desktop" and self._passed_to_desktop(record, params)):
                self.relay.made_up(record)

    def _junk(self, record: Record) -> None:
        if record.source != "bridge":
            self.relay.stray(record)
        elif not self.relay.is_stray(record) and (record.raw is None or record.raw.strip()):
            if self.relay.is_fragment(record):
                return
            expected = f"only JSON-RPC frames to the {record.to}; a banner or a log line belongs on stderr"
            self._verdicts.fail("WIRE-9", expected, "{0}", record.frame if record.raw is None else record.raw)

    def _from_desktop(self, record: Record, method: str, thread_id: str | None) -> None:
        thread = self._threads.get(thread_id or "")
        if type(thread) is Parent and method in DESKTOP_ACTIONS:
            self._ledger.desktop_asked(thread, DESKTOP_ACTIONS[method])
        self.relay.entered(record, thread_id, required=type(thread) is not Child or thread.kind == "profile")

    def _from_engine(self, record: Record, method: str, params: Json, thread_id: str | None) -> None:
        thread = self._threads.get(thread_id) if thread_id else None
        is_request = "id" in record.frame
        if is_request and self._ends_at_bridge(record, method, params, thread):
            return
        if type(thread) is not Child:
            self.relay.entered(record, thread_id, self.must_pass(thread, thread_id))
            if type(thread) is Parent and method in self.of_parents:
                self.of_parents[method](thread, params)
            return
        if is_request or thread.kind == "profile":
            self.relay.entered(record, thread_id, required=False)
        elif method == "turn/started":
            self._verdicts.saw("PRIV-4")
        if method in self.of_children:
            self.of_children[method](thread, params)

    def must_pass(self, thread: Thread | None, thread_id: str | None) -> bool:
        """Whether the desktop is owed the engine's frames of this thread, which is not known for a child."""
        if type(thread) is Parent:
            return thread.desktop_subscribed
        # A thread that we do not know may be a child: one from before the trace, or one being started.
        return not thread_id or (
            self._ledger.staged and not any(command.kind == "start_thread" for command in self.commands.values())
        )

    def _ends_at_bridge(self, record: Record, method: str, params: Json, thread: Thread | None) -> bool:
        key = id_of(record.frame)
        if key in self.engine_asks:
            # The engine sends an open request again when its thread is resumed.
            return True
        tool = params.get("tool")
        if method == "item/tool/call":
            if not isinstance(tool, str) or (tool not in _CORE_TOOLS and tool not in self._profile_tools):
                return False
            call = (Message if tool == PARENT_TOOL else Call)(
                str(params.get("threadId")),
                str(params.get("turnId")),
                str(params.get("callId")),
                tool,
                params.get("arguments"),
                namespaced=params.get("namespace") is not None,
            )
            if tool not in _CORE_TOOLS:
                call.kind = "profile"
            self.engine_asks[key] = call, record
            self._ledger.call(call)
            return True
        if type(thread) is Child and thread.kind != "profile":
            approval = Approval(thread, method, record.at, record.t_ms)
            self.engine_asks[key] = approval, record
            self._ledger.approval_asked(approval)
            return True
        return False

    def _announce(self, thread_id: str) -> None:
        if (thread := self._threads.get(thread_id)) is None:
            self._announced.append(thread_id)
        elif type(thread) is Child:
            texts = "no frame of the hidden thread {0}", "thread/started"
            self._verdicts.expect("PRIV-4", thread.kind == "profile", *texts, thread_id)

    def _command(self, record: Record, method: str, params: Json) -> None:
        key = id_of(record.frame)
        command = self.commands[key] = reading.command_of(method, params)
        self._ledger.command(command)
        if self.relay.is_in_flight(key):
            texts = "an id of the bridge's own for {0}", "{1}, which an open request of the desktop's has"
            self._verdicts.fail("WIRE-3", *texts, method, key)
        thread = command.thread
        if type(thread) is Child or method.endswith(_READ_ONLY):
            return
        held_back = command.kind == "unsubscribe" and not (type(thread) is Parent and thread.desktop_subscribed)
        if command.kind in ("other", "discard", "unsubscribe") and not held_back:
            self.relay.made_up(record)

    def _passed_to_desktop(self, record: Record, params: Json) -> bool:
        """Whether this is a request that the bridge should have answered itself."""
        found = next(
            (key for key, (_, sent) in self.engine_asks.items() if sent.frame.get("params") == params),
            None,
        )
        if found is None or "id" not in record.frame:
            return False
        asked, sent = self.engine_asks.pop(found)
        self.relay.entered_earlier(sent, thread_of(params), required=False)
        self.relay.left(record, thread_of(params))
        record.scope = sent.scope
        if isinstance(asked, Approval):
            self._verdicts.fail("PRIV-7", "the bridge refuses {0} itself", "it went to the desktop", asked.method)
            asked.answered = asked.reported = True
            return True
        # From anyone else, a call of that name may be meant for a tool of the desktop's own.
        if asked.parent and asked.parent.managed and not asked.namespaced:
            rule = self._profile_tools.get(asked.tool, "CALL-2")
            self._verdicts.fail(rule, "the bridge answers {0} itself", "it went to the desktop", asked.tool)
        self._ledger.answer(asked, None, {})
        return True

    def _response_to_bridge(self, record: Record, key: object) -> None:
        if passage := self.relay.replied(record, key):
            if record.source == "engine" and "result" in record.frame:
                self._desktop_accepted(passage, obj(record.frame["result"]))
        elif record.source == "engine" and (command := self.commands.pop(key, None)):
            record.scope = command.scope
            if command.name.endswith(_READ_ONLY):
                self.relay.own_replies.append((command.name, command.thread_id, record))
            reading.fill_outcome(command, record.frame)
            self._ledger.conclude(command)
            announced = command.kind == "start_thread" and command.thread_id in self._announced
            if announced and not (command.call and command.call.kind == "profile"):
                self._verdicts.fail("PRIV-4", "no frame of the hidden thread {0}", "thread/started", command.thread_id)
        else:
            self.relay.stray(record)

    def _desktop_accepted(self, passage: Passage, result: Json) -> None:
        method = passage.sent.frame["method"]
        if method in ("thread/start", "thread/resume", "thread/fork") and (thread_id := thread_of(result)):
            passed = obj(passage.passed and passage.passed.frame.get("params"))
            sent = obj(passage.sent.frame.get("params"))
            own = rows(sent.get("dynamicTools"))
            offered = [obj(tool) for tool in rows(passed.get("dynamicTools")) if tool not in own]
            if own and offered:
                lost = [obj(tool).get("name") for tool in own if tool not in rows(passed.get("dynamicTools"))]
                self._verdicts.expect("CALL-1", not lost, "the desktop's own tools kept", "no {0}", lost)
            self._ledger.open(
                thread_id,
                method.removeprefix("thread/"),
                reading.settings_read_back(result),
                offered if method == "thread/start" and not set(_CORE_TOOLS) & {*reading.tool_names(sent)} else None,
                reading.tool_names(passed),
            )
        thread = self._threads.get(passage.thread_id or "")
        if type(thread) is Parent and method in DESKTOP_ACTIONS:
            self._ledger.desktop_accepted(thread, DESKTOP_ACTIONS[method])
            if method == "turn/start" and (turn_id := text(obj(result.get("turn")).get("id"))):
                self._ledger.turn(thread, turn_id)

    def _response_from_bridge(self, record: Record, key: object) -> None:
        frame = record.frame
        if record.to == "engine" and key in self.engine_asks:
            asked, sent = self.engine_asks.pop(key)
            record.scope = sent.scope
            self._answered.append((key, asked))
            if isinstance(asked, Approval):
                self._ledger.approval_answered(asked, granted=reading.grants(frame))
                return
            result = reading.tool_result(frame)
            expected = "a tool result: success, and contentItems with one inputText that holds a JSON object"
            self._verdicts.expect("CALL-2", result, expected, "{0}", frame)
            self._ledger.answer(asked, *(result or (None, {})))
        elif record.to == "engine" and (again := next((a for k, a in self._answered if k == key), None)):
            record.scope = again.scope if isinstance(again, Call) else again.child.scope
            self._verdicts.fail("CALL-2", "one answer to the request {0}", "a second one: {1}", key, frame)
        elif (passage := self.relay.returned(record, key)) and record.to == "desktop":
            thread, method = self._threads.get(passage.thread_id or ""), passage.sent.frame["method"]
            if type(thread) is Parent and method in DESKTOP_ACTIONS:
                self._ledger.desktop_told(thread, DESKTOP_ACTIONS[method])

    def _turn_started(self, thread: Thread, params: Json) -> None:
        if turn_id := text(obj(params.get("turn")).get("id")):
            self._ledger.turn_started(thread, turn_id)

    def _turn_completed(self, thread: Thread, params: Json) -> None:
        turn = obj(params.get("turn"))
        self._ledger.turn_ended(thread, str(turn.get("id")), str(turn.get("status")))

    def _item_completed(self, thread: Child, params: Json) -> None:
        item = obj(params.get("item"))
        if item.get("type") == "agentMessage":
            message = str(item.get("id")), text(item.get("text")) or ""
            final_answer = item.get("phase") == "final_answer"
            self._ledger.said(thread, str(params.get("turnId")), message, final_answer=final_answer)
        elif item.get("type") == "reasoning":
            for part in (*rows(item.get("summary")), *rows(item.get("content"))):
                self._ledger.thought(thread, str(part))

    def _status_changed(self, thread: Parent, params: Json) -> None:
        # An unsubscribed thread sends nothing else.
        thread.busy = obj(params.get("status")).get("type") == "active"

    def _settings_updated(self, thread: Parent, params: Json) -> None:
        thread.settings = thread.settings.overlaid(reading.settings_asked(obj(params.get("threadSettings"))))
