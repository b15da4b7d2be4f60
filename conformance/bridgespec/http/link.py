"""The host. It stands where a stdio bridge would, and leaves every decision of the contract to the server."""

import asyncio
from collections.abc import Callable
from functools import partial

from bridgespec.http import translation
from bridgespec.http.channel import Channel
from bridgespec.http.client import Answer, ExchangeError
from bridgespec.http.parents import Parents
from bridgespec.http.server import Server
from bridgespec.judge.frames import changes, reading
from bridgespec.judge.frames.reading import id_of, obj, thread_of
from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL, PARENT_TOOL, Command
from bridgespec.live.link import Listener, Side
from bridgespec.live.target import Scratch, Target
from bridgespec.text import brief
from bridgespec.trace import Json, dump_json, parse_json

_REFUSED, _INTERNAL_ERROR = -32000, -32603
_POLLED = "GET /commands"
#: The session sends these to learn whether the target is there, so they must reach the server and come back.
_PROBES = ("initialize", "account/read")


class HttpLink:
    def __init__(self, target: Target, scratch: Scratch, timeout: float) -> None:
        self.server = Server(target, scratch)
        self.host: Host | None = None
        self._providers = [parent.provider for parent in target.parents.values()]
        self._timeout = timeout
        self._hidden: set[str] = set()

    @property
    def stderr(self) -> str:
        return self.server.stderr

    async def start(self, listener: Listener) -> None:
        path = await self.server.start(listener.lost, 2 * self._timeout)
        channel = partial(Channel, self.server.connect(), self.server.connect(), path)
        self.host = Host(listener, channel, Parents(self._providers), self._hidden)

    def write(self, source: Side, data: bytes) -> None:
        if self.host:
            (self.host.from_desktop if source == "desktop" else self.host.from_engine)(parse_json(data))

    async def let_work(self, done: Callable[[], object], most: float) -> None:
        await self.server.let_work(done, most)

    def why_not_up(self) -> str | None:
        request = self.host and self.host.channel.waiting_for
        return f"it has not answered {request}" if request else None

    async def stop(self, grace: float) -> None:
        host, self.host = self.host, None
        try:
            if host:
                host.closed = True
                # A server that is about to be killed gets no warning.
                await host.channel.close(say_goodbye=bool(grace) or not self.server.is_ours)
        finally:
            await self.server.stop(grace)


def _never_posted(answer: Json) -> None:
    raise ExchangeError(f"answered a call that was never posted: {brief(answer)}")


