"""A conditional study's plan and insights, as the client gives them."""

import re

import pytest
from python_calamine import CalamineWorkbook

from nextbest_client import Client
from tests.support.branches import BEST, LIVE, MODELS, accuracy, distinct_draws
from tests.support.histories import rows


@pytest.fixture(scope="module")
def models(server):
    with Client(server.url) as client:
        study = client.create_study("branches", MODELS, {"r": "maximize"}, baseline=LIVE, seed=0)
        study.import_trials(rows([LIVE, BEST, *distinct_draws(MODELS, 40)], accuracy))
        yield study


def test_a_checked_plan_starts_at_the_live_configuration_and_runs_whole_stages(models):
    run = []
    plan = models.check_plan(lambda values: run.append(values) or accuracy(values), stages=2)
    assert (plan.baseline.parameters, run) == (LIVE, [BEST | {"scale": 2}])


def test_the_text_and_the_sign_off_tell_a_missing_value_from_null(models, command):
    printed = command("plan", models.name, "--output", "plan.xlsx").stdout
    assert "Plan for branches: 2 changes, in this order" in printed
    assert re.search(r"\n1 +limit +null +\(inactive\)\n1 +cost +\(inactive\) +1\.0\n", printed)
    with CalamineWorkbook.from_path("plan.xlsx") as book:
        summary, changes, rollback = (
            book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in ("Summary", "Changes", "Rollback")
        )
    assert ["Changes", 2] in [line[:2] for line in summary]
    assert [1, "limit", "null", "(inactive)"] in [line[:4] for line in changes]
    assert [1, "degree", 5, "(inactive)"] in [line[:4] for line in rollback]


def test_the_insights_say_where_a_parameter_is_judged(models, command):
    assert re.search(r"\ndegree .* kernel is poly\n", command("show", models.name).stdout)
