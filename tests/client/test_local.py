import logging
import os
import signal
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

import nextbest_client as nb
from tests.client.support import asynchronous, create_study, eventually
from tests.support.commands import nextbest
from tests.support.server import Server

SCRIPT = """
    import signal, sys
    from nextbest_client import Client, boolean

    signal.signal(signal.SIGINT, signal.default_int_handler)
    client = Client.local("studies.db", workers=1)
    study = client.create_study("s", [boolean("on")], {"score": "maximize"}, algorithm="random")
    try:
        print("ready")
        sys.stdin.read()
    except KeyboardInterrupt:
        print(study.ask().tell(1).status)
        sys.stdin.read()
"""


def is_server_of(process, database):
    return "serve" in process.cmdline() and process.environ().get("NEXTBEST_DATABASE") == str(
        database
    )


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def servers_of(database):
    children = filter(is_running, psutil.Process().children())
    return [child for child in children if is_server_of(child, database)]


def key_files(client):
    return list(Path(tempfile.gettempdir()).glob(f"nextbest-key-{httpx.URL(client.url).port}-*"))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    database = tmp_path_factory.mktemp("local") / "studies.db"
    with nb.Client.local(database, workers=1) as client:
        create_study(client, "mine").ask().tell(1)
        [client.process] = servers_of(database)
        client.key = client.private_url.rpartition("/")[2]
        yield client


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_what_a_worker_prints_goes_to_the_log_and_not_to_a_pipe_that_nobody_reads(local):
    workers = [each for each in local.process.children() if "spawn_main" in str(each.cmdline())]
    assert workers
    for worker in workers:
        assert Path(f"/proc/{worker.pid}/fd/1").samefile(f"/proc/{local.process.pid}/fd/2")


def test_the_address_alone_lets_nobody_in(local):
    with httpx.Client(base_url=local.url, trust_env=False) as http:
        replies = [
            *map(http.get, ["/v1/studies", "/dashboard/studies", "/metrics", "/nbk_0/v1/studies"]),
            http.delete("/v1/studies/mine"),
            http.get("/v1/studies", headers={"Nextbest-Key": "clé".encode()}),
        ]
    assert {(each.status_code, each.json()["code"]) for each in replies} == {(401, "key_required")}
    assert local.study("mine").counts["complete"] == 1
    [file] = key_files(local)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_another_users_client_is_refused_with_the_reason(local, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with nb.Client(local.url) as other, pytest.raises(nb.AccessError, match=r"Client\.local"):
        other.studies()


@asynchronous
async def test_the_users_other_clients_and_commands_need_only_the_url(local):
    with nb.Client(local.url.replace("127.0.0.1", "localhost")) as second:
        assert second.study("mine").best().metrics == {"score": 1}
    async with nb.AsyncClient(local.url) as third:
        assert [study.name for study in await third.studies()] == ["mine"]
    command = [sys.executable, "-m", "nextbest_client", "list", "--url", local.url]
    assert "mine" in subprocess.check_output(command, text=True)


def test_the_private_url_serves_any_program_and_the_key_shows_nowhere_else(
    local, caplog, monkeypatch, tmp_path
):
    with httpx.Client(trust_env=False, follow_redirects=True) as http:
        assert http.get(local.private_url).url == f"{local.private_url}/"
        assert http.get(f"{local.private_url}/v1/studies/mine").json()["name"] == "mine"
    caplog.clear()
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with nb.Client(local.private_url) as second, pytest.raises(nb.NotFoundError) as caught:
        second.study("missing")
    server_log = Path(f"/proc/{local.process.pid}/fd/2").read_text()
    assert "/v1/studies/mine" in server_log
    shown = [caplog.text, server_log, str(caught.value), repr(local), repr(second), local.url]
    assert local.key not in "".join([*shown, *local.process.cmdline()])


def test_no_worker_starts_with_the_pipe_that_the_server_waits_on(local):
    """On Windows, Python does not start while another process reads its standard input."""
    family = [local.process, *local.process.children(recursive=True)]
    assert len(family) > 1
    assert {Path(f"/proc/{each.pid}/fd/0").readlink() for each in family} == {Path(os.devnull)}


def test_the_key_goes_with_its_server_and_leaves_tokens_and_the_database_alone(tmp_path):
    database = tmp_path / "studies.db"
    with nb.Client.local(database, workers=1) as first, nb.Client(first.url) as second:
        create_study(second, "kept")
        first.close()
        assert key_files(first) == []
        with Server(database, "--workers", "0") as server:
            assert httpx.get(f"{server.url}/v1/studies/kept", trust_env=False).status_code == 200

        token = nextbest("token", "create", "me", "--role", "admin", "--database", database).strip()
        with nb.Client.local(database, 1, token=token, port=httpx.URL(first.url).port) as again:
            assert again.study("kept").name == "kept"
            with pytest.raises(nb.AccessError) as caught:
                second.studies()
            assert caught.value.code == "token_required"


def test_closing_stops_the_server_quietly(tmp_path, capfd):
    database = tmp_path / "my studies.db"
    with nb.Client.local(database, workers=1, device="cpu") as client:
        assert client.studies() == []
        [server] = servers_of(database)
        family = [server, *server.children(recursive=True)]
    assert not is_running(server)
    eventually(lambda: not any(map(is_running, family)))
    assert database.exists()
    assert capfd.readouterr() == ("", "")


def test_the_server_outlasts_ctrl_c_but_not_a_killed_script(start_script):
    script = start_script(SCRIPT)
    assert script.stdout.readline() == "ready\n", script.stderr.read()
    os.killpg(script.pid, signal.SIGINT)
    assert script.stdout.readline() == "complete\n"

    family = psutil.Process(script.pid).children(recursive=True)
    assert family
    script.kill()
    eventually(lambda: not any(map(is_running, family)))


def test_a_dead_server_is_reported_and_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # A killed server leaves its key file.
    with nb.Client.local(tmp_path / "studies.db", workers=1) as client:
        client.studies()
        [server] = servers_of(tmp_path / "studies.db")
        server.kill()
        with pytest.raises(nb.LocalServerError, match="has stopped"):
            client.studies()


def test_a_failed_start_shows_the_servers_reason(tmp_path):
    database = tmp_path / "notes.txt"
    database.write_text("These are notes. " * 100)
    with pytest.raises(nb.LocalServerError, match=r"(?s)did not start.*not a database"):
        nb.Client.local(database)


def test_a_missing_server_package_is_explained(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nextbest", None)
    with pytest.raises(nb.LocalServerError, match="only the client is installed"):
        nb.Client.local(tmp_path / "studies.db")


def test_files_in_the_working_folder_are_not_imported_by_the_server(tmp_path, monkeypatch):
    for module in ("queue", "signal", "pydoc"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('imported')")
    monkeypatch.chdir(tmp_path)
    with nb.Client.local("studies.db") as client:
        assert client.studies() == []
