"""The papers' baselines: naive BO, differential evolution, and the memetic search of `rbfn`.

Shapes: b ascents or members of a population, k swaps, d axes.
"""

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Acquisition, Context, Pool, Scored, rank
from nextbest.optimize.arrays import RESOLUTION, Flags, Values
from nextbest.optimize.budget import within
from nextbest.optimize.contract import Problem
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.models.rbf_network import RbfNetwork
from nextbest.optimize.search.genetic import score_ball, untried_near
from nextbest.optimize.search.mixed import MAX_REACH, MIN_REACH, MultistartSearch
from nextbest.optimize.space.grid import Grid, Where, at_most, points_of
from nextbest.optimize.space.permutation import PermutationSpace, Shuffles

MAX_SAMPLED = 512
ASCENTS = 8
MAX_STEPS = 40
MAX_NEAR = 1024
MARGIN = 1e-6
"""Keeps an ascent off the end levels: exactly on a level, the graph kernel jumps a little."""

POPULATION = 32
MAX_GENERATIONS = 20
OVERHANG = 0.1
"""SciPy redraws what leaves its box, and would never hit an end. So its box is a little wider."""
RULED_OUT = 1e30

COST_OF_REPEAT = 1e6
"""The network has no doubt to resolve, so even under noise it would ask for its peak for ever."""
MEMETIC_POPULATION, RANDOM_MEMBERS = 6, 2
"""At first it has the best results, and so many random points."""
GENERATIONS = 3
MAX_DESCENT = 3
"""Swaps in one local search."""
MAX_SWAPS = 512


