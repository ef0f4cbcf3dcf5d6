"""Nextbest and its peers on data that others measured or ray-traced, which `--data` holds.

No default is tuned on `suzuki`, `fcnet-protein` or `etoile`.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases.catalogue import ends_of_regret, fingerprints, of_problem
from benchmarks.cases.cities import city
from benchmarks.cases.maxsat import maxsat
from benchmarks.cases.tables import TABLES, Table
from benchmarks.estimates import geometric_mean, regret
from benchmarks.methods.discrete import Start, StudySearch, trace_of
from benchmarks.methods.local_study import local_study
from benchmarks.methods.peers import HILL_CLIMBING, OPTUNA_GP, OPTUNA_TPE, RANDOM_SEARCH, hebo_in
from benchmarks.rows import Figure, Line, Method, Options, Row, entry, ours
from nextbest.problems.problem import Problem
from nextbest_client import expression

NEXTBEST: Start = partial(StudySearch, local_study)
SEEDS, HEBO_SEEDS = 30, 3
BATCH, MARKS = 5, (20, 30, 50)
KERNEL_RULES = (
    "block_size_x * block_size_y <= 1024",
    "not {use_padding} or ({use_shmem} and block_size_x % 32 != 0)",
    "not {use_shmem} or "
    "(block_size_x * tile_size_x + 14) * (block_size_y * tile_size_y + 14) < 12288",
)


def rows(options: Options) -> list[Row]:
    tables = {table.name: (table, options.find(table.file)) for table in TABLES}
    return [
        *(_table_row(*each, options) for each in tables.values()),
        _regret_row(city, options.find("munich.npz"), 80, 15),
        _regret_row(city, options.find("etoile.npz"), 80, 15),
        _regret_row(maxsat, options.find("maxsat-60.wcnf"), 200, 5),
        _rules_row(*tables["convolution"]),
        _batches_row(*tables["arylation"]),
    ]


def _table_row(table: Table, path: Path, options: Options) -> Row:
    build = lru_cache(4)(partial(table.problem, path))

    def rank(start: Start, seed: int, evaluations: int) -> int:
        return table.rank(path, trace_of(start, build(seed), seed, evaluations)[-1][1])

    methods = [ours(partial(rank, NEXTBEST)), OPTUNA_GP.method(rank, is_slow=True)]
    methods += [OPTUNA_TPE.method(rank), RANDOM_SEARCH.method(rank, seeds=100)]
    if options.hebo or not options.slow_peers:
        methods.append(hebo_in(options.hebo).method(rank, seeds=HEBO_SEEDS, is_slow=True))
    return Row(
        table.name,
        SEEDS,
        table.evaluations,
        methods,
        [Figure("Rank", lambda run: run.value, ",.1f", geometric_mean)],
        [Line(f"`{table.name}`, {table.evaluations}"), Line("All seven tables")],
        fingerprint=fingerprints(build),
        file=path,
    )


def _regret_row(
    read: Callable[[Path, int], Problem], path: Path, evaluations: int, seeds: int
) -> Row:
    build = lru_cache(4)(partial(read, path))

    def best(start: Start, seed: int, evaluations: int) -> float:
        return trace_of(start, build(seed), seed, evaluations)[-1][1]

    methods = [ours(partial(best, NEXTBEST)), OPTUNA_GP.method(best, is_slow=True)]
    methods += [peer.method(best) for peer in (OPTUNA_TPE, HILL_CLIMBING, RANDOM_SEARCH)]
    figures = [Figure("Regret", lambda run: regret(run.value, *run.reference))]
    lines, ends = [Line(f"`{path.stem}`, {evaluations}")], ends_of_regret(path.stem, build)
    return Row(
        path.stem, seeds, evaluations, methods, figures, lines, ends, ends.fingerprint, file=path
    )


def _rules_row(table: Table, path: Path) -> Row:
    def play(rules: Sequence[str], seed: int, evaluations: int) -> dict[str, float]:
        problem, listed = table.problem(path, seed), table.configurations(path)
        # The study has booleans for the switches, and each seed shuffles which way they are on.
        on = {name: f"({name} == {own[-1] == 1})" for name, own in problem.parameters.items()}
        constraints = [expression(rule.format_map(on)) for rule in rules]
        search = StudySearch(partial(local_study, constraints=constraints), problem, seed, {})
        values, outside = list[float](), 0
        while len(values) < evaluations and problem.best_known() not in values:
            values.append(problem.evaluate(levels := search.ask()))
            search.tell(levels, values[-1])
            outside += tuple(map(getitem, problem.parameters.values(), levels)) not in listed
        return {"Rank": table.rank(path, max(values)), "Outside the table": outside / len(values)}

    methods = [ours(partial(play, KERNEL_RULES)), Method("no-rules", "No rules", partial(play, ()))]
    figures = [entry("Rank", ".1f", geometric_mean), entry("Outside the table", ".1%")]
    lines = [Line("`convolution` with its rules, 80", against=("no-rules",))]
    return Row("convolution-rules", 40, table.evaluations, methods, figures, lines, file=path)


def _batches_row(table: Table, path: Path) -> Row:
    def play(seed: int, evaluations: int) -> dict[str, Any]:
        case = of_problem(table.problem(path, seed))
        trials = case.play(local_study(case, seed), evaluations, BATCH)
        yields = np.maximum.accumulate([case.value_in(told) for _, told in trials])
        return {f"Yield after {mark}": yields[min(mark, len(yields)) - 1] for mark in MARKS}

    figures = [entry(f"Yield after {mark}", ".1f") for mark in MARKS]
    note = (
        "Shields et al. report 91.6, 97.5 and 99.8 for EDBO, and 88.4, 92.9 and 94.2 for chemists."
    )
    return Row("arylation-batches", 100, MARKS[-1], [ours(play)], figures, file=path, note=note)
