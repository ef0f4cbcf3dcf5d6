"""What every model offers, and what it is trained from.

A `Model` works on targets. A `Surrogate` adds the way back to one metric's own units.
Shapes: n results, then pending points up to N; m points; sets of q points; T tasks.
"""

import copy
import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import gpytorch
import numpy as np
import torch
from botorch.models.model import Model as BoTorchModel
from botorch.posteriors.gpytorch import GPyTorchPosterior
from gpytorch.distributions import MultivariateNormal
from torch import Tensor

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import ModelState, Objection
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.calibration import Calibration, LeaveOneOut
from nextbest.optimize.models.transforms import OutcomeTransform, TaskScale
from nextbest.optimize.replicates import groups_of
from nextbest.optimize.space.grid import Where, points_of

POINTS_PER_BLOCK = 128
"""Of many small sets, so many points get their covariances from one call of the kernel."""
JITTER = 1e-10
"""Of the prior variance: covers the rounding of a covariance, and is far under any real noise."""
MIN_VARIANCE = 1e-12

MIN_SHARED = 3
LUCKY = 1.5
"""In standard deviations."""
STATE_VERSION = 3
"""Raise it when a prior changes: hyperparameters are stored as steps from their priors."""

Cached = TypeVar("Cached")


@dataclass(frozen=True)
class Marginals:
    """The posterior at each of m points, taken alone."""

    mean: Tensor
    """(m,)"""
    variance: Tensor
    """(m,)"""
    whitened: Tensor
    """(N, m) The product of two columns is what the data take from those points' covariance."""

    @property
    def sd(self) -> Tensor:
        return self.variance.clamp_min(MIN_VARIANCE).sqrt()


class Model(BoTorchModel):
    """A normal posterior of one function. As a BoTorch model, it takes levels as floats."""

    noise: float
    """The variance of a result that it leaves unexplained."""
    pending_limit = 256
    """How many pending points it has room for."""

    @property
    def typical_noise(self) -> float:
        """`noise`, plus the variance that a typical result was told to have."""
        return self.noise

    @property
    @abstractmethod
    def work_per_move(self) -> int:
        """The tensor elements that `at` takes for one move."""

    @property
    @abstractmethod
    def work_per_point(self) -> int:
        """The same for a whole point."""

    @abstractmethod
    def at(self, where: Where, pending: bool = True) -> Marginals:
        """Differentiable at positions. Without `pending`, from the results alone."""

    @abstractmethod
    def prior(self, where: Where, right: Tensor) -> Tensor:
        """(m, n) covariances with (n, d) points, before any result."""

    @abstractmethod
    def add_pending(self, points: Tensor) -> Tensor:
        """Conditions on the fantasy that (m, d) points return their (m,) means, and gives those.

        That leaves every mean as it is, and takes the variance away around them.
        """

    @abstractmethod
    def residuals(self) -> Tensor:
        """(n,) what the mean leaves of each target."""

    @abstractmethod
    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        """(n,) by how much the other results miss each target, and the variance of that."""

    def surprises(self, places: Rows) -> Tensor:
        """For some of the targets, that miss in its standard deviations."""
        misses, variances = self.leave_one_out()
        return (misses / variances.sqrt())[torch.tensor(places, device=misses.device)]

    def mean(self, where: Where) -> Tensor:
        """(m,) A model may have a faster way."""
        return self.at(where).mean

    def task_means(self, settings: Where) -> Tensor:
        """(m, T)"""
        return self.mean(settings)[:, None]

    def joint(self, sets: Tensor, pending: bool = True) -> tuple[Tensor, Tensor]:
        """(m, q) means and (m, q, q) covariances of (m, q, d) sets of points or positions."""
        means, covariances, q = [], [], sets.shape[1]
        for block in torch.split(sets, rows_per_chunk(q, POINTS_PER_BLOCK)):
            points = block.flatten(0, 1)
            at, prior = self.at(points, pending), self.prior(points, points)
            whitened = at.whitened.T.reshape(len(block), q, len(at.whitened))
            own = torch.einsum("aiaj->aij", prior.reshape(len(block), q, len(block), q))
            means.append(at.mean.view(-1, q))
            covariances.append(own - whitened @ whitened.mT)
        return torch.cat(means), torch.cat(covariances)

    def settled(self, sets: Tensor) -> Tensor:
        """(m, q) the variance at the first point of each (m, q, d) set that a result at each of its
        points would take away."""
        covariances = self.joint(sets)[1]
        variances = covariances.diagonal(dim1=1, dim2=2).clamp_min(MIN_VARIANCE)
        return covariances[:, 0].square() / (variances + self.noise_at(sets))

    def noise_at(self, sets: Tensor) -> Tensor | float:
        """(m, q) of results at (m, q, d) points."""
        return self.noise

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: Any = None,
    ) -> Any:
        """At (..., q, d) positions."""
        means, covariances = self.joint(X.double().reshape(-1, *X.shape[-2:]))
        means, covariances = means.view(X.shape[:-1]), covariances.view(*X.shape[:-1], -1)
        if isinstance(observation_noise, Tensor):
            noise = observation_noise[..., 0].expand_as(means)
        else:
            noise = torch.full_like(means, self.noise * observation_noise)
        # An operator, which is factorised only for a draw, and then with jitter if need be.
        operator = gpytorch.add_diagonal((covariances + covariances.mT) / 2, noise)
        posterior = GPyTorchPosterior(MultivariateNormal(means, operator))
        return posterior if posterior_transform is None else posterior_transform(posterior, X=X)


