"""Regions where trials crash, and regions where nothing changes."""

import numpy as np
import pytest

from benchmarks.cases import misbehaving as simulators
from benchmarks.cases.misbehaving import Space
from benchmarks.sections.misbehaving import Setup
from nextbest.optimize.contract import Axis, Outcome
from nextbest.optimize.engine import Engine
from nextbest.optimize.optimizer import Optimizer
from tests.optimize.study import CPU, Study, bowl, ordinals, random_points, restarted_on_a_gpu

SWITCHED = (Axis(2, ordered=False), *ordinals(3, size=101))


def flat_or_bowl(point):
    return -float(np.square(np.array(point[1:]) - 30).sum()) / 100 - 0.01 if point[0] else -0.001


def plateau_of(study):
    return Engine(study.problem, CPU).data(study.request()).plateau.tolist()


def flat_rows(study):
    return [row for row, point in enumerate(study.points) if not point[0]]


@pytest.mark.parametrize(
    ("shape", "levels", "status", "batch"),
    [
        ("plane", (0, 0, 0), "failed", 1),
        ("ball", (0, 0, 0), "infeasible", 4),
        ("plane", (9,) * 4, "failed", 1),
    ],
)
def test_an_optimum_at_the_edge_of_crashes_is_found_and_most_trials_run(
    shape, levels, status, batch
):
    simulator = simulators.crashing(shape, Space(levels), 1000)
    run = Setup(lambda _: simulator, batch, status=status).play(1000, 60)
    assert run["Regret"] < 0.01
    assert 0 < run["Crashed"] <= 0.5


@pytest.mark.parametrize("count", [60, 400])
def test_imported_failures_teach_a_region_but_not_those_at_random(count):
    study, rng = Study(ordinals(3, size=30)), np.random.default_rng(0)
    for point in random_points(study.problem, count):
        fails = point[0] > 19 or rng.random() < 0.15
        study.add(
            point, np.nan if fails else point.sum(), Outcome.FAILED if fails else Outcome.COMPLETE
        )
    for level in (2, 15, 28):
        for first, may_fail in ((5, False), (27, True)):
            outlook = study.optimizer.predict(study.request(), (first, level, 15))
            assert outlook.may_fail == may_fail


def test_a_new_worker_goes_on_along_an_edge_as_the_old_one_would():
    def edge(point):
        return bowl(point) if sum(point) > 9 else None

    study = Study(ordinals(4, size=7)).run(edge, 25)
    assert Outcome.FAILED in study.outcomes
    request = study.request(3)
    kept, new = (each.suggest(request) for each in (study.optimizer, Optimizer(study.problem, CPU)))
    assert [each.point for each in kept.suggestions] == [each.point for each in new.suggestions]
    with restarted_on_a_gpu(study):
        study.ask(3)


@pytest.mark.parametrize(
    ("space", "noise", "batch"),
    [
        (Space((2, 0, 0, 0), has_switch=True), 0, 1),
        (Space((4, 9, 9, 9, 9), has_switch=True), 0, 4),
        (Space((0, 0, 0)), 0, 1),
        (Space((2, 9, 9, 9, 9), has_switch=True), 0.01, 1),
    ],
    ids=["a switch", "four values in batches", "no switch", "jitter"],
)
def test_the_bottom_of_a_bowl_is_found_beside_a_flat_region(space, noise, batch):
    simulator = simulators.flat(space, 1000, noise)
    assert Setup(lambda _: simulator, batch).play(1000, 36)["value"] < 0.1


def test_a_plateau_is_left_but_stays_the_best_and_is_no_reason_to_stop():
    study = Study(SWITCHED).add_random(150, flat_or_bowl)
    assert plateau_of(study) == flat_rows(study)
    assert not study.optimizer.explain(study.request()).advice.stop
    best = study.recommend()
    assert (best.point[0], best.predictions[0].mean) == (0, pytest.approx(0, abs=1))
    assert not study.optimizer.predict(study.request(), (0, 50, 50, 50)).may_fail
    assert all(each.point[0] for each in study.ask(3))


def test_a_plateau_that_nothing_beats_is_the_top_after_a_while():
    study = Study(SWITCHED).add_random(30, flat_or_bowl)
    for waited, point in enumerate(random_points(study.problem, 31, seed=1)):
        assert bool(plateau_of(study)) == (waited < 30)
        study.add((1, *point[1:]), flat_or_bowl((1, *point[1:])), searched=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda point: float(max(0, sum(point) - 150)),
        lambda point: float(sum(level > 50 for level in point[1:]) + point[0]),
        lambda point: bowl(point) if point[0] else -1e30,
        lambda point: -np.exp(point[1] / 4 + point[2] / 40),
    ],
    ids=["a floor", "whole numbers", "above a penalty", "a long tail"],
)
def test_other_ties_and_crowds_are_no_plateau(function):
    study = Study(SWITCHED).add_random(40, function)
    study.searched[12:] = [True] * 28
    assert plateau_of(study) == []


@pytest.mark.parametrize("first_hits", [[-1.5], [-1.4, -1.2]], ids=["one", "two unlucky ones"])
def test_a_plateau_with_jitter_is_found_however_the_design_has_hit_it(first_hits):
    study = Study(SWITCHED).add_random(5, flat_or_bowl)
    study.points = [(1, *point[1:]) for point in study.points]
    study.values = [*map(flat_or_bowl, study.points)]
    jitters = [*first_hits, 0.3, -0.6, 1.0, -0.2, 0.5, -1.0, 0.1, 1.4, -0.4]
    for place, point in enumerate(random_points(study.problem, len(jitters), seed=1)):
        study.add((0, *point[1:]), jitters[place] / 100, searched=place >= len(first_hits))
    assert plateau_of(study) == flat_rows(study)
    study.add((1, 30, 32, 34), -0.15, searched=True)
    assert plateau_of(study) == flat_rows(study), "A result beside it may come close."


def test_ties_around_one_point_are_no_plateau():
    study = Study(SWITCHED).add_random(12, lambda point: flat_or_bowl((1, *point[1:])))
    for step in range(8):
        study.add((1, 30, 30 + step, 30 - step), 0.0, searched=True)
    assert plateau_of(study) == []
