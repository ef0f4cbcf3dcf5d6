"""The samples and commands of docs/changes.md."""

import re
import shlex

from tests.support.commands import nextbest
from tests.support.pages import snippets


def test_the_page_runs(server, client, name, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    for file, text in zip(["may.csv", "june.csv"], snippets("docs/changes.md", "csv"), strict=True):
        saved(text, file)
    lines = "".join(snippets("docs/changes.md", "sh")).replace("valley", name).splitlines()
    *_, dry_run, _ = [nextbest(*shlex.split(line)[1:]) for line in lines]
    for line in (
        "cell added +B2",
        "widened +A1.tilt +0 to 8 by 1 +0 to 12 by 1",
        "parameter added +B2.power +37 to 40 by 1",
        "locked +B1.tilt +0 to 8 by 1 +locked at 2",
        "live value +A1.tilt +4 +5",
    ):
        assert re.search(f"^{line}$", dry_run, re.MULTILINE)
    study = client.study(name)
    assert (study.spec_revision, study.ask().parameters) == (2, study.baseline)
    assert study.baseline["A1.tilt"] == 5
