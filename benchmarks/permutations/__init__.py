"""Permutations: the default against hill climbing, and `rbfn` among its paper's baselines."""

import sys

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.permutations.rows import ASSIGNMENTS, SEQUENCES, UNIMODAL, Row
from benchmarks.permutations.runs import lowest_cost, methods_for
from benchmarks.permutations.tables import Result, against_climbing, against_paper
from benchmarks.progress import tracked
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic
from nextbest.problems.qaplib import QaplibError

PAGE = report.DOCS / "permutations.md"
SECTIONS = {"assignments": ASSIGNMENTS, "sequences": SEQUENCES, "unimodal": UNIMODAL}


def run(scope: Scope, archive: Archive) -> None:
    with servers() as connect:
        for section, all_rows in SECTIONS.items():
            rows = [row for row in scope.choose(all_rows) if _can_run(row, scope)]
            if results := [_measure(row, scope, archive, connect) for row in rows]:
                tables = [against_climbing(results)]
                if any(row.paper for row in rows):
                    tables.append(against_paper(results))
                report.publish(PAGE, section, tables, scope.is_full_size and rows == all_rows)


def _can_run(row: Row, scope: Scope) -> bool:
    if row.generate:
        return True
    reason = "It needs --qaplib, a folder of QAPLIB's .dat files."
    if scope.qaplib:
        try:
            row.problem(0, scope.qaplib)
        except QaplibError as error:
            reason = str(error)
        else:
            return True
    print(f"Skipped {row.key}. {reason}", file=sys.stderr)
    return False


def _measure(row: Row, scope: Scope, archive: Archive, connect: Connect) -> Result:
    methods = methods_for(row, connect)
    runs = [(method, seed) for method, count in methods.items() for seed in scope.seeds(count)]
    costs: dict[str, list[float]] = {method.key: [] for method in methods}
    for method, seed in tracked(row.key, runs):
        problem = row.problem(seed, scope.qaplib)
        costs[method.key].append(lowest_cost(archive, row, problem, method, seed))
    titles = {method.key: method.title for method in methods}
    return Result(row, {key: np.array(each) for key, each in costs.items()}, titles)


TOPIC = Topic([row.key for rows in SECTIONS.values() for row in rows], run)
