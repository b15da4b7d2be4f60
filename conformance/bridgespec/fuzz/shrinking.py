"""Shrinks a failing sequence. Each round tries many candidates at once, so that their deadlines overlap."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from bridgespec.fuzz.model import Model, Move, steps_of

Moves = list[Move]
#: Says of each candidate whether it still fails in the same way; None if the target can no longer be tried.
Trial = Callable[[Sequence[Moves]], list[bool] | None]
#: An edit maps positions to the moves that take their place.
Edit = dict[int, tuple[Move, ...]]
_MOST_CANDIDATES, _MOST_COMBINATIONS = 32, 6


def shrink(moves: Moves, trial: Trial, seconds: float) -> list[Moves]:
    """Ever shorter sequences that failed, beginning with `moves`. No round begins after `seconds`."""
    deadline, history = time.monotonic() + seconds, [moves]
    tried: set[str] = set()
    combined: list[Moves] = []
    while time.monotonic() < deadline:
        best = history[-1]
        offered = itertools.chain(((one, Edit()) for one in combined), ((_edited(best, e), e) for e in _edits(best)))
        candidates = list(itertools.islice(_new_and_smaller(offered, best, tried), _MOST_CANDIDATES))
        verdicts = trial([candidate for candidate, _ in candidates]) if candidates else None
        if verdicts is None:
            break
        failing = sorted(itertools.compress(candidates, verdicts), key=lambda pair: _size(pair[0]))
        history += [_effective(candidate) for candidate, _ in failing[:1]]
        # Edits that are harmless one by one are often harmless together.
        unions = list(itertools.accumulate((edit for _, edit in failing), lambda union, edit: edit | union))
        combined = [_edited(best, union) for union in unions[:: -max(1, len(unions) // _MOST_COMBINATIONS)]]
    return history


def _new_and_smaller(
    offered: Iterable[tuple[Moves, Edit]], than: Moves, tried: set[str]
) -> Iterator[tuple[Moves, Edit]]:
    bound = _size(than)
    for candidate, edit in offered:
        steps = steps_of(candidate)
        if steps and (text := repr(steps)) not in tried and (len(steps), len(text)) < bound:
            tried.add(text)
            yield candidate, edit


def _size(moves: Moves) -> tuple[int, int]:
    steps = steps_of(moves)
    return len(steps), len(repr(steps))


def _effective(moves: Moves) -> Moves:
    """Without the moves that no longer write anything."""
    model, kept = Model(), []
    for move in moves:
        written = len(model.steps)
        model.make(move)
        kept += [move] * (len(model.steps) > written)
    return kept


def _edited(moves: Moves, edit: Edit) -> Moves:
    return [new for index, move in enumerate(moves) for new in edit.get(index, (move,))]


def _edits(moves: Moves) -> Iterator[Edit]:
    """The boldest first: stretches cut out, then single moves, then single moves made plainer."""
    count = length = len(moves)
    while length > 1:
        length = (length + 1) // 2
        for start in reversed(range(0, count, length)):
            yield dict.fromkeys(range(start, start + length), ())
    for index, move in enumerate(moves):
        if move.method == "race":
            yield {index: move.args}
            for skipped in range(len(move.args)):
                yield {index: (replace(move, args=move.args[:skipped] + move.args[skipped + 1 :]),)}
        for name in move.options:
            yield {index: (replace(move, options={k: v for k, v in move.options.items() if k != name}),)}
