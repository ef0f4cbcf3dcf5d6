"""How a study is put to the optimiser."""

from contextlib import closing
from dataclasses import asdict
from math import inf, nan

import pytest
from numpy.testing import assert_equal

from nextbest.optimize.constraints import ChangeBudget, Linear, Numbers
from nextbest.optimize.contract import (
    CONTINUOUS_LEVELS,
    Answer,
    Axis,
    Outcome,
    OutcomeConstraint,
    Prediction,
    Suggestion,
)
from nextbest.spec.requests import ImportRow
from nextbest.spec.study import StudySpec
from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from nextbest.studies import catalogue, warm_start
from nextbest.studies.copying import copy_study
from nextbest.studies.definition import Definition
from nextbest.studies.scope import reading
from nextbest.studies.trials.allocation import suggested_trial
from nextbest.studies.trials.imports import imported_trial
from nextbest.studies.trials.tell import set_excluded
from nextbest.worker import history
from nextbest.worker.parts import parts_by_node
from nextbest.worker.problem import problem_of
from tests.support.api import TILTS, spec, tilts
from tests.worker.bench import Bench


def metric(name, **bounds):
    return {"type": "metric", "metric": name, **bounds}


def test_permutations_floats_and_tasks_become_axes(database):
    parameters = [
        {"name": "route", "type": "permutation", "items": ["p", "q", "r"]},
        {"name": "rate", "type": "float", "low": 1, "high": 100, "log": True},
        TILTS[0],
    ]
    items = [{"name": "day", "weight": 3, "features": [1]}, {"name": "night", "features": [0]}]
    graph = {"edges": [{"source": "a", "target": "rate"}]}
    bench = Bench(database, parameters, tasks={"goal": "average", "items": items}, graph=graph)
    setting = {"route": ["r", "p", "q"], "rate": 100, "a": 4}
    bench.add({"parameters": setting, "task": "night", "status": "infeasible"})
    snapshot = bench.snapshot()
    problem, told = snapshot.problem, snapshot.request.history
    continuum = Axis(CONTINUOUS_LEVELS, True, True)
    assert problem.axes == (*[Axis(3, False)] * 3, continuum, Axis(5, True), Axis(2, False))
    assert problem.permutations == (range(3),)
    assert (problem.edges.sources.tolist(), problem.edges.targets.tolist()) == ([4], [3])
    assert (problem.tasks.weights, problem.tasks.features.tolist()) == ((0.75, 0.25), [[1], [0]])
    assert told.points.tolist() == [[2, 0, 1, CONTINUOUS_LEVELS - 1, 1, 1]]
    assert told.outcomes.tolist() == [Outcome.INFEASIBLE]


def test_rules_are_stated_in_levels_with_the_live_values_among_them(database):
    parameters = [
        {"name": "power", "type": "float", "low": 0, "high": 2, "step": 0.1},
        {"name": "wide", "type": "integer", "low": 0, "high": 10**12, "step": 10},
        TILTS[0],
    ]
    constraints = [
        {"type": "max_step", "amount": 25},
        {"type": "max_step", "amount": 0.3, "parameters": ["power"]},
        {"type": "max_step", "amount": 1, "parameters": ["a"]},
        {"type": "max_changes", "count": 2},
        {"type": "linear", "coefficients": {"wide": 2}, "at_most": 500},
    ]
    baseline = {"power": 0.8, "wide": 105, "a": 5}
    bench = Bench(database, parameters, baseline=baseline, constraints=constraints)
    problem = bench.snapshot().problem
    assert problem.baseline == (8, 11, 2)
    assert problem.rules.levels == {0: range(5, 12), 1: range(8, 15), 2: range(1, 4)}
    assert problem.rules.budgets == (ChangeBudget(2),)
    assert problem.rules.linear == (Linear({1: 2}, -inf, 500),)
    knots = Numbers((0, 10, 11, 12, 10**11 + 1), (0, 100, 105, 110, 1e12))
    assert problem.rules.numbers == {1: knots}


def test_bounds_are_merged_turned_and_follow_the_baselines_results(database):
    constraints = [
        metric("load", at_most=9),
        metric("cost", at_most=50),
        metric("load", at_least=0.5, at_most=2, relative=True),
        metric("rsrp", at_least=0.5, at_most=1.5, relative=True),
    ]
    bench = Bench(
        database, TILTS, objectives={"cost": "minimize"}, baseline=tilts(), constraints=constraints
    )
    assert bench.snapshot().request.bounds == (
        OutcomeConstraint(0, -50, inf),
        OutcomeConstraint(1, -inf, 9),
    )
    bench.add(
        *(
            {"parameters": tilts(), "metrics": {"rsrp": -100, "load": load, "cost": 3}}
            | {"standard_errors": {"load": 0.5}}
            for load in (4, 8, 1000)
        )
    )
    set_excluded(database, "s", "3", True)
    request = bench.snapshot().request
    assert request.bounds == (
        OutcomeConstraint(0, -50, inf),
        OutcomeConstraint(1, 3, 9),
        OutcomeConstraint(2, -150, -50),
    )
    assert_equal(request.history.values[0], [-3, 4, -100])
    assert_equal(request.history.errors[0], [nan, 0.5, nan])


