"""`check_plan` has the stages simulated, and plans again."""

import asyncio

import pytest

import nextbest_client as nb

LIVE, BEST = {"a": 0, "b": 0}, {"a": 1, "b": 1}


def simulate(parameters):
    """`a` gains the most, and leaves a hole that only `b` fills."""
    a, b = parameters["a"], parameters["b"]
    parts = {"a": {"gain": 5.0 * a, "cover": 1.0}, "b": {"gain": 1.0 * b, "cover": 1.0}}
    parts["a"]["cover"] -= 0.5 * (a > b)
    return {"metrics": {"gain": 5.0 * a + b}, "parts": parts}


def make(client, name, on=(None,), **fields):
    study = client.create_study(
        name,
        [nb.integer(cell, 0, 2) for cell in LIVE],
        {"gain": "maximize"},
        baseline=LIVE,
        constraints=[nb.metric_limit("cover", at_least=0.98, relative=True, each=True)],
        seed=1,
        **fields,
    )
    runs = [{"parameters": each, "task": task} for each in (LIVE, BEST) for task in on]
    study.import_trials([run | simulate(run["parameters"]) for run in runs])
    return study


def test_it_runs_only_the_stages_and_ends_with_safe_ones(client, name):
    study = make(client, name, budget=1)
    other = {"a": 2, "b": 2}
    study.import_trials([{"parameters": other}] * 2)
    study.ask()
    seen = []
    plan = study.check_plan(simulate, 2, callback=seen.append)
    assert [stage.parameters for stage in plan.stages] == [{"a": 0, "b": 1}, BEST]
    assert [stage.metrics for stage in plan.stages] == [{"gain": 1}, {"gain": 6}]
    assert {sum(trial.parameters.values()) for trial in seen} == {1}
    assert [trial.parameters for trial in study.trials(status="queued")] == [other]
    assert study.check_plan(pytest.fail, 2) == plan


def test_it_stops_when_the_rounds_are_used_up_and_goes_on_from_there(client, name):
    study = make(client, name)
    with pytest.raises(nb.UnsafePlanError, match="the rounds are used up"):
        study.check_plan(simulate, 2, rounds=1)
    assert study.trial(3).parameters == {"a": 1, "b": 0}
    assert study.check_plan(simulate, 2, rounds=1).stages[0].parameters == {"a": 0, "b": 1}


@pytest.mark.parametrize(("goal", "task"), [("average", None), ("per_task", "night")])
def test_a_stage_is_run_on_each_task_that_the_plan_is_for(client, name, goal, task):
    study = make(client, name, ["day", "night"], tasks={"goal": goal, "items": ["day", "night"]})
    seen = []
    plan = study.check_plan(lambda p, task: simulate(p), 2, task=task, callback=seen.append)
    first = plan.stages[0]
    assert (first.parameters, first.metrics) == ({"a": 0, "b": 1}, {"gain": 1})
    tasks = [trial.task for trial in seen if trial.parameters == first.parameters]
    assert tasks == ([task] if task else ["day", "night"])


def test_a_failure_does_not_rule_the_stage_out(client, name, server):
    study = make(client, name)
    with pytest.raises(nb.EvaluationError, match="ZeroDivisionError"):
        study.check_plan(lambda parameters: 1 / 0, 2)
    assert study.trial(3).status == "queued"

    async def again():
        async with nb.AsyncClient(server.url) as other:
            return await (await other.study(name)).check_plan(simulate, 2)

    assert [stage.metrics["gain"] for stage in asyncio.run(again()).stages] == [1, 6]
    assert study.trial(3).status == "complete"


def test_a_worker_that_takes_a_stage_meanwhile_can_still_tell_it(client, name):
    study, taken = make(client, name), []

    def with_a_rival(parameters):
        taken.append(study.ask())
        return simulate(parameters)

    plan = study.check_plan(with_a_rival, 2)
    assert all(stage.metrics for stage in plan.stages)
    assert taken[0].tell(7.0).status == "complete"


def test_it_gives_up_on_a_result_that_does_not_count(client, name):
    parameters = [nb.integer("a", 0, 2)]
    study = client.create_study(name, parameters, {"gain": "maximize"}, baseline={"a": 0})
    with pytest.raises(nb.UnsafePlanError, match="after 1 simulation it"):
        study.check_plan(lambda parameters: {"status": "infeasible"}, 2)
