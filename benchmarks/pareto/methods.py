"""The methods that are compared. Each takes a problem and a seed, and gives its results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from benchmarks.methods.peers import use_one_thread
from benchmarks.methods.product import optimizer_version
from benchmarks.playing import asked, new_study_name
from benchmarks.regret import Floats
from benchmarks.servers import Connect
from nextbest.problems.trade_offs import TradeOff
from nextbest_client import Client, Study, ordinal

EVALUATIONS = 100


@dataclass(frozen=True)
class Method:
    key: str
    title: str
    #: Gives [result, objective]: all results, or only those of its front.
    run: Callable[[TradeOff, int], Floats]
    version: Callable[[], str]
    is_peer: bool = True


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


def product(connect: Connect) -> Method:
    def run(problem: TradeOff, seed: int) -> Floats:
        objectives = dict.fromkeys(problem.objectives, "maximize")
        study = run_study(connect(), problem, EVALUATIONS, objectives=objectives, seed=seed)
        return np.array([problem.evaluate(problem.levels(e.parameters)) for e in study.all_best()])

    return Method("nextbest", "Nextbest", run, optimizer_version, is_peer=False)


def _optuna(key: str, title: str, sampler: str, **options: int) -> Method:
    def run(problem: TradeOff, seed: int) -> Floats:
        import optuna

        use_one_thread()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            directions=["maximize"] * len(problem.objectives),
            sampler=getattr(optuna.samplers, sampler)(seed=seed, **options),
        )
        tops = {name: len(values) - 1 for name, values in problem.parameters.items()}
        study.optimize(
            lambda trial: problem.evaluate(tuple(trial.suggest_int(n, 0, tops[n]) for n in tops)),
            n_trials=EVALUATIONS,
        )
        return np.array([trial.values for trial in study.trials])

    return Method(key, title, run, partial(version, "optuna"))


PEERS = [
    _optuna("optuna-gp", "Optuna GPSampler", "GPSampler"),
    _optuna("optuna-nsga2", "Optuna NSGA-II", "NSGAIISampler"),
    # At its default of 50, a hundred evaluations are only two generations.
    _optuna(
        "optuna-nsga2-10", "Optuna NSGA-II, population 10", "NSGAIISampler", population_size=10
    ),
    _optuna("random", "Random search", "RandomSampler"),
]
