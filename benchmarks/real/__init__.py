"""Nextbest and its peers on data that others measured or ray-traced, which `--data` holds."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.base import Method
from benchmarks.methods.hebo import hebo
from benchmarks.methods.local import LOCAL, LocalSearch
from benchmarks.methods.peers import HILL_CLIMBING, OPTUNA_GP, OPTUNA_TPE, RANDOM_SEARCH
from benchmarks.progress import tracked
from benchmarks.real.rows import ROWS, Row
from benchmarks.real.scores import Scores, batches_table, ranks_table, regrets_table
from benchmarks.scope import Scope
from benchmarks.topic import Topic

PAGE = report.DOCS / "real-problems.md"
BATCHES = "arylation-batches"
BATCH, MARKS, BATCH_SEEDS = 5, (20, 30, 50), 100


def run(scope: Scope, archive: Archive) -> None:
    paths = {row.key: path for row in ROWS if scope.data for path in scope.data.rglob(row.file)}
    if lacking := [row.file for row in scope.choose(ROWS) if row.key not in paths]:
        print(f"Left out, as no folder given with --data holds them: {', '.join(lacking)}")
    rows = [row for row in scope.choose(ROWS) if row.key in paths]
    scores, parts = _scores(rows, paths, scope, archive), []
    if tables := [(row, scores[row.key]) for row in rows if row.table]:
        parts.append(ranks_table(tables))
    if others := [(row, scores[row.key]) for row in rows if not row.table]:
        parts.append(regrets_table(others))
    if has_batches := scope.includes(BATCHES) and "arylation" in paths:
        seeds = tracked(BATCHES, scope.seeds(BATCH_SEEDS))
        yields = [_best_yields(paths["arylation"], seed, archive) for seed in seeds]
        parts.append(batches_table(MARKS, np.array(yields)))
    if parts:
        is_whole = scope.is_full_size and rows == ROWS and has_batches
        report.publish(PAGE, "real", [*parts, report.environment("nextbest", "optuna")], is_whole)


def _scores(
    rows: list[Row], paths: Mapping[str, Path], scope: Scope, archive: Archive
) -> dict[str, Scores]:
    methods = [LOCAL, OPTUNA_GP, OPTUNA_TPE, hebo(scope.hebo), HILL_CLIMBING, RANDOM_SEARCH]

    def can_run(row: Row, method: Method, seed: int) -> bool:
        is_at_hand = method.key != "hebo" or scope.hebo is not None
        return is_at_hand or row.is_kept(method, paths[row.key], seed, archive)

    runs = [
        (row, method, seed)
        for row in rows
        for method in methods
        for seed in scope.seeds(row.seeds.get(method.key, 0))
        if can_run(row, method, seed)
    ]
    found: dict[str, dict[str, list[float]]] = {row.key: {} for row in rows}
    # Seed by seed, so that a pass that is cut short has covered every row.
    for row, method, seed in tracked("Runs", sorted(runs, key=lambda each: each[2])):
        score = row.found(method, paths[row.key], seed, archive)
        if not row.table:
            ends = row.reference(paths[row.key], seed, archive)
            score = max(0, (ends.best - score) / (ends.best - ends.random_mean))
        found[row.key].setdefault(method.title, []).append(score)
    return {key: {title: np.array(s) for title, s in own.items()} for key, own in found.items()}


def _best_yields(path: Path, seed: int, archive: Archive) -> list[float]:
    def play() -> list[float]:
        problem = next(row for row in ROWS if row.key == "arylation").build(path, seed)
        search, values = LocalSearch(problem, seed, {}), list[float]()
        while len(values) < max(MARKS):
            for levels in search.ask_batch(BATCH):
                values.append(problem.evaluate(levels))
                search.tell(levels, values[-1])
        return [max(values[:mark]) for mark in MARKS]

    best: list[float] = archive.run_once(LOCAL, BATCHES, seed, repr(MARKS), play)
    return best


TOPIC = Topic([*(row.key for row in ROWS), BATCHES], run)
