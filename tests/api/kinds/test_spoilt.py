"""What the replies say of results that the model takes for spoilt."""

import itertools

from tests.support.api import expect

LIVE, TOP = {"a": 1, "b": 1}, {"a": 4, "b": 4}
PARAMETERS = [{"name": name, "type": "integer", "low": 0, "high": 6} for name in "ab"]


def bowl(each):
    return -sum((value - 4) ** 2 for value in each.values())


def results(*first):
    others = [{"a": a, "b": b} for a, b in itertools.product((0, 2, 3, 4, 6), repeat=2)]
    told = [*first, *((each, bowl(each)) for each in others)]
    return [{"parameters": each, "value": value} for each, value in told]


def test_a_plan_says_that_its_baseline_looks_spoilt(create):
    study = create(PARAMETERS, baseline=LIVE)
    study.add(*results((LIVE, bowl(LIVE) - 30)))
    assert "Trial 1 looks spoilt, so the gain may be false" in study.plan()["message"]
    assert "Trial 1 looks spoilt, so the model leaves it out." in study.model()


def test_best_says_that_its_metrics_count_a_spoilt_run(create):
    study = create(PARAMETERS, noisy=True)
    study.add(*results((TOP, 30), (TOP, 0)))
    reply = expect(study.get("/best"))
    assert (reply["best"][0]["parameters"], reply["best"][0]["metrics"]) == (TOP, {"reward": 10})
    assert "Trial 1 looks spoilt, and `metrics` still counts it" in reply["message"]


def test_best_says_that_it_rests_on_one_lucky_run_and_the_next_ask_repeats_it(create):
    study, lucky = create(PARAMETERS, noisy=True), {"a": 5, "b": 4}
    study.add(*results((lucky, 3)))
    assert "rests on a single run in trial 1" in expect(study.get("/best"))["message"]
    assert study.ask_one()["parameters"] == lucky
