"""Step two of a job: a pure function of the snapshot. Only this part of a worker loads torch."""

from contextlib import suppress

import structlog
import torch
from cachetools import LRUCache

from nextbest.errors import SetupError
from nextbest.optimize.devices import CPU, keep_freed_memory, keep_to_threads, pick_device
from nextbest.optimize.optimizer import Optimizer, warm_up
from nextbest.optimize.target.optimizer import optimizer_for
from nextbest.worker.contract import Computed, Snapshot

log = structlog.get_logger()

CACHED_BYTES = 512 * 2**20
OPTIMIZER_OVERHEAD_BYTES = 200_000


class Computer:
    """Keeps recent studies' optimisers, which saves time and changes no answer."""

    def __init__(self, device: str, threads: int, *, warm: bool = True) -> None:
        """Unless `warm`, the models of a worker on the CPU are loaded by their first use."""
        keep_to_threads(threads)
        keep_freed_memory()
        self._threads = threads
        self.device = _working_device(device, warm)
        self._auto = device == "auto"
        self._optimizers: LRUCache[str, tuple[tuple[int, str], Optimizer]] = LRUCache(
            CACHED_BYTES, lambda kept: min(kept[1].nbytes + OPTIMIZER_OVERHEAD_BYTES, CACHED_BYTES)
        )

    def warm_up(self) -> None:
        """If the model does not run, the asks that need it will say so."""
        with suppress(Exception):
            warm_up(self.device)

    def __call__(self, snapshot: Snapshot) -> Computed:
        # OpenMP and MKL keep the limit for each calling thread, and a job may come on a new one.
        torch.set_num_threads(self._threads)
        # Taken out, so that one left half-updated by an exception is not used again.
        kept_for, optimizer = self._optimizers.pop(snapshot.study_id, (None, None))
        version = snapshot.spec_key, snapshot.lineage
        if optimizer is None or kept_for != version:
            optimizer = optimizer_for(snapshot.problem, self.device, auto=self._auto)
        request = snapshot.request
        computed: Computed
        if snapshot.kind == "best":
            computed = optimizer.recommend(request)
        elif snapshot.kind == "plan":
            computed = optimizer.plan(request, snapshot.max_changes, snapshot.row, snapshot.stages)
        elif snapshot.kind == "insights":
            computed = optimizer.explain(request, snapshot.column)
        elif snapshot.kind == "prediction":
            any_task = snapshot.problem.tasks is not None and snapshot.task is None
            computed = optimizer.predict(request, tuple(snapshot.point), any_task)
        else:
            computed = optimizer.suggest(request)
        self._optimizers[snapshot.study_id] = version, optimizer
        return computed


def _working_device(name: str, warm: bool = True) -> torch.device:
    """Torch also lists a GPU that it cannot use: too old for this build, taken, or broken."""
    try:
        device = pick_device(name)
    except ValueError as error:
        raise SetupError(str(error)) from None
    try:
        if warm or device != CPU:
            warm_up(device)
    except Exception as error:
        if name != "auto" or device == CPU:
            raise SetupError(f"The model does not run on {device}: {error}") from None
        log.warning("the GPU cannot be used; using the CPU", device=str(device), cause=str(error))
        return _working_device("cpu")
    return device
