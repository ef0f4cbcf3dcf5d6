"""Budgets on changes that differ in cost."""

import itertools
import random

import numpy as np
import pytest
import torch

from nextbest.optimize.constraints import ChangeBudget, plan_budget
from nextbest.optimize.contract import Axis
from tests.optimize.ruled import RuledStudy, integer, keeps, problem_of, real, region_of, total

COSTS = [0, 0.1, 0.1, 0.2, 0.7, 1, 3]


def random_problem(seed):
    """Five digits and an order of three, under up to three budgets and perhaps a sum."""
    rng = random.Random(seed)
    budgets = tuple(
        ChangeBudget(
            rng.choice([0, 0.3, 0.8, 2, 4]), {axis: rng.choice(COSTS) for axis in range(6)}
        )
        for _ in range(rng.randint(1, 3))
    )
    item = Axis(3, ordered=False), integer(0, 2)[1]
    return problem_of(
        [integer(0, 2)] * 5 + [item] * 3,
        rng.choice([[], [total(4, at_least=4, at_most=4)], [total(3, at_most=3)]]),
        budgets=budgets,
        baseline=(1,) * 5 + (0, 1, 2),
        permutations=(range(5, 8),),
    )


@pytest.mark.parametrize("seed", range(30))
def test_the_region_its_listing_and_its_repairs_agree_with_exact_arithmetic(seed):
    problem, rng = random_problem(seed), np.random.default_rng(seed)
    region = region_of(problem)
    digits, orders = itertools.product(range(3), repeat=5), itertools.permutations(range(3))
    every = [digit + order for digit, order in itertools.product(digits, orders)]
    wanted = [list(point) for point in every if keeps(problem, point)]

    def inside(points):
        return sorted(points[region.allows(points)].tolist())

    assert inside(torch.tensor(every)) == wanted
    assert inside(torch.cat(list(region.listed(len(every))))) == wanted
    for points in (region.sample(50, rng), region.repair(region.space.sample(50, rng), rng)):
        assert len(inside(points)) >= (1 if problem.rules.linear else 50)


def test_a_listing_does_not_branch_on_what_it_cannot_afford():
    """The 200 dear axes would give each of the cheap points 200,000 more to refuse."""
    budget = ChangeBudget(2, dict.fromkeys(range(200), 3))
    parameters = [integer(0, 1000)] * 200 + [integer(0, 2)] * 10
    region = region_of(problem_of(parameters, budgets=(budget,), baseline=(0,) * 210))
    assert len(torch.cat(list(region.listed(0)))) == 1 + 10 * 2 + 45 * 4


def test_the_integer_programme_pays_for_what_it_changes():
    """Only the two cheap ones can both move, which any change of the total needs."""
    budgets = (ChangeBudget(0.3, {0: 0.1, 1: 0.2, 2: 0.25, 3: 0.25}), ChangeBudget(3))
    sums = [total(4, at_least=200, at_most=200)]
    problem = problem_of([integer(0, 100)] * 4, sums, budgets=budgets, baseline=(50,) * 4)
    region, rng = region_of(problem), np.random.default_rng(0)
    solved = [region.solve(rng)[0].tolist() for _ in range(8)]
    assert all(keeps(problem, point) for point in solved)
    assert any(point[0] != 50 for point in solved)


@pytest.mark.parametrize("most", [3, 4, 10])
def test_a_design_tries_dear_changes_as_often_as_cheap_ones(most):
    budget = ChangeBudget(most, dict.fromkeys(range(0, 20, 2), 3))
    fields = {"baseline": (0,) * 20, "options": {"initial_trials": 40}}
    study = RuledStudy(problem_of([real(0, 1)] * 20, budgets=(budget,), **fields))
    study.ask(31)
    changed = np.array(study.points[1:]) != 0
    assert (changed @ budget.by_axis(20)).tolist() == [most] * 30
    dear, cheap = changed.sum(axis=0).reshape(10, 2).T
    assert dear.min() >= 2
    assert dear.mean() == pytest.approx(cheap.mean(), abs=1)


def test_a_plan_counts_in_the_first_costs_that_there_are():
    budgets = ChangeBudget(5), ChangeBudget(9, {1: 3}), ChangeBudget(2, {0: 0})
    assert plan_budget(budgets, 4) == ChangeBudget(4, {1: 3})
    assert plan_budget(budgets[:1]).by_axis(2).tolist() == [1, 1]
