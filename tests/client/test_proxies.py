"""What lies between the client and the server."""

import json

import httpx
import pytest

import nextbest_client as nb
from tests.client.proxies import gateway
from tests.client.support import Network, answer, create_study


@pytest.mark.parametrize("location", ["asks/{id}", "/v1/studies/{name}/asks/{id}"])
def test_a_slow_ask_is_collected_under_a_proxys_prefix(server, name, location):
    def still_running(request, deliver):
        ask = json.loads(deliver(request).read())
        headers = {"Location": location.format(name=name, id=ask["id"])}
        return httpx.Response(202, json=ask | {"status": "running", "trials": []}, headers=headers)

    network = Network()
    network.plan("/ask", still_running)
    with gateway(server, "/tools/nb") as proxy, nb.Client(proxy.url, transport=network) as client:
        study = create_study(client, name)
        study.ask().tell(2)
        assert study.best().metrics == {"score": 2}
    assert any(path.startswith(f"/tools/nb/v1/studies/{name}/asks/") for path, _ in proxy.requests)


def test_a_proxys_limit_on_bodies_is_told_apart_from_the_servers(server, name):
    with gateway(server, max_body=2_000) as proxy, nb.Client(proxy.url) as client:
        study = create_study(client, name)
        with pytest.raises(nb.InvalidRequestError, match=r"proxy refused .* 3,\d+ bytes") as caught:
            study.import_trials({"parameters": {"x": x}, "value": 1} for x in range(100))
        assert (caught.value.status, caught.value.code) == (413, None)
        assert "client_max_body_size" in str(caught.value)

    with nb.Client(server.url) as client, pytest.raises(nb.InvalidRequestError) as caught:
        client.study(name).import_trials([{"metadata": "x" * 2**25}])
    assert (caught.value.status, caught.value.code) == (413, "body_too_large")
    assert "proxy" not in str(caught.value)


def test_a_redirect_is_named_by_where_it_leads(connect, server):
    network = Network()
    network.plan("/studies", answer(302, headers={"Location": "../sign-in?ticket=secret"}))
    with pytest.raises(nb.ResponseError, match=f"redirects to {server.url}/sign-in, which"):
        connect(transport=network).studies()
    assert len(network.requests) == 1
