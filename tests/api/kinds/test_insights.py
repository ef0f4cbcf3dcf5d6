"""The insights and predictions, in the user's names, values and units."""

import itertools
import random
import re

import pytest

from tests.support.api import TILTS, StudyApi, expect, faults

PARAMETERS = [TILTS[0], {"name": "mode", "type": "categorical", "values": ["eco", None, "boost"]}]
PRICES = {"eco": -3, None: 0, "boost": 3}


@pytest.fixture(scope="module")
def priced(http):
    """A cost of 2 a + the mode's price, known but for two configurations."""
    study = StudyApi.create(
        http,
        "priced",
        PARAMETERS,
        objectives={"cost": "minimize"},
        baseline={"a": 6, "mode": "eco"},
        constraints=[{"type": "metric", "metric": "load", "at_most": 99}],
        graph={"edges": [{"source": "mode", "target": "a", "weight": 0.5}], "threshold": 0.1},
    )
    rows = [
        {
            "parameters": {"a": a, "mode": mode},
            "metrics": {"cost": 2 * a + PRICES[mode], "load": -a},
        }
        for a, mode in itertools.product(TILTS[0]["values"], PRICES)
    ]
    study.add(*rows[1:-1])
    return study


def test_insights_speak_of_a_minimised_objective_in_its_own_terms(priced):
    insights = expect(priced.get("/insights", wait=120))
    assert (insights["objective"], insights["results"]) == ("cost", 13)
    tilt, mode = insights["effects"]
    assert (tilt["parameter"], tilt["values"]) == ("a", [2, 4, 6, 8, 10])
    assert dict(zip(mode["values"], mode["mean"], strict=True)) == pytest.approx(PRICES, abs=0.3)
    assert insights["interactions"] == [
        {
            "source": "mode",
            "target": "a",
            "strength": pytest.approx(0, abs=0.01),
            "graph_weight": 0.5,
        }
    ]
    assert insights["supernodes"] == [["a", "mode"]]
    check = insights["model"]["leave_one_out"][6]
    assert (check["trial"], check["result"], check["mean"]) == (7, 12, pytest.approx(12, abs=0.5))
    assert insights["stopping"]["expected_improvement"] == pytest.approx(3, abs=0.7)
    assert (insights["model"]["known"], insights["model"]["warning"]) == (
        pytest.approx(1, abs=0.05),
        None,
    )
    surface = insights["surface"]
    assert surface["mean"][3:6] == pytest.approx([5, 8, 11], abs=0.3)
    assert surface["acquisition"][0] == 1


def test_the_advice_names_each_objective_and_a_model_of_noise_has_a_warning(http):
    objectives = {"cost": "minimize", "{load}": "maximize"}
    study = StudyApi.create(http, "guessed", TILTS[:3], objectives=objectives, seed=0)
    rng, names = random.Random(0), [each["name"] for each in TILTS[:3]]
    points = rng.sample(list(itertools.product(*(each["values"] for each in TILTS[:3]))), 35)
    study.add(
        *(
            {
                "parameters": dict(zip(names, point, strict=True)),
                "metrics": {"cost": rng.random(), "{load}": 1000 * rng.random()},
            }
            for point in points
        )
    )
    insights = expect(study.get("/insights", wait=120))
    assert "too little about 'cost'" in insights["model"]["warning"]
    reason = insights["stopping"]["reason"]
    cost, load = re.search(r"improve 'cost' by (\S+) and '{load}' by (\S+),", reason).groups()
    assert float(cost) == pytest.approx(insights["stopping"]["expected_improvement"], rel=0.05)
    assert float(load) == pytest.approx(1000 * float(cost), rel=0.3)


def test_a_constrained_metric_has_insights_and_another_is_refused(priced):
    load = expect(priced.get("/insights", metric="load", wait=120))
    assert load["effects"][0]["mean"] == pytest.approx([4, 2, 0, -2, -4], abs=0.3)
    assert (load["objective"], load["stopping"]["objective"]) == ("load", "cost")
    assert "'cost', 'load'" in faults(priced.get("/insights", metric="speed"))["metric"].replace(
        '"', "'"
    )


def test_a_prediction_takes_what_is_left_out_from_the_baseline(priced):
    predicted = expect(priced.post("/predict", parameters={"a": 2}, wait=120))["predicted"]
    means = {metric: each["mean"] for metric, each in predicted.items()}
    assert means == pytest.approx({"cost": 1, "load": -2}, abs=0.7)
    assert priced.counts() == {"complete": 13}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"parameters": {"a": 3}}, "parameters.a"),
        ({"parameters": {"z": 2}}, "parameters.z"),
        ({"parameters": {}, "task": "night"}, "task"),
    ],
)
def test_a_prediction_names_what_does_not_fit(priced, body, field):
    assert list(faults(priced.post("/predict", **body))) == [field]


def test_a_study_without_results_has_empty_insights_and_no_prediction(create):
    study = create(TILTS[:1])
    insights = expect(study.get("/insights", wait=120))
    assert (insights["results"], insights["effects"], insights["model"]) == (0, [], None)
    assert expect(study.post("/predict", parameters={"a": 2}, wait=120)) == {
        "predicted": None,
        "message": None,
    }
    assert faults(study.post("/predict", parameters={})) == {"parameters.a": "is missing"}


def test_the_advice_says_so_when_every_result_is_the_same(create):
    study = create([{"name": "x", "type": "integer", "low": 0, "high": 99}])
    study.add(*({"parameters": {"x": x}, "value": 7.5} for x in range(40)))
    stopping = expect(study.get("/insights", wait=120))["stopping"]
    assert (stopping["advice"], stopping["reason"][:24]) == ("continue", "Every result is the same")
