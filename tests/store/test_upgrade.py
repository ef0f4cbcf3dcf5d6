"""A database that the last release wrote opens whole. `record_release.py` made its file."""

import ast
import json
from contextlib import closing
from datetime import datetime
from pathlib import Path

import nextbest_migrations
import numpy as np
import pytest
import sqlalchemy as sa
from nextbest_migrations import levels
from numpy.testing import assert_equal

from nextbest.store.location import open_database
from nextbest.store.migrations import VERSION_TABLE, migrate
from nextbest.store.tables import model_states, trials
from nextbest.studies.scope import reading, rows_of
from nextbest.studies.trials.records import trial_digest
from nextbest.studies.warm_start import earlier_study
from nextbest.worker.problem import problem_of
from tests.store.record_release import PLAYED, result
from tests.support.api import StudyApi, connect, expect, problem
from tests.support.histories import row
from tests.support.server import Server


def records(table):
    return [dict(zip(table["columns"], each, strict=True)) for each in table["rows"]]


LINES = list(
    map(json.loads, Path(__file__).with_name("release_0003.jsonl").read_text().splitlines())
)
TABLES = {line["table"]: records(line) for line in LINES if "table" in line}
STUDIES = {line["spec"]["name"]: line for line in LINES if "spec" in line}
(TOKENS,) = (line["tokens"] for line in LINES if "tokens" in line)
PLAYED_NAMES = [fields["name"] for fields in PLAYED]


def load(database):
    """The rows are as SQLite had them."""
    readers = {sa.JSON: json.loads, sa.Boolean: bool}
    readers[sa.DateTime] = lambda text: datetime.fromisoformat(f"{text}Z")

    def typed(column, value):
        return next(
            (f(value) for kind, f in readers.items() if isinstance(column.type, kind)), value
        )

    migrate(database, TABLES[VERSION_TABLE][0]["version_num"])
    with database.write() as transaction:
        schema = sa.MetaData()
        schema.reflect(transaction.connection, only=list(TABLES.keys() - {VERSION_TABLE}))
        for table in schema.sorted_tables:
            for each in TABLES[table.name]:
                filled = {n: typed(table.c[n], v) for n, v in each.items() if v is not None}
                transaction.connection.execute(table.insert(), filled)


@pytest.fixture
def upgraded(empty_database, monkeypatch):
    monkeypatch.setattr(levels, "ROWS_AT_ONCE", 3)
    with closing(open_database(empty_database)) as database:
        load(database)
        assert migrate(database)
        yield database


def as_role(server, role):
    return connect(server.url, headers={"Authorization": f"Bearer {TOKENS[role]}"})


def exactly(data):
    """In which 1, 1.0 and true differ."""
    return json.dumps(data, sort_keys=True)


def assert_holds(reply, older_reply):
    assert exactly({name: reply[name] for name in older_reply}) == exactly(older_reply)


def test_studies_trials_keys_and_tokens_are_as_they_were(upgraded, empty_database):
    with Server(empty_database, "--workers", "0") as server, as_role(server, "admin") as http:
        for name, before in STUDIES.items():
            study = StudyApi(http, name)
            restated = {"constraints"} if name in ("signal", "band") else set()
            same = {key: value for key, value in before["study"].items() if key not in restated}
            same["counts"] = same["counts"] | {"stopped": 0}
            if tasks := same["tasks"]:
                items = [each | {"cost": 1.0} for each in tasks["items"]]
                same["tasks"] = tasks | {"items": items, "target": None}
            assert_holds(expect(http.post("/v1/studies", json=before["spec"]), 200), same)
            for sent in before["keyed"]:
                again = study.post(sent["path"], sent["key"], **sent["body"])
                assert [each["number"] for each in again.json()["trials"]] == sent["numbers"]
            for trial, old in zip(study.trials(), records(before["trials"]), strict=True):
                assert_holds(trial, old)

        # A key still belongs to its own rows, with their own results.
        first = next(each for each in STUDIES["follower"]["keyed"] if each["path"] == "/trials")
        head, *rest = first["body"]["trials"]
        for other in (rest, [head | {"metrics": {"reward": -1}}, *rest]):
            problem(StudyApi(http, "follower").post("/trials", first["key"], trials=other), 409)

        with as_role(server, "viewer") as viewer, as_role(server, "simulator") as revoked:
            assert [each["name"] for each in expect(viewer.get("/v1/studies"))["items"]] == ["grid"]
            problem(StudyApi(viewer, "grid").post("/ask"), 403)
            problem(revoked.get("/v1/studies"), 401)


