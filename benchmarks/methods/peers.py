"""The peers on discrete problems, all at their defaults. None has a way to take the graph.

Ordered values are declared as ordered. Their packages load on first use.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from benchmarks.methods import baselines, hebo
from benchmarks.methods.discrete import Start, StudySearch
from benchmarks.methods.optuna_study import OptunaStudy, version_of
from benchmarks.rows import Method

# SMAC sizes its initial design by the length of the run, so it is told that length.
SMAC_BUDGET = 60


@dataclass(frozen=True)
class Peer:
    key: str
    title: str
    version: str
    start: Start

    def method(self, play: Callable[[Start, int, int], Any], **fields: Any) -> Method:
        return Method(self.key, self.title, partial(play, self.start), self.version, **fields)


def _optuna(key: str, title: str, sampler: str) -> Peer:
    start = partial(StudySearch, partial(OptunaStudy, sampler))
    return Peer(key, title, version_of("optuna", "5.1.0"), start)


def _imported(name: str, **options: int) -> Start:
    return lambda *given: resolve_name(f"benchmarks.methods.{name}")(*given, **options)


OPTUNA_GP = _optuna("optuna-gp", "GPSampler", "GPSampler")
OPTUNA_TPE = _optuna("optuna-tpe", "TPE", "TPESampler")
AX = Peer("ax", "Ax", version_of("ax-platform", "1.3.1"), _imported("ax_client:AxSearch"))
SMAC = Peer(
    f"smac-{SMAC_BUDGET}",
    "SMAC3",
    version_of("smac", "2.4.1"),
    _imported("smac_facade:SmacSearch", budget=SMAC_BUDGET),
)
HILL_CLIMBING = Peer("hill-climbing", "Climbing", baselines.VERSION, baselines.HillClimbing)
RANDOM_SEARCH = Peer("random", "Random", baselines.VERSION, baselines.RandomSearch)


def hebo_in(python: Path | None) -> Peer:
    """Without a Python, only its kept runs can be read."""
    return Peer("hebo", "HEBO", hebo.VERSION, partial(hebo.HeboSearch, python or Path()))
