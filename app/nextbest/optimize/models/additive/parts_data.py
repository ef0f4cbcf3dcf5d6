"""The told parts as the tensors that their processes are trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_IN_CACHE

ELEMENTS_PER_GPU_CHUNK = 2**24


@dataclass(frozen=True)
class PartsData:
    """The earlier study's trials, if any, and then this one's."""

    features: Tensor
    """(B, R, n)"""
    targets: Tensor
    """(P, n) in each part's own unit; 0 where missing."""
    present: Tensor
    """(P, n) as 0 or 1."""
    source: int
    """How many trials are the earlier study's."""
    units: Tensor
    """(P,) of this study's parts; 0 for one that was never told."""
    tasks: Tensor
    """(n,) this study's have the first numbers."""
    task_units: Tensor
    """(tasks,) factors on `units`."""
    target: int | None = None

    @cached_property
    def studies(self) -> Tensor:
        """(2, n) 1 for the earlier study's trials, and for this one's."""
        is_earlier = torch.arange(self.targets.shape[1], device=self.units.device) < self.source
        return torch.stack([is_earlier, ~is_earlier]).double()

    @cached_property
    def by_noise(self) -> Tensor:
        """(2, n) like `studies`, but a target's proxies go with the earlier one: they may be far
        rougher than the target."""
        own = (
            self.studies[1] if self.target is None else self.studies[1] * self.by_task[self.target]
        )
        return torch.stack([1 - own, own])

    @cached_property
    def by_task(self) -> Tensor:
        """(tasks, n) 1 for each task's trials."""
        return torch.nn.functional.one_hot(self.tasks, len(self.task_units)).T.double()

    @cached_property
    def same_task(self) -> Tensor | None:
        """(n, n) None where all trials share theirs."""
        return self.tasks[:, None] == self.tasks if len(self.task_units) > 1 else None

    @cached_property
    def levels(self) -> Tensor:
        """(groups, n) 1 for the trials that share a constant: those of one study and task."""
        groups = (self.studies[:, None] * self.by_task).flatten(0, 1)
        return groups[groups.any(1)]

    @cached_property
    def told(self) -> Tensor:
        """The parts that this study has told."""
        return self.units.nonzero()[:, 0]

    def keeping(self, own: Tensor) -> Self:
        """With those of this study's trials at these places, and all of the earlier one's."""
        kept = torch.cat([torch.arange(self.source, device=own.device), self.source + own])
        arrays = ("features", "targets", "present", "tasks")
        changes: dict[str, Any] = {name: getattr(self, name)[..., kept] for name in arrays}
        return replace(self, **changes)

    def chunks(self, slots: int, parts: Tensor | None = None) -> Iterator[Tensor]:
        """Some parts, or all that were told. On a CPU, so few at a time that they stay in cache."""
        _, rank, trials = self.features.shape
        elements = ELEMENTS_PER_GPU_CHUNK if self.units.is_cuda else ELEMENTS_IN_CACHE
        size = max(1, elements // (trials * max(trials, slots * rank)))
        yield from torch.split(self.told if parts is None else parts, size)
