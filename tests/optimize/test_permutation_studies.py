from itertools import permutations

import numpy as np
import pytest
import torch

from nextbest.optimize.constraints import Linear, Numbers, ParameterConstraints
from nextbest.optimize.contract import CONTINUOUS_LEVELS, Axis, Outcome, Tasks
from nextbest.problems.orderings import hamming_cone, tour
from tests.optimize.arranged import ArrangedStudy, is_valid
from tests.optimize.study import bowl, restarted_on_a_gpu

LEVELS = Axis(5, ordered=True)
MIXED = (LEVELS, 7, 1, Axis(3, ordered=False), 2)
METHODS = [
    {},
    {"acquisition": "thompson", "refine": False},
    {"name": "lsbo", "kernel": "matern", "diameter": 1},
    {"name": "naive-bo"},
    {"name": "rbfn"},
    {"name": "rbfn", "distance": "swap", "noisy": True},
    {"noisy": True},
]


def busy(*parameters, **options):
    study = ArrangedStudy(*parameters, **options).add_random(10)
    study.outcomes[:3] = Outcome.FAILED, Outcome.PENDING, Outcome.EXCLUDED
    return study


def score(ordering):
    return lambda point: -ordering.cost(np.array(point))


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_a_restart_changes_no_batch_even_on_a_gpu(options):
    study = busy(*MIXED, **options).run(bowl, 1)
    kept = study.optimizer.suggest(study.request(6)).suggestions
    with restarted_on_a_gpu(study):
        asked = study.ask(6)
        assert study.recommend().row is not None
    assert [each.point for each in asked] == [each.point for each in kept]
    assert all(each.origin == "model" and each.predictions for each in asked)


@pytest.mark.parametrize("name", ["gbo", "lsbo", "rbfn", "random"])
@pytest.mark.parametrize("parameters", [(3, Axis(2, False)), (1, Axis(12, True))], ids=str)
def test_a_small_space_is_used_up_and_then_exhausted(name, parameters):
    study = ArrangedStudy(*parameters, name=name).run(bowl, 7)
    study.ask(5)
    answer = study.optimizer.suggest(study.request())
    assert (answer.suggestions, answer.shortfall) == ([], "exhausted")


@pytest.mark.parametrize("design", ["lhs", "sobol", "random"])
def test_a_design_puts_many_items_at_each_position(design):
    points = [each.point for each in ArrangedStudy(10, initial_design=design).ask(64)]
    assert min(len(set(items)) for items in zip(*points, strict=True)) >= 8


def test_axes_after_a_permutation_of_16_still_tell_points_apart():
    study = ArrangedStudy(16, LEVELS, fields={"baseline": (*range(16), 1)})
    study.add((*range(16), 0), 0.0)
    assert study.ask()[0].origin == "baseline"


def test_a_failed_fit_falls_back_on_a_move_of_the_best(monkeypatch):
    study = ArrangedStudy(8).add_random(6)
    monkeypatch.setattr(torch.linalg, "cholesky", None)
    (suggestion,) = study.optimizer.suggest(study.request()).suggestions
    assert suggestion.origin == "fallback"
    assert is_valid(study.problem, suggestion.point)
    assert suggestion.point not in study.points


@pytest.mark.parametrize("name", ["gbo", "lsbo", "rbfn"])
def test_rules_on_the_other_axes_are_kept(name):
    numbers = dict.fromkeys([0, 6], Numbers((0, 4), (0, 4)))
    rules = ParameterConstraints((Linear({0: 1, 6: 1}, 3, 3),), numbers)
    study = ArrangedStudy(LEVELS, 5, LEVELS, name=name, fields={"rules": rules}).run(bowl, 8)
    assert {point[0] + point[6] for point in study.points} == {3}


@pytest.mark.parametrize("parameters", [(1000,), (3,) * 300], ids=["long", "many"])
@pytest.mark.parametrize("options", [{}, {"name": "rbfn", "distance": "swap"}], ids=str)
def test_very_large_spaces_get_suggestions_from_the_model(parameters, options):
    study = ArrangedStudy(*parameters, **options).add_random(6)
    assert study.ask()[0].origin == "model"


def test_the_default_finds_the_shortest_tour_among_thousands():
    cities = tour(1000, 8)
    shortest = min(map(cities.cost, np.array([(0, *rest) for rest in permutations(range(1, 8))])))
    study = ArrangedStudy(8).run(score(cities), 40)
    assert cities.cost(np.array(study.best)) == pytest.approx(shortest)


def test_the_radial_network_beats_random_search_on_a_cone():
    cone = score(hamming_cone(1000, 10))
    guided, blind = (ArrangedStudy(10, name=name).run(cone, 40) for name in ("rbfn", "random"))
    assert max(guided.values) > max(blind.values) + 1


@pytest.mark.parametrize("search", ["gradient", "differential-evolution"])
def test_a_continuous_axis_is_tuned_together_with_a_permutation(search):
    def reward(point):
        misplaced = sum(item != place for place, item in enumerate(point[1:]))
        return -misplaced - 20 * (point[0] / CONTINUOUS_LEVELS - 0.3) ** 2

    real = Axis(CONTINUOUS_LEVELS, ordered=True, continuous=True)
    study = ArrangedStudy(real, 4, name="bo", kernel="matern", search=search).run(reward, 22)
    assert study.best[1:] == (0, 1, 2, 3)
    assert study.best[0] / CONTINUOUS_LEVELS == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(("goal", "acquisition"), [("per_task", "revi"), ("average", "ei")])
def test_tasks_work_beside_a_permutation(goal, acquisition):
    tasks = Tasks(goal, (0.5, 0.5))
    study = ArrangedStudy(
        5, Axis(2, ordered=False), acquisition=acquisition, fields={"tasks": tasks}
    )
    study.add_random(6)
    assert [each.origin for each in study.ask(2)] == ["model"] * 2
    assert is_valid(study.problem, study.recommend().point)
