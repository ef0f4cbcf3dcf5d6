import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import nextbest_client as nb
from nextbest_client._blocking import connection
from tests.client.support import Network, answer, create_study, eventually, statuses


def test_a_told_result_becomes_the_best(study):
    assert study.best() is None
    worse, better = study.ask_batch(2)
    worse.tell(1.0)
    better.tell({"score": 2.0, "minutes": 9}, metadata={"run": "b"})

    assert (better.status, better.metadata) == ("complete", {"run": "b"})
    assert better.finished_at >= better.created_at >= study.created_at
    best = study.best()
    assert (best.trial, best.parameters) == (better.number, better.parameters)
    assert best.metrics == {"score": 2.0, "minutes": 9}


def test_the_default_algorithm_gives_predictions(client, name):
    study = create_study(client, name, algorithm={"name": "gbo", "initial_trials": 2})
    for trial in study.ask_batch(3):
        trial.tell(trial.parameters["x"])
    prediction = study.ask().predicted["score"]
    assert isinstance(prediction, nb.Prediction)
    assert prediction.sd > 0


def test_a_study_is_found_again(client, study):
    assert create_study(client, study.name).id == study.id
    assert client.study(study.name).id == study.id
    assert study.id in [each.id for each in client.studies()]


def test_ask_gives_none_when_the_study_is_over(client, name):
    study = create_study(client, name, budget=1)
    study.ask().tell(1)
    assert study.ask() is None
    assert study.update(budget=None).ask() is not None
    assert study.close().state == "closed"
    assert study.ask_batch(3) == []


def test_ask_waits_for_a_trial_that_another_worker_gives_back(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name, [nb.boolean("a"), nb.boolean("b")])
    held = study.ask_batch(5)
    assert len(held) == 4
    with pytest.raises(nb.AskTimeoutError):
        study.ask(timeout=0.1)

    asks = len(network.sent_to("/ask"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(study.ask)
        eventually(lambda: len(network.sent_to("/ask")) >= asks + 2)
        assert held[2].release().status == "expired"
        assert waiting.result().parameters == held[2].parameters


def still_running(request, deliver):
    """Makes the server's answer look as it would have while the model was being fitted."""
    ask = json.loads(deliver(request).read())
    return httpx.Response(202, json={**ask, "status": "running", "trials": []})


def test_a_slow_ask_is_polled_and_not_repeated(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    network.plan("/ask", still_running)
    assert study.ask().number == 1
    assert len(network.sent_to("/ask")) == 1


def test_the_trial_of_an_ask_that_timed_out_goes_to_the_next_ask(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    network.plan("/ask", still_running)
    with pytest.raises(nb.AskTimeoutError):
        study.ask(timeout=0)
    eventually(study.trials)
    assert [study.ask().number, study.ask().number] == [1, 2]


def test_a_trial_that_expired_unclaimed_is_not_handed_out(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    network.plan("/ask", still_running)
    with pytest.raises(nb.AskTimeoutError):
        study.ask(timeout=0)
    eventually(study.trials)
    study.trial(1).release()
    trial = study.ask()
    assert (trial.number, trial.status, trial.origin) == (2, "pending", "retry")


def test_a_failed_ask_raises_with_the_reason(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    failed = {"id": "1", "status": "failed", "trials": [], "reason": None, "message": "no memory"}
    network.plan("/ask", answer(200, json=failed))
    with pytest.raises(nb.AskFailedError, match="no memory"):
        study.ask()


def test_best_waits_while_the_server_computes_it(connect, name):
    network = Network()
    study = create_study(connect(transport=network), name)
    study.ask().tell(4)
    network.plan("/best", answer(202, json={}))
    assert study.best().metrics == {"score": 4}


def test_a_trial_can_end_without_a_result(study):
    broken, forbidden = study.ask_batch(2)
    broken.fail("disk full")
    forbidden.mark_infeasible()
    assert statuses(study) == ["failed", "infeasible"]
    assert study.trial(1).message == "disk full"


def test_any_output_can_be_a_message(study):
    trial = study.ask().fail("é" * 100_000 + " in \udcff\0.log")
    assert trial.message.endswith(r"é in \udcff\x00.log")


def test_a_heartbeat_moves_the_end_of_the_lease(study):
    trial = study.ask(lease_seconds=600)
    first_end = trial.expires_at
    eventually(lambda: trial.heartbeat().expires_at > first_end)


def test_an_excluded_result_leaves_best_until_it_is_put_back(study):
    trial = study.ask().tell(1e9)
    assert trial.exclude().excluded
    assert study.best() is None
    trial.exclude(False)
    assert study.best().trial == trial.number


def test_a_result_can_be_told_by_number_from_elsewhere(connect, study):
    trial = study.ask()
    connect().study(study.name).tell(trial.number, 0.5)
    assert trial.refresh().metrics == {"score": 0.5}
    assert study.refresh().counts["complete"] == 1


def test_a_late_tell_does_not_land_in_a_new_study_of_the_same_name(client, study):
    old = study.ask()
    study.delete()
    successor = create_study(client, study.name)
    assert successor.ask().number == old.number
    with pytest.raises(nb.NotFoundError):
        old.tell(1)
    assert statuses(successor) == ["pending"]


def test_trials_are_filtered_and_read_over_all_pages(study, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_SIZE", 2)
    study.import_trials({"parameters": {"x": x}, "value": x} for x in range(5))
    study.ask_batch(3, worker="rack 1/ä&")
    assert [trial.number for trial in study.trials()] == list(range(1, 9))
    assert len(study.trials(status="complete")) == 5
    assert [trial.number for trial in study.trials(worker="rack 1/ä&")] == [6, 7, 8]


def test_rows_that_do_not_fit_stop_an_import_unless_skipped(study, caplog):
    rows = [{"parameters": {"x": 1}, "value": 1}, {"parameters": {"x": -5}, "value": 2}]
    with pytest.raises(nb.InvalidRequestError, match=r"1.*\bx\b"):
        study.import_trials(rows)
    [trial] = study.import_trials(rows, skip_invalid=True)
    assert (trial.number, trial.parameters) == (1, {"x": 1})
    assert "Not imported" in caplog.text


def test_the_dataframe_keeps_clashing_names_apart(client, name):
    study = create_study(client, name, [nb.integer("status", 0, 9), nb.boolean("score")])
    empty = study.dataframe()
    study.import_trials([{"parameters": {"status": 3, "score": True}, "value": 0.5}])
    study.ask()

    frame = study.dataframe()
    assert list(frame.columns) == list(empty.columns)
    columns = ["parameters.status", "parameters.score", "metrics.score", "status"]
    assert frame.loc[1, columns].tolist() == [3, True, 0.5, "complete"]
    assert frame["metrics.score"].isna().tolist() == [False, True]


def test_threads_that_share_a_handle_get_different_trials(study):
    together = threading.Barrier(8)

    def ask(_):
        together.wait()
        return study.ask().number

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(ask, range(8))) == list(range(1, 9))
