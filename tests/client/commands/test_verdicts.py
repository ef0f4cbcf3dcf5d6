"""The commands give the server's verdict, and none of their own."""

import itertools
import json
import re

import pytest

import nextbest_client as nb
from tests.client.support import create_study, falling_back, saying

DOUBT = "No safe gain has been found yet."


@pytest.fixture
def edits(command, edits):
    """After `command`, which points NEXTBEST_URL straight at the server."""
    return edits


@pytest.fixture
def study(client, name):
    live = dict.fromkeys("abc", 0)
    return create_study(client, name, [nb.integer(each, 0, 4) for each in live], baseline=live)


@pytest.mark.parametrize("has_gain", [False, True])
@pytest.mark.parametrize("word", ["best", "plan"])
def test_the_message_is_seen_once_wherever_the_answer_goes(command, edits, study, word, has_gain):
    if has_gain:
        study.ask().tell(0)
        study.ask().tell(1)
    edits[word] = saying(message=DOUBT)
    shown = command(word, study.name)
    assert (DOUBT in shown.stdout, shown.stderr) == (True, "")
    assert not re.search("beats|limits", shown.stdout)
    for file in ("answer.csv", "answer.json", "answer.txt"):
        assert command(word, study.name, "--output", file).output.count(DOUBT) == 1
    piped = command(word, study.name, "--json")
    assert json.loads(piped.stdout)["message"] == piped.stderr.strip() == DOUBT


def test_show_and_list_say_what_is_modelled(command, edits, study):
    model = "One model of score. The parts are not used."
    edits[study.name] = saying(model=model)
    edits["studies"] = lambda page: [each.update(model=model) for each in page["items"]]
    assert model in command("show", study.name).stdout
    assert f"{study.name}: {model}" in command("list").stdout


def test_show_counts_fallbacks_also_beyond_the_trials_that_it_lists(command, edits, study):
    study.ask_batch(14)
    assert "fallback" not in command("show", study.name).output
    edits["trials"] = falling_back("items", 2, 3)
    said = "2 fallbacks among the latest 14 trials, up to trial 3: the model could not be fitted"
    assert said in command("show", study.name).stdout
    assert said in command("show", study.name, "--json").stderr
    edits["3"] = saying(origin="fallback")
    assert "could not be fitted" in command("show", study.name, 3).stdout


def test_changes_that_must_go_together_share_a_step_and_one_gain(command, client, name):
    live, tied = dict.fromkeys("abc", 0), nb.linear({"a": 1, "b": -1}, at_least=0, at_most=0)
    parameters = [nb.integer(each, 0, 3) for each in live]
    study = create_study(
        client, name, parameters, baseline=live, constraints=[tied], algorithm="gbo"
    )
    study.import_trials(
        {"parameters": {"a": a, "b": a, "c": c}, "value": 5 * a + c}
        for a, c in itertools.product(range(4), repeat=2)
    )
    plan = study.plan()
    steps = {change.parameter: change.step for change in plan.changes}
    assert steps["a"] == steps["b"] != steps["c"]

    shown = command("plan", name).stdout
    rows = [line.split() for line in shown.splitlines() if line[:1].isdigit()]
    assert {parameter: int(step) for step, parameter, *_ in rows} == steps
    assert "share a step together" in shown
    gains = [float(row[4]) for row in rows if row[4:]]
    assert sorted(gains) == pytest.approx([3, 15], abs=0.5)
    assert f"Total gain: +18 simulated, {rows[-1][-1]} predicted." in shown

    trust = study.insights().model.trust
    assert trust in ("high", "medium")
    assert f"Trust: {trust}." in command("show", name).stdout
    assert study.refresh().model in command("show", name).stdout


def test_the_best_on_average_is_simulated_once_every_task_has_run_it(command, client, name):
    tasks = {"goal": "average", "items": ["day", "night", "noon"]}
    study = create_study(client, name, [nb.integer("x", 0, 3)], tasks=tasks, algorithm=None)
    cases = [*itertools.product(range(4), tasks["items"])]
    results = [{"parameters": {"x": x}, "task": task, "value": x} for x, task in cases]
    study.import_trials(results[:-2])
    assert (study.best().trials, study.best().metrics) == ({"day": 10}, None)
    assert "10 on day; only predicted on the other tasks" in command("best", name).stdout

    study.import_trials(results[-2:])
    assert study.best().trials == {"day": 10, "night": 11, "noon": 12}
    shown = command("best", name).output
    assert re.search("10 on day, 11 on night, 12 on noon +3 ", shown)
    assert "only predicted" not in shown


def test_queue_orders_the_repeats_of_a_doubted_plan_once(command, study):
    told = [({"a": 0}, 10), ({"a": 1}, 12)]
    study.import_trials(
        [
            {"parameters": study.baseline | each, "value": y, "standard_errors": {"score": 1}}
            for each, y in told
        ]
    )
    times = study.plan().raw["repeats"]["times"]
    for _ in range(2):
        shown = command("plan", study.name, "--queue")
        assert f"{times} times each" in shown.stdout
        assert f"{2 * times} repeats are queued" in shown.stderr
    queued = sorted(trial.parameters["a"] for trial in study.trials(status="queued"))
    assert queued == [0] * times + [1] * times
