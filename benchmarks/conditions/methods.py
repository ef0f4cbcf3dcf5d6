"""Each method as an endless loop over a branching space, which yields its results."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.conditions.problems import Branching, Parameter
from benchmarks.methods.base import Method
from benchmarks.methods.peers import optuna_method, optuna_study
from benchmarks.methods.product import own_method
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect

LoopMethod = Method[Callable[[Branching, int], Iterator[float]]]


def product(connect: Connect) -> LoopMethod:
    def loop(problem: Branching, seed: int) -> Iterator[float]:
        study = connect().create_study(
            new_study_name(), problem.parameters, objectives={"loss": "minimize"}, seed=seed
        )
        for trial in asked(study):
            trial.tell(value := problem.evaluate(trial.parameters))
            yield value

    return own_method("nextbest", "Nextbest", loop)


def _optuna_loop(sampler: str, problem: Branching, seed: int, **options: Any) -> Iterator[float]:
    study = optuna_study(sampler, ["minimize"], seed=seed, **options)
    while True:
        trial = study.ask()
        study.tell(trial, value := define_by_run(problem, trial))
        yield value


def define_by_run(problem: Branching, trial: Any) -> float:
    """As an Optuna user writes it: a parameter is asked for only where it is active."""
    values: dict[str, Any] = {}
    for each in problem.parameters:
        if all(name in values and values[name] in own for name, own in each["when"].items()):
            values[each["name"]] = _suggested(trial, each)
    return problem.evaluate(values)


def _suggested(trial: Any, each: Parameter) -> Any:
    if each["type"] == "categorical":
        return trial.suggest_categorical(each["name"], each["values"])
    suggest = trial.suggest_int if each["type"] == "integer" else trial.suggest_float
    return suggest(each["name"], each["low"], each["high"], log=each.get("log", False))


PEERS: list[LoopMethod] = [
    optuna_method("optuna-tpe", "TPE", partial(_optuna_loop, "TPESampler")),
    optuna_method(
        "optuna-tpe-grouped",
        "TPE by groups",
        partial(_optuna_loop, "TPESampler", multivariate=True, group=True),
    ),
    optuna_method(
        "optuna-gp",
        "GPSampler",
        partial(_optuna_loop, "GPSampler", warn_independent_sampling=False),
    ),
    optuna_method("optuna-random", "Random", partial(_optuna_loop, "RandomSampler")),
]
