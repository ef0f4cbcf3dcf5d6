import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from nextbest.optimize.acquisition.knowledge import log_knowledge_gradient
from nextbest.optimize.constraints import Numbers
from nextbest.optimize.contract import Axis, Outcome, OutcomeConstraint, Tasks
from nextbest.optimize.models.multitask import Blends
from nextbest.optimize.space.grid import Moves
from tests.optimize.ruled import RuledStudy, integer, keeps, problem_of, real, total
from tests.optimize.study import models_of, random_points, restarted_on_a_gpu

PEAKS = np.array([[1, 3, 2], [2, 3, 1], [4, 3, 2]])
GRID = [integer(0, 4)] * 3


def study_of(goal, weights=(1, 1, 1), parameters=GRID, features=None, columns=None, **fields):
    count = len(weights)
    task = Axis(count, ordered=False), Numbers(tuple(range(count)), tuple(range(count)))
    tasks = Tasks(goal, tuple(np.divide(weights, sum(weights))), features)
    options = {"acquisition": "revi" if goal == "per_task" else "kg"} | fields.pop("options", {})
    bounds = fields.pop("bounds", ())
    problem = problem_of([*parameters, task], tasks=tasks, options=options, **fields)
    return RuledStudy(problem, columns, bounds)


def bowls(point):
    return -float(np.square(point[:-1] - PEAKS[int(point[-1])]).sum())


def told(study, count, function=bowls, tasks=None):
    """With results at random points, of some tasks or all."""
    tasks = tasks or range(study.problem.axes[-1].size)
    for number, point in enumerate(random_points(study.problem, count)):
        point[-1] = tasks[number % len(tasks)]
        study.add(point, function(point))
    return study


def settings(study):
    return [list(each.point[:-1]) for each in study.recommend()]


def knowledge_gradient(a, b):
    return log_knowledge_gradient(*torch.tensor(np.array([a, b]), dtype=torch.float64)).exp()


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ((0, 0), (0, 1), 0.3989423),
        ((1, 0), (0, 1), 0.0833155),
        ((0, 0.5, 0.2, -1), (-1, 0, 0.7, 0.7), 0.3523170),
        ((0, 1, 2), (3, 3, 3), 0),
        ((0, 0, 0, 0, 0), (1, -1, 0, 1, -1), 2 * 0.3989423),
    ],
)
def test_the_knowledge_gradient_has_its_known_values(a, b, expected):
    assert knowledge_gradient(a, b) == pytest.approx(expected, abs=1e-7)


def test_the_knowledge_gradient_of_many_lines_is_their_integral():
    a, b = np.random.default_rng(0).standard_normal((2, 6, 20))
    z = np.linspace(-9, 9, 9001)
    envelopes = (a[..., None] + b[..., None] * z).max(1) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    expected = np.trapezoid(envelopes, z) - a.max(1)
    assert knowledge_gradient(a, b).numpy() == pytest.approx(expected, abs=1e-6)


@torch.no_grad()
def test_the_lines_of_a_blend_are_those_of_the_joint_posterior():
    study = told(study_of("average", features=np.array([[0.0], [1], [5]])), 12)
    process, shares = models_of(study).objectives[0].model, torch.tensor([[0.2, 0.3, 0.5]]).double()
    blends = Blends(process, shares)
    watched, candidate = [3, 0, 2], [0, 4, 1, 2]
    before_pending = blends.watch(torch.tensor([[watched]]))
    process.add_pending(torch.tensor([[1, 1, 1, 0], [3, 1, 2, 1]]))
    points = [[*setting, task] for setting in (watched, candidate[:-1]) for task in range(3)]
    joint = process.posterior(torch.tensor(points))
    moved = joint.mvn.covariance_matrix[-1] / (joint.variance[-1] + process.noise).sqrt()

    a, b = blends.lines(torch.tensor([candidate]), blends.updated(before_pending))
    assert torch.allclose(a[0, 0], joint.mean.view(2, 3) @ shares[0])
    assert torch.allclose(b[0, 0], moved.view(2, 3) @ shares[0], atol=1e-6)


