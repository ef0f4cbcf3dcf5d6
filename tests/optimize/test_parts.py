from dataclasses import replace

import numpy as np
import pytest
import torch

from nextbest.optimize.constraints import ChangeBudget, Numbers, ParameterConstraints
from nextbest.optimize.contract import (
    CONTINUOUS_LEVELS,
    Axis,
    Edges,
    Options,
    Outcome,
    OutcomeConstraint,
    Problem,
    Tasks,
)
from nextbest.optimize.optimizer import Optimizer
from tests.optimize.parted import PartedStudy, Ring
from tests.optimize.ruled import total
from tests.optimize.study import CPU, restarted_on_a_gpu

RING = Ring(40)
MIDDLE = (2,) * 40
VARIED = (
    Axis(5, ordered=True),
    Axis(1, ordered=True),
    Axis(4, ordered=False),
    Axis(2, ordered=False),
    Axis(1000, ordered=True),
)


@pytest.fixture(scope="module")
def tuned():
    return RING.study().play(60, batch=6)


def test_parts_find_the_optimum_of_forty_axes_in_sixty_results(tuned):
    assert tuned.regret < 0.01


def test_a_new_optimizer_gives_the_same_answer(tuned):
    request = tuned.request(3)
    ours, fresh = tuned.optimizer.suggest(request), Optimizer(tuned.problem, CPU).suggest(request)
    assert (ours.suggestions, ours.state) == (fresh.suggestions, fresh.state)


def test_predictions_are_in_the_objectives_units():
    for suggestion in RING.study().add_random(40).ask(5).suggestions:
        (predicted,) = suggestion.predictions
        assert abs(predicted.mean - RING.parts(suggestion.point).sum()) < 3 * predicted.sd < 4


def test_a_large_batch_and_pending_trials_get_different_good_points():
    study = RING.study().add_random(24)
    points = [each.point for count in (20, 1, 1) for each in study.ask(count).suggestions]
    assert len(set(points)) == 22
    assert max(map(RING.regret, points)) < 0.3


def test_a_small_space_is_searched_to_its_end():
    study = Ring((Axis(3, ordered=True),) * 3).study().play(27, batch=3)
    assert study.uses_parts
    assert len(set(study.points)) == 27


def test_axes_may_be_locked_unordered_and_long():
    assert Ring(VARIED * 6).study().play(48).regret < 0.03


def test_many_continuous_axes_learn_from_parts_too():
    ring = Ring((Axis(CONTINUOUS_LEVELS, ordered=True, continuous=True),) * 20)
    assert ring.study({"name": "bo", "kernel": "matern"}).play(40).regret < 0.03


@pytest.mark.parametrize("graph", ["none", "complete", "wrong"])
def test_the_results_make_up_for_a_poor_graph(graph):
    ring = Ring(72)
    sources, targets = np.triu_indices(72, 1)
    graphs = {
        "none": None,
        "complete": Edges(sources, targets, np.ones(len(sources))),
        "wrong": replace(ring.graph, targets=(ring.graph.sources + 36) % 72),
    }
    assert ring.study(graph=graphs[graph]).play(60, batch=12).regret < 0.1


def coin(point):
    return np.random.default_rng(point)


IMPERFECT = {
    "some cells have none": lambda x, p: (p.sum(), np.where(np.arange(40) % 10, p, np.nan)),
    "gaps at random": lambda x, p: (p.sum(), np.where(coin(x).random(40) < 0.9, p, np.nan)),
    "some trials have none": lambda x, p: (p.sum(), p if coin(x).random() < 0.7 else None),
    "other units and sign": lambda x, p: (p.sum(), -1e6 * p),
    "huge": lambda x, p: (1e300 * p.sum(), 1e300 * p),
    "tiny differences": lambda x, p: (4e9 + 1e-3 * p.sum(), 1e8 + 1e-3 * p),
}


@pytest.mark.parametrize("case", IMPERFECT)
def test_imperfect_parts_still_help(case):
    study = RING.study().play(48, IMPERFECT[case], batch=8)
    assert study.uses_parts
    assert study.regret < 0.1


def test_what_the_parts_miss_is_learnt_from_the_objective():
    unwanted = RING.optimum[0]
    study = RING.study().play(48, lambda x, p: (p.sum() - (x[0] == unwanted), p))
    best = study.points[study.values.argmax()]
    assert best[0] != unwanted
    assert RING.regret(best) < 0.06


