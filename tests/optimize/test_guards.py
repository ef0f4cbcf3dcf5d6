"""Studies with groups, and with a guard on every part, against optima that are known."""

import tracemalloc
from functools import cache

import networkx as nx
import numpy as np
import pytest
import torch

from nextbest.optimize.engine import Engine
from nextbest.optimize.models.additive.structure import Structure
from nextbest_client import max_changes, ordinal, real
from tests.optimize.street import GUARD, POWERS, TILTS, Street, play
from tests.optimize.study import CPU

STREET = Street()


@cache
def finished():
    study = STREET.study()
    return study, play(study, STREET.tell, 42)


def best_of(study):
    return study.best()[0][0]


def models_of(study):
    engine, request = Engine(study.problem, CPU), study.request()
    with torch.no_grad():
        return engine.predictor(engine.data(request), request.state).models


def test_the_search_finds_the_best_that_keeps_every_guard():
    assert STREET.best_value(guarded=False) > STREET.best_value() + 2
    best = best_of(finished()[0])
    assert STREET.is_safe(best)
    assert STREET.share(best) > 0.95


def test_each_part_is_predicted_in_its_own_units_and_within_its_doubt():
    study, (guard,) = finished()[0], models_of(finished()[0]).guards
    points = guard.basis.space.sample(40, np.random.default_rng(0))
    configurations = [study.named(tuple(point))[0] for point in points.tolist()]
    truth = np.array([[p["coverage"] for p in STREET.parts(c).values()] for c in configurations])
    means, sds = guard.predict(points).transpose(2, 0, 1)
    assert abs(means - truth).mean() < 0.15 * truth.std(0).mean()
    assert (abs(means - truth) < 3 * sds).mean() > 0.95


def test_the_effects_of_single_changes_agree_with_predictions_of_where_they_lead():
    (guard,), live = models_of(finished()[0]).guards, torch.tensor([2, 1] * 10)
    axes, levels = np.array([0, 7, 8, 19]), np.array([4, 2, 0, 0])
    points = live.repeat(5, 1)
    points[range(1, 5), axes] = torch.tensor(levels)
    means = guard.predict(points)[..., 0]
    effects = guard.effects(live, axes, levels).toarray()
    assert abs(effects).max() > 0.5
    assert effects == pytest.approx(means[1:] - means[0], abs=0.05, rel=0.15)


def test_a_ceiling_on_a_metric_to_be_minimised_is_a_guard_too():
    def tell(configuration):
        parts = {
            cell: {"loss": -part["capacity"], "holes": -part["coverage"]}
            for cell, part in STREET.parts(configuration).items()
        }
        return {"value": sum(part["loss"] for part in parts.values()), "parts": parts}

    ceiling = {"type": "metric", "metric": "holes", "at_most": 1.02, "relative": True, "each": True}
    study = STREET.study(objectives={"loss": "minimize"}, constraints=[ceiling])
    play(study, tell, 36, batch=4)
    assert STREET.is_safe(best_of(study))
    assert STREET.share(best_of(study)) > 0.8


@pytest.mark.parametrize("declared", [True, False])
def test_areas_without_parameters_are_learnt_from_the_results_alone(declared):
    def tell(configuration):
        told = STREET.tell(configuration)
        areas = {f"by {cell}": {"coverage": p.pop("coverage")} for cell, p in told["parts"].items()}
        return told | {"parts": told["parts"] | areas}

    groups = [{"name": c, "parameters": [f"{c}.tilt", f"{c}.power"]} for c in STREET.cells]
    study = STREET.study(groups=groups + [{"name": f"by {c}"} for c in STREET.cells] * declared)
    play(study, tell, 54)
    assert STREET.is_safe(best_of(study))
    assert STREET.share(best_of(study)) > 0.7


def test_guards_steer_a_search_whose_objective_has_no_parts():
    street = Street(4)

    def tell(configuration):
        told = street.tell(configuration)
        return told | {"parts": {c: {"coverage": p["coverage"]} for c, p in told["parts"].items()}}

    study, heedless = street.study(), street.study(constraints=[])
    runs = [play(each, tell, 32) for each in (study, heedless)]
    safe, safe_by_chance = (sum(map(street.is_safe, run[12:])) for run in runs)
    assert models_of(study).kinds == ["process"]
    assert safe >= 2 * safe_by_chance + 4
    assert street.share(best_of(study)) > 0.85


