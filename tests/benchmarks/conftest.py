import shutil

import pytest
from typer.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks import archive, report
from benchmarks.methods import served_study
from benchmarks.sections import SECTIONS
from nextbest_client import Client


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """Copies of the committed runs and of the page, and an empty cache."""
    monkeypatch.setattr(archive, "COMMITTED", shutil.copytree(archive.COMMITTED, tmp_path / "kept"))
    monkeypatch.setattr(archive, "SCRATCH", tmp_path / "scratch")
    monkeypatch.setattr(report, "PAGE", shutil.copyfile(report.PAGE, tmp_path / "benchmarks.md"))


@pytest.fixture
def client(server, monkeypatch):
    """The shared server stands in for the one that a benchmark starts."""
    with Client(server.url) as connected:
        monkeypatch.setattr(Client, "local", lambda *_, **__: connected)
        served_study.client.cache_clear()
        yield connected
    served_study.client.cache_clear()


@pytest.fixture
def bench(monkeypatch):
    """Runs the command. Given `rows`, on a section of those."""

    def run(*arguments, rows=None):
        if rows is not None:
            monkeypatch.setitem(SECTIONS, "own", lambda _: rows)
            monkeypatch.setitem(command.ROW_KEYS, "own", [row.key for row in rows])
            arguments = "own", *arguments
        return CliRunner().invoke(command.app, arguments, catch_exceptions=False)

    return run
