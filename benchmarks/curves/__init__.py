"""Early stopping: the steps that it takes to reach a result, against no stopping and Optuna."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.curves import problems
from benchmarks.curves.problems import Training
from benchmarks.curves.runs import Trace, nextbest_trials, optuna_trials, trace_of
from benchmarks.methods.base import Method
from benchmarks.methods.peers import optuna_method
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.regret import Floats
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic

PAGE = report.DOCS / "early-stopping.md"
HEADER = ["Problem", "Regret", "Stopping", "Not stopping", "Optuna's best", "Which is"]
HEADER += ["Share of not stopping", "Share of Optuna's"]
TABLE = "curves.jsonl.gz"
# Raise this after a change to a problem, or to how a run is played.
VERSION = "1"
SAMPLERS = {"TPE": "TPESampler", "GP": "GPSampler", "random": "RandomSampler"}
PRUNERS = {"median": "MedianPruner", "Hyperband": "HyperbandPruner"}
PEERS = [
    optuna_method(
        f"optuna-{sampler}-{pruner}".lower(),
        f"{sampler}, {pruner}",
        partial(optuna_trials, SAMPLERS[sampler], PRUNERS[pruner]),
    )
    for sampler in SAMPLERS
    for pruner in PRUNERS
]


@dataclass(frozen=True)
class Row:
    key: str
    #: Steps. The results to reach are ours after each without stopping, and Optuna's at the end.
    marks: tuple[int, ...]
    seeds: int = 20


ROWS = [Row("curves-translation", (400, 600)), Row("curves-slow-starters", (800, 1400))]


def run(scope: Scope, archive: Archive) -> None:
    makers: dict[str, Callable[[int], Training]] = {"curves-slow-starters": problems.slow_starters}
    if path := next(scope.data.rglob(TABLE), None) if scope.data else None:
        makers["curves-translation"] = partial(problems.translation, path)
    else:
        print(f"Left out, as no folder given with --data holds {TABLE}: curves-translation")
    rows, lines = [row for row in scope.choose(ROWS) if row.key in makers], []
    with servers() as connect:
        ours = [
            own_method(key, key, partial(nextbest_trials, connect, reports))
            for key, reports in (("nextbest-stopping", True), ("nextbest", False))
        ]
        for row in rows:
            measure = partial(_mean_regrets, archive, row, makers[row.key], scope.seeds(row.seeds))
            stopping, plain, *peers = map(measure, [*ours, *PEERS])
            regrets = [min(each[-1] for each in peers), *plain[[*row.marks]]]
            lines += [_line(row, regret, stopping, plain, peers) for regret in regrets]
    is_whole = scope.is_full_size and rows == ROWS
    report.publish(PAGE, "curves", [report.table(HEADER, lines)], is_whole)


def _mean_regrets(
    archive: Archive,
    row: Row,
    problem: Callable[[int], Training],
    seeds: Sequence[int],
    method: Method[Any],
) -> Floats:
    """After each number of steps, from 0. Infinite until every run has a result."""
    budget = row.marks[-1]

    def play(seed: int) -> Trace:
        return trace_of(method.start(problem(seed), seed), budget)

    regrets = np.full((len(seeds), budget + 1), np.inf)
    for own, seed in zip(regrets, tracked(f"{row.key}, {method.title}", seeds), strict=True):
        setup = f"{VERSION} for {budget}"
        for steps, regret in archive.run_once(method, row.key, seed, setup, partial(play, seed)):
            own[steps:] = regret
    means: Floats = regrets.mean(0)
    return means


def _line(
    row: Row, regret: float, stopping: Floats, plain: Floats, peers: Sequence[Floats]
) -> list[str]:
    def needed(regrets: Floats) -> int:
        """Past the budget, if they never get there."""
        return int(np.append(regrets <= regret, True).argmax())

    def shown(regrets: Floats) -> str:
        steps = needed(regrets)
        return f"{steps:,}" if steps < len(regrets) else f"over {steps - 1:,}, at {regrets[-1]:.2g}"

    peer, theirs = min(zip(PEERS, peers, strict=True), key=lambda p: (needed(p[1]), p[1][-1]))

    def share(regrets: Floats) -> str:
        """Only a bound, if one of the two never gets there."""
        is_over, is_under = (needed(each) == len(each) for each in (stopping, regrets))
        figure = f"{'over ' * is_over}{'under ' * is_under}{needed(stopping) / needed(regrets):.2f}"
        return "not known" if is_over and is_under else figure

    figures = map(shown, (stopping, plain, theirs))
    return [f"`{row.key}`", f"{regret:.2g}", *figures, peer.title, share(plain), share(theirs)]


TOPIC = Topic([row.key for row in ROWS], run)
