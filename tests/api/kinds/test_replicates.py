"""Replicates, told errors and noise that nobody declared."""

import random

import pytest

from tests.support.api import RANDOM, configurations, expect
from tests.support.histories import drawn, grid, integers, limit, moves, row, rows

CHOICE = [{"name": "x", "type": "categorical", "values": ["live", "A", "B"]}]
LINE = integers("x")
TASKS = [{"name": "day"}, {"name": "night"}]
KINDS = pytest.mark.parametrize(
    "fields", [{}, {"noisy": True}, {"algorithm": RANDOM}], ids=["plain", "noisy", "random"]
)


def replicates(**results):
    return [row({"x": x}, each) for x, own in results.items() for each in own]


def peak_with_a_vague_rival(**fields):
    told = [(x, 10 - (x - 4) ** 2 / 4, 0.05) for x in range(10)] + [(10, 14, 8)]
    return [
        row({"x": x}, {"reward": y, "cost": 1}, standard_errors={"reward": error}, **fields)
        for x, y, error in told
    ]


@KINDS
def test_replicates_count_by_their_mean(create, fields):
    study = create(CHOICE, baseline={"x": "live"}, **fields)
    study.add(*replicates(live=[10, 10.1, 9.9], A=[12, 4, 5, 3], B=[11, 11.1, 10.9]))
    (best,), plan = study.best(), study.plan()
    assert (best["parameters"], best["metrics"]) == ({"x": "B"}, {"reward": pytest.approx(11)})
    assert (moves(plan), plan["gain"], plan["message"]) == ({"x": "B"}, pytest.approx(1), None)


@KINDS
def test_replicates_keep_a_limit_by_their_mean(create, fields):
    study = create(CHOICE, baseline={"x": "live"}, constraints=[limit("load", at_most=2)], **fields)
    loads = {"live": (1, [1]), "A": (9, [1.9, 5, 6, 7]), "B": (5, [2.2, 1, 1])}
    told = {x: [{"reward": y, "load": each} for each in own] for x, (y, own) in loads.items()}
    study.add(*replicates(**told))
    assert study.best()[0]["parameters"] == moves(study.plan()) == {"x": "B"}


def test_a_front_goes_by_the_means_of_replicates(create):
    study = create(CHOICE, objectives={"y": "maximize", "cost": "minimize"})
    told = {"live": [(1, 1)], "A": [(12, 0), (0, 8), (0, 7)], "B": [(5, 3), (7, 3)]}
    study.add(*replicates(**{x: [{"y": y, "cost": c} for y, c in own] for x, own in told.items()}))
    assert [entry["parameters"]["x"] for entry in study.best()] == ["B", "live"]


@KINDS
def test_a_told_error_counts_in_every_view(create, http, fields):
    study = create(LINE, baseline={"x": 0}, **fields)
    study.add(*peak_with_a_vague_rival())
    assert study.best()[0]["parameters"] == moves(study.plan()) == {"x": 4}
    summary = expect(http.get(f"/dashboard/studies/{study.name}"))["summary"]
    progress = expect(http.get(f"/dashboard/studies/{study.name}/progress"))
    assert summary["objectives"][0]["best"] == progress["best_so_far"][0]["values"][-1] == 10


@KINDS
def test_a_told_error_counts_on_a_front(create, fields):
    study = create(LINE, objectives={"reward": "maximize", "cost": "minimize"}, **fields)
    study.add(*peak_with_a_vague_rival())
    assert [entry["parameters"] for entry in study.best()] == [{"x": 4}]


@KINDS
@pytest.mark.parametrize("goal", ["average", "per_task"])
def test_a_told_error_counts_on_tasks(create, fields, goal):
    study = create(LINE, tasks={"goal": goal, "items": TASKS}, **fields)
    study.add(*peak_with_a_vague_rival(task="day"), *peak_with_a_vague_rival(task="night"))
    assert {entry["parameters"]["x"] for entry in study.best()} == {4}


@KINDS
@pytest.mark.parametrize("error", [None, 1], ids=["replicates", "told errors"])
def test_a_lead_within_the_scatter_is_doubted(create, fields, error):
    study = create(CHOICE, baseline={"x": "live"}, **fields)
    told = replicates(live=[9, 10, 11], A=[9.5, 10.5, 11.5], B=[4, 5, 6])
    study.add(*(each | {"standard_errors": error and {"reward": error}} for each in told))
    plan = study.plan()
    assert "Noise could explain the lead of trial 4" in plan["message"]
    assert plan["repeats"]["trials"] == [1, 4]


