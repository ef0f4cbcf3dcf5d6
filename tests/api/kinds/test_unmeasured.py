"""Results in which a metric was told as null."""

import itertools

import pytest

from tests.support.api import TILTS, faults, tilts

TWO = {"reward": "maximize", "cost": "minimize"}
LIMIT = {"type": "metric", "metric": "cost", "at_most": 9}
GRID = [{"a": a, "b": b} for a, b in itertools.product((2, 4, 6, 8, 10), (2, 6, 10))]
TASKS = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}


def rows(with_parts=False, tasks=(None,)):
    """Only where `a` is at most 4 are both measured, so the rest must be learnt from halves."""
    for (place, at), task in itertools.product(enumerate(GRID), tasks):
        parts = {
            name: {"reward": v + v * v / 10, "cost": (v - 5) ** 2 / 4} for name, v in at.items()
        }
        metrics = {name: sum(part[name] for part in parts.values()) for name in TWO}
        if at["a"] > 4:
            metrics[lost := [*TWO][place % 2]] = None
            parts = {name: {m: own[m] for m in own if m != lost} for name, own in parts.items()}
        yield {
            "parameters": at,
            "metrics": metrics,
            "task": task,
            "parts": parts if with_parts else None,
        }


@pytest.mark.parametrize(
    ("fields", "with_parts"),
    [
        ({"objectives": TWO}, False),
        ({"objectives": TWO, "noisy": True}, True),
        ({"constraints": [LIMIT], "noisy": True}, False),
        ({"constraints": [LIMIT, LIMIT | {"each": ["a"]}]}, True),
        ({"constraints": [LIMIT], "tasks": TASKS}, False),
        ({"objectives": TWO, "tasks": TASKS}, True),
    ],
)
def test_the_other_metrics_teach_and_the_trial_is_never_best(create, fields, with_parts):
    study = create(TILTS[:2], baseline=GRID[0], **fields)
    told = study.add(*rows(with_parts, ("day", "night") if "tasks" in fields else (None,)))
    partial = {t["number"] for t in told if None in t["metrics"].values()}
    predicted = study.predict({"a": 10, "b": 4})["predicted"]
    assert predicted["reward"]["mean"] == pytest.approx(25.6, abs=2.5)
    assert predicted["cost"]["mean"] == pytest.approx(6.5, abs=2)
    best = study.best()
    assert best
    assert partial.isdisjoint(n for e in best for n in (e["trial"], *e.get("trials", {}).values()))
    assert "did not measure" in faults(study.get("/plan", trial=max(partial)))["trial"]
    assert study.plan(trial=5)["objective"] == "reward"
    assert study.insights(metric="cost")["effects"]
    assert {trial["origin"] for trial in study.ask(2)["trials"]} == {"model"}


def test_null_is_kept_and_a_metric_that_is_left_out_is_refused(create):
    study = create(constraints=[LIMIT])
    trial, lacking = study.ask_one(), {"reward": 5, "cost": None}
    assert "lacks" in faults(study.act(trial, "tell", metrics={"reward": 5}))["metrics"]
    assert "null" in faults(study.act(trial, "tell", metrics=dict.fromkeys(TWO)))["metrics"]
    faults(study.act(trial, "tell", metrics=lacking, standard_errors={"cost": 1}))
    assert study.tell(trial, metrics=lacking) == study.tell(trial, 5, metrics={"cost": None})
    assert study.trial(trial)["metrics"] == lacking
    assert "lacked a metric" in study.get("/best").json()["message"]
    study.tell(trial, metrics={"reward": 5, "cost": 1, "unused": None}, replace=True)
    assert study.best()[0]["metrics"] == {"reward": 5, "cost": 1}


def test_relative_bounds_need_only_their_own_metric_of_the_baseline(create):
    study = create(baseline=tilts(), constraints=[LIMIT | {"at_most": 1, "relative": True}])
    live, *_ = study.add(
        {"parameters": tilts(), "metrics": {"reward": 1, "cost": None}},
        {"parameters": tilts(a=4), "metrics": {"reward": 2, "cost": 4}},
        {"parameters": tilts(a=6), "metrics": {"reward": 3, "cost": 6}},
    )
    assert "did not measure 'cost'" in study.get("/best").json()["message"]
    study.tell(live, metrics={"reward": None, "cost": 5}, replace=True)
    assert study.best()[0]["trial"] == 2
    assert "did not measure 'reward'" in study.plan()["message"]


def test_a_warm_start_takes_what_was_measured(create, http, name):
    earlier = create(TILTS[:2], objectives=TWO)
    earlier.add(*rows())
    heir = type(earlier).create(http, f"{name}-heir", TILTS[:2], objectives=TWO, warm_start=name)
    heir.add(*itertools.islice(rows(), 3))
    assert heir.ask_one()["origin"] == "model"
    assert name in heir.model()


@pytest.mark.parametrize("fields", [{"objectives": TWO}, {"constraints": [LIMIT]}])
def test_models_learn_before_any_result_is_whole(create, fields):
    study = create(TILTS[:2], **fields)
    study.add(
        *({"parameters": at, "metrics": {"reward": sum(at.values()), "cost": None}} for at in GRID)
    )
    predicted = study.predict({"a": 10, "b": 4})["predicted"]
    assert (set(predicted), predicted["reward"]["mean"]) == ({"reward"}, pytest.approx(14, abs=1))
    trial = study.ask_one()
    assert (trial["origin"], set(trial["predicted"])) == ("model", {"reward"})
    assert "No result has measured 'cost'" in study.model()
    assert study.insights()["effects"]
    assert not study.insights(metric="cost")["effects"]
    assert study.best() == []


def test_metrics_that_are_never_measured_together_are_each_learnt(create):
    study = create(TILTS[:2], constraints=[LIMIT])
    for told in ("reward", "cost"):
        study.add(
            *({"parameters": at, "metrics": dict.fromkeys(TWO) | {told: at["a"]}} for at in GRID)
        )
    predicted = study.predict({"a": 8, "b": 4})["predicted"]
    assert [each["mean"] for each in predicted.values()] == pytest.approx([8, 8], abs=0.5)
