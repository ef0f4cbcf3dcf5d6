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
    assert faults(lacking) == {"trials[0].parameters.kernel": "is missing"}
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
