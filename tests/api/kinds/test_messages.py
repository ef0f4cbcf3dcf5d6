"""What `best`, a plan and a prediction say when their numbers alone would mislead."""

import pytest

from tests.support.api import RANDOM, expect
from tests.support.histories import drawn, grid, integers, limit, linear, moves, row, rows

CELLS = integers("ab")
LIVE = {"a": 4, "b": 4}
AROUND = grid(a=(0, 2, 6, 8, 10), b=(0, 2, 6, 8, 10))
LOAD = [limit("load", at_most=5)]


def bowl(a, b):
    return lambda each: -2 * (each["a"] - a) ** 2 - (each["b"] - b) ** 2


def test_with_a_failed_baseline_no_loss_is_planned_and_noise_is_not_blamed(create):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(row(LIVE, "failed"), *rows(AROUND, bowl(4, 4)))
    plan = study.plan()
    assert (plan["changes"], "repeats" in plan) == ([], False)
    assert "Trial 1, which ran the live configuration, failed" in plan["message"]
    assert "oise" not in plan["message"]
    study.tell({"number": 1}, 0)
    assert study.plan()["message"] is None


def test_with_a_failed_baseline_a_gain_is_planned_and_said_to_be_unmeasured(create):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(row(LIVE, "failed"), *rows(AROUND, bowl(8, 8)))
    plan = study.plan()
    assert (moves(plan), plan["gain"]) == ({"a": 8, "b": 8}, None)
    assert "No gain has been measured" in plan["message"]


def test_an_infeasible_baseline_is_left_even_at_a_loss(create):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(row(LIVE, "infeasible"), *rows(AROUND, bowl(4, 4)))
    plan = study.plan()
    assert plan["result"]["parameters"] == study.best()[0]["parameters"]
    assert "The live configuration is infeasible" in plan["message"]
    assert "tell" not in plan["message"]


def test_a_loss_that_mends_a_limit_says_so_and_so_does_a_plan_too_small_to_mend_it(create):
    def metrics(each):
        return {"reward": sum(each.values()), "load": 2 * max(each.values())}

    study = create(CELLS, baseline=LIVE, constraints=LOAD, seed=0)
    study.add(*rows([LIVE, *AROUND, {"a": 4, "b": 0}, {"a": 0, "b": 4}], metrics))
    whole, smaller = study.plan(), study.plan(max_changes=1)
    assert (moves(whole), whole["gain"]) == ({"a": 2, "b": 2}, -4)
    assert "'load' is 8, and must be at most 5" in whole["message"]
    assert smaller["changes"] == []
    assert "within so few changes" in smaller["message"]


@pytest.mark.parametrize("algorithm", [None, RANDOM], ids=["default", "random"])
def test_an_empty_smaller_plan_points_to_the_whole_one(create, algorithm):
    equal = linear({"a": 1, "b": -1}, at_least=0, at_most=0)
    study = create(CELLS, baseline=LIVE, constraints=[equal, *LOAD], algorithm=algorithm)
    study.add(*(row({"a": a, "b": a}, {"reward": a, "load": a}) for a in range(11)))
    plan = study.plan(max_changes=1)
    assert plan["changes"] == []
    assert "within so few changes" in plan["message"]
    assert "Trial 6" in plan["message"]
    assert "No safe gain" not in plan["message"]


def test_a_plan_towards_a_chosen_trial_says_that_it_loses(create):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(*rows([LIVE, *AROUND], bowl(4, 4)))
    plan = study.plan(trial=2)
    assert plan["gain"] == -48
    assert "worse than the live configuration" in plan["message"]


@pytest.mark.parametrize("status", ["failed", "infeasible"])
def test_a_smaller_plan_whose_check_fails_names_it(create, status):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(*rows([LIVE, *AROUND], bowl(8, 8)))
    first = study.plan(max_changes=1)
    assert (moves(first), first["simulated"]) == ({"a": 8}, False)
    study.add({"parameters": first["result"]["parameters"]})
    check = study.tell(study.ask_one(), status=status)
    plan = study.plan(max_changes=1)
    assert plan["predicted_gain"] > 10
    assert f"Trial {check['number']}" in plan["message"]
    assert status == "failed" or moves(plan) != moves(first)


