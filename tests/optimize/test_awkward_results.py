"""Results on any scale, constant ones, penalties, replicates and failures."""

import sys

import numpy as np
import pytest

from nextbest.optimize.contract import Outcome
from nextbest.optimize.models.warp import Warp, brink_of
from tests.optimize.study import Study, bowl, ordinals

TOP = (1, 2, 3, 1, 2)


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 1e12), (0, 1e-12), (1e9, 1e-3), (1e308, 1e306), (0, 1e-310)]
)
def test_scale_and_offset_change_nothing_but_the_units_of_predictions(offset, scale):
    plain = Study(ordinals(5)).add_random(20).ask()[0]
    study = Study(ordinals(5)).add_random(20, lambda point: offset + scale * bowl(point))
    scaled = study.ask()[0]
    assert scaled.point == plain.point
    assert (scaled.predictions[0].mean - offset) / scale == pytest.approx(
        plain.predictions[0].mean, abs=0.01
    )
    assert scaled.predictions[0].sd / scale == pytest.approx(plain.predictions[0].sd, rel=0.01)


def test_results_at_both_ends_of_the_floats_give_finite_predictions():
    study = Study(ordinals(5)).add_random(20, lambda p: sys.float_info.max * ((p[0] - 2) / 2))
    prediction = study.ask()[0].predictions[0]
    assert 1e308 < prediction.mean < np.inf
    assert 0 <= prediction.sd < np.inf


def test_predictions_come_true():
    for suggestion in Study(ordinals(5)).add_random(120).ask(3):
        prediction = suggestion.predictions[0]
        assert prediction.mean == pytest.approx(bowl(suggestion.point), abs=0.5)
        assert 0 < prediction.sd < 1


def test_xi_is_a_margin_in_the_units_of_the_results():
    def choice(scale, xi):
        study = Study(ordinals(5), acquisition="pi", xi=xi)
        return study.add_random(20, lambda point: scale * bowl(point)).ask()[0].point

    assert choice(1, xi=20) == choice(1000, xi=20_000) != choice(1000, xi=20)


def test_a_margin_far_out_of_reach_leaves_the_model_in_charge():
    study = Study(ordinals(1, size=200), kernel="rbf", xi=1e6).add_random(30, lambda p: p[0] / 1e9)
    assert study.ask()[0].origin == "model"


@pytest.mark.parametrize("constant", [1.0, 0.0, -1e30])
def test_constant_results_still_give_new_points(constant):
    study = Study(ordinals(4), initial_trials=3).run(lambda point: constant, 8)
    assert study.ask()[0].predictions[0].mean == pytest.approx(constant)


def test_replicates_that_disagree_are_averaged():
    study = Study(ordinals(1, size=50), initial_trials=0)
    for level in range(0, 50, 7):
        for error in (-0.3, 0.3):
            study.add([level], -(((level - 24) / 10) ** 2) + error)
    suggestion = study.ask()[0]
    assert abs(suggestion.point[0] - 24) <= 3
    assert suggestion.predictions[0].mean == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize(
    ("values", "penalties"),
    [
        ([1, 2, 3, -1e30], 1),
        ([1, 2, *[-1e30] * 9], 9),
        ([1, 2, 3, 4, *(-1e9 * np.arange(1, 4))], 3),
        ([1, 2, 3, 4, -1e9, -1e30], 2),
        ([1, 2, 3, -50], 0),
        ([1, 1 - 1e-12, 0.5, 0.4, 0.1], 0),
        ([*np.linspace(0.87, 0.88, 9), 0], 1),
        ([*np.linspace(-9, -5, 12), *np.linspace(0, 0.01, 20)], 0),
        ([0, 1, 1, 0], 0),
        ([-15, -3, 1, 2, -1, 4, -12, 3, 0, 5, 8, 7.99999, 7.99998, 7.999973, 6.4], 0),
        (-np.logspace(-12, 3, 40), 0),
    ],
)
def test_a_cliff_is_a_step_that_dwarfs_the_results_above_it(values, penalties):
    found = np.array(values) < brink_of(np.array(values, dtype=float))
    assert found.tolist() == [False] * (len(values) - penalties) + [True] * penalties


@pytest.mark.parametrize("worst", [-900, -1e30, -1e90])
def test_targets_keep_the_order_of_results_and_map_back_to_them(worst):
    values = np.array([worst, -40, 0, 1, 2, 3, 4, 5])
    transform = Warp(values)
    assert (np.diff(transform.targets) > 0.02).all()
    back = transform.in_units(*transform.plain_moments(transform.targets, np.zeros(8)))
    assert back[0] == pytest.approx(values, rel=1e-9, abs=1e-9)


def test_the_top_is_found_though_most_results_lie_far_under_it_and_differ():
    study = Study(ordinals(5)).run(lambda p: bowl(p) if p[0] in (1, 2) else -1e9 * sum(p, 1), 45)
    assert study.best == TOP


def test_one_huge_penalty_does_not_flatten_the_model():
    study = Study(ordinals(5))
    study.add((4, 4, 0, 4, 4), -1e30)
    assert study.run(bowl, 36).best == TOP


@pytest.mark.parametrize("bad", [None, -1e30], ids=["failure", "penalty"])
def test_the_search_leaves_a_bad_region_that_the_slope_leads_into(bad):
    def value(point):
        return bad if point[0] == 4 else 3 * point[0] + bowl(point[1:])

    study = Study(ordinals(6)).run(value, 42)
    assert study.best == (3, *TOP)
    assert sum(point[0] == 4 for point in study.points[12:]) <= 3


def test_failures_at_random_do_not_mislead_the_search():
    rng = np.random.default_rng(0)
    study = Study(ordinals(5)).run(lambda p: None if rng.random() < 0.25 else bowl(p), 40)
    assert TOP in study.points


def test_when_every_trial_has_failed_the_search_moves_away():
    study = Study(ordinals(3, size=100), initial_trials=4)
    for point in np.random.default_rng(0).integers(50, size=(20, 3)):
        study.add(point, np.nan, Outcome.FAILED)
    assert all(max(suggestion.point) > 70 for suggestion in study.ask(6))
