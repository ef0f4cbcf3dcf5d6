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
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_IN_CACHE

ELEMENTS_PER_GPU_CHUNK = 2**24
CONSTANT_VARIANCE = 4.0
STRETCH_CONFIDENCE = 10.0
"""As how many results it counts that a part is as large as in the earlier study."""
SCALE_CONFIDENCE, SCALE_STEPS = 1.0, 4
"""The same, that it is as large on one task as on another."""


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

    def mixed(self, mixing: Tensor) -> Tensor:
        """The features after an (R, R) mixing. The latest are kept, for the next chunk."""
        if not (self._latest and torch.equal(self._latest[0], mixing)):
            self._latest[:] = mixing, _mixed(mixing, self.features)
        return self._latest[1]

    @cached_property
    def _latest(self) -> list[Tensor]:
        return []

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
        yield from torch.split(self.units.nonzero()[:, 0] if parts is None else parts, size)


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

    def of(self, parts: Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[parts] for field in fields(self)))


class GradientTerms(NamedTuple):
    """For variances θ, with K' the derivative of the covariance K by each, and K w = targets."""

    claimed: Tensor
    """wᵀ K' w"""
    expected: Tensor
    """tr(K⁻¹ K'), which is what that comes to if θ is right."""

    def step(self, variances: Tensor, prior: Tensor, confidence: float) -> Tensor:
        """MacKay's update, under a prior that counts as `confidence` observed effects."""
        claimed = variances.square() * self.claimed + confidence * prior
        return claimed / (variances * self.expected + confidence)


