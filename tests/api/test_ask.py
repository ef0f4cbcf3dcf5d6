import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import (
    RANDOM,
    TWO_BOOLEANS,
    StudyApi,
    configurations,
    expect,
    problem,
    reward,
    tilts,
)


def test_the_loop_finds_the_optimum(create):
    study = create(seed=1)
    trials = study.run(30)
    assert [trial["number"] for trial in trials] == list(range(1, 31))
    assert [trial["origin"] for trial in trials] == ["initial"] * 6 + ["model"] * 24
    assert trials[0]["predicted"] is None
    assert study.best()[0]["parameters"] == tilts(6, 6, 6, 6)


def test_a_minimised_objective_is_searched_and_predicted_in_its_own_sign(create):
    study = create(objectives={"cost": "minimize"}, seed=1)
    last = study.run(30, lambda parameters: 1000 - reward(parameters))[-1]
    assert study.best()[0]["metrics"] == {"cost": 1000}
    assert last["predicted"]["cost"]["mean"] == pytest.approx(last["metrics"]["cost"], abs=20)


def test_an_ask_needs_no_body(study):
    assert len(expect(study.http.post(f"{study.path}/ask"))["trials"]) == 1


def test_a_small_space_is_used_up_and_then_exhausted(create):
    study = create([{"name": n, "type": "categorical", "values": list("xyz")} for n in "abc"])
    trials = study.run(27, lambda parameters: list(parameters.values()).count("x"))
    assert len(set(configurations(trials))) == 27
    assert study.ask().items() >= {"status": "done", "trials": [], "reason": "exhausted"}.items()


def test_a_space_that_is_out_with_workers_is_pending_and_not_exhausted(create):
    study = create(TWO_BOOLEANS)
    ask = study.ask(5)
    assert (len(ask["trials"]), ask["reason"]) == (4, "pending")
    for trial in ask["trials"]:
        study.tell(trial, 1)
    assert study.ask()["reason"] == "exhausted"


def test_a_batch_avoids_results_and_pending_trials(create):
    study = create(algorithm={"initial_trials": 10})
    trials = study.run(10) + study.ask(4)["trials"]
    ask = study.ask(5)
    assert ask["reason"] is None
    assert len(set(configurations(trials + ask["trials"]))) == 19


def test_a_large_batch_before_any_result_is_well_spread(create):
    trials = create(seed=1).ask(64)["trials"]
    assert len(set(configurations(trials))) == 64
    for cell in "abcd":
        uses = Counter(trial["parameters"][cell] for trial in trials)
        assert len(uses) == 5
        assert min(uses.values()) >= 8


def test_imported_and_excluded_configurations_are_not_suggested(create):
    study = create(TWO_BOOLEANS)
    every = [{"p": p, "q": q} for p, q in itertools.product([False, True], repeat=2)]
    imported = study.add(*({"parameters": each, "value": 1} for each in every[:3]))
    expect(study.exclude(imported[0]))
    assert [trial["parameters"] for trial in study.ask(4)["trials"]] == every[3:]


def test_a_study_in_which_everything_failed_still_answers(create):
    study = create(algorithm={"initial_trials": 2})
    failed = [study.tell(study.ask_one(), status="failed") for _ in range(8)]
    assert len(set(configurations(failed))) == 8


@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "gbo", "kernel": "rbf", "refine": False, "genetic_every": 10},
        {"name": "gbo", "acquisition": "thompson", "initial_design": "sobol"},
        {"name": "naive-bo", "kernel": "rbf"},
        {"name": "lsbo", "kernel": "matern", "acquisition": "ucb", "beta": 1},
        {"name": "lsbo", "diameter": 1, "acquisition": "pi", "initial_design": "random"},
    ],
    ids=str,
)
def test_every_algorithm_reaches_the_model(create, algorithm):
    graph = {"edges": [{"source": "a", "target": "b", "weight": 2}], "threshold": 1}
    trials = create(algorithm=algorithm | {"initial_trials": 4}, graph=graph).run(6)
    assert [trial["origin"] for trial in trials] == ["initial"] * 4 + ["model"] * 2


def test_the_same_seed_and_calls_give_the_same_trials(http, name):
    def sequence(suffix, seed):
        return configurations(StudyApi.create(http, name + suffix, seed=seed).run(16))

    assert sequence("a", 7) == sequence("b", 7) != sequence("c", 8)


def test_worker_and_metadata_are_put_on_the_trials(study):
    trial = study.ask_one(worker="rack-7", metadata={"job": 1})
    assert (trial["worker"], trial["metadata"]) == ("rack-7", {"job": 1})


def test_the_budget_counts_asked_trials_only(create):
    study = create(budget=3)
    study.add({"parameters": tilts(), "value": 1})
    study.tell(study.ask_one(), status="failed")
    ask = study.ask(5)
    assert (len(ask["trials"]), ask["reason"]) == (2, "budget")
    expect(study.patch(budget=4))
    assert study.ask()["reason"] is None


def test_a_budget_under_a_lease_is_pending(create):
    study = create(budget=1, lease_seconds=600)
    trial = study.ask_one()
    assert study.ask()["reason"] == "pending"
    study.tell(trial, 1)
    assert study.ask()["reason"] == "budget"


def test_a_closed_study_hands_out_nothing_and_takes_tells(study):
    trial = study.ask_one()
    study.add({"parameters": tilts()})
    expect(study.patch(state="closed"))
    assert study.ask().items() >= {"trials": [], "reason": "closed"}.items()
    assert study.tell(trial, 1)["status"] == "complete"


def test_retries_come_first_then_queued_rows_then_new_ones(study):
    expired = study.ask_and_let_expire()
    study.add({"parameters": tilts(4), "metadata": {"mine": 1}}, {"parameters": tilts(8)})
    trials = study.ask(4, metadata={"job": 2})["trials"]
    assert [(trial["number"], trial["origin"]) for trial in trials] == [
        (4, "retry"),
        (2, "imported"),
        (3, "imported"),
        (5, "initial"),
    ]
    assert trials[0]["parameters"] == expired["parameters"]
    assert trials[1]["metadata"] == {"mine": 1, "job": 2}


def test_the_same_key_gives_the_same_trials_in_their_present_state(study):
    first = study.ask(2, key="k")
    study.tell(first["trials"][0], 1)
    again = study.ask(2, key="k")
    assert again["id"] == first["id"]
    assert [trial["status"] for trial in again["trials"]] == ["complete", "pending"]
    assert len(study.trials()) == 2
    assert problem(study.post("/ask", key="k", count=3), 409)["code"] == "idempotency_key_reused"


def test_an_ask_that_gave_nothing_does_not_use_its_key_up(study):
    expect(study.patch(state="closed"))
    assert study.ask(key="k")["trials"] == []
    expect(study.patch(state="open"))
    assert len(study.ask(2, key="k")["trials"]) == 2


def test_concurrent_asks_with_one_key_give_one_trial(study):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: study.ask_one(key="k")["id"], range(8)))
    assert ids == {trial["id"] for trial in study.trials()}
    assert len(ids) == 1


def test_32_clients_and_a_reader_share_no_trial_and_meet_no_error(create):
    study = create(algorithm=RANDOM, budget=128)
    with ThreadPoolExecutor(32) as pool:
        clients = [pool.submit(study.run, 4) for _ in range(32)]
        while not all(client.done() for client in clients):
            study.trials()
    trials = [trial for client in clients for trial in client.result()]
    assert sorted(trial["number"] for trial in trials) == list(range(1, 129))
    assert len(set(configurations(trials))) == 128
    assert study.ask()["reason"] == "budget"
