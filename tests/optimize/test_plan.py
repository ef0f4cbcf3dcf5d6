from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from nextbest.optimize.contract import OutcomeConstraint
from nextbest.optimize.optimizer import Optimizer
from tests.optimize.study import CPU, Study, ordinals

LIVE = (0, 0, 0, 0, 0)
TOP = (2, 2, 2, 2, 0)
WORTH = np.array([1.0, 8.0, 2.0, 4.0, 0.0])


def reward(point):
    return float(WORTH @ point - 3 * point[4])


def study_with_results(noisy=False, **options):
    study = Study(ordinals(5, size=3), noisy=noisy, **options)
    study.add(LIVE, reward(LIVE))
    study.add_random(25, reward)
    study.add(TOP, reward(TOP))
    return study


def plan(study, max_changes=None, row=None, live=LIVE, request=None):
    optimizer = Optimizer(replace(study.problem, baseline=live), CPU)
    return optimizer.plan(request or study.request(), max_changes, row)


@pytest.mark.parametrize("noisy", [False, True])
def test_a_plan_leads_to_the_best_result_with_the_largest_gain_first(noisy):
    found = plan(study_with_results(noisy))
    assert (found.target.point, found.target.row) == (TOP, 26)
    assert [step.axes[0] for step in found.steps] == [1, 3, 2, 0]
    assert [step.gain for step in found.steps] == pytest.approx([16, 8, 4, 2], abs=0.7)
    predicted_total = found.target.predictions[0].mean - found.baseline[0].mean
    assert sum(step.gain for step in found.steps) == pytest.approx(predicted_total)


def test_a_smaller_plan_keeps_the_changes_that_gain_most_and_is_only_predicted():
    found = plan(study_with_results(), max_changes=2)
    assert (found.target.point, found.target.row) == ((0, 2, 0, 2, 0), None)
    assert found.target.predictions[0].mean == pytest.approx(24, abs=1)


def test_a_smaller_plan_finds_two_changes_that_only_pay_together():
    def paired(point):
        return 3.0 * point[0] + 2 * point[1] + 2 * point[2] + 4 * point[1] * point[2] + point[3]

    study = Study(ordinals(5, size=2))
    for size in (0, 1, 3, 4):
        for axes in combinations(range(5), size):
            point = np.isin(range(5), axes).astype(int)
            study.add(point, paired(point))
    assert plan(study, max_changes=2).target.point == (0, 1, 1, 0, 0)


def test_a_smaller_plan_is_a_simulated_result_where_that_is_better():
    study = study_with_results()
    study.add((0, 0, 0, 0, 1), 29.0)
    found = plan(study, max_changes=1)
    assert (found.target.point, found.target.row) == ((0, 0, 0, 0, 1), 27)


def test_a_smaller_plan_is_not_one_that_is_expected_to_break_a_bound():
    study = study_with_results()
    request = study.request()
    points, history = request.history.points, request.history
    # The second axis overloads the network, unless the first takes some of it.
    values = np.column_stack([history.values, points[:, 1] - points[:, 0]])
    history = replace(history, values=values, errors=None)
    request = replace(request, history=history, bounds=(OutcomeConstraint(1, at_most=1.5),))
    assert plan(study, max_changes=1, request=request).target.point[1] < 2
    order = [step.axes[0] for step in plan(study, request=request).steps]
    assert order.index(0) < order.index(1)


@pytest.mark.parametrize("max_changes", [None, 0, 2])
def test_when_nothing_beats_the_baseline_the_plan_is_to_change_nothing(max_changes):
    study = study_with_results()
    study.values[3] = reward(TOP)
    found = plan(study, max_changes, live=TOP)
    assert (found.target.point, found.target.row, found.steps) == (TOP, 26, [])


def test_without_results_the_plan_is_to_change_nothing():
    found = plan(Study(ordinals(5)))
    assert (found.target.point, found.target.row, found.steps) == (LIVE, None, [])


def test_without_a_model_a_plan_leads_to_a_simulated_result():
    study = study_with_results(name="random")
    assert {step.gain for step in plan(study).steps} == {None}
    smaller = plan(study, max_changes=3).target
    within = [point for point in study.points if np.count_nonzero(point) <= 3]
    assert smaller.point == study.points[smaller.row] == max(within, key=reward)


def test_a_plan_can_lead_to_a_chosen_result():
    study = study_with_results()
    assert plan(study, row=4).target.point == study.points[4]
