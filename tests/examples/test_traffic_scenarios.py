from examples import traffic_scenarios
from nextbest.problems.scenarios import SCENARIO_WEIGHTS


def test_every_scenario_gets_tilts_of_its_own(server, monkeypatch, capsys):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    traffic_scenarios.main(["--trials", "14"])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [line[0] for line in lines] == list(SCENARIO_WEIGHTS)
    assert {line[13] for line in lines} == {"reward"}