@torch.no_grad()
def test_the_lead_of_a_setting_is_that_of_the_joint_posterior():
    study = told(study_of("average"), 12)
    process, shares = models_of(study).objectives[0].model, torch.tensor([[0.2, 0.3, 0.5]]).double()
    process.add_pending(torch.tensor([[1, 1, 1, 0]]))
    blends, watched, candidate = Blends(process, shares), [3, 0, 2], [0, 4, 1, 2]
    points = [[*setting, task] for setting in (watched, candidate[:-1]) for task in range(3)]
    joint, lead = process.posterior(torch.tensor(points)).mvn, torch.cat([-shares[0], shares[0]])
    covariances = joint.covariance_matrix @ lead
    settled = covariances[-1] ** 2 / (joint.variance[-1] + process.noise)

    found = blends.leads(torch.tensor([candidate]), blends.watch(torch.tensor([[watched]])))
    expected = torch.stack([joint.mean @ lead, covariances @ lead, settled])
    assert torch.allclose(torch.cat(found), expected, atol=1e-6)


@torch.no_grad()
def test_rivals_that_are_given_as_moves_are_watched_as_their_settings_would_be():
    process = models_of(told(study_of("per_task"), 12)).objectives[0].model
    process.add_pending(torch.tensor([[1, 1, 1, 0]]))
    blends, leaders = Blends(process, torch.eye(3).double()), torch.tensor(PEAKS)[:, None]
    moves = Moves(leaders[:, 0], torch.tensor([0, 2]), torch.tensor([[0, 4], [3, 0], [1, 1]]))
    every, variances = blends.contest(leaders, moves)

    kept = every.keeping(torch.tensor([[0, 2], [1, 1], [2, 0]]))
    expected = blends.watch(kept.settings)
    assert kept.settings[2].tolist() == [[4, 3, 1], [4, 3, 2]]
    assert torch.allclose(kept.means, expected.means)
    assert torch.allclose(kept.whitened, expected.whitened)
    covariances = process.joint(torch.tensor([[[2, 3, 1, 1], [2, 3, 0, 1]]]))[1][0]
    assert variances[1, 2].item() == pytest.approx(2 * covariances.trace() - covariances.sum())


