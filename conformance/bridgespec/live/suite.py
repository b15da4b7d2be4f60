"""Runs many cases: shares target processes among them, and confirms alone what fails in company."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

from bridgespec.errors import NoVerdictError
from bridgespec.live import DEFAULT_JOBS, DEFAULT_TIMEOUT
from bridgespec.live.player import Player
from bridgespec.live.session import Scope, Session
from bridgespec.live.target import Target
from bridgespec.profiles import placeholders_of
from bridgespec.results import CaseResult
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Ability
from bridgespec_spec import rules

#: Enough cases in flight to keep both the runner and the target busy.
_IN_FLIGHT = 48
#: When nothing has moved for this long, those in flight are waiting, and more are let in so that the waits overlap.
_LULL = 0.1
#: A process with one case is watched this long after the last step, for a frame that is merely late.
_WATCH_ALONE = 0.1
#: Each silence costs two deadlines.
_MOST_SILENCES = 3
#: When this many cases that broke a rule in company have kept it alone, no more processes are spent on that rule.
_MOST_CLEARED = 6


@dataclass(frozen=True, slots=True)
class Options:
    timeout: float = DEFAULT_TIMEOUT
    jobs: int = DEFAULT_JOBS
    #: With --fail-fast: whether a result ends the run.
    stops_at: Callable[[CaseResult], bool] = lambda result: False
    #: A rule that has failed alone this often is no accident of sharing; its further failures are not tried alone.
    confirmations: int = 2


class _StopRunError(Exception):
    pass


class Suite:
    def __init__(
        self, target: Target, options: Options, on_result: Callable[[CaseResult], None] = lambda result: None
    ) -> None:
        self._target, self._options, self._on_result = target, options, on_result
        self._processes = asyncio.Semaphore(options.jobs)
        self._players: dict[str, Player] = {}
        #: By rule: the cases that were sent to be played alone, and those of them that then kept it.
        self._tried: Counter[str] = Counter()
        self._cleared: Counter[str] = Counter()
        self._silences = 0
        #: Final results. Together with the players still at work, they are all that an interrupted run keeps.
        self._results: dict[str, CaseResult] = {}
        self._reported: set[str] = set()
        self.no_verdict: str | None = None
        self.advice: str | None = None
        self.stopped: str | None = None

    def results(self, cases: Sequence[Case]) -> list[CaseResult]:
        why = self.stopped or "the run ended before it"
        unsettled = {name: player.result() for name, player in self._players.items() if name not in self._results}
        return [self._results.get(case.id) or unsettled.get(case.id) or unplayed(case, why) for case in cases]

    async def run(self, cases: Sequence[Case]) -> None:
        try:
            blocked_by = await self._run_basics([case for case in cases if case.scenario.provides])
            rest = [case for case in cases if not case.scenario.provides and not self._block(case, blocked_by)]
            await self._run_groups(rest)
        except* NoVerdictError as errors:
            self.no_verdict = str(_first(errors))
            self.stopped = "the target did not stay up"
        except* _StopRunError:
            self.stopped = "--fail-fast ended the run"

    async def _run_basics(self, basics: list[Case]) -> dict[Ability, str]:
        """Returns, for each ability that the target lacks, the rule that it broke."""
        blocked_by: dict[Ability, str] = {}
        if not basics:
            return blocked_by
        async with self._session(basics[0]) as session:
            players = await self._play_together(session, deque(basics))
            await session.finish()
        if session.silent:
            raise NoVerdictError(f"the target {session.gone}\n{session.link.stderr}".rstrip())
        self._adopt_strays(session, players)
        for case in basics:
            if self._block(case, blocked_by):
                continue
            player = self._players.get(case.id)
            player = await self._play_alone(case) if player is None or player.cut_off else player
            if player.forbidden and case.scenario.provides == "child":
                raise NoVerdictError(player.forbidden)
            result = player.result()
            if player.stuck and (broken := _broken(result)) and case.scenario.provides:
                blocked_by[case.scenario.provides] = broken[0]
                self.advice = self.advice or case.scenario.advice
            self._settle(result)
        return blocked_by

    def _block(self, case: Case, blocked_by: dict[Ability, str]) -> bool:
        rule = next((rule for ability, rule in blocked_by.items() if ability in case.needs), None)
        # Every case begins by opening a parent, which would fail the same way.
        rule = rule or blocked_by.get("tools")
        if rule:
            self._settle(unplayed(case, f"blocked by {rule}"))
        return rule is not None

    async def _run_groups(self, cases: list[Case]) -> None:
        groups = _grouped(cases)
        if not groups:
            return
        async with asyncio.TaskGroup() as tasks:
            others: list[asyncio.Task[None]] = []
            # The main process stays up, and watched, until the others have finished; unless it holds the only place.
            tasks.create_task(self._run_group(groups[0], others if self._options.jobs > 1 else []))
            others += [tasks.create_task(self._run_group(group, [])) for group in groups[1:]]

    async def _run_group(self, group: list[Case], watch_until: list[asyncio.Task[None]]) -> None:
        if len(group) == 1:
            self._settle((await self._play_alone(group[0])).result())
            return
        waiting = deque(group)
        while waiting:
            async with self._session(group[0]) as session:
                players = await self._play_together(session, waiting)
                stopping = any(self._options.stops_at(player.result()) for player in players)
                if watch_until and not session.gone and not stopping:
                    await asyncio.wait(watch_until)
                await session.finish()
            self._adopt_strays(session, players)
            self._count_silence(session)
            await self._confirm(session, players)

    def _count_silence(self, session: Session) -> None:
        self._silences += session.silent
        if self._silences > _MOST_SILENCES:
            raise NoVerdictError(f"the target {session.gone}, time after time")

    @contextlib.asynccontextmanager
    async def _session(self, case: Case, sole: Scope | None = None) -> AsyncIterator[Session]:
        target = self._target
        # A profile that has a command of its own is switched off in the others.
        profiles = [
            name for name in dict.fromkeys(target.profiles) if name == case.profile or name not in target.variants
        ]
        # A server that is already up was told nothing of the runner's files.
        profiles = [name for name in profiles if target.command or not placeholders_of(name)]
        target = target.variant(case.scenario.variant or case.profile)
        target = target.model_copy(update={"env": case.scenario.env | target.env})
        async with self._processes:
            session = Session(target, profiles, self._options.timeout, sole)
            try:
                await session.start()
                yield session
            finally:
                await session.close()

    async def _play_together(self, session: Session, waiting: deque[Case]) -> list[Player]:
        """Plays cases from `waiting` until none is left, the target goes, or one fails under --fail-fast."""
        players: list[Player] = []
        rendezvous = _Rendezvous(session)
        # Cases that restart the target must all be in flight, to restart it together.
        room = len(waiting) if waiting[0].restarts else _IN_FLIGHT
        running: dict[asyncio.Task[None], Player] = {}
        ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()
        stopping = False
        try:
            while running or (waiting and not session.gone and not stopping):
                while waiting and len(running) < room and not session.gone and not stopping:
                    case = waiting.popleft()
                    player = self._players[case.id] = Player(case, session, Scope(), rendezvous.restart)
                    players.append(player)
                    task = asyncio.create_task(rendezvous.attend(player))
                    task.add_done_callback(ended.put_nowait)
                    running[task] = player
                try:
                    task = await asyncio.wait_for(ended.get(), _LULL)
                except TimeoutError:
                    quiet = session.now_ms() - session.judge.verdicts.record.t_ms > _LULL * 1000
                    room = len(running) + _IN_FLIGHT // 2 if quiet else room
                    continue
                # The extra room lasts only as long as the waits do; a longer queue would slow every answer.
                room = max(_IN_FLIGHT, room - 1)
                task.result()
                result = running.pop(task).result()
                stopping |= self._options.stops_at(result)
                self._report(result)
        finally:
            for task in running:
                task.cancel()
        return players

    def _adopt_strays(self, session: Session, players: list[Player]) -> None:
        """A fault in a frame that belongs to no case, such as a banner, goes to the case that was nearest to it."""
        findings = session.judge.verdicts.findings
        for finding in findings.pop(session.commons, ()):
            at = finding.at or 0
            nearest = min(players, key=lambda p: min((abs(r.at - at) for r in p.scope.records), default=at))
            records = nearest.scope.records
            records += [record for record in session.commons.records if record.at == at and record not in records]
            records.sort(key=lambda record: record.at)
            findings[nearest.scope].append(finding)

    async def _confirm(self, session: Session, players: list[Player]) -> None:
        cut_off = [player for player in players if player.cut_off]
        if session.gone and not cut_off:
            cut_off = players[-1:]
        untried = {player: player.result() for player in players}
        retries: dict[Player, asyncio.Task[Player]] = {}
        doubtful = self._choose_retries(untried, cut_off)
        while doubtful:
            async with asyncio.TaskGroup() as tasks:
                retries |= {player: tasks.create_task(self._retry(player, untried.pop(player))) for player in doubtful}
            doubtful = self._choose_retries(untried, [])
        for result in untried.values():
            self._settle(result)
        if cut_off and not any(retry.result().cut_off for retry in retries.values()):
            # It stays up under each case alone, yet not under all of them.
            if session.silent:
                raise NoVerdictError(f"the target {session.gone}, and no one case makes it do so")
            cut_off[0].blame_departure()
            self._keep_shared(cut_off[0].result())

    def _choose_retries(self, untried: dict[Player, CaseResult], cut_off: list[Player]) -> list[Player]:
        """Those that were cut off, and for each broken rule as many as it still needs to be confirmed."""
        failed = {player: broken for player, result in untried.items() if (broken := _broken(result))}
        chosen = list(cut_off)
        # A case that was written for the rule is the likeliest cause, and the others its victims.
        for player in sorted(failed, key=lambda player: failed[player][0] not in player.case.scenario.rules):
            if player in cut_off or any(map(self._is_in_doubt, failed[player])):
                self._tried.update(failed[player])
                chosen += [player] * (player not in cut_off)
        return chosen

    def _is_in_doubt(self, rule: str) -> bool:
        cleared = self._cleared[rule]
        return self._tried[rule] - cleared < self._options.confirmations and cleared < _MOST_CLEARED

    async def _retry(self, shared: Player, in_company: CaseResult) -> Player:
        alone = await self._play_alone(shared.case, watch_for=shared.lateness() + _WATCH_ALONE)
        result = alone.result()
        self._cleared.update(set(_broken(in_company)).difference(_broken(result)))
        if _broken(result):
            result.isolation = "confirmed_alone"
            result.findings += [f for f in in_company.findings if f.rule not in {g.rule for g in result.findings}]
        elif _broken(in_company):
            self._keep_shared(in_company)
            return alone
        self._settle(result)
        return alone

    def _keep_shared(self, result: CaseResult) -> None:
        result.isolation = "only_when_shared"
        self._settle(result)

    async def _play_alone(self, case: Case, watch_for: float = _WATCH_ALONE) -> Player:
        scope = Scope()
        async with self._session(case, scope) as session:
            player = Player(case, session, scope)
            self._players.setdefault(case.id, player)
            await player.play()
            if not session.expects_exit and not await session.until(lambda: session.gone, scope, watch_for):
                await session.probe()
            if session.gone and not player.stuck:
                player.cut_off = True
                player.blame_departure()
            await session.finish()
        return player

    def _report(self, result: CaseResult) -> None:
        if result.id not in self._reported:
            self._reported.add(result.id)
            self._on_result(result)

    def _settle(self, result: CaseResult) -> None:
        self._results[result.id] = result
        self._report(result)
        if self._options.stops_at(result):
            raise _StopRunError


class _Rendezvous:
    """Cases that share a target wait for each other at each restart, so that one restart serves them all."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._playing = 0
        self._waiting: list[asyncio.Future[bool]] = []

    async def attend(self, player: Player) -> None:
        self._playing += 1
        try:
            await player.play()
        finally:
            self._playing -= 1
            self._choose_leader()

    def _choose_leader(self) -> None:
        if self._waiting and len(self._waiting) == self._playing and not self._waiting[0].done():
            self._waiting[0].set_result(True)

    async def restart(self, kill: bool) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._choose_leader()
        if await turn:
            followers, self._waiting = self._waiting[1:], []
            if not self._session.gone:
                await self._session.restart(kill=kill)
            for follower in followers:
                follower.set_result(False)


def _grouped(cases: list[Case]) -> list[list[Case]]:
    """The cases that can share a process. The largest group comes first, and in each the longest waits."""
    groups: dict[object, list[Case]] = {}
    for case in sorted(cases, key=lambda case: -case.waits_ms):
        key = case.id if case.alone else (case.profile, case.scenario.variant, case.restarts)
        groups.setdefault(key, []).append(case)
    return sorted(groups.values(), key=lambda group: (-len(group), -group[0].waits_ms))


def unplayed(case: Case, why: str) -> CaseResult:
    return CaseResult(case.id, case.scenario.title, case.scenario.rules, not_checked=why)


def _broken(result: CaseResult) -> list[str]:
    return list(dict.fromkeys(finding.rule for finding in result.findings if rules()[finding.rule].level == "MUST"))


def _first(errors: BaseException) -> BaseException:
    return _first(errors.exceptions[0]) if isinstance(errors, BaseExceptionGroup) else errors
