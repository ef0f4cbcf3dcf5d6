"""What the server says beside its answers reaches the caller."""

import json

import httpx
import pytest

from tests.client.support import Network, create_study

DOUBT = "Trial 2 lies far from the others."


def rewritten(change):
    """A fault that passes the real reply through `change`."""

    def fault(request, deliver):
        reply = deliver(request)
        return httpx.Response(reply.status_code, json=change(json.loads(reply.read())))

    return fault


def adding(**fields):
    return rewritten(lambda body: body | fields)


def without(field):
    return rewritten(lambda body: {key: body[key] for key in body if key != field})


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def study(connect, network, name):
    return create_study(connect(transport=network), name, baseline={"x": 0})


def test_an_imports_message_is_kept_and_logged(study, network, caplog):
    network.plan("/trials", without("message"), adding(message=DOUBT))
    rows = [{"parameters": {"x": 1}, "value": 1}]
    assert (study.import_trials(rows).message, caplog.text) == (None, "")
    imported = study.import_trials(rows)
    assert ([trial.number for trial in imported], imported.message) == ([2], DOUBT)
    assert DOUBT in caplog.text


def test_a_study_says_what_is_modelled(study, network):
    network.plan(study.name, without("model"), adding(model="One model of score."))
    assert study.refresh().model is None
    assert study.refresh().model == "One model of score."
