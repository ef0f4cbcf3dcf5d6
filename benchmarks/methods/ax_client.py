"""Ax's `Client` with its default generation strategy, in this process."""

import logging

from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.methods.discrete import Results
from nextbest.problems.problem import Levels, Problem


class AxSearch:
    def __init__(self, problem: Problem, seed: int, results: Results) -> None:
        set_ax_logger_levels(logging.ERROR)
        self._names = list(problem.parameters)
        self._client = Client(random_seed=seed)
        self._client.configure_experiment(
            [
                ChoiceParameterConfig(
                    name, [*range(size)], "int", is_ordered=name in problem.ordered
                )
                for name, size in zip(self._names, problem.sizes, strict=True)
            ]
        )
        self._client.configure_optimization(objective="value")
        for levels, value in results.items():
            self._trial = self._client.attach_trial(dict(zip(self._names, levels, strict=True)))
            self.tell(levels, value)

    def ask(self) -> Levels:
        [(self._trial, parameters)] = self._client.get_next_trials(max_trials=1).items()
        return tuple(int(parameters[name]) for name in self._names)

    def tell(self, levels: Levels, value: float) -> None:
        self._client.complete_trial(self._trial, raw_data={"value": value})

    def recommend(self) -> Levels:
        parameters, *_ = self._client.get_best_parameterization()
        return tuple(int(parameters[name]) for name in self._names)
