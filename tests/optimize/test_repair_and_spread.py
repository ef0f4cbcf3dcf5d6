from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nextbest.optimize.constraints import Linear
from nextbest.optimize.search.local import exchanges
from tests.optimize.ruled import (
    RuledStudy,
    integer,
    numbers_at,
    problem_of,
    real,
    region_of,
    rising,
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


def simplex(count, rng):
    return rng.dirichlet(np.ones(count), 20_000)


def whole_shares(count, whole, rng):
    """Stars and bars: every way to share out `whole` is as likely as any other."""
    bars = np.sort(rng.random((20_000, whole + count - 1)).argsort()[:, : count - 1])
    return np.diff(bars, prepend=-1, append=whole + count - 1) - 1


def three_changes(rng):
    changed = np.hstack([0.375 * simplex(3, rng), np.full((20_000, 5), 0.125)])
    return rng.permuted(changed, axis=1)


def near_a_price(rng):
    shares = rng.dirichlet(np.ones(5), 200_000)
    return shares[abs(shares @ PRICES - 3.2) < 0.02]


PRICES = [2, 3, 3.5, 4, 5]
ONE = {"at_least": 1, "at_most": 1}
UNIFORM = {
    "at most 1": ([real(0, 1)] * 8, [total(8, at_most=1)], {}, lambda rng: simplex(9, rng)[:, 1:]),
    "half of the box": (
        [real(0, 1)] * 2,
        rising(2, 0),
        {},
        lambda rng: np.sort(rng.random((9999, 2))),
    ),
    "steps": (
        [integer(0, 20)] * 8,
        [total(8, at_most=20)],
        {},
        lambda rng: whole_shares(9, 20, rng)[:, 1:],
    ),
    "steps that sum to 20": (
        [integer(0, 20)] * 8,
        [total(8, at_least=20, at_most=20)],
        {},
        lambda rng: whole_shares(8, 20, rng),
    ),
    "shares in order": (
        [real(0, 1)] * 4,
        [total(4, **ONE), *rising(4, 0)],
        {},
        lambda rng: np.sort(simplex(4, rng)),
    ),
    "shares at a price": (
        [real(0, 1)] * 5,
        [total(5, **ONE), Linear(dict(enumerate(PRICES)), 3.2, 3.2)],
        {},
        near_a_price,
    ),
    "beside a rule that never binds": (
        [real(0, 1)] * 20,
        [total(20, at_most=1), Linear(dict(enumerate(np.linspace(1, 2, 20))), at_most=2)],
        {},
        lambda rng: simplex(21, rng)[:, 1:],
    ),
    "three changes": (
        [real(0, 1)] * 8,
        [total(8, **ONE)],
        {"max_changes": 3, "baseline": (2**37,) * 8},
        three_changes,
    ),
}


@pytest.mark.parametrize("case", UNIFORM)
def test_random_points_are_spread_like_uniform_ones(case):
    parameters, linear, rest, uniform = UNIFORM[case]
    problem, rng = problem_of(parameters, linear, **rest), np.random.default_rng(0)
    region = region_of(problem)
    sample = region.sample(1000, rng)
    ours = np.array([numbers_at(problem, p) for p in sample[region.allows(sample)].tolist()], float)
    assert len(ours) > 950
    theirs = uniform(rng)
    for view in (np.ravel, lambda x: x.max(axis=1), lambda x: x[:, 0], lambda x: x.sum(axis=1)):
        expected, spread = view(theirs), view(theirs).std() + 1e-9
        assert view(ours).mean() == pytest.approx(expected.mean(), abs=0.15 * spread)
        assert view(ours).std() == pytest.approx(expected.std(), abs=0.15 * spread)


def test_an_equality_between_log_scales_is_spread_over_all_their_decades():
    problem = problem_of([real(1e-19, 1e-6, log=True)] * 2, [Linear({0: 1, 1: -1}, 0, 0)])
    sample = region_of(problem).sample(1000, np.random.default_rng(0))
    assert np.histogram(sample[:, 0], 4, (0, 2**40))[0] == pytest.approx([250] * 4, abs=50)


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
