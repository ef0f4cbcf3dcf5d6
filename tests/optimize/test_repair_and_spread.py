from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nextbest.optimize.search.exchange import exchanges
from tests.optimize.ruled import (
    RuledStudy,
    integer,
    numbers_at,
    problem_of,
    real,
    region_of,
    total,
)


def test_a_repair_ends_just_inside_the_limit_in_floating_point():
    problem = problem_of([real(0.1, 0.7)] * 6, [total(6, at_most=0.9)])
    region, rng = region_of(problem), np.random.default_rng(0)
    repaired = region.repair(region.space.sample(50, rng), rng)
    repaired = repaired[region.allows(repaired)].tolist()
    sums = np.array([sum(numbers_at(problem, point)) for point in repaired])
    assert len(sums) > 45
    assert ((sums <= 0.9) & (sums > 0.9 - 1e-9)).all()


def test_a_forbidden_change_is_paired_with_the_cheapest_to_undo():
    region = region_of(problem_of([integer(0, 2)] * 9, max_changes=4, baseline=(0,) * 9))
    space, rng = region.space, np.random.default_rng(0)
    moves = space.moves(torch.tensor([[2, 2, 2, 2, 0, 0, 0, 0, 0]]), space.changes(99, rng))
    scores = (moves.points * torch.tensor([5, 5, 1, 5, 0, 0, 0, 9, 0])).sum(-1).double()
    context = SimpleNamespace(tried=SimpleNamespace(region=region), rng=rng)
    assert exchanges(context, moves, scores)[0, 0].tolist() == [2, 2, 0, 2, 0, 0, 0, 2, 0]


def test_a_design_fills_the_inside_of_a_simplex():
    study = RuledStudy(problem_of([real(0, 1)] * 3, [total(3, at_least=1, at_most=1)]))
    study.ask(48)
    shares = np.array([numbers_at(study.problem, point) for point in study.points], float)
    assert shares.min() > 0
    # Uniform points have means of 1/3 and standard deviations of 0.236.
    assert shares.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.07)
    assert shares.std(axis=0) == pytest.approx([0.236] * 3, abs=0.06)


def test_a_design_makes_every_change_allowed_and_covers_the_axes_evenly():
    study = RuledStudy(problem_of([integer(0, 4)] * 30, max_changes=5, baseline=(2,) * 30))
    for _ in range(13):
        study.ask()
    changed = np.array(study.points) != 2
    assert changed.sum(axis=1).tolist() == [0] + [5] * 12
    assert set(changed.sum(axis=0)) <= {1, 2, 3}


def test_a_new_change_displaces_an_inherited_one():
    problem = problem_of([integer(0, 4)] * 40, max_changes=2, baseline=(2,) * 40)
    children = torch.full((38, 40), 2)
    children[:, :2], children[range(38), range(2, 40)] = 4, 0
    repaired = region_of(problem).repair(children, np.random.default_rng(0))
    assert torch.equal(repaired[:, 2:], children[:, 2:])
    assert Counter(map(tuple, repaired[:, :2].tolist())).keys() == {(2, 4), (4, 2)}
