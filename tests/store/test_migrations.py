import subprocess
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command

from nextbest.access import has_tokens
from nextbest.errors import SetupError
from nextbest.spec.requests import ImportRequest
from nextbest.spec.study import StudySpec
from nextbest.store.location import open_database
from nextbest.store.migrations import VERSION_TABLE, alembic_config, migrate
from nextbest.store.queue_schema import MARK, migration_files
from nextbest.studies.catalogue import create_study
from nextbest.studies.imports import import_trials
from nextbest.studies.listing import TrialFilter, each_trial
from tests.support.api import spec, tilts
from tests.support.processes import NEXTBEST


def test_the_migrations_build_the_declared_schema(database):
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


def test_an_upgrade_keeps_what_the_first_schema_held(empty_database):
    with closing(open_database(empty_database)) as database:
        migrate(database, "0001")
        create_study(database, StudySpec.model_validate(spec("s")))
        rows = [{"parameters": tilts(4), "value": 0.1}, {"parameters": tilts(6)}]
        before = import_trials(database, "s", ImportRequest(trials=rows), "k")
        assert migrate(database)
        assert list(each_trial(database, "s", TrialFilter(), 0, 10)) == before.trials
        assert import_trials(database, "s", ImportRequest(trials=rows), "k") == before
        assert not has_tokens(database)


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
