"""What a correction does to cached histories, and to a round that is under way."""

from nextbest.optimize.contract import Answer
from nextbest.spec.requests import Tell
from nextbest.studies.catalogue import has_finished
from nextbest.studies.trials.tell import tell_trial
from tests.worker.bench import Bench, lowest_untried


def tell(bench, number, **fields):
    tell_trial(bench.database, bench.name, str(number), Tell(**fields))


def test_the_optimiser_gets_the_new_parts_and_no_old_hyperparameters(database):
    bench = Bench(database)
    bench.add(*({"parameters": {"x": x}, "value": x, "parts": {"x": x}} for x in (5, 6)))
    bench.ask()
    bench.serve()
    before = bench.snapshot()
    assert before.request.state
    tell(bench, 1, value=50, parts={"x": 50}, replace=True)
    after = bench.snapshot()
    assert after.request.history.parts.values.ravel().tolist() == [50, 6]
    assert after.request.state is None
    assert after.lineage != before.lineage


def test_a_round_that_rests_on_the_wrong_result_is_done_again(database):
    bench = Bench(database)
    bench.add({"parameters": {"x": 5}, "value": 90})
    ask = bench.ask()
    assert bench.serve(lambda seen: tell(bench, 1, value=9, replace=True) or lowest_untried(seen))
    assert bench.read(ask).status == "running"


def test_a_configuration_that_is_freed_during_a_round_is_not_given_up(database):
    bench = Bench(database)
    bench.ask()
    bench.serve()
    ask, nothing = bench.ask(), Answer([], None, shortfall="exhausted")
    bench.serve(lambda _: tell(bench, 1, value=1, parameters={"x": 7}) or nothing)
    assert not has_finished(database, bench.name)
    bench.serve()
    assert bench.values(ask) == [0]
