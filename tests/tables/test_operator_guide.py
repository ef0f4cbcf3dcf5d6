import csv
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from nextbest.problems.radio import AreaNetwork
from tests.support.commands import nextbest
from tests.support.pages import snippets

FEWER_TRIALS = {"40": "20", "20": "2"}
HEADINGS = {"tilt": "Tilt (deg)", "power": "Power (dBm)", "azimuth": "Azimuth (deg)"}


def test_the_guides_commands_lead_to_safe_stages(server, client, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = "".join(snippets("docs/operator-guide.md", "bash")).replace("north", name)
    script = re.sub(r"(?<=--trials )\d+", lambda found: FEWER_TRIALS[found[0]], script)
    printed = []
    for line in script.splitlines():
        program, *arguments = shlex.split(line)
        assert program == "nextbest"
        printed.append(nextbest(*arguments))
    read, _plan = snippets("docs/operator-guide.md", "text")
    assert read in printed[1]
    (dry_run,) = (text for text in printed if "Would change" in text)
    assert re.search(r"^locked +S004.* locked at \d", dry_run, re.MULTILINE)
    assert re.search(r"^widened +and 22 more$", dry_run, re.MULTILINE)

    # The crews' table alone, applied night by night to the simulator's network.
    network = AreaNetwork.drawn(0, 60, bands=2)
    with Path("changes.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    live, applied = network.kpis(network.settings({})), {}
    page = Path("sign-off.html").read_text(encoding="utf-8")
    assert rows
    for stage in sorted({row["stage"] for row in rows}):
        for row in (row for row in rows if row["stage"] == stage):
            cell = row["Transmitter"]
            applied |= {f"{cell}.{setting}": float(row[h]) for setting, h in HEADINGS.items()}
            assert (row["stage_simulated"], cell in page) == ("true", True)
        after = network.kpis(network.settings(applied))
        assert (after.coverage >= 0.98 * live.coverage).all()

    may, june = client.study(f"{name}-may"), client.study(f"{name}-june")
    plan = may.plan(stages=3)
    assert sum(stage.cost for stage in plan.stages) <= 12
    assert 0 < plan.gain == pytest.approx(after.capacity.sum() - live.capacity.sum())
    assert (june.raw["warm_start"], june.counts["complete"]) == (may.name, 2)
