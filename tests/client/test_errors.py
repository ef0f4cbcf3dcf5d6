import math
import pickle
import traceback

import pytest

import nextbest_client as nb
from tests.client.support import (
    Network,
    answer,
    create_study,
    refuse,
    reserve_dead_port,
    statuses,
    url_of,
)

TOKEN = "nb-secret-0123"


def test_a_refusal_carries_the_servers_explanation(client, name):
    with pytest.raises(nb.InvalidRequestError, match="bugdet") as caught:
        create_study(client, name, bugdet=5)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.code) == (422, "invalid_request")
    assert [entry["field"] for entry in error.errors] == ["bugdet"]
    assert error.detail in str(error)


def test_a_missing_study_and_another_spec_have_their_own_exceptions(client, study):
    with pytest.raises(nb.NotFoundError):
        client.study("no such study?")
    with pytest.raises(nb.ConflictError, match="seed"):
        create_study(client, study.name, seed=1)


@pytest.mark.parametrize("wrong", ["", ".", "..", "north/trials"])
def test_a_name_cannot_lead_to_another_route(client, wrong):
    with pytest.raises(ValueError, match="cannot name"):
        client.study(wrong)


def test_nan_is_refused_and_the_trial_stays_open(study):
    with pytest.raises(nb.InvalidRequestError):
        study.ask().tell(math.nan)
    assert statuses(study) == ["pending"]


def test_a_result_that_could_not_be_told_is_in_the_exception(connect, name):
    network = Network()
    study = create_study(connect(transport=network, retry_seconds=0), name)
    network.plan("/tell", refuse)
    with pytest.raises(nb.UnreachableError, match=r"0\.8125") as caught:
        study.ask().tell(0.8125)
    [untold] = caught.value.untold
    assert study.tell(untold.trial, untold.result).metrics == {"score": 0.8125}


def test_a_closed_client_keeps_the_result_too(client, study):
    trial = study.ask()
    client.close()
    with pytest.raises(nb.NextbestError, match="closed") as caught:
        trial.tell(3)
    assert caught.value.untold == [nb.UntoldResult(trial.id, 3)]


@pytest.mark.parametrize("status", [200, 301, 404, 500])
def test_a_reply_from_another_program_is_called_that(connect, status):
    network = Network()
    network.plan("/studies", answer(status, html="<h1>Welcome</h1>"))
    with pytest.raises(nb.ResponseError, match="not one of Nextbest's") as caught:
        connect(transport=network).studies()
    assert caught.value.status == status


def test_url_and_token_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url + "/")
    monkeypatch.setenv("NEXTBEST_TOKEN", TOKEN + "\n")
    network = Network()
    with nb.Client(transport=network) as client:
        client.studies()
    assert client.url == server.url
    assert network.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


def test_no_secret_is_shown(connect, server):
    network = Network()
    network.plan("/studies", answer(403, text=f"Denied: Bearer {TOKEN}"))
    client = connect(token=TOKEN, transport=network)
    with_password = nb.Client(server.url.replace("//", f"//me:{TOKEN}@"))
    with_password.close()
    shown = [repr(client), repr(vars(client)), repr(with_password), with_password.url]

    for kind, mistake in [
        (nb.AccessError, client.studies),
        (ValueError, lambda: connect(token=TOKEN + "\nmore")),
        (ValueError, lambda: nb.Client(TOKEN, server.url)),
    ]:
        with pytest.raises(kind) as caught:
            mistake()
        shown += [repr(caught.value), *traceback.format_exception(caught.value)]
    assert TOKEN not in "".join(shown)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_loopback_server_is_not_reached_through_a_proxy(server, study, monkeypatch, host):
    with reserve_dead_port() as proxy:
        monkeypatch.setenv("http_proxy", url_of(proxy))
        monkeypatch.setenv("no_proxy", "")
        with nb.Client(server.url.replace("127.0.0.1", host)) as client:
            assert client.study(study.name).id == study.id
