"""The samples and commands of docs/updates.md."""

import shlex

from tests.support.commands import nextbest
from tests.support.pages import snippets


def test_the_page_runs(server, client, name, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    for file, text in zip(["may.csv", "june.csv"], snippets("docs/updates.md", "csv"), strict=True):
        saved(text, file)
    lines = "".join(snippets("docs/updates.md", "sh")).replace("valley", name).splitlines()
    *_, dry_run, _ = [nextbest(*shlex.split(line)[1:]) for line in lines]
    assert snippets("docs/updates.md", "text")[0] in dry_run
    study = client.study(name)
    assert (study.spec_revision, study.ask().parameters) == (2, study.baseline)
    assert study.baseline["A2.tilt"] == 7
