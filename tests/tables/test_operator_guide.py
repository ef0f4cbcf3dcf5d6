import csv
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from nextbest.problems.radio import RadioNetwork
from tests.support.commands import nextbest
from tests.support.pages import snippets

FEWER_TRIALS = {"60": "9", "30": "2"}


def test_the_guides_commands_lead_to_a_safe_plan(server, client, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = "".join(snippets("docs/operator-guide.md", "bash")).replace("north", name)
    script = re.sub(r"(?<=--trials )\d+", lambda found: FEWER_TRIALS[found[0]], script)
    for line in script.splitlines():
        program, *arguments = shlex.split(line)
        assert program == "nextbest"
        nextbest(*arguments)

    network = RadioNetwork(0, 63, adjustable=63)
    with Path("plan.csv").open(encoding="utf-8", newline="") as file:
        steps = list(csv.DictReader(file))
    live = {step["parameter"]: int(step["live"]) for step in steps}
    new = {step["parameter"]: int(step["new"]) for step in steps}
    assert 0 < len(steps) <= 10
    assert live.items() <= network.live_tilts.items()
    assert {abs(new[cell] - live[cell]) for cell in new} == {3}
    before, after = network.kpis(network.live_tilts), network.kpis(network.live_tilts | new)
    assert after.reward > before.reward
    assert after.coverage >= before.coverage

    may, june = client.study(f"{name}-may"), client.study(f"{name}-june")
    assert may.plan().gain == pytest.approx(after.reward - before.reward)
    assert len(may.trial(1).raw["parts"]) == 63
    assert (june.raw["warm_start"], june.counts["complete"]) == (may.name, 2)
