"""Studies at the limits of the API get answers from the model, out of caches of bounded size."""

import numpy as np
import pytest

from nextbest.optimize import batch, recommend
from nextbest.optimize.acquisition import knowledge
from nextbest.optimize.acquisition.hypervolume import HypervolumeImprovement
from nextbest.optimize.acquisition.peaks import Peaks
from nextbest.optimize.contract import (
    Axis,
    Edges,
    History,
    Options,
    OutcomeConstraint,
    Problem,
    Request,
    Tasks,
)
from nextbest.optimize.models import fit
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.models.additive.neighbourhoods import Neighbourhoods
from nextbest.optimize.models.exact_gp import ExactGP
from nextbest.optimize.models.kernels.graph import GraphKernel
from nextbest.optimize.plan import forecast
from nextbest.optimize.plan.changes import Changes
from nextbest.optimize.predict import Predictor
from nextbest.optimize.search.genetic import GeneticSearch
from nextbest.optimize.space.grid import Grid
from tests.optimize.ruled import RuledStudy, integer, problem_of, total
from tests.optimize.study import CPU, Study, bowl, ordinals, origins, random_points

MEGABYTE = 2**20


@pytest.fixture
def calls_of(monkeypatch):
    """Gives a list that collects the arguments of each call of a method."""

    def spy(owner, name):
        calls, method = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: calls.append(a) or method(*a))
        return calls

    return spy


def with_results(problem, count, bounds=0):
    """Each column is a bowl of its own. The bounds are never broken."""
    columns = problem.objectives + bounds
    loose = [
        OutcomeConstraint(column, at_most=1e6) for column in range(problem.objectives, columns)
    ]
    study = RuledStudy(problem, columns, loose)
    for point in random_points(problem, count):
        study.add(point, [bowl(point - column % 3) for column in range(columns)])
    return study


def hundred_tasks(goal):
    options = Options(acquisition="revi" if goal == "per_task" else "kg")
    axes = (*ordinals(4), Axis(100, ordered=False))
    return with_results(Problem(axes, None, options, 0, tasks=Tasks(goal, (0.01,) * 100)), 40, 1)


@pytest.mark.parametrize(
    "options", [{}, {"name": "lsbo", "kernel": "rbf", "diameter": 99}], ids=str
)
def test_5000_axes_and_200000_edges(options):
    rng = np.random.default_rng(0)
    graph = Edges(*rng.integers(5000, size=(2, 200_000)), rng.random(200_000))
    study = Study(ordinals(5000), graph, **options).add_random(12)
    assert set(origins(study.ask(2))) == {"model"}
    assert study.optimizer.nbytes < 16 * MEGABYTE


@pytest.mark.parametrize("options", [{}, {"name": "lsbo"}, {"kernel": "matern"}], ids=str)
def test_the_longest_axes_of_both_kinds(options):
    axes = [Axis(2**53, True)] * 3 + [Axis(10_000, False)] * 3
    study = Study(axes, **options).add_random(14, lambda point: float(point[0]))
    assert set(origins(study.ask(2))) == {"model"}
    assert study.optimizer.nbytes < MEGABYTE


def test_100000_trials_of_57_axes():
    rng, n = np.random.default_rng(0), 100_000
    points = rng.integers(11, size=(n, 57), dtype=np.int8)
    outcomes = (np.arange(n) % 100 == 0).astype(np.int8)  # One in a hundred is pending.
    history = History(
        points, outcomes, points.sum(1, dtype=float, keepdims=True), np.zeros(n, bool)
    )
    optimizer = Study(ordinals(57, size=11)).optimizer
    (suggestion,) = optimizer.suggest(Request(history, 1, 0, None)).suggestions
    assert suggestion.origin == "model"
    assert sum(suggestion.point) > history.values.max()
    assert MEGABYTE < optimizer.nbytes < 32 * MEGABYTE


@pytest.mark.parametrize(("work", "most"), [(batch.WORK_PER_BATCH, 3), (20_000, 2)])
def test_a_batch_of_32_shares_a_few_searches_and_fewer_if_they_are_costly(
    work, most, calls_of, monkeypatch
):
    searches = calls_of(GeneticSearch, "__call__")
    monkeypatch.setattr(batch, "WORK_PER_BATCH", work)
    assert set(origins(Study(ordinals(8)).add_random(20).ask(32))) == {"model"}
    assert len(searches) <= most


def test_a_batch_of_256():
    assert set(origins(Study(ordinals(4)).add_random(20).ask(256))) == {"model"}


def test_a_batch_has_fewer_searches_where_rules_are_costly_to_keep(calls_of, monkeypatch):
    searches, parameters = calls_of(GeneticSearch, "__call__"), [integer(0, 4)] * 6
    monkeypatch.setattr(batch, "WORK_PER_BATCH", 2**16)
    linear = [total(6, at_most=20 + more / 8) for more in range(16)]
    assert len(with_results(problem_of(parameters, linear), 20).ask(3).suggestions) == 3
    assert len(searches) == 1


