"""What lies between the client and the server."""

import asyncio
import base64
import gc
import json
import logging
import os
import ssl
import sys
import traceback

import httpx
import pytest

import nextbest_client as nb
from nextbest import limits
from nextbest_client._route import Route
from tests.client.proxies import company_certificate, gateway, socks_proxy
from tests.client.support import Network, answer, create_study, reserve_dead_port, url_of

# Only the tests' own proxies ever see this name.
ELSEWHERE = "http://nextbest.invalid"
PASSWORD = "hunter2-0123"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for variable in list(os.environ):
        if variable.lower().endswith("_proxy") or variable.startswith("SSL_CERT_"):
            monkeypatch.delenv(variable)


@pytest.fixture(params=["blocking", "asyncio"])
def reaches(request, study):
    """Says whether a new client of this URL finds the study."""

    def blocking(url, **options):
        with nb.Client(url, **options) as client:
            return client.study(study.name).id == study.id

    async def awaiting(url, **options):
        async with nb.AsyncClient(url, **options) as client:
            return (await client.study(study.name)).id == study.id

    if request.param == "blocking":
        return blocking
    return lambda url, **options: asyncio.run(awaiting(url, **options))


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    return company_certificate(tmp_path_factory.mktemp("certificates"))


def all_that_shows(caught):
    return "".join(traceback.format_exception(caught.value))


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
        client.study(name).import_trials([{"metadata": "x" * limits.BODY_BYTES}])
    assert (caught.value.status, caught.value.code) == (413, "body_too_large")
    assert "proxy" not in str(caught.value)


def test_a_redirect_is_named_by_where_it_leads(connect, server):
    network = Network()
    network.plan("/studies", answer(302, headers={"Location": "../sign-in?ticket=secret"}))
    with pytest.raises(nb.ResponseError, match=f"redirects to {server.url}/sign-in, which"):
        connect(transport=network).studies()
    assert len(network.requests) == 1


def test_a_gateways_passing_errors_are_retried_and_then_named(server, reaches):
    with gateway(server) as proxy:
        for statuses in ([408, 520, 521], [522, 523, 524]):
            proxy.refusals += statuses
            assert reaches(proxy.url)
        for status, cause in [(524, "gave up waiting"), (407, "password"), (401, "of its own")]:
            proxy.refusals.append(status)
            with pytest.raises(nb.ResponseError, match=cause):
                reaches(proxy.url, retry_seconds=0)


def test_a_proxy_is_used_whatever_else_the_environment_holds(server, reaches, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost, fd00::/8,10.0.0.0/8,[::1],*.corp,<local>")
    monkeypatch.setenv("ALL_PROXY", "socks4://unused.invalid")
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    with gateway(server) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("http://", f"me:{PASSWORD}@"))
        assert reaches(ELSEWHERE)
    [(path, headers)] = proxy.requests
    assert path.startswith(ELSEWHERE)
    assert base64.b64decode(headers["Proxy-Authorization"].split()[1]) == f"me:{PASSWORD}".encode()


@pytest.mark.parametrize(
    ("exemptions", "exempt", "proxied"),
    [
        ("2001:db8::/32", "[2001:db8::7]:8000", "[2001:db9::7]"),
        ("[2001:db8::7]", "[2001:db8:0::7]", "[2001:db8::8]"),
        ("[2001:db8::7]:81", "[2001:db8::7]:81", "[2001:db8::7]"),
        ("a.invalid, 192.0.2.0/25", "192.0.2.7", "192.0.2.200"),
        ("Corp.invalid", "nb.corp.invalid", "notcorp.invalid"),
        ("*.corp.invalid:80", "nb.corp.invalid", "nb.corp.invalid:81"),
        ("http://nb.invalid", "nb.invalid", "a.invalid"),
    ],
)
def test_no_proxy_takes_addresses_ranges_and_domains(monkeypatch, exemptions, exempt, proxied):
    def is_proxied(host):
        return Route.from_environment(httpx.URL(f"http://{host}")).proxy is not None

    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", exemptions)
    assert (is_proxied(exempt), is_proxied(proxied)) == (False, True)
    monkeypatch.setenv("NO_PROXY", "*")
    assert not is_proxied(proxied)


# httpcore leaves the socket of a failed SOCKS handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed:ResourceWarning")
def test_a_socks_proxy_is_used_and_may_hang_up(server, reaches, monkeypatch):
    pytest.importorskip("socksio")
    with gateway(server) as front, socks_proxy(front.server_port, hang_ups=2) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        with pytest.raises(nb.UnreachableError, match=f"{proxy.url} of ALL_PROXY"):
            reaches(ELSEWHERE, retry_seconds=0)
        assert reaches(ELSEWHERE)
    gc.collect()


@pytest.mark.parametrize(
    ("scheme", "kind", "cause"),
    [
        ("socks5", ValueError, "ALL_PROXY .* `pip install socksio`"),
        ("socks4", ValueError, "ALL_PROXY must look like"),
        ("http", nb.UnreachableError, "through the proxy .* of ALL_PROXY .* NO_PROXY"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_named(server, reaches, monkeypatch, scheme, kind, cause):
    monkeypatch.setitem(sys.modules, "socksio", None)
    with reserve_dead_port() as dead:
        monkeypatch.setenv(
            "ALL_PROXY", url_of(dead).replace("http://", f"{scheme}://me:{PASSWORD}@")
        )
        with pytest.raises(kind, match=cause) as caught:
            reaches(ELSEWHERE, retry_seconds=0)
        assert reaches(server.url)
    assert PASSWORD not in all_that_shows(caught)
    assert "nextbest serve" not in str(caught.value)


def test_a_companys_authority_is_trusted_once_it_is_named(server, reaches, company, monkeypatch):
    authority, tls = company
    with gateway(server, tls=tls) as proxy:
        with pytest.raises(nb.UnreachableError, match=r"not trusted .* SSL_CERT_FILE"):
            reaches(proxy.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.with_name("missing.pem")))
        with pytest.raises(ValueError, match="SSL_CERT_FILE must name"):
            reaches(proxy.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        assert reaches(proxy.url)
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert reaches(ELSEWHERE)


def test_a_companys_authority_in_the_systems_store_is_trusted(
    server, reaches, company, monkeypatch
):
    authority, tls = company
    monkeypatch.setattr(
        ssl.SSLContext, "set_default_verify_paths", lambda own: own.load_verify_locations(authority)
    )
    with gateway(server, tls=tls) as proxy:
        assert reaches(proxy.url)


def test_https_to_a_plain_server_is_called_that(server, reaches):
    with pytest.raises(nb.UnreachableError, match="TLS handshake failed"):
        reaches(server.url.replace("http", "https"), retry_seconds=0)


def test_a_password_is_sent_but_never_logged_nor_put_in_a_tokens_place(server, reaches, caplog):
    caplog.set_level(logging.DEBUG)
    with gateway(server) as proxy:
        url = proxy.url.replace("//", f"//me:{PASSWORD}%2F@")
        assert reaches(url)
        with pytest.raises(ValueError, match="cannot hold both") as caught:
            reaches(url, token="nb_token")
    [(_, headers)] = proxy.requests
    assert base64.b64decode(headers["Authorization"].split()[1]) == f"me:{PASSWORD}/".encode()
    assert proxy.url in caplog.text
    assert PASSWORD not in caplog.text + all_that_shows(caught)
