"""A database that is restored from a backup, under a server that keeps running."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support import guards
from tests.support.api import StudyApi, connect, expect
from tests.support.histories import integers, row


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.fixture(params=["server", "postgres_server"], ids=["sqlite", "postgres"])
def running(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def back_up(running, request, tmp_path):
    """Makes a backup, and returns the function that restores it."""
    file = tmp_path / "backup"

    def run(program, *arguments):
        programs = request.getfixturevalue("postgres").programs
        command = [programs / program, "--dbname", running.database, *arguments]
        # Dropping the tables can deadlock with the server's polling, which undoes the restore.
        for _ in range(5):
            ended = subprocess.run(command, capture_output=True, text=True)
            if "deadlock" not in ended.stderr:
                break
        assert ended.returncode == 0, ended.stderr

    def back_up():
        if not running.database.startswith("postgresql:"):
            copy_sqlite(running.database, file)
            return lambda: copy_sqlite(file, running.database)
        run("pg_dump", "--format=custom", "--file", file)
        return lambda: run("pg_restore", "--clean", "--single-transaction", file)

    return back_up


def views(study):
    """What every cache of trials answers, less what tells one study from another."""

    def view(path):
        return expect(study.http.get(f"/dashboard/studies/{study.name}{path}"))

    overview = view("")
    return {
        "best": study.best(),
        "plan": study.plan(),
        "prediction": study.predict({"x": 9}),
        "summary": [overview["summary"][key] for key in ("objectives", "counts", "results")],
        "progress": view("/progress"),
        "table": [(each["number"], each["metrics"]) for each in view("/table")["items"]],
    }


def told(*xs):
    return [row({"x": x}, x) for x in xs]


@pytest.mark.parametrize(
    "later", [(), (4,), (5, 6, 10), (5, 6, 10, 4, 7)], ids=["at once", "behind", "level", "ahead"]
)
def test_every_view_and_ask_forgets_what_the_backup_lacks(running, back_up, name, later):
    fields = {"baseline": {"x": 0}, "seed": 0, "algorithm": {"initial_trials": 2}}
    with connect(running.url) as http:
        study = StudyApi.create(http, name, integers("x", 11), **fields)
        study.add(*told(0, 1, 2))
        restore = back_up()
        for each in told(8, 9, 10):
            study.add(each)
        study.ask_one()
        assert views(study)["best"][0]["parameters"] == {"x": 10}
        restore()

        twin = StudyApi.create(http, name + "-twin", integers("x", 11), **fields)
        twin.add(*told(0, 1, 2))
        for each in told(*later):
            study.add(each)
            twin.add(each)
        assert views(study) == views(twin)
        left = sorted(trial["parameters"]["x"] for trial in study.ask(12)["trials"])
        assert left == sorted(set(range(3, 12)) - set(later))


def test_guards_forget_the_baseline_s_parts_that_the_backup_lacks(running, back_up, name):
    with connect(running.url) as http:
        study = StudyApi.create(http, name, guards.PARAMETERS, **guards.FIELDS)
        study.add(guards.told(3, 5, A=9))
        restore = back_up()
        study.add(guards.told(2, 1, A=10))
        assert study.best()[0]["trial"] == 1
        restore()
        study.add(guards.told(2, 1, A=20))
        assert study.best()[0]["trial"] == 2
