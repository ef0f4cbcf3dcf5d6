"""An Optuna study of a Nextbest spec, in this process, with in-memory storage."""

import math
import warnings
from collections.abc import Callable, Iterable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from benchmarks.cases import Asked, Case, Configuration, Parameter, Tell, configuration_from
from benchmarks.rows import Method


def version_of(package: str, kept: str) -> str:
    """The installed one. Without the package, the runs of the `kept` version can still be read."""
    try:
        return version(package)
    except PackageNotFoundError:
        return kept


def optuna_method(key: str, title: str, play: Callable[[int, int], Any], **fields: Any) -> Method:
    return Method(key, title, play, version_of("optuna", "5.1.0"), **fields)


def new_optuna_study(
    sampler: str, directions: Iterable[Any], seed: int, pruner: str | None = None, **options: Any
) -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        chosen = getattr(optuna.samplers, sampler)(seed=seed, **options)
    return optuna.create_study(
        study_name=f"seed {seed}",  # Hyperband draws its brackets from it.
        directions=list(directions),
        sampler=chosen,
        pruner=getattr(optuna.pruners, pruner)() if pruner else None,
    )


def suggested(trial: Any, parameters: Any) -> Configuration:
    """As Optuna's users write it: a parameter is asked for only where it is active.

    Optuna has no ordinal type. As integers, the positions of the values keep their order.
    """

    def suggest(parameter: Parameter) -> Any:
        name, values = parameter["name"], parameter.get("values", [False, True])
        if "low" in parameter:
            number = trial.suggest_int if parameter["type"] == "integer" else trial.suggest_float
            return number(name, parameter["low"], parameter["high"], log=bool(parameter.get("log")))
        if parameter["type"] == "ordinal":
            return values[trial.suggest_int(name, 0, len(values) - 1)]
        return trial.suggest_categorical(name, values)

    return configuration_from(parameters, suggest)


class OptunaStudy:
    """With one trial at a time. An infeasible one of a maximised objective is its worst result."""

    def __init__(self, sampler: str, case: Case, seed: int, **options: Any) -> None:
        if sampler == "GPSampler":
            options["warn_independent_sampling"] = False
        self._case, self._told = case, list[Asked]()
        self.study = new_optuna_study(sampler, case.spec["objectives"].values(), seed, **options)

    def ask(self, count: int = 1) -> list[Asked]:
        assert count == 1
        self.trial = self.study.ask()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*non-finite values.*")
            return [(suggested(self.trial, self._case.parameters), None)]

    def tell(self, asked: Asked, result: Tell) -> None:
        spec, metrics = self._case.spec, result.get("metrics", {})
        for limit in spec.get("constraints", ()):
            self.trial.set_constraint(limit["metric"], limit["at_least"] - metrics[limit["metric"]])
        self.study.tell(self.trial, [metrics.get(name, -math.inf) for name in spec["objectives"]])
        self._told.append(asked)

    def load(self, results: Iterable[tuple[Asked, Tell]]) -> None:
        listed = {p["name"]: p["values"] for p in self._case.parameters if p["type"] == "ordinal"}
        for (given, _), result in results:
            places = {name: own.index(given[name]) for name, own in listed.items() if name in given}
            self.study.enqueue_trial(given | places)
            self.tell(self.ask()[0], result)

    def best(self) -> list[Asked]:
        """Under noise. Optuna's `best_trial` is the luckiest result, which is too easy to beat."""
        trials = self.study.trials
        values = np.array([trial.value for trial in trials])
        if type(self.study.sampler).__name__ == "GPSampler":
            means = _posterior_means(trials, values)
        else:
            means = [values[[each == own for each in self._told]].mean() for own in self._told]
        return [self._told[int(np.argmax(means))]]


def _posterior_means(trials: Any, values: Any) -> Any:
    """The GP has no public interface, so this fits it with the arguments that GPSampler passes."""
    import torch
    from optuna._gp import gp, prior
    from optuna._gp.search_space import SearchSpace

    space = SearchSpace(trials[0].distributions)
    points = space.get_normalized_params(trials)
    model = gp.fit_kernel_params(
        X=points,
        Y=(values - values.mean()) / values.std(),
        is_categorical=space.is_categorical,
        log_prior=prior.default_log_prior,
        minimum_noise=prior.DEFAULT_MINIMUM_NOISE_VAR,
        deterministic_objective=False,
    )
    return model.posterior(torch.from_numpy(points))[0].detach().numpy()
