"""The parts' Gaussian processes, a chunk of them at a time.

With b_k the kernel of slot k's block, and m = Σ_{k>0} a_k b_k, a part's kernel is

    constant + a_0 b_0 + m + p b_0 m + q m² / Σ_{k>0} a_k + noise

That is an effect for each slot, pairs with the part's own block, and pairs among the others.

Each b_k is linear in its block's features, perhaps after a *mixing* that all parts share. That
says which features tend to act together, as more power and less tilt do on a neighbour.

Its prior mean is made of *shapes* that all parts share: one for a part's own block, and others for
its neighbours. Many slight effects of one sign, each lost in its own part's noise, so still add up.

After an earlier study, the *source*, a part is that study's plus a change, which has the same
kernel. Times its `correlation` it then has the earlier part's variance. Shrinking the earlier part
instead would upset the balance between parts that trade with each other.

On each task a part has a scale of its own, and a `task_correlation` with itself on the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from nextbest.optimize.models.additive.parts_data import PartsData

CONSTANT_VARIANCE = 4.0
STRETCH_CONFIDENCE = 10.0
"""As how many results it counts that a part is as large as in the earlier study."""


@dataclass(frozen=True)
class LocalParameters:
    """A row for each part. Variances are in its unit."""

    slots: Tensor
    """(P, K) blocks."""
    effects: Tensor
    """(P, K) the a_k; 0 in an empty slot."""
    pairs: Tensor
    """(P, 2) p and q."""
    noise: Tensor
    """(P, 2) in the earlier study, and in this one: see `PartsData.by_noise`."""
    correlation: Tensor
    """(P,) the correlation between the two studies; 1 if there is only one."""
    task_correlation: Tensor
    """(P,)"""
    task_scales: Tensor
    """(P, tasks) the factors that bring a part to one size on all of them."""
    loadings: Tensor
    """(P, K, S) how much of each shape a slot's effect is expected to have."""
    shapes: Tensor
    """(P, S, R) of the mixed features; the same in every row."""
    mixing: Tensor
    """(P, R, R) likewise, or (P, 0, 0) for none."""

    @property
    def p(self) -> Tensor:
        """(P, 1, 1) the factor on b_0 m."""
        return self.pairs[:, :1, None]

    @property
    def q(self) -> Tensor:
        """(P, 1, 1) the factor on m²."""
        return self.pairs[:, 1:, None] / self.spread

    @property
    def spread(self) -> Tensor:
        """(P, 1, 1) the sum of the others' a_k."""
        return self.effects[:, 1:].sum(1)[:, None, None].clamp_min(1e-12)

    @property
    def filled_loadings(self) -> Tensor:
        return self.loadings * (self.effects > 0)[..., None]

    def of(self, parts: Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[parts] for field in fields(self)))


class Solution(NamedTuple):
    lower: Tensor
    """(c, n, n)"""
    whitened: Tensor
    """(c, n, 1) the targets."""
    stretch: Tensor
    """(c,) the earlier study's part over this one's, as far as they differ by a factor."""

    @property
    def weights(self) -> Tensor:
        """(c, n, 1) K⁻¹ targets."""
        weights: Tensor = torch.linalg.solve_triangular(self.lower.mT, self.whitened, upper=True)
        return weights


