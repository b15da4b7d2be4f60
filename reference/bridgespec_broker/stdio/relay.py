"""The JSON-RPC proxy: everything passes unchanged and in order, but for what a hook claims.

A hook returns None to let its frame pass, or the frames to send in its place: `[]` swallows it, and
`[extra, frame]` puts another before it. Hooks for one method run in the order they were added.
"""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

from bridgespec_broker.errors import warn_of_fault
from bridgespec_broker.port import REPLY_LIMIT_S, Json, NoReplyError, RefusedError, UncertainError, encode
from bridgespec_broker.stdio.frames import Frame, RequestId, dig, envelope, opening, text
from bridgespec_broker.stdio.pipes import LineReader, LineWriter

Replacement = Sequence[Frame] | None
Hook = Callable[[Frame], Replacement]
ResponseHook = Callable[[Frame, Frame], Replacement]  # takes the request and its response

# The engine gives this code to every request that it turns down without acting.
_REFUSED = -32600
# Comparing a line with more openings than this would cost more than decoding it.
_MOST_STREAMS = 16


class EngineError(Exception):
    """An error reply. Its text may quote a conversation, so it is kept out of `str()`."""

    def __init__(self, method: str, error: Any) -> None:
        self.code = dig(error, "code")
        self.message = text(error, "message") or ""
        super().__init__(f"The engine answered {method} with an error.")


class EngineRefusedError(EngineError, RefusedError): ...


class EngineFailedError(EngineError, UncertainError): ...


class Visibility(dict[str, bool]):
    """Thread id -> whether it is hidden from the desktop. Set an entry to hide or show a thread in this process."""

    def __init__(self, is_stored_as_hidden: Callable[[str], bool]) -> None:
        self._is_stored_as_hidden = is_stored_as_hidden

    def __missing__(self, thread_id: str) -> bool:
        hidden = self[thread_id] = self._is_stored_as_hidden(thread_id)
        return hidden

    def peek(self, thread_id: str) -> bool:
        """For the rows of a list, which are too many to remember."""
        return self[thread_id] if thread_id in self else self._is_stored_as_hidden(thread_id)


