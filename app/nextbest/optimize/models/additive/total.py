"""The metric itself: the parts' tables, and a linear model of what those leave of it.

That model takes in what the parts miss, and the results that came without parts. Its prior says
how sure a prediction is.
"""

from dataclasses import dataclass, replace
from itertools import repeat

import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.models.additive.factors import Factors
from nextbest.optimize.models.additive.local import LocalParameters
from nextbest.optimize.models.additive.parts_data import PartsData
from nextbest.optimize.models.additive.posterior import posteriors
from nextbest.optimize.models.additive.tables import Tables, paired_slopes
from nextbest.optimize.models.additive.updates import GradientTerms

STEPS = 5
PRIOR_WEIGHT = 0.5
# Priors, as shares of the variance that is left.
EFFECTS, TRENDS, NOISE = 0.5, 0.3, 0.3
MIN_LEFT = 1e-4
"""As a share of the metric's variance."""
OFFSET_SHARE = 100.0
SINGULAR = 1e-9


@dataclass(frozen=True)
class Results:
    points: Tensor
    """(n, w)"""
    tasks: Tensor
    totals: Tensor
    """(n,) as targets."""
    told_noise: Tensor
    """(n,) variances."""
    has_parts: Tensor
    """(n,)"""
    parts_rows: Tensor
    """(n,) of those that have parts, their places among the trials that do."""
    orphans: Tensor
    """(B,) the free blocks that are no told part's own."""
    add_up: bool
    coherence: float
    """The variance of the parts' summed errors, over what it would be if they were independent."""

    def keeping(self, kept: Tensor) -> "Results":
        """Those that (n,) flags name."""
        return replace(
            self,
            points=self.points[kept],
            tasks=self.tasks[kept],
            totals=self.totals[kept],
            told_noise=self.told_noise[kept],
            has_parts=self.has_parts[kept],
            parts_rows=self.parts_rows[kept],
        )


def totals_of(
    data: PartsData,
    fitted: LocalParameters,
    basis: Basis,
    anchor: Tensor,
    slopes: Values,
    results: Results,
    factors: Factors | None,
) -> list["Total"]:
    """One for each task, on which the targets rise by its (T,) slope with the parts' sum.

    The parts are taken to err independently.
    """
    (count, slots), rank, features = fitted.slots.shape, basis.rank, basis(anchor)
    effects = features.new_zeros(len(slopes), basis.count, rank)
    covariances = features.new_zeros(len(slopes), basis.count, rank, rank)
    pairs = features.new_zeros(len(slopes), count, slots, rank, rank)
    for posterior in posteriors(data, fitted, factors=factors):
        parts, blocks = posterior.parts, posterior.hyperparameters.slots
        for task, slope in enumerate(slopes.tolist()):
            own = posterior.expand(
                features, task, slope * data.task_units[task] * data.units[parts]
            )
            at_zero = own.slopes - paired_slopes(own.pairs, features[blocks])
            effects[task].index_add_(0, blocks.flatten(), at_zero.flatten(0, 1))
            covariances[task].index_add_(0, blocks.flatten(), own.covariances.flatten(0, 1))
            pairs[task].index_copy_(0, parts, own.pairs)
    tables = (Tables(basis, *each, anchor) for each in zip(effects, repeat(fitted.slots), pairs))
    sizes = data.units[data.units > 0].square().mean().sqrt() * data.task_units
    return [
        Total(
            own,
            covariances[task],
            results.keeping(results.tasks == task),
            float(abs(slopes[task]) * sizes[task]),
            float(fitted.task_correlation.mean()),
        )
        for task, own in enumerate(tables)
    ]


