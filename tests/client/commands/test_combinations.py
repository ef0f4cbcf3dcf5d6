"""What the commands send and show for studies of several kinds, given the server's answers."""

import json
import re
from pathlib import Path

import httpx
import pytest

import nextbest_client as nb
from tests.client.commands.support import program
from tests.client.support import Network, answer, create_study

PARAMETERS = [nb.integer("x", 0, 9), nb.permutation("order", ["a", "b", "c"])]
NEW = {"x": 4, "order": ["c", "a", "b"]}


@pytest.fixture
def network(client, monkeypatch):
    """That of the commands."""
    network = Network()
    monkeypatch.setattr(httpx, "HTTPTransport", lambda **options: network)
    return network


def entry(**fields):
    return {"parameters": NEW, "trial": None, "metrics": None, "predicted": None} | fields


def plan(baseline, result):
    gains = {"predicted_gain": 1, "predicted_total": 1}
    change = {"step": 1, "parameter": "order", "live": ["a", "b", "c"], "new": NEW["order"]}
    reply = {
        "objective": "score",
        "changes": [change | gains],
        "simulated": False,
        "gain": None,
        "predicted_gain": 1,
        "baseline": {"trial": None, "metrics": {"score": 2}, "predicted": None} | baseline,
        "result": entry(**result),
    }
    return answer(200, json=reply)


def queued(study):
    return [(trial.task, trial.parameters) for trial in study.trials(status="queued")]


def test_a_tasks_plan_is_asked_for_shown_and_queued_on_that_task(command, network, client, name):
    study = create_study(client, name, PARAMETERS, tasks=["day", "night"])
    reply = plan({"task": "night", "trial": 7}, {"task": "night"})
    table = answer(200, content=b"step\r\n", headers={"Content-Type": "text/csv"})
    network.plan("/plan", reply, reply, table, reply)
    shown = command("plan", name, "--task", "night", "--queue", "--output", "plan.csv").stdout
    assert [request.url.params["task"] for request in network.sent_to("/plan")] == ["night"] * 4
    assert f"Plan for {name} (night): 1 change" in shown
    assert re.search(r'1 +order +\["a", "b", "c"\] +\["c", "a", "b"\]', shown)
    assert queued(study) == [("night", NEW)]


def test_an_average_plan_is_queued_once_on_each_task_that_lacks_it(command, network, client, name):
    tasks = {"goal": "average", "items": ["day", "night", "noon"]}
    study = create_study(client, name, PARAMETERS, tasks=tasks)
    reply = plan({"trials": {"day": 7, "night": 8, "noon": 9}}, {"trials": {"night": 10}})
    network.plan("/plan", reply, reply)
    for _ in range(2):
        shown = command("plan", name, "--queue")
        assert "2 (trial 7 on day, 8 on night, 9 on noon)" in shown.stdout
        assert "The plan is trials 1 and 2, one for each task. Once all 2 have run" in shown.stderr
    assert queued(study) == [("day", NEW), ("noon", NEW)]


@pytest.fixture
def best(command, network, client, name):
    def show(goal, entries, *options):
        study = create_study(client, name, PARAMETERS, tasks={"goal": goal, "items": ["d", "n"]})
        objectives = {"score": "maximize", "drops": "minimize"}
        network.plan(name, answer(200, json=study.raw | {"objectives": objectives}))
        network.plan("/best", answer(200, json={"best": entries}))
        return command("best", name, *options).stdout

    return show


def test_each_task_has_its_own_front(best):
    entries = [entry(task=task, trial=number) for number, task in enumerate("ddn", 1)]
    shown = best("per_task", entries)
    assert "The Pareto set of each task, 3 configurations" in shown
    assert re.search(r"Parameter +Trial 1 \(d\) +Trial 2 \(d\) +Trial 3 \(n\)\n", shown)
    shown = best("per_task", entries, "--task", "d")
    assert re.search(r"Parameter +Trial 1 \(d\) +Trial 2 \(d\)\n", shown)


def test_the_front_of_the_average_names_its_trials(best):
    shown = best("average", [entry(trials={"d": 1, "n": 2}, metrics={"score": 1}), entry()])
    assert "The Pareto set on average, 2 configurations" in shown
    assert re.search(r"Parameter +Trial 1, 2 +Row 2\n", shown)


@pytest.fixture
def tell(command, network, client, name):
    """Gives what is sent for a table, in a study of two objectives and a limit."""
    cells = [nb.integer(cell, 0, 9) for cell in ("S1", "S2", "S3")]
    objectives = {"score": "maximize", "drops": "minimize"}
    limit = nb.metric_limit("cover", at_least=0.5)
    study = create_study(client, name, cells, objectives=objectives, constraints=[limit])
    pending = study.ask().raw

    def send(table, *options, code=0):
        Path("kpis.csv").write_text(table)
        network.plan("/tell", answer(200, json=pending))
        shown = command("tell", name, 1, "--parts", "kpis.csv", *options, code=code)
        return shown.stderr if code else json.loads(network.sent_to("/tell")[-1].content)

    return send


def test_a_table_gives_parts_of_every_objective_and_limited_metric(tell):
    table = "cell,score,drops,cover,users\nS1,1,4,0.75,9\nS2,2,5,1.5,7\nS3,8,0,0,2\nAll,11,9,,18\n"
    parts = {
        "S1": {"score": 1, "drops": 4, "cover": 0.25},
        "S2": {"score": 2, "drops": 5, "cover": 0.5},
        "S3": {"score": 8, "drops": 0, "cover": 0},
    }
    metrics = {"score": 11, "drops": 9, "cover": 0.75}
    assert tell(table, "--mean", "cover") == {"metrics": metrics, "parts": parts}
    assert tell(table, json.dumps(metrics), "--mean", "cover")["parts"] == parts


@pytest.mark.parametrize(
    ("table", "parts"),
    [
        ("cell,Score,drops\nS1,1,n/a\nS2,2,n/a\n", {"S1": 1, "S2": 2}),
        ("cell,drops\nS1,1\nS2,\n", {"S1": {"drops": 1}}),
        ("cell,users\nS1,1\n", None),
    ],
)
def test_a_metric_that_is_given_besides_the_table_needs_no_column(tell, table, parts):
    assert tell(table, '{"score": 3, "drops": 1, "cover": 1}').get("parts") == parts


def test_the_only_column_is_not_taken_for_another_metric_than_its_own(tell):
    table, given = "cell,drops\nS1,1\nS2,2\nS3,4\n", '{"drops": 7, "cover": 1}'
    assert "no column 'score'" in tell(table, given, code=1)


def test_a_command_that_cannot_know_its_task_is_warned_of(command, client, name):
    create_study(client, name, tasks=["day", "night"])

    def is_warned(*arguments, options=()):
        result = command("run", name, "--trials", 1, *options, *program("print(1)", *arguments))
        return "has no {task}" in result.stderr

    assert is_warned("{x}")
    assert not is_warned("{x}", "{task}")
    assert not is_warned("{x}", options=["--task", "day"])
    assert not is_warned()
