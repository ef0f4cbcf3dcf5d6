import pytest

from tests.support.api import RANDOM, configurations, expect, faults, spec


def labels(name, *values, **when):
    return {"name": name, "type": "categorical", "values": list(values), "when": when}


def whole(name, low, high, **when):
    return {"name": name, "type": "integer", "low": low, "high": high, "when": when}


def real(name, **when):
    return {"name": name, "type": "float", "low": 0, "high": 1, "when": when}


# Children are listed before their parents on purpose.
TREE = [
    whole("degree", 2, 4, kernel=["poly"]),
    whole("gamma", 1, 2, model=["svm"], kernel=["rbf", "poly"]),
    labels("kernel", "linear", "rbf", "poly", model=["svm"]),
    labels("model", "svm", "forest", "bayes"),
    whole("trees", 1, 3, model=["forest"]),
]
LEAVES = [
    {"model": "bayes"},
    *({"model": "forest", "trees": n} for n in (1, 2, 3)),
    {"kernel": "linear", "model": "svm"},
    *({"gamma": g, "kernel": "rbf", "model": "svm"} for g in (1, 2)),
    *(
        {"degree": d, "gamma": g, "kernel": "poly", "model": "svm"}
        for d in (2, 3, 4)
        for g in (1, 2)
    ),
]


def score(parameters):
    return sum(value for value in parameters.values() if isinstance(value, int | float))


def exhaust(study, batch=1):
    trials = []
    while asked := (reply := study.ask(batch))["trials"]:
        trials += [study.tell(trial, score(trial["parameters"])) for trial in asked]
    assert reply["reason"] == "exhausted"
    return trials


@pytest.mark.parametrize("algorithm", ["random", "gbo", "lsbo", "bo", "naive-bo"])
@pytest.mark.parametrize("batch", [1, 5])
def test_each_configuration_is_tried_once_by_its_active_parameters(create, algorithm, batch):
    study = create(TREE, algorithm={"name": algorithm, "initial_trials": 4})
    trials = exhaust(study, batch)
    assert sorted(configurations(trials)) == sorted(map(repr, LEAVES))
    assert "fallback" not in {trial["origin"] for trial in trials}
    assert study.best()[0]["parameters"] == LEAVES[-1]


def test_an_import_ignores_inactive_values_and_needs_the_active_ones(create):
    study = create(TREE, algorithm=RANDOM)
    (trial,) = study.add({"parameters": {"model": "bayes", "trees": 2, "gamma": None}, "value": 1})
    assert trial["parameters"] == {"model": "bayes"}
    lacking = study.post("/trials", trials=[{"parameters": {"model": "svm"}, "value": 1}])
    assert faults(lacking) == {
        "trials[0].parameters.kernel": "is missing, and its `when` holds here"
    }
    assert len(exhaust(study)) == len(LEAVES) - 1


def test_the_spec_shows_when_only_where_there_is_one(create):
    shown = expect(create(TREE).get())["parameters"]
    assert [each.get("when", {}) for each in shown] == [each["when"] for each in TREE]
    assert "when" not in shown[3]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ([labels("a", 1, 2, a=[1])], ["cycle", "'a'"]),
        ([labels("a", 1, 2, b=[1]), labels("b", 1, 2, a=[1])], ["cycle", "'a'", "'b'"]),
        ([labels("a", 1, 2, modle=[1])], ["'a'", "'modle'", "no parameter"]),
        ([labels("a", "x", "y"), real("b", a=["z"])], ["'b'", "'a'", "'z' is not one of"]),
        ([labels("a", 0, 1), real("b", a=[True])], ["True is not one of"]),
        ([real("a"), real("b", a=[0.5])], ["'a'", "continuous"]),
        (
            [labels("a", 1, 2), labels("b", 1, 2, a=[1]), real("c", a=[2], b=[1])],
            ["'c' can never be active"],
        ),
        ([labels("a", 1, 2), real("b", a=[])], ["must not be empty"]),
        (
            [
                labels("p0", 1, 2),
                *(labels(f"p{n + 1}", 1, 2, **{f"p{n}": [1]}) for n in range(101)),
            ],
            ["the limit is 100", "'p101'"],
        ),
    ],
)
def test_a_condition_that_cannot_hold_is_refused_by_name(http, parameters, words):
    (message,) = faults(http.post("/v1/studies", json=spec("refused", parameters))).values()
    assert all(word in message for word in words), message


def test_becoming_active_or_inactive_is_no_change_of_its_own(create):
    live = {"model": "forest", "trees": 2}
    limits = [{"type": "max_changes", "count": 1}, {"type": "max_step", "amount": 1}]
    trials = exhaust(create(TREE, baseline=live | {"degree": 3}, constraints=limits))
    assert trials[0]["parameters"] == live
    assert sorted(configurations(trials)) == sorted(map(repr, LEAVES))


def test_locked_parents_children_and_permutations_have_conditions_too(create):
    order = {
        "name": "order",
        "type": "permutation",
        "items": ["x", "y", "z"],
        "when": {"on": [True]},
    }
    parameters = [
        labels("site", "north"),
        {"name": "on", "type": "boolean", "when": {"site": ["north"]}},
        labels("mode", None, on=[False]),
        whole("power", 1, 2, mode=[None]),
        order,
    ]
    seen = [trial["parameters"] for trial in exhaust(create(parameters))]
    assert sorted(each["power"] for each in seen if "mode" in each) == [1, 2]
    assert len({repr(each["order"]) for each in seen if each["on"]}) == 6
    assert (len(seen), {len(each) for each in seen}) == (8, {3, 4})


