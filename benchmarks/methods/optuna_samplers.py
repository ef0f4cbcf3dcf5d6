"""Optuna's samplers at their defaults, in this process, with in-memory storage."""

import numpy as np
import optuna
import torch
from optuna._gp import gp, prior
from optuna._gp.search_space import SearchSpace
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from benchmarks.methods.base import Results, best_on_average
from benchmarks.methods.peers import optuna_study
from nextbest.problems.problem import Levels, Problem


class _OptunaSearch:
    sampler: str

    def __init__(self, problem: Problem, seed: int, results: Results) -> None:
        self._space: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(values) - 1)
            if name in problem.ordered
            else CategoricalDistribution(range(len(values)))
            for name, values in problem.parameters.items()
        }
        self._study = optuna_study(self.sampler, ["maximize"], seed=seed)
        self._study.add_trials(
            optuna.trial.create_trial(
                params=dict(zip(self._space, levels, strict=True)),
                distributions=self._space,
                value=value,
            )
            for levels, value in results.items()
        )
        self._results = list(results.items())

    def ask(self) -> Levels:
        self._trial = self._study.ask(self._space)
        parameters = self._trial.params
        return tuple(parameters[name] for name in self._space)

    def tell(self, levels: Levels, value: float) -> None:
        self._study.tell(self._trial, value)
        self._results.append((levels, value))


class TPESearch(_OptunaSearch):
    sampler = "TPESampler"

    def recommend(self) -> Levels:
        return best_on_average(self._results)


class GPSearch(_OptunaSearch):
    sampler = "GPSampler"

    def recommend(self) -> Levels:
        """The tried configuration with the highest posterior mean under the sampler's kind of GP.

        Optuna's `best_trial` is the luckiest result, which would be too easy to beat. The GP has
        no public interface, so this fits it with the arguments that the sampler passes.
        """
        space = SearchSpace(self._space)
        points = space.get_normalized_params(self._study.trials)
        values = np.array([value for _, value in self._results])
        model = gp.fit_kernel_params(
            X=points,
            Y=(values - values.mean()) / values.std(),
            is_categorical=space.is_categorical,
            log_prior=prior.default_log_prior,
            minimum_noise=prior.DEFAULT_MINIMUM_NOISE_VAR,
            deterministic_objective=False,
        )
        means, _ = model.posterior(torch.from_numpy(points))
        return self._results[int(means.argmax())][0]
