"""`bo` against Optuna's GPSampler on continuous and mixed functions, in regret and in time."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.continuous import searches, timing
from benchmarks.continuous.runs import EVALUATIONS, OPTUNA_GP, RANDOM_SEARCH, Contender, regrets
from benchmarks.methods.product import optimizer_version
from benchmarks.progress import progress
from benchmarks.regret import Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic
from nextbest.problems.continuous import FUNCTIONS

PAGE = report.DOCS / "continuous.md"
SEEDS = 5


@dataclass(frozen=True)
class Row:
    key: str
    title: str


ROWS = [
    Row("branin", "Branin"),
    Row("hartmann-6", "Hartmann-6"),
    Row("mixed", "Mixed"),
    Row("hartmann-6-in-50", "Hartmann-6 among 50"),
]


def run(scope: Scope, archive: Archive) -> None:
    rows, seeds = scope.choose(ROWS), scope.seeds(SEEDS)
    if not rows:
        return
    regret_lines, time_lines = [], []
    with servers() as connect, progress("Continuous problems", len(rows)) as advance:
        search = partial(searches.nextbest, connect)
        ours = Contender("nextbest", "Nextbest", search, optimizer_version, is_peer=False)
        for row in rows:
            curves = [
                np.stack([regrets(archive, contender, row.key, seed) for seed in seeds])
                for contender in (ours, OPTUNA_GP, RANDOM_SEARCH)
            ]
            regret_lines += [_regret_line(row, n, curves) for n in (EVALUATIONS // 2, EVALUATIONS)]
            function, rounds = FUNCTIONS[row.key](seeds[0]), scope.rounds(timing.ROUNDS)
            time_lines.append(
                _time_line(row, *timing.race([ours, OPTUNA_GP], function, seeds[0], rounds))
            )
            advance()
    titles = [ours.title, OPTUNA_GP.title]
    parts = [
        f"The best value less the minimum: the mean of {len(seeds)} seeds (and their median).",
        report.table(
            ["Problem", "Evaluations", *titles, RANDOM_SEARCH.title, "Difference", "Standing"],
            regret_lines,
        ),
        f"An ask and its tell from {EVALUATIONS // 2} results on, Nextbest's through HTTP.",
        report.table(["Problem", *titles, "Ratio", "Ratio of processor times"], time_lines),
        report.environment("nextbest", "torch", "optuna"),
    ]
    report.publish(PAGE, "continuous", parts, scope.is_full_size and rows == ROWS)


def _regret_line(row: Row, evaluations: int, curves: list[Floats]) -> list[str]:
    finals = [curve[:, evaluations - 1] for curve in curves]
    pairing = Pairing(finals[0], finals[1])
    cells = [f"{final.mean():.2g} ({np.median(final):.2g})" for final in finals]
    return [row.title, str(evaluations), *cells, f"{pairing.difference:+.2g}", pairing.standing]


def _time_line(row: Row, ours: timing.Pace, theirs: timing.Pace) -> list[str]:
    return [
        row.title,
        report.milliseconds(ours.seconds),
        report.milliseconds(theirs.seconds),
        f"{ours.seconds / theirs.seconds:.2f}",
        f"{ours.processor_seconds / theirs.processor_seconds:.2f}",
    ]


TOPIC = Topic([row.key for row in ROWS], run)
