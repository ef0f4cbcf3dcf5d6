"""The objective itself: the parts' tables, and a linear model of what those leave of it.

That model takes in what the parts miss, and the results that came without parts. It also says
how sure a prediction is.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows
from nextbest.optimize.parts.local import Leverage
from nextbest.optimize.parts.tables import ELEMENTS_PER_CHUNK, Posterior, Tables, roots_of

STEPS = 5
CONFIDENCE = 0.5
# Priors, as shares of the variance that is left.
EFFECTS, TRENDS, NOISE = 0.5, 0.3, 0.3
MIN_LEFT = 1e-4
"""As a share of the objective's variance."""
CONSTANT_VARIANCE = 100.0


@dataclass(frozen=True)
class Results:
    rows: Rows
    """(n,) of the history."""
    points: Tensor
    """(n, w)"""
    totals: Tensor
    """(n,)"""
    told_noise: Tensor
    """(n,) variances."""
    has_parts: Tensor
    """(n,)"""
    orphans: Tensor
    """(w,) the free axes whose own part was never told."""
    add_up: bool
    coherence: float
    """The variance of the parts' summed errors, over what it would be if they were independent."""

    def keeping(self, kept: Tensor) -> "Results":
        """Those that (n,) flags name."""
        return replace(
            self,
            rows=self.rows[kept.cpu().numpy()],
            points=self.points[kept],
            totals=self.totals[kept],
            told_noise=self.told_noise[kept],
            has_parts=self.has_parts[kept],
        )


class Total:
    """Its weights are of three kinds: errors of the parts' slopes, further effects of each axis,
    and two trends, which rescale the tables and the orphans' effects on other parts."""

    def __init__(self, parts: Posterior, anchor: Tensor, results: Results) -> None:
        tables, points = parts.mean, results.points
        self._basis, self.anchor = tables.basis, anchor
        self._origin = self._basis(anchor)
        error_roots = roots_of(parts.covariances * results.coherence)
        orphaned = tables.slopes(self._origin) * results.orphans[:, None]
        changes = self._changes(points, slice(None))
        trends = torch.stack(
            [tables.gains(points, anchor), (changes * orphaned[..., None]).sum((0, 1))]
        )
        left = results.totals - trends[0]
        self._offset = left[results.has_parts].mean()
        left = left - self._offset

        spread = left[results.has_parts].var() + MIN_LEFT * results.totals.var()
        errors = (error_roots.mT @ changes).flatten(0, 1)
        self._constant = CONSTANT_VARIANCE * (spread + errors.square().sum(0).mean())
        fixed = errors.T @ errors + self._constant + results.told_noise.diag()
        # The trends are fitted as two more axes, each with a single feature.
        padded = torch.nn.functional.pad(trends[:, None], (0, 0, 0, self._basis.rank - 1))
        features = torch.cat([changes, padded])
        prior = _prior(features, results) * spread
        variances, noise, self._lower = _fit(
            features, left, fixed, prior, NOISE * spread, results.add_up
        )
        self.noise = float(noise)
        """The variance that it leaves unexplained."""

        weights = torch.cholesky_solve(left[:, None], self._lower)[:, 0]
        self.results, self._weights = results, weights
        self._offset = self._offset + self._constant * weights.sum()
        learnt = variances[:, None] * (features @ weights)
        rescaling = 1 + learnt[-2, 0]
        corrections = (error_roots @ (errors @ weights).view(*self._origin.shape, 1))[..., 0]
        effects = rescaling * tables.effects + learnt[-1, 0] * orphaned + learnt[:-2] + corrections
        self.mean: Tables = replace(tables, effects=effects, pairs=rescaling * tables.pairs)

        self._seen = changes
        known = torch.linalg.solve_triangular(self._lower, changes.flatten(0, 1).T, upper=False)
        known = known.T.view_as(changes) * variances[:-2, None, None]
        further = torch.diag_embed(variances[:-2, None].expand_as(self._origin))
        self._prior_covariances = parts.covariances * results.coherence + further
        self.roots = roots_of(self._prior_covariances - known @ known.mT)
        """(w, R, R) factors of the covariance of each axis's effects."""

    def means(self, points: Tensor) -> Tensor:
        """(m,) at (m, w) points. It is quick where they have most levels in common."""
        first = self._offset + self.mean.gains(points[:1], self.anchor)
        return first + self.mean.gains(points, points[0])

    def variances(self, points: Tensor) -> Tensor:
        """(m,) of the true values at (m, w) points."""
        axes = (points != points[0]).any(0).nonzero()[:, 0]
        common = self._changes(points[:1], slice(None)).index_fill(0, axes, 0)
        shared_prior, shared_cross = self._covariances(common, slice(None))
        variances = []
        size = ELEMENTS_PER_CHUNK // (len(self._lower) + len(axes) * self._basis.rank) + 1
        for chunk in torch.split(points[:, axes], size):
            prior, cross = self._covariances(self._changes(chunk, axes), axes)
            cross = cross + shared_cross + self._constant
            known = torch.linalg.solve_triangular(self._lower, cross, upper=False)
            variances.append(prior + shared_prior + self._constant - known.square().sum(0))
        return torch.cat(variances).clamp_min(0)

    def residuals(self) -> Tensor:
        """(n,) what the mean leaves of each result."""
        return (self.noise + self.results.told_noise) * self._weights

    def _changes(self, levels: Tensor, axes: Tensor | slice) -> Tensor:
        """(axes, R, m) features less the anchor's."""
        return (self._basis(levels, axes) - self._origin[axes]).permute(1, 2, 0).contiguous()

    def _covariances(self, changes: Tensor, axes: Tensor | slice) -> tuple[Tensor, Tensor]:
        """What some axes add to (m,) prior variances, and to (n, m) covariances with results."""
        weighted = self._prior_covariances[axes] @ changes
        cross = self._seen[axes].flatten(0, 1).T @ weighted.flatten(0, 1)
        return (weighted * changes).sum((0, 1)), cross


def _prior(features: Tensor, results: Results) -> Tensor:
    """(w + 2,) Axes without a part of their own get as much between them as all axes do."""
    varied, orphans = features.var(2).sum(1), results.orphans.double()
    shares = 1 / len(orphans) + orphans / orphans.sum().clamp_min(1)
    effects = EFFECTS * shares / (shares @ varied[:-2]).clamp_min(1e-6)
    trends = torch.where(varied[-2:] > 0, TRENDS / varied[-2:], 0)
    return torch.cat([effects, trends]) * (not results.add_up)


def _fit(
    features: Tensor, targets: Tensor, fixed: Tensor, prior: Tensor, noise: Tensor, add_up: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The variances of the weights and the noise, and the factor of the results' covariance."""
    flat, variances, expected_noise = features.flatten(0, 1), prior, noise

    def factor() -> Tensor:
        covariance = fixed + noise.expand(len(fixed)).diag()
        if not add_up:
            covariance += flat.T @ (features * variances[:, None, None]).flatten(0, 1)
        lower: Tensor = torch.linalg.cholesky(covariance)
        return lower

    for _ in range(STEPS):
        inverse = torch.cholesky_inverse(factor())
        weights = inverse @ targets
        noise = Leverage(weights @ weights, inverse.trace()).step(noise, expected_noise, CONFIDENCE)
        if not add_up:
            expected = ((features @ inverse) * features).sum((1, 2))
            leverage = Leverage((features @ weights).square().sum(1), expected)
            variances = leverage.step(variances, prior, CONFIDENCE)
    return variances, noise, factor()
