"""A parent with live children on a real host, for requests that the runner's scenarios do not send."""

import itertools

from bridgespec.engine.state import SimThread, new_id
from bridgespec.errors import NoVerdictError
from bridgespec.http.link import HttpLink
from bridgespec.judge.checkers import wrapper
from bridgespec.judge.frames.reading import thread_of
from bridgespec.judge.model import CHILD_TOOL, PARENT_TOOL
from bridgespec.live.session import Session
from bridgespec.trace import Json
from bridgespec_spec import max_active_children

IDENTITY = {"agent_type": "openai_child", "model": "gpt-5.6-luna", "reasoning_effort": "high", "task_name": "stage"}


class Stage:
    """The session's engine answers every command. Its judge is not asked, since it does not see these calls."""

    parent: SimThread

    def __init__(self, session: Session) -> None:
        assert isinstance(session.link, HttpLink) and session.link.host
        self.session, self.server, self.host = session, session.link.server, session.link.host
        #: The server's answers to calls that the host did not post itself, by request id.
        self.answers: dict[str, Json] = {}
        self.host.on_other_answer = lambda answer: self.answers.update({answer["request_id"]: answer})
        self._child: SimThread | None = None
        self._call_ids = (f"stage-{number}" for number in itertools.count())

    async def open(self) -> None:
        model = self.session.target.parent("glm")
        params = {"model": model.model, "modelProvider": model.provider, "cwd": str(self.session.scratch.workspaces)}
        self.parent = self.session.engine.threads[str(thread_of(await self._ask("thread/start", params)))]
        await self._ask("turn/start", {"threadId": self.parent.id, "input": [{"type": "text", "text": "Begin."}]})

    async def _ask(self, method: str, params: Json) -> object:
        session = self.session
        key = session.request(method, params, session.commons)
        await session.until(lambda: key in session.commons.replies, session.commons, session.timeout)
        if key not in session.commons.replies:
            raise NoVerdictError(f"the target {session.gone or 'went silent'}")
        return session.commons.replies[key].get("result")

    def _running(self) -> list[SimThread]:
        threads = self.session.engine.threads.values()
        return [thread for thread in threads if thread is not self.parent and thread.active_turn]

    def finish_turns(self, keep: int) -> None:
        """Judges give their verdict, and children beyond `keep` their answer."""
        others = [thread for thread in self._running() if thread is not self._child]
        children = [thread for thread in others if PARENT_TOOL in thread.tools]
        for thread in set(others) - set(children[:keep]):
            self.session.engine.turns.say(thread, "It is done.", "final_answer", new_id())
            self.session.engine.turns.end(thread, "completed")

    async def live_child(self) -> SimThread:
        """A child in mid-turn, made afresh if the last one was stopped."""
        session = self.session
        self.finish_turns(keep=max_active_children() // 2)
        if self._child is None or not self._child.active_turn:
            await session.probe()
            self.finish_turns(keep=0)
            task = f"Wait for {new_id()}."
            arguments = IDENTITY | {"message": task, "wait_ms": 0}
            call = {"callId": next(self._call_ids), "namespace": None, "tool": CHILD_TOOL, "arguments": arguments}
            key = session.engine.turns.call(self.parent, call)
            await session.until(lambda: key not in self.parent.asking, session.commons, 2 * session.timeout)
            self._child = next((one for one in self._running() if task in str(one.turns)), None)
        if self._child is None or session.gone:
            raise NoVerdictError(f"the target {session.gone or 'did not create a child for the generated calls'}")
        return self._child

    def last_question(self, child: SimThread) -> str | None:
        events = (wrapper.event_in(wrapper.text_of(item) or "") for item in reversed(self.parent.injected[-20:]))
        return next((e["reply_to"] for e in events if e.get("thread_id") == child.id and e.get("reply_to")), None)
