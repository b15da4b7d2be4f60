"""Python's cycle collector, tuned for traces: many small objects, and next to no cycles."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def rare_collections(every: int) -> Iterator[None]:
    """`every` is in new objects, and so bounds the garbage that waits."""
    thresholds = gc.get_threshold()
    gc.set_threshold(every, 1, 1)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
