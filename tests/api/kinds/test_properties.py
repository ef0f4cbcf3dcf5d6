"""What must hold of every study. `FUZZ_SCALE=20` tries twenty times as many."""

import json
import math
import re
from statistics import median

import pytest

from tests.api.effort import SCALE
from tests.api.kinds.random_studies import SLACK, RandomStudy, key, means_of
from tests.support.api import expect
from tests.support.commands import nextbest
from tests.support.histories import moves, states
from tests.support.stages import check_stages

STUDIES, GUARDED_STUDIES, COSTED_STUDIES = 40, 6, 6
UNITS = [-1, 1000, -1e-6, 3.6e9]


@pytest.mark.parametrize(
    ("seed", "kind"),
    [(seed, "plain") for seed in range(STUDIES * SCALE)]
    + [(seed, "guarded") for seed in range(GUARDED_STUDIES * SCALE)]
    + [(seed, "costed") for seed in range(COSTED_STUDIES * SCALE)],
)
def test_the_answers_of_a_random_study_hold_together(server, http, name, monkeypatch, seed, kind):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    world = RandomStudy(seed, kind == "guarded", has_costs_and_periods=kind == "costed")
    study = world.create(http, name, world.rows)
    rows = world.run(study)
    best, plans = expect(study.get("/best", wait=120)), plans_of(study)

    check_best(world, rows, best)
    for most, plan in plans.items():
        check_plan(world, rows, plan, most)
    check_staged_plan(world, rows, study.plan(stages=3))
    check_predictions(world, rows, study)
    check_agreement(world, rows, study, best, plans)
    check_command_line(study, best, plans)
    # Both imported, so that they differ in nothing but the unit.
    plain, other = (
        recommendations(world.create(http, f"{name}{unit:.0g}".replace("+", ""), rows, unit))
        for unit in (1, UNITS[seed % len(UNITS)])
    )
    assert other == plain


def plans_of(study):
    return {None: study.plan()} | {most: study.plan(max_changes=most) for most in (1, 2)}


def check_best(world, rows, best):
    measured = means_of(rows)
    safe = {
        number: measured[key(each["parameters"])]
        for number, each in enumerate(rows, 1)
        if "metrics" in each
        and not each.get("excluded")
        and world.keeps_rules(each["parameters"])
        and world.keeps_guards(rows, each["parameters"])
        and measured[key(each["parameters"])]["load"] <= world.ceiling(measured)
    }
    assert len(best["best"]) == bool(safe)
    for entry in best["best"]:
        assert entry["parameters"] == rows[entry["trial"] - 1]["parameters"]
        assert entry["metrics"] == pytest.approx(safe[entry["trial"]])
        if not (world.noisy or world.tells_errors):
            assert entry["metrics"]["y"] == pytest.approx(max(each["y"] for each in safe.values()))


def check_staged_plan(world, rows, plan):
    check_plan(world, rows, plan, None)
    check_stages(plan, world.live, 3)
    for stage in (each for each in plan["stages"] if each["metrics"]):
        assert stage["metrics"]["load"] <= world.ceiling(means_of(rows))
        assert world.keeps_guards(rows, stage["parameters"])


def check_plan(world, rows, plan, most):
    measured, result = means_of(rows), plan["result"]
    assert world.cost(result["parameters"], world.costs) <= (most or math.inf) + SLACK
    for change in plan["changes"]:
        name, ends = change["parameter"], (change["live"], change["new"])
        turn = pytest.approx(world.turn(name, *ends)) if name in world.periods else None
        assert change.get("turn") == turn
    assert result["parameters"] == world.live | moves(plan)
    assert all(map(world.keeps_rules, states(plan, world.live)))
    assert result["metrics"] == pytest.approx(measured.get(key(result["parameters"])))
    if not plan["changes"]:
        return
    if plan["simulated"]:
        assert result["metrics"]["load"] <= world.ceiling(measured)
        assert world.keeps_guards(rows, result["parameters"])
    gain = plan["gain"] if plan["predicted_gain"] is None else plan["predicted_gain"]
    if gain is not None and gain <= 0:
        assert must_move(world, rows)
        assert "mends" in plan["message"]
    if plan["predicted_gain"] is not None:
        before, after = (plan[end]["predicted"]["y"]["mean"] for end in ("baseline", "result"))
        assert plan["predicted_gain"] == pytest.approx(after - before)


