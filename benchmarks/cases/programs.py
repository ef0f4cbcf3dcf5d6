"""Objectives as Optuna's users write them. All minimise."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from benchmarks.cases.branching import Branching, model_choice
from benchmarks.methods.optuna_study import suggested
from nextbest.problems.continuous import FUNCTIONS

TRAINING_ROWS, VALIDATION_ROWS, EPOCHS = 256, 500, 20


@dataclass(frozen=True)
class Program:
    #: Takes Optuna's trial.
    objective: Callable[[Any], float]
    #: None where it is not known.
    minimum: float | None = None


def function(name: str, seed: int) -> Program:
    """An ordinal is asked for as Optuna's users do: by `suggest_categorical`."""
    found = FUNCTIONS[name](seed)
    parameters = [{**p, "type": "categorical"} if "values" in p else p for p in found.parameters]
    return _defined_by_run(Branching(parameters, found.evaluate, found.minimum))


def models(dataset: str, seed: int) -> Program:
    return _defined_by_run(model_choice(dataset, seed))


def _defined_by_run(problem: Branching) -> Program:
    parameters = problem.parameters
    return Program(lambda trial: problem.evaluate(suggested(trial, parameters)), problem.minimum)


def network(seed: int) -> Program:
    return Program(_network_loss)


def _network_loss(trial: Any) -> float:
    """The share of the variance that a perceptron leaves on Friedman's first function."""
    from sklearn.neural_network import MLPRegressor

    layers = trial.suggest_int("n_layers", 1, 4)
    model = MLPRegressor(
        hidden_layer_sizes=[
            trial.suggest_int(f"units_{n}", 4, 64, log=True) for n in range(layers)
        ],
        activation=trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
        alpha=trial.suggest_float("alpha", 1e-6, 1, log=True),
        batch_size=trial.suggest_categorical("batch_size", [32, 64, 128, 256]),
        learning_rate_init=trial.suggest_float("learning_rate", 1e-4, 0.3, log=True),
        max_iter=EPOCHS,
        random_state=0,
    )
    rows, targets = _friedman()
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows[:TRAINING_ROWS], targets[:TRAINING_ROWS])
    return float(1 - model.score(rows[TRAINING_ROWS:], targets[TRAINING_ROWS:]))


@cache
def _friedman() -> tuple[Any, Any]:
    from sklearn.datasets import make_friedman1
    from sklearn.preprocessing import scale

    rows, targets = make_friedman1(TRAINING_ROWS + VALIDATION_ROWS, 5, random_state=0)
    return scale(rows), scale(targets)
