"""Any set of features works. `FUZZ_SCALE=16` tries all 128 of them."""

import itertools

import pytest

from tests.api.effort import SCALE
from tests.api.kinds.combined_studies import WEIGHTS, CombinedStudy, feature_sets
from tests.support.api import expect
from tests.support.histories import moves, states
from tests.support.stages import check_stages

STUDIES, GUARDED_STUDIES = 8, 2
RESULTS, RESULTS_WITH_TASKS = 30, 42
SETS = list(itertools.islice(itertools.cycle(feature_sets()), STUDIES * SCALE))
SETS += [each | {"guards"} for each in feature_sets(1)[1 : 1 + GUARDED_STUDIES * SCALE]]
WORST = {"gain": -30, "cost": 60}


@pytest.mark.parametrize(
    ("seed", "features"),
    list(enumerate(SETS)),
    ids=lambda each: "+".join(sorted(each)) if isinstance(each, set) else None,
)
def test_the_model_beats_the_initial_design_and_every_answer_holds(http, name, seed, features):
    world = CombinedStudy(features, seed)
    study = world.create(http, name)
    trials = world.run(study, RESULTS_WITH_TASKS if "tasks" in features else RESULTS)
    check_trials(world, trials)
    if "parts" in features:
        *others, last = map(repr, world.modelled)
        metrics = " and ".join(filter(None, [", ".join(others), last]))
        assert f"for each part, and one for their total, model {metrics}," in study.model()
    if "warm_start" in features:
        assert "also learns from" in study.model()

    best = expect(study.get("/best", wait=120))["best"]
    assert list(dict.fromkeys(entry.get("task") for entry in best)) == world.asked_for
    check_search(world, trials, best, http, f"{name}-design")
    for task in world.asked_for:
        entries = [entry for entry in best if entry.get("task") == task]
        for entry in entries:
            check_performance(world, trials, entry, entry["parameters"], task)
            assert world.keeps_rules(entry["parameters"])
            assert world.excess_load(entry["parameters"], task) <= slack(world, entry)
            assert world.keeps_guards(entry["parameters"], task)
            assert entry["metrics"] or "guards" not in features
        check_prediction(world, study, entries[0]["parameters"], task)
        if "baseline" in features:
            check_plans(world, study, trials, entries, task)
    for metric in world.modelled:
        insights = study.insights(metric=metric)
        assert (insights["objective"], insights["results"]) == (metric, len(trials))
        assert insights["effects"]


def check_trials(world, trials):
    origins = [trial["origin"] for trial in trials]
    assert origins[-1] == "model"
    assert "fallback" not in origins
    assert all(world.keeps_rules(trial["parameters"]) for trial in trials)
    if "baseline" in world.features:
        first = [(t["origin"], t["parameters"], t.get("task")) for t in trials[: len(world.tasks)]]
        assert first == [("baseline", world.live, task) for task in world.tasks]
    for place, trial in enumerate(trials if "follower" in world.features else ()):
        told = trials[: place - place % world.batch]
        # Each answer is its trial's number.
        known = [t["number"] for t in told if t.get("task") == trial.get("task")]
        assert not known or trial["follower_start"]["x"] in known


def check_search(world, trials, best, http, name):
    """It beats its own design on each task. As that may be short, it also beats one that is as long
    as the whole search, by the tasks' weights."""
    design = [trial for trial in trials if trial["origin"] != "model"]
    rival = world.create(http, name, algorithm={"initial_trials": len(trials)})
    longer, lead = rival.ask(len(trials))["trials"], 0
    for task in world.asked_for:
        found = hypervolume(world, [entry for entry in best if entry.get("task") == task], task)
        there = [each for each in longer if each.get("task") in dict(world.blend(task))]
        own, other = (
            hypervolume(world, [t for t in some if is_safe(world, t["parameters"], task)], task)
            for some in (design, there)
        )
        assert found > own
        lead += WEIGHTS.get(task, 1) * (found - other)
    assert lead > 0


def is_safe(world, configuration, task):
    return world.excess_load(configuration, task) <= 0 and world.keeps_guards(configuration, task)


