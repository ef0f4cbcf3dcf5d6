import csv
import io

import numpy as np
import pytest

from nextbest.problems.radio import AreaNetwork, GuardedProblem
from tests.support.api import RANDOM, faults, reward, tilts
from tests.support.histories import drawn, integers, limit, linear, moves, reals, row
from tests.support.stages import checked

NAMES = "abcdef"
SWITCHES = integers(NAMES, 1)
OFF, ON = dict.fromkeys(NAMES, 0), dict.fromkeys(NAMES, 1)
WORTH = dict(zip(NAMES, (20, 16, 12, 8, 4, 1), strict=True))


def told(*configurations):
    return [{"parameters": each, "value": reward(each)} for each in configurations]


def test_each_stage_adds_its_changes_to_the_one_before(create):
    study = create(baseline=tilts())
    assert study.plan(stages=3)["stages"] == []
    study.add(*told(tilts(), tilts(6, 6, 4)))
    plan, configuration = study.plan(stages=3), tilts()
    for change, stage in zip(plan["changes"], plan["stages"], strict=True):
        configuration[change["parameter"]] = change["new"]
        assert (stage["stage"], stage["parameters"]) == (change["stage"], configuration)
    assert [(stage["trial"], stage["cost"]) for stage in plan["stages"]] == [
        (None, 1),
        (None, 1),
        (2, 1),
    ]
    rows = csv.DictReader(io.StringIO(study.get("/plan", stages=3, format="csv").text))
    assert [(row["stage"], row["rollback_stage"], row["stage_simulated"]) for row in rows] == [
        ("1", "3", "false"),
        ("2", "2", "false"),
        ("3", "1", "true"),
    ]
    assert not {"stages", "parts"} & study.plan().keys()
    assert "stages" in faults(study.get("/plan", stages=0))
    assert "30" in faults(study.get("/plan", stages=31))["stages"]


def worth(configuration):
    return sum(WORTH[name] * configuration[name] for name in NAMES)


def made(stage):
    return "".join(name for name in NAMES if stage["parameters"][name])


def switches(create, simulate, others=0, **fields):
    study = create(SWITCHES, baseline=OFF, **fields)
    between = [each for each in drawn(SWITCHES, 200) if sum(each.values()) % 2]
    study.add(*(simulate(each) for each in [OFF, *between[:others], ON]))
    return study


def plain(configuration):
    return row(configuration, worth(configuration))


def test_stages_cost_the_same_and_the_gain_comes_early(create):
    study = switches(create, plain, others=20)
    assert list(map(made, study.plan(stages=3)["stages"])) == ["ab", "abcd", NAMES]
    assert study.plan(stages=3)["message"] is None
    plan = study.plan(stages=7)
    assert len(plan["stages"]) == 6
    assert plan["message"] == "The plan has 6 stages, as its changes cannot be cut into 7."


def test_stages_are_even_in_the_studys_costs(create):
    budget = {"type": "max_changes", "count": 99, "costs": {"a": 5}}
    plan = switches(create, plain, constraints=[budget]).plan(stages=2)
    assert [stage["cost"] for stage in plan["stages"]] == [5, 5]


@pytest.mark.parametrize("algorithm", [{}, RANDOM], ids=["model", "no model"])
@pytest.mark.parametrize("outcome", ["infeasible", "failed", "bound"])
def test_a_stage_that_breaks_is_learnt_from(create, algorithm, outcome):
    def simulate(configuration):
        load = configuration["a"] - configuration["f"]
        if load > 0 and outcome != "bound":
            return row(configuration, outcome)
        return row(configuration, {"reward": worth(configuration), "load": load})

    bounds = [limit("load", at_most=0.5)] * (outcome == "bound")
    study = create(SWITCHES, baseline=OFF, constraints=bounds, algorithm=algorithm)
    study.add(simulate(OFF), simulate(ON))
    study.add(simulate(OFF | {"a": 1, "b": 1}), simulate(ON | {"e": 0, "f": 0}))
    stages = checked(study, simulate, stages=3)[-1]["stages"]
    assert len(stages) == 3
    assert all("f" in made(stage) or "a" not in made(stage) for stage in stages)


