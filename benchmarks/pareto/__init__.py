"""Hypervolume after a hundred evaluations, against Optuna's samplers for several objectives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive, short_digest
from benchmarks.pareto.fronts import hypervolume, long_search, random_results
from benchmarks.pareto.methods import EVALUATIONS, PEERS, Method, product
from benchmarks.progress import progress
from benchmarks.regret import Estimate, Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic
from nextbest.optimize.front import undominated
from nextbest.problems.trade_offs import TradeOff, coverage_against_capacity

PAGE = report.DOCS / "pareto.md"


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    problem: Callable[[int], TradeOff]
    seeds: int


ROWS = [Row("pareto-2", "Coverage and capacity", coverage_against_capacity, 5)]


class Instance:
    """One row's problem with one seed, and the fronts that have been found for it."""

    def __init__(self, row: Row, seed: int, archive: Archive) -> None:
        self._row, self._seed, self._archive = row, seed, archive
        self._problem = row.problem(seed)
        randoms = np.array(list(random_results(self._problem).values()))
        self.references = randoms.mean(axis=0), randoms.min(axis=0)
        probes = " ".join(f"{value:.8g}" for value in randoms[:8].ravel())
        self._fingerprint = short_digest(probes)

    @cached_property
    def best_known(self) -> Floats:
        return self._kept("reference", "1", partial(long_search, self._problem), lasting=True)

    def front_of(self, method: Method) -> Floats:
        run = partial(method.run, self._problem, self._seed)
        version = f"{method.version()} for {EVALUATIONS}"
        return self._kept(method.key, version, run, lasting=method.is_peer)

    def shares(self, methods: Sequence[Method]) -> Floats:
        """[method, reference] of the hypervolume of all that is known."""
        fronts = [self.front_of(method) for method in methods]
        fronts.append(np.vstack([self.best_known, *fronts]))
        volumes = np.array([[hypervolume(f, point) for point in self.references] for f in fronts])
        shares: Floats = volumes[:-1] / volumes[-1]
        return shares

    def _kept(self, name: str, version: str, run: Callable[[], Floats], *, lasting: bool) -> Floats:
        def front() -> object:
            values = run()
            return values[undominated(values)].round(7).tolist()

        path, version = f"{self._row.key}/{name}", f"{version} on {self._fingerprint}"
        return np.array(self._archive.once(path, self._seed, version, front, lasting=lasting))


def run(scope: Scope, archive: Archive) -> None:
    with servers() as connect:
        methods = [product(connect), *PEERS]
        for row in scope.choose(ROWS):
            instances = [Instance(row, seed, archive) for seed in scope.seeds(row.seeds)]
            shares = []
            with progress(row.title, len(instances)) as advance:
                for instance in instances:
                    shares.append(instance.shares(methods))
                    advance()
            sizes = [len(instance.best_known) for instance in instances]
            heading = (
                f"**{row.title}**, {len(instances)} networks. "
                f"Their best known fronts have {min(sizes)} to {max(sizes)} points."
            )
            parts = [heading, _table(methods, np.array(shares))]
            report.publish(PAGE, row.key, parts, scope.is_full_size)


def _table(methods: Sequence[Method], shares: Floats) -> str:
    """From [seed, method, reference], the product being the first method."""

    def verdict(place: int) -> str:
        pairing = Pairing(1 - shares[:, 0, 0], 1 - shares[:, place, 0])
        wins = np.count_nonzero(pairing.ours < pairing.theirs)
        return f"{pairing.standing}, higher on {wins} of {len(shares)}" if place else ""

    return report.table(
        ["Method", "From the mean", "From the worst", "Nextbest is"],
        (
            [method.title, *(f"{Estimate.of(s):.3f}" for s in shares[:, place].T), verdict(place)]
            for place, method in enumerate(methods)
        ),
    )


TOPIC = Topic([row.key for row in ROWS], run)
