"""The graph kernel: an effect for each axis, and an interaction for each edge of the graph.

    k(x, x') = 1 + (a/d) Σ_i k_i + Σ_{i≠j} (p w_ij + q / d(d-1)) k_i k_j + r Matérn(x, x')

w is the graph's couplings scaled to sum 1. The terms in q and r catch what the graph misses.
Each k_i is over one axis alone: on an ordered one, an RBF plus a little of the identity (its
*roughness*), and on an unordered one the identity. It is centred, so that it holds no constant, and
scaled to a mean variance of its amplitude squared. A tensor of `terms` has the k_i first.
Shapes: d axes, with p and q levels of each; m and n points; b bases with k moves each.
"""

import math
from dataclasses import dataclass

import gpytorch
import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Edges
from nextbest.optimize.models.kernels.base import (
    CachingKernel,
    Gradients,
    Pullback,
    differentiable_gram,
    gradients_of,
    is_for_a_fit,
    log_normal,
    mirrored,
)
from nextbest.optimize.models.kernels.distance import SquaredDistance, by_products_from
from nextbest.optimize.models.kernels.stationary import LOG2_E, matern, matern_with_slope
from nextbest.optimize.space.graph import Couplings, find_couplings
from nextbest.optimize.space.grid import Grid, Moves
from nextbest.optimize.space.spacing import Spacing

MAX_DENSE_AXES = 512
SPARSE_EDGES_PER_AXIS = 2
COSTLY_POINT = 2**16
"""From so much work for each, it pays to look for axes on which several points agree."""

MAX_TABLE = 16
"""Axes of up to this many levels are tabulated. Longer ones are centred on this many nodes."""

LONG_AXIS = 0.7
"""A long axis's lengthscale, as a share of its range, against that of a short one."""


