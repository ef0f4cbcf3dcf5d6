from itertools import pairwise
from math import log10
from statistics import mean, pstdev

import pytest

from tests.support.api import RANDOM, TILTS, configurations, expect, faults, spec, tilts

LOAD = {"type": "metric", "metric": "load", "at_most": 5}
TWO = {"speed": "maximize", "cost": "minimize"}


def row(a, **metrics):
    return {"parameters": tilts(a), "metrics": metrics}


def leaders(study):
    return [entry["trial"] for entry in study.best()]


def floats(names, low=0, high=1, **fields):
    return [{"name": name, "type": "float", "low": low, "high": high, **fields} for name in names]


def linear(coefficients, **limits):
    return [{"type": "linear", "coefficients": coefficients, **limits}]


def total(names, **limits):
    return linear(dict.fromkeys(names, 1), **limits)


def exactly(number):
    return {"at_least": number, "at_most": number}


def result(value, *numbers):
    return {"parameters": dict(zip("abcdefgh", numbers, strict=False)), "value": value}


def numbers_of(trials):
    return [list(trial["parameters"].values()) for trial in trials]


def test_the_baseline_comes_first_with_its_live_values_unless_it_was_imported(create, http):
    live = tilts(5, 11.5)
    study = create(baseline=live, algorithm=RANDOM)
    first, second = study.ask(2)["trials"]
    assert (first["origin"], first["parameters"], second["origin"]) == ("baseline", live, "initial")
    http.delete(study.path)
    study = create(baseline=live, algorithm=RANDOM)
    study.add({"parameters": live, "value": 1})
    assert study.ask_one()["parameters"] != live


def test_limits_on_changes_leave_a_few_configurations_and_then_none(create):
    power = {"name": "power", "type": "float", "low": 0, "high": 2, "step": 0.3}
    limits = [
        {"type": "max_changes", "count": 1},
        {"type": "max_step", "amount": 0.4},
        {"type": "max_step", "amount": 0, "parameters": ["a"]},
    ]
    study = create([power, TILTS[0]], baseline={"power": 0.8, "a": 4}, constraints=limits)
    ask = study.ask(9)
    assert sorted(trial["parameters"]["power"] for trial in ask["trials"]) == [0.6, 0.8, 0.9, 1.2]
    assert ask["reason"] == "pending"
    for trial in ask["trials"]:
        study.tell(trial, 1)
    assert study.ask()["reason"] == "exhausted"


def test_seven_integers_that_must_increase_are_not_exhausted_early(create):
    names = [f"x{i}" for i in range(7)]
    rising = [
        {"type": "linear", "coefficients": {later: 1, earlier: -1}, "at_least": 1}
        for earlier, later in pairwise(names)
    ]
    parameters = [{"name": name, "type": "integer", "low": 0, "high": 20} for name in names]
    study = create(parameters, constraints=rising, algorithm={"initial_trials": 3}, seed=0)
    trials = study.run(6, lambda x: -sum(x.values())) + study.ask(4)["trials"]
    assert len(set(configurations(trials))) == 10
    assert all(a < b for trial in trials for a, b in pairwise(trial["parameters"].values()))


def test_constraints_that_nothing_keeps_end_the_ask(create):
    study = create(constraints=[{"type": "linear", "coefficients": {"a": 1}, "at_least": 11}])
    ask = study.ask()
    assert (ask["status"], ask["trials"], ask["reason"]) == ("done", [], "no_feasible_point")


def test_a_configuration_that_breaks_a_rule_can_be_recorded_but_not_queued(create):
    wide = [{"name": "x", "type": "integer", "low": 0, "high": 10**12}]
    study = create(wide, constraints=[{"type": "linear", "coefficients": {"x": 1}, "at_most": 5}])
    within, beyond = {"parameters": {"x": 5}}, {"parameters": {"x": 6}}
    refusal = faults(study.post("/trials", trials=[within, beyond]))
    assert "the sum is 6" in refusal["trials[1].parameters"]
    *_, failed = study.add(
        within | {"value": 1}, beyond | {"value": 2}, beyond | {"status": "failed"}
    )
    study.tell(failed, 3)
    assert leaders(study) == [1]


