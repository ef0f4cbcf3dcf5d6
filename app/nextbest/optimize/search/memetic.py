"""The search of `rbfn`: cycle crossover, swap mutation, and local search by swaps (2-opt).

The paper gives no sizes. Shapes: b members of the population, k swaps, d axes.
"""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.radial_scorer import RadialScorer
from nextbest.optimize.acquisition.scorer import RESOLUTION, Scored
from nextbest.optimize.contract import Problem
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.local import score_ball
from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.spaces.grid import Grid, at_most

POPULATION, RANDOM_MEMBERS = 6, 2
"""At first it has the best results, and so many random points."""
GENERATIONS = 3
MAX_DESCENT = 3
"""Swaps in one local search."""
MAX_SWAPS = 512


class MemeticSearch:
    def __init__(self, space: Grid, problem: Problem) -> None:
        assert isinstance(space, Arrangement)
        self._space = space

    def __call__(self, context: Context) -> Scored:
        space, tried, rng = self._space, context.tried, context.rng
        elite = context.elite[: POPULATION - RANDOM_MEMBERS]
        population = torch.cat([elite, tried.region.sample(POPULATION - len(elite), rng)])
        found = Scored(population[:0], population.new_empty(0).double())
        for _ in range(GENERATIONS):
            children = tried.region.repair(self._breed(population, rng), rng)
            if len(children := tried.untried(self._improve(context, children))):
                found = Scored.join(found, context.score(children)).untried(tried)
            population = torch.cat([found.best(POPULATION).points, population])[:POPULATION]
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
        space, orders, scorer = self._space, self._space.orders, context.scorer
        assert isinstance(scorer, RadialScorer)
        steps = GENERATIONS * MAX_DESCENT * POPULATION
        limit = min(MAX_SWAPS, context.affordable(context.work // steps, scorer.work_per_move))
        scores, reached = scorer.points(points), [points]
        for _ in range(MAX_DESCENT if orders.swaps else 0):
            numbers = at_most(limit, orders.swaps, context.rng)
            swapped = scorer.swaps(points, orders.shuffles(numbers))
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
