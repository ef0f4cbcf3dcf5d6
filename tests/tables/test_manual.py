"""The samples and snippets of docs/tables.md."""

import json
from pathlib import Path

import pytest

from tests.support.commands import nextbest, refused
from tests.support.pages import snippets


@pytest.fixture(autouse=True)
def samples(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["cells.csv", "adjacency.csv", "runs.csv", "kpis.csv"]
    for file, text in zip(files, snippets("docs/tables.md", "csv"), strict=True):
        saved(text, file)


def test_the_script_reads_each_sample_table(server, client, name, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    (script,) = snippets("docs/tables.md", "python")
    exec(script.replace('"north"', repr(name)), {})
    study = client.study(name)
    assert study.baseline == {"N1": 6, "N2": 1.5, "0042": 9}
    assert [edge["weight"] for edge in study.raw["graph"]["edges"]] == [38.5, 6]
    assert [trial.metrics.get("reward") for trial in study.trials()] == [0.612, None, 0.625]


def test_the_sample_spec_keeps_its_words_as_typed(server, name, saved):
    (spec,) = snippets("docs/tables.md", "yaml")
    command = ["create", saved(spec, "spec.yaml"), "--name", name, "--url", server.url, "--json"]
    first, second = json.loads(nextbest(*command))["parameters"]
    assert (first["name"], second["values"]) == ("007", ["no", "2x2", "4x4"])


def test_the_sample_error_is_the_real_one(saved):
    saved(Path("cells.csv").read_text().replace("N1,6", "N1,n/a"), "cells.csv")
    assert [refused("create", "--cells", "cells.csv")] == snippets("docs/tables.md", "text")
