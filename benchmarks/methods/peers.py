"""The table of peers. Their packages load on first use, so all else works without them."""

from functools import partial
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any, Literal, TypeVar

from benchmarks.methods import baselines
from benchmarks.methods.base import Method, Results, Search
from nextbest.problems.problem import Problem

# SMAC sizes its initial design by the length of the run, so it is told that length.
SMAC_BUDGET = 60

T = TypeVar("T")


def _packaged(key: str, title: str, package: str, search: str, **options: int) -> Method:
    def start(problem: Problem, seed: int, results: Results) -> Search:
        search_class = resolve_name(f"benchmarks.methods.{search}")
        _use_one_thread()
        started: Search = search_class(problem, seed, results, **options)
        return started

    return Method(key, title, start, partial(version, package))


def optuna_method(key: str, title: str, start: T) -> Method[T]:
    return Method(key, title, start, partial(version, "optuna"))


def optuna_study(
    sampler: str, directions: list[Literal["minimize", "maximize"]], **options: Any
) -> Any:
    """A quiet study in memory, with the sampler of that name."""
    import optuna

    _use_one_thread()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    chosen = getattr(optuna.samplers, sampler)(**options)
    return optuna.create_study(directions=directions, sampler=chosen)


def _use_one_thread() -> None:
    """GPSampler's documentation advises one thread for speed, as torch and OpenBLAS compete.

    It says to set OMP_NUM_THREADS, but the server would inherit that and not run at its defaults.
    """
    # Only pools that are loaded can be limited, and SciPy has one of its own.
    import scipy.optimize  # noqa: F401
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)


OPTUNA_GP = _packaged("optuna-gp", "Optuna GPSampler", "optuna", "optuna_samplers:GPSearch")
OPTUNA_TPE = _packaged("optuna-tpe", "Optuna TPE", "optuna", "optuna_samplers:TPESearch")
AX = _packaged("ax", "Ax", "ax-platform", "ax_client:AxSearch")
SMAC = _packaged(
    f"smac-{SMAC_BUDGET}", "SMAC3", "smac", "smac_facade:SmacSearch", budget=SMAC_BUDGET
)
HILL_CLIMBING = Method(
    "hill-climbing", "Hill climbing", baselines.HillClimbing, lambda: baselines.VERSION
)
RANDOM_SEARCH = Method("random", "Random search", baselines.RandomSearch, lambda: baselines.VERSION)
