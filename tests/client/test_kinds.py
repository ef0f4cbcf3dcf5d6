"""Studies with limits, parts, tasks, a follower or several objectives."""

import json
import math

import networkx
import pandas
import pytest

import nextbest_client as nb
from tests.client.support import Network, answer, create_study, refuse, statuses

CELLS = [nb.integer(cell, 0, 4) for cell in (1, 2, 3)]


def test_a_baseline_and_limits_are_kept_and_an_earlier_study_is_named(client, name):
    earlier = create_study(client, f"{name}-earlier", CELLS)
    constraints = [
        nb.max_changes(2),
        nb.max_step(1, [1, 2]),
        nb.linear({1: 1, 2: 1}, at_most=4),
        nb.metric_limit("drops", at_most=1.1, relative=True),
    ]
    live = pandas.Series({1: 2, 2: 2, 3: 2})
    fields = {"baseline": live, "constraints": iter(constraints), "algorithm": "gbo"}
    study = create_study(client, name, CELLS, warm_start=earlier, **fields)
    assert (study.warm_start, study.required_metrics) == (earlier.name, ["score", "drops"])
    for made, stored in zip(constraints, study.constraints, strict=True):
        assert made.items() <= stored.items()
    assert study.ask().parameters == {"1": 2, "2": 2, "3": 2}


def test_costs_and_periods_reach_the_study_and_a_plan_says_how_far_to_turn(client, name):
    azimuths = [
        nb.ordinal(1, [350, 0, 10], period=360),
        nb.integer(2, 0, 359, period=360),
        nb.real(3, 0, 360, period=360),
    ]
    budget = nb.max_changes(2.5, pandas.Series({1: 2, 2: 0.5}))
    fields = {"baseline": {1: -10, 2: 0, 3: 0}, "constraints": [budget], "algorithm": "random"}
    study = create_study(client, name, azimuths, **fields)
    assert study.constraints == [{"type": "max_changes", "count": 2.5, "costs": {"1": 2, "2": 0.5}}]
    assert [each["period"] for each in study.parameters] == [360] * 3
    study.import_trials(
        [
            {"parameters": study.baseline, "value": 1},
            {"parameters": {"1": 10, "2": -5, "3": 360}, "value": 2},
        ]
    )
    assert {each.parameter: each.turn for each in study.plan().changes} == {"1": 20, "2": -5}


def test_groups_are_a_graph_s_nodes_and_a_guard_s_parts(client, name):
    groups = [nb.group("A", [1, 2], latitude=45, longitude=7, azimuth=90), nb.group(7)]
    guards = [nb.metric_limit("drops", at_most=1, each=each) for each in ([7], "A", True)]
    graph = networkx.DiGraph([("A", 7), ("A", "far")])
    study = create_study(client, name, CELLS, groups=iter(groups), graph=graph, constraints=guards)
    assert study.groups == [
        {"name": "A", "parameters": ["1", "2"], "latitude": 45, "longitude": 7, "azimuth": 90},
        {"name": "7", "parameters": [], "latitude": None, "longitude": None, "azimuth": None},
    ]
    assert study.raw["graph"]["edges"] == [{"source": "A", "target": "7", "weight": 1}]
    assert [guard["each"] for guard in study.constraints] == [["7"], ["A"], True]
    assert (study.required_metrics, study.guarded_metrics) == (["score"], ["drops"])


def test_a_function_may_return_a_whole_tell(client, name):
    study = create_study(client, name, CELLS)
    tells = [
        {"value": 3, "parts": pandas.Series({1: 1.0, 2: 2.0})},
        {"status": "infeasible"},
        {"status": "failed", "message": "diverged"},
        {"value": 3, "parts": {"1": math.nan}},
        {"score": 1, "parts": 2, "status": 3},
    ]
    study.optimize(lambda parameters, trial: tells[trial.number - 1], trials=5)
    assert statuses(study) == ["complete", "infeasible", "failed", "failed", "complete"]
    assert study.trial(1).parts == {"1": 1, "2": 2}
    assert study.trial(5).metrics == tells[4]
    assert study.dataframe()["parts.2"].dropna().to_dict() == {1: 2}


