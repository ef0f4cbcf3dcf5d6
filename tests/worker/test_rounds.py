"""What a commit makes of things that happened while the worker was computing."""

import pytest

from nextbest.errors import GivenUpError
from nextbest.optimize.contract import Answer, Outcome, Recommendation, Suggestion
from nextbest.spec.changes import StudyChanges
from nextbest.spec.requests import ImportRequest, Tell
from nextbest.studies import catalogue
from nextbest.studies.revisions.change import change_study
from nextbest.studies.scope import reading
from nextbest.studies.trials.imports import import_trials
from nextbest.studies.trials.tell import set_excluded, tell_trial
from nextbest.worker.contract import WorkerDiedError
from nextbest.worker.history import Histories
from tests.worker.bench import Bench, lowest_untried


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
    bench.serve(after(lambda: change_study(bench.database, "s", StudyChanges(budget=2))))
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
            history, _ = histories.read(study)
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


def giving(*levels, shortfall=None):
    return lambda _: Answer([Suggestion((x,), "model") for x in levels], None, shortfall=shortfall)


@pytest.mark.parametrize("shortfall", ["exhausted", "no_feasible_point"])
def test_a_shortfall_ends_the_asks_and_is_pending_while_trials_are_out(bench, shortfall):
    first, second = bench.ask(count=3), bench.ask()
    assert not bench.serve(giving(7, shortfall=shortfall))
    assert (bench.values(first), bench.values(second)) == ([7], [])
    assert bench.read(first).reason == bench.read(second).reason == "pending"
    tell_trial(bench.database, "s", "1", Tell(value=1))
    last = bench.ask()
    assert not bench.serve(giving(shortfall=shortfall))
    assert bench.read(last).reason == shortfall


def test_a_suggestion_that_breaks_a_rule_is_never_handed_out(database):
    limit = {"type": "max_step", "amount": 2}
    bench = Bench(database, baseline={"x": 5}, constraints=[limit])
    ask = bench.ask(count=2)
    assert not bench.serve(giving(7, 8))
    assert (bench.read(ask).status, bench.values(ask)) == ("failed", [])


def test_a_round_serves_the_asks_of_one_task(database):
    bench = Bench(database, tasks={"goal": "per_task", "items": [{"name": "a"}, {"name": "b"}]})
    asks = [bench.ask(task=task) for task in "bba"]
    requests = []

    def compute(snapshot):
        requests.append(request := snapshot.request)
        return Answer([Suggestion((x, request.task), "model") for x in range(request.count)], None)

    assert bench.serve(compute)
    assert not bench.serve(compute)
    assert [(request.task, request.count) for request in requests] == [(1, 2), (0, 1)]
    assert [bench.read(ask).trials[0].task for ask in asks] == list("bba")
