"""`bo` against Optuna's GPSampler on continuous and mixed functions, in regret and in time."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.continuous.methods import OPTUNA_GP, RANDOM_SEARCH, LoopMethod, product
from benchmarks.continuous.timing import time_in_turns
from benchmarks.progress import tracked
from benchmarks.regret import Floats, Pairing, curve_of, improvements_in
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic
from nextbest.problems.continuous import FUNCTIONS

PAGE = report.DOCS / "continuous.md"
SEEDS, EVALUATIONS, ROUNDS = 5, 100, 24
# Raise this after a change to a function, or to how a run is played.
VERSION = "1"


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
    regret_lines, time_lines = [], []
    halfway, rounds = EVALUATIONS // 2, scope.rounds(ROUNDS)
    with servers() as connect:
        ours = product(connect)
        for row in tracked("Continuous problems", rows):
            curves = [
                np.stack([_regrets(archive, method, row.key, seed) for seed in seeds])
                for method in (ours, OPTUNA_GP, RANDOM_SEARCH)
            ]
            regret_lines += [_regret_line(row, n, curves) for n in (halfway, EVALUATIONS)]
            function = FUNCTIONS[row.key](seeds[0])
            seconds = time_in_turns([ours, OPTUNA_GP], function, seeds[0], halfway, rounds)
            ratios = [f"{ratio:.2f}" for ratio in seconds[0] / seconds[1]]
            time_lines.append([row.title, *map(report.milliseconds, seconds[:, 0]), *ratios])
    titles = [ours.title, OPTUNA_GP.title]
    parts = [
        f"The best value less the minimum: the mean of {len(seeds)} seeds (and their median).",
        report.table(
            ["Problem", "Evaluations", *titles, RANDOM_SEARCH.title, "Difference", "Standing"],
            regret_lines,
        ),
        f"An ask and its tell from {halfway} results on, Nextbest's through HTTP.",
        report.table(["Problem", *titles, "Ratio", "Ratio of processor times"], time_lines),
        report.environment("nextbest", "torch", "optuna"),
    ]
    report.publish(PAGE, "continuous", parts, scope.is_full_size and rows == ROWS)


def _regrets(archive: Archive, method: LoopMethod, problem: str, seed: int) -> Floats:
    """[evaluation] how far the best value so far lies over the minimum."""

    def improvements() -> list[tuple[int, float]]:
        function = FUNCTIONS[problem](seed)
        steps = islice(method.start(function, seed, []), EVALUATIONS)
        return improvements_in(np.array([value - function.minimum for _, value in steps]))

    setup = f"for {EVALUATIONS}, play {VERSION}"
    return curve_of(archive.run_once(method, problem, seed, setup, improvements), EVALUATIONS)


def _regret_line(row: Row, evaluations: int, curves: list[Floats]) -> list[str]:
    finals = [curve[:, evaluations - 1] for curve in curves]
    pairing = Pairing(finals[0], finals[1])
    cells = [f"{final.mean():.2g} ({np.median(final):.2g})" for final in finals]
    return [row.title, str(evaluations), *cells, f"{pairing.difference:+.2g}", pairing.standing]


TOPIC = Topic([row.key for row in ROWS], run)