def test_parts_of_several_metrics_are_sent_checked_and_tabulated(connect, name):
    network, parts = Network(), {"1": {"score": 1, "drops": 0.5}, "2": {"score": 2, "drops": 0}}
    study = create_study(connect(transport=network), name, CELLS)
    frame = pandas.DataFrame({"score": [1, 2], "drops": [0.5, 0]}, index=[1, 2])
    forms = [frame, dict(frame.iterrows()), {"1": {"drops": math.inf}}]
    told = study.ask().tell(3).raw | {"parts": parts}
    network.plan("/tell", answer(200, json=told), answer(200, json=told))
    study.optimize(lambda parameters: {"value": 3, "parts": forms.pop(0)}, trials=3)
    _, *sent, failure = (json.loads(request.content) for request in network.sent_to("/tell"))
    assert sent == [{"value": 3, "parts": parts}] * 2
    assert "Not finite: ['1']" in failure["message"]

    network.plan("/trials", answer(200, json={"items": [told], "next": None}))
    shares = study.dataframe().filter(like="parts.").loc[1].to_dict()
    assert shares == {"parts.1": 1, "parts.2": 2, "parts.1.drops": 0.5, "parts.2.drops": 0}


def test_an_untold_result_keeps_its_parts(connect, name):
    network = Network()
    study = create_study(connect(transport=network, retry_seconds=0), name, CELLS)
    network.plan("/tell", refuse)
    with pytest.raises(nb.UnreachableError) as caught:
        study.ask().tell(3, parts={"1": 3})
    [untold] = caught.value.untold
    assert study.tell(untold.trial, untold.result).parts == {"1": 3}


def test_each_task_has_its_own_best(client, name):
    study = create_study(client, name, tasks=["day", {"name": "night", "weight": 2}])
    with pytest.raises(TypeError, match="has tasks"):
        study.optimize(lambda parameters: 1, trials=1)
    study.optimize(lambda parameters: 1, trials=1, task="day")
    study.optimize(lambda parameters, task: len(task), trials=1, task="night")
    assert list(study.dataframe()["task"]) == ["day", "night"]
    assert [entry.task for entry in study.all_best()] == ["day", "night"]
    assert study.best("night").metrics == {"score": 5}
    with pytest.raises(ValueError, match="name one"):
        study.best()
    with pytest.raises(ValueError, match="no task 'noon'"):
        study.all_best("noon")


def test_the_follower_starts_from_its_earlier_answer(client, name):
    study = create_study(client, name, follower=[nb.integer("y", 0, 9)])
    starts = []

    def evaluate(parameters, follower_start):
        starts.append(follower_start)
        return {"value": 1, "follower": {"parameters": {"y": 7}, "value": 0.5}}

    study.optimize(evaluate, trials=2)
    assert starts == [None, {"y": 7}]
    assert study.best().follower == study.trial(1).follower
    assert list(study.dataframe()["follower.parameters.y"]) == [7, 7]


def test_several_objectives_have_no_single_best(client, name):
    study = create_study(client, name, objectives={"a": "maximize", "b": "minimize"})
    study.optimize(lambda given: {"a": given["x"], "b": given["x"]}, trials=3)
    assert sorted(entry.trial for entry in study.all_best()) == [1, 2, 3]
    with pytest.raises(ValueError, match="all_best"):
        study.best()


def test_a_plan_is_waited_for(connect, name, tmp_path):
    network, live = Network(), {"1": 0, "2": 0, "3": 0}
    study = create_study(connect(transport=network), name, CELLS, baseline=live)
    study.ask().tell(1)
    study.import_trials([{"parameters": live | {"2": 4}, "value": 3}])
    running = answer(202, json={"status": "running"})
    network.plan("/plan", running)
    plan = study.plan()
    assert [(c.parameter, c.live, c.new) for c in plan.changes] == [("2", 0, 4)]
    assert (plan.simulated, plan.gain, plan.baseline.parameters) == (True, 2, live)
    network.plan("/plan", running, refuse)
    study.export_plan(tmp_path / "plan.csv")
    assert (tmp_path / "plan.csv").read_text().splitlines()[1].startswith("1,2,0,4")
