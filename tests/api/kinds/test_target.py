"""A cheap simulator beside the accurate one, through the service."""

import json
import random
import re

import pytest

from nextbest_client import Client
from tests.support.api import expect, faults, spec
from tests.support.commands import nextbest, refused
from tests.support.histories import grid, integers, limit, moves, row

CELLS, LIVE = integers("abc", 6), {"a": 0, "b": 0, "c": 0}
# The target comes last, so that nothing works merely because it is the first.
ITEMS = [{"name": "coarse", "cost": 0.1}, {"name": "accurate"}]
TASKS = {"goal": "target", "target": "accurate", "items": ITEMS}


def truth(each, task):
    """The coarse one has another unit and offset, and its peak is one step off."""
    peak = 4 if task == "accurate" else 5
    reward = 40 - (each["a"] - peak) ** 2 - (each["b"] - 3) ** 2 - (each["c"] - 2) ** 2
    load = 10 + each["a"]
    if task == "accurate":
        return {"reward": reward, "load": load}
    return {"reward": 900 + 30 * reward, "load": 1000 - load}


def on(task, a=0, b=0, c=0):
    each = {"a": a, "b": b, "c": c}
    return row(each, truth(each, task), task=task)


def run(study, trials, count=1, simulate=truth):
    asked = []
    while len(asked) < trials:
        for trial in study.ask(count)["trials"]:
            study.tell(trial, metrics=simulate(trial["parameters"], trial["task"]))
            asked.append(trial)
    return asked


@pytest.fixture
def start(create):
    return lambda **fields: create(CELLS, **{"baseline": LIVE, "tasks": TASKS} | fields)


@pytest.mark.parametrize(
    ("tasks", "field", "words"),
    [
        ({"target": None}, "tasks.target", "one of"),
        ({"target": "exact"}, "tasks.target", "one of"),
        ({"goal": "average"}, "tasks.target", "only for the goal"),
        ({"items": [{"name": "accurate", "weight": 2}]}, "tasks.items", "`weight` means nothing"),
        ({"items": [{"name": "accurate", "cost": 0}]}, "tasks.items[0].cost", "0"),
    ],
)
def test_a_wrong_spec_names_its_fault(http, name, tasks, field, words):
    reply = http.post("/v1/studies", json=spec(name, CELLS, tasks=TASKS | tasks))
    assert words in faults(reply)[field]


def test_most_trials_are_cheap_and_best_is_the_targets_best_result(start):
    study = start(budget=30)
    asked = run(study, 30, count=3)
    tasks = [trial["task"] for trial in asked]
    assert (tasks[0], asked[0]["origin"]) == ("accurate", "baseline")
    assert tasks.count("coarse") > tasks.count("accurate")
    assert study.ask()["reason"] == "budget"
    (best,) = study.best()
    own = [truth(each["parameters"], "accurate") for each in asked if each["task"] == "accurate"]
    assert best["task"] == study.trial({"number": best["trial"]})["task"] == "accurate"
    assert best["metrics"]["reward"] == max(each["reward"] for each in own) >= 39
    assert "It learns from 'coarse', which has a correlation of 0.9" in study.model()
    assert [item["cost"] for item in expect(study.get())["tasks"]["items"]] == [0.1, 1]

    elsewhere = {"a": 3, "b": 4, "c": 1}
    for task in (None, "accurate", "coarse"):
        predicted = study.predict(elsewhere, task=task)["predicted"]["reward"]["mean"]
        assert predicted == pytest.approx(truth(elsewhere, task or "accurate")["reward"], rel=0.06)
    checks = study.insights()["model"]["leave_one_out"]
    assert {asked[each["trial"] - 1]["task"] for each in checks} == {"accurate"}


@pytest.mark.parametrize("noisy", [False, True])
def test_cheap_results_alone_make_no_best_and_no_plan(start, noisy):
    study = start(noisy=noisy)
    study.add(*(on("coarse", **each) for each in grid(a=[0, 5], b=[0, 3], c=[0, 2])))
    reply = expect(study.get("/best"))
    assert reply == {"best": [], "message": "The target, 'accurate', has no result yet."}
    assert study.plan()["changes"] == []
    study.add(on("accurate"), on("accurate", a=1))
    assert [each["parameters"] for each in study.best()] == [LIVE | {"a": 1}]