class Expansion(NamedTuple):
    """Posterior weights of the slots' features, in the parts' units."""

    effects: Tensor
    """(c, K, R)"""
    pairs: Tensor
    """(c, K, R, R) a slot's features by the part's own."""
    covariances: Tensor
    """(c, K, R, R) of a slot's weights, while the other blocks stay at the anchor."""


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
    def __init__(self, sample: PartsData, parts: Tensor, every: LocalParameters) -> None:
        self._sample, self._source = sample, sample.source
        self.hyperparameters = own = every.of(parts)
        self._targets = sample.targets[parts] * own.task_scales[:, sample.tasks]
        self._present = present = sample.present[parts]
        self._studies = sample.studies * present[:, None]
        """(c, 2, n)"""
        self._degrees_of_freedom = self._studies[:, 1].sum(1) - 1
        self._mixing = own.mixing[0]
        self._kept: Tensor | None = None
        self._kept = self._features
        self._means = (own.loadings * (own.effects > 0)[..., None]) @ own.shapes
        """(c, K, R) of the effects, before any result."""
        self._expected = (self._means.flatten(1)[:, None] @ self._features.flatten(1, 2))[:, 0]
        """(c, n) of the targets."""
        scaled = (self._features[:, 1:] * own.effects[:, 1:, None, None].sqrt()).flatten(1, 2)
        self._own = self._features[:, 0].mT @ self._features[:, 0]
        self._others = scaled.mT @ scaled
        self._spread = own.effects[:, 1:].sum(1)[:, None, None].clamp_min(1e-12)
        self._p, self._q = own.pairs[:, :1, None], own.pairs[:, 1:, None] / self._spread
        self._noise = own.noise @ sample.by_noise * present + 1 - present

    def solved(self) -> Self:
        """To be kept for `at` and `expand`, with only the memory that they need."""
        assert self._solution
        self._kept, self._own, self._others = None, self._p[:0], self._p[:0]
        return self

    @property
    def _features(self) -> Tensor:
        """(c, K, R, n)"""
        if self._kept is not None:
            return self._kept
        slots, every = self.hyperparameters.slots, self._sample.mixed(self._mixing)
        features = every.index_select(0, slots.flatten()).view(*slots.shape, *every.shape[1:])
        return features if self._present.all() else features.mul_(self._present[:, None, None])

    def log_likelihoods(self, **changed: Tensor) -> Tensor:
        """(c,) up to a constant, perhaps at other values of the two correlations."""
        own = replace(self.hyperparameters, **changed)
        (lower, whitened, stretch), correlation = self._solve(own), own.correlation
        volume = lower.diagonal(dim1=1, dim2=2).log().sum(1)
        prior = STRETCH_CONFIDENCE * (stretch.log() - stretch.square() / 2)
        rescaling = self._degrees_of_freedom * (correlation * stretch).log()
        return prior + rescaling - volume - whitened.square().sum((1, 2)) / 2

    def gradient_terms(self) -> tuple[list[GradientTerms], Tensor]:
        """Of `effects`, `pairs`, `noise` and, summed to (R, R), the mixed features' covariance;
        and (c, n) K⁻¹ targets, which are the misfits."""
        lower, weights = self._solution.lower, self._solution.weights
        claimed = self._traces(weights * weights.mT)
        expected = self._traces(torch.cholesky_inverse(lower).mT)  # Symmetric, and now by rows.
        return list(map(GradientTerms, claimed, expected)), weights[..., 0]

    def shape_equations(self) -> tuple[Tensor, Tensor]:
        """These parts' terms of the normal equations for a step of the shapes: (SR, SR), (SR,)."""
        own, (lower, left, _) = self.hyperparameters, self._solution
        loadings = own.loadings * (own.effects > 0)[..., None]
        design = (loadings.mT @ self._features.flatten(2)).view(len(lower), -1, lower.shape[1])
        whitened = torch.linalg.solve_triangular(lower, design.mT, upper=False).flatten(0, 1)
        return whitened.T @ whitened, whitened.T @ left.flatten()

    def likelier_scales(self) -> Tensor:
        """(c, tasks) Each goes half way to its best value given the others, several times."""
        own, (lower, left, stretch) = self.hyperparameters, self._solution
        if self._sample.same_task is None:
            return own.task_scales
        sizes = self._studies[:, 0] + (own.correlation * stretch)[:, None] * self._studies[:, 1]
        columns = (self._sample.by_task * (sizes * self._targets)[:, None]).mT
        whitened = torch.linalg.solve_triangular(lower, columns, upper=False)
        products, factors = whitened.mT @ whitened, torch.ones_like(own.task_scales)
        squares = products.diagonal(dim1=1, dim2=2)
        # What the prior mean takes from each task's column.
        pulls = (whitened.mT @ (left - whitened.sum(2, keepdim=True)))[..., 0]
        counts = (self._present @ self._sample.by_task.T - 1).clamp_min(0) + SCALE_CONFIDENCE
        for _ in range(SCALE_STEPS):
            others = (products @ factors[..., None])[..., 0] - squares * factors + pulls
            prior = SCALE_CONFIDENCE * own.task_scales.square()
            factors = (factors * _likeliest_factor(squares + prior, others, counts)).sqrt()
        # Their common factor is the variances' business. Left free, it drifts, and the shapes that
        # all parts share then fit none of them.
        logs = (own.task_scales * factors).log()
        return (logs - logs.mean(1, keepdim=True)).exp()

    def expand(self, anchor: Tensor, task: int) -> Expansion:
        """On one task, around a point with (B, R) features. Of m², only the slope there is kept."""
        own, features, solution = self.hyperparameters, self._features, self._solution
        lower, weights = solution.lower, solution.weights.mT
        correlations = self._correlations(task)
        weights = weights * correlations

        at, amplitudes = _mixed(self._mixing, anchor[own.slots].mT).mT, own.effects[..., None]
        others_at = (at * amplitudes)[:, 1:].flatten(1)[:, None]
        own_kernel = at[:, :1] @ features[:, 0]
        others_kernel = others_at @ features[:, 1:].flatten(1, 2)
        boost = 1 + 2 * self._q * others_kernel
        right = torch.cat([boost, self._p * features[:, 0], torch.ones_like(boost)], 1) * weights
        sums = (features.flatten(1, 2) @ right.mT).view(*at.shape, -1) * amplitudes[..., None]
        effects, pairs = sums[..., 0], sums[..., 1:-1]
        effects[:, 0], pairs[:, 0] = sums[:, 0, :, -1], 0
        effects = effects + self._means

        by_trial = amplitudes * (boost + self._p * own_kernel)
        by_trial[:, :1] = amplitudes[:, :1] + self._p * others_kernel
        cross = (features * (by_trial * correlations)[:, :, None]).flatten(1, 2)
        known = torch.linalg.solve_triangular(lower, cross.mT, upper=False)
        known = known.mT.unflatten(1, at.shape[1:])
        others_variance = others_at @ at[:, 1:].flatten(1)[..., None]
        own_variance = at[:, :1].square().sum(2, keepdim=True)
        prior = amplitudes * (1 + 2 * self._q * others_variance + self._p * own_variance)
        prior[:, :1] = amplitudes[:, :1] + self._p * others_variance
        covariances = torch.diag_embed(prior.expand_as(at)) - known @ known.mT
        with_itself = (at * amplitudes)[:, 1:, :, None]
        covariances[:, 1:] += 2 * self._q[..., None] * with_itself * with_itself.mT
        size = self._size(task)[:, None, None, None]
        mixing, scaled = self._mixing, (pairs * size, covariances * size.square())
        if not len(mixing):
            return Expansion(effects * size[..., 0], *scaled)
        return Expansion(effects * size[..., 0] @ mixing, *(_unmixed(x, mixing) for x in scaled))

    def at(self, features: Tensor, task: int) -> tuple[Tensor, Tensor]:
        """(c, m) means and variances on one task, at points with (B, R, m) features."""
        own, solution, sample = self.hyperparameters, self._solution, self._sample
        at, first = _mixed(self._mixing, features[own.slots]), own.effects[:, :1, None]
        others = (at * own.effects[..., None, None])[:, 1:].flatten(1, 2)

        def kernel(by_own: Tensor, by_others: Tensor) -> Tensor:
            return first * by_own + by_others * (1 + self._p * by_own + self._q * by_others)

        seen = self._features
        cross = kernel(at[:, 0].mT @ seen[:, 0], others.mT @ seen[:, 1:].flatten(1, 2))
        shares_constant = (self._studies[:, 1] * sample.by_task[task])[:, None]
        cross = cross * self._correlations(task) + CONSTANT_VARIANCE * shares_constant
        sizes = at[:, 0].square().sum(1), (others * at[:, 1:].flatten(1, 2)).sum(1)
        prior = kernel(*(each[:, None] for each in sizes))[:, 0] + CONSTANT_VARIANCE
        known = torch.linalg.solve_triangular(solution.lower, cross.mT, upper=False)
        means = self._means.flatten(1)[:, None] @ at.flatten(1, 2) + solution.whitened.mT @ known
        size = self._size(task)[:, None]
        return means[:, 0] * size, (prior - known.square().sum(1)).clamp_min(0) * size.square()

    def noise(self, task: int) -> Tensor:
        """(c,) the variance that each leaves unexplained."""
        is_own = self._sample.target in (None, task)
        return self.hyperparameters.noise[:, int(is_own)] * self._size(task).square()

    def _correlations(self, task: int) -> Tensor:
        """(c, 1, n) of this study on a task, with that of each trial."""
        own = self.hyperparameters
        correlations = torch.where(
            self._sample.tasks == task, 1, own.task_correlation[:, None, None]
        )
        correlations[..., : self._source] *= own.correlation[:, None, None]
        return correlations

    def _size(self, task: int) -> Tensor:
        """(c,) of this study's parts on a task, for each unit of the processes."""
        own = self.hyperparameters
        return 1 / (own.correlation * self._solution.stretch * own.task_scales[:, task])

    @cached_property
    def _solution(self) -> Solution:
        return self._solve(self.hyperparameters)

    def _solve(self, own: LocalParameters) -> Solution:
        correlation, levels = own.correlation, self._sample.levels * self._present[:, None]
        factor = (self._p * self._own).addcmul_(self._q, self._others).add_(1)
        signal = factor.mul_(self._others)
        signal.addcmul_(self.hyperparameters.effects[:, :1, None], self._own)
        covariance = self._correlated(signal, own)
        covariance.baddbmm_(levels.mT, levels, alpha=CONSTANT_VARIANCE)
        covariance.diagonal(dim1=1, dim2=2).add_(self._noise)
        lower = torch.linalg.cholesky(covariance)
        targets = self._studies * self._targets[:, None]
        targets[:, 0] -= self._expected
        old, new = torch.linalg.solve_triangular(lower, targets.mT, upper=False).unbind(2)
        new, stretch = new * correlation[:, None], torch.ones_like(correlation)
        if self._source:
            # The most likely one, as traffic scales a cell's whole part.
            a, b = new.square().sum(1) + STRETCH_CONFIDENCE, (old * new).sum(1)
            stretch = _likeliest_factor(a, b, self._degrees_of_freedom + STRETCH_CONFIDENCE)
        return Solution(lower, (old + stretch[:, None] * new)[..., None], stretch)

    def _correlated(self, matrices: Tensor, own: LocalParameters) -> Tensor:
        """Scales, in place, the entries between trials of different studies, or tasks."""
        first, same_task = self._source, self._sample.same_task
        matrices[:, :first, first:] *= own.correlation[:, None, None]
        matrices[:, first:, :first] *= own.correlation[:, None, None]
        if same_task is not None:
            matrices *= torch.where(same_task, 1, own.task_correlation[:, None, None])
        return matrices

    def _traces(self, matrices: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """tr(M K') for the derivatives K' of `gradient_terms`."""
        noise = (self._present * matrices.diagonal(dim1=1, dim2=2)) @ self._sample.by_noise.T
        matrices = self._correlated(matrices, self.hyperparameters)
        with_own, with_others = matrices * self._own, matrices * self._others
        by_own = with_own.sum((1, 2))
        others = self._others.flatten(1)[:, None]
        by_p, by_q = (others @ each.flatten(1)[..., None] for each in (with_own, with_others))
        by_others = with_own.mul_(self._p).add_(matrices).addcmul_(2 * self._q, with_others)
        features, amplitudes = self._features, self.hyperparameters.effects[..., None, None]
        weighted, mixed = (features.flatten(1, 2) @ by_others).view_as(features), self._mixing
        if len(mixed):
            products = weighted @ features.mT
            effects = products.diagonal(dim1=2, dim2=3).sum(2)
            of_own = features[:, 0] @ with_others.mul_(self._p).addcmul_(amplitudes[:, 0], matrices)
            mixed = ((products * amplitudes)[:, 1:].sum(1) + of_own @ features[:, 0].mT).sum(0)
        else:
            effects = weighted.mul_(features).flatten(2).sum(2)
        effects[:, 0] = by_own
        return effects, torch.cat([by_p, by_q / self._spread], 1)[..., 0], noise, mixed


def _mixed(mixing: Tensor, features: Tensor) -> Tensor:
    """Of (..., R, m) features."""
    return mixing @ features if len(mixing) else features


def _unmixed(matrices: Tensor, mixing: Tensor) -> Tensor:
    """Mᵀ X M for (..., R, R), as two large products."""
    return ((matrices @ mixing).mT @ mixing).mT.contiguous()


def _likeliest_factor(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """The z that maximises c log z - a z² / 2 - b z."""
    return ((b.square() + 4 * a * c).sqrt() - b) / (2 * a)