@dataclass(frozen=True)
class Formula:
    """The k_i at fixed hyperparameters. Tensors are (d, 1), and the last two (d, nodes).

    Private methods take the *places* at which `spacing` puts levels, as `nodes` are.
    """

    spacing: Spacing
    decay: Tensor
    """The RBF is 2^(decay * difference in places²)."""
    smooth: Tensor
    rough: Tensor
    constant: Tensor
    nodes: Tensor
    node_weights: Tensor

    def of(self, axes: Tensor) -> "Formula":
        return Formula(*(field[axes] for field in vars(self).values()))

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(d, p, q) from (d, p) and (d, q) levels."""
        left, right = self._places(left), self._places(right)
        return self._centred(left, right, self._offsets(right))

    def variance(self, levels: Tensor) -> Tensor:
        return self.smooth + self.rough - 2 * self._offsets(self._places(levels))

    def along(self, axes: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """For (k, p) levels of (k,) axes: (k, p, q) against (d, q) levels, and (k, p) variances."""
        picked, right = self.of(axes), self._places(right)
        is_fewer = len(axes) < len(right)
        offsets = picked._offsets(right[axes]) if is_fewer else self._offsets(right)[axes]
        return picked._centred(picked._places(left), right[axes], offsets), picked.variance(left)

    def _places(self, levels: Tensor) -> Tensor:
        return self.spacing(levels.T).T

    def _centred(self, left: Tensor, right: Tensor, right_offsets: Tensor) -> Tensor:
        differences = left.double()[..., None] - right.double()[:, None]
        centring = -self._offsets(left)[..., None] - right_offsets[:, None]
        rough = torch.addcmul(centring, self.rough[..., None], differences == 0)
        bells = _bell(self.spacing, self.decay, differences)
        return torch.addcmul(rough, self.smooth[..., None], bells)

    def _offsets(self, places: Tensor) -> Tensor:
        """(d, p) what centring takes from the row, and from the column, of each level."""
        bells = _bell(self.spacing, self.decay, places[..., None] - self.nodes[:, None])
        return self.smooth * (bells @ self.node_weights[..., None])[..., 0] + self.constant


class Lookup:
    """The same for short axes, looked up. Positions between levels are left to the formula."""

    def __init__(self, formula: Formula, levels: Tensor, tables: Tensor) -> None:
        """`tables` are (d, levels, levels)."""
        self._formula, self._levels, self._tables = formula, levels, tables

    def of(self, axes: Tensor) -> "Lookup":
        return Lookup(self._formula.of(axes), self._levels, self._tables[axes])

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        if left.is_floating_point():
            return self._formula.between(left, right)
        if left.shape[1] == 1:
            rows = self._tables.take_along_dim(left[..., None], 1)
            return rows.gather(2, right[:, None])
        # Products with one-hot rows, because their gradient is much faster than indexing's.
        return self._one_hot(left).mT.bmm(self._tables).bmm(self._one_hot(right))

    def variance(self, levels: Tensor) -> Tensor:
        if levels.is_floating_point():
            return self._formula.variance(levels)
        return self._tables.diagonal(dim1=1, dim2=2).gather(1, levels)

    def along(self, axes: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        rows = self._tables.bmm(self._one_hot(right)).flatten(0, 1)
        picked = torch.nn.functional.embedding(axes[:, None] * len(self._levels) + left, rows)
        return picked, self._tables[axes[:, None], left, left]

    def _one_hot(self, levels: Tensor) -> Tensor:
        """(d, levels, p) Contiguous, or a batched product would copy each matrix by itself."""
        hits = self._tables.new_empty(len(levels), len(self._levels), levels.shape[1])
        return torch.eq(levels.unsqueeze(1), self._levels, out=hits)


AxisTerms = Formula | Lookup


class AxisKernels(gpytorch.Module):  # type: ignore[misc]
    def __init__(self, space: Grid) -> None:
        super().__init__()
        self.log_amplitudes = log_normal(self, "log_amplitudes", 0.0, 0.5, space.dimension)
        self.log_length = log_normal(self, "log_length", -0.9, 0.5)
        self.log_roughness = log_normal(self, "log_roughness", -1.8, 1.7)

        spacing, ordered, longest = space.spacing, space.ordered[:, None], space.sizes.max()
        sizes = 1 + np.ptp(space.windows, axis=0)[:, None]
        self._spacing, self._ordered = spacing, space.tensor(ordered).double()
        self._unordered, self._shares = 1 - self._ordered, space.tensor(1 / space.sizes[:, None])
        # Close levels differ less. Without this, roughness would hide a long axis's fine slope.
        self._fineness = space.tensor(ordered * (4 / (sizes - 1)).clip(max=1) ** 2)
        # A long axis has room for more turns, and a search that rules them out gets stuck.
        units = space.extents[:, None] * space.tensor(np.where(sizes > MAX_TABLE, LONG_AXIS, 1))
        self._decays = -LOG2_E / 2 / units.square()
        self._nodes, self._node_weights = _nodes_of(space)

        self._table_levels, places = None, self._nodes
        if longest <= MAX_TABLE:
            self._table_levels = levels = space.tensor(np.arange(longest)[:, None])
            self._identity = space.tensor(np.eye(longest))
            own = spacing(levels.expand(-1, space.dimension)).T.double()
            are_nodes = not (space.ratios or space.has_window.any())
            places = own if are_nodes else torch.cat([places, own], 1)
        self._squares = spacing.chords(places[..., None] - places[:, None], -3).square()
        """Between places that start with the nodes, and end with the levels of a table."""
        padding = 0, places.shape[1] - self._nodes.shape[1]
        self._weights = torch.nn.functional.pad(self._node_weights, padding)[..., None]

    def terms(self) -> AxisTerms:
        decay = self._decays * (-2.0 * self.log_length).exp()
        bells = (decay.unsqueeze(2) * self._squares).exp2()
        means = bells.bmm(self._weights)
        mean_bell = (means * self._weights).sum(1)
        rough = torch.addcmul(self._unordered, self._fineness, self.log_roughness.exp())
        mean = torch.addcmul(rough * self._shares, self._ordered, mean_bell)
        scale = (2.0 * self.log_amplitudes).exp().unsqueeze(1) / (self._ordered + rough - mean)
        smooth, rough = scale * self._ordered, scale * rough
        constant = torch.addcmul(scale * mean * 0.5, smooth, mean_bell, value=-1)
        given = decay, smooth, rough, constant, self._nodes, self._node_weights
        formula = Formula(self._spacing, *given)
        if self._table_levels is None:
            return formula
        first = -len(self._table_levels)
        offsets = torch.addcmul(constant, smooth, means[:, first:, 0]).unsqueeze(2)
        tables = (rough.unsqueeze(2) * self._identity).sub_(offsets + offsets.mT)
        tables = tables.addcmul_(smooth.unsqueeze(2), bells[:, first:, first:])
        return Lookup(formula, self._table_levels, tables)


def _nodes_of(space: Grid) -> tuple[Tensor, Tensor]:
    """(d, nodes) places across each axis's window, and their weights."""
    sizes = 1 + np.ptp(space.windows, axis=0)[:, None]
    counts = np.minimum(sizes, MAX_TABLE)
    # An unordered axis has no RBF, and so no use for nodes.
    numbers = np.arange(counts[space.ordered].max(initial=1))
    low, high = (space.ratios.places(space.windows) if space.ratios else space.windows)[..., None]
    # A node on each end of a closed axis would count that spot twice.
    is_closed = (space.closed & ~space.has_window)[:, None]
    gaps = np.where(is_closed, sizes / counts, (high - low) / (counts - 1))
    nodes = space.spacing(space.spacing.unstretched(space.tensor(low + numbers * gaps).T)).T
    return nodes, space.tensor((numbers < counts) / counts)


