"""Many results in one tell, corrections, and the values that were really run."""

import pytest

from nextbest import limits
from tests.support.api import RANDOM, TILTS, TWO_BOOLEANS, expect, faults, problem, tilts


@pytest.fixture
def study(create):
    return create(algorithm=RANDOM)


def test_many_results_are_told_at_once_and_again(study):
    one, two, three = study.ask(3)["trials"]
    results = [
        {"trial": three["id"], "value": 3},
        {"trial": 1, "status": "failed", "message": "no licence"},
        {"trial": 2, "value": 5, "metadata": {"host": "a"}},
    ]
    told = expect(study.post("/tell", results=results))["trials"]
    assert told == [study.trial(each) for each in (three, one, two)]
    assert [each["status"] for each in told] == ["complete", "failed", "complete"]
    assert expect(study.post("/tell", results=results))["trials"] == told
    assert study.best()[0]["trial"] == 2


def test_one_bad_result_is_named_and_none_is_stored(study):
    study.tell(study.ask(3)["trials"][2], 1)
    good = {"trial": 1, "value": 1}
    bad = [good, {"trial": 2, "metrics": {"other": 1}}, {"trial": 1, "value": 2}]
    assert set(faults(study.post("/tell", results=bad))) == {
        "results[1].metrics",
        "results[2].trial",
    }
    assert set(faults(study.post("/tell", results=[good, {"value": 1}]))) == {"results[1].trial"}
    for trial, status in ((9, 404), (10**30, 404), (3, 409)):
        refusal = problem(study.post("/tell", results=[good, {"trial": trial, "value": 2}]), status)
        assert refusal["detail"].startswith("results[1]: ")
    too_many = [good] * (limits.RESULTS_PER_TELL + 1)
    assert "limit" in faults(study.post("/tell", results=too_many))["results"]
    assert study.counts() == {"complete": 1, "pending": 2}


def test_a_correction_keeps_the_earlier_results_once(study):
    wrong, other = study.ask(2)["trials"]
    first = study.tell(wrong, 90, message="typed")
    assert "replaced" not in study.tell(other, 5, replace=True)
    assert study.best()[0]["trial"] == 1
    assert "replace" in problem(study.act(wrong, "tell", value=0.9), 409)["detail"]
    corrected = study.tell(wrong, 0.9, replace=True)
    assert study.tell(wrong, 0.9, replace=True) == corrected
    (earlier,) = corrected["replaced"]
    assert earlier == {name: first[name] for name in earlier}
    assert (earlier["metrics"], corrected["metrics"]) == ({"reward": 90}, {"reward": 0.9})
    assert study.best()[0]["trial"] == 2
    failed = study.tell(other, status="failed", replace=True)
    assert (failed["metrics"], study.best()[0]["trial"]) == (None, 1)
    again = study.tell(other, 7, replace=True)
    assert [each["status"] for each in again["replaced"]] == ["complete", "failed"]


def test_guards_and_relative_bounds_follow_a_corrected_baseline(create):
    limit = {"type": "metric", "metric": "load", "at_most": 1, "relative": True}
    study = create(baseline=tilts(), constraints=[limit, limit | {"each": True}])

    def result(value, total, part):
        return {"value": value, "metrics": {"load": total}, "parts": {"a": {"load": part}}}

    live, _ = study.add(
        {"parameters": tilts(), **result(1, 10, 10)}, {"parameters": tilts(a=4), **result(2, 5, 5)}
    )
    for total, part, best in ((10, 10, 2), (10, 4, 1), (9, 9, 2), (4, 9, 1)):
        study.tell(live, **result(1, total, part), replace=True)
        assert study.best()[0]["trial"] == best
        assert len(study.plan()["changes"]) == best - 1


def test_a_trial_takes_the_values_that_were_really_run(create):
    rule = {"type": "linear", "coefficients": {"a": 1, "b": 1}, "at_most": 12}
    study = create(constraints=[rule])
    one, two = study.add({"parameters": tilts(a=4)}, {"parameters": tilts(b=8)})
    told = study.tell(one, 1, parameters={"c": 6.0, "d": 2})
    assert (told["parameters"], told["suggested"]) == (tilts(a=4, c=6), tilts(a=4))
    assert study.tell(one, 1, parameters={"c": 6.0, "d": 2}) == told
    problem(study.act(one, "tell", value=1, parameters={"c": 8}), 409)
    assert "parameters.a" in faults(study.act(two, "tell", value=2, parameters={"a": 3}))
    study.tell(two, 2, parameters={"a": 10})
    assert [best["parameters"] for best in study.best()] == [tilts(a=4, c=6)]
    corrected = study.tell(two, 2, parameters={"a": 4}, replace=True)
    assert corrected["suggested"] == tilts(b=8)
    assert corrected["replaced"][0]["parameters"] == tilts(a=10, b=8)
    assert [best["parameters"] for best in study.best()] == [tilts(a=4, b=8)]


def test_what_was_really_run_is_what_counts_as_tried(create):
    study = create(TWO_BOOLEANS)
    first, second = study.ask(2, fixed={"p": True})["trials"]
    assert "suggested" not in study.tell(second, 0, parameters=second["parameters"])
    told = study.tell(first, 1, parameters={"p": False})
    rest = [trial["parameters"] for trial in study.ask(4)["trials"]]
    assert len(rest) == 2
    assert first["parameters"] in rest
    assert told["parameters"] not in rest


def test_a_trial_of_an_earlier_spec_is_told_what_was_really_run(study):
    moved, kept = study.ask(2, fixed={"a": 10, "b": 2})["trials"]
    expect(study.patch(parameters=[TILTS[0] | {"values": [2, 4]}, *TILTS[1:]]))
    assert "fixed.a" in faults(study.post("/ask", fixed={"a": 10}))
    assert "parameters.a" in faults(study.act(kept, "tell", value=9, parameters={"a": 7}))
    told = study.tell(kept, 9, parameters=kept["parameters"] | {"b": 4})
    assert (told["parameters"]["a"], told["parameters"]["b"], told["outside"]) == (10, 4, True)
    assert "outside" not in study.tell(moved, 1, parameters={"a": 4})
    assert study.best()[0]["trial"] == moved["number"]
