"""`finished`, and waiting for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import RANDOM, TILTS, TWO_BOOLEANS, StudyApi, expect, problem, tilts


def is_finished(study, **query):
    return expect(study.get(**query))["finished"]


def test_a_spent_budget_ends_it_once_nothing_is_pending_or_owed(create):
    study = create(algorithm=RANDOM, budget=2)
    study.run(1)
    study.ask_and_let_expire()
    assert not is_finished(study)
    last = study.ask_one()
    assert not is_finished(study, wait=0.01)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(is_finished, study, wait=120)
        study.tell(last, 1)
        assert waiting.result()
    assert expect(study.patch(budget=3))["finished"] is False


def test_a_closed_study_ends_with_its_last_pending_trial(create):
    study = create(algorithm=RANDOM)
    trial = study.ask_one(lease_seconds=600)
    study.add({"parameters": tilts()})
    assert expect(study.patch(state="closed"))["finished"] is False
    expect(study.act(trial, "release"))
    assert is_finished(study)


def test_a_full_space_ends_it_but_for_queued_trials(create):
    study = create(TWO_BOOLEANS, algorithm=RANDOM)
    study.run(4)
    assert is_finished(study)
    study.add({"parameters": {"p": True, "q": True}})
    assert not is_finished(study)
    study.run(1)
    assert is_finished(study)


@pytest.mark.parametrize("initial_trials", [2, 9])
def test_the_last_configuration_that_the_rules_leave_ends_it(create, initial_trials):
    rule = {"type": "linear", "coefficients": {"a": 1, "b": 1}, "at_most": 6}
    study = create(TILTS[:2], constraints=[rule], algorithm={"initial_trials": initial_trials})
    study.run(2)
    assert not is_finished(study)
    (last,) = study.run(1)
    assert is_finished(study)
    study.tell(last, 0, parameters={"a": 10}, replace=True)
    assert not is_finished(study)


def test_each_task_must_be_used_up(create):
    rule = {"type": "linear", "coefficients": {"a": 1}, "at_most": 2}
    tasks = {"goal": "per_task", "items": [{"name": "day"}, {"name": "night"}]}
    study = create(TILTS[:1], constraints=[rule], tasks=tasks)
    for task in ("day", "night"):
        assert not is_finished(study)
        study.tell(study.ask_one(task=task), 1)
    assert is_finished(study)


def test_imports_and_changes_that_leave_nothing_end_it_without_an_ask(idle_http, name):
    child = TILTS[0] | {"when": {"p": [True]}}
    order = {"name": "order", "type": "permutation", "items": [1, 2], "when": {"a": [2]}}
    study = StudyApi.create(idle_http, name, [order, child, TWO_BOOLEANS[0]])

    def finishes_under(rule):
        rules = [{"type": "expression", "expression": rule}]
        return expect(study.patch(constraints=rules))["finished"]

    tried = [{"p": False}, {"p": True, "a": 4}]
    tried += ({"p": True, "a": 2, "order": each} for each in ([1, 2], [2, 1]))
    study.add(*({"parameters": each, "value": 1} for each in tried * 2))
    assert not is_finished(study)
    assert not finishes_under("a < 8")
    study.add({"parameters": {"p": True, "a": 6}, "status": "failed"})
    assert is_finished(study)
    assert finishes_under("a < 6")
    assert not finishes_under("a < 10")


def test_a_wait_ends_when_the_study_is_deleted(study):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(study.get, wait=120)
        study.http.delete(study.path)
        problem(waiting.result(), 404)