@pytest.mark.parametrize("noisy", [False, True])
def test_a_better_result_that_breaks_a_metric_constraint_is_best_in_no_view(create, noisy):
    study = create(constraints=[LOAD], baseline=tilts(), noisy=noisy)
    study.add(row(6, reward=9, load=5.1))
    assert study.best() == []
    study.add(row(2, reward=1, load=1), row(4, reward=5, load=5), row(4, reward=5, load=5))
    assert leaders(study) == [3]
    assert expect(study.get("/plan"))["result"]["trial"] == 3
    assert "breaks" in faults(study.get("/plan", trial=1))["trial"]


def test_a_tasks_best_keeps_a_metric_constraint(create):
    tasks = {"goal": "per_task", "items": [{"name": "day"}, {"name": "night"}]}
    study = create(TILTS[:1], constraints=[LOAD], tasks=tasks)
    study.add(
        *(
            {"parameters": {"a": a}, "task": task, "metrics": {"reward": a, "load": a + shift}}
            for task, shift in (("day", 0), ("night", -4))
            for a in TILTS[0]["values"]
        )
    )
    assert {each["task"]: each["parameters"]["a"] for each in study.best()} == {
        "day": 4,
        "night": 8,
    }


def test_relative_bounds_wait_for_the_baseline_and_follow_its_results(create):
    study = create(constraints=[LOAD | {"at_most": 1.5, "relative": True}], baseline=tilts())
    study.add(row(4, reward=2, load=14), row(6, reward=3, load=20))
    assert study.best() == []
    (live,) = study.add(row(2, reward=1, load=10))
    assert leaders(study) == [1]
    (replicate,) = study.add(row(2, reward=1, load=20))
    assert leaders(study) == [2]
    expect(study.exclude(replicate))
    assert leaders(study) == [1]
    expect(study.exclude(live))
    assert study.best() == expect(study.get("/plan"))["changes"] == []


def test_a_tell_covers_every_objective_and_constrained_metric(create):
    study = create(objectives=TWO, constraints=[LOAD])
    (trial,) = study.add({"parameters": tilts()})

    def refusal(**tell):
        return faults(study.act(trial, "tell", **tell))

    assert "several objectives" in refusal(value=1)["value"]
    assert "objective, 'cost'" in refusal(metrics={"speed": 1, "load": 1})["metrics"]
    assert "constrained metric, 'load'" in refusal(metrics={"speed": 1, "cost": 1})["metrics"]
    assert "objective, 'speed'" in refusal(parts={"a": {"speed": 1}})["metrics"]


def test_best_is_the_pareto_set_as_results_come_and_go(create):
    study = create(objectives=TWO, constraints=[LOAD])
    told = [(1, 1, 0), (3, 3, 0), (2, 4, 0), (3, 3, 0), (9, 0, 6)]
    pairs = zip((2, 4, 6, 8, 10), told, strict=True)
    study.add(*(row(a, speed=speed, cost=cost, load=load) for a, (speed, cost, load) in pairs))
    assert leaders(study) == [2, 1]
    (bogus,) = study.add({"parameters": tilts(b=4), "metrics": {"speed": 4, "cost": 2, "load": 0}})
    assert leaders(study) == [6, 1]
    expect(study.exclude(bogus))
    assert leaders(study) == [2, 1]
    expect(study.exclude(bogus, False))
    assert leaders(study) == [6, 1]


B_LESS_A = {"b": 1, "a": -1}


@pytest.mark.parametrize(
    ("parameters", "small"),
    [
        (floats("ab", 1e-10, 1, log=True), 1e-10),
        (floats("ab", 1e-19, 1e-6, log=True), 2e-19),
        (floats("ab", -1e9, 1e9), 1e-7),
    ],
)
@pytest.mark.parametrize("limits", [{"at_most": 0}, exactly(0)])
def test_a_result_keeps_a_rule_by_its_own_values_however_wide_the_ranges(
    create, parameters, small, limits
):
    study = create(parameters, constraints=linear(B_LESS_A, **limits))
    study.add(
        result(1, small, small), result(2, small, 10 * small), result(3, small, small * 1.001)
    )
    assert leaders(study) == [1]


