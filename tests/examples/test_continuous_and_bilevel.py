import re

import pytest

from examples import controller, tenant, tolls
from tests.support.pages import snippets


@pytest.fixture(autouse=True)
def shared_server(server, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url)


def test_the_controller_is_tuned_over_mixed_parameters(capsys):
    controller.main(["--trials", "14"])
    output = capsys.readouterr().out
    assert float(re.search(r"a lag of ([\d.]+)", output)[1]) < 1.5
    assert re.search(r"period_ms: \d+\n  windup: [a-z]+", output)


def test_the_tolls_fill_the_town_to_its_limit(capsys):
    tolls.main(["--trials", "20"])
    output = capsys.readouterr().out
    # With 4 in the town, every way costs 28, and the best split of the other 6 is 10/3 to 8/3.
    assert float(re.search(r"a revenue of ([\d.]+)", output)[1]) == pytest.approx(248 / 3, abs=0.5)
    assert re.search(r"Calls: 2\d of the leader, \d+ of the follower", output)


def test_the_tenant_answers_through_a_study_of_its_own(capsys):
    tenant.main(["--trials", "3", "--follower-trials", "5"])
    assert re.search(r"tenant buys north \d+, east \d+, south \d+", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("page", "printed"), [("continuous.md", "0.01 tanh\n"), ("bilevel.md", "3.0 2.0\n")]
)
def test_the_pages_snippet_finds_the_optimum(page, printed, capsys):
    (script,) = snippets(f"docs/{page}", "python")
    exec(script, {})
    assert capsys.readouterr().out == printed