def test_a_branch_without_parameters_is_tried_once_beside_a_continuous_one(create):
    study = create([labels("model", "plain", "tuned"), real("rate", model=["tuned"])])
    trials = study.run(14, lambda parameters: -abs(parameters.get("rate", 0.31) - 0.3))
    assert configurations(trials).count(repr({"model": "plain"})) == 1
    assert study.best()[0]["parameters"]["rate"] == pytest.approx(0.3, abs=0.01)


def test_the_design_reaches_every_branch_however_deep_and_every_label_of_a_parent(create):
    chain = [labels(f"p{n + 1}", "on", "off", **{f"p{n}": ["on"]}) for n in range(9)]
    roots = [labels("p0", "on", *"abcde"), real("shared"), real("deepest", p9=["on"])]
    study = create([*roots, *chain], seed=0)
    assert expect(study.get())["algorithm"]["initial_trials"] == 15
    design = [trial["parameters"] for trial in study.ask(15)["trials"]]
    assert sorted(each["p0"] for each in design if len(each) == 2) == list("abcde")
    assert {len(each) for each in design} == set(range(2, 13))


def test_what_one_branch_teaches_of_a_shared_parameter_holds_in_another(create):
    def result(kind, shared, own):
        value = (kind == "b") - 4 * (shared - 0.3) ** 2 + own / 10
        return {"parameters": {"kind": kind, "shared": shared, kind: own}, "value": value}

    tree = [labels("kind", "a", "b"), real("shared"), real("a", kind=["a"]), real("b", kind=["b"])]
    study = create(tree)
    study.add(*(result("a", n / 14, n * 0.618 % 1) for n in range(15)))
    study.add(*(result("b", 0.8, own) for own in (0.1, 0.5, 0.9)))
    for shared in (0, 0.3, 1):
        true = result("b", shared, 0.5)
        predicted = study.predict(true["parameters"])["predicted"]["reward"]
        assert predicted["mean"] == pytest.approx(true["value"], abs=0.15)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_branch_that_is_poor_at_typical_settings_is_searched_for_its_own_best(create, batch):
    def reward(at):
        if at["kind"] == "steep":
            return 1.2 - 0.45 * (abs(at["x"] - 9) + abs(at["y"] - 2))
        return 1 - ((at["u"] - 5) ** 2 + (at["v"] - 7) ** 2 + (at["w"] - 4) ** 2) / 300

    own = {"steep": "xy", "mild": "uvw"}
    tree = [whole(name, 0, 11, kind=[kind]) for kind, names in own.items() for name in names]
    study = create([labels("kind", *own), *tree], seed=0)
    for _ in range(48 // batch):
        for trial in study.ask(batch)["trials"]:
            study.tell(trial, reward(trial["parameters"]))
    assert study.best()[0]["parameters"] == {"kind": "steep", "x": 9, "y": 2}


CELLS = "abcdef"
SWITCHED = [
    *({"name": f"{cell}.on", "type": "boolean"} for cell in CELLS),
    *(whole(f"{cell}.tilt", 0, 4, **{f"{cell}.on": [True]}) for cell in CELLS),
]
GROUPS = [{"name": cell, "parameters": [f"{cell}.on", f"{cell}.tilt"]} for cell in CELLS]
LIVE = {f"{cell}.on": cell in "abc" for cell in CELLS} | {f"{cell}.tilt": 0 for cell in "abc"}
TWO_TASKS = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"groups": GROUPS},
        {"groups": GROUPS, "baseline": LIVE, "constraints": [{"type": "max_changes", "count": 3}]},
        {"objectives": {"reward": "maximize", "power": "minimize"}},
        {"tasks": TWO_TASKS},
        {"noisy": True, "constraints": [{"type": "metric", "metric": "power", "at_most": 4}]},
    ],
    ids=["parts", "parts and a budget", "front", "tasks", "noise and a bound"],
)
def test_cells_that_can_be_switched_off_combine_with_the_other_features(create, fields):
    study = create(SWITCHED, seed=0, **fields)
    for _ in range(8):
        for trial in study.ask(4)["trials"]:
            at = trial["parameters"]
            assert trial["origin"] != "fallback"
            assert all(at[f"{cell}.on"] == (f"{cell}.tilt" in at) for cell in CELLS)
            parts = {cell: 1 - abs(at.get(f"{cell}.tilt", 1) - 3) / 2 for cell in CELLS}
            metrics = {"reward": sum(parts.values()), "power": len(at) - len(CELLS)}
            study.tell(trial, metrics=metrics, **{"parts": parts} if "groups" in fields else {})
    rewards = [
        best["predicted" if "tasks" in fields else "metrics"]["reward"]
        for best in expect(study.get("/best", wait=120))["best"]
    ]
    top = max(each["mean"] if isinstance(each, dict) else each for each in rewards)
    assert top >= (6 if fields == {"groups": GROUPS} else 3)
