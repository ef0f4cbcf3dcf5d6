"""The short form of `make soak`, and proof that its audit notices each kind of damage."""

import copy

from tests.faults.ledger import audit
from tests.faults.storm import LANES, weather


def test_every_promise_holds_while_processes_die_freeze_and_restart(postgres):
    after = weather(postgres.programs, seed=1, trials=300, faults=6)
    assert audit(after.ledger, after.studies) == []
    assert after.ledger.failed_asks() == []

    assert set(after.faults) == {fault.__name__ for lane in LANES for fault in lane}
    assert after.dropped_replies
    assert after.ledger.releases
    assert after.ledger.reports
    assert max(after.ledger.batches) > 1
    assert any(trial["spec_revision"] > 1 for trial in after.ledger.handed_out())
    origins = {trial["origin"] for trials in after.studies for trial in trials}
    assert origins >= {"initial", "model", "retry", "imported"}

    # In the same test, so that a parallel run need not raise a second storm.
    for finding, damage in DAMAGES.items():
        ledger, studies = copy.deepcopy((after.ledger, after.studies))
        damage(ledger, max(studies, key=len))
        assert any(each.startswith(finding) for each in audit(ledger, studies)), finding


def told(trials):
    return [trial for trial in trials if trial["metrics"] and trial["origin"] != "retry"]


def append_copy(trials, **changes):
    trials.append(told(trials)[0] | {"id": "copy", "number": len(trials) + 1} | changes)


DAMAGES = {
    "result lost": lambda _, trials: told(trials)[0].update(metrics=None),
    "result stored twice": lambda _, trials: append_copy(trials),
    "result nobody told": lambda ledger, _: ledger.results.popitem(),
    "reports lost": lambda ledger, _: ledger.reports.popitem(),
    "trial lost": lambda _, trials: trials.pop(),
    "gap": lambda _, trials: trials.pop(0),
    "trial nobody received": lambda _, trials: append_copy(trials, metrics=None),
    "trial given to two asks": lambda ledger, _: ledger.asks.update(again=ledger.replies()[0]),
    "configuration handed out twice": lambda _, trials: append_copy(trials, origin="model"),
    "retry without a lapse": lambda _, trials: told(trials)[0].update(origin="retry"),
    "trial of an old spec": lambda ledger, _: ledger.handed_out()[0].update(spec_revision=0),
    "trial outside its spec": lambda ledger, _: ledger.handed_out()[0]["parameters"].update(x0=5),
    "ask unanswered": lambda ledger, _: ledger.asks.update(forgotten=None),
}
