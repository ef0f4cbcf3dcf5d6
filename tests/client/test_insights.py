import httpx
import pytest

import nextbest_client as nb
from tests.client.support import Network, create_study, score
from tests.support.pages import snippets


def still_running(request, deliver):
    return httpx.Response(202, json={"status": "running", "message": "No worker is alive."})


def test_the_pages_loop_stops_early_and_finds_what_matters(server, monkeypatch, capsys):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    (script,), names = snippets("docs/insights.md", "python"), {}
    exec(script, names)
    insights = names["insights"]
    assert isinstance(insights, nb.Insights)
    assert (insights.stopping.advice, insights.effects[0].parameter) == ("stop", "N1")
    assert {insights.interactions[0].source, insights.interactions[0].target} == {"N2", "N3"}
    assert len(insights.model.leave_one_out) == insights.results < 60
    assert "Prediction(mean=" in capsys.readouterr().out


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
