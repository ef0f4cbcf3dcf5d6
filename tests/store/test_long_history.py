"""Asks, tells and `best` do no more work in a long study than in a short one.

Work is what the database counts, not time: SQLite's instructions, and PostgreSQL's rows read.
"""

from contextlib import contextmanager

import sqlalchemy as sa

from nextbest.optimize.contract import Answer, Suggestion
from nextbest.spec.requests import AskRequest, Tell
from nextbest.spec.study import StudySpec
from nextbest.store.sqlite import SqliteDatabase
from nextbest.studies.best import BEST
from nextbest.studies.catalogue import create_study
from nextbest.studies.jobs import SEARCH
from nextbest.studies.questions import pose_question
from nextbest.studies.scope import writing
from nextbest.studies.trials.ask import read_ask, submit_ask
from nextbest.studies.trials.records import add_trials, queued_trial
from nextbest.studies.trials.tell import tell_trial
from nextbest.worker.rounds import Rounds
from tests.support.api import spec

SHORT, LONG = 50, 5_000
LINE = [{"name": "x", "type": "integer", "low": 0, "high": 999_999}]
ROWS_READ = (
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
    " WHERE relnamespace = 'public'::regnamespace"
)


class Loop:
    def __init__(self, database, name, history, **columns):
        self.database, self.name = database, name
        fields = spec(name, LINE, budget=history + 100)
        self.id = create_study(database, StudySpec.model_validate(fields))[0].id
        space = StudySpec.model_validate(fields).make_space()
        rows = [queued_trial(space, [x], None, "imported") | columns for x in range(history)]
        for start in range(0, history, 1_000):
            with writing(database, name) as study:
                add_trials(study, rows[start : start + 1_000])
        self.rounds = Rounds(database, SEARCH, self.wake)
        # The worker reads the whole history once.
        self.go_round()

    def wake(self, _study):
        pass

    def go_round(self):
        ask = submit_ask(self.database, self, self.name, AskRequest(), None)
        self.rounds.serve(self.id, next_point)
        (trial,) = read_ask(self.database, self.name, ask.id).trials
        tell_trial(self.database, self.name, trial.id, Tell(value=1))
        assert pose_question(self.database, self, self.name, BEST).reply.best


def next_point(snapshot):
    return Answer([Suggestion((len(snapshot.request.history.points),), "initial")], None)


@contextmanager
def work_counted(database):
    amounts = []

    def start(connection, _cursor, *_):
        driver = connection.connection.driver_connection
        if isinstance(database, SqliteDatabase):
            driver.set_progress_handler(lambda: amounts.append(1), 1)
        else:
            amounts.append(-driver.execute(ROWS_READ).fetchone()[0])

    def end(connection, _cursor, statement, *_):
        if isinstance(database, SqliteDatabase):
            return
        if statement.startswith("BEGIN"):
            # Between transactions, PostgreSQL may reset the counters.
            amounts.pop()
        else:
            amounts.append(connection.connection.driver_connection.execute(ROWS_READ).fetchone()[0])

    hooks = {"before_cursor_execute": start, "after_cursor_execute": end}
    for event, hook in hooks.items():
        sa.event.listen(database.engine, event, hook)
    yield amounts
    for event, hook in hooks.items():
        sa.event.remove(database.engine, event, hook)
    database.engine.dispose()


def work_of_a_round(database, history, **columns):
    loop = Loop(database, f"history-{history}", history, **columns)
    work = []
    for _ in ("with statistics that are older than the study, or none", "with fresh ones"):
        with work_counted(database) as amounts:
            loop.go_round()
        work.append(sum(amounts))
        if not isinstance(database, SqliteDatabase):
            with database.write() as transaction:
                transaction.connection.exec_driver_sql("ANALYZE trials")
    return max(work)


def assert_no_growth(database, **columns):
    short = work_of_a_round(database, SHORT, **columns)
    assert 0 < work_of_a_round(database, LONG, **columns) < 2 * short


def test_many_equal_results_add_no_work(database):
    assert_no_growth(database, status="complete", score=1.0, metrics={"reward": 1.0})


def test_a_long_queue_adds_no_work(database):
    assert_no_growth(database)
