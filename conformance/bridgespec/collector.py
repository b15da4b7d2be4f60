"""Python's cycle collector, tuned for traces: many small objects, and next to no cycles."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def rare_collections(every: int) -> Iterator[None]:
    """`every` is in new objects, and so bounds the garbage that waits."""
    thresholds = gc.get_threshold()
    gc.set_threshold(every, 0, 0)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextlib.contextmanager
def lasting() -> Iterator[None]:
    """For a command's imports: all that exists after them stays for good, so no collection need look at it."""
    with rare_collections(every=0):
        yield
        gc.freeze()
