"""A study's `model` says what is used, what is not, and why."""

import random

import pytest

from tests.support.api import StudyApi, expect
from tests.support.histories import drawn, integers, limit, reals, row

CELLS = integers("abcdef", 4)
ORDER = {"name": "order", "type": "permutation", "items": [1, 2, 3]}
LABELS = [{"name": name, "type": "categorical", "values": list(range(40))} for name in "abcdef"]
TASKS = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}


def own_parts(each):
    return {name: -float((value - 2) ** 2) for name, value in each.items() if name != "order"}


def model_after(study, parameters=CELLS, parts=own_parts, total=None, **fields):
    study.add(
        *(
            row(each, sum((total or parts)(each).values()), parts=parts(each), **fields)
            for each in drawn(parameters, 30)
        )
    )
    assert study.model() is None
    study.ask_one()
    return study.model()


def test_parts_that_are_used_are_said_to_be(create):
    model = model_after(create(CELLS))
    assert ("for each part" in model, "30 results" in model, "not" in model) == (True, True, False)


def test_parts_whose_names_match_no_parameter_are_named(create):
    def misnamed(each):
        return {name.upper(): part for name, part in own_parts(each).items()}

    model = model_after(create(CELLS), parts=misnamed)
    assert "not used, because their names match no parameter: 'A', 'B'" in model


def test_a_few_stray_parts_are_counted(create):
    model = model_after(create(CELLS), parts=lambda each: own_parts(each) | {"z": 0})
    assert "1 of the 7 parts is not used" in model
    assert "'z'" in model


@pytest.mark.parametrize(
    ("parameters", "fields", "reason"),
    [
        (CELLS, {"tasks": TASKS}, "some task has fewer than two results"),
        ([CELLS[0], ORDER], {}, "are permutations"),
        ([*CELLS, ORDER], {"algorithm": {"name": "rbfn"}}, "only the default algorithm"),
        (CELLS, {"algorithm": {"name": "naive-bo"}}, "only the default algorithm"),
        (CELLS, {"algorithm": {"acquisition": "ucb"}}, "only the default algorithm"),
        (reals("ab", 0, 4), {}, "a continuous one"),
        (LABELS, {}, "too many unordered values"),
    ],
)
def test_a_kind_of_study_that_cannot_use_parts_says_why(create, parameters, fields, reason):
    task = {"task": "day"} if "tasks" in fields else {}
    model = model_after(create(parameters, **fields), parameters, **task)
    assert "The parts are not used, because" in model
    assert reason in model


def test_parts_that_do_not_add_up_to_the_objective_are_not_used(create):
    model = model_after(create(CELLS), total=lambda each: {"all": each["a"] * each["b"] % 3})
    assert "explains too little of the total" in model


def test_parts_that_depend_on_everything_are_not_used(create):
    def scrambled(each):
        rng = random.Random(repr(each))
        return {name: rng.random() for name in each}

    assert "don't depend on their own" in model_after(create(CELLS), parts=scrambled)


def test_each_metric_has_its_own_account_of_models_parts_and_earlier_results(create, http, name):
    def told(each, metrics=("gain", "cost", "load", "heat")):
        parts = {
            cell: {"gain": part, "cost": each[cell], "load": len(repr(each)) % 2, "users": 1}
            for cell, part in own_parts(each).items()
        }
        totals = {"gain": sum(own_parts(each).values()), "cost": sum(each.values())}
        totals |= {"load": each["a"] * each["b"] % 3, "heat": each["c"]}
        return row(each, {m: totals[m] for m in metrics}, parts=parts | {"yard": {"heat": 1}})

    objectives = {"gain": "maximize", "cost": "minimize"}
    earlier = StudyApi.create(http, name + "-earlier", CELLS, objectives=objectives)
    earlier.add(*(told(each, objectives) for each in drawn(CELLS, 30, seed=1)))
    limits = [limit("load", at_most=2), limit("heat", at_most=4)]
    study = create(CELLS, objectives=objectives, constraints=limits, warm_start=earlier.name)
    study.add(*map(told, drawn(CELLS, 30)))
    study.ask_one()
    for words in (
        "and one for their total, model 'gain' and 'cost', from 30 results.",
        "A Gaussian process models 'load' and 'heat'.",
        "The parts of 'load' are not used, because too few results have them, or their sum",
        "The parts of 'heat' are not used, because their names match no parameter: 'yard'.",
        "The parts of other metrics are only stored: 'users'.",
        f"the results of {earlier.name}, but they say too little about 'load' and 'heat'.",
    ):
        assert words in study.model()


def test_a_random_search_says_that_only_its_reports_have_a_model(create):
    study = create(CELLS, algorithm={"name": "random"})
    study.add(*(row(each, each["a"], parts=own_parts(each)) for each in drawn(CELLS, 12)))
    study.insights()
    study.ask_one()
    assert "Asks do not use it" in study.model()


def test_other_metrics_an_exclusion_and_a_warm_start_show(create, http, name):
    earlier = StudyApi.create(http, name + "-earlier", CELLS)
    earlier.add(*(row(each, each["a"]) for each in drawn(CELLS, 30, seed=1)))
    study = create(CELLS, warm_start=earlier.name)
    told = study.add(*(row(each, {"reward": each["a"], "load": 1}) for each in drawn(CELLS, 8)))
    study.insights()
    assert "from 8 results" in study.model()
    assert f"learns from the results of {earlier.name}" in study.model()
    assert "only stored: 'load'" in study.model()
    expect(study.exclude(told[0]))
    study.insights()
    assert "from 7 results" in study.model()
