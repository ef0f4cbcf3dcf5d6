from itertools import pairwise

import pytest

from tests.support.api import RANDOM, TILTS, configurations, expect, faults, tilts

LOAD = {"type": "metric", "metric": "load", "at_most": 5}
TWO = {"speed": "maximize", "cost": "minimize"}


def row(a, **metrics):
    return {"parameters": tilts(a), "metrics": metrics}


def leaders(study):
    return [entry["trial"] for entry in study.best()]


def test_the_baseline_comes_first_with_its_live_values_unless_it_was_imported(create, http):
    live = tilts(5, 11.5)
    study = create(baseline=live, algorithm=RANDOM)
    first, second = study.ask(2)["trials"]
    assert (first["origin"], first["parameters"], second["origin"]) == ("baseline", live, "initial")
    http.delete(study.path)
    study = create(baseline=live, algorithm=RANDOM)
    study.add({"parameters": live, "value": 1})
    assert study.ask_one()["parameters"] != live


def test_limits_on_changes_leave_a_few_configurations_and_then_none(create):
    power = {"name": "power", "type": "float", "low": 0, "high": 2, "step": 0.3}
    limits = [
        {"type": "max_changes", "count": 1},
        {"type": "max_step", "amount": 0.4},
        {"type": "max_step", "amount": 0, "parameters": ["a"]},
    ]
    study = create([power, TILTS[0]], baseline={"power": 0.8, "a": 4}, constraints=limits)
    ask = study.ask(9)
    assert sorted(trial["parameters"]["power"] for trial in ask["trials"]) == [0.6, 0.8, 0.9, 1.2]
    assert ask["reason"] == "pending"
    for trial in ask["trials"]:
        study.tell(trial, 1)
    assert study.ask()["reason"] == "exhausted"


def test_seven_integers_that_must_increase_are_not_exhausted_early(create):
    names = [f"x{i}" for i in range(7)]
    rising = [
        {"type": "linear", "coefficients": {later: 1, earlier: -1}, "at_least": 1}
        for earlier, later in pairwise(names)
    ]
    parameters = [{"name": name, "type": "integer", "low": 0, "high": 20} for name in names]
    study = create(parameters, constraints=rising, algorithm={"initial_trials": 3}, seed=0)
    trials = study.run(6, lambda x: -sum(x.values())) + study.ask(4)["trials"]
    assert len(set(configurations(trials))) == 10
    assert all(a < b for trial in trials for a, b in pairwise(trial["parameters"].values()))


def test_constraints_that_nothing_keeps_end_the_ask(create):
    study = create(constraints=[{"type": "linear", "coefficients": {"a": 1}, "at_least": 11}])
    ask = study.ask()
    assert (ask["status"], ask["trials"], ask["reason"]) == ("done", [], "no_feasible_point")


def test_a_configuration_that_breaks_a_rule_can_be_recorded_but_not_queued(create):
    wide = [{"name": "x", "type": "integer", "low": 0, "high": 10**12}]
    study = create(wide, constraints=[{"type": "linear", "coefficients": {"x": 1}, "at_most": 5}])
    within, beyond = {"parameters": {"x": 5}}, {"parameters": {"x": 6}}
    refusal = faults(study.post("/trials", trials=[within, beyond]))
    assert "the sum is 6" in refusal["trials[1].parameters"]
    *_, failed = study.add(
        within | {"value": 1}, beyond | {"value": 2}, beyond | {"status": "failed"}
    )
    study.tell(failed, 3)
    assert leaders(study) == [1]


@pytest.mark.parametrize("noisy", [False, True])
def test_a_better_result_that_breaks_a_metric_constraint_is_best_in_no_view(create, noisy):
    study = create(constraints=[LOAD], baseline=tilts(), noisy=noisy)
    study.add(row(6, reward=9, load=5.1))
    assert study.best() == []
    study.add(row(2, reward=1, load=1), row(4, reward=5, load=5), row(4, reward=5, load=5))
    assert leaders(study) == [3]
    assert expect(study.get("/plan"))["result"]["trial"] == 3
    assert "breaks" in faults(study.get("/plan", trial=1))["trial"]


def test_a_tasks_best_keeps_a_metric_constraint(create):
    tasks = {"goal": "per_task", "items": [{"name": "day"}, {"name": "night"}]}
    study = create(TILTS[:1], constraints=[LOAD], tasks=tasks)
    study.add(
        *(
            {"parameters": {"a": a}, "task": task, "metrics": {"reward": a, "load": a + shift}}
            for task, shift in (("day", 0), ("night", -4))
            for a in TILTS[0]["values"]
        )
    )
    assert {each["task"]: each["parameters"]["a"] for each in study.best()} == {
        "day": 4,
        "night": 8,
    }


def test_relative_bounds_wait_for_the_baseline_and_follow_its_results(create):
    study = create(constraints=[LOAD | {"at_most": 1.5, "relative": True}], baseline=tilts())
    study.add(row(4, reward=2, load=14), row(6, reward=3, load=20))
    assert study.best() == []
    (live,) = study.add(row(2, reward=1, load=10))
    assert leaders(study) == [1]
    (replicate,) = study.add(row(2, reward=1, load=20))
    assert leaders(study) == [2]
    expect(study.exclude(replicate))
    assert leaders(study) == [1]
    expect(study.exclude(live))
    assert study.best() == expect(study.get("/plan"))["changes"] == []


def test_a_tell_covers_every_objective_and_constrained_metric(create):
    study = create(objectives=TWO, constraints=[LOAD])
    (trial,) = study.add({"parameters": tilts()})

    def refusal(**tell):
        return faults(study.act(trial, "tell", **tell))

    assert "several objectives" in refusal(value=1)["value"]
    assert "objective, 'cost'" in refusal(metrics={"speed": 1, "load": 1})["metrics"]
    assert "constrained metric, 'load'" in refusal(metrics={"speed": 1, "cost": 1})["metrics"]
    assert "not supported" in refusal(metrics={}, parts={"a": 1})["parts"]


def test_best_is_the_pareto_set_as_results_come_and_go(create):
    study = create(objectives=TWO, constraints=[LOAD])
    told = [(1, 1, 0), (3, 3, 0), (2, 4, 0), (3, 3, 0), (9, 0, 6)]
    study.add(*(row(2, speed=speed, cost=cost, load=load) for speed, cost, load in told))
    assert leaders(study) == [2, 1]
    (bogus,) = study.add(row(4, speed=4, cost=2, load=0))
    assert leaders(study) == [6, 1]
    expect(study.exclude(bogus))
    assert leaders(study) == [2, 1]
    expect(study.exclude(bogus, False))
    assert leaders(study) == [6, 1]
