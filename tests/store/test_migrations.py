import json
import subprocess
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command

from nextbest.access import has_tokens
from nextbest.errors import SetupError
from nextbest.optimize.contract import Answer, Suggestion
from nextbest.spec.requests import AskRequest, ImportRequest
from nextbest.spec.study import StudySpec
from nextbest.store.location import open_database
from nextbest.store.migrations import HEAD, VERSION_TABLE, alembic_config, migrate
from nextbest.store.queue_schema import MARK, migration_files
from nextbest.studies.catalogue import create_study
from nextbest.studies.jobs import SEARCH
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import reading
from nextbest.studies.trials.ask import read_ask, submit_ask
from nextbest.studies.trials.imports import import_trials
from nextbest.studies.trials.listing import TrialFilter, each_trial
from nextbest.worker.rounds import Rounds
from tests.support.processes import NEXTBEST


@pytest.mark.parametrize("revisions", [[HEAD], ["0001", HEAD]], ids=["new", "upgraded"])
def test_the_migrations_build_the_declared_schema(empty_database, revisions):
    with closing(open_database(empty_database)) as database:
        assert all(migrate(database, revision) for revision in revisions)
        with database.write() as transaction:
            command.check(alembic_config(transaction.connection))


def test_migrating_again_changes_nothing(database):
    assert not migrate(database)


def test_eight_processes_on_an_empty_database_migrate_it_once(empty_database):
    command_line = [*NEXTBEST, "migrate", "--database", empty_database]
    processes = [subprocess.Popen(command_line, stdout=subprocess.PIPE) for _ in range(8)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 8
    assert sum(b"was migrated" in output for output in outputs) == 1


def test_a_migration_that_fails_leaves_nothing_behind(empty_database):
    with closing(open_database(empty_database)) as database:
        with database.write() as transaction:
            transaction.connection.exec_driver_sql("CREATE TABLE trials (theirs integer)")
        with pytest.raises(SetupError, match="already exists"):
            migrate(database)
        assert sa.inspect(database.engine).get_table_names() == ["trials"]


def test_a_database_from_a_newer_version_is_refused(database):
    with database.write() as transaction:
        transaction.connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(SetupError, match="newer version"):
        migrate(database)


OLD_ROWS = Path(__file__).with_name("schema_0002.json")
"""Every row of a database that the version with that schema wrote."""


def test_an_upgrade_keeps_what_an_older_version_stored(empty_database):
    old = json.loads(OLD_ROWS.read_text())
    with closing(open_database(empty_database)) as database:
        migrate(database, "0002")
        insert_all(database, old["tables"])
        assert migrate(database)

        study, is_new = create_study(database, StudySpec.model_validate(old["spec"]))
        assert not is_new
        old["study"]["counts"]["stopped"] = 0
        assert holds(study.model_dump(mode="json"), old["study"])
        for trial, before in zip(
            each_trial(database, "s", TrialFilter(), 0, 10), old["trials"], strict=True
        ):
            assert holds(trial.model_dump(mode="json"), before)
        with reading(database, "s") as scope:
            assert standings_of(scope).leaders == [1]
        repeated = import_trials(database, "s", ImportRequest(trials=old["imported"]), "import")
        assert [trial.number for trial in repeated.trials] == [1, 2, 3]
        assert submit_ask(database, None, "s", AskRequest(), "ask").trials[0].number == 3

        rounds = Rounds(database, SEARCH, None)
        rounds.serve(study.id, lambda _: Answer([Suggestion((0, 0, 1), "model")], None))
        (trial,) = read_ask(database, "s", old["open_ask"]).trials
        assert trial.parameters == {"tilt": 2, "power": 0.8, "mode": True}
        assert not has_tokens(database)


def insert_all(database, tables):
    with database.write() as transaction:
        reflected = sa.MetaData()
        reflected.reflect(transaction.connection, only=list(tables))
        for table in reflected.sorted_tables:
            for row in tables[table.name]:
                told = {name: value for name, value in row.items() if value is not None}
                times = {n: datetime.fromisoformat(v) for n, v in told.items() if n.endswith("_at")}
                transaction.connection.execute(table.insert(), told | times)


def holds(reply, older_reply):
    return reply.items() >= older_reply.items()


def test_an_older_queue_is_upgraded_and_a_strangers_is_left_alone(postgres_url):
    *older, _newest = migration_files()
    with closing(open_database(postgres_url)) as database:
        with psycopg.connect(postgres_url, autocommit=True) as connection:
            for file in older:
                connection.execute(file.read_text())
            with pytest.raises(SetupError, match="another program"):
                migrate(database)
            connection.execute(f"COMMENT ON TABLE procrastinate_jobs IS '{MARK}{older[-1].stem}'")
        assert migrate(database)
        assert not migrate(database)