def test_each_study_goes_on_and_repeats_nothing(upgraded, empty_database):
    with Server(empty_database) as server, as_role(server, "admin") as http:
        ask = STUDIES["average"]["open_ask"]
        answered = expect(StudyApi(http, "average").get(f"/asks/{ask}", wait=120))["trials"]
        assert [trial["task"] for trial in answered] == ["nuit\0é"] * 4
        for name in PLAYED_NAMES:
            study, before = StudyApi(http, name), STUDIES[name]
            if not {"noisy", "tasks"} & before["spec"].keys():
                for entry, old in zip(study.best(), before["best"], strict=True):
                    assert_holds(entry, old)
            pending = study.trials(status="pending")
            assert pending
            for trial in pending:
                told = study.tell(trial, **result(before["spec"], trial["number"]))
                assert (told["status"], told["parameters"]) == ("complete", trial["parameters"])
            # Of the grid, all that is left.
            asked = study.ask(10 if name == "grid" else 3)["trials"]
            new = [trial for trial in asked if trial["origin"] not in ("retry", "imported")]
            assert {trial["origin"] for trial in new} <= {"model", "initial"}
            tried = [exactly([each["parameters"], each.get("task")]) for each in study.trials()]
            if name == "grid":
                assert len(set(tried)) == 10
            else:
                assert new
            for trial in new if name != "noisy" else ():
                assert tried.count(tried[trial["number"] - 1]) == 1


def test_the_optimiser_gets_what_it_got_and_digests_are_those_of_new_trials(upgraded):
    for name, before in STUDIES.items():
        old = {
            table: [each for each in TABLES[table] if each["study_id"] == before["study"]["id"]]
            for table in ("trials", "earlier_results")
        }
        digests = {each["number"]: each["digest"] for each in old["trials"]}
        with reading(upgraded, name) as study:
            space, rows = study.definition.space, study.run(rows_of(trials)).all()
            earlier = problem_of(study.definition, earlier_study(study)).source
            assert study.run(rows_of(model_states)).one().state is None
        for each in rows:
            assert each.digest == trial_digest(space, each.settings, each.task)
        pairs = {(each.digest, digests[each.number]) for each in rows}
        assert len(pairs) == len(dict(pairs)) == len(set(digests.values()))

        inherited = sorted(old["earlier_results"], key=lambda each: each["number"])
        assert bool(inherited) == bool(earlier) == name.startswith("warm")
        if inherited:
            assert earlier.points.tolist() == [json.loads(each["levels"]) for each in inherited]
            assert earlier.values.tolist() == [[each["score"]] for each in inherited]
        if name == "warm-parts":
            parts = [json.loads(each["parts"]) for each in inherited]
            by_axis = np.zeros_like(parts, np.float64)
            by_axis[:, earlier.parts.nodes] = np.nan_to_num(earlier.parts.values[..., 0])
            assert_equal(by_axis, [[p or 0 for p in each] for each in parts])


def test_bounds_keep_their_meaning_and_results_are_judged_anew(upgraded, empty_database):
    with Server(empty_database, "--workers", "0") as server, as_role(server, "admin") as http:

        def best_after(name, *rows):
            study = StudyApi(http, name)
            if rows:
                study.add(*rows)
            return [entry["trial"] for entry in study.best()]

        def signal(a, reward, dbm):
            return row({"a": a}, {"reward": reward, "dbm": dbm})

        # At least 1.02 of -100 dBm, and 0.9 of a positive metric: trial 2 lies on both limits.
        assert best_after("signal") == [2]
        limits = expect(http.get("/v1/studies/signal"))["constraints"]
        assert [limit["at_least"] for limit in limits] == [0.98, 0.9]
        # From 0.9 to 1.05 of a live result that comes only now: -105 to -90.
        assert best_after("band", signal(0, 1, -100)) == [1]
        assert best_after("band", signal(4, 5, -105)) == [5]
        assert best_after("band", signal(5, 6, -90)) == [6]
        assert best_after("load") == best_after("frozen") == [1]
        # Trial 2 of each: b is 10 times a, at 1e-10; and shares that sum to 100.01.
        assert (best_after("rates"), best_after("mixture")) == ([1], [2])
    # A result that breaks only a bound on a metric has a score.
    with reading(upgraded, "load") as study:
        scores = study.run(rows_of(trials, trials.c.score).order_by(trials.c.number))
        assert scores.scalars().all() == [-2, -1, None]


def test_a_studys_model_moves_out_of_the_hyperparameters(empty_database):
    with closing(open_database(empty_database)) as database:
        load(database)
        migrate(database, "0004")
        with database.write() as transaction:
            transaction.connection.execute(model_states.update().values(state={"account": "It é."}))
        migrate(database)
        with reading(database, "grid") as study:
            assert study.run(rows_of(model_states)).one()[1:] == (None, "It é.")


def test_no_migration_depends_on_the_application():
    folder = Path(nextbest_migrations.__file__).parent
    for file in [folder / "levels.py", *folder.glob("versions/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", node.names[0].name)
                assert module.split(".")[0] != "nextbest", file
