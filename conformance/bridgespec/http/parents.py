"""What the desktop does to parents, as reports: which threads may delegate, what they may do, and when they stop."""

from collections.abc import Collection, Iterator

from bridgespec.http.translation import permissions_of
from bridgespec.judge.frames.reading import DESKTOP_ACTIONS, id_of, obj, rows, text, thread_of, tool_names
from bridgespec.judge.ledger import MANAGED_PREFIX
from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL
from bridgespec.trace import Json
from bridgespec_spec import advertised_schema

_OPENINGS = ("thread/start", "thread/resume", "thread/fork")
_STOPS = ("stop", "delete")


class Parents:
    def __init__(self, providers: Collection[str]) -> None:
        self._providers = providers
        self.announced: set[str] = set()
        #: The desktop's unanswered requests, by id.
        self.asked: dict[object, Json] = {}
        self._reported: set[object] = set()

    def _is_managed(self, provider: object) -> bool:
        return isinstance(provider, str) and (provider.startswith(MANAGED_PREFIX) or provider in self._providers)

    def requested(self, request: Json) -> Json:
        """The desktop's request as the engine gets it: a new parent has the tools."""
        self.asked[id_of(request)], params = request, obj(request.get("params"))
        if request["method"] != "thread/start" or not self._is_managed(params.get("modelProvider")):
            return request
        missing = [name for name in (CHILD_TOOL, CONTROL_TOOL) if name not in tool_names(params)]
        tools = [{"name": name, "description": name, "inputSchema": advertised_schema(name)} for name in missing]
        return {**request, "params": {**params, "dynamicTools": [*rows(params.get("dynamicTools")), *tools]}}

    def answered(self, request: Json, reply: Json) -> Iterator[Json]:
        result = obj(reply.get("result"))
        if request["method"] in _OPENINGS and self._is_managed(result.get("modelProvider")):
            self.announced.add(thread_id := str(thread_of(result)))
            yield _opened(thread_id, result, result.get("sandbox"))
        elif "result" in reply:
            yield from self._accepted(request)
        self._reported.discard(id_of(request))

    def notified(self, method: str, thread_id: str, params: Json) -> Iterator[Json]:
        if method == "thread/settings/updated":
            settings = obj(params.get("threadSettings"))
            yield _opened(thread_id, settings, settings.get("sandboxPolicy"))
        elif method in ("turn/started", "turn/completed"):
            # A request's effect may show before its reply does.
            interrupted = obj(params.get("turn")).get("status") == "interrupted"
            causes = ("prompt",) if method == "turn/started" else _STOPS if interrupted else ()
            for request in self.asked.values():
                if DESKTOP_ACTIONS.get(request["method"]) in causes and thread_of(request.get("params")) == thread_id:
                    yield from self._accepted(request)

    def _accepted(self, request: Json) -> Iterator[Json]:
        action, thread_id = DESKTOP_ACTIONS.get(request["method"]), thread_of(request.get("params"))
        if thread_id in self.announced and id_of(request) not in self._reported:
            self._reported.add(id_of(request))
            if action == "prompt":
                yield {"type": "parent_continued", "thread_id": thread_id}
            elif action in _STOPS:
                yield {"type": "parent_stopped", "thread_id": thread_id, "turn_id": request["params"].get("turnId")}


def _opened(thread_id: str, settings: Json, policy: object) -> Json:
    permissions = permissions_of(policy, settings.get("approvalPolicy"), settings.get("activePermissionProfile"))
    return {
        "type": "parent_opened",
        "thread_id": thread_id,
        "cwd": text(settings.get("cwd")) or "",
        "permissions": permissions or {"sandbox": "read-only", "approval": "never"},
    }