USELESS = {
    "noise": lambda x, p: (p.sum(), coin(x).random(40)),
    "constant": lambda x, p: (p.sum(), np.ones(40)),
    "equal shares": lambda x, p: (p.sum(), np.full(40, p.mean())),
    "random shares": lambda x, p: (p.sum(), p.sum() * coin(x).dirichlet(np.ones(40))),
}


@pytest.mark.parametrize("case", USELESS)
def test_useless_parts_change_no_suggestion(case):
    study = RING.study().play(12, USELESS[case])
    request = study.request()
    bare = replace(request, history=replace(request.history, parts=None))
    assert study.optimizer.suggest(request).suggestions == study.optimizer.suggest(bare).suggestions


def test_a_named_algorithm_ignores_parts():
    study = RING.study({"name": "lsbo", "diameter": 1}).add_random(12)
    study.ask()
    assert not study.uses_parts


def test_parts_take_over_from_an_imported_history_without_any():
    study = RING.study().add_random(30, with_parts=False).play(32)
    assert study.uses_parts
    assert study.regret < 0.05


def test_an_excluded_result_and_its_parts_are_forgotten():
    study = RING.study().add_random(24)
    study.outcomes[5] = Outcome.EXCLUDED
    expected = study.optimizer.suggest(study.request()).suggestions
    study.parts[5] = study.parts[5] + 100
    assert study.optimizer.suggest(study.request()).suggestions == expected


def test_a_long_history_is_cut_down_to_what_fits():
    ring = Ring(6)
    (suggestion,) = ring.study().add_random(2000).ask().suggestions
    assert suggestion.origin == "model"
    assert ring.regret(suggestion.point) < 0.05


def test_the_search_leaves_a_level_at_which_trials_fail():
    ring = Ring(20)
    study = ring.study().play(
        48, lambda x, p: (None, None) if x[0] == ring.optimum[0] else (p.sum(), p)
    )
    assert study.outcomes[-16:].count(Outcome.FAILED) <= 4
    assert ring.regret(study.points[np.nanargmax(study.values)]) < 0.15


def test_under_noise_the_best_is_judged_by_the_model():
    rng = np.random.default_rng(0)

    def tell(point, parts):
        parts = parts + rng.normal(0, 0.1, 40)
        return parts.sum(), parts

    (best,) = RING.study(noisy=True).play(48, tell, batch=6).recommend()
    assert RING.regret(best.point) < 0.15
    assert best.predictions[0].mean == pytest.approx(RING.parts(best.point).sum(), abs=1)


def test_a_bound_on_another_metric_is_kept_at_little_cost():
    ring = Ring(20)
    limit = ring.optimum[:4].sum() - 3
    study = ring.study(columns=2, bounds=[OutcomeConstraint(1, at_most=limit)])
    study.play(48, lambda x, p: ([p.sum(), sum(x[:4])], p), batch=6)
    kept = [point for point in study.points[-20:] if sum(point[:4]) <= limit]
    assert len(kept) >= 10
    assert min(map(ring.regret, kept)) < 0.1


def gain_of_a_long_search(most, levels):
    point = np.array(MIDDLE)
    for _ in range(most):
        moves = [np.where(np.arange(40) == i, level, point) for i in range(40) for level in levels]
        point = min(moves, key=RING.regret)
    return RING.regret(MIDDLE) - RING.regret(point)


def test_few_small_changes_go_where_they_gain_most_and_the_plan_knows_their_worth():
    rules = ParameterConstraints(
        levels=dict.fromkeys(range(40), (1, 2, 3)), budgets=(ChangeBudget(6),)
    )
    study = RING.study(baseline=MIDDLE, rules=rules).play(48)
    steps = abs(np.array(study.points) - MIDDLE)
    assert steps.max() == 1
    assert steps.sum(1).max() == 6
    assert RING.regret(MIDDLE) - study.regret > 0.9 * gain_of_a_long_search(6, (1, 3))

    plan, point = study.optimizer.plan(study.request(), None), np.array(MIDDLE)
    for step in plan.steps:
        (axis,) = step.axes
        before, point[axis] = RING.parts(point).sum(), plan.target.point[axis]
        assert step.gain == pytest.approx(RING.parts(point).sum() - before, rel=0.25)