def test_a_plan_is_checked_on_the_target_and_held_to_its_baseline(start):
    study = start(constraints=[limit("load", at_most=1.3, relative=True)])
    safe, unsafe = {"a": 3, "b": 3, "c": 2}, {"a": 4, "b": 3, "c": 2}
    study.add(on("accurate"), on("accurate", **safe), on("accurate", **unsafe))
    # Every stage has a cheap result, and the cheap baseline has none.
    study.add(*[on("coarse", **each) for each in grid(a=[0, 3], b=[0, 3], c=[0, 2])][1:])
    assert expect(study.get("/best"))["message"] is None
    plan = study.plan(stages=2)
    assert (moves(plan), plan["gain"], plan["simulated"]) == (safe, 28, True)
    assert plan["baseline"]["task"] == plan["result"]["task"] == "accurate"
    assert [(each["task"], each["trial"]) for each in plan["stages"]] == [
        ("accurate", None),
        ("accurate", 2),
    ]
    assert moves(study.plan(task="accurate")) == safe
    assert "for its target" in faults(study.get("/plan", task="coarse"))["task"]
    cheap = study.plan(trial=6)
    assert (moves(cheap), cheap["simulated"]) == ({"b": 3, "c": 2}, False)
    assert "on 'accurate'" in cheap["message"]


def test_noise_is_stated_in_the_targets_units(start):
    study, rng = start(noisy=True), random.Random(0)
    for each in grid(a=[0, 2, 5], b=[0, 3], c=[0, 2]):
        for task, sd in [("accurate", 1), ("coarse", 30)] * 2:
            reward = truth(each, task)["reward"] + rng.gauss(0, sd)
            study.add(row(each, {"reward": reward}, task=task))
    study.ask()
    assert 0.3 < float(re.search(r"scatter of about ([\d.]+)", study.model())[1]) < 3


def test_an_ask_that_names_its_task_gets_it(start):
    study = start()
    for task in ("coarse", "accurate") * 3:
        trials = study.ask(3, task=task)["trials"]
        assert [each["task"] for each in trials] == [task] * 3
        for trial in trials:
            study.tell(trial, metrics=truth(trial["parameters"], task))
    assert "It learns from" in study.model()
    assert [each["parameters"]["c"] for each in study.ask(4, fixed={"c": 6})["trials"]] == [6] * 4


def test_a_cheap_baseline_that_was_imported_is_not_run_again(start):
    study = start()
    study.add(on("coarse"))
    first, *others = study.ask(4)["trials"]
    assert (first["parameters"], first["task"], len(others)) == (LIVE, "accurate", 3)
    assert LIVE not in [each["parameters"] for each in others]


def test_the_front_is_the_targets(start):
    study = start(objectives={"reward": "maximize", "load": "minimize"})

    def agreeing(each, task):
        return truth(each, task) | {"load": truth(each, "accurate")["load"] * len(task)}

    asked = run(study, 24, count=4, simulate=agreeing)
    assert {each["task"] for each in asked if each["origin"] == "model"} == {"accurate", "coarse"}
    assert len(front := study.best()) > 1
    assert all(each["metrics"] == agreeing(each["parameters"], "accurate") for each in front)


def test_a_study_ends_once_the_target_is_used_up(create):
    study = create(integers("a", 2), tasks=TASKS | {"items": [{"name": "coarse"}, ITEMS[1]]})
    reply = study.ask(5)
    assert [each["task"] for each in reply["trials"]] == ["accurate"] * 3
    for trial in reply["trials"]:
        study.tell(trial, 1.0)
    assert study.ask()["reason"] == "exhausted"


def test_the_model_says_why_a_proxy_without_a_cost_is_never_run(start):
    study = start(tasks=TASKS | {"items": [{"name": "coarse"}, ITEMS[1]]})
    study.add(*(on("accurate", **each) for each in grid(a=[0, 5], b=[0, 3], c=[0, 2])))
    study.insights()
    assert "not run for more, as its `cost` is over half that of 'accurate'." in study.model()


def test_the_sdk_names_the_target_and_gives_its_best_by_name(server, start, name):
    start().add(on("accurate"), on("accurate", a=1), on("coarse", a=5))
    with Client(server.url) as client:
        study = client.study(name)
        assert study.best(task=study.target).trial == study.best().trial == 2
        with pytest.raises(ValueError, match="only for its target, 'accurate'"):
            study.best(task="coarse")
        assert "coarse at 0.1, accurate at 1 (the target is accurate)" in str(study.summary())


def test_the_command_line_makes_the_tasks(server, http, name, tmp_path):
    (path := tmp_path / "spec.json").write_text(json.dumps(spec(name, CELLS)))
    create = "create", path, "--url", server.url, "--task", "accurate", "--task", "coarse=0.1"
    assert "must name the task" in refused(*create, "--target", "exact")
    said = nextbest(*create, "--target", "accurate")
    assert "Tasks: accurate at 1, coarse at 0.1 (the target is accurate)" in said
    tasks = expect(http.get(f"/v1/studies/{name}"))["tasks"]
    assert (tasks["goal"], tasks["target"]) == ("target", "accurate")
