"""Schemathesis against a server: requests generated from openapi.yaml, while a host keeps children alive for them."""

import asyncio
import contextlib
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar
from urllib.parse import urlsplit

import schemathesis
from schemathesis.core.failures import Failure
from schemathesis.engine import events, from_schema
from schemathesis.engine.run import PhaseName
from schemathesis.hooks import GLOBAL_HOOK_DISPATCHER

from bridgespec.errors import NoVerdictError
from bridgespec.fuzz.search import Plan, no_traces_of_hypothesis
from bridgespec.http.client import Answer, ExchangeError, without_token
from bridgespec.http.coverage import rules_out_of_reach
from bridgespec.http.stage import Stage
from bridgespec.http.steering import Steering, exchange, protected_calls_with_a_sixth_field
from bridgespec.judge.model import CHILD_TOOL
from bridgespec.live.session import Scope, Session
from bridgespec.live.target import Target
from bridgespec.results import CaseResult, Finding, Outcome
from bridgespec.running import INTERRUPTED
from bridgespec.text import clip
from bridgespec_spec import SPEC_DIR
from bridgespec_spec import schema as spec_schema

T = TypeVar("T")
#: Whether a body is valid is judged in `Steering`, after it has been changed, and with the contract's MAY rules.
_CHECKS = {
    "not_a_server_error": "HTTP-1",
    "status_code_conformance": "HTTP-1",
    "content_type_conformance": "HTTP-1",
    "response_schema_conformance": "HTTP-1",
    "ignored_auth": "HTTP-4",
}
_FINDINGS_PER_RULE = 3
#: So that --sequences sets the size of both parts of a run.
_SEQUENCES_PER_EXAMPLE = 8


def add_schemathesis(outcome: Outcome, target: Target, plan: Plan) -> None:
    """Complete the outcome of a search over HTTP."""
    outcome.profiles, outcome.out_of_reach = [*outcome.profiles, "http"], rules_out_of_reach()
    if outcome.no_verdict:
        return
    try:
        result = run_schemathesis(target, plan.seed, math.ceil(plan.sequences / _SEQUENCES_PER_EXAMPLE), plan.timeout)
    except (NoVerdictError, KeyboardInterrupt) as error:
        outcome.no_verdict = str(error) or INTERRUPTED
    else:
        outcome.cases.append(result)
        outcome.seconds += result.seconds


def run_schemathesis(target: Target, seed: int, examples: int, timeout: float) -> CaseResult:
    """`examples` is the number of random requests for each operation. Raises NoVerdictError."""
    began = time.monotonic()
    with no_traces_of_hypothesis():
        result = asyncio.run(_run(target, seed, examples, timeout))
    result.seconds = time.monotonic() - began
    return result


async def _run(target: Target, seed: int, examples: int, timeout: float) -> CaseResult:
    session = Session(target, (), timeout, scope := Scope())
    session.scopes.append(scope)
    try:
        await session.start()
        stage = Stage(session)
        await stage.open()
        run = _Run(stage, asyncio.get_running_loop())
        try:
            with _no_proxies():
                await asyncio.to_thread(run.execute, seed, examples)
        finally:
            run.stopped.set()
        # The first probe lets the last calls start their threads, and the second brings their answers.
        await session.probe()
        stage.finish_turns(keep=0)
        await session.probe()
        await run.close_hosts()
        return run.result(seed)
    finally:
        await session.close()


@contextlib.contextmanager
def _no_proxies() -> Iterator[None]:
    """`requests` would send the token through a proxy from the environment, or replace it with one from ~/.netrc."""
    wanted = {"no_proxy": "*", "NETRC": os.devnull}
    before = {name: os.environ[name] for name in wanted if name in os.environ}
    os.environ.update(wanted)
    try:
        yield
    finally:
        for name in wanted:
            del os.environ[name]
        os.environ.update(before)