def test_a_limit_on_a_sum_is_met_where_it_costs_least():
    limit = RING.optimum.sum() - 6
    numbers = dict.fromkeys(range(40), Numbers((0, 4), (0, 4)))
    study = RING.study(rules=ParameterConstraints((total(40, at_most=limit),), numbers)).play(40)
    assert max(map(sum, study.points)) <= limit
    assert study.regret < 0.05


def warm_study(earlier):
    return RING.study({"initial_trials": 2}, source=earlier)


def test_a_warm_start_relearns_only_the_cells_that_changed():
    before = Ring(40)
    before.optimum[:2] = (before.optimum[:2] + 2) % 5
    earlier = before.study().add_random(40).as_source()
    earlier.points[:, 7], earlier.parts.values[:, 7] = -1, np.nan
    assert warm_study(earlier).play(14, batch=2).regret < 0.02


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_parts_may_come_in_other_units_than_the_earlier_studys(unit):
    study = warm_study(RING.study().add_random(12).as_source())
    study.play(4, lambda x, p: (p.sum(), unit * np.where(coin(x).random(40) < 0.8, p, np.nan)), 2)
    assert study.uses_parts


def test_an_unrelated_earlier_study_is_set_aside():
    study = warm_study(Ring(40, seed=1).study().add_random(30).as_source()).play(36, batch=2)
    assert not study.state["parts 0"]["warm"]
    assert study.regret < 0.03


def test_an_earlier_study_without_parts_gives_the_start(tuned):
    study = warm_study(replace(tuned.as_source(), parts=None)).play(8, batch=2)
    assert study.uses_parts
    assert study.regret < 0.1


def busy_study():
    ring = Ring(VARIED * 12)
    earlier = ring.study().add_random(12).as_source()
    study = ring.study(
        source=earlier, baseline=(0,) * 60, rules=ParameterConstraints(budgets=(ChangeBudget(40),))
    )
    study.add_random(16).add_random(2, with_parts=False)
    study.outcomes[:2] = Outcome.FAILED, Outcome.PENDING
    return study


def test_every_tensor_is_where_a_gpu_needs_it():
    study = busy_study()
    with restarted_on_a_gpu(study):
        assert study.ask(4).suggestions[-1].origin == "model"
        assert study.recommend()[0].predictions
    assert study.uses_parts


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_answers_as_the_cpu_does():
    study = busy_study()
    on_gpu = Optimizer(study.problem, torch.device("cuda")).suggest(study.request(3))
    assert [s.point for s in on_gpu.suggestions] == [s.point for s in study.ask(3).suggestions]


def test_a_light_task_with_slight_effects_gets_trials_and_the_plan_is_run_on_every_task():
    """Its bound must hold too, however little its objective adds to the mean."""
    gain, cost = Ring(12), Ring(12, seed=1)
    axes, live = (*gain.axes, Axis(2, ordered=False)), (2,) * 12
    tasks, sizes = Tasks("average", (0.8, 0.2)), (1, 0.01)
    options = Options(acquisition="kg")
    problem = Problem(axes, gain.graph, options, 0, baseline=(*live, 0), tasks=tasks)
    bounds = [
        OutcomeConstraint(1, at_least=size * cost.parts(live).sum() - 1e-12, task=task)
        for task, size in enumerate(sizes)
    ]
    study = PartedStudy(gain, problem, 2, tuple(bounds))
    for row in range(45):
        *setting, task = study.ask(1).suggestions[0].point
        parts = sizes[task] * np.array([gain.parts(setting), cost.parts(setting)])
        study.outcomes[row], study.values[row] = Outcome.COMPLETE, parts.sum(1)
        study.parts[row] = np.pad(parts, [(0, 0), (0, 1)], constant_values=np.nan)
    assert 6 <= sum(point[-1] for point in study.points[12:]) <= 20
    on_both = {p[:-1] for p in study.points if (*p[:-1], 1 - p[-1]) in study.points} - {live}
    assert len(on_both) >= 3
    target = study.optimizer.plan(study.request(), None).target.point[:-1]
    assert cost.parts(target).sum() >= cost.parts(live).sum()
    assert gain.regret(target) < 0.5 * gain.regret(live)