@dataclass(frozen=True)
class Misfit:
    """What a model leaves of the results that it holds."""

    residuals: Values
    """In standard deviations of the results."""
    noise: float
    """Their sd as it is fitted, in the metric's units."""
    noise_share: float
    """The same, in standard deviations of the results."""
    most_noise: float
    """The sd that the noise could have, were all that it fails to predict noise."""


@dataclass(frozen=True)
class Surrogate:
    """One metric's model."""

    model: Model
    data: TrainingData
    """Its own, in which a partial result that has this metric is a result."""
    rows: Rows
    """The results that the model holds, rising."""
    transform: OutcomeTransform
    calibration: Calibration
    source_points: Points | None = None
    """Where it learns from an earlier study: those of that study's points that are worth a try."""
    outliers: Mapping[int, float] = field(default_factory=dict)
    """The rows that it leaves out as spoilt, and how far each lies above its mean, as a target."""
    confirmed: Sequence[int] = ()
    """The rows that were outliers, until replicates bore them out."""
    column: int = 0
    """Of those rows' values."""

    @cached_property
    def all_targets(self) -> Values:
        """Of every result."""
        warp = self.transform.warp
        return warp.targets_of(self.transform.scale.deviations) if self.outliers else warp.targets

    @cached_property
    def targets(self) -> Values:
        """Of `rows`."""
        targets: Values = self.all_targets[self.data.results.searchsorted(self.rows)]
        return targets

    @cached_property
    def sound_counts(self) -> Values:
        """For every result, how many at its point are no outliers."""
        is_sound = ~np.isin(self.data.results, [*self.outliers])
        return np.bincount(self.data.groups, is_sound)[self.data.groups].astype(np.float64)

    def places_of(self, rows: Rows) -> Rows:
        """Of some results, in the arrays that are for every result."""
        return self.data.results.searchsorted(rows)

    def predict(self, where: Where, is_open: Flags) -> Values:
        """(m, 2) means and sds in the metric's units. For `is_open`, see `Calibration.sds`."""
        at, tasks, points = self.model.at(where, pending=False), self.data.tasks, points_of(where)
        means, variances = on_host(at.mean), on_host(at.variance)
        sds = self.calibration.sds(variances, self.model.noise, is_open)
        if not np.isfinite([means, sds]).all():
            raise FloatingPointError("The prediction is not finite.")
        own = np.eye(tasks.count)[tasks.of_rows(points.cpu().numpy())]
        moments = self.transform.in_units(*self.transform.warp.plain_moments(means, sds), own)
        if rows := [*self.confirmed, *(() if self.data.is_noisy else self.outliers)]:
            self._put_told(points, moments, np.array(rows))
        return moments

    def _put_told(self, points: Tensor, moments: Values, rows: Rows) -> None:
        """An exact or a confirmed result stands for its own point. The doubt is in the sd."""
        data = self.data
        places, at = np.nonzero(data.are_at(points, rows))
        told = data.means(self.column)[data.results.searchsorted(rows[at])]
        doubts = abs(moments[places, 0] / 2 - told / 2)
        moments[places] = np.stack([told, np.hypot(moments[places, 1], doubts)], 1)

    def means_at(self, rows: Rows) -> Values:
        """Posterior means at some results. Those that it holds take no kernel."""
        is_held, means = np.isin(rows, self.rows), np.empty(len(rows))
        fitted = self.targets - on_host(self.model.residuals())
        means[is_held] = fitted[self.rows.searchsorted(rows[is_held])]
        if not is_held.all():
            means[~is_held] = on_host(self.model.mean(self.data.points(rows[~is_held])))
        return means

    def blend_moments(self, points: Tensor, blend: Values) -> tuple[Tensor, Tensor]:
        """(m,) means and variances of a blend's targets, at the settings of (m, d) points."""
        sets = self.data.tasks.on_members(points, blend)
        if sets.shape[1] == 1:
            size = rows_per_chunk(max(self.model.work_per_move, points.shape[1]))
            ats = [self.model.at(chunk) for chunk in torch.split(sets[:, 0], size)]
            return torch.cat([at.mean for at in ats]), torch.cat([at.variance for at in ats])
        shares = self.data.space.tensor(self.transform.shares(blend)[blend > 0])
        means, covariances = self.model.joint(sets)
        return means @ shares, (covariances @ shares @ shares).clamp_min(0)

    def is_lucky(self, row: int) -> bool:
        """Whether a result lies well above what the others predict."""
        return bool((self.model.surprises(np.flatnonzero(self.rows == row)) > LUCKY).any())

    def leave_one_out(self) -> LeaveOneOut:
        return checks_of(self.model, self.rows, self.targets)

    @cached_property
    def misfit(self) -> Misfit:
        noise, least = self.model.noise**0.5, math.exp(self.calibration.log_least_error)
        amount = self.transform.amount
        return Misfit(on_host(self.model.residuals()), amount(noise), noise, amount(least))


