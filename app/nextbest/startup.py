"""Starts a process quickly."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Keeps the garbage collector off what is imported inside, now and later.

    Modules live as long as the process, and walking them takes nearly half of its start and exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_blas_to_one_thread() -> None:
    """NumPy and SciPy each start a pool as they load, whose threads spin and are never needed."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
