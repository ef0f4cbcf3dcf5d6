"""How soon the default has all of a listed front, and how near it gets to the ends of others."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive, short_digest
from benchmarks.methods.product import own_method
from benchmarks.pareto import shapes
from benchmarks.pareto.shapes import KnownFront, drawn, shaped
from benchmarks.playing import asked, new_study_name
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats
from benchmarks.scope import Scope
from benchmarks.servers import Connect

SEEDS, CONTINUOUS_EVALUATIONS = 10, 40
SHARE_OF_SPACE = 0.5
"""A run that has not found all of a listed front by then has failed."""


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    problem: Callable[[int], KnownFront]


LISTED = [
    Row("front-convex", "Convex", partial(shaped, shapes.convex, (12,), (5, 5))),
    Row("front-concave", "Concave", partial(shaped, shapes.concave, (12,), (5, 5))),
    Row("front-broken", "Broken", partial(shaped, shapes.broken, (16,), (5, 4))),
    Row("front-sphere", "Concave", partial(shaped, shapes.sphere, (4, 4), (5, 4))),
    Row("front-patches", "Broken", partial(shaped, shapes.patches, (6, 6), (3, 3))),
    Row("front-labels", "Random effects", partial(drawn, False)),
    Row("front-skewed", "The same, log-normal", partial(drawn, True)),
]
CONTINUOUS = [
    Row("ends-zdt1", "Convex (ZDT1)", partial(shaped, shapes.convex, (None,), (None,) * 3)),
    Row("ends-zdt2", "Concave (ZDT2)", partial(shaped, shapes.concave, (None,), (None,) * 3)),
]


def evaluations_to_find(front: Floats, results: Iterator[Floats], limit: int) -> int | None:
    """All of the front, if `limit` results are enough."""
    missing = set(map(tuple, front))
    for count, costs in enumerate(islice(results, limit), 1):
        missing.discard(tuple(costs))
        if not missing:
            return count
    return None


def gaps_to_ends(ends: Floats, results: Iterator[Floats], count: int) -> list[float]:
    """From each end to the nearest of so many results."""
    found = np.array([*islice(results, count)])
    return [float(np.linalg.norm(found - end, axis=1).min()) for end in ends]


def listed_table(rows: Sequence[Row], scope: Scope, archive: Archive, connect: Connect) -> str:
    def line(row: Row) -> list[str]:
        problems = [row.problem(seed) for seed in scope.seeds(SEEDS)]
        space = math.prod(len(each["values"]) for each in problems[0].parameters)
        limit, sizes = int(SHARE_OF_SPACE * space), [len(each.front) for each in problems]
        runs = _measured(row, evaluations_to_find, limit, scope, archive, connect)
        counts = np.nan_to_num(runs, nan=np.inf)
        done = np.count_nonzero(counts <= limit)
        return [
            *(row.title, str(problems[0].front.shape[1]), str(space)),
            " to ".join(map(str, sorted({min(sizes), max(sizes)}))),
            *(
                f"{n:.0f}" if n <= limit else f"over {limit}"
                for n in (np.median(counts), max(counts))
            ),
            *(f"{done} of {len(counts)}", report.met(done == len(counts))),
        ]

    header = ["Front", "Objectives", "Space", "Points", "Median run", "Slowest", "Complete", "Met"]
    return report.table(header, map(line, rows))


def ends_table(rows: Sequence[Row], scope: Scope, archive: Archive, connect: Connect) -> str:
    def line(row: Row) -> list[str]:
        gaps = _measured(row, gaps_to_ends, CONTINUOUS_EVALUATIONS, scope, archive, connect)
        means = (f"{Estimate.of(each):.3f}" for each in gaps.T)
        return [row.title, str(len(gaps)), *means, f"{gaps.max():.3f}"]

    header = ["Front", "Seeds", "Gap to (0, 1)", "Gap to (1, 0)", "Largest gap"]
    return report.table(header, map(line, rows))


def _measured(
    row: Row,
    measure: Callable[[Floats, Iterator[Floats], int], object],
    count: int,
    scope: Scope,
    archive: Archive,
    connect: Connect,
) -> Floats:
    """[seed, ...], in which None is NaN."""
    method = own_method("nextbest", "Nextbest", partial(_results, connect))

    def of(seed: int) -> object:
        problem = row.problem(seed)
        setup = f"for {count} on {short_digest(str(problem.front.round(8).tolist()))}"
        compute = partial(measure, problem.front, method.start(problem, seed), count)
        return archive.run_once(method, row.key, seed, setup, compute)

    return np.array([*map(of, tracked(row.key, scope.seeds(SEEDS)))], dtype=np.float64)


def _results(connect: Connect, problem: KnownFront, seed: int) -> Iterator[Floats]:
    names = [f"cost{number}" for number in range(problem.front.shape[1])]
    objectives = dict.fromkeys(names, "minimize")
    study = connect().create_study(new_study_name(), problem.parameters, objectives, seed=seed)
    for trial in asked(study):
        costs = problem.costs(np.array([trial.parameters[p["name"]] for p in problem.parameters]))
        trial.tell(dict(zip(names, costs.tolist(), strict=True)))
        yield costs