class LocalGPs:
    def __init__(
        self, sample: PartsData, features: Tensor, parts: Tensor, every: LocalParameters
    ) -> None:
        """`features` are the sample's, mixed."""
        self.sample, self.parts = sample, parts
        self.hyperparameters = own = every.of(parts)
        self.targets = sample.targets[parts] * own.task_scales[:, sample.tasks]
        self.present = present = sample.present[parts]
        self.studies = sample.studies * present[:, None]
        """(c, 2, n)"""
        self.features = of_slots(features, own.slots)
        """(c, K, R, n) 0 where a part is missing."""
        if not present.all():
            self.features.mul_(present[:, None, None])
        self.means = own.filled_loadings @ own.shapes
        """(c, K, R) of the effects, before any result."""
        self._expected = (self.means.flatten(1)[:, None] @ self.features.flatten(1, 2))[:, 0]
        """(c, n) of the targets."""
        self._degrees_of_freedom = self.studies[:, 1].sum(1) - 1

    @cached_property
    def grams(self) -> tuple[Tensor, Tensor]:
        """(c, n, n) b_0 and m."""
        return self._grams_from(0)

    @cached_property
    def solution(self) -> Solution:
        return self._solve(self.hyperparameters)

    def completed(self, lower: Tensor, known: int) -> Solution:
        """The same, from a (c, n, n) factor whose first rows are known. It gets the others."""
        if known < lower.shape[1]:
            rows = self._covariances(self.hyperparameters, *self._grams_from(known))
            # With these rows as those of an identity, the known ones need not be copied out.
            lower[:, known:] = 0
            lower.diagonal(dim1=1, dim2=2)[:, known:] = 1
            below = torch.linalg.solve_triangular(lower, rows.mT, upper=False).mT[..., :known]
            corner = torch.linalg.cholesky(rows[..., known:].baddbmm(below, below.mT, alpha=-1))
            lower[:, known:, :known], lower[:, known:, known:] = below, corner
        return self._solved(lower, self.hyperparameters.correlation)

    def log_likelihoods(self, **changed: Tensor) -> Tensor:
        """(c,) up to a constant, perhaps at other values of the two correlations."""
        own = replace(self.hyperparameters, **changed)
        (lower, whitened, stretch), correlation = self._solve(own), own.correlation
        volume = lower.diagonal(dim1=1, dim2=2).log().sum(1)
        prior = STRETCH_CONFIDENCE * (stretch.log() - stretch.square() / 2)
        rescaling = self._degrees_of_freedom * (correlation * stretch).log()
        return prior + rescaling - volume - whitened.square().sum((1, 2)) / 2

    def correlated(self, matrices: Tensor, own: LocalParameters) -> Tensor:
        """Scales, in place, the entries between trials of different studies, or tasks. `matrices`
        are (c, a, n), for the last a trials."""
        first, same_task = self.sample.source, self.sample.same_task
        start = matrices.shape[2] - matrices.shape[1]
        if first:
            matrices[:, : max(0, first - start), first:] *= own.correlation[:, None, None]
            matrices[:, max(0, first - start) :, :first] *= own.correlation[:, None, None]
        if same_task is not None:
            matrices *= torch.where(same_task[start:], 1, own.task_correlation[:, None, None])
        return matrices

    def _grams_from(self, start: int) -> tuple[Tensor, Tensor]:
        """Their rows, from that of one trial on."""
        own, others = self.features[:, 0], self.features[:, 1:]
        scaled = others[..., start:] * self.hyperparameters.effects[:, 1:, None, None]
        return own[..., start:].mT @ own, scaled.flatten(1, 2).mT @ others.flatten(1, 2)

    def _covariances(self, own: LocalParameters, by_own: Tensor, by_others: Tensor) -> Tensor:
        """(c, a, n) of the last a results, from those rows of `grams`."""
        sample, present, start = self.sample, self.present, by_own.shape[2] - by_own.shape[1]
        signal = (own.p * by_own).addcmul_(own.q, by_others).add_(1).mul_(by_others)
        rows = self.correlated(signal.addcmul_(own.effects[:, :1, None], by_own), own)
        levels = sample.levels * present[:, None]
        rows.baddbmm_(levels[..., start:].mT, levels, alpha=CONSTANT_VARIANCE)
        noise = own.noise @ sample.by_noise * present + 1 - present
        rows.diagonal(start, dim1=1, dim2=2).add_(noise[:, start:])
        return rows

    def _solve(self, own: LocalParameters) -> Solution:
        lower = torch.linalg.cholesky(self._covariances(own, *self.grams))
        return self._solved(lower, own.correlation)

    def _solved(self, lower: Tensor, correlation: Tensor) -> Solution:
        targets = self.studies * self.targets[:, None]
        targets[:, 0] -= self._expected
        old, new = torch.linalg.solve_triangular(lower, targets.mT, upper=False).unbind(2)
        new, stretch = new * correlation[:, None], torch.ones_like(correlation)
        if self.sample.source:
            # The most likely one, as traffic scales a cell's whole part.
            a, b = new.square().sum(1) + STRETCH_CONFIDENCE, (old * new).sum(1)
            stretch = likeliest_factor(a, b, self._degrees_of_freedom + STRETCH_CONFIDENCE)
        return Solution(lower, (old + stretch[:, None] * new)[..., None], stretch)


def in_chunks(
    sample: PartsData, fitted: LocalParameters, parts: Tensor | None = None
) -> Iterator[LocalGPs]:
    """Of some parts, or of all that were told."""
    mixing = fitted.mixing[0]
    features = mixing @ sample.features if len(mixing) else sample.features
    for own in sample.chunks(fitted.slots.shape[1], parts):
        yield LocalGPs(sample, features, own, fitted)


def of_slots(by_block: Tensor, slots: Tensor) -> Tensor:
    """(c, K, ...) from (B, ...). It is several times as fast as indexing."""
    return by_block.index_select(0, slots.flatten()).view(*slots.shape, *by_block.shape[1:])


def likeliest_factor(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """The z that maximises c log z - a z² / 2 - b z."""
    return ((b.square() + 4 * a * c).sqrt() - b) / (2 * a)
