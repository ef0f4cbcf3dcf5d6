"""A baseline with tasks, on a function small enough to be told in full."""

import pytest

from tests.support.api import RANDOM, expect, faults
from tests.support.commands import nextbest
from tests.support.histories import grid, integers, limit, moves, row

CELLS, LIVE = integers("ab", 3), {"a": 0, "b": 0}
PEAKS = {"day": (3, 1), "night": (1, 2)}
NO_MORE_LOAD = limit("load", at_most=1.5, relative=True)
TWO = {"reward": "maximize", "load": "minimize"}


def tasks(goal):
    return {"goal": goal, "items": [{"name": "day", "weight": 3}, {"name": "night"}]}


def truth(each, task):
    a, b = PEAKS[task]
    load = 10 + each["a"] if task == "day" else 2 + each["a"]
    return {"reward": 20 - (each["a"] - a) ** 2 - (each["b"] - b) ** 2, "load": load}


def on(task, a, b, **changes):
    each = {"a": a, "b": b}
    return row(each, truth(each, task) | changes, task=task)


def everything(*names):
    return [on(task, **each) for task in names for each in grid(a=range(4), b=range(4))]


@pytest.fixture
def start(create):
    return lambda goal, **fields: create(CELLS, baseline=LIVE, tasks=tasks(goal), **fields)


def handed(reply):
    return [(trial["origin"], trial["task"]) for trial in reply["trials"]]


def test_the_baseline_comes_first_on_each_task_within_the_budget(start):
    study = start("average", budget=3)
    assert handed(study.ask(2, task="night")) == [("baseline", "night"), ("initial", "night")]
    reply = study.ask(2)
    assert (handed(reply), reply["reason"]) == ([("baseline", "day")], "budget")
    assert reply["trials"][0]["parameters"] == LIVE


def test_an_imported_baseline_is_run_only_where_it_is_missing(start):
    study = start("per_task")
    study.add(on("day", 0, 0))
    assert [each for each in handed(study.ask(4)) if "baseline" in each] == [("baseline", "night")]


def test_each_task_has_a_plan_within_its_own_relative_limit(start):
    study = start("per_task", constraints=[NO_MORE_LOAD])
    study.add(*everything("day", "night"))
    for task, changes, gain in (("day", {"a": 3, "b": 1}, 10), ("night", {"a": 1, "b": 2}, 5)):
        plan = study.plan(task=task)
        assert (moves(plan), plan["gain"], plan["simulated"]) == (changes, gain, True)
        assert plan["baseline"]["metrics"] == truth(LIVE, task)
        assert study.trial({"number": plan["result"]["trial"]})["task"] == plan["result"]["task"]
        assert plan["baseline"]["task"] == plan["result"]["task"] == task
    assert moves(study.plan(task="night", max_changes=1)) == {"b": 2}
    assert "is required" in faults(study.get("/plan"))["task"]
    assert "not a task" in faults(study.get("/plan", task="dusk"))["task"]
    assert "must be at most 3" in study.predict({"a": 3}, task="night")["message"]
    assert study.predict({"a": 3}, task="day")["message"] is None


def test_the_plan_of_the_average_keeps_the_limit_on_every_task(start):
    study = start("average", constraints=[NO_MORE_LOAD])
    study.add(*everything("day", "night"))
    plan, (best,) = study.plan(), study.best()
    assert moves(plan) == best["parameters"] == {"a": 1, "b": 1}
    assert plan["baseline"]["trials"] == {"day": 1, "night": 17}
    assert plan["result"]["trials"] == best["trials"] == {"day": 6, "night": 22}
    assert plan["result"]["metrics"] == best["metrics"] == {"reward": 16.75, "load": 9}
    assert (plan["result"]["trial"], plan["gain"], plan["message"]) == (None, 5.5, None)
    assert "constraint of the study on 'night'" in faults(study.get("/plan", trial=14))["trial"]
    assert "leave it out" in faults(study.get("/plan", task="day"))["task"]


@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_a_task_without_the_baselines_result_waits_for_it(start, goal):
    study = start(goal, constraints=[NO_MORE_LOAD])
    study.add(*everything("day"), *everything("night")[1:])
    best = expect(study.get("/best", wait=120))
    assert [entry["task"] for entry in best["best"]] == ["day"] * (goal == "per_task")
    plan = study.plan(**{"task": "night"} if goal == "per_task" else {})
    assert (plan["changes"], plan["message"]) == ([], best["message"])
    assert "Run the live configuration on 'night'" in best["message"]
    study.add(row(LIVE, "failed", task="night"))
    failed = "Trial 32, which ran the live configuration on 'night', failed"
    assert failed in expect(study.get("/best", wait=120))["message"]
    study.add(on("night", 0, 0))
    assert study.best()[-1]["parameters"]["a"] == 1


