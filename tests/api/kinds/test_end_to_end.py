"""Each kind of study with its real model: an import, a batch, a failure and a pending trial."""

import pytest

from tests.support.api import TILTS, StudyApi, configurations, expect, tilts

REALS = [
    {"name": "a", "type": "float", "low": 0, "high": 10},
    {"name": "b", "type": "float", "low": 0.1, "high": 10, "log": True},
]
ORDER = {"name": "order", "type": "permutation", "items": [1, 2, 3, 4, 5]}
TASKS = [{"name": "day"}, {"name": "night"}]
LOAD = {"type": "metric", "metric": "load", "at_most": 1_000}
KINDS = {
    "continuous": {"parameters": [*REALS, TILTS[2]]},
    "permutation": {"parameters": [ORDER, TILTS[0]]},
    "rbfn": {"parameters": [ORDER], "algorithm": {"name": "rbfn"}, "constraints": [LOAD]},
    "safe": {
        "baseline": tilts(5),
        "constraints": [
            {"type": "max_changes", "count": 2},
            {"type": "max_step", "amount": 4},
            {"type": "linear", "coefficients": {"a": 1, "b": 1}, "at_most": 10},
            LOAD | {"at_most": 2, "relative": True},
        ],
    },
    "pareto": {"objectives": {"reward": "maximize", "load": "minimize"}},
    "per_task": {"tasks": {"goal": "per_task", "items": TASKS}},
    "average": {"parameters": REALS, "tasks": {"goal": "average", "items": TASKS}},
    "bilevel": {"parameters": REALS, "follower": {"parameters": TILTS[:1]}},
    "parts": {"graph": {"edges": [{"source": "a", "target": "b"}]}},
}


def result(kind, trial):
    shares = {
        name: -abs(value[0] - value[-1] if isinstance(value, list) else value - 6)
        for name, value in trial["parameters"].items()
    }
    told = {"metrics": {"reward": sum(shares.values()), "load": 20 + min(shares.values())}}
    extras = {"parts": {"parts": shares}, "bilevel": {"follower": {"parameters": {"a": 4}}}}
    return told | extras.get(kind, {})


def go_through(study, kind):
    *early, failing, _pending = design = study.ask(7)["trials"]
    for trial in early:
        study.tell(trial, **result(kind, trial))
    study.tell(failing, status="failed")
    replicate = {key: early[0][key] for key in early[0].keys() & {"parameters", "task"}}
    study.add(replicate | result(kind, replicate))

    batch = study.ask(2)["trials"]
    assert [trial["origin"] for trial in batch] == ["model"] * 2
    tried = zip(configurations(design + batch), design + batch, strict=True)
    assert len({(text, trial.get("task")) for text, trial in tried}) == 9
    return batch


@pytest.mark.parametrize("kind", KINDS)
def test_a_study_of_each_kind_gets_from_its_design_to_its_model(create, kind):
    algorithm = KINDS[kind].get("algorithm", {}) | {"initial_trials": 4}
    study = create(**KINDS[kind] | {"algorithm": algorithm, "seed": 0})
    batch = go_through(study, kind)
    modelled = {"reward", "load"} if kind in ("safe", "pareto") else {"reward"}
    assert kind == "rbfn" or all(trial["predicted"].keys() == modelled for trial in batch)
    tasks = {entry.get("task") for entry in study.best()}
    assert tasks == ({"day", "night"} if kind == "per_task" else {None})
    insights = expect(study.get("/insights", wait=120))
    assert sum(effect["importance"] for effect in insights["effects"]) == pytest.approx(1)
    assert insights["stopping"]["advice"] == "continue"


def test_a_warm_started_study_begins_with_no_trial_and_gets_to_its_model(http, name):
    earlier = StudyApi.create(http, f"{name}-0", algorithm={"name": "random"}, seed=0)
    rows = [{"parameters": trial["parameters"]} for trial in earlier.ask(30)["trials"]]
    earlier.add(*(row | result("warm", row) for row in rows))
    study = StudyApi.create(http, name, warm_start=earlier.name, seed=0)
    assert (study.best(), study.trials()) == ([], [])
    go_through(study, "warm")


def test_an_ask_for_a_task_with_no_results_comes_from_the_model(create):
    study = create(tasks={"goal": "per_task", "items": TASKS}, algorithm={"initial_trials": 0})
    study.add(*({"parameters": tilts(a), "task": "day", "value": a} for a in (2, 6, 10)))
    trial = study.ask_one(task="night")
    assert (trial["task"], trial["origin"]) == ("night", "model")
    best = {entry["task"]: entry for entry in study.best()}
    assert (best["night"]["trial"], best["night"]["metrics"]) == (None, None)
    assert best["night"]["predicted"]["reward"]["sd"] > 0
