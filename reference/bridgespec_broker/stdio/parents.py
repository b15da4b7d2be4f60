"""Reads from the desktop's traffic which threads are parents, what they may do, and when the user stops them."""

from collections.abc import Callable
from contextlib import suppress

from bridgespec_broker import offers
from bridgespec_broker.broker import Broker
from bridgespec_broker.errors import warn
from bridgespec_broker.permits import matches
from bridgespec_broker.port import HostError, Json, ParentContinued, ParentOpened, ParentStopped, Permissions, Report
from bridgespec_broker.stdio import codex
from bridgespec_broker.stdio.engine_host import EngineHost
from bridgespec_broker.stdio.frames import Frame, dig, rows, text
from bridgespec_broker.stdio.relay import Relay, Replacement

# The desktop's later lines wait for this read, which is of a local file.
_CONFIG_LIMIT_S = 5.0
_STOPS = ("turn/interrupt", "thread/archive", "thread/delete")
_SETTINGS = ("cwd", "sandboxPolicy", "approvalPolicy", "activePermissionProfile")


class Parents:
    def __init__(
        self, relay: Relay, host: EngineHost, broker: Broker, providers: list[str], report: Callable[[Report], None]
    ) -> None:
        self.extra_tools: list[Json] = []
        self._relay, self._host, self._broker, self._providers, self._report = relay, host, broker, providers, report
        self._takes_tools = True
        self._settings: dict[str, Json] = {}  # of each parent, under the names in _SETTINGS
        self._unanswered: dict[str, list[Frame]] = {}  # the desktop's starts and stops of each parent's turns
        self._kept_subscribed: set[str] = set()
        relay.on_desktop("initialize", self._initializing)
        relay.on_desktop("thread/start", self._starting)
        relay.on_desktop("thread/resume", lambda frame: self._kept_subscribed.discard(frame.thread_id or ""))
        relay.on_desktop("thread/unsubscribe", self._unsubscribing)
        for method in ("thread/start", "thread/resume", "thread/fork"):
            relay.on_response(method, self._opened)
        for method in ("turn/start", "thread/settings/update", *_STOPS):
            relay.on_desktop(method, self._asked)
            relay.on_response(method, self._answered)
        relay.on_engine("turn/started", self._turn_started)
        relay.on_engine("thread/settings/updated", self._settings_updated)
        relay.on_engine("thread/closed", self._closed)

    def _is_managed(self, provider: str | None) -> bool:
        return provider is not None and any(matches(provider, pattern) for pattern in self._providers)

    # Opening

    def _initializing(self, frame: Frame) -> None:
        self._takes_tools = dig(frame.params, "capabilities", "experimentalApi") is True

    def _starting(self, frame: Frame) -> Replacement:
        if provider := text(frame.params, "modelProvider") or text(frame.params, "config", "model_provider"):
            return [self._with_tools(frame, provider)]
        self._relay.hold_desktop(self._with_tools_if_configured(frame))
        return []

    async def _with_tools_if_configured(self, frame: Frame) -> Frame:
        with suppress(HostError):
            where = {"cwd": cwd} if (cwd := text(frame.params, "cwd")) else {}
            result = await self._relay.request("config/read", where, limit_s=_CONFIG_LIMIT_S)
            return self._with_tools(frame, text(result, "config", "model_provider"))
        return frame

    def _with_tools(self, frame: Frame, provider: str | None) -> Frame:
        if not self._is_managed(provider):
            return frame
        if not self._takes_tools:  # the engine would refuse the whole thread
            warn("a parent gets no tools, because the client did not initialize with the experimentalApi capability")
            return frame
        own = rows(frame.params, "dynamicTools")
        taken = {text(tool, "name") for tool in own}
        offered = [*map(offers.tool, offers.PARENT_TOOLS), *self.extra_tools]
        tools = own + [codex.dynamic_tool(tool) for tool in offered if tool["name"] not in taken]
        return Frame.of({**frame.body, "params": {**frame.params, "dynamicTools": tools}})

    def _opened(self, request: Frame, response: Frame) -> None:
        result, store = response.result, self._broker.store
        thread_id = text(result, "thread", "id")
        if result is None or thread_id is None or self._relay.hidden[thread_id]:
            return
        if request.method == "thread/fork":  # a fork keeps its source's tools
            has_control_tool = store.is_marked("control tool", request.thread_id or "")
        else:
            has_control_tool = any(
                text(tool, "name") == "openai_child_control" for tool in rows(request.params, "dynamicTools")
            )
        if has_control_tool:
            store.mark("control tool", thread_id)
        if self._is_managed(text(result, "modelProvider") or text(result, "thread", "modelProvider")):
            self._host.unsubscribed.discard(thread_id)
            # A provider may be defined by this request alone, and the engine does not keep its definition.
            reopening = {key: request.params[key] for key in ("modelProvider", "config") if request.params.get(key)}
            self._host.parent_settings.setdefault(thread_id, {}).update(reopening)
            self._settings[thread_id] = {"cwd": text(result, "thread", "cwd") or text(request.params, "cwd")}
            self._update(thread_id, {**result, "sandboxPolicy": result.get("sandbox")})

    # Settings

    def _settings_updated(self, frame: Frame) -> None:
        changes = frame.params.get("threadSettings")
        if frame.thread_id in self._settings and isinstance(changes, dict):
            self._update(frame.thread_id, changes)

    def _update(self, thread_id: str, changes: Json) -> None:
        settings = self._settings[thread_id]
        if changes.get("sandboxPolicy"):  # a sandbox comes with its profile, or replaces it
            settings.pop("activePermissionProfile", None)
        settings.update((key, changes[key]) for key in _SETTINGS if changes.get(key) is not None)
        _, policy, approval, profile = map(settings.get, _SETTINGS)
        permissions = codex.read_permissions(policy, approval, profile) or Permissions()
        has_control_tool = self._broker.store.is_marked("control tool", thread_id)
        self._report(ParentOpened(thread_id, text(settings, "cwd") or "", permissions, has_control_tool))

    # Starts and stops. Each counts once the engine accepts it, which turn/started may show before the reply.

    def _asked(self, request: Frame) -> None:
        if request.thread_id in self._settings and request.id is not None:
            self._unanswered.setdefault(request.thread_id, []).append(request)

    def _answered(self, request: Frame, response: Frame) -> None:
        self._settle(request.thread_id, lambda asked: asked.id == request.id, response.result is not None)

    def _turn_started(self, frame: Frame) -> None:
        self._settle(frame.thread_id, lambda asked: asked.method == "turn/start", True)

    def _settle(self, thread_id: str | None, is_meant: Callable[[Frame], bool], accepted: bool) -> None:
        unanswered = self._unanswered.get(thread_id or "", [])
        request = next(filter(is_meant, unanswered), None)
        if thread_id is None or request is None:
            return
        unanswered.remove(request)
        if not unanswered:
            del self._unanswered[thread_id]
        if not accepted:
            return
        if request.method in _STOPS:
            self._report(ParentStopped(thread_id, text(request.params, "turnId")))
            return
        if any(request.params.get(key) for key in _SETTINGS):
            self._update(thread_id, request.params)
        if request.method == "turn/start":
            self._report(ParentContinued(thread_id))

    # Subscriptions

    def _unsubscribing(self, frame: Frame) -> Replacement:
        """The engine withholds an unsubscribed thread's tool calls, so a parent with children stays subscribed."""
        parent = self._broker.parents.get(frame.thread_id or "")
        if parent is None or frame.id is None:
            return None
        if parent.stopped or not (parent.has_delegated or parent.open_calls):
            self._host.unsubscribed.add(parent.id)
            return None
        status = "notSubscribed" if parent.id in self._kept_subscribed else "unsubscribed"
        self._kept_subscribed.add(parent.id)
        self._relay.tell_desktop({"id": frame.id, "result": {"status": status}})
        return []

    def _closed(self, frame: Frame) -> None:
        if frame.thread_id in self._settings:
            self._host.unsubscribed.add(frame.thread_id)
