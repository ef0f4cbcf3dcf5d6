"""The methods that are compared."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.methods.base import Method
from benchmarks.methods.peers import optuna_method, optuna_study
from benchmarks.methods.product import own_method
from benchmarks.playing import asked, new_study_name
from benchmarks.regret import Floats
from benchmarks.servers import Connect
from nextbest.problems.trade_offs import TradeOff
from nextbest_client import Client, Study, ordinal

#: Takes a problem, a seed and a number of evaluations. Gives [result, objective]: all results, or
#: only those of its front.
FrontMethod = Method[Callable[[TradeOff, int, int], Floats]]


def run_study(client: Client, problem: TradeOff, evaluations: int, **spec: Any) -> Study:
    study = client.create_study(
        new_study_name(),
        [ordinal(name, values) for name, values in problem.parameters.items()],
        graph=problem.graph,
        **spec,
    )
    for trial in asked(study, evaluations):
        results = problem.evaluate(problem.levels(trial.parameters))
        trial.tell(dict(zip(problem.objectives, results, strict=True)))
    return study


def product(connect: Connect) -> FrontMethod:
    def run(problem: TradeOff, seed: int, evaluations: int) -> Floats:
        objectives = dict.fromkeys(problem.objectives, "maximize")
        study = run_study(connect(), problem, evaluations, objectives=objectives, seed=seed)
        return np.array([problem.evaluate(problem.levels(e.parameters)) for e in study.all_best()])

    return own_method("nextbest", "Nextbest", run)


def _optuna(key: str, title: str, sampler: str, **options: int) -> FrontMethod:
    def run(problem: TradeOff, seed: int, evaluations: int) -> Floats:
        study = optuna_study(sampler, ["maximize"] * len(problem.objectives), seed=seed, **options)
        tops = {name: len(values) - 1 for name, values in problem.parameters.items()}
        study.optimize(
            lambda trial: problem.evaluate(tuple(trial.suggest_int(n, 0, tops[n]) for n in tops)),
            n_trials=evaluations,
        )
        return np.array([trial.values for trial in study.trials])

    return optuna_method(key, title, run)


PEERS = [
    _optuna("optuna-gp", "Optuna GPSampler", "GPSampler"),
    _optuna("optuna-nsga2", "Optuna NSGA-II", "NSGAIISampler"),
    # At its default of 50, a hundred evaluations are only two generations.
    _optuna(
        "optuna-nsga2-10", "Optuna NSGA-II, population 10", "NSGAIISampler", population_size=10
    ),
    _optuna("random", "Random search", "RandomSampler"),
]
