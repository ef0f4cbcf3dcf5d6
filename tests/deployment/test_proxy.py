"""The manual's configuration, in a real nginx."""

import json
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager

from tests.support.api import StudyApi, connect, expect, problem, spec, tilts
from tests.support.commands import nextbest
from tests.support.pages import snippets
from tests.support.processes import wait_until
from tests.support.programs import missing
from tests.support.server import Server

(SITE,) = snippets("docs/operations.md", "nginx")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx_before(server, folder):
    """Gives the URL of Nextbest behind it, and what trusts its certificate."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or missing("nginx")
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    certify += " -addext subjectAltName=IP:127.0.0.1 -out nextbest.crt -keyout nextbest.key"
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    port = free_port()
    site = SITE.replace("443", f"127.0.0.1:{port}").replace("http://127.0.0.1:8000", server.url)
    paths = "".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}"
        f"http {{ access_log off; {paths} {site.replace('/etc/nginx', str(folder))} }}"
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_until(lambda: is_listening(port) or nginx.poll() is not None)
            trust = ssl.create_default_context(cafile=folder / "nextbest.crt")
            yield f"https://127.0.0.1:{port}/nextbest", trust
        finally:
            nginx.terminate()


def test_nextbest_works_behind_nginx_under_a_path_once_it_has_a_token(tmp_path):
    def follow(reply):
        target = reply.url.join(reply.headers["location"])
        assert str(target).startswith(f"{url}/v1/")
        return target

    with (
        Server(tmp_path / "studies.db", "--workers", "0") as server,
        nginx_before(server, tmp_path) as (url, trust),
        connect(url, verify=trust) as http,
    ):
        assert problem(http.get("/v1/studies"), 403)["code"] == "proxy_not_allowed"
        token = nextbest("token", "create", "ops", "--role", "admin", "--database", server.database)
        # With an Origin, as the dashboard sends it.
        http.headers = {
            "Authorization": f"Bearer {token.strip()}",
            "Origin": url.removesuffix("/nextbest"),
        }

        created = http.post("/v1/studies", json=spec("s", noisy=True))
        assert expect(http.get(follow(created)))["name"] == "s"
        study = StudyApi(http, "s")
        over_a_megabyte = [{"parameters": tilts(), "value": 1, "message": "m" * 50_000}] * 30
        assert len(study.add(*over_a_megabyte)) == 30
        for waiting in (study.post("/ask", wait=0), study.get("/best", wait=0)):
            assert expect(http.get(follow(waiting), params={"wait": 0}), 202)
        assert expect(http.get(follow(study.get("/trials/", limit=1))))["next"] == "1"


def test_a_location_may_also_be_joined_to_the_servers_own_url(server, name):
    with connect(server.url) as http:
        location = http.post("/v1/studies", json=spec(name)).headers["location"]
    read = subprocess.check_output(["curl", "-sS", "--noproxy", "*", f"{server.url}/{location}"])
    assert json.loads(read)["name"] == name
