import subprocess
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command

from nextbest.errors import SetupError
from nextbest.store.location import open_database
from nextbest.store.migrations import VERSION_TABLE, alembic_config, migrate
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
