import math
import sys

import numpy as np
import pytest

from benchmarks.sections.bilevel import helper, play, vector, verified_gap
from nextbest.problems.bilevel import TP
from nextbest_client import integer, real
from nextbest_client.bilevel import Bilevel, Calls, Level
from tests.client.support import create_study

X = [real("x", 0, 1)]


def answer(result):
    return result["follower"]["parameters"]


def at(x):
    return {f"x{n}": float(value) for n, value in enumerate(x, 1)}


@pytest.mark.parametrize("key", TP)
def test_the_exact_answer_and_the_helpers_both_give_the_published_optimum(key):
    problem, x = TP[key], np.array(TP[key].best_x, float)
    assert problem.leader(x, problem.exact_answer(x)) == pytest.approx(problem.optimum, abs=1e-9)
    assert verified_gap(problem, x, vector(answer(helper(problem)(at(x))), "y")) < 1e-3


def test_a_local_optimum_of_the_follower_is_caught_by_restarts_and_by_the_check():
    problem, x, trap = TP["tp7"], np.array([7.0, 7.0]), {"y1": 7.0, "y2": 7.0}
    stuck = helper(problem, restarts=0, checks=0)(at(x), trap)
    assert stuck["metrics"]["leader"] < problem.optimum
    assert verified_gap(problem, x, vector(answer(stuck), "y")) is None
    checked = helper(problem, restarts=0)(at(x), trap)
    assert checked["metrics"]["leader"] == pytest.approx(-1.96)


def test_a_warm_start_saves_calls():
    warm, cold = (helper(TP["tp9"], restarts=0, checks=0) for _ in range(2))
    start = answer(helper(TP["tp9"])(at([0.5] * 5)))
    warm(at([0.6] * 5), start), cold(at([0.6] * 5))
    assert warm.calls.follower < cold.calls.follower / 2


def test_calls_are_counted_at_both_levels_and_either_may_maximise():
    seen = {"leader": 0, "follower": 0}

    def counted(who, function):
        def call(x, y):
            seen[who] += 1
            return function(x["x"], y["y"])

        return call

    problem = Bilevel(
        Level(X, counted("leader", lambda x, y: x + y), maximize=True),
        Level(
            [real("y", 1e-6, 1e3, log=True)],
            counted("follower", lambda x, y: 1e-9 * (5 - math.log(y / x) ** 2)),
            maximize=True,
        ),
    )
    result = problem({"x": 0.001})
    assert result["metrics"] == {"leader": pytest.approx(0.002, rel=1e-3)}
    assert result["follower"]["value"] == pytest.approx(5e-9)
    assert problem.calls == Calls(**seen)
    assert seen["leader"] == 1


@pytest.mark.parametrize(("sign", "limit", "expected"), [(1, 9, -1), (-1, 9, 1), (-1, 0, -1)])
def test_of_two_equal_answers_the_leader_gets_its_best_allowed_one(sign, limit, expected):
    leader = Level(X, lambda x, y: sign * y["y"], [lambda x, y: y["y"] - limit])
    follower = Level([real("y", -2, 2)], lambda x, y: (y["y"] ** 2 - 1) ** 2)
    result = Bilevel(leader, follower)({"x": 0.5})
    assert answer(result)["y"] == pytest.approx(expected, abs=1e-3)
    assert result["metrics"]["constraint_1"] == pytest.approx(expected - limit, abs=1e-3)


def test_along_a_flat_valley_the_leader_gets_its_best_allowed_answer():
    leader = Level(X, lambda x, y: y["held"] + y["free"], [lambda x, y: 0.01 - y["free"]])
    parameters = [real("held", 0, 1), real("free", 0, 1)]
    follower = Level(parameters, lambda x, y: (y["held"] - x["x"]) ** 2)
    result = Bilevel(leader, follower)({"x": 0.5})
    assert answer(result) == pytest.approx({"held": 0.5, "free": 0.01}, abs=1e-3)
    assert result["metrics"]["constraint_1"] <= 0


def test_each_function_that_names_the_task_is_given_it(client, name):
    wanted = {"day": 0.8, "night": 0.2}
    follower = Level([real("y", 0, 1)], lambda x, y, task: (y["y"] - wanted[task]) ** 2)
    problem = Bilevel(Level(X, lambda x, y: x["x"] + y["y"]), follower)
    study = create_study(client, name, X, objectives={"leader": "minimize"}, tasks=list(wanted))

    def evaluate(parameters, task):
        return problem(parameters, task=task)["metrics"]

    for task in wanted:
        study.optimize(evaluate, trials=1, task=task)
    answers = {t.task: t.metrics["leader"] - t.parameters["x"] for t in study.trials()}
    assert answers == pytest.approx(wanted, abs=1e-4)


def test_a_leader_with_several_objectives_has_each_new_point_of_its_front_checked():
    functions = {"income": lambda x, y: min(y["y"], 0.5), "wear": lambda x, y: x["x"]}
    follower = Level([real("y", 0, 1)], lambda x, y: (y["y"] - x["x"]) ** 2)
    problem = Bilevel(Level(X, functions, maximize={"income": True, "wear": False}), follower)
    unchecked = Bilevel(problem.leader, follower, checks=0)

    def is_checked(x):
        before = problem.calls.follower, unchecked.calls.follower
        expected = pytest.approx({"income": min(x, 0.5), "wear": x}, abs=1e-4)
        assert problem({"x": x})["metrics"] == expected == unchecked({"x": x})["metrics"]
        return problem.calls.follower - before[0] > 2 * (unchecked.calls.follower - before[1])

    assert [is_checked(x) for x in (0.6, 0.2, 0.9)] == [True, True, False]
    with pytest.raises(ValueError, match="must name each"):
        Bilevel(Level(X, functions, maximize={"income": True}), follower)
    with pytest.raises(ValueError, match="Only the leader"):
        Bilevel(problem.leader, Level(X, functions))


def test_no_feasible_answer_is_infeasible_at_little_cost():
    solver = helper(TP["tp6"])
    assert solver({"x1": 1.889})["status"] == "infeasible"
    assert solver.calls == Calls(leader=0, follower=2)


def test_a_discrete_follower_is_refused_by_name():
    with pytest.raises(ValueError, match="the follower's 'n' is not one"):
        Bilevel(Level(X, min), Level([integer("n", 0, 3)], min))


def test_without_scipy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "nextbest_client._follower", raising=False)
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        Bilevel(Level(X, min), Level(X, min))


@pytest.mark.parametrize(("key", "leader_calls"), [("tp6", 14), ("tp7", 14)])
def test_a_study_reaches_an_optimum_on_the_edge_of_what_is_allowed(key, leader_calls, client):
    assert play(client, TP[key], leader_calls, seed=1000)["Gap"] < 0.01
