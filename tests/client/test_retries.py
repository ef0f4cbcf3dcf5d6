import random
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

import nextbest_client as nb
from nextbest_client import _retry
from tests.client.support import (
    Network,
    answer,
    create_study,
    eventually,
    lose_reply,
    refuse,
    reserve_dead_port,
    score,
    statuses,
    url_of,
)
from tests.support.server import Server


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def study(connect, network, name):
    return create_study(connect(transport=network), name)


@pytest.fixture
def pauses(monkeypatch):
    """The back-off's pauses, which pass at once on a clock of their own."""
    taken = []
    options = _retry.RetryPolicy.options
    monkeypatch.setattr(_retry, "time", SimpleNamespace(monotonic=lambda: sum(taken)))
    monkeypatch.setattr(
        _retry.RetryPolicy, "options", lambda *given: {**options(*given), "sleep": taken.append}
    )
    return taken


def test_lost_replies_give_one_trial_and_one_result(study, network):
    network.plan("/ask", lose_reply, lose_reply)
    network.plan("/tell", lose_reply)
    study.ask().tell(1.5)
    assert (len(network.sent_to("/ask")), len(network.sent_to("/tell"))) == (3, 2)
    assert statuses(study) == ["complete"]


def test_a_lost_reply_does_not_double_an_import_but_a_second_call_does(study, network):
    rows = [{"parameters": {"x": 1}, "value": 1}]
    network.plan("/trials", lose_reply)
    study.import_trials(iter(rows))
    assert len(study.trials()) == 1
    study.import_trials(rows)
    assert len(study.trials()) == 2


def test_create_release_and_delete_survive_a_lost_reply(connect, network, name):
    client = connect(transport=network)
    network.plan("/studies", lose_reply)
    network.plan("/release", lose_reply)
    network.plan(name, lose_reply)
    study = create_study(client, name)
    assert study.ask().release().status == "expired"
    study.delete()
    with pytest.raises(nb.NotFoundError):
        study.refresh()


def time_out(request, deliver):
    raise httpx.ReadTimeout("timed out")


def test_passing_trouble_is_retried_without_touching_the_global_generator(study, network, pauses):
    state = random.getstate()
    network.plan("/ask", refuse, time_out, *map(answer, [429, 502, 503, 504]))
    assert study.ask().number == 1
    assert len(pauses) == 6
    assert pauses[-1] > pauses[0]
    assert random.getstate() == state


def test_retry_after_is_obeyed(study, network, pauses):
    network.plan("/ask", answer(429, headers={"Retry-After": "7"}))
    study.ask()
    assert pauses[0] >= 7


def test_an_internal_error_is_not_retried(study, network):
    network.plan("/ask", answer(500, json={"code": "internal", "detail": "a bug"}))
    with pytest.raises(nb.ServerError, match="a bug"):
        study.ask()


@pytest.mark.parametrize(
    ("fault", "kind"), [(refuse, nb.UnreachableError), (answer(503), nb.ServerError)]
)
def test_an_outage_is_endured_for_two_minutes(study, network, pauses, fault, kind):
    network.plan("/ask", *[fault] * 1_000)
    with pytest.raises(kind):
        study.ask()
    assert 110 < sum(pauses) <= 120


def test_the_timeout_of_an_ask_also_ends_its_retries(study, network, pauses):
    network.plan("/ask", *[refuse] * 1_000)
    with pytest.raises(nb.UnreachableError):
        study.ask(timeout=5)
    assert sum(pauses) <= 5


def test_a_server_that_was_never_there_is_soon_reported(pauses):
    with (
        reserve_dead_port() as nobody,
        nb.Client(url_of(nobody)) as client,
        pytest.raises(nb.UnreachableError, match="nextbest serve"),
    ):
        client.studies()
    assert sum(pauses) <= 2


def test_a_gateway_with_nothing_behind_it_is_soon_reported(connect, network, pauses):
    network.plan("/studies", *[answer(502)] * 1_000)
    with pytest.raises(nb.ServerError):
        connect(transport=network).studies()
    assert sum(pauses) <= 2


def test_optimize_rides_out_a_killed_server(tmp_path, network):
    evaluated = []
    killed = threading.Event()

    def evaluate(parameters):
        evaluated.append(parameters["x"])
        if len(evaluated) > 4:
            killed.wait()
        return score(parameters)

    with (
        Server(tmp_path / "studies.db", "--workers", "1") as server,
        nb.Client(server.url, transport=network) as client,
        ThreadPoolExecutor() as pool,
    ):
        study = create_study(client, "restart")
        run = pool.submit(study.optimize, evaluate, trials=12, parallel=4)
        eventually(lambda: len(evaluated) > 4)
        server.kill()
        tells = len(network.sent_to("/tell"))
        killed.set()
        eventually(lambda: len(network.sent_to("/tell")) > tells + 4)
        server.start()
        run.result()
        stored = {trial.parameters["x"]: trial.metrics["score"] for trial in study.trials()}

    assert len(evaluated) == 12
    assert stored == {x: x / 8 for x in evaluated}
