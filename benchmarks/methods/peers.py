"""The table of peers."""

from importlib.metadata import version

from benchmarks.methods import baselines
from benchmarks.methods.base import Method, Results, Search
from benchmarks.problems import Problem


def _start_optuna_gp(problem: Problem, seed: int, results: Results) -> Search:
    # Imported late: everything else works without the `bench` extra.
    from benchmarks.methods.optuna_gp import OptunaGPSearch

    return OptunaGPSearch(problem, seed, results)


OPTUNA_GP = Method("optuna-gp", "Optuna GPSampler", _start_optuna_gp, lambda: version("optuna"))
HILL_CLIMBING = Method(
    "hill-climbing", "Hill climbing", baselines.HillClimbing, lambda: baselines.VERSION
)
RANDOM_SEARCH = Method("random", "Random search", baselines.RandomSearch, lambda: baselines.VERSION)
