import pytest

from benchmarks.archive import Archive
from benchmarks.runs import build_problem
from nextbest.problems.catalogue import PROBLEMS
from nextbest.problems.problem import Problem, numbered
from nextbest_client import Client


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "committed", tmp_path / "scratch")


@pytest.fixture
def slope(monkeypatch):
    """Lists a problem as `slope`. By default it is worth 4 on average, and 8 at best."""

    def define(evaluate=sum, best=8, parameters=2, **fields):
        problem = Problem(numbered("x", parameters, 5), evaluate, lambda: best, **fields)
        monkeypatch.setitem(PROBLEMS, "slope", lambda seed: problem)
        build_problem.cache_clear()
        return problem

    yield define
    build_problem.cache_clear()


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected
