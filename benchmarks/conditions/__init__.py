"""Spaces with conditions, against Optuna's samplers on the same spaces defined by run."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.conditions.methods import PEERS, LoopMethod, product
from benchmarks.conditions.problems import PROBLEMS
from benchmarks.progress import tracked
from benchmarks.regret import Floats, Pairing, curve_of, improvements_in
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic

PAGE = report.DOCS / "conditions.md"
SEEDS, MARKS = 10, (60, 150)
# Raise this after a change to a problem, or to how a run is played.
VERSION = "1"


@dataclass(frozen=True)
class Row:
    key: str
    title: str


ROWS = [
    Row("digits", "Four models on `digits`"),
    Row("jenatton", "Jenatton's tree"),
    Row("deceptive", "A deceptive tree"),
    Row("deceptive-discrete", "The same, on 7 levels"),
]


def run(scope: Scope, archive: Archive) -> None:
    rows, seeds, lines = scope.choose(ROWS), scope.seeds(SEEDS), []
    with servers() as connect:
        methods = [product(connect), *PEERS]
        for row in tracked("Spaces with conditions", rows):
            curves = np.array(
                [[_bests(archive, m, row.key, seed) for seed in seeds] for m in methods]
            )
            minimum = PROBLEMS[row.key](seeds[0]).minimum
            regrets = curves - (curves.min() if minimum is None else minimum)
            lines += [_line(row, mark, regrets[..., mark - 1]) for mark in MARKS]
    titles = [method.title for method in methods]
    parts = [
        f"The best value less the minimum: the mean of {len(seeds)} seeds.",
        report.table(["Problem", "Evaluations", *titles, "Of the best peer's", "Standing"], lines),
        report.environment("nextbest", "torch", "optuna", "scikit-learn"),
    ]
    report.publish(PAGE, "conditions", parts, scope.is_full_size and rows == ROWS)


def _bests(archive: Archive, method: LoopMethod, problem: str, seed: int) -> Floats:
    """[evaluation] the best value so far."""
    evaluations = MARKS[-1]

    def improvements() -> list[tuple[int, float]]:
        values = islice(method.start(PROBLEMS[problem](seed), seed), evaluations)
        return improvements_in(np.fromiter(values, float))

    setup = f"for {evaluations}, play {VERSION}"
    return curve_of(archive.run_once(method, problem, seed, setup, improvements), evaluations)


def _line(row: Row, evaluations: int, finals: Floats) -> list[str]:
    pairing = Pairing(finals[0], min(finals[1:], key=np.mean))
    means = (f"{mean:.2g}" for mean in finals.mean(1))
    return [row.title, str(evaluations), *means, f"{pairing.share:.2f}", pairing.standing]


TOPIC = Topic([row.key for row in ROWS], run)
