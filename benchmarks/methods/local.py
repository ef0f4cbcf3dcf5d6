"""Nextbest in this process, with no settings: the service's own logic without its server."""

import math
from typing import Any

from benchmarks.methods.base import Results
from benchmarks.methods.product import Labels, own_method
from benchmarks.regression.local_study import LocalStudy
from nextbest.optimize.devices import keep_to_threads
from nextbest.problems.problem import Levels, Problem


class LocalSearch:
    """It starts from no results. `fields` are further ones of its spec."""

    def __init__(self, problem: Problem, seed: int, results: Results, **fields: Any) -> None:
        assert not results
        keep_to_threads(1)
        self._labels = Labels(problem)
        self._study = LocalStudy(
            parameters=self._labels.parameters,
            objectives={"value": "maximize"},
            graph=problem.graph,
            seed=seed,
            noisy=bool(problem.noise_sd),
            **fields,
        )

    def ask(self) -> Levels:
        return self.ask_batch(1)[0]

    def ask_batch(self, count: int) -> list[Levels]:
        return [self._labels.levels(configuration) for configuration, _ in self._study.ask(count)]

    def tell(self, levels: Levels, value: float) -> None:
        result = {"value": value} if value > -math.inf else {"status": "infeasible"}
        self._study.tell((self._labels.configuration(levels), None), result)

    def recommend(self) -> Levels:
        return self._labels.levels(self._study.best()[0][0])


LOCAL = own_method("nextbest-local", "Nextbest", LocalSearch)
