"""Which trials an ask with `fixed` is handed."""

from tests.support.api import RANDOM, TILTS, expect, faults, problem, tilts


def test_retries_queued_trials_and_the_baseline_go_only_where_they_fit(create):
    study = create(algorithm=RANDOM, baseline=tilts(a=2))
    lapsed = study.ask_one(fixed={"a": 4})
    expect(study.act(lapsed, "release"))
    study.add({"parameters": tilts(a=6)}, {"parameters": tilts(a=8)})
    handed = [study.ask_one(fixed={"a": a}) for a in (10, 8, 2, 4)]
    assert [t["origin"] for t in handed] == ["initial", "imported", "baseline", "retry"]
    assert [t["parameters"]["a"] for t in handed] == [10, 8, 2, 4]
    assert study.ask_one()["parameters"] == tilts(a=6)


def test_asks_that_wait_together_each_get_their_own(study):
    wanted = [{"a": 2}, {"a": 2}, {"a": 10}, {}, {"b": 4, "c": 8}] * 2
    asks = [study.post("/ask", count=2, wait=0, fixed=fixed).json() for fixed in wanted]
    for ask, fixed in zip(asks, wanted, strict=True):
        first, second = expect(study.get(f"/asks/{ask['id']}", wait=120))["trials"]
        assert fixed.items() <= first["parameters"].items() & second["parameters"].items()


def test_the_values_belong_to_the_idempotency_key(create):
    study = create(algorithm=RANDOM)
    first = expect(study.post("/ask", "key", fixed={"a": 4, "b": 6}))
    assert expect(study.post("/ask", "key", fixed={"b": 6.0, "a": 4})) == first
    for other in ({"a": 4}, None):
        assert (
            problem(study.post("/ask", "key", fixed=other), 409)["code"] == "idempotency_key_reused"
        )


def test_what_does_not_fit_the_space_is_refused(study):
    assert "not a parameter" in faults(study.post("/ask", fixed={"e": 2}))["fixed.e"]
    assert "not one of" in faults(study.post("/ask", fixed={"a": 3}))["fixed.a"]
    assert study.counts() == {}


def test_a_waiting_ask_ends_when_its_values_leave_the_space(idle_study):
    ask = expect(idle_study.post("/ask", wait=0, fixed={"a": 10}), 202)
    expect(idle_study.patch(parameters=[TILTS[0] | {"values": [2, 4]}, *TILTS[1:]]))
    ended = expect(idle_study.get(f"/asks/{ask['id']}", wait=0))
    assert (ended["trials"], ended["reason"]) == ([], "no_feasible_point")
    assert "fixed.a" in ended["message"]
