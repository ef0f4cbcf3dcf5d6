"""The insights in `show`."""

import json
import random

import pytest

import nextbest_client as nb
from tests.client.support import create_study


@pytest.fixture
def costed(client, name):
    parameters = [nb.integer("slight", 0, 3), nb.integer("steep", 0, 3)]
    study = create_study(client, name, parameters, objectives={"cost": "minimize"})
    study.optimize(lambda values: values["slight"] - 3 * values["steep"])
    return study


def test_show_gives_the_advice_and_each_parameters_best_value(command, costed):
    shown = command("show", costed.name).stdout
    assert "Advice: stop. Every configuration has been tried." in shown
    rows = [line.split()[:3] for line in shown.splitlines() if "+/-" in line]
    assert [(name, best) for name, _, best in rows] == [("steep", "3"), ("slight", "0")]
    assert float(rows[0][1].rstrip("%")) == pytest.approx(90, abs=1)
    data = json.loads(command("show", costed.name, "--json").stdout)
    assert data["insights"] == costed.insights().raw


def test_show_ranks_nothing_by_a_model_of_noise(command, client, name):
    study = create_study(client, name, [nb.integer("x", 0, 5), nb.integer("y", 0, 5)])
    rng = random.Random(0)
    study.import_trials(
        {"parameters": {"x": n // 6, "y": n % 6}, "value": rng.random()} for n in range(35)
    )
    shown = command("show", name).stdout
    assert study.insights().model.warning in shown
    assert "Importance" not in shown


def test_show_does_without_insights_that_take_too_long(command, costed, monkeypatch):
    def time_out(*_, **__):
        raise TimeoutError("No worker is alive.")

    monkeypatch.setattr(nb.Study, "insights", time_out)
    result = command("show", costed.name)
    assert "16 complete" in result.stdout
    assert "No worker is alive." in result.stderr
