"""Problems with permutations, and a study that checks every point it is given."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.contract import Axis, Options, Problem
from nextbest.optimize.optimizer import Optimizer
from nextbest.optimize.space.permutation import space_of
from tests.optimize.study import CPU, Study, bowl


def problem_of(*parameters, **fields):
    """A number stands for a permutation of so many items."""
    axes, permutations = [], []
    for each in parameters:
        if isinstance(each, Axis):
            axes.append(each)
        else:
            permutations.append(range(len(axes), len(axes) + each))
            axes += [Axis(each, ordered=False)] * each
    problem = Problem(tuple(axes), None, Options(), 0, permutations=tuple(permutations))
    return replace(problem, **fields)


def arrangement(*parameters):
    return space_of(problem_of(*parameters), CPU)


def is_valid(problem, point):
    in_range = all(0 <= level < axis.size for level, axis in zip(point, problem.axes, strict=True))
    orders = [[point[axis] for axis in axes] for axes in problem.permutations]
    return in_range and all(len(set(order)) == len(order) for order in orders)


class ArrangedStudy(Study):
    def __init__(self, *parameters, seed=0, noisy=False, fields=None, **options):
        super().__init__(())
        options = Options(**{"initial_trials": 5} | options)
        self.problem = problem_of(
            *parameters, options=options, seed=seed, noisy=noisy, **fields or {}
        )
        self.restart()

    def restart(self):
        self.optimizer = Optimizer(self.problem, CPU)

    def ask(self, count=1):
        suggestions = super().ask(count)
        assert all(is_valid(self.problem, each.point) for each in suggestions)
        return suggestions

    def add_random(self, count, function=bowl):
        space = space_of(self.problem, CPU)
        for point in space.sample(count, np.random.default_rng(len(self.points))):
            self.add(space.to_point(point), function(space.to_point(point)))
        return self
