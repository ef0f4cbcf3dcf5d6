"""Floats, permutations, tasks, parts and followers, as each database stores and finds them."""

import csv
import io
import json

from tests.support.api import RANDOM, TWO_BOOLEANS, StudyApi, expect, faults, problem, tilts

REAL = {"name": "x", "type": "float", "low": 0, "high": 10}
ORDER = {"name": "order", "type": "permutation", "items": ["p", 1, True]}
TASKS = {"goal": "per_task", "items": [{"name": "day"}, {"name": "night"}]}
FOLLOWER = {"parameters": [{"name": "y", "type": "float", "low": 0, "high": 1}]}


def answer(y, value=0.5):
    return {"parameters": {"y": y}, "value": value}


def exported(study):
    return list(csv.DictReader(io.StringIO(study.get("/trials", format="csv").text, newline="")))


def test_floats_and_permutations_read_back_exactly(create):
    study = create([REAL, ORDER])
    settings = [{"x": x, "order": [True, "p", 1]} for x in (0.1 + 0.2, 5e-324, 10.0)]
    study.add(*({"parameters": each, "value": 1} for each in settings))
    assert repr([trial["parameters"] for trial in study.trials()]) == repr(settings)
    wrong = [(10.1, [1, "p", True]), (1, [1, 1, "p"]), (1, [1, 1, "p", True]), (1, "p"), ([1], [])]
    rows = [{"parameters": {"x": x, "order": order}} for x, order in wrong]
    assert list(faults(study.post("/trials", trials=rows)).values()) == [
        "10.1 is not a number from 0.0 to 10.0",
        "lacks the item True",
        "must list each item only once",
        "'p' is not a list of ['p', 1, True]",
        "[1] is not a number from 0.0 to 10.0",
    ]


def test_each_task_has_its_own_retries_queue_and_end(create):
    study = create(TWO_BOOLEANS[:1], tasks=TASKS, algorithm=RANDOM)
    study.add({"parameters": {"p": True}, "task": "day"})
    night = study.ask(3, task="night")
    assert [trial["task"] for trial in night["trials"]] == ["night"] * 2
    assert night["reason"] == "pending"
    study.tell(night["trials"][0], 1)
    expect(study.act(night["trials"][1], "release"))
    assert study.ask_one(task="day")["origin"] == "imported"
    retry = study.ask_one(task="night")
    assert retry["origin"] == "retry"
    study.tell(retry, 2)
    assert study.ask(task="night")["reason"] == "exhausted"
    last = study.ask_one()
    assert (last["task"], last["parameters"]) == ("day", {"p": False})


def test_a_task_is_checked_and_belongs_to_the_request(create, http, name):
    study = create(tasks=TASKS, algorithm=RANDOM)
    assert study.ask(key="k", task="day") == study.ask(key="k", task="day")
    problem(study.post("/ask", key="k", task="night"), 409)
    assert "'day', 'night'" in faults(study.post("/ask", task="dusk"))["task"]
    rows = [{"parameters": tilts(), "value": 1}]
    assert "required" in faults(study.post("/trials", trials=rows))["trials[0].task"]
    plain = StudyApi.create(http, f"{name}-plain")
    assert "has none" in faults(plain.post("/ask", task="day"))["task"]
    assert plain.add(*rows)[0].keys().isdisjoint({"task", "follower", "follower_start"})


def test_with_tasks_and_no_result_best_needs_no_worker(idle_http, name):
    assert StudyApi.create(idle_http, name, tasks=TASKS).best() == []


def test_parts_are_stored_as_told_and_belong_to_the_result(study):
    (trial,) = study.add({"parameters": tilts()})
    parts = {"b": 0.25, "neighbour": -1}
    assert (
        "takes the place"
        in faults(study.act(trial, "tell", status="failed", parts=parts))["status"]
    )
    assert study.tell(trial, 1, parts=parts)["parts"] == parts
    study.tell(trial, 1, parts=parts)
    problem(study.act(trial, "tell", value=1, parts={"b": 0.5}), 409)


def test_a_followers_answer_is_checked_and_belongs_to_the_result(create):
    study = create([REAL], follower=FOLLOWER)
    (trial,) = study.add({"parameters": {"x": 1}})
    assert trial["follower"] is trial["follower_start"] is None
    refusal = faults(study.act(trial, "tell", value=1, follower=answer(1.01)))
    assert list(refusal) == ["follower.parameters.y"]
    for _ in range(2):
        assert study.tell(trial, 1, follower=answer(-1e-8))["follower"] == answer(0)
    problem(study.act(trial, "tell", value=1, follower=answer(0.5)), 409)
    assert study.best()[0]["follower"] == answer(0)


def test_every_trial_starts_the_follower_at_the_nearest_answer_that_counts(create):
    wide = {"name": "n", "type": "integer", "low": 0, "high": 1_000}
    study = create([REAL, wide], follower=FOLLOWER, algorithm=RANDOM)
    assert study.ask_one()["follower_start"] is None
    answers = [(9, 500, 0.1), (1, 700, 0.2), (2, 520, 0.3)]
    *_, nearest = study.add(
        *(
            {"parameters": {"x": x, "n": n}, "value": 1, "follower": answer(y)}
            for x, n, y in answers
        )
    )
    study.add({"parameters": {"x": 2, "n": 500}})
    queued = study.ask_one()
    assert queued["follower_start"] == {"y": 0.3}
    expect(study.exclude(nearest))
    expect(study.act(queued, "release"))
    retry, new = study.ask(2)["trials"]
    assert retry["follower_start"] == {"y": 0.2}
    assert new["follower_start"]["y"] in (0.1, 0.2)


def test_an_export_has_tasks_and_tells_values_apart(create):
    values = [1, "1", "1.0", None, "", "null", True, "TRUE", "a", '"a"', " a"]
    study = create([{"name": "task", "type": "categorical", "values": values}, ORDER], tasks=TASKS)
    study.add(
        *({"parameters": {"task": v, "order": [1, True, "p"]}, "task": "day"} for v in values)
    )
    rows = exported(study)
    cells = [row["parameters.task"] for row in rows]
    assert repr([cell if cell == "a" else json.loads(cell) for cell in cells]) == repr(values)
    assert (rows[0]["task"], rows[0]["order"]) == ("day", '[1, true, "p"]')
    assert rows[0].keys().isdisjoint({"parts", "follower"})


def test_an_export_has_all_that_an_import_takes(create):
    study = create(follower=FOLLOWER)
    told = {"parts": {"a": 0.5}, "follower": answer(0.25), "excluded": True}
    (trial,) = study.add({"parameters": tilts(), "value": 1, "worker": "rack-7", **told})
    assert study.best() == []
    (row,) = exported(study)
    assert {name: json.loads(row[name]) for name in told} == told
    assert row["worker"] == trial["worker"] == "rack-7"
    queued = [{"parameters": tilts(), "excluded": True}]
    assert list(faults(study.post("/trials", trials=queued))) == ["trials[0].excluded"]
