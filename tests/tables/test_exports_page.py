"""The samples and snippets of docs/exports.md."""

import shlex
from pathlib import Path

import pytest

from tests.support.commands import nextbest
from tests.support.pages import snippets


def test_the_page_runs(server, client, name, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    texts = [*snippets("docs/exports.md", "csv"), *snippets("docs/exports.md", "yaml")]
    for file, text in zip(["transmitters.csv", "runs.csv", f"{name}.yaml"], texts, strict=True):
        saved(text.replace("town", name), file)
    for line in "".join(snippets("docs/exports.md", "sh")).replace("town", name).splitlines():
        nextbest(*shlex.split(line)[1:])
    study = client.study(name)
    (run,) = study.trials()
    moved = {"R1.tilt": 5, "T1_21A.power": 39, "T1_21A.azimuth": 0}
    assert run.parameters == study.baseline | moved
    assert run.metrics == {"capacity": 112, "coverage": pytest.approx(0.93)}

    (script,) = snippets("docs/exports.md", "python")
    exec(script.replace("town", name), {})
    assert Path("trial.csv").read_text(encoding="utf-8") == texts[0].replace("350;4;", "350;6;")
