import itertools

import numpy as np
import pytest

from nextbest.problems.catalogue import PROBLEMS
from nextbest.problems.contamination import contamination
from nextbest.problems.ising import ising_grid
from nextbest.problems.labs import labs, merit_factor
from nextbest.problems.long_search import coordinate_search
from nextbest.problems.pest_control import pest_control
from nextbest.problems.problem import Problem, numbered, with_moved_optimum
from nextbest.problems.quadratic import binary_quadratic, random_positive_definite


def every_configuration(problem):
    return list(itertools.product(*map(range, problem.sizes)))


def mean_best_of_200_guesses(problem):
    return problem.random_values(2000).reshape(10, 200).max(axis=1).mean()


@pytest.mark.parametrize(("choice", "cost"), [(0, 22.27), (1, 20.08), (3, 12.32), (4, 12.57)])
def test_a_constant_pest_control_plan_has_its_published_cost(choice, cost):
    assert pest_control().evaluate((choice,) * 25) == pytest.approx(-cost, abs=0.005)


@pytest.mark.parametrize(("choice", "cost"), [(0, 23.22), (1, 24.00)])
def test_a_constant_contamination_plan_has_its_published_cost(choice, cost):
    assert contamination().evaluate((choice,) * 25) == pytest.approx(-cost, abs=0.005)


@pytest.mark.parametrize(
    ("build", "best", "random_search", "tolerance"),
    [
        (pest_control, -12.03, -16, 0.3),
        (contamination, -21.44, -22.03, 0.1),
        (labs, 8.17, 2.2, 0.2),
    ],
)
def test_the_best_known_and_random_search_match_the_published_figures(
    build, best, random_search, tolerance
):
    assert build().best_known() == pytest.approx(best, abs=0.005)
    assert mean_best_of_200_guesses(build()) == pytest.approx(random_search, abs=tolerance)


def test_the_barker_sequence_of_13_has_six_sidelobes_of_one():
    assert merit_factor((1, 1, 1, 1, 1, 0, 0, 1, 1, 0, 1, 0, 1)) == pytest.approx(13**2 / (2 * 6))


def test_the_quadratic_matrix_is_the_one_that_scikit_learn_makes():
    datasets = pytest.importorskip("sklearn.datasets")
    expected = datasets.make_spd_matrix(12, random_state=5)
    assert random_positive_definite(12, 5) == pytest.approx(expected)


def test_the_quadratic_problem_charges_one_for_each_bit_and_has_its_matrix_as_graph():
    problem, matrix = binary_quadratic(5), random_positive_definite(12, 5)
    expected = matrix[0, 0] + 2 * matrix[0, 2] + matrix[2, 2] - 2
    assert problem.evaluate((1, 0, 1) + (0,) * 9) == pytest.approx(expected)
    assert problem.graph["x01"]["x03"]["weight"] == matrix[0, 2]
    assert problem.graph.graph["threshold"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_ising_optimum_agrees_with_enumeration(seed):
    problem = ising_grid(seed, side=3)
    enumerated = max(map(problem.evaluate, every_configuration(problem)))
    assert problem.best_known() == pytest.approx(enumerated)


def test_the_long_search_gets_past_local_optima():
    problem = ising_grid(0, side=4)
    one, many = (coordinate_search(problem.evaluate, problem.sizes, starts) for starts in (1, 100))
    assert one < many == pytest.approx(problem.best_known())


def test_moving_the_optimum_changes_its_place_and_no_value():
    plain = Problem(numbered("x", 4, 3), lambda levels: -sum(levels), lambda: 0)
    configurations = every_configuration(plain)
    values = sorted(map(plain.evaluate, configurations))
    moved = [with_moved_optimum(plain, seed) for seed in range(5)]
    assert all(sorted(map(problem.evaluate, configurations)) == values for problem in moved)
    assert len({max(configurations, key=problem.evaluate) for problem in moved}) > 3


def test_noise_is_three_tenths_of_the_spread_and_repeats_with_its_seed():
    problem = PROBLEMS["network-12-noisy"](0)
    levels, observe = (2,) * 12, problem.observer(7)
    told = [observe(levels) for _ in range(400)]
    spread = problem.random_values(400).std()
    assert np.std(told) == pytest.approx(0.3 * spread, rel=0.15)
    assert np.mean(told) == pytest.approx(problem.evaluate(levels), abs=0.05 * spread)
    assert problem.observer(7)(levels) == told[0]


@pytest.mark.parametrize("name", [name for name in PROBLEMS if "noisy" not in name])
def test_a_seed_fixes_a_problem_and_another_seed_changes_it(name):
    first, again, other = (PROBLEMS[name](seed) for seed in (0, 0, 1))
    levels = first.sample(np.random.default_rng(0))
    assert first.observer(0)(levels) == again.evaluate(levels) != other.evaluate(levels)
