"""Step two of a job: a pure function of the snapshot. Only this part of a worker loads torch."""

import torch
from cachetools import LRUCache

from nextbest.errors import SetupError
from nextbest.optimize.devices import pick_device
from nextbest.optimize.optimizer import Optimizer
from nextbest.optimize.warm_up import warm_up
from nextbest.worker.snapshot import Computed, Snapshot

CACHED_BYTES = 512 * 2**20
OPTIMIZER_OVERHEAD_BYTES = 200_000


class Computer:
    """Keeps recent studies' optimisers, which saves time and changes no answer."""

    def __init__(self, device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        try:
            self.device = pick_device(device)
        except ValueError as error:
            raise SetupError(str(error)) from None
        self._auto = device == "auto"
        warm_up(self.device)
        self._optimizers: LRUCache[str, Optimizer] = LRUCache(
            CACHED_BYTES, lambda kept: min(kept.nbytes + OPTIMIZER_OVERHEAD_BYTES, CACHED_BYTES)
        )

    def __call__(self, snapshot: Snapshot) -> Computed:
        # Taken out, so that one left half-updated by an exception is not used again.
        optimizer = self._optimizers.pop(snapshot.study_id, None)
        optimizer = optimizer or Optimizer(snapshot.problem, self.device, auto=self._auto)
        request = snapshot.request
        computed: Computed
        if snapshot.kind == "best":
            computed = optimizer.recommend(request)
        elif snapshot.kind == "plan":
            computed = optimizer.plan(request, snapshot.max_changes, snapshot.row)
        elif snapshot.kind == "insights":
            computed = optimizer.explain(request, snapshot.column)
        elif snapshot.kind == "prediction":
            computed = optimizer.predict(request, tuple(snapshot.point), snapshot.any_task)
        else:
            computed = optimizer.suggest(request)
        self._optimizers[snapshot.study_id] = optimizer
        return computed
