"""The entry point: a request in, new points out."""

import torch

from nextbest.optimize.contract import Answer, Problem, Request, Suggestion
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.designs import latin_hypercubes, sobol, uniform
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.tried import Keys, Tried

DESIGNS = {"lhs": latin_hypercubes, "sobol": sobol, "random": uniform}


class Optimizer:
    def __init__(self, problem: Problem, device: torch.device) -> None:
        self._problem = problem
        self._space = Grid(problem.axes, device)
        self._keys = Keys(self._space, problem.seed)

    @property
    def nbytes(self) -> int:
        return self._keys.nbytes

    def suggest(self, request: Request) -> Answer:
        options, seed, space = self._problem.options, self._problem.seed, self._space
        tried = Tried(space, self._keys, request.history.points)
        design = DESIGNS[options.initial_design](
            space.dimension, options.initial_trials, seed, request.drawn
        )
        suggestions = []
        for drawn in range(request.drawn, request.drawn + request.count):
            point = space.from_unit_cube(next(design))
            if tried.contains(point[None]):
                point = tried.sample_untried(16, stream(seed, Purpose.SUGGESTION, drawn))[0]
            tried.add(point)
            suggestions.append(Suggestion(space.to_point(point), "initial"))
        return Answer(suggestions, request.state)