def test_where_every_cut_breaks_there_are_fewer_stages_after_four_rounds(create):
    def simulate(configuration):
        return (
            plain(configuration) if configuration in (OFF, ON) else row(configuration, "infeasible")
        )

    plans = checked(switches(create, simulate), simulate, stages=3)
    assert (len(plans), list(map(made, plans[-1]["stages"]))) == (5, [NAMES])
    assert plans[-1]["message"].startswith("No safe cut into 3 stages is left, so the plan has 1")
    assert "Trial 10 was infeasible" in plans[-1]["message"]


def test_a_change_protects_a_bound_on_a_total(create):
    def simulate(configuration):
        load = configuration["a"] - configuration["f"]
        return row(configuration, {"reward": worth(configuration), "load": load})

    study = switches(create, simulate, others=24, constraints=[limit("load", at_most=0.5)])
    plan = study.plan(stages=3)
    assert made(plan["stages"][0]) in ("af", "bc")
    protects = {each["parameter"]: each["protects"] for each in plan["changes"] if each["protects"]}
    assert protects == {"f": [{"metric": "load", "part": None}]}
    assert "Stages 1 and 2 are not known to be safe" in plan["message"]
    assert ",load\r\n" in study.get("/plan", stages=3, format="csv").text


def test_without_a_model_the_message_says_to_skip_nothing(create):
    def simulate(configuration):
        return row(configuration, {"reward": worth(configuration), "load": 0})

    study = switches(create, simulate, constraints=[limit("load", at_most=1)], algorithm=RANDOM)
    assert "the limits on 'load' depend on: skip none" in study.plan(stages=1)["message"]


def test_every_stage_keeps_the_rules_on_parameters(create):
    rules = [linear({"a": 1, "f": -1}, at_least=0, at_most=0), linear({"b": 1, "e": -1}, at_most=0)]
    study = create(SWITCHES, baseline=OFF, constraints=rules)
    study.add(*map(plain, [OFF, OFF | {"e": 1, "b": 1, "d": 1}, ON]))
    for count in (2, 3, 5):
        stages = [each["parameters"] for each in study.plan(stages=count)["stages"]]
        assert len(stages) == count
        assert all(each["a"] == each["f"] and each["b"] <= each["e"] for each in stages)
    assert "cannot be cut into 6" in study.plan(stages=6)["message"]


def test_a_safe_result_on_the_way_is_a_stage(create):
    study = switches(create, plain)
    study.add(plain(OFF | {"f": 1}))
    stages = study.plan(stages=3)["stages"]
    assert (made(stages[0]), stages[0]["trial"], len(stages)) == ("f", 3, 3)


def test_a_queued_stage_stays_while_the_others_are_told(create):
    study = switches(create, plain)
    first, second, _ = study.plan(stages=3)["stages"]
    study.add(row(first["parameters"], "infeasible"), {"parameters": second["parameters"]})
    stages = list(map(made, study.plan(stages=3)["stages"]))
    assert stages[1] == made(second)
    assert stages[0] != made(first)


def test_the_plan_keeps_its_result_when_a_stage_beats_it(create):
    study = switches(create, plain)
    first, _ = study.plan(stages=2)["stages"]
    study.add(row(first["parameters"], 70))
    plan = study.plan(stages=2)
    assert [stage["trial"] for stage in plan["stages"]] == [3, 2]
    assert "Stage 1 has a better 'reward' than the whole plan" in plan["message"]
    assert study.plan()["result"]["trial"] == 3


