"""What a caller reads of the optimiser's plan, and when one is computed again."""

from dataclasses import replace

import pytest

from nextbest import limits
from nextbest.errors import BusyError
from nextbest.optimize.contract import Plan, Prediction, Recommendation, Rollout, Stage, Step
from nextbest.studies.best import BEST
from nextbest.studies.plan.question import plan_question
from nextbest.studies.questions import question_state
from tests.support.api import TILTS, tilts
from tests.worker.bench import Bench

WHOLE = plan_question(None, None)


@pytest.fixture
def bench(database):
    bench = Bench(database, TILTS, objectives={"cost": "minimize"}, baseline=tilts())
    bench.add(
        *({"parameters": tilts(), "value": cost} for cost in (9, 11)),
        {"parameters": tilts(4, 6, 8), "value": 3},
    )
    return bench


def planned(bench, question, plan):
    assert bench.report(question).status == "running"
    assert not bench.analyse(lambda _: plan)
    return bench.report(question).reply.model_dump()


def test_gains_are_positive_when_better_and_add_up(bench):
    target = Recommendation((1, 2, 3, 0), 2, (Prediction(-3.5, 1),))
    steps = [Step((2,), 5.0, 5.0), Step((0, 1), 1.5, 6.5)]
    plan = planned(bench, WHOLE, Plan(target, steps, (Prediction(-10, 2),)))
    assert [tuple(change.values()) for change in plan.pop("changes")] == [
        (1, "c", 2, 8, 5, 5),
        (2, "a", 2, 4, 0, 5),
        (2, "b", 2, 6, 1.5, 6.5),
    ]
    assert plan == {
        "objective": "cost",
        "simulated": True,
        "gain": 7,
        "predicted_gain": 6.5,
        "message": None,
        "baseline": {
            "trial": 1,
            "metrics": {"cost": 10},
            "predicted": {"cost": {"mean": 10, "sd": 2}},
        },
        "result": {
            "parameters": tilts(4, 6, 8),
            "trial": 3,
            "metrics": {"cost": 3},
            "predicted": {"cost": {"mean": 3.5, "sd": 1}},
        },
    }


def test_what_is_only_predicted_has_no_trial_and_no_gain(bench):
    smaller = Plan(Recommendation((0, 0, 3, 0), None), [Step((2,), None, None)])
    plan = planned(bench, plan_question(1, None), smaller)
    assert (plan["simulated"], plan["gain"], plan["predicted_gain"]) == (False, None, None)
    assert plan["result"]["trial"] is plan["result"]["metrics"] is None


def test_a_plan_is_kept_until_a_result_changes(bench):
    planned(bench, WHOLE, Plan(Recommendation((0, 0, 0, 0), 0), []))
    bench.add({"parameters": tilts(10)})
    assert bench.report(WHOLE).status == "done"
    assert bench.report(plan_question(1, None)).status == "running"
    bench.add({"parameters": tilts(10), "value": 1})
    assert bench.report(WHOLE).status == "running"


def test_plans_cannot_pile_up(bench, monkeypatch):
    monkeypatch.setattr(limits, "UNANSWERED_QUESTIONS", 2)
    for max_changes in (1, 2, 2):
        bench.report(plan_question(max_changes, None))
    with pytest.raises(BusyError, match="2 unanswered plans"):
        bench.report(WHOLE)


@pytest.mark.parametrize("coverage", [0.5, 2], ids=["unsafe", "safe"])
def test_a_stage_that_breaks_while_it_is_planned_is_not_offered(database, coverage):
    def row(configuration, value, amount):
        return {"parameters": configuration, "value": value, "parts": {"x": {"coverage": amount}}}

    guard = {"type": "metric", "metric": "coverage", "at_least": 1, "each": True}
    bench = Bench(database, TILTS, baseline=tilts(), constraints=[guard])
    bench.add(row(tilts(), 1, 2), row(tilts(4, 6), 3, 2))
    steps = [Step((0,), None, None), Step((1,), None, None)]
    plan = Plan(Recommendation((1, 2, 0, 0), 1), steps)

    def overtaken(_):
        bench.add(row(tilts(4), 2, coverage))
        return replace(plan, rollout=Rollout(2, [Stage(1, 1), Stage(2, 1)]))

    question = plan_question(None, None, stages=2)
    job = bench.report(question).job_id
    assert bench.analyse(overtaken) == (coverage < 1)
    bench.analyse(lambda _: replace(plan, rollout=Rollout(2, [Stage(2, 2)])))
    stages = question_state(database, bench.name, question, job).reply.stages
    assert [stage.trial for stage in stages] == ([2] if coverage < 1 else [3, 2])


def test_an_average_that_breaks_a_limit_while_it_is_ranked_is_not_the_best(database):
    def row(task, load):
        return {"parameters": tilts(), "task": task, "metrics": {"reward": 1, "load": load}}

    def overtaken(_):
        bench.add(row("night", 9))
        return [Recommendation((0, 0, 0, 0, 0), None, any_task=True)]

    tasks = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}
    limit = {"type": "metric", "metric": "load", "at_most": 5}
    bench = Bench(
        database, TILTS, objectives={"reward": "maximize"}, tasks=tasks, constraints=[limit]
    )
    bench.add(row("day", 1))
    job = bench.best().job_id
    bench.serve(overtaken)
    assert question_state(database, bench.name, BEST, job).reply.best == []