def noisy_bowl(create, seed, shortfall):
    """The live configuration lies `shortfall` under the optimum, and the noise has an sd of 1."""
    rng, cells = random.Random(seed), integers("abc")
    live = {"a": 0 if shortfall else 5, "b": 5, "c": 5}

    def simulate(each):
        bowl = sum((value - 5) ** 2 for value in each.values()) / 100
        return rng.gauss(0, 1) - bowl - shortfall * (each == live)

    study = create(cells, baseline=live, seed=seed)
    study.add(*rows([live, *drawn(cells, 44, seed)], simulate))
    return study, simulate


def repeat_as_told(study, plan, simulate):
    repeated = [study.trial({"number": each})["parameters"] for each in plan["repeats"]["trials"]]
    queued = study.add(*[{"parameters": each} for each in repeated] * plan["repeats"]["times"])
    for trial in study.ask(len(queued))["trials"]:
        assert trial["parameters"] in repeated
        study.tell(trial, simulate(trial["parameters"]))


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_luck_is_not_called_a_gain_and_the_repeats_that_are_asked_for_show_it(create, seed):
    study, simulate = noisy_bowl(create, seed, shortfall=0)
    plan, (lucky,) = study.plan(), study.best()
    assert "oise could explain" in plan["message"]
    assert f"repeat trial {lucky['trial']} " in plan["message"]
    assert "is taken for noise" in study.model()
    repeat_as_told(study, plan, simulate)
    after = study.plan()
    assert lucky["trial"] not in after.get("repeats", {"trials": []})["trials"]
    assert after["message"] or not after["changes"]
    tried = set(configurations(study.trials()))
    assert len(set(configurations(study.ask(5)["trials"])) - tried) == 5


@pytest.mark.parametrize("seed", range(3))
def test_repeats_settle_a_gain_that_is_real(create, seed):
    study, simulate = noisy_bowl(create, seed, shortfall=2)
    for _ in range(3):
        if "repeats" in (plan := study.plan()):
            repeat_as_told(study, plan, simulate)
    plan = study.plan()
    assert plan["changes"]
    assert (plan["message"], plan["predicted_gain"] > 0) == (None, True)


@pytest.mark.parametrize("seed", range(3))
def test_repeats_that_come_out_the_same_settle_a_gain_on_a_rough_function(create, seed):
    def rough(each):
        return random.Random(repr((seed, each))).gauss(0, 1)

    cells, live = integers("abc"), dict.fromkeys("abc", 5)
    study = create(cells, baseline=live, seed=seed)
    study.add(*rows([live, *drawn(cells, 44, seed)], rough))
    (best,) = study.best()
    study.add(*rows([live, best["parameters"]] * 2, rough))
    plan = study.plan()
    assert (plan["result"]["trial"], plan["message"]) == (best["trial"], None)
    assert plan["predicted_gain"] == pytest.approx(plan["gain"], rel=0.2)


def test_one_repeat_of_each_settles_a_slight_gain_on_an_exact_function(create):
    def bowl(each):
        return -((each["a"] - 50) ** 2) - (each["b"] - 50) ** 2

    live = {"a": 49, "b": 50}
    study = create(integers("ab", 100), baseline=live, seed=0)
    study.add(*rows([live, *grid(a=range(0, 101, 25), b=range(0, 101, 25))], bowl))
    if "repeats" in (plan := study.plan()):
        assert plan["repeats"]["times"] == 1
        repeat_as_told(study, plan, bowl)
    plan = study.plan()
    assert (moves(plan), plan["gain"], plan["message"]) == ({"a": 50}, 1, None)


def test_a_queued_replicate_that_is_given_back_is_offered_again(create):
    study = create(CHOICE)
    study.add(row({"x": "A"}, 1), *[{"parameters": {"x": "A"}}] * 2)
    first, second = study.ask(2)["trials"]
    study.tell(first, 2)
    expect(study.act(second, "release"))
    assert study.ask_one()["parameters"] == {"x": "A"}


@pytest.mark.parametrize("seed", range(4))
def test_noise_among_results_too_far_apart_to_show_it_is_no_gain_nor_after_a_repeat(create, seed):
    rng, cells = random.Random(seed), integers("abcde")
    live = dict.fromkeys("abcde", 5)
    study = create(cells, baseline=live, seed=seed)
    study.add(*rows([live, *drawn(cells, 44, seed)], lambda _: rng.gauss(0, 1)))
    study.tell(study.ask_one(), rng.gauss(0, 1))
    plan = study.plan()
    assert plan["message"] is not None or not plan["changes"], plan
    study.add(*rows([live, study.best()[0]["parameters"]], lambda _: rng.gauss(0, 1)))
    plan = study.plan()
    assert plan["message"] is not None or not plan["changes"]
    assert "noise" in study.model()


def test_two_results_of_a_noisy_study_prove_no_gain(create):
    study = create(integers("a"), baseline={"a": 1}, noisy=True)
    study.add({"parameters": {"a": 1}, "value": 10}, {"parameters": {"a": 8}, "value": 20})
    assert "Noise could explain" in study.plan()["message"]
