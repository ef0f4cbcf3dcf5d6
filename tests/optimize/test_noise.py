"""Noisy problems, told standard errors, and the recommendation."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nextbest.optimize.contract import Axis, Outcome, Recommendation
from nextbest.optimize.models import fit
from nextbest.optimize.models.base import Marginals
from nextbest.optimize.models.kernels.graph import GraphKernel
from nextbest.optimize.optimizer import Optimizer
from nextbest.optimize.strategy import acquisition_for
from tests.optimize.study import CPU, Study, bowl, models_of, ordinals

TOP, LUCKY = (1, 2), (3, 3)


def noisy_bowl(sd, seed=0):
    rng = np.random.default_rng(seed)
    return lambda point: bowl(point) + sd * rng.normal()


def with_a_lucky_result(count=100, **options):
    study = Study(ordinals(2), noisy=True, **options).add_random(count, noisy_bowl(0.5))
    study.add(TOP, 0.2)
    study.add(TOP, -0.2)
    study.add(LUCKY, max(study.values) + 0.1)
    return study


@pytest.mark.parametrize("name", ["gbo", "lsbo", "naive-bo", "random"])
@pytest.mark.parametrize("axes", [[Axis(2, False)] * 2, [Axis(1, True)]], ids=["four", "one"])
def test_a_noisy_study_goes_on_beyond_the_size_of_its_space(name, axes):
    study = Study(axes, noisy=True, name=name, initial_trials=6)
    study.ask(6)
    assert len(set(study.points[:4])) == np.prod([axis.size for axis in axes])
    for row, point in enumerate(study.points):
        study.tell(row, bowl(point) + row / 10)
    assert len(study.ask(20)) == 20
    assert study.outcomes[study.recommend().row] == Outcome.COMPLETE


def test_a_noisy_search_returns_to_the_top_instead_of_using_up_the_space():
    study = Study(ordinals(2), noisy=True).run(noisy_bowl(0.5), 24)
    assert study.points.count(TOP) > 1


def test_the_recommendation_is_the_first_result_at_the_top_and_not_the_luckiest():
    study = with_a_lucky_result()
    recommended = study.recommend()
    assert study.best == LUCKY
    assert recommended.row == study.points.index(TOP)
    assert abs(recommended.predictions[0].mean) < 2 * recommended.predictions[0].sd < 1


def test_results_that_the_model_has_no_room_for_can_be_recommended(monkeypatch):
    monkeypatch.setattr(fit, "MAX_MODELLED", 40)
    study = with_a_lucky_result(300)
    assert study.recommend().row == study.points.index(TOP)


def test_only_complete_rows_are_recommended():
    study = Study(ordinals(2), noisy=True)
    study.add(TOP, 9.0, Outcome.EXCLUDED)
    study.add(TOP, np.nan, Outcome.PENDING)
    assert study.recommend() is None
    study.add(LUCKY, 1.0)
    study.add((0, 0), 1.0)
    assert study.recommend().row in (2, 3)


def test_recommending_changes_no_suggestion_and_needs_no_cache():
    curious, plain = (Study(ordinals(4), noisy=True).add_random(31) for _ in range(2))
    for _ in range(4):
        (fresh,) = Optimizer(curious.problem, CPU).recommend(curious.request())
        assert curious.recommend().row == fresh.row
        assert curious.run(bowl, 1).points == plain.run(bowl, 1).points
        assert curious.state == plain.state


def test_without_a_model_the_best_mean_of_replicates_is_recommended(monkeypatch):
    def fail(*args):
        raise torch.linalg.LinAlgError("not positive definite")

    monkeypatch.setattr(torch.linalg, "cholesky", fail)
    study = Study(ordinals(2), noisy=True)
    for point, value in [(LUCKY, 9.0), (TOP, 4.0), (LUCKY, -3.0), (TOP, 3.0)]:
        study.add(point, value)
    assert study.recommend() == Recommendation(study.points[1], row=1)


@pytest.mark.parametrize("unit", [1.0, 1e-200])
def test_a_result_with_a_large_told_error_counts_for_little(unit):
    study = Study(ordinals(3)).add_random(20, lambda point: unit * bowl(point))
    study.add((3, 3, 1), unit * 30)
    study.errors[20] = unit / 100
    assert study.recommend().row == 20
    study.errors[20] = unit * 100
    assert study.recommend().row == np.argmax(study.values[:20])


def test_told_errors_leave_the_factor_growing_by_rows(monkeypatch):
    study, grams, gram = Study(ordinals(5), noisy=True).add_random(128), [], GraphKernel.gram
    study.errors = dict.fromkeys(range(200), 0.5)
    study.run(bowl, 1)
    monkeypatch.setattr(GraphKernel, "gram", lambda *args: grams.append(1) or gram(*args))
    study.run(bowl, 6)
    assert len(grams) <= 2


def test_no_errors_are_the_same_as_unknown_ones():
    study = Study(ordinals(4)).add_random(20)
    request = study.request()
    without = replace(request, history=replace(request.history, errors=None))
    assert Optimizer(study.problem, CPU).suggest(without).suggestions == study.ask()


def test_noise_widens_the_posterior_that_is_scored():
    def score(noisy, sd):
        improvement = acquisition_for(models_of(Study(ordinals(2), noisy=noisy).add_random(3)))
        improvement.best_f = 1.0
        return improvement.of_marginals(Marginals(*torch.tensor([[0], [sd**2], [0]]).double()))

    assert score(True, sd=0.25) == score(False, sd=0.875) > score(False, sd=0.25)


@pytest.mark.parametrize(("sd", "is_told", "factor"), [(0, 0, 1.3), (3, 0, 3.5), (3, 1, 3.5)])
def test_the_widening_follows_the_noise_whether_it_is_fitted_or_told(sd, is_told, factor):
    study = Study(ordinals(2), noisy=True).add_random(60, noisy_bowl(sd))
    study.errors = dict.fromkeys(range(60 * is_told), sd)
    assert acquisition_for(models_of(study)).sd_factor == pytest.approx(factor)


def test_a_noisy_search_now_and_then_tries_the_highest_mean():
    study = Study(ordinals(8), noisy=True).add_random(60, noisy_bowl(4))
    means = []
    for _ in range(5):
        means.append(study.ask()[0].predictions[0].mean)
    *bold, greedy = sorted(means)
    assert greedy > max(bold) + 0.5