class Total:
    """On one task. Its weights are errors of the parts' slopes, further effects of each block,
    and two trends, which rescale the tables and the orphans' effects on other parts."""

    def __init__(
        self, tables: Tables, covariances: Tensor, results: Results, unit: float, correlation: float
    ) -> None:
        """`covariances` are (B, R, R), of each block's slopes at the anchor."""
        self.unit = unit
        """That of a typical part, as a target."""
        self.correlation = correlation
        """Of such a part with itself on another task."""
        basis, points, covariances = tables.basis, results.points, covariances * results.coherence
        origin, error_roots = basis(tables.anchor), roots_of(covariances)
        orphaned = tables.anchor_slopes * results.orphans[:, None]
        changes = (basis(points) - origin).permute(1, 2, 0).contiguous()
        trends = torch.stack([tables.gains(points), orphaned.flatten() @ changes.flatten(0, 1)])
        left = results.totals - trends[0]
        offset = left[results.has_parts].mean()
        left = left - offset

        spread = left[results.has_parts].var() + MIN_LEFT
        errors = (error_roots.mT @ changes).flatten(0, 1)
        self.constant = OFFSET_SHARE * (spread + errors.square().sum(0).mean())
        """The prior variance of its offset."""
        fixed = errors.T @ errors + self.constant + results.told_noise.diag()
        # The trends are fitted as two more blocks, each with a single feature.
        padded = torch.nn.functional.pad(trends[:, None], (0, 0, 0, basis.rank - 1))
        features = torch.cat([changes, padded])
        prior = _prior(features, results) * spread
        variances, noise, lower = _fit(features, left, fixed, prior, NOISE * spread, results.add_up)
        self.noise = float(noise)
        """The variance that it leaves unexplained."""

        weights = torch.cholesky_solve(left[:, None], lower)[:, 0]
        self.residuals = (noise + results.told_noise) * weights
        learnt = variances[:, None] * (features @ weights)
        rescaling = 1 + learnt[-2, 0]
        corrections = (error_roots @ (errors @ weights).view(*origin.shape, 1))[..., 0]
        self.mean = replace(
            tables,
            effects=rescaling * tables.effects
            + learnt[-1, 0] * orphaned
            + learnt[:-2]
            + corrections,
            pairs=tables.pairs if results.add_up else rescaling * tables.pairs,
            offset=float(offset + self.constant * weights.sum()),
        )

        self.covariances = covariances + variances[:-2, None].expand_as(origin).diag_embed()
        """(B, R, R) of each block's effects, before the metric's own results."""
        self.roots = error_roots
        """(B, R, R) factors of the same, after them."""
        if not results.add_up:
            known = torch.linalg.solve_triangular(lower, changes.flatten(0, 1).T, upper=False)
            known = known.T.view_as(changes) * variances[:-2, None, None]
            self.roots = roots_of(self.covariances - known @ known.mT)


def _prior(features: Tensor, results: Results) -> Tensor:
    """(B + 2,) Blocks without a part of their own get as much between them as all do."""
    if results.add_up:
        return features.new_zeros(len(features))
    varied, orphans = features.var(2).sum(1), results.orphans.double()
    shares = 1 / len(orphans) + orphans / orphans.sum().clamp_min(1)
    effects = EFFECTS * shares / (shares @ varied[:-2]).clamp_min(1e-6)
    trends = torch.where(varied[-2:] > 0, TRENDS / varied[-2:], 0)
    return torch.cat([effects, trends])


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
        noise = GradientTerms(weights @ weights, inverse.trace()).step(
            noise, expected_noise, PRIOR_WEIGHT
        )
        if not add_up:
            expected = ((features @ inverse) * features).sum((1, 2))
            terms = GradientTerms((features @ weights).square().sum(1), expected)
            variances = terms.step(variances, prior, PRIOR_WEIGHT)
    return variances, noise, factor()


def roots_of(covariances: Tensor) -> Tensor:
    """Lower triangular factors of (B, R, R) matrices that may be singular."""
    diagonals = covariances.diagonal(dim1=1, dim2=2)
    jitter = SINGULAR * (diagonals.abs() + diagonals.abs().mean())
    roots: Tensor = torch.linalg.cholesky(covariances + torch.diag_embed(jitter))
    return roots
