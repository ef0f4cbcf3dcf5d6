"""GBO (Raineri 2020, algorithms 9 and 10): the candidates are the children of good points."""

import torch

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.contract import Problem
from nextbest.optimize.graph import find_supernodes
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.hill_climb import climb
from nextbest.optimize.search.local import score_ball
from nextbest.optimize.spaces.grid import Grid

REFINED_SHARE = 256
"""When children are only where a climb starts, they get this part of the work: one in so many."""


class GeneticSearch:
    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        self._options = problem.options
        self._supernodes = find_supernodes(problem.edges, space)

    def __call__(self, context: Context) -> Scored:
        if context.step % self._options.genetic_every:
            children = score_ball(self._space, context, radius=1)
        else:
            children = self._breed(context)
        return climb(self._space, context, children) if self._options.refine else children

    def _breed(self, context: Context) -> Scored:
        space, rng = self._space, context.rng
        work = context.work // (REFINED_SHARE if self._options.refine else 1)
        limit = context.affordable(work, context.scorer.work_per_point)
        parents = torch.cat([context.elite, context.current[None], space.sample(1, rng)])
        mutants = space.neighbours(parents, limit, rng)
        crosses = space.crossover(parents, self._supernodes, limit, rng)
        children = context.tried.untried(
            context.tried.region.repair(torch.cat([mutants, crosses]), rng)
        )
        if not len(children):
            return score_ball(space, context, radius=2)
        # Children come in scrambled order, so the first ones are a fair sample.
        return context.score(children[:limit])