class Relay:
    def __init__(self, hidden: Visibility, on_hidden_request: Callable[[Frame], None]) -> None:
        self.hidden = hidden
        self.from_desktop, self.from_engine = LineReader("desktop"), LineReader("engine")
        self.to_desktop, self.to_engine = LineWriter(self.from_engine), LineWriter(self.from_desktop)
        self.from_desktop.on_lines, self.from_engine.on_lines = self._desktop_lines, self._engine_lines
        self._loop = asyncio.get_running_loop()
        self._on_hidden_request = on_hidden_request
        self._engine_hooks: defaultdict[str | None, list[Hook]] = defaultdict(list)
        self._desktop_hooks: defaultdict[str | None, list[Hook]] = defaultdict(list)
        self._response_hooks: defaultdict[str, list[ResponseHook]] = defaultdict(list)
        self._awaited: dict[RequestId, Callable[[Frame], None]] = {}
        self._id_prefix = f"bridgespec-{os.urandom(6).hex()}-"
        self._numbers = count(1)
        self._held_lines: deque[bytes] = deque()
        self._holding: asyncio.Task[None] | None = None

    def on_engine(self, method: str, hook: Hook) -> None:
        """Hook the engine's notifications or requests, hidden threads' included. What is left of those is not sent."""
        self._engine_hooks[method].append(hook)

    def on_desktop(self, method: str | None, hook: Hook) -> None:
        """Hook the desktop's requests or notifications; with None, its responses to the engine's requests."""
        self._desktop_hooks[method].append(hook)

    def on_response(self, method: str, hook: ResponseHook) -> None:
        """Hook the engine's responses to the desktop's requests."""
        self._response_hooks[method].append(hook)

    def tell_desktop(self, body: Json) -> None:
        self.to_desktop.write([encode(body)])

    def tell_engine(self, body: Json) -> None:
        self.to_engine.write([encode(body)])

    async def request(
        self,
        method: str,
        params: Json | None,
        on_reply: Callable[[Frame], None] | None = None,
        limit_s: float = REPLY_LIMIT_S,
    ) -> Json:
        """Ask the engine. `on_reply` sees the reply before the next frame is routed, even one that comes too late."""
        outcome: asyncio.Future[Frame | None] = self._loop.create_future()

        def settle(reply: Frame | None) -> None:
            if reply and on_reply:
                on_reply(reply)
            if not outcome.done():
                outcome.set_result(reply)

        self.tell_engine({"id": self._own_id(settle), "method": method, "params": params})
        timer = self._loop.call_later(limit_s, settle, None)
        try:
            reply = await outcome
        finally:
            timer.cancel()
        if reply is None:
            raise NoReplyError(f"The engine did not answer {method} in time.")
        if (result := reply.result) is None:
            error = reply.body.get("error")
            raise (EngineRefusedError if dig(error, "code") == _REFUSED else EngineFailedError)(method, error)
        return result

    def hold_desktop(self, replacement: Awaitable[Frame]) -> None:
        """For a hook that must ask the engine first: later lines wait until its frame has been sent."""

        async def release() -> None:
            try:
                self._forward(await replacement)
            finally:
                self._holding = None
                self.from_desktop.resume()
                self._desktop_lines([])

        self.from_desktop.pause()
        self._holding = asyncio.create_task(release())

    async def desktop_drained(self) -> None:
        while self._holding:
            await asyncio.wait([self._holding])

    def _own_id(self, on_reply: Callable[[Frame], None]) -> str:
        request_id = f"{self._id_prefix}{next(self._numbers)}"
        self._awaited[request_id] = on_reply
        return request_id

    def _is_own(self, request_id: RequestId | None) -> bool:
        return isinstance(request_id, str) and request_id.startswith(self._id_prefix)

    def _desktop_lines(self, lines: list[bytes]) -> None:
        self._held_lines.extend(lines)
        while self._held_lines and not self._holding:
            line = self._held_lines.popleft()
            frame = Frame(line, envelope(line))
            is_junk = frame.id is None and frame.method is None
            for passing in _run(() if is_junk else self._desktop_hooks.get(frame.method, ()), frame):
                self._forward(passing)

    def _forward(self, frame: Frame) -> None:
        line = frame.line
        if frame.method is not None and frame.id is not None:
            if self._is_own(frame.id):  # it could collide with one of the broker's, so it travels under another
                line = encode({**frame.body, "id": self._own_id(partial(self._respond, frame))})
            elif frame.method in self._response_hooks:
                self._awaited[frame.id] = partial(self._respond, frame)
        self.to_engine.write([line])

    def _respond(self, request: Frame, response: Frame) -> None:
        if response.id != request.id:
            response = Frame.of({**response.body, "id": request.id})
        hooks = [partial(hook, request) for hook in self._response_hooks.get(request.method or "", ())]
        self.to_desktop.write([frame.line for frame in _run(hooks, response)])

    def _engine_lines(self, lines: list[bytes]) -> None:
        """The hot path. A stream repeats one opening, which is judged once, and what passes goes out in one write."""
        unsent = 0
        passing: tuple[bytes, ...] = ()
        for index, line in enumerate(lines):
            if line.startswith(passing):
                continue
            head = envelope(line)
            if head.method is None:
                route = self._route_response if head.id in self._awaited or self._is_own(head.id) else None
            elif head.method in self._engine_hooks:
                route = self._route_hooked
            else:
                route = self._route_hidden if (thread_id := head.thread_id) and self.hidden[thread_id] else None
            if route is None:
                if len(passing) < _MOST_STREAMS and (start := opening(line)):
                    passing += (start,)
                continue
            if unsent < index:
                self.to_desktop.write(lines[unsent:index])
            unsent, passing = index + 1, ()
            route(Frame(line, head))
        if unsent < len(lines):
            self.to_desktop.write(lines[unsent:])

    def _route_response(self, frame: Frame) -> None:
        if frame.id in self._awaited:
            _run([self._awaited.pop(frame.id)], frame)

    def _route_hooked(self, frame: Frame) -> None:
        for left in _run(self._engine_hooks[frame.method], frame):
            if left.thread_id and self.hidden[left.thread_id]:
                self._route_hidden(left)
            else:
                self.to_desktop.write([left.line])

    def _route_hidden(self, frame: Frame) -> None:
        if frame.id is not None:
            self._on_hidden_request(frame)


def _run(hooks: Sequence[Hook], first: Frame) -> list[Frame]:
    """A hook that fails lets its frame pass: one odd frame must not end every conversation."""
    frames = [first]
    for hook in hooks:
        given, frames = frames, []
        for frame in given:
            try:
                replacement = hook(frame) if frame.method == first.method else None
            except Exception as error:
                warn_of_fault(error)
                replacement = None
            frames += [frame] if replacement is None else replacement
    return frames
