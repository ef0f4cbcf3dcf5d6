"""How workers are set up, and how many of them suit this machine."""

import os
from dataclasses import dataclass

# Each worker holds a copy of torch, and our matrices are too small to keep more threads busy.
MAX_WORKERS = 4
MAX_THREADS = 4


@dataclass(frozen=True)
class WorkerSettings:
    device: str
    threads: int
    log_level: str
    starts_cold: bool = False
    """Ready for a design at once, it loads the models while the first trial is being run."""


def _spare_cores() -> int:
    """One core is left to the API."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) - 1)


def default_workers() -> int:
    return min(MAX_WORKERS, _spare_cores())


def threads_per_worker(workers: int) -> int:
    return max(1, min(MAX_THREADS, _spare_cores() // max(1, workers)))