class NaiveSearch:
    """Raineri 2020, section 6.3.1: searches as if levels were continuous, and then rounds.

    Unordered axes have nothing between their levels, so each ascent keeps those of its start.
    """

    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        # Two tasks count as ordered, like any two levels, but nothing lies between them.
        is_task = (space.free == space.width - 1) & (problem.tasks is not None)
        self._ordered = space.tensor(space.ordered & ~is_task)
        self._spans = space.tensor(space.sizes - 1).double()

    def __call__(self, context: Context) -> Scored:
        """The untried points nearest to the highest position found, one for each pick."""
        space, tried, rng = self._space, context.tried, context.rng
        peaks = self._ascend(context, self._starts(context))
        peak = peaks[rank(context.acquisition.score(peaks))[0]]
        limit = min(MAX_NEAR, context.affordable(context.work, space.dimension))
        rounded = peak.round().long()
        # A ball that is too large to list is sampled, and may then lack its own centre.
        near = torch.cat([rounded[None], untried_near(space, tried, rounded, 2, limit, rng)])
        near = tried.untried(near)
        return context.score(near[rank(-space.distance(peak[None], near)[0])[: context.picks]])

    def _starts(self, context: Context) -> Tensor:
        """(b, d) the best of some random positions."""
        space, acquisition = self._space, context.acquisition
        count = min(MAX_SAMPLED, context.affordable(context.work // 16, acquisition.work_per_point))
        shares = context.rng.random((count, space.dimension))
        levels = space.from_unit_cube(shares)
        places = torch.where(self._ordered, space.tensor(shares) * self._spans, levels)
        return places[rank(acquisition.score(space.spacing.unstretched(places)))[:ASCENTS]]

    def _ascend(self, context: Context, starts: Tensor) -> Tensor:
        """(b, d) positions."""
        if not self._ordered.any():
            return starts

        def positions(shares: Tensor) -> Tensor:
            places = torch.where(self._ordered, shares.view_as(starts) * self._spans, starts)
            return self._space.spacing.unstretched(places)

        def loss(flat: Values) -> tuple[float, Values]:
            """The ascents are independent, so they are run as one, on their sum."""
            shares = self._space.tensor(flat).requires_grad_()
            with torch.enable_grad():
                total = -context.acquisition.score(positions(shares)).sum()
            return float(total.detach()), torch.autograd.grad(total, shares)[0].cpu().numpy()

        start = (starts / self._spans).flatten().cpu().numpy()
        affordable = context.work // (len(starts) * context.acquisition.work_per_point)
        steps = within(affordable, 1, MAX_STEPS)
        found = scipy.optimize.minimize(
            loss,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(MARGIN, 1 - MARGIN),
            options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-6},
        ).x
        return positions(self._space.tensor(found if np.isfinite(found).all() else start))


class EvolutionSearch(MultistartSearch):
    """SciPy's, which needs no gradients."""

    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        """The population shares the other axes of the best start."""
        relaxation, region, rng = self._relaxation, context.tried.region, context.rng
        origins = relaxation.unrolled(starts.best(len(starts)).points)
        moving = relaxation.moving(origins[:1], axes)[0]
        if not moving.any():
            return None
        low, spans = relaxation.low[moving], relaxation.spans[moving]

        def points(shares: Values) -> Tensor:
            positions = np.tile(origins[0], (len(shares), 1))
            positions[:, moving] = low + shares * spans
            return region.repair(self._rounded(positions), rng)

        def losses(columns: Values) -> Values:
            members = points(columns.T)
            scores = context.acquisition.points(members).clamp_min(-RULED_OUT)
            return -scores.masked_fill(context.tried.contains(members), -RULED_OUT).cpu().numpy()

        members = np.resize((origins[:, moving] - low) / spans, (POPULATION, len(low)))
        reach = np.geomspace(MIN_REACH, MAX_REACH, POPULATION)[:, None]
        members[len(origins) :] += (reach * rng.standard_normal(members.shape))[len(origins) :]
        affordable = context.work // (4 * POPULATION * context.acquisition.work_per_point)
        evolved = scipy.optimize.differential_evolution(
            losses,
            [(-OVERHANG, 1 + OVERHANG)] * len(low),
            maxiter=max(1, min(MAX_GENERATIONS, affordable)),
            tol=0,
            atol=1e-4,
            init=members,
            rng=rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        return points(evolved.population)


class RadialMean(Acquisition):
    """The prediction of a radial-basis network. Points near a pending one lose nothing."""

    is_differentiable = False

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        network = models.objectives[0].model
        assert isinstance(network, RbfNetwork)
        self._network, self._pending = network, network.centres[:0]

    def add_pending(self, points: Tensor) -> None:
        self._pending = torch.cat([self._pending, points])[-self.pending_limit :]

    def value(self, where: Where) -> Tensor:
        points = points_of(where)
        values = self._of(self._network.distance.between(points, self._network.centres))
        if len(self._pending):
            nearest = torch.cdist(points.double(), self._pending.double(), p=0).amin(1)
            values = values - COST_OF_REPEAT * (nearest == 0)
        return values

    def pool(self, candidates: Scored, picks: int, rescored: int) -> Pool:
        """A pick changes no score but its own, so the next one is among the best two."""
        return Pool(self, candidates, picks, 2)

    def swaps(self, bases: Tensor, swaps: Shuffles) -> Tensor:
        """(b, k) values of each swap of each of (b, d) bases."""
        return self._of(self._network.distance.after_swaps(bases, swaps, self._network.centres))

    def _of(self, distances: Tensor) -> Tensor:
        return self._network.values(distances) - COST_OF_REPEAT * (distances.amin(-1) == 0)


class MemeticSearch:
    """Cycle crossover, swap mutation, and local search by swaps. The paper gives no sizes."""

    def __init__(self, space: Grid, problem: Problem) -> None:
        assert isinstance(space, PermutationSpace)
        self._space = space

    def __call__(self, context: Context) -> Scored:
        space, tried, rng = self._space, context.tried, context.rng
        starts = context.starts[: MEMETIC_POPULATION - RANDOM_MEMBERS]
        population = torch.cat([starts, tried.region.sample(MEMETIC_POPULATION - len(starts), rng)])
        found = Scored(population[:0], population.new_empty(0).double())
        for _ in range(GENERATIONS):
            children = tried.region.repair(self._breed(population, rng), rng)
            if len(children := tried.untried(self._improve(context, children))):
                found = Scored.join(found, context.score(children)).untried(tried)
            fittest = found.best(MEMETIC_POPULATION).points
            population = torch.cat([fittest, population])[:MEMETIC_POPULATION]
        return found if len(found) else score_ball(space, context, radius=1)

    def _breed(self, population: Tensor, rng: np.random.Generator) -> Tensor:
        """(b, d) a child of each member and another. Plain axes cross and mutate one by one."""
        space, orders, size = self._space, self._space.orders, len(population)
        partners = (np.arange(size) + rng.integers(1, size, size=size)) % size
        ours, our_rest = space.split(population)
        theirs, their_rest = space.split(population[space.tensor(partners)])
        children = orders.cycle_crossover(ours, theirs, rng)
        if orders.swaps:
            swaps = orders.shuffles(rng.integers(orders.swaps, size=size))
            children = orders.shuffled(children, swaps)
        if space.plain.dimension:
            lots = space.tensor(rng.random((2, *our_rest.shape)))
            our_rest = torch.where(lots[0] < 0.5, our_rest, their_rest)
            mutates = lots[1] < 1 / (1 + space.plain.dimension)
            our_rest = torch.where(mutates, space.plain.sample(size, rng), our_rest)
        return space.join(children, our_rest)

    def _improve(self, context: Context, points: Tensor) -> Tensor:
        """Where the best swap of each point leads, and so on while that is a gain."""
        space, orders, acquisition = self._space, self._space.orders, context.acquisition
        assert isinstance(acquisition, RadialMean)
        steps = GENERATIONS * MAX_DESCENT * MEMETIC_POPULATION
        limit = min(MAX_SWAPS, context.affordable(context.work // steps, acquisition.work_per_move))
        scores, reached = acquisition.points(points), [points]
        for _ in range(MAX_DESCENT if orders.swaps else 0):
            numbers = at_most(limit, orders.swaps, context.rng)
            swapped = acquisition.swaps(points, orders.shuffles(numbers))
            highest, best = (swapped / RESOLUTION).round().max(1)
            gains = highest * RESOLUTION > scores + RESOLUTION
            if not gains.any():
                break
            ours, rest = space.split(points[gains])
            swaps = orders.shuffles(numbers[best[gains].cpu().numpy()])
            points = space.join(orders.shuffled(ours, swaps), rest)
            scores = highest[gains] * RESOLUTION
            reached.append(points)
        return torch.cat(reached)
