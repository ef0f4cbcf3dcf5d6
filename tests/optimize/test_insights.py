"""The insights into functions whose true effects are known."""

import itertools
from dataclasses import astuple, replace

import numpy as np
import pytest

from nextbest.optimize.constraints import Numbers
from nextbest.optimize.contract import Axis, Outcome, OutcomeConstraint, Parts, Source, Tasks
from nextbest.optimize.diagnostics import stopping
from nextbest.optimize.optimizer import Optimizer
from tests.optimize.parted import Ring
from tests.optimize.ruled import RuledStudy, integer, numbers_at, problem_of, real
from tests.optimize.study import CPU, edges, restarted_on_a_gpu

STEPS = np.arange(-2.0, 3.0)
GRID = [integer(-2, 2)] * 5
# Of `known`: the variances 18, 2.8 and 0, and 4 from the pair, which its two axes share.
IMPORTANCES = np.array([18, 2.8, 2, 2, 0]) / 24.8


def known(x):
    return 100 + 3 * x[0] - x[1] ** 2 + x[2] * x[3]


def labels(count):
    return Axis(count, ordered=False), Numbers(tuple(range(count)), tuple(range(count)))


def sampled(problem, function, count, columns=None, bounds=()):
    study, rng = RuledStudy(problem, columns, bounds), np.random.default_rng(0)
    for point in rng.integers(
        [axis.size for axis in problem.axes], size=(count, len(problem.axes))
    ):
        for axes in problem.permutations:
            point[axes] = rng.permutation(len(axes))
        study.add(point, function(np.array(numbers_at(problem, point), float)))
    return study


def explain(study, column=0):
    return study.optimizer.explain(study.request(), column)


def importances(findings):
    return [effect.importance for effect in sorted(findings.effects, key=lambda e: e.axis)]


def curve(findings, axis):
    effect = next(effect for effect in findings.effects if effect.axis == axis)
    return np.array([(each.mean, each.sd) for each in effect.curve]).T


@pytest.fixture(scope="module")
def plain():
    graph = edges((3, 2, 0.2), (2, 3, 0.1), (0, 4, -5.0), threshold=0.15)
    study = sampled(replace(problem_of(GRID), edges=graph), known, 60)
    return study, explain(study)


def test_importances_are_the_true_shares_with_the_largest_first(plain):
    _, found = plain
    assert importances(found) == pytest.approx(IMPORTANCES, abs=0.02)
    assert [effect.axis for effect in found.effects[:2]] == [0, 1]
    assert found.quality.trust != "low"


def test_the_share_that_is_known_is_near_the_true_r_squared_at_new_points(plain):
    drawn, figures = sampled(problem_of(GRID), known, 240), []
    fresh, truth = drawn.points[192:], drawn.values[192:, 0]
    for start in range(0, 192, 16):
        study = RuledStudy(problem_of(GRID))
        for row in range(start, start + 16):
            study.add(drawn.points[row], drawn.values[row, 0])
        outlooks = [study.optimizer.predict(study.request(), point) for point in fresh]
        errors = truth - [each.predictions[0].mean for each in outlooks]
        figures.append((explain(study).quality.known, 1 - np.mean(errors**2) / truth.var()))
    estimated, r_squared = np.mean(figures, axis=0)
    assert estimated == pytest.approx(r_squared, abs=0.1)
    assert r_squared < 0.9 < plain[1].quality.known


def test_effect_curves_are_the_true_ones_within_their_uncertainty(plain):
    for axis, truth in enumerate([3 * STEPS, 2 - STEPS**2, 0 * STEPS]):
        means, sds = curve(plain[1], axis)
        assert means == pytest.approx(truth, abs=0.3)
        assert (abs(means - truth) < 3 * sds + 0.15).all()
        assert (sds > 0).all()


def test_an_effect_is_less_sure_with_fewer_results_and_at_untried_levels():
    few = explain(sampled(problem_of(GRID), known, 8))
    study = sampled(problem_of(GRID), known, 40)
    for row, point in enumerate(study.points):
        study.outcomes[row] = Outcome.EXCLUDED if point[1] == 4 else Outcome.COMPLETE
    sds = curve(explain(study), 1)[1]
    assert sds[4] > 2 * sds[2]
    assert curve(few, 1)[1][2] > 2 * sds[2]