@pytest.mark.parametrize("batch", [1, 4])
def test_the_average_of_many_tasks_does_not_just_take_its_peak_from_task_to_task(batch):
    study = study_of("average", (1,) * 30, options={"acquisition": "ei"})
    told(study, 60, lambda x: -np.square(x[:-1] - PEAKS[0]).sum())
    study.run(lambda x: -np.square(x[:-1] - PEAKS[0]).sum(), 12 // batch, batch)
    assert [point[:-1] for point in study.points[60:]].count(tuple(PEAKS[0])) <= 8


@pytest.mark.parametrize("name", ["gbo", "lsbo"])
def test_each_task_gets_its_own_optimum(name):
    study = study_of("per_task", options={"name": name}).run(bowls, 5, batch=6)
    assert settings(study) == PEAKS.tolist()
    assert [each.point[-1] for each in study.recommend()] == [0, 1, 2]


@pytest.mark.parametrize("acquisition", ["kg", "ei"])
def test_the_average_follows_the_weights(acquisition):
    study = study_of("average", (1, 0, 2), options={"acquisition": acquisition}, seed=2)
    (best,) = study.run(bowls, 4, batch=6).recommend()
    assert (best.point[:-1], best.any_task, best.row) == ((3, 3, 2), True, None)
    assert best.predictions[0].mean == pytest.approx(-2, abs=0.2)


def test_continuous_parameters_are_searched_by_gradients():
    options = {"name": "bo", "kernel": "matern"}
    study = study_of("per_task", (1, 1), [real(0, 1)] * 2, options=options)
    study.run(lambda x: -np.square(x[:2] - [0.3 + 0.3 * x[2], 0.6]).sum(), 3, batch=8)
    assert np.array(settings(study)) / 2**40 == pytest.approx(
        np.array([[0.3, 0.6], [0.6, 0.6]]), abs=0.03
    )


def test_tasks_may_differ_greatly_in_level_and_spread():
    levels, units = (1e9, -5, 0), (1e3, 1, 1e-6)
    study = told(study_of("per_task"), 60, lambda x: levels[x[-1]] + units[x[-1]] * bowls(x))
    assert settings(study) == PEAKS.tolist()
    for best, level, unit in zip(study.recommend(), levels, units, strict=True):
        assert best.predictions[0].mean == pytest.approx(level, abs=unit)


def test_a_task_without_results_takes_after_those_with_features_like_its_own():
    features = np.array([[0.0], [0.1], [0.9], [1], [0.05], [0.95]])
    study = study_of("per_task", (1,) * 6, features=features)
    told(study, 60, lambda x: -np.square(x[:-1] - (1 if x[-1] < 2 else 3)).sum(), range(4))
    assert settings(study)[4:] == [[1, 1, 1], [3, 3, 3]]
    assert [each.row for each in study.recommend()[4:]] == [None, None]


@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_a_pinned_task_gets_the_batch_even_without_results_or_weight(goal):
    answer = told(study_of(goal, (1, 1, 0)), 14, tasks=[0, 1]).ask(6, task=2)
    assert {(each.point[-1], each.origin) for each in answer.suggestions} == {(2, "model")}
    assert len({each.point for each in answer.suggestions}) == 6


def test_a_result_that_no_model_would_predict_is_the_best():
    study = told(study_of("per_task"), 30)
    study.add((0, 0, 4, 1), 3.0)
    best = study.recommend()[1]
    assert (best.point, best.row, best.predictions[0].mean) == ((0, 0, 4, 1), 30, 3.0)
    study.outcomes[30] = Outcome.EXCLUDED
    assert study.recommend()[1].point != (0, 0, 4, 1)


def test_a_setting_that_failed_is_not_recommended():
    study = told(study_of("per_task"), 40)
    assert study.recommend()[0].point == (1, 3, 2, 0)
    study.add((1, 3, 2, 0), np.nan, Outcome.INFEASIBLE)
    assert study.recommend()[0].point != (1, 3, 2, 0)


def test_suggestions_and_predicted_bests_keep_the_rules():
    study = study_of("per_task", linear=[total(3, at_most=4)]).run(bowls, 4, batch=4)
    bests = [each.point for each in study.recommend()]
    assert len(bests) == 3
    assert all(keeps(study.problem, point) for point in study.points + bests)


def test_an_average_keeps_a_bound_on_every_task():
    study = study_of("average", columns=2, bounds=[OutcomeConstraint(1, at_most=3.5)])
    study.run(lambda x: (bowls(x), x[1] + x[-1]), 4, batch=8)
    assert settings(study) == [[2, 1, 2]]


def test_noise_is_averaged_out():
    rng = np.random.default_rng(1)
    study = told(study_of("average", (2, 3, 1), noisy=True), 90, lambda x: bowls(x) + rng.normal())
    assert settings(study) == [[2, 3, 2]]
    assert study.ask(3).fallback_cause is None


@pytest.mark.parametrize("count", [1, 100])
def test_one_task_and_a_hundred_both_work(count):
    study = study_of("per_task", (1,) * count, options={"refine": False})
    told(study, 40, lambda x: bowls(np.append(x[:-1], 0)))
    assert [each.origin for each in study.ask(2).suggestions] == ["model"] * 2
    assert settings(study) == [[1, 3, 2]] * count


def test_equal_results_and_extreme_ones_are_modelled():
    for function in (lambda x: 1.0, lambda x: 1e307 * (bowls(x) / 2 + 1) * (-1) ** x[-1]):
        study = told(study_of("average"), 15, function)
        assert study.ask().suggestions[0].origin == "model"
        assert np.isfinite(study.recommend()[0].predictions[0].mean)


def test_a_restart_changes_nothing_even_on_a_gpu():
    study = told(study_of("per_task", (1, 1), features=np.eye(2)), 13).run(bowls, 1)
    study.outcomes[:2] = Outcome.FAILED, Outcome.PENDING
    request = study.request(2)
    expected = [each.point for each in study.optimizer.suggest(request).suggestions]
    with restarted_on_a_gpu(study):
        assert [each.point for each in study.optimizer.suggest(request).suggestions] == expected
        assert all(each.predictions for each in study.recommend())


def test_without_a_model_each_task_with_results_has_its_best_result():
    study = study_of("per_task", options={"name": "random"})
    for point, value in [((0, 0, 0, 2), 1), ((1, 0, 0, 0), 100), ((2, 0, 0, 2), 2)]:
        study.add(point, value)
    assert [each.row for each in study.recommend()] == [1, 2]


def test_without_a_model_the_average_is_not_won_by_the_easiest_task():
    study = study_of("average", (3, 1), options={"name": "random"})
    values = {0: (1, 104), 1: (3, 100), 2: (0, 102)}
    for level, task in itertools.product(values, range(2)):
        study.add((level, 0, 0, task), values[level][task])
    study.add((3, 0, 0, 1), 105)
    (best,) = study.recommend()
    assert (best.point[0], best.any_task, best.predictions[0].mean) == (1, True, 27.25)


def test_each_task_finds_its_permutation():
    study = study_of("per_task", (1, 1), [(Axis(5, False), integer(0, 4)[1])] * 5)
    study = RuledStudy(replace(study.problem, permutations=(range(5),)))
    study.run(lambda x: float(np.sum(x[:5] == np.arange(5))) + x[-1], 4, batch=6)
    assert settings(study) == [[0, 1, 2, 3, 4]] * 2
