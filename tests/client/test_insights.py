from itertools import product

import httpx
import pytest

import nextbest_client as nb
from tests.client.support import Network, create_study, score


def still_running(request, deliver):
    return httpx.Response(202, json={"status": "running", "message": "No worker is alive."})


def test_insights_name_what_matters_and_what_interacts(client, name):
    def reward(at):
        return -((at["a"] - 6) ** 2) - (at["b"] - at["c"]) ** 2 / 8

    parameters = [nb.ordinal(each, [2, 4, 6, 8, 10]) for each in "abc"]
    study = client.create_study(name, parameters, {"reward": "maximize"}, seed=0)
    grid = [dict(zip("abc", each, strict=True)) for each in product([2, 6, 10], repeat=3)]
    study.import_trials([{"parameters": at, "value": reward(at)} for at in grid])
    insights = study.insights()
    assert isinstance(insights, nb.Insights)
    assert insights.effects[0].parameter == "a"
    assert {insights.interactions[0].source, insights.interactions[0].target} == {"b", "c"}
    assert len(insights.model.leave_one_out) == insights.results == len(grid)


def test_a_prediction_is_asked_for_until_it_is_ready(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    assert study.predict({"x": 800}) is None
    study.optimize(score, 8)
    network.plan("/predict", still_running)
    assert study.predict({"x": 4000})["score"].mean == pytest.approx(500, rel=0.05)
    assert len(network.sent_to("/predict")) == 3


def test_insights_that_are_not_ready_in_time_say_why(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    network.plan("/insights", still_running)
    with pytest.raises(TimeoutError, match="No worker"):
        study.insights(timeout=0)
    assert study.insights().model is None
