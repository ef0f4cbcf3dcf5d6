"""An axis of which rules leave a narrow stretch must be modelled as if it had been declared so."""

from dataclasses import replace

import numpy as np
import pytest
from torch.testing import assert_close

from nextbest.optimize.constraints import ParameterConstraints, Wrapped
from nextbest.optimize.contract import Axis, History, Options, Outcome, Problem
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.windows import Windows
from nextbest.optimize.strategy import KERNELS, load
from tests.optimize.study import CPU

AXES = (Axis(10_001, True), Axis(360, True, period=360), Axis(9, False), Axis(7, True))
RULES = ParameterConstraints(levels={0: range(4990, 5011), 1: Wrapped(11, 350, 360), 2: (1, 2)})
PROBLEM = Problem(AXES, None, Options(), 0, rules=RULES)


def history(*points, outcome=Outcome.COMPLETE):
    count = len(points)
    outcomes, searched = np.full(count, outcome, np.int8), np.zeros(count, bool)
    return History(np.array(points, int).reshape(count, 4), outcomes, np.ones((count, 1)), searched)


@pytest.mark.parametrize(
    ("told", "expected"),
    [
        (history(), [(4990, 5010), (350, 370)]),
        (history((5000, 3, 0, 0), (4000, 20, 0, 0)), [(4000, 5010), (350, 380)]),
        (history((0, 90, 0, 0), (10_000, 270, 0, 0)), [None, None]),
        (history((0, 90, 0, 0), outcome=Outcome.EXCLUDED), [(4990, 5010), (350, 370)]),
    ],
    ids=["no trials", "some outside", "all over", "excluded"],
)
def test_a_window_holds_the_allowed_levels_and_the_trials(told, expected):
    axes = Windows(PROBLEM).problem_for(told).axes
    assert [axis.window for axis in axes] == [*expected, None, None]


def test_trials_inside_the_windows_leave_the_problem_and_so_its_caches():
    windows = Windows(PROBLEM)
    assert windows.problem_for(history()) is windows.problem_for(history((5001, 355, 1, 6)))


@pytest.mark.parametrize("kind", [*map(load, KERNELS)])
@pytest.mark.parametrize(("size", "first", "last"), [(10_001, 4990, 5010), (12, 3, 8)])
def test_a_kernel_measures_a_window_as_it_does_an_axis(kind, size, first, last):
    other = Axis(3, False)
    narrow = Grid([Axis(last - first + 1, True), other], CPU)
    wide = Grid([replace(Axis(size, True), window=(first, last)), other], CPU)
    points = narrow.sample(20, np.random.default_rng(0))
    moved = points + points.new_tensor([first, 0])
    assert_close(smooth(kind(wide)).gram(moved), smooth(kind(narrow)).gram(points))


def smooth(kernel):
    """The graph kernel centres its roughness over all levels, so as to be a covariance on all."""
    for name, logs in kernel.requires_grad_(False).named_parameters():
        if name.endswith("roughness"):
            logs.fill_(-50)
    return kernel