def test_the_latest_parts_are_turned_and_placed_by_name(database, monkeypatch):
    monkeypatch.setattr(history, "MAX_PARTS", 3 * len(TILTS))
    bench = Bench(database, TILTS, objectives={"cost": "minimize"})
    told = [{"a": 1}, {"b": 2}, None, {"d": 4, "elsewhere": 9}, {"elsewhere": 9}]
    for parts in told:
        bench.add({"parameters": tilts(), "value": 1, "parts": parts})
        warm = bench.snapshot().request.history.parts
    bench.restart(database)
    for parts in (warm, bench.snapshot().request.history.parts):
        assert (parts.rows.tolist(), parts.nodes.tolist()) == ([1, 3], [1, 3])
        assert_equal(parts.values[..., 0], [[-2, nan], [nan, -4]])


def test_guarded_parts_without_a_group_count_against_the_room_for_parts(database, monkeypatch):
    monkeypatch.setattr(history, "MAX_PARTS", 25)
    groups, guard = [{"name": "G", "parameters": ["a"]}], metric("load", at_most=9) | {"each": True}
    bench = Bench(database, TILTS, groups=groups, constraints=[guard])
    parts = {name: {"load": 1} for name in "Gqrstuvwxy"}
    bench.add(*[{"parameters": tilts(), "value": 1, "parts": parts}] * 20)
    converted = []
    monkeypatch.setattr(
        history, "parts_by_node", lambda *a: converted.append(a) or parts_by_node(*a)
    )
    request = bench.snapshot().request
    assert (request.history.parts.rows.tolist(), len(converted)) == ([18, 19], 3)
    assert_equal(request.guards[0].nodes, request.history.parts.nodes)
    assert request.history.parts.nodes[-1] == len(TILTS)


def test_parts_by_metric_and_plain_numbers_mix(database):
    objectives, limits = {"cost": "minimize", "speed": "maximize"}, [metric("load", at_most=9)]
    bench = Bench(database, TILTS, objectives=objectives, constraints=limits)
    parts = {"a": 1, "b": {"load": 2, "cost": 3, "other": 4}, "c": {}, "d": {"speed": 5}}
    bench.add(
        {"parameters": tilts(), "metrics": {"cost": 1, "speed": 1, "load": 1}, "parts": parts}
    )
    told = bench.snapshot().request.history.parts
    assert told.nodes.tolist() == [0, 1, 3]
    assert_equal(told.values, [[[-1, nan, nan], [-3, nan, 2], [nan, 5, nan]]])


def tasks(*names):
    return {"goal": "average", "items": [{"name": name} for name in names]}


def test_a_relative_bound_follows_the_baseline_on_each_task_that_has_its_result(database):
    limits = [metric("load", at_most=2, relative=True), metric("load", at_least=1)]
    bench = Bench(database, TILTS, baseline=tilts(), constraints=limits, tasks=tasks(*"xyz"))
    for task, load in (("z", 3), ("x", 5)):
        bench.add({"parameters": tilts(), "task": task, "metrics": {"reward": 0, "load": load}})
    assert bench.snapshot().request.bounds == tuple(
        OutcomeConstraint(1, 1, most, task) for task, most in enumerate((10, inf, 6))
    )


@pytest.fixture
def earlier(database):
    mode = {"name": "mode", "type": "categorical", "values": ["fdd", "tdd"]}
    return Bench(database, [*TILTS[:2], mode], "earlier", objectives={"loss": "minimize"})


def result(a, value, mode="fdd", **fields):
    return {"parameters": {"a": a, "b": 2, "mode": mode}, "value": value, **fields}


LATER = [
    {"name": "new", "type": "boolean"},
    {"name": "mode", "type": "categorical", "values": ["sdl", "fdd"]},
    {"name": "a", "type": "integer", "low": 3, "high": 9, "step": 3},
]


def test_a_warm_start_maps_by_name_and_outlives_its_source_and_a_copy(database, earlier, tmp_path):
    earlier.add(
        result(2, 1, parts={"a": 5, "b": 6}),
        result(4, 2, excluded=True),
        result(6, None, status="failed"),
        result(8, 3, "tdd"),
    )
    bench = Bench(database, LATER, warm_start="earlier")
    earlier.add(result(10, 4))
    catalogue.delete_study(database, "earlier")

    with closing(open_database(str(tmp_path / "copy.db"))) as copy:
        migrate(copy)
        assert copy_study(database, copy, "s")
        bench.restart(copy)
        snapshot = bench.snapshot()
        assert bench.best().reply.best == []
    inherited = snapshot.problem.source
    assert inherited.points.tolist() == [[-1, 1, 0], [-1, -1, 2]]
    assert (inherited.values.tolist(), inherited.tasks.tolist()) == ([[-1], [-3]], [0, 0])
    assert_equal(vars(inherited.parts), {"rows": [0], "nodes": [2], "values": [[[-5]]]})
    assert len(snapshot.request.history.points) == 0


