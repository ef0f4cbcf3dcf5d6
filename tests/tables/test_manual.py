"""The samples and snippets of docs/tables.md."""

import shlex
from pathlib import Path

import pytest

from nextbest_client.tables import Layout
from tests.support.commands import nextbest
from tests.support.pages import snippets


@pytest.fixture(autouse=True)
def samples(server, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    files = ["transmitters.csv", "cells.csv", "adjacency.csv", "runs.csv"]
    for file, text in zip(files, snippets("docs/tables.md", "csv"), strict=True):
        saved(text, file)


def test_the_options_and_the_spec_file_make_one_study_that_keeps_its_export(client, name, saved):
    (line,), (spec,) = snippets("docs/tables.md", "sh"), snippets("docs/tables.md", "yaml")
    nextbest(*shlex.split(line.replace("town", name))[1:])
    # Another spec under the same name would be refused.
    nextbest("create", saved(spec.replace("town", name), "town.yaml"))
    study = client.study(name)
    assert study.baseline == {"R1.tilt": 4, "T1_8A.power": 43, "T1_21A.power": 40}
    Layout.of(study).write("trial.csv", {"R1.tilt": 6})
    export = Path("transmitters.csv").read_text(encoding="utf-8")
    assert Path("trial.csv").read_text(encoding="utf-8") == export.replace("350;4;", "350;6;")


def test_the_script_reads_each_plain_table(client, name):
    (script,) = snippets("docs/tables.md", "python")
    exec(script.replace('"north"', repr(name)), {})
    study = client.study(name)
    assert study.baseline == {"N1": 6, "N2": 1.5, "0042": 9}
    assert [edge["weight"] for edge in study.raw["graph"]["edges"]] == [38.5, 6]
    assert [(trial.status, trial.metrics) for trial in study.trials()] == [
        ("complete", {"reward": 0.612}),
        ("failed", {}),
    ]
