"""Insights, predictions and exports of a conditional space, against a known truth."""

import csv
import io
from statistics import fmean, pvariance

import pytest

from tests.support import guards
from tests.support.api import RANDOM, StudyApi, expect, faults
from tests.support.branches import BEST, LIVE, MODELS, SVM, accuracy, distinct_draws
from tests.support.histories import integers, row, rows

FOREST = [accuracy(LIVE | {"trees": trees, "scale": 0}) for trees in range(9)]
BRANCH_MEANS = [1 + 3, fmean(FOREST), 0]
VARIANCES = {
    "model": pvariance(BRANCH_MEANS),
    "trees": pvariance(FOREST),
    "degree": pvariance(range(1, 6)),
    "scale": pvariance(range(5)) / 4,
    "cost": 4 / 12,
    "kernel": 0,
    "limit": 0,
}


def centred(values):
    return [each - fmean(values) for each in values]


def by_name(insights):
    return {effect["parameter"]: effect for effect in insights["effects"]}


def pairs(insights):
    return [{pair["source"], pair["target"]} for pair in insights["interactions"]]


@pytest.fixture(scope="module")
def models(http):
    graph = {"edges": [{"source": "trees", "target": "degree", "weight": 1}]}
    study = StudyApi.create(http, "branching", MODELS, baseline=LIVE, seed=0, graph=graph)
    study.add(*rows([LIVE, *distinct_draws(MODELS, 150)], accuracy))
    return study


def test_each_parameter_is_judged_where_it_is_active(models):
    effects = by_name(models.insights())
    shares = {name: each / sum(VARIANCES.values()) for name, each in VARIANCES.items()}
    assert {n: e["importance"] for n, e in effects.items()} == pytest.approx(shares, abs=0.03)
    assert effects["trees"]["mean"] == pytest.approx(centred(FOREST), abs=0.15)
    assert effects["degree"]["mean"] == pytest.approx([-2, -1, 0, 1, 2], abs=0.15)
    assert (effects["cost"]["when"], "when" in effects["model"]) == (SVM, False)


def test_a_parents_effect_is_that_of_its_whole_branches(models):
    effect = by_name(models.insights())["model"]
    assert effect["mean"] == pytest.approx(centred(BRANCH_MEANS), abs=0.2)


def test_only_pairs_that_vary_together_can_interact(models):
    svm, forest = {"cost", "kernel", "degree", "scale"}, {"trees", "limit", "scale"}
    found = models.insights()
    assert all(own <= svm or own <= forest or own == {"model", "scale"} for own in pairs(found))
    assert {"kernel", "degree"} not in pairs(found)
    assert max(pair["strength"] for pair in found["interactions"]) < 0.01


def test_a_parent_interacts_with_its_child_among_the_values_that_activate_it(create):
    (way,), (x,) = integers(["way"], 2), integers(["x"], 4)
    order = {"name": "order", "type": "permutation", "items": [1, 2, 3], "when": {"way": [0]}}
    parameters = [way, x | {"when": {"way": [1, 2]}}, order]

    def value(each):
        return each["order"][0] - 2 if "order" in each else (each["x"] - 2) * (2 * each["way"] - 3)

    study = create(parameters)
    study.add(*rows(distinct_draws(parameters, 200), value))
    found = study.insights()
    assert pairs(found) == [{"way", "x"}]
    # The product has a variance of 2, which its two share. That of the first item is 2/3.
    shares = {name: effect["importance"] for name, effect in by_name(found).items()}
    assert shares == pytest.approx({"way": 3 / 8, "x": 3 / 8, "order": 2 / 8}, abs=0.05)
    assert found["interactions"][0]["strength"] == pytest.approx(6 / 8, abs=0.08)
    assert found["stopping"]["advice"] == "stop"


def test_a_model_of_parts_is_judged_where_each_parameter_is_active(create):
    parameters = [*guards.PARAMETERS, *integers(["on"], 1), *integers(["gain"], 4)]
    parameters[-1]["when"] = {"on": [1]}
    first, *others = guards.GROUPS
    groups = [first | {"parameters": [*first["parameters"], "on", "gain"]}, *others]

    def simulated(values):
        parts = {name: own["reward"] for name, own in guards.parts_at(values).items()}
        parts["A"] += (values["gain"] - 2) ** 2 if values["on"] else 0
        return row(values, sum(parts.values()), parts=parts)

    study = create(parameters, groups=groups)
    study.add(*map(simulated, distinct_draws(parameters, 80)))
    effects = by_name(study.insights())
    assert "for each part" in study.model()
    assert effects["gain"]["mean"] == pytest.approx([2, -1, -2, -1, 2], abs=0.3)
    assert effects["on"]["mean"] == pytest.approx([-1, 1], abs=0.3)


