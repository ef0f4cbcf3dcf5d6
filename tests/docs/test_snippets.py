import json
import os
import re
import subprocess
import sys
from functools import partialmethod
from pathlib import Path

import pytest

from nextbest_client import Client
from tests.support.pages import ROOT, snippets


def run(*command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_the_readmes_python_loop_finds_the_optimum(tmp_path):
    (script,) = snippets("README.md", "python")
    # The snippet draws its own seed, which a test must not.
    seeded = script.replace("objectives=", "seed=1, objectives=")
    printed = run(sys.executable, "-c", seeded, folder=tmp_path)
    assert printed == "{'N1': 6, 'N2': 6, 'N3': 6, 'N4': 6}\n"


def test_the_readmes_curl_loop_ends_with_its_result_as_best(server, name, tmp_path):
    (script,) = snippets("README.md", "bash")
    script = script.replace("south", name)
    printed = run(
        "bash", "-ec", script.replace("http://127.0.0.1:8000", server.url), folder=tmp_path
    )
    _study, ask, _told, best = map(json.loads, printed.splitlines())
    assert best["best"][0]["parameters"] == ask["trials"][0]["parameters"]
    assert best["best"][0]["metrics"] == {"reward": 0.88}


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("concepts", r"\{'tilt': 7, 'shroud': False\}"),
        ("constraints", r"\{'AA01H1': 8, 'AA01H2': 5, 'AA01H3': 11\}"),
        ("pareto", r"^{'coverage': 26.0, 'capacity': 4.0}.*\n{'coverage': 23.0, 'capacity': 10.0}"),
        ("permutations", r"'sequence': \[.*'roof'.*\], 'heat': \d0"),
        ("tasks", r"(busy-hour|night) \{'N1'.*\n\{'N1'"),
        ("warm-start", r"\{'N1': 8, 'N2': 5, 'N4'"),
        ("networks", r"^0\.6\d+"),
    ],
)
def test_the_snippet_of_each_kind_of_study_runs(page, printed, server, name, monkeypatch, capsys):
    monkeypatch.setattr(Client, "local", lambda path: Client(server.url))
    (script,) = snippets(f"docs/{page}.md", "python")
    # Seeded, under names of its own on the shared server, and not at full length.
    script = re.sub(r'create_study\(\s*"', f'create_study("{name}-', script)
    monkeypatch.setattr(Client, "create_study", partialmethod(Client.create_study, seed=1))
    exec(script.replace("trials=100", "trials=15"), {})
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)


def test_the_commands_of_the_operations_page_run(tmp_path):
    printed = run("bash", "-ec", "".join(snippets("docs/operations.md", "bash")), folder=tmp_path)
    assert re.search(r"rack-7 +simulator +north, south .* revoked", printed)
    assert (tmp_path / "monday.db").exists()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("[de]*/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_snippet_of_the_tables_page_reads_each_table(server, name, tmp_path, monkeypatch):
    tables = {
        "cells": "cell,tilt,min,max,step\nA,4,2,8,2\nB,6,2,8,2\n",
        "adjacency": "source,target,weight\nA,B,0.4\n",
        "runs": "A,B,reward\n2,2,0.5\n",
        "kpis": "cell,reward\nA,0.25\nB,0.5\n",
    }
    for table, text in tables.items():
        (tmp_path / f"{table}.csv").write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    (script,) = snippets("docs/tables.md", "python")
    exec(script.replace("north", name), {})
    with Client() as client:
        assert [trial.metrics["reward"] for trial in client.study(name).trials()] == [0.5, 0.75]
