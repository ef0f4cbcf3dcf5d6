"""Several objectives: hypervolume against Optuna's samplers, and fronts that are known."""

from collections.abc import Sequence

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive, short_digest
from benchmarks.pareto.fronts import hypervolume, long_search, random_results
from benchmarks.pareto.known import CONTINUOUS, LISTED, ends_table, listed_table
from benchmarks.pareto.methods import PEERS, FrontMethod, product
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic
from nextbest.optimize.front import undominated
from nextbest.problems.trade_offs import coverage_against_capacity

PAGE = report.DOCS / "pareto.md"
KEY, SEEDS, EVALUATIONS = "pareto-2", 5, 100


def run(scope: Scope, archive: Archive) -> None:
    with servers() as connect:
        if scope.includes(KEY):
            _against_peers(scope, archive, connect)
        for name, every, table in (
            ("listed", LISTED, listed_table),
            ("ends", CONTINUOUS, ends_table),
        ):
            if rows := scope.choose(every):
                is_whole = scope.is_full_size and rows == every
                report.publish(PAGE, name, [table(rows, scope, archive, connect)], is_whole)


def _against_peers(scope: Scope, archive: Archive, connect: Connect) -> None:
    seeds, methods = scope.seeds(SEEDS), [product(connect), *PEERS]
    by_seed = [_compare(methods, seed, archive) for seed in tracked(KEY, seeds)]
    shares, sizes = zip(*by_seed, strict=True)
    heading = (
        f"**Coverage and capacity**, {len(seeds)} networks. "
        f"Their best known fronts have {min(sizes)} to {max(sizes)} points."
    )
    report.publish(PAGE, KEY, [heading, _table(methods, np.array(shares))], scope.is_full_size)


def _compare(methods: Sequence[FrontMethod], seed: int, archive: Archive) -> tuple[Floats, int]:
    """[method, reference point] shares of the hypervolume of all that is known; and the size of
    the best known front."""
    problem = coverage_against_capacity(seed)
    randoms = np.array(list(random_results(problem).values()))
    fingerprint = short_digest(" ".join(f"{value:.8g}" for value in randoms[:8].ravel()))

    def front(values: Floats) -> object:
        return values[undominated(values)].round(7).tolist()

    def front_of(method: FrontMethod) -> Floats:
        def compute() -> object:
            return front(method.start(problem, seed, EVALUATIONS))

        setup = f"for {EVALUATIONS} on {fingerprint}"
        return np.array(archive.run_once(method, KEY, seed, setup, compute))

    name, version = f"{KEY}/reference", f"1 on {fingerprint}"
    known = archive.once(name, seed, version, lambda: front(long_search(problem)), lasting=True)
    fronts = list(map(front_of, methods))
    fronts.append(np.vstack([known, *fronts]))
    points = randoms.mean(axis=0), randoms.min(axis=0)
    volumes = np.array([[hypervolume(each, point) for point in points] for each in fronts])
    return volumes[:-1] / volumes[-1], len(known)


def _table(methods: Sequence[FrontMethod], shares: Floats) -> str:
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


TOPIC = Topic([KEY, *(row.key for row in LISTED + CONTINUOUS)], run)