def must_move(world, rows):
    measured = means_of(rows)
    if live := measured.get(key(world.live)):
        return live["load"] > world.ceiling(measured) or not world.keeps_guards(rows, world.live)
    return any(
        (each["parameters"], each.get("status")) == (world.live, "infeasible")
        for each in rows
        if not each.get("excluded")
    )


def check_predictions(world, rows, study):
    """At the extreme results, which a model is likeliest to give up on, and at one between."""
    measured = means_of(rows)
    ranked = sorted(measured, key=lambda where: measured[where]["y"])
    for where in {*ranked[:1], *ranked[len(ranked) // 2 :][:1], *ranked[-1:]}:
        numbers = [n for n, each in enumerate(rows, 1) if key(each["parameters"]) == where]
        configuration, result = rows[numbers[0] - 1]["parameters"], measured[where]["y"]
        reply = study.predict(configuration)
        assert world.keeps_rules(configuration) or reply["message"]
        assert world.keeps_guards(rows, configuration) or reply["message"]
        distance = median(abs(each["y"] - result) for each in measured.values())
        error = abs(reply["predicted"]["y"]["mean"] - result)
        if error > distance / 3 + 3 * world.noise + 1e-4 * abs(result):
            model = study.model()
            named = " ".join(re.findall(r"[Tt]rials? [^.]*?(?:, which it| looks? spoilt)", model))
            is_named = any(re.search(rf"\b({n}\b|more)", named) for n in numbers)
            has_scatter = re.search("taken for noise|follows the results to about", model)
            assert is_named or has_scatter, (configuration, result, reply, model)


def check_agreement(world, rows, study, best, plans):
    whole, leader = plans[None], next(iter(best["best"]), None)
    if whole["changes"]:
        assert whole["result"]["trial"] == leader["trial"]
    if leader and leader["parameters"] != world.live:
        live = whole["baseline"]["metrics"] or {"y": None}
        for plan in plans.values():
            assert plan["changes"] or plan["message"] or leader["metrics"]["y"] == live["y"]
    for most in (1, 2):
        if whole["changes"] and world.cost(whole["result"]["parameters"], world.costs) <= most:
            assert plans[most] == whole
    if whole["changes"] and whole["result"]["predicted"]:
        alone, planned = (
            study.predict(leader["parameters"])["predicted"],
            whole["result"]["predicted"],
        )
        assert alone["y"]["mean"] == pytest.approx(planned["y"]["mean"], abs=3 * alone["y"]["sd"])

    insights = study.insights()
    assert insights["results"] == sum("metrics" in r and not r.get("excluded") for r in rows)
    if quality := insights["model"]:
        assert (quality["trust"] == "low") == bool(quality["warning"])
        for check in quality["leave_one_out"]:
            assert check["result"] == pytest.approx(rows[check["trial"] - 1]["metrics"]["y"])
        assert f" {insights['results']} results" in study.model()
        assert not (leader and "No result keeps" in insights["stopping"]["reason"])


def check_command_line(study, best, plans):
    for reply, words in ((best, ["best"]), (plans[1], ["plan", "--max-changes", 1])):
        assert json.loads(nextbest(*words, study.name, "--json")) == reply
        shown = " ".join(nextbest(*words, study.name).split())
        assert (reply["message"] or "") in shown
    assert ("has no changes" in shown) == (not plans[1]["changes"])


def recommendations(study):
    def rounded(value):
        """A search of a continuous range ends a little apart."""
        return round(value, 1) if isinstance(value, float) else value

    planned = [
        ({name: rounded(value) for name, value in moves(plan).items()}, plan["message"] is None)
        for plan in plans_of(study).values()
    ]
    return [entry["trial"] for entry in study.best()], planned