def test_a_costly_pool_scores_only_its_best_candidates_again(calls_of, monkeypatch):
    study = with_results(Problem(ordinals(8), None, Options(), 0, objectives=2), 20)
    monkeypatch.setattr(batch, "WORK_PER_SEARCH", 2**15)
    scorings = calls_of(HypervolumeImprovement, "points")
    suggestions = study.ask(48).suggestions
    assert set(origins(suggestions)) == {"model"}
    assert len({each.point for each in suggestions}) == 48
    assert sum(len(points) for _, points in scorings) < 48 * 16


def test_16_bounds_share_the_work_of_4_models_and_of_one_batch(calls_of, monkeypatch):
    monkeypatch.setattr(fit, "COLD_STEPS", 1)
    monkeypatch.setattr(fit, "MODEL_WORK", 40**2 * 8)
    searches = calls_of(GeneticSearch, "__call__")
    study = with_results(Problem(ordinals(4), None, Options(), 0), 40, bounds=16)
    assert origins(study.ask(2).suggestions) == ["model"] * 2
    objective, *bounded = searches[0][1].acquisition.models.metrics
    assert len(objective.rows) == 40
    assert max(len(each.rows) for each in bounded) <= 20
    assert 17 * sum(context.work for _, context in searches) <= batch.WORK_PER_BATCH


def test_a_plan_of_many_changes_does_not_predict_from_every_axis_for_each(calls_of):
    study = with_results(Problem(ordinals(600), None, Options(), 0, baseline=(2,) * 600), 40)
    study.ask(2)
    whole = calls_of(GraphKernel, "between")
    plan = study.optimizer.plan(study.request(), None, row=0)
    assert len(plan.steps) > 400
    assert sum(len(left) for _, left, _ in whole) < len(plan.steps) / 10
    predicted_total = plan.target.predictions[0].mean - plan.baseline[0].mean
    assert sum(step.gain for step in plan.steps) == pytest.approx(predicted_total)


def test_a_plan_too_long_to_predict_step_by_step_holds_few_points(calls_of, monkeypatch):
    study = with_results(Problem(ordinals(200), None, Options(), 0, baseline=(2,) * 200), 20, 1)
    whole = study.optimizer.plan(study.request(), None, row=0)
    monkeypatch.setattr(forecast, "LEVELS_PER_SEARCH", 200 * 20)
    points = calls_of(Changes, "points")
    plan = study.optimizer.plan(study.request(), None, row=0, stages=3)
    assert max(len(selections) for _, selections in points) <= 30
    assert sorted(step.axes for step in plan.steps) == sorted(step.axes for step in whole.steps)
    assert sum(step.gain for step in plan.steps) == pytest.approx(whole.steps[-1].total)
    gains = [[s.gain for s in sorted(each.steps, key=lambda s: s.axes)] for each in (plan, whole)]
    assert np.corrcoef(gains)[0, 1] > 0.9


def test_a_plan_takes_changes_in_blocks_where_bounds_are_costly(calls_of, monkeypatch):
    study = with_results(Problem(ordinals(30), None, Options(), 0, baseline=(2,) * 30), 20, 1)
    monkeypatch.setattr(forecast, "ROWS_PER_SEARCH", 20 * 100)
    predictions = calls_of(Predictor, "predict")
    plan = study.optimizer.plan(study.request(), None, row=0)
    assert len(plan.steps) == np.count_nonzero(np.array(study.points[0]) - 2)
    assert sum(len(points) for _, points in predictions) <= 100


@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_of_100_tasks_a_sample_judges_feasibility_and_peaks_are_kept(goal, calls_of, monkeypatch):
    monkeypatch.setattr(knowledge, "MAX_JUDGED_ROWS", 5 * 40)
    monkeypatch.setattr(knowledge, "WORK_OF_RENEWALS", 1)
    judgements, climbs = calls_of(Peaks, "log_feasibilities"), calls_of(Peaks, "find")
    assert origins(hundred_tasks(goal).ask(2).suggestions) == ["model"] * 2
    assert {len(judged) for *_, judged in judgements} == {5}
    assert len(climbs) == 1


def test_the_best_of_100_tasks_takes_fewer_passes_than_there_are_tasks(calls_of, monkeypatch):
    monkeypatch.setattr(recommend, "MAX_SEARCHED_ROWS", 4000)
    passes = calls_of(ExactGP, "condition")
    best = hundred_tasks("per_task").recommend()
    assert [each.point[-1] for each in best] == list(range(100))
    assert all(len(each.predictions) == 2 for each in best)
    assert len(passes) < 20


@pytest.mark.parametrize(("width", "features"), [(1000, 16), (5000, 1)])
def test_among_very_many_axes_parts_are_tested_against_fewer_features(width, features):
    axes = [Axis(17, ordered=False)] * width
    basis = Basis(axes, space := Grid(axes, CPU))
    seen = basis(space.sample(2, np.random.default_rng(0))).permute(1, 2, 0)
    assert Neighbourhoods(
        Problem(tuple(axes), None, Options(), 0), basis, np.arange(width)
    ).regressors(seen).shape == (2, 2, width * features)