class _Run:
    """Schemathesis blocks, so it works in a thread, and its hooks visit the loop in which the host lives."""

    def __init__(self, stage: Stage, loop: asyncio.AbstractEventLoop) -> None:
        self._stage, self._loop, self._steering = stage, loop, Steering(stage)
        self._requests: Counter[str] = Counter()
        self._phase = ""
        self._error: str | None = None
        self.stopped = threading.Event()

    def execute(self, seed: int, examples: int) -> None:
        server = self._stage.server
        checks = [name for name in _CHECKS if server.token or name != "ignored_auth"]
        config = {
            "base-url": server.url,
            "headers": {"Authorization": f"Bearer {server.token}"} if server.token else {},
            "seed": seed,
            "max-redirects": 0,
            "request-timeout": 2 * self._stage.session.timeout,
            "cache": {"enabled": False},
            "suppress-health-check": ["all"],
            "checks": {"enabled": False, **{name: {"enabled": True} for name in checks}},
            "generation": {"mode": "all", "max-examples": examples, "database": "none", "no-shrink": True},
        }
        schema = schemathesis.openapi.from_path(SPEC_DIR / "openapi.yaml", config=schemathesis.Config.from_dict(config))
        with contextlib.ExitStack() as hooks:
            for name, hook in (
                ("before_add_examples", _add_examples),
                ("before_call", self._before_call),
                ("after_call", self._after_call),
            ):
                hooks.callback(GLOBAL_HOOK_DISPATCHER.unregister, hook)
                GLOBAL_HOOK_DISPATCHER.register_hook_with_name(hook, name)
            for event in (stream := from_schema(schema).execute()):
                self._take(event)
                if self.stopped.is_set() or self._stage.session.gone:
                    stream.stop()

    def _take(self, event: events.EngineEvent) -> None:
        if isinstance(event, events.PhaseStarted):
            self._phase = event.phase.name.name.lower().removesuffix("_testing")
            # The probe is no request of the binding, and would follow a redirect.
            event.phase.is_enabled &= event.phase.name is not PhaseName.PROBING
        elif isinstance(event, events.ScenarioFinished):
            for case_id, checks in event.recorder.checks.items():
                for check in checks:
                    self._steering.exercised.add(rule := _CHECKS.get(check.name, "HTTP-1"))
                    if check.failure_info:
                        self._note_failure(rule, check.failure_info.failure, event.recorder.interactions[case_id])
        elif isinstance(event, events.NonFatalError | events.FatalError):
            error = event.value if isinstance(event, events.NonFatalError) else event.exception
            self._error = self._error or self._safe(f"Schemathesis could not go on: {error}")

    def _note_failure(self, rule: str, failure: Failure, interaction: Any) -> None:
        request = interaction.request
        sent = self._answer(0, request.body).json()
        answer = self._answer(interaction.response.status_code, interaction.response.content)
        frames = exchange(f"{request.method} {urlsplit(request.uri).path}", sent, answer)
        expected = "401 without the token" if rule == "HTTP-4" else "a status and a body that openapi.yaml documents"
        actual = self._safe(f"{failure.title}. {failure.message}")
        self._steering.findings.append(Finding(rule, expected, actual, 2, f"the {self._phase} phase", frames=frames))

    def _safe(self, text: str) -> str:
        return clip(without_token(text.encode(errors="replace"), self._stage.server.token).decode(), 600)

    def _answer(self, status: int, body: str | bytes | None) -> Answer:
        data = body.encode() if isinstance(body, str) else body or b""
        return Answer(status, without_token(data, self._stage.server.token))

    def _in_loop(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except NoVerdictError as error:
            self._error = self._error or str(error)
            self.stopped.set()
            raise

    def _before_call(self, context: Any, case: Any, kwargs: dict[str, Any]) -> None:
        operation = case.operation.definition.raw["operationId"]
        if "{host_id}" in case.path:
            generated = str((case.path_parameters or {}).get("host_id"))
            case.path_parameters = {"host_id": self._in_loop(self._steering.host_for(operation, generated))}
        if case.query and "wait_ms" in case.query and _may_wait(case.query["wait_ms"]):
            case.query = {**case.query, "wait_ms": 1}
        if isinstance(case.body, dict):
            case.body = self._in_loop(self._steering.body_for(operation, case.body))

    def _after_call(self, context: Any, case: Any, response: Any) -> None:
        self._requests[self._phase] += 1
        request = response.request
        is_json = request.headers.get("Content-Type", "application/json") == "application/json"
        if is_json and request.method == case.operation.method.upper():
            operation, path = case.operation.definition.raw["operationId"], urlsplit(str(request.url)).path
            answer = self._answer(response.status_code, response.content)
            self._steering.judge(operation, path, self._answer(0, request.body).json(), answer)

    async def close_hosts(self) -> None:
        connection, seconds = self._stage.server.connect(), 2 * self._stage.session.timeout
        with contextlib.closing(connection), contextlib.suppress(ExchangeError, TimeoutError):
            for name in [name for name, is_open in self._steering.hosts.items() if is_open]:
                await asyncio.wait_for(connection.request("DELETE", f"/v1/hosts/{name}"), seconds)

    def result(self, seed: int) -> CaseResult:
        steering, session = self._steering, self._stage.session
        served, findings = steering.conclude(), steering.findings
        if session.gone:
            findings.append(Finding("HTTP-1", "the server keeps answering its host", f"it {session.gone}"))
        elif self._error and not findings:
            raise NoVerdictError(self._error)
        kept: list[Finding] = []
        for finding in sorted(findings, key=lambda finding: len(str(finding.frames))):
            kept += [finding] if sum(other.rule == finding.rule for other in kept) < _FINDINGS_PER_RULE else []
        phases = ", ".join(f"{count:,} {phase}" for phase, count in self._requests.items())
        return CaseResult(
            f"schemathesis/{seed}",
            "Requests generated from openapi.yaml",
            ["HTTP-1", "HTTP-4", "CALL-4", "PROT-1"],
            steering.exercised,
            kept,
            stderr=session.link.stderr,
            notes=[f"Requests by phase: {phases}. A live child or judge served {served.total():,} of the calls."],
        )


def _add_examples(context: Any, examples: list[Any]) -> None:
    if context.operation.definition.raw["operationId"] == CHILD_TOOL:
        place = {"path_parameters": {"host_id": "steered"}, "media_type": "application/json"}
        examples += [context.operation.Case(body=body, **place) for body in protected_calls_with_a_sixth_field()]


def _may_wait(wait_ms: object) -> bool:
    """A poll that is valid, or that a server may read as valid, would hold the run up for this long."""
    longest = spec_schema("core/defs")["$defs"]["wait"]["maximum"]
    values = wait_ms if isinstance(wait_ms, list) else [wait_ms]
    return any(str(value).isdecimal() and 1 < int(str(value)) <= longest for value in values)
