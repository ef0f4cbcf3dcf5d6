"""What a commit makes of things that happened while the worker was computing."""

import pytest

from nextbest.errors import GivenUpError
from nextbest.optimize.contract import Answer, Outcome, Recommendation, Suggestion
from nextbest.spec.requests import AskRequest, ImportRequest, Tell
from nextbest.spec.study import StudyChanges, StudySpec
from nextbest.studies import catalogue
from nextbest.studies.ask import read_ask, submit_ask
from nextbest.studies.best import BEST
from nextbest.studies.imports import import_trials
from nextbest.studies.reports import find_report
from nextbest.studies.scope import reading
from nextbest.studies.tell import set_excluded, tell_trial
from nextbest.worker.history import Histories
from nextbest.worker.rounds import Rounds, WorkerDiedError
from tests.support.api import spec

LINE = [{"name": "x", "type": "integer", "low": 0, "high": 999}]


def lowest_untried(snapshot):
    tried = set(snapshot.request.history.points[:, 0].tolist())
    free = [level for level in range(1000) if level not in tried]
    return Answer([Suggestion((x,), "model") for x in free[: snapshot.request.count]], {"n": 1})


class Bench:
    def __init__(self, database, **fields):
        self.database = database
        study, _ = catalogue.create_study(
            database, StudySpec.model_validate(spec("s", LINE, **fields))
        )
        self.id = study.id
        self.rounds = Rounds(database, self)
        self.woken = False

    def wake(self, _study):
        self.woken = True

    def ask(self, key=None, **fields):
        return submit_ask(self.database, self, "s", AskRequest(**fields), key).id

    def serve(self, compute=lowest_untried):
        """Whether the round asked for another."""
        self.woken = False
        self.rounds.serve(self.id, compute)
        return self.woken

    def read(self, ask_id):
        return read_ask(self.database, "s", ask_id)

    def best(self):
        return find_report(self.database, self, "s", BEST)

    def values(self, ask_id):
        return [trial.parameters["x"] for trial in self.read(ask_id).trials]


@pytest.fixture
def bench(database):
    return Bench(database)


def after(interruption):
    def compute(snapshot):
        interruption()
        return lowest_untried(snapshot)

    return compute


def raising(error):
    def compute(_snapshot):
        raise error

    return compute


def test_waiting_asks_are_served_in_order_from_one_computation(bench):
    asks = [bench.ask(count=2), bench.ask(), bench.ask(count=3)]
    assert not bench.serve()
    assert [bench.values(ask) for ask in asks] == [[0, 1], [2], [3, 4, 5]]


def test_the_next_snapshot_has_the_committed_state_and_counter(bench):
    bench.ask(count=2)
    bench.serve()
    bench.ask()
    seen = []
    bench.serve(lambda snapshot: seen.append(snapshot.request) or lowest_untried(snapshot))
    assert (seen[0].state, seen[0].drawn) == ({"n": 1}, 2)


def test_a_point_imported_meanwhile_is_not_handed_out(bench):
    ask = bench.ask()
    rows = ImportRequest.model_validate({"trials": [{"parameters": {"x": 0}, "value": 1}]})
    assert bench.serve(after(lambda: import_trials(bench.database, "s", rows, None)))
    assert not bench.serve()
    assert bench.values(ask) == [1]


def test_a_round_that_runs_twice_stores_its_trials_once(bench):
    first = bench.ask()
    later = []
    bench.serve(after(lambda: (bench.serve(), later.append(bench.ask()))))
    assert bench.read(later[0]).status == "running"
    bench.serve()
    assert (bench.values(first), bench.values(later[0])) == ([0], [1])


def test_a_budget_lowered_meanwhile_holds(bench):
    ask = bench.ask(count=5)
    bench.serve(after(lambda: catalogue.change_study(bench.database, "s", StudyChanges(budget=2))))
    assert (bench.values(ask), bench.read(ask).reason) == ([0, 1], "budget")


def test_a_study_replaced_meanwhile_gets_nothing(bench):
    bench.ask()
    assert not bench.serve(
        after(lambda: (catalogue.delete_study(bench.database, "s"), Bench(bench.database)))
    )
    assert not any(catalogue.read_study(bench.database, "s").counts.values())


def test_an_ask_that_raises_fails_and_frees_its_key(bench):
    ask = bench.ask(key="k")
    bench.serve(raising(MemoryError()))
    assert bench.read(ask).status == "failed"
    assert "MemoryError" in bench.read(ask).message
    assert bench.ask(key="k") != ask


def test_an_ask_that_always_kills_its_worker_fails_alone(bench):
    deadly, innocent = bench.ask(), bench.ask()
    for _ in range(3):
        assert bench.read(deadly).status == "running"
        bench.serve(raising(WorkerDiedError()))
    assert "died" in bench.read(deadly).message
    bench.serve()
    assert bench.values(innocent) == [0]


def test_a_cached_history_equals_a_fresh_one(bench):
    def outcomes(histories):
        with reading(bench.database, "s") as study:
            history = histories.read(study)
        return history.outcomes.tolist(), history.points.tolist(), str(history.values)

    cached = Histories()
    bench.ask(count=4)
    bench.serve()
    outcomes(cached)
    for number, tell in enumerate([Tell(value=1), Tell(value=2), Tell(status="failed")], 1):
        tell_trial(bench.database, "s", str(number), tell)
        outcomes(cached)
    set_excluded(bench.database, "s", "2", True)
    assert outcomes(cached) == outcomes(Histories())
    assert outcomes(cached)[0] == [
        Outcome.COMPLETE,
        Outcome.EXCLUDED,
        Outcome.FAILED,
        Outcome.PENDING,
    ]


def test_a_ranking_that_kills_its_workers_is_given_up_until_the_next_result(database):
    bench = Bench(database, noisy=True)
    rows = ImportRequest.model_validate({"trials": [{"parameters": {"x": 0}, "value": 1}]})
    import_trials(database, "s", rows, None)
    for _ in range(3):
        assert bench.best().status == "running"
        bench.serve(raising(WorkerDiedError()))
    with pytest.raises(GivenUpError, match="died"):
        bench.best()
    import_trials(database, "s", rows, None)
    ask = bench.ask()
    bench.best()
    assert bench.serve()
    assert not bench.serve(lambda _snapshot: [Recommendation((0,), 1)])
    assert (bench.values(ask), bench.best().reply.best[0].trial) == ([1], 2)
