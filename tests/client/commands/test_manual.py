import os
import re
import shlex
import sys
from pathlib import Path

from nextbest_client.commands.common import ExitCode
from tests.support.pages import ROOT, snippets

PAGE = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")


def test_the_manual_runs(command, client, name, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    texts = [*snippets("docs/cli.md", "yaml"), *snippets("docs/cli.md", "python")]
    for file, text in zip(["hill.yaml", "simulate.py", "planner.py"], texts, strict=True):
        Path(file).write_text(text.replace("name: hill", f"name: {name}"), encoding="utf-8")
    for line in "".join(snippets("docs/cli.md", "sh")).splitlines():
        command(*(name if word == "hill" else word for word in shlex.split(line)[1:]))

    study = client.study(name)
    by_hand = [trial.status for trial in study.trials() if trial.origin != "imported"]
    assert (by_hand.count("complete"), by_hand.count("infeasible")) == (10, 1)
    assert all(stage.metrics for stage in study.plan(stages=2).stages)
    assert study.trial(9).excluded
    by_file = study.trial(8)
    east, west = by_file.parameters.values()
    assert by_file.metrics == {"coverage": 100 - (east - 6) ** 2 - (west - 4) ** 2}
    assert Path("runs", f"{name}-0008", "output.csv").exists()
    assert len(Path("plan.csv").read_text().splitlines()) <= 2
    assert len(Path("trials.csv").read_text().splitlines()) == 12


def test_the_manual_lists_every_exit_code():
    assert list(map(int, re.findall(r"^\| (\d+) \|", PAGE, re.MULTILINE))) == [0, *ExitCode]
