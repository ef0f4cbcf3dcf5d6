"""Tilt and power with a guard on every area: the safe gain, the stages, and the cost at scale."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.guards.runs import Setup, costs, safe_gains, study_of
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.regret import Estimate
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic
from nextbest.problems.radio import best_guarded

PAGE = report.DOCS / "guards.md"


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    setup: Setup
    seeds: int


ROWS = [
    Row("guards-63", "63 cells", Setup(63), 8),
    Row("guards-budget", "63 cells, a budget of 24", Setup(63, 70, 24), 8),
    Row("guards-munich", "`munich`", Setup("munich"), 8),
    Row("guards-etoile", "`etoile` (held out)", Setup("etoile"), 8),
    Row("guards-1000", "1,000 cells", Setup(1000, 150), 1),
]
COST, COST_CELLS, COST_ROUNDS = "guards-cost", (600, 6000), 12


def run(scope: Scope, archive: Archive) -> None:
    paths = {row.key: _path(row, scope) for row in ROWS}
    rows = [r for r in scope.choose(ROWS) if paths[r.key] or isinstance(r.setup.network, int)]
    if lacking := [f"{row.setup.network}.npz" for row in scope.choose(ROWS) if row not in rows]:
        print(f"Left out, as no folder given with --data holds them: {', '.join(lacking)}")
    if rows:
        with servers() as connect:
            lines = [_line(row, paths[row.key], connect, scope, archive) for row in rows]
        header = ["Network", "Evaluations", "Seeds", "Best known gain", "Half way", "At the end"]
        table = report.table([*header, "Worst seed"], lines)
        report.publish(PAGE, "guards", [table], scope.is_full_size and rows == ROWS)
    if scope.includes(COST):
        parts = [_cost_table(scope), report.environment("torch")]
        report.publish(PAGE, "guards-cost", parts, scope.is_full_size)


def _path(row: Row, scope: Scope) -> Path | None:
    return next(scope.data.rglob(f"{row.setup.network}.npz"), None) if scope.data else None


def _line(
    row: Row, path: Path | None, connect: Connect, scope: Scope, archive: Archive
) -> list[str]:
    seeds = tracked(row.key, scope.seeds(row.seeds))
    gains = np.array([_gains(row, path, seed, connect, archive) for seed in seeds])
    # A study that beats the long search has found the best that is known.
    known = gains.max(1, keepdims=True)
    shares = gains[:, 1:] / known
    figures = [f"{Estimate.of(each):.1%}" for each in shares.T]
    counts = [str(row.setup.evaluations), str(len(gains)), f"{known.mean():.1%}"]
    return [row.title, *counts, *figures, f"{shares[:, -1].min():.1%}"]


def _gains(
    row: Row, path: Path | None, seed: int, connect: Connect, archive: Archive
) -> list[float]:
    """The long search's, and the study's half way and at the end."""
    problem, evaluations = row.setup.problem(seed, path), row.setup.evaluations
    live = f"{problem.live_kpis.capacity.sum():.6g}"

    def play() -> list[float]:
        return safe_gains(study_of(connect(), problem, seed), problem, evaluations)

    def search() -> float:
        return problem.gain(best_guarded(problem))

    method = own_method("nextbest", "Nextbest", play)
    ours = archive.run_once(method, row.key, seed, f"for {evaluations} on {live}", play)
    return [archive.once(f"{row.key}/reference", seed, live, search, lasting=True), *ours]


def _cost_table(scope: Scope) -> str:
    seed, rounds = scope.seeds(1)[0], scope.rounds(COST_ROUNDS)
    (short, little), (long, much) = (costs(n, seed, rounds) for n in tracked(COST, COST_CELLS))
    lines = [
        [name, f"{short[name]:.2f} s", f"{long[name]:.2f} s", f"{long[name] / short[name]:.1f}"]
        for name in short
    ]
    memory = [*map(report.megabytes, (little, much)), f"{much / little:.1f}"]
    header = ["What", *(f"{cells:,} cells" for cells in COST_CELLS), "Ratio"]
    return report.table(header, [*lines, ["The worker's peak memory", *memory]])


TOPIC = Topic([*(row.key for row in ROWS), COST], run)