@pytest.mark.parametrize("limits", [{"at_most": 0}, exactly(0)])
def test_suggestions_keep_a_rule_at_the_small_end_of_a_log_scale(create, limits):
    parameters = floats("a", 1e-19, 1e-6, log=True) + floats("b", 1e-20, 1e-5, log=True)
    study = create(parameters, constraints=linear(B_LESS_A, **limits), seed=0)
    trials = study.run(9, lambda x: log10(x["b"]) - 2 * log10(x["a"])) + study.ask(8)["trials"]
    assert {trial["origin"] for trial in trials} == {"initial", "model"}
    ratios = [b / a for a, b in numbers_of(trials)]
    assert max(ratios) <= 1 + 1e-9
    assert "at_least" not in limits or min(ratios) >= 1 - 1e-9
    assert sum(a < 1e-15 for a, _ in numbers_of(trials)) > 4


@pytest.mark.parametrize(
    ("parameters", "limits", "numbers", "counts"),
    [
        (floats("abc", 0, 100), exactly(100), (16.67, 16.67, 66.67), True),
        (floats("abc", 0, 100), exactly(100), (28.57, 14.3, 57.12), True),
        (floats("abc", 0, 100), exactly(100), (33, 33, 33), True),
        (floats("abc", 0, 100, step=0.01), exactly(100), (33.33, 33.33, 33.33), True),
        # Rounded to four significant digits.
        (floats("abc", 0, 100), exactly(100), (57.15, 35.72, 7.137), True),
        (floats("abc"), {"at_most": 1}, (0.167, 0.167, 0.667), True),
        (floats("abc"), exactly(1), (0.1 + 0.2, 0.349, 0.35), True),
        (floats("abc", 0, 100), exactly(100), (16.67, 16.67, 66.68), False),
        (floats("abc", 0, 100), exactly(100), (50, 50, 0.4), False),
        (floats("abc", 0, 100, step=1), exactly(100), (33, 33, 33), False),
        (floats("abc", 0, 100), {"at_most": 100}, (34, 34, 33), False),
        (floats("abc", step=0.01), {"at_most": 1}, (0.34, 0.34, 0.33), False),
        (floats("ab"), {"at_most": 1}, (0.5, 0.6), False),
        (floats("ab"), {"at_most": 1}, (0.5, 0.51), False),
        (floats("ab", 0, 9), {"at_most": 2.99}, (1.5, 1.5), False),
        (floats("abc"), {"at_most": 1}, (0.4, 0.4, 0.3), False),
        (floats("abcdefgh", 0, 100), exactly(100), (62, 35, 0, 0, 0, 0, 0, 0), False),
    ],
)
def test_a_row_counts_if_it_keeps_a_rule_within_its_own_rounding_and_is_named_otherwise(
    create, parameters, limits, numbers, counts
):
    study = create(parameters, constraints=total([p["name"] for p in parameters], **limits))
    message = expect(study.post("/trials", trials=[result(1, *numbers)]), 201)["message"]
    assert leaders(study) == ([1] if counts else [])
    assert message is None if counts else "Trial 1 can never be best" in message


def test_a_rounded_baseline_is_taken_and_only_what_leaves_it_alone_inherits_its_rounding(create):
    live = dict.fromkeys("abc", 0.33) | {"on": False}
    parameters = [*floats("abc", step=0.01), {"name": "on", "type": "boolean"}]
    rules = [*total("abc", **exactly(1)), {"type": "max_step", "amount": 0.01}]
    trials = create(parameters, baseline=live, constraints=rules).ask(20)["trials"]
    assert trials[0]["parameters"] == live
    shares = [each[:3] for each in numbers_of(trials)]
    assert (len(shares), shares.count([0.33] * 3)) == (14, 2)
    assert sum(sum(each) == pytest.approx(1) for each in shares) == 12


def test_a_plan_leads_from_a_rounded_baseline_to_a_rounded_result(create):
    live = dict.fromkeys("abc", 33.33)
    study = create(floats("abc", 0, 100), baseline=live, constraints=total("abc", **exactly(100)))
    best = result(5, 16.67, 16.67, 66.67)
    study.add({"parameters": live, "value": 1}, result(0, 80, 20, 0), best)
    assert expect(study.get("/plan", trial=3))["result"]["parameters"] == best["parameters"]