class Training:
    """What one request's models are trained from, and what they leave for the next one's."""

    def __init__(
        self, data: TrainingData, stored: ModelState | None, caches: dict[str, Any], sharp: bool
    ) -> None:
        """Unless they may be `sharp`, models keep to transforms that suit the whole range."""
        self.data, self.problem, self.may_sharpen, self._caches = data, data.problem, sharp, caches
        # Refitting from the stored values would keep a trace of a result that has been excluded,
        # or of the belief that results are exact.
        shows_noise = self.problem.noisy or data.replicates_differ
        self.state: ModelState = {"excluded": data.excluded_digest, "noisy": shows_noise}
        self.state["version"] = STATE_VERSION
        self.stored = stored if stored and stored.items() >= self.state.items() else {}
        self.fit_seconds = 0.0
        self.objections: dict[int, Objection] = {}
        self._whole: Training | None = None

    @property
    def whole(self) -> "Training":
        """That of the results that have every metric."""
        return self._whole or self

    def for_column(self, column: int) -> "Training":
        """With the partial results that have this metric. All else is shared."""
        if (data := self.data.for_column(column)) is self.data:
            return self
        own = copy.copy(self)
        own.data, own._whole = data, self
        return own

    def cached(self, name: str, build: Callable[[], Cached], version: bytes = b"") -> Cached:
        """Built once for a version, and kept between requests. It may save time, but must change
        no answer."""
        if name not in self._caches or self._caches.get(f"{name} version", b"") != version:
            self._caches[name], self._caches[f"{name} version"] = build(), version
        cache: Cached = self._caches[name]
        return cache

    @contextmanager
    def fitting(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.whole.fit_seconds += time.perf_counter() - started

    def scale(self, column: int, sign: float = 1.0) -> TaskScale:
        data = self.data
        tasks = data.row_tasks[data.results]
        among, target = self._comparable(), data.tasks.target
        return TaskScale(data.values(column), tasks, data.tasks.count, sign, among, target)

    def _comparable(self) -> Flags | bool:
        """A target is run on better settings than its proxies, so they are brought to one scale at
        those that they share. A task that shares too few goes by all of its results."""
        data, tasks = self.data, self.data.row_tasks[self.data.results]
        if data.tasks.target is None:
            return True
        settings = groups_of(data.tasks.rows_on(data.history.points[data.results], 0))
        counts = data.counts[data.results]
        is_shared = np.isin(settings, np.intersect1d(settings[counts], settings[~counts]))
        return np.asarray(is_shared | (np.bincount(tasks, is_shared) < MIN_SHARED)[tasks])

    def precious(self, rows: Rows) -> Flags | None:
        """Those of a target, which many cheap results must not crowd out."""
        return None if self.data.tasks.target is None else self.data.counts[rows]

    def favours_best(self, column: int) -> bool:
        """Where not all results fit. Under noise the best are the lucky ones, and would bias it."""
        return column < self.problem.objectives and not self.problem.noisy


def checks_of(model: Model, rows: Rows, targets: Values) -> LeaveOneOut:
    misses, variances = map(on_host, model.leave_one_out())
    return LeaveOneOut(rows, targets, targets - misses, np.sqrt(variances))


def on_host(tensor: Tensor) -> Values:
    values: Values = tensor.cpu().numpy()
    return values