def test_the_true_interaction_stands_beside_the_graphs_false_claim(plain):
    _, found = plain
    strongest = found.interactions[0]
    assert (strongest.source, strongest.target, strongest.graph_weight) == (3, 2, 0.2)
    assert strongest.strength == pytest.approx(4 / 24.8, abs=0.02)
    (claim,) = (each for each in found.interactions if each.graph_weight == -5)
    assert claim.strength < 0.005
    assert found.supernodes == [[2, 3]]


def test_leave_one_out_is_what_the_model_says_without_that_result():
    study = sampled(problem_of(GRID, options={"initial_trials": 1}), known, 33)
    study.ask()  # It stores the hyperparameters, which stand for 32 results too.
    check = explain(study).quality.checks[7]
    study.outcomes[7] = Outcome.ABANDONED
    (without,) = study.optimizer.predict(study.request(), study.points[7]).predictions
    assert (check.row, check.result) == (7, study.values[7, 0])
    assert check.prediction.mean == pytest.approx(without.mean, abs=0.1 * without.sd)
    assert check.prediction.sd == pytest.approx(without.sd, rel=0.1)


def leaves(tree):
    if isinstance(tree, list | tuple):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return [tree]


def test_a_fresh_optimiser_and_pending_trials_change_nothing(plain):
    study, found = plain
    busy = sampled(study.problem, known, 60)
    busy.add((0, 1, 2, 3, 4), np.nan, Outcome.PENDING)
    assert leaves(astuple(explain(busy))) == pytest.approx(leaves(astuple(found)), abs=1e-6)


def test_noise_is_not_taken_for_an_effect_and_is_part_of_each_check():
    rng = np.random.default_rng(1)
    found = explain(sampled(problem_of(GRID, noisy=True), lambda x: known(x) + rng.normal(), 90))
    assert importances(found) == pytest.approx(IMPORTANCES, abs=0.04)
    assert found.quality.coverage > 0.88
    assert np.median([check.prediction.sd for check in found.quality.checks]) > 0.9


def test_continuous_parameters_get_curves_and_a_surface():
    problem = problem_of([real(0, 1), integer(7, 7), real(0, 1)], options={"name": "bo"})
    found = explain(sampled(problem, lambda x: np.sin(2 * np.pi * x[0]) + 2 * x[2], 30))
    assert importances(found) == pytest.approx([0.6, 0.4], abs=0.02)
    shares = np.linspace(0, 1, 33)
    assert curve(found, 2)[0] == pytest.approx(2 * shares - 1, abs=0.1)
    means = np.reshape([each.mean for each in found.surface.predictions], (33, 33))
    assert found.surface.axes == [0, 2]
    assert means == pytest.approx(np.sin(2 * np.pi * shares)[:, None] + 2 * shares, abs=0.35)
    wanted = np.unravel_index(np.argmax(found.surface.acquisition), (33, 33))
    assert wanted == pytest.approx((8, 32), abs=1)


def test_curves_and_the_surface_keep_to_the_rules():
    problem = problem_of(GRID[:2], levels={0: (1, 2, 3)}, max_changes=1, baseline=(2, 2))
    found = explain(sampled(problem, sum, 25))
    assert found.surface.levels == [[1, 2, 3], [0, 1, 2, 3, 4]]
    assert curve(found, 0)[0] == pytest.approx([-1, 0, 1], abs=0.1)
    assert not np.reshape(found.surface.acquisition, (3, 5))[[0, 2]][:, [0, 1, 3, 4]].any()


@pytest.mark.parametrize("name", ["gbo", "rbfn", "random"])
def test_a_permutation_has_an_importance_and_no_curve_under_any_algorithm(name):
    parameters = [labels(4)] * 4 + GRID[:2]
    problem = problem_of(parameters, permutations=(range(4),), options={"name": name})
    found = explain(sampled(problem, lambda x: 4 * x[0] + x[4], 50))
    assert importances(found) == pytest.approx([20 / 22, 2 / 22, 0], abs=0.05)
    assert (found.effects[0].axis, found.effects[0].curve, found.surface) == (0, [], None)