def test_with_noise_the_result_does_not_wander(create):
    rng = np.random.default_rng(0)

    def simulate(configuration):
        return row(configuration, worth(configuration) + rng.normal(0, 3))

    plans = checked(switches(create, simulate, others=30, noisy=True), simulate, stages=4)
    assert [moves(plan).keys() for plan in plans] == [moves(plans[0]).keys()] * len(plans)
    assert len(plans[-1]["stages"]) == 4


def test_a_smaller_plan_is_staged_and_checked_with_its_stages(create):
    plans = checked(switches(create, plain, others=12), plain, stages=2, max_changes=4)
    assert [stage["trial"] for stage in plans[0]["stages"]] == [None, None]
    assert list(map(made, plans[-1]["stages"])) == ["ab", "abcd"]


@pytest.mark.parametrize("goal", ["average", "per_task"])
def test_with_tasks_a_stage_is_safe_on_each_that_the_plan_is_for(create, goal):
    def simulate(configuration, task):
        load = (task == "night") * (configuration["a"] - configuration["f"])
        return row(configuration, {"reward": worth(configuration), "load": load}, task=task)

    tasks = ["day", "night"]
    study = create(
        SWITCHES,
        baseline=OFF,
        constraints=[limit("load", at_most=0.5)],
        tasks={"goal": goal, "items": [{"name": task} for task in tasks]},
    )
    known = [OFF, OFF | {"a": 1}, OFF | {"a": 1, "b": 1, "c": 1}, ON]
    study.add(*(simulate(each, task) for each in known for task in tasks))
    query = {"task": "night"} if goal == "per_task" else {}
    stages = checked(study, simulate, query.values() or tasks, stages=3, **query)[-1]["stages"]
    assert (len(stages), made(stages[-1])) == (3, NAMES)
    assert all(stage["metrics"]["load"] <= 0 for stage in stages)
    assert all(
        stage["task"] == "night" if query else [*stage["trials"]] == tasks for stage in stages
    )


def test_permutations_and_continuous_values_are_staged_as_they_were_told(create):
    parameters = [
        {"name": "order", "type": "permutation", "items": ["x", "y", "z"]},
        *reals("pq"),
        {"name": "fixed", "type": "ordinal", "values": [7]},
    ]
    live = {"order": ["x", "y", "z"], "p": 0.1, "q": 0.2, "fixed": 7}
    target = {"order": ["x", "z", "y"], "p": 1 / 3, "q": 2 / 3, "fixed": 7}

    def simulate(configuration):
        return row(configuration, sum(configuration[name] == target[name] for name in target))

    study = create(parameters, baseline=live)
    study.add(simulate(live), simulate(target))
    stages = checked(study, simulate, stages=3)[-1]["stages"]
    assert [stage["metrics"]["reward"] for stage in stages] == [2, 3, 4]


def test_a_guarded_network_is_rolled_out_in_stages_that_are_all_safe(create):
    problem = GuardedProblem(AreaNetwork.drawn(1000, cells=12))
    fields = dict(problem.spec)
    study = create(fields.pop("parameters"), **fields)

    def simulate(configuration):
        return {"parameters": configuration, **problem.tell(configuration)}

    for _ in range(8):
        for trial in study.ask(4)["trials"]:
            study.tell(trial, **problem.tell(trial["parameters"]))
    plans = checked(study, simulate, stages=3)
    assert [plan["result"]["trial"] for plan in plans] == [plans[0]["result"]["trial"]] * len(plans)
    assert len(plans[-1]["stages"]) == 3
    assert all(min(problem.kept_coverage(s["parameters"])) >= 0.98 for s in plans[-1]["stages"])


def test_a_checked_plan_gives_way_when_the_budget_is_raised(create):
    study = create(SWITCHES, baseline=OFF)
    study.add(*map(plain, [OFF, ON, *(ON | {name: 0} for name in NAMES)]))
    assert made(checked(study, plain, stages=2, max_changes=2)[-1]["result"]) == "ab"
    assert made(checked(study, plain, stages=2, max_changes=4)[-1]["result"]) == "abcd"
