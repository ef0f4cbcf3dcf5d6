"""Trials keep their meaning under a later revision of the spec, and no cache outlives its own."""

import pytest

from nextbest.dashboard.table import read_table
from nextbest.optimize.contract import Answer, Recommendation, Suggestion
from nextbest.spec.changes import StudyChanges
from nextbest.spec.requests import Tell
from nextbest.store.tables import specs
from nextbest.studies.revisions.change import change_study
from nextbest.studies.scope import writing
from nextbest.studies.trials import imports
from nextbest.studies.trials.leases import release_trial
from nextbest.studies.trials.listing import read_trial
from nextbest.studies.trials.tell import tell_trial
from tests.support.histories import integers, reals, row
from tests.worker.bench import Bench

MODE = {"name": "mode", "type": "categorical", "values": [1, True]}
FIRST = [*integers("x", 9, low=5), MODE]
# Wider, in another order, and with another type of number.
SECOND = [MODE | {"values": ["new", True, 1]}, *reals("x", 0, 20, step=1)]


def revise(bench):
    change_study(bench.database, bench.name, StudyChanges(parameters=SECOND))


def suggesting(*points):
    return lambda _: Answer([Suggestion(point, "model") for point in points], None)


@pytest.fixture
def bench(database):
    bench = Bench(database, FIRST)
    bench.add(row({"x": 6, "mode": True}, 1), row({"x": 5, "mode": 1}, 2))
    return bench


def test_every_reader_takes_older_trials_by_their_values(bench):
    def shown():
        table = read_table(bench.database, "s", "all", "number", False, slice(0, 9))
        return repr([item.parameters for item in table.items])

    assert bench.snapshot().request.history.points.tolist() == [[1, 1], [0, 0]]
    assert shown() == "[{'x': 6, 'mode': True}, {'x': 5, 'mode': 1}]"
    revise(bench)
    snapshot = bench.snapshot()
    assert [axis.size for axis in snapshot.problem.axes] == [3, 21]
    assert snapshot.request.history.points.tolist() == [[1, 6], [2, 5]]
    assert shown() == "[{'mode': True, 'x': 6}, {'mode': 1, 'x': 5}]"
    assert repr(read_trial(bench.database, "s", "1").parameters) == "{'x': 6, 'mode': True}"
    assert bench.best().reply.best[0].parameters == {"x": 5, "mode": 1}
    heir = Bench(bench.database, FIRST, "heir", warm_start="s")
    assert heir.snapshot().problem.source.points.tolist() == [[1, 1], [0, 0]]


def test_an_older_trial_is_still_known_to_be_tried_and_can_be_retried_and_told(bench):
    bench.ask()
    bench.serve(suggesting((4, 0)))
    revise(bench)
    ask = bench.ask()
    assert bench.serve(suggesting((1, 6)))
    assert not bench.serve(suggesting((2, 6)))
    assert bench.values(ask) == [6]
    release_trial(bench.database, "s", "3")
    assert bench.read(bench.ask()).trials[0].parameters == {"x": 9, "mode": 1}
    assert tell_trial(bench.database, "s", "3", Tell(value=3)).status == "complete"


def test_suggestions_for_a_spec_that_has_changed_meanwhile_are_dropped(bench):
    ask = bench.ask()
    assert bench.serve(lambda snapshot: revise(bench) or suggesting((2, 1))(snapshot))
    assert bench.read(ask).status == "running"


def test_a_report_is_made_anew_for_a_new_spec(database):
    bench = Bench(database, FIRST, noisy=True)
    bench.add(row({"x": 6, "mode": True}, 1))
    bench.best()
    bench.serve(lambda _: [Recommendation((1, 1), 0)])
    assert bench.best().status == "done"
    revise(bench)
    assert bench.best().status == "running"


def test_an_import_is_checked_again_if_the_spec_changes_before_it_is_stored(bench, monkeypatch):
    def fingerprint_and_revise(rows):
        monkeypatch.undo()
        revise(bench)
        return imports._fingerprint(rows)

    monkeypatch.setattr(imports, "_fingerprint", fingerprint_and_revise)
    bench.add(row({"x": 7, "mode": 1}, 1))
    assert repr(read_trial(bench.database, "s", "3").parameters) == "{'mode': 1, 'x': 7.0}"


def test_a_restored_database_that_reuses_a_revision_gets_no_stale_answers(bench):
    revise(bench)
    assert bench.snapshot().problem.axes[1].size == 21
    with writing(bench.database, "s") as study:
        study.execute(specs.delete().where(specs.c.spec_revision == 2))
        study.change(spec_revision=1, spec_key=1)
    change_study(bench.database, "s", StudyChanges(parameters=[MODE, *integers("x", 7, low=6)]))
    assert bench.snapshot().problem.rules.levels == {1: range(1, 3)}
    assert bench.best().reply.best[0].trial == 1