@pytest.mark.parametrize(
    ("live", "limits", "inside", "outside"),
    [
        (-100, {"at_least": 0.99}, [-101, -95], [-101.5]),
        (-100, {"at_most": 1.2}, [-120, -80], [-79]),
        (-100, {"at_least": 0.9, "at_most": 1.05}, [-110, -95], [-111, -94]),
        (100, {"at_least": 0.99}, [99, 105], [98.5]),
    ],
)
def test_a_relative_margin_is_a_share_of_the_live_values_size(
    create, live, limits, inside, outside
):
    limit = {"type": "metric", "metric": "dbm", "relative": True, **limits}
    study = create(constraints=[limit], baseline=tilts())
    study.add(row(2, reward=0, dbm=live))
    study.add(*(row(a, reward=9, dbm=dbm) for a, dbm in zip((4, 6), outside, strict=False)))
    assert leaders(study) == [1]
    for a, dbm in zip((8, 10), inside, strict=True):
        (trial,) = study.add(row(a, reward=a, dbm=dbm))
        assert leaders(study) == [trial["number"]]


def test_a_max_step_that_would_freeze_parameters_is_refused_unless_that_is_meant(http, name):
    azimuths = floats("pq", 0, 350, step=10)
    parameters = [TILTS[0], *azimuths, *floats(["locked"], 5, 5), *floats(["fine"])]
    fields = {"baseline": {"a": 4, "p": 120, "q": 240, "fine": 0.5}}
    step = {"type": "max_step", "amount": 3}

    def created(*constraints):
        return http.post(
            "/v1/studies", json=spec(name, parameters, constraints=constraints, **fields)
        )

    assert "freeze 'p' and 'q':" in faults(created(step))["constraints[0].amount"]
    assert "freeze 'q':" in faults(created(step | {"parameters": ["q"]}))["constraints[0].amount"]
    expect(created(step, step | {"amount": 0, "parameters": ["p", "q"]}), 201)


SHARES = "abcdefgh"


@pytest.mark.parametrize(
    "algorithm", [{}, RANDOM | {"initial_trials": 0}], ids=["design", "random"]
)
@pytest.mark.parametrize("step", [None, 0.01])
def test_shares_that_sum_to_at_most_1_leave_as_much_as_uniform_points_do(create, algorithm, step):
    rule = total(SHARES, at_most=1)
    study = create(floats(SHARES, step=step), constraints=rule, algorithm=algorithm, seed=0)
    remainders = [1 - sum(each) for each in numbers_of(study.ask(60)["trials"])]
    # The mean of 60 has a standard error of 0.013.
    assert mean(remainders) == pytest.approx(1 / 9, abs=0.035)
    assert pstdev(remainders) == pytest.approx(0.1, abs=0.035)


def test_two_equalities_that_share_a_coarse_parameter_fail_no_ask(create):
    # A level of b is wider than a step of a, so each rule alone would allow many values of a.
    parameters = [*floats("a", 1000.1, 1000.11, step=1e-7), *floats("b", 0, 1e9)]
    rules = [
        *linear({"a": 3, "b": -1}, **exactly(3000.0076893)),
        *linear({"a": 1, "b": -0.7}, **exactly(999.8925631)),
    ]
    found = numbers_of(create(parameters, constraints=rules, seed=0).ask(2)["trials"])
    assert found
    for a, b in found:
        assert [3 * a - b, a - 0.7 * b] == pytest.approx([3000.0076893, 999.8925631], abs=1e-8)


def test_suggestions_keep_an_equality_on_ranges_far_wider_than_their_values(create):
    study = create(floats("abc", 0, 1e6), constraints=total("abc", **exactly(0.7)), seed=0)
    trials = study.run(10, lambda x: x["a"] * x["b"])
    assert [sum(each) for each in numbers_of(trials)] == pytest.approx([0.7] * 10, rel=2e-9)
    assert leaders(study) == [max(trials, key=lambda trial: trial["metrics"]["reward"])["number"]]