def test_a_surface_is_flat_along_an_inactive_parameter(create):
    parameters = [*integers(["on"], 1), integers(["x"], 6)[0] | {"when": {"on": [1]}}]
    study = create(parameters)
    study.add(*(row({"on": 1, "x": x}, -((x - 2) ** 2)) for x in range(7)))
    surface = study.insights()["surface"]
    assert surface["acquisition"] == [1] * 7 + [0] * 7
    assert surface["mean"][:7] == pytest.approx(surface["mean"][:1] * 7)


def test_one_value_where_it_is_active_gives_a_parameter_no_importance(create):
    study = create(MODELS)
    draws = [each for each in distinct_draws(MODELS, 80) if each.get("degree", 5) == 5]
    study.add(*rows([BEST, *draws], accuracy))
    effect = by_name(study.insights())["degree"]
    assert (effect["importance"], set(effect["mean"])) == (0, {0})


def test_the_advice_is_not_to_stop_while_a_small_branch_is_untried(create):
    rare = {"name": "rare", "type": "boolean", "when": {"x": [0], "y": [0]}}
    parameters = [*integers("xy", 8), rare]
    study = create(parameters)
    cells = [{"x": x, "y": y} for x in range(9) for y in range(9) if x or y]
    study.add(*rows(cells[::-1], lambda each: each["x"] + each["y"]))
    assert study.insights()["stopping"]["advice"] == "continue"
    study.add(row({"x": 0, "y": 0, "rare": True}, 0))
    assert study.insights()["stopping"]["advice"] == "stop"


def test_a_prediction_needs_the_parameters_that_become_active(models):
    lacking = models.post("/predict", parameters={"model": "svm", "cost": 1, "kernel": "poly"})
    assert faults(lacking) == {"parameters.degree": "is missing, and its `when` holds here"}
    for changes in ({"model": "bayes"}, {"model": "svm", "cost": 0.5, "kernel": "linear"}):
        predicted = models.predict(changes)["predicted"]["reward"]["mean"]
        assert predicted == pytest.approx(accuracy(changes | {"scale": 2}), abs=0.2)


def test_the_export_leaves_an_inactive_parameter_empty(create):
    study = create(MODELS, algorithm=RANDOM)
    study.add(row(LIVE, 1), row(BEST, 2))
    table = csv.DictReader(io.StringIO(study.get("/trials", format="csv").text))
    names = [*(each["name"] for each in MODELS), "reward"]
    assert [[each[name] for name in names] for each in table] == [
        ["", "forest", "", "", "2", "null", "2", "1.0"],
        ["1.0", "svm", "poly", "5", "", "", "4", "2.0"],
    ]


def test_a_followers_answer_has_only_its_active_parameters(create):
    study = create(integers("a"), follower={"parameters": MODELS}, algorithm=RANDOM)
    trial = study.ask_one()
    lacking = study.act(trial, "tell", value=1, follower={"parameters": {"model": "forest"}})
    assert list(faults(lacking)) == ["follower.parameters.scale"]
    told = study.tell(trial, 1, follower={"parameters": LIVE | {"degree": 2}})
    assert told["follower"]["parameters"] == study.best()[0]["follower"]["parameters"] == LIVE
    assert study.ask_one()["follower_start"] == LIVE
    assert expect(study.get())["follower"]["parameters"][0]["when"] == SVM


def test_insights_keep_to_the_present_space_after_a_change(create):
    study = create(integers("abc", 6))
    study.add(*rows(distinct_draws(integers("abc", 6), 60), lambda each: each["a"] - each["b"]))
    parameters = [*integers("a", 4, 2), *integers("b", 3, 3), *integers("c", 6)]
    expect(study.patch(parameters=parameters))
    effects = by_name(study.insights())
    assert (list(effects), effects["a"]["values"]) == (["a", "c"], [2, 3, 4])
    assert effects["a"]["mean"] == pytest.approx([-1, 0, 1], abs=0.05)
