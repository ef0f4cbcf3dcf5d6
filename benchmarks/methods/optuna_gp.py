"""Optuna's GPSampler at its defaults, in this process, with in-memory storage."""

import optuna
import torch
from optuna.distributions import BaseDistribution, IntDistribution
from threadpoolctl import threadpool_limits

from benchmarks.methods.base import Results
from benchmarks.problems import Levels, Problem


class OptunaGPSearch:
    def __init__(self, problem: Problem, seed: int, results: Results) -> None:
        _use_one_thread()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        # As integers, its GP knows the order of the levels; as categoricals it would not.
        self._space: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(values) - 1) for name, values in problem.parameters.items()
        }
        self._study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.GPSampler(seed=seed)
        )
        self._study.add_trials(
            optuna.trial.create_trial(
                params=dict(zip(self._space, levels, strict=True)),
                distributions=self._space,
                value=value,
            )
            for levels, value in results.items()
        )

    def ask(self) -> Levels:
        self._trial = self._study.ask(self._space)
        parameters = self._trial.params
        return tuple(parameters[name] for name in self._space)

    def tell(self, value: float) -> None:
        self._study.tell(self._trial, value)


def _use_one_thread() -> None:
    """GPSampler's documentation advises one thread for speed, as torch and OpenBLAS compete.

    It says to set OMP_NUM_THREADS, but the server would inherit that and not run at its defaults.
    """
    # Only pools that are loaded can be limited, and SciPy has one of its own.
    import scipy.optimize  # noqa: F401

    torch.set_num_threads(1)
    threadpool_limits(1)
