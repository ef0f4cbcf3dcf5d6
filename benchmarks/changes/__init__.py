"""What the history saves when one range of a converged study is widened."""

from functools import partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.changes.problems import STEPS, hartmann_cube, network, ridge, second_peak
from benchmarks.changes.runs import Row, evaluations_needed
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.scope import Scope
from benchmarks.topic import Topic

PAGE = report.DOCS / "changes.md"
ROWS = [
    Row("widened-ridge", "Ridge, 5 floats", partial(ridge, 5), 50, 100),
    Row("widened-hartmann", "Hartmann, 3 floats", partial(hartmann_cube, 3), 35, 60),
    Row("widened-second-peak", "Second peak, 4 floats", partial(second_peak, 4), 40, 80),
    Row("widened-integers", "Ridge, 6 integers", partial(ridge, 6, steps=STEPS), 70, 120),
    Row("widened-network", "12 cells", partial(network, has_parts=False), 100, 150),
    Row("widened-network-parts", "21 cells, parts", partial(network, has_parts=True), 120, 120),
]
HEADER = ["Problem", "Seeds", "Before the change", "After it", "Fresh start", "Ratio"]


def run(scope: Scope, archive: Archive) -> None:
    rows, lines = scope.choose(ROWS), []
    for row in rows:
        method, setup = own_method("widened", "Nextbest", row), f"{row.evaluations} {row.limit}"
        counts = [
            archive.run_once(method, row.key, seed, setup, partial(evaluations_needed, row, seed))
            for seed in tracked(row.key, scope.seeds(row.seeds))
        ]
        after, fresh = np.median(counts, axis=0)
        medians = (_median(own, row.limit) for own in zip(*counts, strict=True))
        label = [row.title, str(len(counts)), str(row.evaluations)]
        lines.append([*label, *medians, f"{after / fresh:.2f}"])
    table = report.table(HEADER, lines)
    report.publish(PAGE, "changes", [table], scope.is_full_size and rows == ROWS)


def _median(counts: tuple[int, ...], limit: int) -> str:
    median, missed = float(np.median(counts)), sum(count > limit for count in counts)
    text = f"over {limit}" if median > limit else f"{median:g}"
    return f"{text} ({missed} not found)" if missed else text


TOPIC = Topic([row.key for row in ROWS], run)
