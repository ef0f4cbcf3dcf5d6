"""Whole networks tuned from their parts: regret, safe changes, and the cost of an ask."""

import math
from dataclasses import dataclass

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.networks.runs import Setup, ask_cost, regrets
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic
from nextbest.problems.radio import Attribution

PAGE = report.DOCS / "networks.md"
TITLES = {"area": "by fixed area", "serving": "by serving cell", None: "none"}
MAX_GROWTH, MAX_BYTES = 15, 4 * 10**9


@dataclass(frozen=True)
class Row:
    key: str
    setup: Setup
    seeds: int
    #: The most regret for each kind of parts. A kind without a target is there for comparison.
    targets: dict[Attribution | None, float | None]


WHOLE = [
    Row("networks-63", Setup(63), 5, {"area": 0.04, "serving": 0.07, None: None}),
    Row("networks-300", Setup(300), 3, {"area": 0.07, "serving": 0.12}),
    Row("networks-1000", Setup(1000), 1, {"area": 0.10, "serving": 0.15}),
]
SAFE = Row("networks-safe", Setup(63, 60, 10), 5, {"area": 0.1, "serving": 0.1, None: None})
COST, COST_CELLS, COST_ROUNDS = "networks-cost", (100, 1000), 87


def run(scope: Scope, archive: Archive) -> None:
    if whole := scope.choose(WHOLE):
        lines = [line for row in whole for line in _regret_lines(row, scope, archive)]
        header = ["Cells", "Parts", "Networks", "After 50", "After 100", "Target", "Met"]
        is_whole = scope.is_full_size and whole == WHOLE
        report.publish(PAGE, "networks", [report.table(header, lines)], is_whole)
    if scope.includes(SAFE.key):
        report.publish(PAGE, "safe-changes", [_safe_table(scope, archive)], scope.is_full_size)
    if scope.includes(COST):
        parts = [_cost_table(scope), report.environment("torch")]
        report.publish(PAGE, "cost", parts, scope.is_full_size)


def _regrets(row: Row, scope: Scope, archive: Archive) -> dict[Attribution | None, Floats]:
    """[seed, evaluation] for each kind of parts."""
    with servers() as connect:
        by_seed = [
            regrets(connect, archive, row.setup, seed, list(row.targets))
            for seed in tracked(row.key, scope.seeds(row.seeds))
        ]
    return dict(zip(row.targets, np.stack(by_seed, 1), strict=True))


def _regret_lines(row: Row, scope: Scope, archive: Archive) -> list[list[str]]:
    lines = []
    for by, curves in _regrets(row, scope, archive).items():
        halfway, final = (Estimate.of(curves[:, at]) for at in (curves.shape[1] // 2 - 1, -1))
        target = row.targets[by]
        judged = [f"{target:.2f}", report.met(final.mean <= target)] if target else ["", ""]
        label = [f"{row.setup.cells:,}", TITLES[by], str(len(curves))]
        lines.append([*label, f"{halfway:.3f}", f"{final:.3f}", *judged])
    return lines


def _safe_table(scope: Scope, archive: Archive) -> str:
    lines = []
    for by, curves in _regrets(SAFE, scope, archive).items():
        gains, target = 1 - curves, SAFE.targets[by]
        halfway, final = (Estimate.of(gains[:, at]) for at in (gains.shape[1] // 2 - 1, -1))
        judged = [f"{1 - target:.0%}", report.met(final.mean >= 1 - target)] if target else ["", ""]
        shares = [f"{halfway:.1%}", f"{final:.1%}", f"{gains[:, -1].min():.1%}"]
        lines.append([TITLES[by], str(len(gains)), *shares, *judged])
    header = ["Parts", "Networks", "After 30", "After 60", "Worst network", "Target", "Met"]
    return report.table(header, lines)


def _cost_table(scope: Scope) -> str:
    seed, rounds = scope.seeds(1)[0], scope.rounds(COST_ROUNDS)
    small, large = (ask_cost(cells, seed, rounds) for cells in tracked(COST, COST_CELLS))

    def time_line(title: str, short: float, long: float) -> list[str]:
        # Processor time comes in ticks, so a few rounds may have none.
        growth = long / short if short else math.inf
        judged = [f"at most {MAX_GROWTH} times", report.met(growth <= MAX_GROWTH)]
        return [title, *map(report.milliseconds, (short, long)), f"{growth:.1f}", *judged]

    lines = [
        time_line("Mean ask", small.seconds, large.seconds),
        time_line("Its processor time", small.processor_seconds, large.processor_seconds),
        [
            "Worker's peak memory",
            *map(report.megabytes, (small.peak_bytes, large.peak_bytes)),
            f"{large.peak_bytes / small.peak_bytes:.1f}",
            f"under {report.megabytes(MAX_BYTES)}",
            report.met(large.peak_bytes < MAX_BYTES),
        ],
    ]
    sizes = [f"{cells:,} cells" for cells in COST_CELLS]
    return report.table(["What", *sizes, "Ratio", "Target", "Met"], lines)


TOPIC = Topic([*(row.key for row in WHOLE), SAFE.key, COST], run)
