import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

import nextbest_client as nb
from tests.client.support import eventually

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


def test_a_dead_server_is_reported_and_not_waited_for(tmp_path):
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
