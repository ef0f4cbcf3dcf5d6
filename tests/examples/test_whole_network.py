import re

from examples import whole_network


def test_a_few_results_with_parts_beat_the_live_tilts_clearly(server, monkeypatch, capsys):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    whole_network.main(["--cells", "45", "--trials", "24"])
    live, best = map(float, re.findall(r"reward (\S+)", capsys.readouterr().out))
    assert best > live + 0.04
