import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import typer

from nextbest.cli.main import app
from nextbest_client import Client
from tests.support.pages import ROOT, commands, dry_run, snippets

PROGRAMS = Path(sys.executable).parent


def run(*command, folder):
    path = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def parsed(words):
    """The name and options of a `nextbest` command that its parser accepts, without running it."""
    program, *arguments = words
    assert Path(program).name == "nextbest"
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    return command.name, command.make_context(command.name, arguments).params


def test_the_readmes_make_commands_install_the_project_and_start_what_they_say(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    block, _pip_commands = snippets("README.md", "sh")
    install, demo, serve, test = (dry_run(line, tmp_path) for line in commands(block))
    assert install[0] == ["python3", "-m", "venv", ".venv"]
    assert (install[1][:2], install[1][-1]) == ([".venv/bin/pip", "install"], ".")
    assert demo[:-1] == serve[:-1] == install
    assert parsed(demo[-1])[0] == "demo"
    name, options = parsed(serve[-1])
    assert name == "serve"
    assert "http://{host}:{port}, with the studies in ./{database}".format(**options) in block
    assert test[1][-1] == ".[dev]"
    assert ".venv/bin/pytest" in test[-1]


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


# Each page's blocks, and what each of them prints.
SCRIPTS = {
    "concepts": (snippets("docs/concepts.md", "python"), [r"\{'tilt': 7, 'shroud': False\}"]),
    "spaces": (
        snippets("docs/spaces.md", "python"),
        [
            r"'rate': 0\.0(10|09[5-9])\d*, 'activation': 'tanh'",
            r"\{'model': 'svm', 'kernel': 'poly', 'degree': 4\}",
            r"'sequence': \[.*'roof'.*\], 'heat': \d0",
            r"\{'x': \d+, 'y': \d+, 'padded': \w+\}",
        ],
    ),
    "goals": (
        snippets("docs/goals.md", "python"),
        [
            r"\{'coverage': 17.0, 'capacity': 40.0\}",
            r"^\{'coverage': 26.0, 'capacity': 4.0\}.*\n\{'coverage': 23.0, 'capacity': 10.0\}",
            r"\{'N1': 5, 'N2': 5\}",
            r"'price': (3\.0|2\.9[5-9]).*'amount': (2\.0|1\.9[5-9])",
        ],
    ),
    "networks": (
        snippets("docs/networks.md", "python"),
        [r"^\{'reward': 0\.6.*for each part", r"^0\.(0[5-9]|1)"],
    ),
    "plans": (snippets("docs/plans.md", "python"), [r"^(1 N\d \d+ 7\n)+(2 N\d \d+ 7\n)+$"]),
    "changes": (
        snippets("docs/changes.md", "python"),
        [r"^4\n\{'tilt': 11, 'power': 44\}", r"\{'tilt': 11, 'power': 44\}"],
    ),
    "cheaper-runs": (
        snippets("docs/cheaper-runs.md", "python"),
        [r"^\['complete'.*'stopped'", r"^\{'reward': 0\.6.*\n.*learns from 'coarse'"],
    ),
    "insights": (
        snippets("docs/insights.md", "python"),
        [r"^stop after [1-5]0 results\nN1 \d+%.*Prediction\(mean=", r"Trials: \d+ complete"],
    ),
}
FILES = {"plans": ["sign-off.html"], "insights": ["effect.html"]}


@pytest.mark.parametrize("page", SCRIPTS)
def test_the_examples_of_a_page_run_in_turn(page, server, name, monkeypatch, capsys, tmp_path):
    """Seeded, under names of their own on the shared server, and not at full length."""
    create = Client.create_study

    def create_study(client, own_name, *arguments, **fields):
        return create(client, f"{name}-{own_name}", *arguments, **fields, seed=0)

    monkeypatch.setattr(Client, "create_study", create_study)
    monkeypatch.chdir(tmp_path)
    with closing(Client(server.url)) as client:
        monkeypatch.setattr(Client, "local", lambda path: client)
        names = {}
        for block, printed in zip(*SCRIPTS[page], strict=True):
            exec(block.replace("trials=100", "trials=15"), names)
            assert re.search(printed, capsys.readouterr().out, re.DOTALL), block
    assert [file.name for file in tmp_path.iterdir()] == FILES.get(page, [])


def test_the_commands_of_the_operations_page_run(tmp_path):
    printed = run("bash", "-ec", "".join(snippets("docs/operations.md", "bash")), folder=tmp_path)
    assert re.search(r"rack-7 +simulator +north, south .* revoked", printed)
    assert (tmp_path / "monday.db").exists()


def test_the_commands_that_start_servers_and_workers_are_accepted(monkeypatch):
    many_machines, _containers = snippets("docs/operations.md", "sh")
    (export, *variables), *lines = commands(many_machines)
    assert export == "export"
    for variable in variables:
        monkeypatch.setenv(*variable.split("="))
    names, options = zip(*map(parsed, lines), strict=True)
    assert names == ("create", "serve", "worker")
    assert {each["database"] for each in options} == {os.environ["NEXTBEST_DATABASE"]}
    (line,) = commands(*snippets("docs/operator-guide.md", "sh"))
    assert parsed(line)[0] == "serve"


def test_the_steps_for_a_new_migration_write_one_and_install_it(tmp_path):
    shutil.copytree(ROOT / "alembic", tmp_path / "alembic")
    for name in ("alembic.ini", "Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "bin").symlink_to(PROGRAMS)
    (tmp_path / ".venv" / "installed").touch()
    (script,) = snippets("docs/development.md", "sh")
    *steps, install = commands(re.sub(r"--rev-id \d+", "--rev-id 9999", script))
    assert not any("install" in line for line in dry_run(install, tmp_path))
    for step in steps:
        run(*step, folder=tmp_path)
    (migration,) = tmp_path.glob("alembic/versions/9999_*.py")
    assert "def upgrade()" in migration.read_text()
    assert any("install" in line for line in dry_run(install, tmp_path))