def check_performance(world, trials, shown, configuration, task):
    runs = {}
    for trial in trials:
        if trial["parameters"] == configuration and trial.get("task") in dict(world.blend(task)):
            runs.setdefault(trial.get("task"), trial["number"])
    if world.is_average:
        assert (shown["trial"], shown["trials"]) == (None, runs)
    else:
        assert (shown["trial"], shown.get("task")) == (runs.get(task), task)
    truth = world.truth(configuration, task)
    is_run = len(runs) == len(world.blend(task))
    assert shown["metrics"] == (
        pytest.approx(truth, abs=4 * world.noise + 1e-9) if is_run else None
    )


def check_prediction(world, study, configuration, task):
    predicted = study.predict(configuration, task=task)["predicted"]
    assert list(predicted) == world.modelled
    for name, guess in predicted.items():
        truth = world.truth(configuration, task)[name]
        assert guess["mean"] == pytest.approx(truth, abs=4 * guess["sd"] + 0.5)


def check_plans(world, study, trials, entries, task):
    query = {"task": task} if task else {}
    if len(world.objectives) > 1:
        chosen = [t for e in entries for t in trials if t["parameters"] == e["parameters"]]
        query["trial"] = chosen[0]["number"]
    for most in (None, 2):
        plan = study.plan(**query | ({"max_changes": most} if most else {}), stages=2)
        check_stages(plan, world.live, 2)
        result = plan["result"]["parameters"]
        assert 0 < len(plan["changes"]) <= (most or len(world.live))
        assert result == world.live | moves(plan)
        assert all(map(world.keeps_rules, states(plan, world.live)))
        check_performance(world, trials, plan["baseline"], world.live, task)
        check_performance(world, trials, plan["result"], result, task)
        assert world.excess_load(result, task) <= slack(world, plan["result"])
        assert world.keeps_guards(result, task) or not plan["simulated"]
        gain = world.truth(result, task)["gain"] - world.truth(world.live, task)["gain"]
        assert gain > 0
        assert plan["simulated"] == (plan["result"]["metrics"] is not None)
        measured = pytest.approx(gain, abs=6 * world.noise + 1e-9) if plan["simulated"] else None
        assert plan["gain"] == measured
        if "trial" in query and not most:
            assert result == chosen[0]["parameters"]


def slack(world, shown):
    """What is only predicted may be a level over the limit."""
    return 8 * world.noise + (shown["metrics"] is None)


def hypervolume(world, entries, task):
    """By the truth. With one objective, it is how far the best is from the worst."""
    volume, reached = 0, WORST["cost"]
    truths = [world.truth(entry["parameters"], task) for entry in entries]
    for truth in sorted(truths, key=lambda each: -each["gain"]):
        cost = min(reached, truth["cost"] if "cost" in world.objectives else 0)
        volume, reached = volume + (truth["gain"] - WORST["gain"]) * (reached - cost), cost
    return volume


@pytest.mark.parametrize(("seed", "features"), list(enumerate(SETS))[1::4])
def test_fixed_values_corrections_and_null_metrics_go_with_any_features(http, name, seed, features):
    world = CombinedStudy(features, seed)
    study = world.create(http, name)
    *_, wrong, like = world.run(study, 12)
    result = world.simulated(wrong["parameters"], wrong.get("task"))
    result["metrics"] = result["metrics"] | {world.modelled[-1]: None, "minutes": 1}
    study.tell(wrong, **result, replace=True)
    for fixed in ({name: value} for name, value in [*like["parameters"].items()][::3]):
        for trial in study.ask(2, fixed=fixed)["trials"]:
            assert trial["parameters"] | fixed == trial["parameters"]
            assert world.keeps_rules(trial["parameters"])
            study.tell(trial, **world.simulated(trial["parameters"], trial.get("task")))
    assert study.counts()["complete"] > 12
    for entry in expect(study.get("/best", wait=120))["best"]:
        assert wrong["number"] not in (entry["trial"], *entry.get("trials", {}).values())
    assert study.insights()["effects"]