class Host:
    """One life of the host, from `POST /v1/hosts` until it is closed."""

    def __init__(
        self, listener: Listener, channel: Callable[["Host"], Channel], parents: Parents, hidden: set[str]
    ) -> None:
        self.closed = False
        self.on_broken: Callable[[str, str, str], None] = lambda rule, expected, actual: None
        self.on_other_answer: Callable[[Json], None] = _never_posted
        self._listener, self._parents, self._hidden = listener, parents, hidden
        #: The engine's id for each call, by request id. An answered one is kept, to show a second answer as that.
        self._calls: dict[str, object] = {}
        self._answered: set[str] = set()
        self._open_calls: set[object] = set()
        self._commands: dict[object, tuple[Json, Command]] = {}
        self.channel = channel(self)

    def _send(self, to: Side, frame: Json, detail: Json | None = None) -> None:
        if not self.closed:
            self._listener.arrived(to, dump_json(frame), detail)

    def _send_soon(self, to: Side, frame: Json) -> None:
        asyncio.get_running_loop().call_soon(self._send, to, frame)

    def _report(self, report: Json) -> None:
        self._listener.annotate({"http": "POST /reports", "body": report})
        self.channel.report(report)

    # From the two neighbours

    def from_desktop(self, frame: Json) -> None:
        if "method" not in frame or "id" not in frame:
            self._send_soon("engine", frame)
        elif frame["method"] == "thread/unsubscribe" and thread_of(frame.get("params")) in self._parents.announced:
            # The binding has no such notion: a host hears its parents for as long as it runs them.
            self._send_soon("desktop", {"id": frame["id"], "result": {"status": "unsubscribed"}})
        else:
            self._send_soon("engine", self._parents.requested(frame))

    def from_engine(self, frame: Json) -> None:
        if "method" not in frame:
            self._take_reply(frame)
            return
        method, params = frame["method"], obj(frame.get("params"))
        thread_id = thread_of(params) or ""
        if method == "item/tool/call" and params.get("tool") in (CHILD_TOOL, CONTROL_TOOL, PARENT_TOOL):
            self._post_call(frame["id"], params)
        elif thread_id in self._hidden or obj(params.get("thread")).get("threadSource") == translation.SOURCE:
            if "id" in frame:
                self._report({"type": "attention_needed", "thread_id": thread_id, "request_method": method})
                self._send_soon("engine", {"id": frame["id"], "error": {"code": _REFUSED, "message": "Not approved."}})
            elif report := translation.report_of(method, params):
                self._report(report | {"thread_id": thread_id})
        else:
            if thread_id in self._parents.announced:
                for report in self._parents.notified(method, thread_id, params):
                    self._report(report)
                if method != "item/completed" and (report := translation.report_of(method, params)):
                    self._report(report | {"thread_id": thread_id})
            # The judge takes a frame that has passed for one that the bridge has seen.
            self.channel.once_taken(partial(self._send, "desktop", frame))

    def _take_reply(self, reply: Json) -> None:
        if id_of(reply) in self._commands:
            self._conclude(*self._commands.pop(id_of(reply)), reply)
            return
        request = self._parents.asked.pop(id_of(reply), {"method": None})
        for report in self._parents.answered(request, reply):
            self._report(report)
        if request["method"] in changes.THREAD_LISTS and "result" in reply:
            reply = changes.without_threads(reply, self._hidden.__contains__)
        wait = self.channel.probe if request["method"] in _PROBES else self.channel.once_taken
        wait(partial(self._send, "desktop", reply))

    # Tool calls

    def _post_call(self, key: object, params: Json) -> None:
        if key in self._open_calls:  # a resume makes the engine repeat its open requests
            return
        self._open_calls.add(key)
        place = {f"{name}_id": str(params.get(f"{name}Id")) for name in ("thread", "turn", "call")}
        request = f"POST /tools/{params['tool']}"

        def taken(answer: Answer) -> None:
            self._listener.progressed()
            detail = {"http": f"{answer.status} to {request}", "body": answer.shown()}
            if answer.status == 422:
                self._answer(body["request_id"], {"success": False, "payload": answer.json()}, detail)
            elif answer.status != 202:
                error = {"code": _INTERNAL_ERROR, "message": f"{request} was answered with {answer}, not 202 or 422"}
                self._send("engine", {"id": key, "error": error}, detail)

        body = self.channel.call(params["tool"], place | {"arguments": params.get("arguments")}, taken)
        self._calls[body["request_id"]] = key
        self._listener.annotate({"http": request, "body": body})

    def _answer(self, request_id: str, answer: Json, detail: Json) -> None:
        if request_id not in self._calls:
            self.on_other_answer(answer)
            return
        if request_id in self._answered and "posts" in self.channel.loses_answers_to:
            self.broke("HTTP-3", "one answer to a call that was posted twice", f"a second one: {brief(answer)}")
            return
        self._answered.add(request_id)
        self._open_calls.discard(key := self._calls[request_id])
        content = [{"type": "inputText", "text": dump_json(answer.get("payload")).decode()}]
        self._send("engine", {"id": key, "result": {"success": answer.get("success"), "contentItems": content}}, detail)

    # Commands

    def commanded(self, command: Json) -> None:
        detail = {"http": _POLLED, "body": command}
        if command["type"] == "answer_call":
            self._answer(command["request_id"], command, detail)
        else:
            self._ask_engine(command, *translation.request_for(command), detail)

    def _ask_engine(self, command: Json, method: str, params: Json, detail: Json | None = None) -> None:
        key = f"command-{command['id']}"
        self._commands[key] = command, reading.command_of(method, params)
        self._send("engine", {"id": key, "method": method, "params": params}, detail)

    def _conclude(self, command: Json, outcome: Command, reply: Json) -> None:
        if command.get("with_turns") and "not materialized yet" in str(reply.get("error")):
            # The engine's way of saying that there are no turns yet, which in the binding is no refusal.
            plain = command | {"with_turns": False}
            asyncio.get_running_loop().call_soon(self._ask_engine, plain, *translation.request_for(plain))
            return
        reading.fill_outcome(outcome, reply)
        if command["type"] == "start_thread" and outcome.thread_id:
            self._hidden.add(outcome.thread_id)
        self._report(translation.report_on(command, outcome, reply))

    # From the channel

    def broke(self, rule: str, expected: str, actual: str) -> None:
        self.on_broken(rule, expected, actual)

    def failed(self, error: Exception) -> None:
        if isinstance(error, ExchangeError):
            self._listener.lost(str(error))
        else:
            self._listener.crashed(error)
