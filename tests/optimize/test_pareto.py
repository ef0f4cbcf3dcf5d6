import numpy as np
import pytest
import torch

from benchmarks.cases.fronts import hypervolume
from benchmarks.methods.local_study import local_study
from benchmarks.sections import fronts
from nextbest.optimize.acquisition import hypervolume as acquisition
from nextbest.optimize.acquisition.hypervolume import GIRTH, Boxes
from nextbest.optimize.contract import Outcome, OutcomeConstraint
from nextbest.optimize.front import undominated
from tests.optimize.ruled import RuledStudy, integer, keeps, problem_of, real, total
from tests.optimize.study import CPU, random_points, restarted_on_a_gpu


def two_bowls(x):
    """The front is where the first number is anything and the others are 2."""
    rest = np.square(x[1:] - 2).sum()
    return -rest - x[0] ** 2 / 8, -rest - (8 - x[0]) ** 2 / 8


def study_of(objectives=2, columns=None, bounds=(), **fields):
    parameters = [integer(0, 8), *[integer(0, 4)] * 3]
    return RuledStudy(problem_of(parameters, objectives=objectives, **fields), columns, bounds)


def with_results(study, count, function=two_bowls):
    for point in random_points(study.problem, count):
        study.add(point, function(point))
    return study


def on_a_sphere(count, columns):
    points = abs(np.random.default_rng(0).normal(size=(count, columns)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def gain_with_girth(front, result, reference):
    """Where it rises above the front's points in an objective, it rises by its girth more."""
    front = np.where(front < result, front, result + GIRTH)
    top = np.maximum(result, reference) + GIRTH
    return np.prod(top - reference) - hypervolume(front, reference)


def results_on(key, seed, count):
    problem = (fronts.LISTED | fronts.CONTINUOUS)[key](seed)
    case = problem.case
    return problem.front, fronts.results_of(case, local_study(case, seed), count)


@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_the_front_is_what_no_row_beats_and_the_first_of_equal_rows(columns):
    values = np.random.default_rng(0).integers(6, size=(500, columns)).astype(float)
    values[:, -1] -= values[:, :-1].sum(axis=1)
    as_good, equal = (values >= values[:, None]).all(2), (values == values[:, None]).all(2)
    beaten = (as_good & ~equal).any(1) | np.tril(equal, -1).any(1)
    front = undominated(values)
    assert sorted(front) == np.flatnonzero(~beaten).tolist()
    assert (np.diff(values[front, 0]) <= 0).all()


@pytest.mark.parametrize("columns", [2, 3, 4])
def test_a_certain_result_is_worth_the_volume_that_it_adds_with_its_girth(columns):
    front, reference = on_a_sphere(9, columns), np.full(columns, -0.1)
    boxes = Boxes(reference, front[:6], np.zeros(columns), CPU)
    boxes.add(front[6:])
    results = 1.2 * on_a_sphere(14, columns)[9:]
    gains = [gain_with_girth(front, y, reference) for y in results]
    scores = boxes.log_gain(torch.tensor(results), torch.full(results.shape, 1e-9).double())
    assert scores.exp().tolist() == pytest.approx(gains, rel=1e-6)


def test_an_uncertain_result_is_worth_its_mean_gain():
    front, reference, mean, sd = on_a_sphere(4, 2), np.zeros(2), [0.6, 0.7], [0.3, 0.1]
    draws = np.random.default_rng(0).normal(mean, sd, size=(3000, 2))
    gains = [gain_with_girth(front, y, reference) for y in draws]
    boxes = Boxes(reference, front, np.zeros(2), CPU)
    score = boxes.log_gain(torch.tensor([mean]).double(), torch.tensor([sd]).double())
    assert score.exp().item() == pytest.approx(np.mean(gains), rel=0.06)


def test_a_result_beyond_the_reference_counts_unless_it_only_ties():
    boxes = Boxes(np.zeros(2), np.array([[1.0, 1]]), np.full(2, 0.01), CPU)
    means = torch.tensor([[1.5, -9], [1, -9], [0.9, -9]]).double()
    beyond, tied, beaten = boxes.log_gain(means, torch.full_like(means, 1e-3)).exp().tolist()
    assert beyond == pytest.approx((0.5 + GIRTH) * GIRTH)
    assert beaten < tied < GIRTH**2 / 10


def test_a_hopeless_result_still_shows_the_shortest_way_past_the_front():
    front = on_a_sphere(5, 3)
    boxes = Boxes(np.zeros(3), front, np.zeros(3), CPU)
    mean = torch.full((1, 3), -50.0, dtype=torch.float64, requires_grad=True)
    (slope,) = torch.autograd.grad(boxes.log_gain(mean, torch.full_like(mean, 1e-2)), mean)
    assert slope.isfinite().all()
    assert slope[0].sign().tolist() == np.eye(3)[front.max(axis=0).argmin()].tolist()


def test_a_long_front_of_four_objectives_has_few_boxes():
    assert len(Boxes(np.zeros(4), on_a_sphere(2000, 4), np.zeros(4), CPU)) < 1000


def test_the_search_finds_the_whole_front():
    study = study_of().run(two_bowls, rounds=1, batch=12).run(two_bowls, rounds=3, batch=6)
    best = study.recommend()
    assert [each.point for each in best] == [(level, 2, 2, 2) for level in range(9)]
    assert [study.points[each.row] for each in best] == [each.point for each in best]


@pytest.mark.parametrize(
    ("key", "seed"), [("front-broken", 1002), ("front-patches", 1000), ("front-patches", 1002)]
)
def test_pieces_of_a_front_far_beyond_its_known_ends_are_found_early(key, seed):
    assert fronts.evaluations_to_find(*results_on(key, seed, 60)) <= 60


def test_a_continuous_front_is_followed_to_both_of_its_ends():
    assert max(fronts.gaps_to_ends(*results_on("ends-zdt1", 1001, 40))) < 0.08


def test_pending_trials_spread_asks_along_the_front():
    study = with_results(study_of(), 40)
    firsts = [study.ask().suggestions[0].point[0] for _ in range(3)]
    assert min(np.diff(sorted(firsts))) >= 2


def test_a_bound_keeps_the_search_and_the_front_on_its_side():
    study = study_of(columns=3, bounds=[OutcomeConstraint(2, at_most=3.5)])
    with_results(study, 30, lambda x: (*two_bowls(x), x[0]))
    study.run(lambda x: (*two_bowls(x), x[0]), rounds=2, batch=2)
    assert max(point[0] for point in study.points[30:]) <= 3
    assert {each.point[0] for each in study.recommend()} == {0, 1, 2, 3}


def test_under_noise_a_lucky_result_is_not_on_the_front():
    rng, study = np.random.default_rng(0), study_of(noisy=True)
    with_results(study, 60, lambda x: two_bowls(x) + rng.normal(size=2) / 2)
    for luck in 9, -3, -3, -3:
        study.add((4, 0, 0, 2), np.add(two_bowls(np.array([4, 0, 0, 2])), luck))
    assert 60 in undominated(study.values)
    best = study.recommend()
    assert len(best) > 1
    assert 60 not in [each.row for each in best]
    assert {len(each.predictions) for each in best} == {2}


@pytest.mark.parametrize("algorithm", ["bo", "naive-bo"])
def test_continuous_parameters_under_a_rule_have_a_front_too(algorithm):
    options = {"name": algorithm, "initial_trials": 6}
    problem = problem_of([real(0, 1)] * 3, [total(3, at_most=1)], options=options, objectives=3)
    study = RuledStudy(problem).run(lambda x: x, rounds=3, batch=3)
    assert all(keeps(problem, point) for point in study.points)
    assert study.values[6:].sum(axis=1).min() > 0.9


@pytest.mark.parametrize(
    "bounds",
    [[OutcomeConstraint(0, at_least=-9)], [OutcomeConstraint(1, at_least=1)]],
    ids=["kept", "broken"],
)
def test_a_busy_study_answers_alike_after_a_restart_and_on_any_device(bounds, monkeypatch):
    monkeypatch.setitem(acquisition.MAX_FRONT, 4, 4)
    study = with_results(study_of(4, bounds=bounds), 16, lambda x: (*two_bowls(x), x[1], 1))
    study.outcomes[:3] = Outcome.FAILED, Outcome.PENDING, Outcome.EXCLUDED
    study.ask()
    kept = study.optimizer.suggest(study.request(6))
    with restarted_on_a_gpu(study):
        answer = study.ask(6)
    assert answer.fallback_cause is None
    assert [each.point for each in kept.suggestions] == study.points[-6:]