def test_a_long_study_passes_on_its_best_and_its_latest(database, earlier, monkeypatch):
    monkeypatch.setattr(warm_start, "MAX_RESULTS", 4)
    earlier.add(*(result(2, loss) for loss in (5, 1, 6, 2, 7, 9, 8)))
    inherited = Bench(database, LATER, warm_start="earlier").snapshot().problem.source
    assert inherited.values[:, 0].tolist() == [-1, -2, -9, -8]


def test_a_warm_start_reads_metrics_parts_tasks_and_orders_by_name(database):
    def orders(**items):
        return [{"name": n, "type": "permutation", "items": list(own)} for n, own in items.items()]

    fields = {"objectives": {"speed": "maximize", "cost": "maximize"}, "tasks": tasks("x", "y")}
    source = Bench(database, orders(same="pqr", other="uv"), "earlier", **fields)
    configuration = {"same": list("qrp"), "other": list("vu")}
    source.add(
        {"parameters": configuration, "task": "x", "metrics": {"speed": 1, "cost": 2, "load": 3}},
        {"parameters": configuration, "task": "y", "metrics": {"speed": 4, "cost": 5}}
        | {"parts": {"same": 6, "other": {"cost": 7}}},
    )
    bench = Bench(
        database,
        orders(same="rqp", other="uw"),
        objectives={"cost": "minimize", "new": "maximize", "speed": "maximize"},
        constraints=[metric("load", at_most=9)],
        tasks=tasks("w", "y", "z"),
        warm_start="earlier",
    )
    inherited = bench.snapshot().problem.source
    assert inherited.points.tolist() == [[1, 0, 2, -1, -1, 0]] * 2
    assert inherited.tasks.tolist() == [3, 1]
    assert_equal(inherited.values, [[-2, nan, 1, 3], [-5, nan, 4, nan]])
    assert (inherited.parts.rows.tolist(), inherited.parts.nodes.tolist()) == ([1], [0, 3])
    assert_equal(inherited.parts.values[0], [[nan, nan, 6, nan], [-7, nan, nan, nan]])


def test_a_lone_objective_goes_by_its_name_where_that_was_told(database, earlier):
    earlier.add(result(2, 1, metrics={"reward": 7}), result(4, 2))
    inherited = Bench(database, LATER, warm_start="earlier").snapshot().problem.source
    assert inherited.values.tolist() == [[7]]


def test_tasks_and_objectives_take_turns_in_what_is_passed_on(database, monkeypatch):
    monkeypatch.setattr(warm_start, "MAX_RESULTS", 8)
    fields = {"objectives": {"p": "maximize", "q": "maximize"}, "tasks": tasks("rare", "common")}
    told = [("rare", p, -p) for p in (1, 5, 2, 3, 4)]
    told += [("common", p, 1000 - p) for p in (100, 900, *range(101, 120))]
    Bench(database, TILTS, "earlier", **fields).add(
        *({"parameters": tilts(), "task": t, "metrics": {"p": p, "q": q}} for t, p, q in told)
    )
    inherited = Bench(database, TILTS, warm_start="earlier", **fields).snapshot().problem.source
    assert inherited.values[:, 0].tolist() == [1, 5, 3, 4, 100, 900, 118, 119]


def test_a_warm_start_keeps_all_that_was_told_in_the_earlier_studys_terms(database, earlier):
    told = {"parts": {"b": 6, "elsewhere": 1}, "standard_errors": {"load": 0.5}}
    earlier.add(result(2, 1, metrics={"load": 3}, **told))
    Bench(database, LATER, warm_start="earlier")
    with reading(database, "s") as study:
        kept = warm_start.earlier_study(study)
        (only,) = kept.results
    assert (kept.parameters, kept.objectives) == (["a", "b", "mode"], {"loss": "minimize"})
    whole = {"settings": [2, 2, "fdd"], "metrics": {"loss": 1, "load": 3}, **told}
    assert {name: only[name] for name in whole} == whole


def test_a_study_without_a_database_gives_the_optimiser_the_same(database):
    fields = {"tasks": {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}}
    fields |= {"seed": 3, "objectives": {"cost": "minimize"}}
    rows = [
        {"parameters": tilts(4), "task": "night", "value": 1, "parts": {"b": 2}},
        {"parameters": tilts(6), "task": "day", "value": 2, "standard_errors": {"cost": 0.5}},
        {"parameters": tilts(8), "task": "day", "status": "failed"},
    ]
    bench = Bench(database, TILTS, **fields)
    bench.add(*rows)
    bench.ask()
    suggestion = Suggestion((4, 3, 2, 1, 1), "model", (Prediction(1, 2),))
    bench.serve(lambda _: Answer([suggestion], None))
    stored = bench.snapshot()

    definition = Definition.of(StudySpec.model_validate(spec("s", **fields)).filled(warm=False))
    trials = [imported_trial(definition, ImportRow(**row)) for row in rows]
    trials.append(suggested_trial(definition, suggestion))
    assert problem_of(definition) == stored.problem
    assert_equal(asdict(history.history_of(definition, trials)), asdict(stored.request.history))
    assert history.history_of(definition, []).points.shape == (0, 5)
