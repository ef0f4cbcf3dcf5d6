"""What the results choose for their own model: outliers, a noisy region, and ranks."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
import torch

from nextbest.optimize.acquisition.analytic import log_heavy_tailed_improvement
from nextbest.optimize.contract import Axis, Outcome, OutcomeConstraint
from nextbest.optimize.models.warp import RANK_SHARES, USUAL, Warp
from tests.optimize.study import Study, bowl, models_of, ordinals, random_points

TOP = (1, 2, 3, 1, 2)
RANGE = 25


def spoilt(sign, noisy, count=60, seed=0):
    """Every fifth result is off by about the range of the others."""
    study, rng = Study(ordinals(5), noisy=noisy), np.random.default_rng(seed)
    for row, point in enumerate(random_points(study.problem, count, seed)):
        study.add(point, bowl(point) + (row % 5 == 4) * sign * RANGE * rng.uniform(0.7, 1.3))
    return study


def outliers_of(study):
    return sorted(models_of(study).objectives[0].outliers)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("sign", "noisy"), [(-1, False), (-1, True), (1, True)])
def test_spoilt_results_are_left_out_and_named(sign, noisy, seed):
    study = spoilt(sign, noisy, seed=seed)
    outlook = study.optimizer.predict(study.request(), TOP)
    assert outliers_of(study) == list(range(4, 60, 5))
    assert outlook.account.outliers == tuple(range(4, 60, 5))
    assert outlook.account.held == 60
    assert outlook.predictions[0].mean == pytest.approx(0, abs=1)


@pytest.mark.parametrize("noisy", [False, True])
def test_clean_results_have_no_outliers(noisy):
    assert not any(outliers_of(spoilt(0, noisy, seed=seed)) for seed in range(4))


@pytest.mark.parametrize(("sign", "noisy"), [(-1, False), (1, True)])
def test_the_top_is_found_though_one_result_in_five_is_spoilt(sign, noisy):
    study = Study(ordinals(5), noisy=noisy)

    def simulate(point):
        # An exact study could never find out that its top was spoilt.
        is_spoilt = len(study.points) % 5 == 3 and (noisy or point != TOP)
        return bowl(point) + sign * RANGE * is_spoilt

    study.run(simulate, 50)
    assert study.recommend().point == TOP


def test_an_exact_result_that_looks_too_good_is_believed_and_its_neighbours_are_not_blamed():
    study = spoilt(0, noisy=False)
    study.add((4, 4, 0, 4, 4), 5.0)
    assert outliers_of(study) == []
    assert study.recommend().point == (4, 4, 0, 4, 4)


@pytest.mark.parametrize("is_true", [False, True])
def test_a_noisy_result_that_looks_too_good_is_run_again_until_it_is_settled(is_true):
    study, needle = spoilt(0, noisy=True), (0, 0, 4, 3, 0)
    study.add(needle, 12.0)
    assert study.recommend().point != needle
    first, second = study.ask(2)
    assert first.point == needle != second.point
    assert study.ask()[0].point != needle, "It is still being run."

    def simulate(point):
        return 12.0 if is_true and point == needle else bowl(point)

    for row in range(-3, 0):
        study.tell(row, simulate(study.points[row]))
    assert (study.run(simulate, 5).recommend().point == needle) == is_true


def test_a_result_that_was_pending_is_reviewed_when_it_comes():
    study = spoilt(0, noisy=False, count=64)
    study.outcomes[10] = Outcome.PENDING
    study.run(bowl, 2).tell(10, bowl(study.points[10]) - RANGE)
    assert outliers_of(study) == [10]


def test_bad_results_that_keep_coming_from_one_place_are_not_chased():
    def step(point):
        return bowl(point) - RANGE * (point[0] < 2 and point[2] > 1)

    study = Study(ordinals(5)).run(step, 60)
    assert sum(step(point) < bowl(point) for point in study.points[12:]) < 16
    assert max(study.values) == -1


@pytest.mark.parametrize("first", [Axis(5, ordered=True), Axis(5, ordered=False)])
def test_a_fluke_from_a_noisy_region_is_not_best(first):
    study, rng = Study((first, *ordinals(4)), noisy=True), np.random.default_rng(0)
    for point in random_points(study.problem, 100):
        study.add(point, bowl(point) + rng.normal(scale=15 if point[0] == 4 else 0.1))
    assert study.best[0] == 4
    best = study.recommend()
    assert bowl(best.point) == max(map(bowl, study.points))
    assert abs(best.predictions[0].mean - bowl(best.point)) < 0.5
    study.ask()
    assert study.state["metric 0"]["region"]["axes"] == [0]


def test_even_noise_has_no_noisy_region():
    study, rng = Study(ordinals(5), noisy=True), np.random.default_rng(0)
    study.add_random(100, lambda point: bowl(point) + rng.normal(scale=2)).ask()
    assert study.state["metric 0"]["region"] is None


@pytest.mark.parametrize("share", RANK_SHARES)
def test_a_blend_with_ranks_keeps_the_order_and_maps_back(share):
    values = np.sort(np.random.default_rng(0).lognormal(0, 2, 40))
    warp, beyond = Warp(values, USUAL, share), np.array([-5.0, 2 * values[-1]])
    assert (np.diff(warp.targets) > 0).all()
    assert scipy.stats.skew(warp.targets) < scipy.stats.skew(Warp(values).targets)
    for own in (values, beyond):
        back = warp.in_units(*warp.plain_moments(warp.targets_of(own), 0 * own))
        assert back[0] == pytest.approx(own, rel=1e-6)
    assert warp.distance(0.01) == pytest.approx(warp.target(values[-1] + 0.01) - warp.targets[-1])


@pytest.mark.parametrize(("scale", "is_ranked"), [(float, False), (np.exp, True)])
def test_ranks_are_taken_only_where_they_predict_better(scale, is_ranked):
    study = Study(ordinals(5)).add_random(60, lambda point: scale(bowl(point) / 2))
    assert (models_of(study).objectives[0].transform.warp.rank_share > 0.5) == is_ranked


def test_hyperparameters_that_were_stored_under_other_priors_are_not_used():
    study = Study(ordinals(5)).run(bowl, 17)
    state = {name: value for name, value in study.state.items() if name != "version"}
    old, cold = (replace(study.request(), state=each) for each in (state, None))
    assert study.optimizer.suggest(old).state == study.optimizer.suggest(cold).state


def test_the_improvement_that_a_probe_expects_is_that_of_students_t():
    gains = [-40.0, -1.0, 0.0, 3.0]
    found = log_heavy_tailed_improvement(torch.tensor(gains), torch.tensor(2.0)).exp()
    expected = [scipy.stats.t(2, gain, 2).expect(lb=0) for gain in gains]
    assert found.tolist() == pytest.approx(expected, rel=1e-4)


def test_a_stalled_search_tries_a_value_that_is_good_at_the_best_result_alone():
    """Only the first two parameters matter, and the model has seen a 4 do badly elsewhere."""

    def deceptive(point):
        hidden = 20 * (point[:2] == (1, 4))
        return 0.01 * sum(point[2:]) - 3 * abs(point[0] - 1) - 2 * point[1] + hidden

    found = []
    for seed in range(4):
        study = Study(ordinals(8), seed=seed).run(deceptive, 45)
        found.append(study.best[:2] == (1, 4))
    assert all(found)


def test_an_exact_outlier_is_predicted_as_it_was_told_and_with_doubt():
    study = spoilt(-1, noisy=False)
    (prediction,) = study.optimizer.predict(study.request(), study.points[4]).predictions
    assert prediction.mean == study.values[4]
    assert prediction.sd == pytest.approx((bowl(study.points[4]) - study.values[4]) / 2, rel=0.2)


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.INFEASIBLE, Outcome.ABANDONED])
def test_a_repeat_that_gives_no_result_is_the_last(outcome):
    study, needle = spoilt(0, noisy=True), (0, 0, 4, 3, 0)
    study.add(needle, 12.0)
    assert study.ask()[0].point == needle
    study.outcomes[-1] = outcome
    assert study.ask()[0].point != needle


def test_outliers_are_found_among_many_imported_noisy_results():
    assert len(set(outliers_of(spoilt(1, noisy=True, count=300))) & set(range(4, 300, 5))) > 54


def test_a_doubted_result_need_only_beat_those_that_keep_the_bounds():
    study, needle = spoilt(0, noisy=True), (4, 4, 0, 4, 4)
    study.add(needle, -1.0)
    request = study.request()
    values = np.c_[request.history.values, request.history.points[:, 0]]
    history = replace(request.history, values=values, errors=None)
    request = replace(request, history=history, bounds=(OutcomeConstraint(1, at_least=3.5),))
    assert study.optimizer.suggest(request).suggestions[0].point == needle
