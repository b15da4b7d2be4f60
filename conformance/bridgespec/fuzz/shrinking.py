"""Shrinks a failing sequence. Each round tries many candidates at once, so that their deadlines overlap."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bridgespec.fuzz.model import Move, steps_of

Moves = list[Move]
#: Says of each candidate whether it still fails in the same way; None if the target can no longer be tried.
Trial = Callable[[Sequence[Moves]], list[bool] | None]
#: An edit maps positions to the moves that take their place.
Edit = dict[int, tuple[Move, ...]]
_MOST_CANDIDATES = 48


def shrink(moves: Moves, trial: Trial, seconds: float) -> list[Moves]:
    """Ever shorter sequences that failed, beginning with `moves`. No round begins after `seconds`."""
    deadline, history = time.monotonic() + seconds, [moves]
    tried: set[str] = set()
    promising: list[Moves] = []
    while time.monotonic() < deadline:
        best = history[-1]
        candidates: list[tuple[Moves, Edit]] = []
        for candidate, edit in [*((one, {}) for one in promising), *((_edited(best, e), e) for e in _edits(best))]:
            steps = steps_of(candidate)
            if (
                len(candidates) < _MOST_CANDIDATES
                and steps
                and _size(candidate) < _size(best)
                and repr(steps) not in tried
            ):
                tried.add(repr(steps))
                candidates.append((candidate, edit))
        verdicts = trial([candidate for candidate, _ in candidates]) if candidates else None
        if verdicts is None:
            break
        failing = sorted(
            (pair for pair, fails in zip(candidates, verdicts, strict=True) if fails), key=lambda p: _size(p[0])
        )
        history += [_effective(candidate) for candidate, _ in failing[:1]]
        # Edits that are harmless one by one are often harmless together.
        promising, together = [], Edit()
        for _, edit in failing:
            together = edit | together
            promising.insert(0, _edited(best, together))
        promising = promising[:: max(1, len(promising) // 6)]
    return history


def _size(moves: Moves) -> tuple[int, int]:
    steps = steps_of(moves)
    return len(steps), len(repr(steps))


def _effective(moves: Moves) -> Moves:
    """Without the moves that no longer write anything."""
    counts = [len(steps_of(moves[:end])) for end in range(len(moves) + 1)]
    return [move for move, before, after in zip(moves, counts, counts[1:], strict=False) if after > before]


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
