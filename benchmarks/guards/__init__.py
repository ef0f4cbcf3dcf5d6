"""Tilt and power with a guard on every area: the safe gain, the stages, and the cost at scale."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.guards.runs import Setup, costs, safe_gains, study_of
from benchmarks.guards.stages import Rollout, roll_out, stages_table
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
    stages: tuple[int, ...] = ()


@dataclass(frozen=True)
class Run:
    reference: float
    """The gain of a long search on the simulator itself."""
    gains: list[float]
    rollouts: list[Rollout]


ROWS = [
    Row("guards-63", "63 cells", Setup(63), 8, (3, 5)),
    Row("guards-budget", "63 cells, a budget of 24", Setup(63, 70, 24), 8, (3,)),
    Row("guards-munich", "`munich`", Setup("munich"), 8, (3,)),
    Row("guards-etoile", "`etoile` (held out)", Setup("etoile"), 8),
    Row("guards-1000", "1,000 cells", Setup(1000, 150), 1, (3,)),
]
COST, COST_CELLS, COST_ROUNDS = "guards-cost", (600, 6000), 23


def run(scope: Scope, archive: Archive) -> None:
    paths = {row.key: _path(row, scope) for row in ROWS}
    rows = [r for r in scope.choose(ROWS) if paths[r.key] or isinstance(r.setup.network, int)]
    if lacking := [f"{row.setup.network}.npz" for row in scope.choose(ROWS) if row not in rows]:
        print(f"Left out, as no folder given with --data holds them: {', '.join(lacking)}")
    if rows:
        with servers() as connect:
            runs = {
                row: [
                    _run(row, paths[row.key], seed, connect, archive)
                    for seed in tracked(row.key, scope.seeds(row.seeds))
                ]
                for row in rows
            }
        header = ["Network", "Evaluations", "Seeds", "Best known gain", "Half way", "At the end"]
        table = report.table([*header, "Worst seed"], [_line(*each) for each in runs.items()])
        is_whole = scope.is_full_size and rows == ROWS
        report.publish(PAGE, "guards", [table], is_whole)
        if rollouts := {
            (row.title, count): [run.rollouts[place] for run in own]
            for row, own in runs.items()
            for place, count in enumerate(row.stages)
        }:
            report.publish(PAGE, "stages", stages_table(rollouts), is_whole)
    if scope.includes(COST):
        parts = [_cost_table(scope), report.environment("torch")]
        report.publish(PAGE, "guards-cost", parts, scope.is_full_size)


def _path(row: Row, scope: Scope) -> Path | None:
    return next(scope.data.rglob(f"{row.setup.network}.npz"), None) if scope.data else None


def _line(row: Row, runs: list[Run]) -> list[str]:
    # A study that beats the long search has found the best that is known.
    known = np.array([max(run.reference, *run.gains) for run in runs])
    shares = np.array([run.gains for run in runs]).T / known
    figures = [f"{Estimate.of(each):.1%}" for each in shares]
    counts = [str(row.setup.evaluations), str(len(runs)), f"{known.mean():.1%}"]
    return [row.title, *counts, *figures, f"{shares[-1].min():.1%}"]


def _run(row: Row, path: Path | None, seed: int, connect: Connect, archive: Archive) -> Run:
    problem, evaluations = row.setup.problem(seed, path), row.setup.evaluations
    live = f"{problem.live_kpis.capacity.sum():.6g}"

    def play() -> list[Any]:
        study = study_of(connect(), problem, seed)
        gains = safe_gains(study, problem, evaluations)
        return [gains, [vars(roll_out(study, problem, count)) for count in row.stages]]

    def search() -> float:
        # Under a budget, single searches differ by up to a twentieth.
        tries = range(2 if problem.budget else 1)
        return max(problem.gain(best_guarded(problem, seed=each)) for each in tries)

    method, setup = own_method("nextbest", "Nextbest", play), f"{evaluations}, {row.stages}, {live}"
    gains, rollouts = archive.run_once(method, row.key, seed, setup, play)
    reference = archive.once(f"{row.key}/reference", seed, live, search, lasting=True)
    return Run(reference, gains, [Rollout(**each) for each in rollouts])


def _cost_table(scope: Scope) -> str:
    seed, rounds = scope.seeds(1)[0], scope.rounds(COST_ROUNDS)
    small, large = (costs(cells, seed, rounds) for cells in tracked(COST, COST_CELLS))
    (short, little, few), (long, much, many) = small, large
    lines = [
        [name, f"{short[name]:.2f} s", f"{long[name]:.2f} s", f"{long[name] / short[name]:.1f}"]
        for name in short
    ]
    memory = [*map(report.megabytes, (little, much)), f"{much / little:.1f}"]
    header = ["What", *(f"{cells:,} cells" for cells in COST_CELLS), "Ratio"]
    lines += [
        ["The worker's peak memory", *memory],
        ["Changes in the plan", f"{few:,}", f"{many:,}", ""],
    ]
    return report.table(header, lines)


TOPIC = Topic([*(row.key for row in ROWS), COST], run)