def test_tasks_are_averaged_by_their_weights():
    tasks = Tasks("average", (0.75, 0.25))
    problem = problem_of([*GRID[:2], labels(2)], tasks=tasks, options={"acquisition": "kg"})
    study = sampled(problem, lambda x: 50 + 8 * x[0] + x[1] if x[2] else x[1], 30)
    found = explain(study)
    assert curve(found, 0)[0] == pytest.approx(2 * STEPS, abs=0.5)
    assert len(found.effects) == 2
    assert found.quality.checks[3].prediction.mean == pytest.approx(study.values[3, 0], abs=1)
    (overall,) = study.optimizer.predict(study.request(), (4, 3, 0), any_task=True).predictions
    (second,) = study.optimizer.predict(study.request(), (4, 3, 1)).predictions
    assert (overall.mean, second.mean) == pytest.approx((17.5, 67), abs=0.5)
    assert found.surface.predictions[4 * 5 + 3].mean == pytest.approx(overall.mean)


def test_each_objective_and_a_capped_metric_have_effects_of_their_own():
    problem, cap = problem_of(GRID[:3], objectives=2), OutcomeConstraint(2, at_most=10)
    study = sampled(problem, lambda x: (x[0], -2 * x[1], 3 * x[2]), 20, 3, [cap])
    found = [explain(study, column) for column in range(3)]
    for column, slope in enumerate([1, -2, 3]):
        assert curve(found[column], column)[0] == pytest.approx(slope * STEPS, abs=0.2)
        assert found[column].advice == found[0].advice


def test_a_warm_start_knows_the_effects_after_a_few_results():
    before = sampled(problem_of(GRID), known, 50)
    earlier = Source(np.array(before.points), before.values, np.zeros(50, int))
    found = explain(sampled(problem_of(GRID, source=earlier), lambda x: known(x) + 7, 5))
    assert importances(found) == pytest.approx(IMPORTANCES, abs=0.05)
    assert found.quality.r_squared > 0.8


def test_parts_give_the_effects_of_more_axes_than_there_are_results():
    slopes, ring = np.linspace(0, 2, 120), np.arange(120)

    def parts(x):
        return slopes * x + 2 * (ring == 5) * x * np.roll(x, -1, -1)

    graph = edges(*((axis, (axis + 1) % 120, 1.0) for axis in ring))
    study = sampled(replace(problem_of(GRID[:1] * 120), edges=graph), lambda x: parts(x).sum(), 40)
    amounts = parts(np.array(study.points) - 2.0)[..., None]
    told = Parts(np.arange(40), np.arange(amounts.shape[1]), amounts)
    request = replace(study.request(), history=replace(study.request().history, parts=told))
    found = study.optimizer.explain(request)
    variances = 2 * slopes**2 + 8 * np.isin(ring, (5, 6))
    assert importances(found) == pytest.approx(variances / variances.sum(), abs=0.003)
    assert curve(found, 119)[0] == pytest.approx(2 * STEPS, abs=0.2)
    strongest = found.interactions[0]
    assert (strongest.source, strongest.target, strongest.graph_weight) == (5, 6, 1)
    assert strongest.strength == pytest.approx(16 / variances.sum(), rel=0.2)
    assert found.quality.r_squared > 0.95
    assert found.advice.gains[0] > 100


def test_parts_show_the_interactions_of_axes_that_matter_little_by_themselves():
    ring, weak = np.arange(120), [10, 40, 70, 100]
    slopes = np.where(np.isin(ring, weak) | np.isin(ring - 1, weak), 0, 3)

    def parts(x):
        return slopes * x + np.isin(ring, weak) * x * np.roll(x, -1, -1)

    graph = edges(*((axis, (axis + 1) % 120, 1.0) for axis in ring))
    study = sampled(replace(problem_of(GRID[:1] * 120), edges=graph), lambda x: parts(x).sum(), 40)
    amounts = parts(np.array(study.points) - 2.0)[..., None]
    told = Parts(np.arange(40), np.arange(amounts.shape[1]), amounts)
    request = replace(study.request(), history=replace(study.request().history, parts=told))
    strongest = study.optimizer.explain(request).interactions[:4]
    assert sorted((each.source, each.target) for each in strongest) == [(i, i + 1) for i in weak]
    share = 4 / (2 * slopes @ slopes + 4 * len(weak))
    assert [each.strength for each in strongest] == pytest.approx([share] * 4, rel=0.35)


def test_a_warm_start_with_parts_is_explained_while_its_own_results_tie():
    ring = Ring(12)
    study = ring.study({"initial_trials": 2}, source=ring.study().add_random(30).as_source())
    study.add_random(3).values[:] = -1.0
    assert explain(study).advice.ground == "early"