def test_a_live_configuration_that_breaks_a_limit_on_one_task_is_left(start):
    study = start("average", constraints=[limit("load", at_least=3)])
    study.add(*everything("day", "night"))
    assert "breaks a constraint on 'night': its 'load' is 2" in study.plan()["message"]


@pytest.mark.parametrize("algorithm", [{}, RANDOM])
@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_a_plan_leads_to_a_result_of_another_task_as_it_was_told(create, goal, algorithm):
    parameters = [{"name": "a", "type": "float", "low": 0, "high": 3}, CELLS[1]]
    study = create(parameters, baseline=LIVE, tasks=tasks(goal), algorithm=algorithm)
    study.add(on("day", 0, 0), on("night", 0, 0), on("day", 4 / 3, 2))
    query = {"trial": 3} | ({"task": "night"} if goal == "per_task" else {})
    plan = study.plan(**query)
    assert (moves(plan), plan["simulated"], plan["gain"]) == ({"a": 4 / 3, "b": 2}, False, None)
    assert "un it on 'night' before you apply it" in plan["message"]
    study.add(on("night", 4 / 3, 2))
    plan = study.plan(**query)
    gain = 44 / 9 if goal == "per_task" else 3 / 4 * 56 / 9 + 1 / 4 * 44 / 9
    assert (plan["simulated"], plan["gain"]) == (True, pytest.approx(gain))


def queued(study):
    return [(trial["task"], trial["parameters"]["a"]) for trial in study.trials(status="queued")]


def test_the_command_line_queues_a_plan_on_the_tasks_that_lack_it(start, server, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    study = start("average")
    study.add(on("day", 0, 0), on("night", 0, 0), on("day", 2, 1))
    nextbest("plan", study.name, "--trial", 3, "--queue")
    assert queued(study) == [("night", 2)]


def test_a_doubt_about_the_average_is_settled_on_every_task(start, server, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    study = start("average", noisy=True, algorithm=RANDOM)
    for a, rewards in ((0, (10, 14)), (1, (11, 15))):
        study.add(*(on(task, a, 0, reward=reward) for task in PEAKS for reward in rewards))
    plan = study.plan()
    assert (plan["gain"], plan["repeats"]["trials"]) == (1, [1, 3, 5, 7])
    assert "and the live configuration on every task" in plan["message"]
    nextbest("plan", study.name, "--queue")
    runs = [(task, a) for task in PEAKS for a in (0, 1)]
    assert sorted(queued(study)) == sorted(runs * plan["repeats"]["times"])


@pytest.mark.parametrize("goal", ["per_task", "average"])
def test_best_is_the_front_of_the_average_or_of_each_task_in_turn(start, goal):
    study = start(goal, objectives=TWO)
    study.add(*everything("day", "night"))
    fronts = {
        "per_task": [*(("day", a, 1) for a in (3, 2, 1, 0)), ("night", 1, 2), ("night", 0, 2)],
        "average": [(None, a, 1) for a in (2, 1, 0)],
    }
    best = study.best()
    assert [(each.get("task"), *each["parameters"].values()) for each in best] == fronts[goal]
    assert {str(each["predicted"]["load"]["sd"]) for each in best} == {"0.0"}
    chosen = {"trial": best[0]["trial"], "task": "day"} if goal == "per_task" else {"trial": 26}
    assert study.plan(**chosen)["result"]["metrics"] == best[0]["metrics"]


def test_a_follower_starts_from_an_answer_on_the_same_task_if_there_is_one(create):
    study = create(CELLS, tasks=tasks("average"), follower={"parameters": integers("x")})

    def start_at(a, b, task):
        study.add({"parameters": {"a": a, "b": b}, "task": task})
        return study.ask_one()["follower_start"]

    study.add(on("day", 0, 0) | {"follower": {"parameters": {"x": 1}}})
    assert start_at(0, 1, "night") == {"x": 1}
    study.add(on("night", 3, 3) | {"follower": {"parameters": {"x": 2}}})
    assert (start_at(0, 0, "night"), start_at(3, 3, "day")) == ({"x": 2}, {"x": 1})
