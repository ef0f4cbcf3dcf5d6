"""The comparisons on other people's data, and one run of each."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from benchmarks.archive import Archive, Reference, fingerprint
from benchmarks.methods.base import Method
from benchmarks.real.cities import city
from benchmarks.real.maxsat import maxsat
from benchmarks.real.tables import TABLES, Table
from nextbest.problems.problem import Problem

HELD_OUT = ("suzuki", "fcnet-protein", "etoile")
"""No default is tuned on these."""


@dataclass(frozen=True)
class Row:
    key: str
    file: str
    build: Callable[[Path, int], Problem]
    evaluations: int
    #: By the key of each method that takes part.
    seeds: Mapping[str, int]
    #: Then a run is scored by its rank, and otherwise by its regret.
    table: Table | None = None

    @property
    def title(self) -> str:
        return f"`{self.key}`{' (held out)' * (self.key in HELD_OUT)}"

    def found(self, method: Method, path: Path, seed: int, archive: Archive) -> float:
        """The best value, or in a table its rank. It is run now, unless it is kept."""
        problem = _built(self.build, path, seed)

        def play() -> float:
            search, best = method.start(problem, seed, {}), float("-inf")
            for _ in range(self.evaluations):
                levels = search.ask()
                search.tell(levels, value := problem.evaluate(levels))
                best = max(best, value)
                if problem.best_is_proven and best == problem.best_known():
                    break
            return self.table.rank(path, best) if self.table else best

        with warnings.catch_warnings():
            # It takes them for the worst result so far, which is what is wanted.
            warnings.filterwarnings("ignore", ".*non-finite values.*")
            found: float = archive.run_once(method, self.key, seed, self._setup(problem), play)
        return found

    def is_kept(self, method: Method, path: Path, seed: int, archive: Archive) -> bool:
        return archive.has_run(method, self.key, seed, self._setup(_built(self.build, path, seed)))

    def reference(self, path: Path, seed: int, archive: Archive) -> Reference:
        return archive.reference_of(_built(self.build, path, seed), self.key, seed)

    def _setup(self, problem: Problem) -> str:
        return f"{self.evaluations} on {fingerprint(problem)}"


@lru_cache(16)
def _built(build: Callable[[Path, int], Problem], path: Path, seed: int) -> Problem:
    return build(path, seed)


TABLE_SEEDS = {"nextbest-local": 60, "optuna-gp": 30, "optuna-tpe": 30, "hebo": 3, "random": 100}
OTHER_SEEDS = dict.fromkeys(["nextbest-local", "optuna-tpe", "hill-climbing", "random"], 30)
CITY_SEEDS = OTHER_SEEDS | {"optuna-gp": 15}

ROWS = [
    *(Row(t.name, t.file, t.problem, t.evaluations, TABLE_SEEDS, t) for t in TABLES),
    *(Row(name, f"{name}.npz", city, 80, CITY_SEEDS) for name in ("munich", "etoile")),
    Row("maxsat-60", "maxsat-60.wcnf", maxsat, 200, OTHER_SEEDS | {"optuna-gp": 5}),
]