@pytest.mark.parametrize("count", [0, 2])
def test_too_few_results_give_no_model(count):
    found = explain(sampled(problem_of(GRID), known, count))
    assert (found.results, found.effects, found.quality, found.advice) == (count, [], None, None)


def test_equal_results_make_nothing_important_and_are_no_reason_to_stop():
    found = explain(sampled(problem_of(GRID), lambda x: 3.0, 40))
    assert (importances(found), found.interactions) == ([0] * 5, [])
    assert not found.advice.stop


def test_the_advice_is_to_go_on_until_the_best_is_found_and_has_stood():
    study = RuledStudy(problem_of(GRID[:3])).run(sum, 30)
    assert explain(study).advice.ground == "early"
    assert explain(study.run(sum, 5)).advice.ground == "settled"
    assert study.values.max() == 6


def test_a_model_that_knows_only_the_surroundings_of_its_results_never_says_stop(monkeypatch):
    monkeypatch.setattr(stopping, "MAX_GAIN", np.inf)
    study = RuledStudy(problem_of(GRID + GRID[:3]))
    for point in sorted(itertools.product(range(5), range(5), range(2)), reverse=True):
        study.add((*point, *[2] * 5), sum(point))
    found = explain(study)
    assert found.quality.r_squared > 0.99
    assert found.quality.known < stopping.MIN_KNOWN
    assert found.advice.ground == "unexplored"


@pytest.mark.parametrize(
    ("problem", "function", "last"),
    [
        (problem_of(GRID[:3]), sum, (4, 4, 4)),
        (problem_of(GRID[:3], objectives=2), lambda x: (sum(x), x[2] - 2 * x[0]), (2, 4, 4)),
        (
            problem_of(
                [*GRID[:2], labels(2)],
                tasks=Tasks("per_task", (0.5, 0.5)),
                options={"acquisition": "revi"},
            ),
            lambda x: x[0] + x[1] if x[2] else x[0] ** 3 + x[1] ** 3,
            (4, 4, 1),
        ),
    ],
    ids=["one objective", "the middle of a front", "one task"],
)
def test_a_recent_improvement_is_a_reason_to_go_on(monkeypatch, problem, function, last):
    monkeypatch.setattr(stopping, "MAX_GAIN", np.inf)
    grid = itertools.product(*(range(axis.size) for axis in problem.axes))
    # The best come first, and the worst is left untried.
    points = sorted(set(grid) - {last}, key=lambda point: (point[1] + point[2], point))[:0:-1]

    def ground(ordered):
        study = RuledStudy(problem)
        for point in ordered:
            study.add(point, function(np.array(numbers_at(problem, point), float)))
        return explain(study).advice.ground

    assert (ground([last, *points]), ground([*points, last])) == ("settled", "improving")


def test_the_expected_improvement_is_in_the_objectives_units():
    study = sampled(problem_of(GRID[:3]), lambda x: 1000 * sum(x), 40)
    for row in np.flatnonzero(study.values[:, 0] > 3000):
        study.outcomes[row] = Outcome.ABANDONED
    advice = explain(study).advice
    assert (advice.ground, advice.gains[0]) == ("promising", pytest.approx(3000, rel=0.15))


def test_a_model_that_predicts_badly_never_says_stop(monkeypatch):
    monkeypatch.setattr(stopping, "MAX_NOISY_GAIN", np.inf)
    rng = np.random.default_rng(0)
    found = explain(sampled(problem_of(GRID, noisy=True), lambda x: rng.normal(), 40))
    assert found.quality.r_squared < 0.3
    assert found.quality.trust == "low"
    assert found.advice.ground == "poor_model"


def test_there_is_no_stopping_before_a_result_keeps_the_bounds():
    study = sampled(problem_of(GRID), known, 32, bounds=[OutcomeConstraint(0, at_least=200)])
    assert explain(study).advice.ground == "nothing_feasible"


def test_a_space_is_exhausted_only_once_its_last_result_is_in():
    study = RuledStudy(problem_of(GRID[:1])).run(sum, 4)
    study.ask()
    assert not explain(study).advice.stop
    study.outcomes[-1] = Outcome.FAILED
    assert explain(study).advice.ground == "exhausted"


def test_a_gpu_finds_what_the_cpu_does():
    study = sampled(problem_of(GRID[:2]), sum, 8)
    study.ask(5)
    found = Optimizer(study.problem, CPU).explain(study.request())
    with restarted_on_a_gpu(study):
        assert importances(explain(study)) == pytest.approx(importances(found))
