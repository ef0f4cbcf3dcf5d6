import re

from examples import next_month


def test_the_warm_start_ends_ahead_of_the_cold_one(server, monkeypatch, capsys):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    next_month.main(["--trials", "16"])
    _, cold, warm = map(float, re.findall(r"reward (\S+)", capsys.readouterr().out))
    assert warm > cold
