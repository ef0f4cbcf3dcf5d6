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
    for file, text in zip(["hill.yaml", "simulate.py"], texts, strict=True):
        Path(file).write_text(text.replace("name: hill", f"name: {name}"), encoding="utf-8")
    for line in "".join(snippets("docs/cli.md", "sh")).splitlines():
        command(*(name if word == "hill" else word for word in shlex.split(line)[1:]))

    study = client.study(name)
    assert sum(trial.origin != "imported" for trial in study.trials(status="complete")) == 8
    for trial in study.trials():
        east, west = trial.parameters.values()
        assert trial.metrics == {"coverage": 100 - (east - 6) ** 2 - (west - 4) ** 2}
    plan = study.plan(stages=2)
    assert plan.stages
    assert all(stage.metrics for stage in plan.stages)
    assert len(Path("plan.csv").read_text().splitlines()) == 1 + len(plan.changes)


def test_the_manual_lists_every_exit_code():
    assert list(map(int, re.findall(r"^\| (\d+) \|", PAGE, re.MULTILINE))) == [0, *ExitCode]
