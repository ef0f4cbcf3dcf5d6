import json
import os
import re
import shutil
import subprocess
import sys
from functools import partialmethod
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


@pytest.mark.parametrize(
    ("blocks", "printed"),
    [
        (snippets("docs/concepts.md", "python"), r"\{'tilt': 7, 'shroud': False\}"),
        (snippets("docs/constraints.md", "python"), r"\{'AA01H1': 8, 'AA01H2': 5, 'AA01H3': 11\}"),
        (snippets("docs/expressions.md", "python"), r"\{'x': \d+, .*'cache.lines': \d+\}"),
        (
            snippets("docs/pareto.md", "python"),
            r"^{'coverage': 26.0, 'capacity': 4.0}.*\n{'coverage': 23.0, 'capacity': 10.0}",
        ),
        (
            snippets("docs/conditions.md", "python"),
            r"^\{.model.: .svm., .kernel.: .poly., .degree.: 4\}$",
        ),
        (snippets("docs/permutations.md", "python"), r"'sequence': \[.*'roof'.*\], 'heat': \d0"),
        (snippets("docs/tasks.md", "python"), r"(busy-hour|night) \{'N1'.*\n\{'N1'"),
        (snippets("docs/fidelity.md", "python"), r"^\{'reward': 0\.6.*\n.*learns from 'coarse'"),
        (snippets("docs/warm-start.md", "python"), r"\{'N1': 8, 'N2': 5, 'N4'"),
        (snippets("docs/changes.md", "python"), r"^4\n\{'tilt': 11, 'power': 44\}"),
        (snippets("docs/networks.md", "python"), r"^0\.6\d+"),
        (snippets("docs/combinations.md", "python"), r"^S00\d[ABC] \d+ \d+\n.*Gain: 0\.0[3-9]"),
        (snippets("docs/continuous.md", "python"), r"^0\.01 tanh$"),
        (snippets("docs/bilevel.md", "python"), r"^3\.0 2\.0$"),
    ],
)
def test_the_snippet_of_each_kind_of_study_runs(blocks, printed, server, name, monkeypatch, capsys):
    monkeypatch.setattr(Client, "local", lambda path: Client(server.url))
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    (script,) = blocks
    # Seeded, under names of its own on the shared server, and not at full length.
    script = re.sub(r'create_study\(\s*"', f'create_study("{name}-', script)
    monkeypatch.setattr(Client, "create_study", partialmethod(Client.create_study, seed=1))
    exec(script.replace("trials=100", "trials=15"), {})
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)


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
