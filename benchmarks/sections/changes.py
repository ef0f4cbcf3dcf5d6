"""What the history saves when one range of a converged study is widened."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from benchmarks.cases.widenings import STEPS, Widening, hartmann_cube, network, ridge, second_peak
from benchmarks.methods.local_study import LocalStudy
from benchmarks.rows import Figure, Line, Options, Row, ours

SEEDS = 10
LEFT_OF_THE_GAIN = 0.1
"""The new optimum is found once no more than this share is left of what it gains over the old."""
FIGURES = [
    Figure("After the change", lambda run: run.value[0], "g", np.median),
    Figure("From a fresh start", lambda run: run.value[1], "g", np.median),
    Figure("Never, after it", lambda run: run.value[0] > run.evaluations, ".0%"),
    Figure("Never, afresh", lambda run: run.value[1] > run.evaluations, ".0%"),
]


def rows(_: Options) -> list[Row]:
    return [
        _row("ridge", "Ridge, 5 floats", partial(ridge, 5), 50, 100),
        _row("hartmann", "Hartmann, 3 floats", partial(hartmann_cube, 3), 35, 60),
        _row("second-peak", "Second peak, 4 floats", partial(second_peak, 4), 40, 80),
        _row("integers", "Ridge, 6 integers", partial(ridge, 6, steps=STEPS), 70, 120),
        _row("network", "Tilts of 12 cells", partial(network, has_parts=False), 100, 150),
        _row("network-parts", "21 cells with parts", partial(network, has_parts=True), 120, 120),
    ]


def _row(name: str, title: str, build: Callable[[int], Widening], before: int, limit: int) -> Row:
    def play(seed: int, limit: int) -> list[int]:
        """The evaluations after the change, and from a fresh start. Over the limit is never."""
        problem = build(seed)
        study, fresh = (
            LocalStudy(parameters=own, objectives={"y": "maximize"}, seed=seed, **problem.fields)
            for own in (problem.narrow, problem.wide)
        )
        reached = max(islice(_values(study, problem), min(before, limit)))
        goal = problem.optimum - LEFT_OF_THE_GAIN * (problem.optimum - reached)
        study.widen(problem.wide)
        runs = (enumerate(islice(_values(each, problem), limit), 1) for each in (study, fresh))
        return [next((used for used, value in run if value >= goal), limit + 1) for run in runs]

    return Row(f"widened-{name}", SEEDS, limit, [ours(play)], FIGURES, [Line(title, (0, 1))])


def _values(study: LocalStudy, problem: Widening) -> Iterator[float]:
    while True:
        (asked,) = study.ask()
        study.tell(asked, result := problem.tell(asked[0]))
        yield result["value"]