def test_a_smaller_plan_whose_check_breaks_a_limit_is_not_planned_again(create):
    study = create(CELLS, baseline=LIVE, constraints=LOAD, seed=0)
    study.add(*rows([LIVE, *AROUND], lambda each: {"reward": bowl(8, 8)(each), "load": 1}))
    first = study.plan(max_changes=1)
    assert moves(first) == {"a": 8}
    study.add(row(first["result"]["parameters"], {"reward": -16, "load": 9}))
    plan = study.plan(max_changes=1)
    assert moves(plan) != moves(first)
    assert plan["changes"] or plan["message"]


def test_a_smaller_plan_whose_check_comes_true_is_simulated(create):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(*rows([LIVE, *AROUND], bowl(8, 8)))
    study.add(*rows([study.plan(max_changes=1)["result"]["parameters"]], bowl(8, 8)))
    plan = study.plan(max_changes=1)
    assert (moves(plan), plan["gain"], plan["message"]) == ({"a": 8}, 32, None)


@pytest.mark.parametrize("most", [{}, {"max_changes": 1}])
def test_when_nearly_every_trial_broke_a_limit_the_plan_says_to_go_on(create, most):
    study = create(CELLS, baseline=LIVE, constraints=LOAD, seed=0)
    others = [each for each in drawn(CELLS, 60) if each != LIVE][:39]
    study.add(
        row(LIVE, {"reward": 0, "load": 1}),
        *rows(others, lambda each: {"reward": each["a"] - 5, "load": 9}),
    )
    plan = study.plan(**most)
    assert plan["changes"] == []
    assert "No safe gain has been found yet: 39 of 40" in plan["message"]
    assert "Go on" in plan["message"]


def test_with_nothing_safe_best_says_so(create):
    study = create(CELLS, constraints=LOAD)
    study.add(row(LIVE, {"reward": 1, "load": 9}), row(AROUND[0], "failed"))
    reply = expect(study.get("/best"))
    assert reply["best"] == []
    assert "2 of 2" in reply["message"]


def test_a_prediction_says_what_stands_against_its_configuration(create):
    rules = [linear({"a": 1, "b": 1}, at_most=18), limit("load", at_most=8.5)]
    study = create(CELLS, constraints=rules, seed=0)
    study.add(
        *rows(
            [
                each
                for each in grid(a=range(0, 11, 2), b=range(0, 11, 2))
                if sum(each.values()) < 19
            ],
            lambda c: "infeasible" if c["a"] > 6 else {"reward": c["a"], "load": c["b"]},
        )
    )
    assert study.predict({"a": 3, "b": 3})["message"] is None
    assert "infeasible" in study.predict({"a": 9, "b": 3})["message"]
    assert "must be at most 8.5" in study.predict({"a": 3, "b": 9})["message"]
    assert "18" in study.predict({"a": 10, "b": 9})["message"]


def test_a_metric_that_sits_on_its_limit_raises_no_alarm_and_bars_no_plan(create):
    study = create(CELLS, baseline=LIVE, constraints=[limit("faults", at_most=0)], seed=0)
    study.add(
        *rows([LIVE, *AROUND], lambda c: {"reward": bowl(8, 8)(c), "faults": 1 * (not c["b"])})
    )
    assert moves(study.plan(max_changes=1)) == {"a": 8}
    assert study.predict({})["message"] is study.predict({"a": 8})["message"] is None
    assert "must be at most 0" in study.predict({"b": 0})["message"]


def test_a_mistyped_baseline_is_doubted_wherever_it_bears(create):
    study = create(CELLS, baseline=LIVE, seed=0)
    study.add(row(LIVE, 9000), *rows(AROUND, bowl(8, 8)))
    for reply in (expect(study.get("/best")), study.plan(), study.predict({})):
        assert "rests on trial 1," in reply["message"]
    assert study.predict({"a": 10, "b": 10})["message"] is None


def test_best_names_the_tasks_for_which_nothing_is_safe(create):
    tasks = {"goal": "per_task", "items": [{"name": "day"}, {"name": "night"}]}
    study = create(CELLS, tasks=tasks, constraints=LOAD, seed=0)
    for task, load in (("day", 1), ("night", 9)):
        study.add(*(row(each, {"reward": each["a"], "load": load}, task=task) for each in AROUND))
    reply = expect(study.get("/best", wait=120))
    assert [entry["task"] for entry in reply["best"]] == ["day"]
    assert "Nothing safe is known yet for 'night'" in reply["message"]