def _bell(spacing: Spacing, decay: Tensor, differences: Tensor) -> Tensor:
    """(d, p, q)"""
    return (decay[..., None] * spacing.chords(differences, -3).square()).exp2()


@dataclass(frozen=True)
class _Coefficients:
    axes: AxisTerms
    main: Tensor
    edges: Tensor
    pairs: Tensor
    rest: Tensor
    distance_weights: Tensor
    dense_weights: Tensor | None
    """(d, d) the weight of each pair, edges included, where d is small enough."""


class GraphKernel(CachingKernel[_Coefficients]):
    def __init__(self, space: Grid, edges: Edges | None = None) -> None:
        super().__init__()
        # Axes too long for a table, and sparse products, each take about three times as long.
        slow = space.dimension > MAX_DENSE_AXES or space.sizes.max() > MAX_TABLE
        self.work_per_pair = 4 + space.dimension * (3 if slow else 1)
        self._distance, self._active = SquaredDistance(space), space.active_dimension
        couplings = find_couplings(edges, space)
        self._graph = _weight_matrix(couplings, space)

        self.axes = AxisKernels(space)
        self.log_main = log_normal(self, "log_main", 0.3, 0.7)
        self.log_edges = log_normal(self, "log_edges", -1.2, 1.0)
        self.log_pairs = log_normal(self, "log_pairs", -4.5 if len(couplings.pairs) else -1.5, 1.5)
        self.log_rest = log_normal(self, "log_rest", -2.3, 1.1)
        # Left free, it grows until the last term only repeats the others. Distances grow as √d.
        length = math.log(space.active_dimension / 13) / 2
        self.log_rest_length = log_normal(self, "log_rest_length", length, 0.35)
        self.to(space.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        c = self._coefficients()
        terms = c.axes.between(left.T, right.T)
        squares = self._distance.between(left, right, c.distance_weights)
        return self._polynomial(c, terms).addcmul(c.rest, matern(squares))

    def variance(self, points: Tensor) -> Tensor:
        c = self._coefficients()
        terms = c.axes.variance(points.T)
        return self._polynomial(c, terms) + c.rest

    def gram(self, points: Tensor) -> Tensor:
        return differentiable_gram(self, points) if is_for_a_fit(points) else super().gram(points)

    def gram_with_gradient(self, points: Tensor) -> tuple[Tensor, Pullback]:
        """In closed form as far as the k_i, and by autograd from there."""
        distance, levels, strips = self._distance, points.T, self._triangle(len(points))
        with torch.enable_grad():
            axes = self.axes.terms()
            traced = [axes.between(levels[:, rows], levels[:, : rows.stop]) for rows in strips]
        c, polynomials, factors, sums = self._coefficients_with(axes), [], [], []
        for terms in map(Tensor.detach, traced):
            factors.append(self._factors(c, terms))
            polynomials.append(_total(terms, factors[-1]))
            mains = terms.sum(0)
            pairs = mains * mains - (terms * terms).sum(0)
            sums.append(torch.stack([mains, pairs, polynomials[-1] - 1.0]).flatten(1))
        rest, slopes = matern_with_slope(distance.between(points, points, c.distance_weights))

        def pullback(by_gram: Tensor) -> Gradients:
            lower = by_gram.tril() + by_gram.tril(-1)
            by_strips = [lower[rows, : rows.stop] for rows in strips]
            mains, pairs, whole = torch.cat(sums, 1) @ torch.cat([*map(torch.flatten, by_strips)])
            by_main, by_pairs = c.main * mains, c.pairs * pairs
            by_terms = [
                torch.addcmul(by_strip * -c.main, own, by_strip, value=2)
                for own, by_strip in zip(factors, by_strips, strict=True)
            ]
            by_logs = gradients_of([*self.axes.parameters()], traced, by_terms)
            by_products = by_products_from(slopes * by_gram)
            by_weights = distance.by_weights(distance.kept(points), by_products)
            by_scales = by_weights * c.distance_weights * (2 * c.rest)
            by_logs[self.axes.log_amplitudes] += by_scales
            return by_logs | {
                self.log_main: by_main,
                self.log_edges: whole - by_main - by_pairs,
                self.log_pairs: by_pairs,
                self.log_rest: c.rest * by_gram.flatten().dot(rest.flatten()),
                self.log_rest_length: -by_scales.sum(0, keepdim=True),
            }

        return mirrored(polynomials).addcmul_(c.rest, rest), pullback

    def at_moves(self, moves: Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        """The polynomial is linear in each k_i, so a move costs the same however many axes."""
        c, axes, bases = self._coefficients(), moves.axes, moves.bases.T

        def after_moves(before: Tensor, after: Tensor) -> Tensor:
            """(b, k, ...) from the bases' (d, b, ...) terms and the (k, b, ...) new ones."""
            factors = self._factors(c, before)
            slopes = 2 * factors - c.main  # A pair is counted from both of its ends.
            without = _total(before, factors) - slopes * before
            moved = without.index_select(0, axes).addcmul(slopes.index_select(0, axes), after)
            return moved.transpose(0, 1)

        cross, own = c.axes.along(axes, moves.levels.T, right.T)
        rest = matern(self._distance.at_moves(moves, right, c.distance_weights))
        cross = c.rest * rest + after_moves(c.axes.between(bases, right.T), cross)
        variances = c.rest + after_moves(c.axes.variance(bases), own)
        return cross.flatten(0, 1), variances.flatten()

    def cross(self, left: Tensor, right: Tensor) -> Tensor:
        """The points of a plan each differ from the last on an axis or two. Taken about √d at a
        time, they cost that many axes each, and not d."""
        if self.work_per_pair * len(right) < COSTLY_POINT:
            return super().cross(left, right)
        d, rows = left.shape[1], []
        size = math.isqrt(2 * d)
        for chunk in torch.split(left, size):
            axes = (chunk != chunk[:1]).any(0).nonzero()[:, 0]
            if len(chunk) > 2 and 0 < len(axes) <= min(2 * size, d // 2):
                rows.append(self._between_alike(chunk, axes, right))
            else:
                rows.append(super().cross(chunk, right))
        return torch.cat(rows)

    def _between_alike(self, left: Tensor, axes: Tensor, right: Tensor) -> Tensor:
        """`between`, where the points on the left differ on these axes only. The polynomial is
        quadratic, so its expansion around the first of them is exact."""
        c = self._coefficients()
        first = c.axes.between(left[:1].T, right.T)
        factors = self._factors(c, first)
        changes = c.axes.of(axes).between(left.T[axes], right.T[axes]).sub_(first[axes])
        graph = self._graph.index_select(0, axes).index_select(1, axes).to_dense()
        pairs = (c.edges * graph + c.pairs).fill_diagonal_(0) @ changes.flatten(1)
        slopes = pairs.view_as(changes).add_(2 * factors[axes] - c.main)
        polynomial = _total(first, factors) + slopes.mul_(changes).sum(0)
        squares = self._distance.between_alike(left, axes, right, c.distance_weights)
        return polynomial.addcmul(c.rest, matern(squares))

    def _polynomial(self, c: _Coefficients, terms: Tensor) -> Tensor:
        return _total(terms, self._factors(c, terms))

    def _factors(self, c: _Coefficients, terms: Tensor) -> Tensor:
        """What each k_i is multiplied by: a/d, plus every other k_j times the pair's weight."""
        flat = terms.flatten(1)
        if c.dense_weights is not None:
            return torch.addmm(c.main, c.dense_weights, flat).view_as(terms)
        factors = torch.addcmul(c.main + c.pairs * flat.sum(0), -c.pairs, flat)
        return factors.addcmul(c.edges, torch.sparse.mm(self._graph, flat)).view_as(terms)

    def _compute_coefficients(self) -> _Coefficients:
        return self._coefficients_with(self.axes.terms())

    def _coefficients_with(self, axes: AxisTerms) -> _Coefficients:
        d = self._active
        edges, pairs = self.log_edges.exp(), self.log_pairs.exp() / max(1, d * (d - 1))
        return _Coefficients(
            axes=axes,
            main=self.log_main.exp() / d,
            edges=edges,
            pairs=pairs,
            rest=self.log_rest.exp(),
            distance_weights=(2 * (self.axes.log_amplitudes - self.log_rest_length)).exp(),
            dense_weights=(
                None if self._graph.is_sparse else (edges * self._graph + pairs).fill_diagonal_(0)
            ),
        )


def _total(terms: Tensor, factors: Tensor) -> Tensor:
    return 1 + (terms * factors).sum(0)


def _weight_matrix(couplings: Couplings, space: Grid) -> Tensor:
    """(d, d) symmetric, summing to 1. Of a large graph, only the strongest edges, and sparse."""
    d = space.dimension
    kept = slice(None if d <= MAX_DENSE_AXES else SPARSE_EDGES_PER_AXIS * d)
    pairs, strengths = couplings.pairs[kept], couplings.strengths[kept]
    ends = space.tensor(np.concatenate([pairs, pairs[:, ::-1]]).T)
    weights = space.tensor(np.tile(strengths, 2) / (2 * strengths.sum()))
    # Not by the argument `check_invariants`, with which torch 2.11 still warns that they are off.
    with torch.sparse.check_sparse_tensor_invariants():  # type: ignore[no-untyped-call]
        matrix = torch.sparse_coo_tensor(ends, weights, (d, d))
    return matrix.to_dense() if d <= MAX_DENSE_AXES else matrix.coalesce()
