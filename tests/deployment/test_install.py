"""The manual's `pip install` commands. They build wheels, but download no dependencies."""

import os
import subprocess
import sys

from tests.support.pages import ROOT, commands, snippets

_MAKE_COMMANDS, PIP_COMMANDS = snippets("README.md", "sh")
FROM_CLONE, FROM_URL, CLIENT_ALONE = commands(PIP_COMMANDS)
PROGRAM = """
import nextbest, nextbest_client, nextbest_migrations
from nextbest.cli.main import app
for package in (nextbest, nextbest_client, nextbest_migrations):
    print(next(iter(package.__path__)))
app(["migrate"])
"""


def install(command, target):
    """The files that it puts there."""
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    finished = subprocess.run(
        [sys.executable, "-m", *command, *offline, "--target", target],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return {path.relative_to(target).as_posix() for path in target.rglob("*") if path.is_file()}


def test_a_clone_installs_server_client_migrations_and_dashboard(tmp_path):
    files = install(FROM_CLONE, tmp_path / "site")
    static = "nextbest/dashboard/static"
    assert {f"{static}/{file.name}" for file in (ROOT / "app" / static).iterdir()} <= files
    assert "bin/nextbest" in files
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    *folders, outcome = printed.splitlines()
    assert all(folder.startswith(str(tmp_path)) for folder in folders)
    assert outcome.endswith("was migrated.")


def test_a_git_url_installs_them_too(tmp_path):
    """From a new repository of the working tree, so that uncommitted changes count."""
    repository = tmp_path / "nextbest.git"
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    git += ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=no"]
    for step in (["add", "--all"], ["commit", "--quiet", "--message", "All"]):
        subprocess.run([*git, *step], cwd=ROOT, check=True)
    command = [word.replace("URL", repository.as_uri()) for word in FROM_URL]
    files = install(command, tmp_path / "site")
    assert {"bin/nextbest", "nextbest_client/py.typed", "nextbest_migrations/env.py"} <= files


def test_the_client_installs_alone(tmp_path):
    assert commands(*snippets("clients/python/README.md", "sh")) == [CLIENT_ALONE]
    files = install(CLIENT_ALONE, tmp_path)
    assert {"bin/nextbest-client", "nextbest_client/py.typed"} <= files
    assert not (tmp_path / "nextbest").exists()
