"""Load on the reference, over both bindings: `python -m bench.load [PARENTS [GENERATIONS]]`.

In each generation every parent fills its slots, all the children ask, each gets its own answer, and all
finish. The rule checkers read every frame, so a lost, doubled or misrouted message ends the run. The cost is the
broker's own CPU time, which the runner's work and a busy machine hardly change.
"""

import asyncio
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from bench.measuring import Row
from bridgespec.live.player import Player
from bridgespec.live.session import Scope, Session
from bridgespec.live.target import Target, load_target, reference_target
from bridgespec.reporting.terminal import describe_case
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Scenario
from bridgespec_spec import max_active_children

SLOTS = range(max_active_children())
CALLS_PER_CHILD = 4
#: Parents whose calls are in flight together. All the children stay active, and their questions open, meanwhile.
ACTING_AT_ONCE = 10
#: Two measurements of the same work differ by up to this much.
NOISE = 1.25


def conversation(parent: int) -> Case:
    """Each step is one phase, for all of the parent's children at once."""

    def phases(slot: int) -> list[dict]:
        child, question, words = f"$child{slot}", f"$question{slot}", f"child {slot} of parent {parent}"
        answer = {"thread_id": child, "reply_to": question, "message": f"The answer for {words}.", "wait_ms": 0}
        return [
            {"parent": {"openai_child": {"message": f"The task of {words}.", "wait_ms": 0}}, "starts": child},
            {"child": {"who": child, "asks": f"The question of {words}?", "id": question}},
            {"parent": {"openai_child": answer}, "returns": {"thread_id": child}},
            {"child": {"who": child, "finishes": f"The result of {words}."}},
            {
                "parent": {"openai_child_control": {"action": "status", "thread_id": child}},
                "returns": {"final_text": f"The result of {words}."},
            },
        ]

    steps = [{"together": list(phase)} for phase in zip(*map(phases, SLOTS), strict=True)]
    scenario = Scenario.model_validate({"title": "Load", "rules": ["REPLY-1"], "steps": steps})
    return Case(f"load/{parent}", scenario, "glm" if parent % 2 else "deepseek")


async def play(player: Player, phase: int) -> None:
    try:
        await player.play_step(player.case.scenario.steps[phase], str(phase + 1))
    finally:
        stop_if_failed(player)


def stop_if_failed(player: Player) -> None:
    if player.has_failed():
        raise SystemExit(describe_case(player.result()))


async def generations(target: Target, parents: int, count: int) -> list[tuple[float, float]]:
    """For each generation: the broker's CPU seconds, and the seconds that passed."""
    session, costs = Session(target, (), timeout=30), []
    try:
        await session.start()
        [broker] = psutil.Process().children()
        players = [Player(conversation(number), session, Scope()) for number in range(parents)]
        await asyncio.gather(*(player.open_first_parent() for player in players))
        for _ in range(count):
            cpu, began = sum(broker.cpu_times()[:2]), time.perf_counter()
            for phase in range(len(players[0].case.scenario.steps)):
                for first in range(0, parents, ACTING_AT_ONCE):
                    await asyncio.gather(*(play(player, phase) for player in players[first:][:ACTING_AT_ONCE]))
            costs.append((sum(broker.cpu_times()[:2]) - cpu, time.perf_counter() - began))
            for player in players:
                stop_if_failed(player)
                player.scope.records.clear()
    finally:
        await session.close()
    return costs


def loading(_: Path | None = None, parents: int = 100, count: int = 10) -> Iterator[Row]:
    children = parents * len(SLOTS)
    calls = children * CALLS_PER_CHILD
    for binding, target in (("stdio", reference_target()), ("HTTP", load_target(Path("reference-http")))):
        costs = asyncio.run(generations(target, parents, count))
        # The best of three, since a busy spell of the machine only ever adds time.
        first, last = (1000 * min(cpu for cpu, _ in some) / calls for some in (costs[:3], costs[-3:]))
        rate = calls * count / sum(seconds for _, seconds in costs)
        what = f"{binding}: {parents} parents with {len(SLOTS)} active children each"
        yield Row(
            what, f"{calls * count:,} calls, {rate:,.0f}/s with the runner", "none lost, doubled or misrouted", True
        )
        yield Row(
            f"{binding}: broker CPU per call, among the first {3 * children:,} children and the last",
            f"{first:.2f} ms; {last:.2f} ms",
            "no growth",
            last <= first * NOISE,
        )


if __name__ == "__main__":
    for row in loading(None, *map(int, sys.argv[1:])):
        print(row, flush=True)