def test_a_parameter_may_be_shared_and_another_continuous():
    motors = {f"{c}.tilt": f"motor {n // 2}" for n, c in enumerate(STREET.cells)}
    powers = [f"{cell}.power" for cell in STREET.cells]
    tilts = list(dict.fromkeys(motors.values()))

    def spelt_out(configuration):
        return configuration | {tilt: configuration[motor] for tilt, motor in motors.items()}

    def best_from(seed):
        study = STREET.study(
            seed=seed,
            parameters=[ordinal(name, TILTS) for name in tilts]
            + [real(name, min(POWERS), max(POWERS)) for name in powers],
            groups=[
                {"name": c, "parameters": [motors[f"{c}.tilt"], f"{c}.power"]} for c in STREET.cells
            ],
            baseline=dict.fromkeys(tilts, 2) | dict.fromkeys(powers, 0.0),
        )
        play(study, lambda configuration: STREET.tell(spelt_out(configuration)), 30)
        return spelt_out(best_of(study))

    # A single run's share varies by 0.13.
    bests = [best_from(seed) for seed in range(4)]
    assert all(map(STREET.is_safe, bests))
    assert np.mean([STREET.share(best) for best in bests]) > 0.55


def test_a_budget_goes_to_the_changes_that_are_worth_their_cost():
    costs = {f"{cell}.power": 3 for cell in STREET.cells}
    study = STREET.study(constraints=[GUARD, max_changes(7, costs=costs)])
    run = play(study, STREET.tell, 42)
    changed = ([name for name, live in STREET.baseline.items() if c[name] != live] for c in run)
    assert max(sum(costs.get(name, 1) for name in names) for names in changed) == 7
    assert STREET.is_safe(best_of(study))
    assert STREET.share(best_of(study)) > 0.3


def test_guards_are_learnt_from_an_earlier_study():
    warm, cold = STREET.study(finished()[0], seed=1), STREET.study(seed=1)
    for study in (warm, cold):
        play(study, STREET.tell, 10)
    assert STREET.share(best_of(warm)) > 0.85
    assert STREET.share(best_of(cold)) < 0.3


def test_with_an_earlier_study_the_baseline_is_enough_to_predict_the_parts():
    warm = STREET.study(finished()[0], seed=1)
    play(warm, STREET.tell, 1)
    point = torch.tensor([[4, 2] * 10])
    parts = STREET.parts(warm.named(tuple(point[0].tolist()))[0])
    means = models_of(warm).guards[0].predict(point)[0, :, 0]
    assert means == pytest.approx([part["coverage"] for part in parts.values()], rel=0.05)


def test_a_guard_that_nothing_can_break_leaves_the_search_free():
    study = STREET.study(constraints=[GUARD | {"at_least": -1e300, "relative": False}])
    play(study, STREET.tell, 24, batch=4)
    assert STREET.share(best_of(study)) > 1


def test_parts_that_moved_only_in_the_earlier_study_are_taken_to_stay():
    def tell(configuration):
        told = STREET.tell(configuration)
        return told | {"parts": {c: p | {"coverage": 1} for c, p in told["parts"].items()}}

    study = STREET.study(finished()[0], seed=1)
    play(study, tell, 4, batch=2)
    assert models_of(study).guards
    play(study, tell, 12, batch=2)
    assert not models_of(study).guards
    assert STREET.share(best_of(study)) > 1


def test_a_huge_group_beside_every_cell_takes_memory_in_proportion():
    def peak(cells):
        street = Street(cells)
        groups = [{"name": c, "parameters": [f"{c}.tilt", f"{c}.power"]} for c in street.cells]
        study = street.study(
            groups=[*groups, {"name": "all", "parameters": list(street.baseline)}],
            graph=nx.DiGraph([(cell, "all", {"weight": 1}) for cell in street.cells]),
        )
        play(study, street.tell, 1)
        data = Engine(study.problem, CPU).data(study.request())
        tracemalloc.start()
        try:
            Structure(data, data.history.parts.nodes)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) < 6 * peak(300)
