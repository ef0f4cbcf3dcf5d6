"""SMAC3's `BlackBoxFacade`, its preset for costly functions of few parameters, in this process."""

import tempfile
from pathlib import Path

from ConfigSpace import Categorical, Configuration, ConfigurationSpace, Integer
from smac import BlackBoxFacade, Scenario
from smac.runhistory import TrialInfo, TrialValue

from benchmarks.methods.discrete import Results
from nextbest.problems.problem import Levels, Problem


class SmacSearch:
    def __init__(self, problem: Problem, seed: int, results: Results, budget: int) -> None:
        self._names = list(problem.parameters)
        space = ConfigurationSpace(seed=seed)
        for name, size in zip(self._names, problem.sizes, strict=True):
            space.add(
                Integer(name, (0, size - 1))
                if name in problem.ordered
                else Categorical(name, range(size))
            )
        # SMAC insists on a folder for its records. This one goes when the search does.
        self._folder = tempfile.TemporaryDirectory(prefix="nextbest-smac-")
        scenario = Scenario(
            space,
            output_directory=Path(self._folder.name),
            deterministic=not problem.noise_sd,
            n_trials=budget,
            seed=seed,
        )
        self._smac = BlackBoxFacade(scenario, logging_level=False)
        for levels, value in results.items():
            configuration = Configuration(space, dict(zip(self._names, levels, strict=True)))
            self._trial = TrialInfo(configuration, seed=seed)
            self.tell(levels, value)

    def ask(self) -> Levels:
        self._trial = self._smac.ask()
        return self._levels(self._trial.config)

    def tell(self, levels: Levels, value: float) -> None:
        self._smac.tell(self._trial, TrialValue(cost=-value), save=False)

    def recommend(self) -> Levels:
        return self._levels(self._smac.intensifier.get_incumbent())

    def _levels(self, configuration: Configuration) -> Levels:
        return tuple(int(configuration[name]) for name in self._names)
