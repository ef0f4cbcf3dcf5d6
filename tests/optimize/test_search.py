"""Each search is checked against a brute-force reading of its definition."""

from itertools import product

import numpy as np
import pytest
import torch

from nextbest.optimize.acquisition.base import Acquisition
from nextbest.optimize.search.baselines import NaiveSearch
from nextbest.optimize.space.grid import Grid
from tests.optimize.study import MIXED, Study, bowl, edges, ordinals

AXES = ordinals(5, size=4)
EVERY_POINT = np.array(list(product(range(4), repeat=5)))
THESIS = {"kernel": "rbf", "refine": False}


@pytest.fixture
def scored(monkeypatch):
    """Collects the candidates that are scored, as point to score."""
    scores, score = {}, Acquisition.points

    def record(self, points):
        values = score(self, points)
        scores.update(zip(map(tuple, points.tolist()), values.tolist(), strict=True))
        return values

    monkeypatch.setattr(Acquisition, "points", record)
    return scores


def within(radius, centre):
    return set(map(tuple, EVERY_POINT[abs(EVERY_POINT - centre).sum(1) <= radius].tolist()))


@pytest.mark.parametrize("diameter", [1, 2, 4])
def test_lsbo_walks_from_the_best_point_through_the_best_of_each_ball(diameter, scored):
    study = Study(AXES, name="lsbo", diameter=diameter, kernel="matern").run(bowl, 12)
    current = study.best
    for _ in range(4):
        scored.clear()
        expected = within(diameter, current) - set(study.points)
        current = study.run(bowl, 1).points[-1]
        assert set(scored) == expected
        assert scored[current] == pytest.approx(max(scored.values()), abs=1e-5)


def test_lsbo_widens_a_ball_that_is_used_up(scored):
    study, centre = Study(AXES, name="lsbo", diameter=1, initial_trials=0), (1, 2, 3, 1, 2)
    for point in sorted(within(1, centre)):
        study.add(point, bowl(point))
    study.ask()
    assert set(scored) == within(2, centre) - within(1, centre)


def test_gbo_scores_the_mutants_and_crosses_of_its_parents(scored, monkeypatch):
    graph = edges((0, 1, 0.9), (1, 2, 0.1), (3, 2, 0.8), threshold=0.5)
    study = Study(AXES, graph, best_k=3, **THESIS).run(bowl, 14)
    stranger = (3, 0, 0, 3, 0)
    monkeypatch.setattr(Grid, "sample", lambda self, *_: self.tensor(np.array([stranger])))
    best = [study.points[row] for row in np.argsort(np.negative(study.values), kind="stable")[:3]]
    parents = [*best, study.points[-1], stranger]
    crosses = {
        tuple(giver[i] if i in supernode else taker[i] for i in range(5))
        for taker, giver in product(parents, repeat=2)
        for supernode in ({0, 1}, {2, 3}, {4})
    }
    children = crosses.union(*(within(1, parent) for parent in parents)) - set(study.points)

    scored.clear()
    chosen = study.ask()[0].point
    assert set(scored) - {stranger} == children - {stranger}
    assert scored[chosen] == pytest.approx(max(scored.values()), abs=1e-5)


def test_partially_genetic_gbo_breeds_every_tenth_step_and_otherwise_walks(scored):
    study, bred = Study(AXES, genetic_every=10, **THESIS).run(bowl, 12), []
    for step in range(12):
        scored.clear()
        study.run(bowl, 1)
        if not set(scored) <= within(1, study.points[-2]):
            bred.append(step)
    assert bred == [0, 10]


def test_refinement_reaches_further_than_any_child():
    def choice(refine):
        study = Study(ordinals(20), refine=refine).add_random(150)
        return bowl(study.ask()[0].point)

    assert choice(refine=True) > -10 > choice(refine=False)


@pytest.mark.parametrize("kernel", ["rbf", "matern", "graph"])
def test_naive_bo_takes_the_untried_point_nearest_to_the_continuous_maximum(kernel, monkeypatch):
    ascend, peaks = NaiveSearch._ascend, []

    def record(self, context, starts):
        found = ascend(self, context, starts)
        scores = context.acquisition.score(found)
        mesh = torch.cartesian_prod(*[torch.linspace(0.01, 5.99, 60).double()] * 2)
        assert scores.max() > context.acquisition.score(mesh).max() - 0.02
        peaks.append(found[scores.argmax()].numpy())
        return found

    monkeypatch.setattr(NaiveSearch, "_ascend", record)
    study = Study(ordinals(2, 7), name="naive-bo", kernel=kernel, initial_trials=8).run(bowl, 8)
    for _ in range(4):
        untried = np.array(list(set(product(range(7), repeat=2)) - set(study.points)))
        chosen = study.run(bowl, 1).points[-1]
        nearest = np.linalg.norm(untried - peaks[-1], axis=1).min()
        assert np.linalg.norm(chosen - peaks[-1]) == pytest.approx(nearest, abs=1e-4)
    assert (1, 2) in study.points


@pytest.mark.parametrize("kernel", ["rbf", "graph"])
def test_naive_bo_takes_unordered_and_locked_axes_and_batches(kernel):
    study = Study(MIXED, name="naive-bo", kernel=kernel).add_random(14)
    assert {suggestion.origin for suggestion in study.ask(6)} == {"model"}
