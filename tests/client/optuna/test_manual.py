from nextbest_client import Client
from tests.support.pages import snippets

FIRST, MOVING = snippets("docs/optuna.md", "python")


def test_the_first_script_starts_its_own_server_and_leaves_nothing_behind(
    start_script, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = start_script(f"{FIRST}\nimport sys\nassert 'torch' not in sys.modules")
    output, errors = script.communicate(timeout=200)
    assert (script.returncode, output) == (0, "2.0\n"), errors
    assert not list(tmp_path.glob("nextbest*"))


def test_the_script_that_moves_a_study_runs(server, client, name, monkeypatch, capsys):
    monkeypatch.setattr(Client, "local", lambda path: Client(server.url))
    exec(MOVING.replace('"moved"', repr(name)), {})
    assert "'momentum': {'optimizer': ['sgd']}" in capsys.readouterr().out
    assert len(client.study(name).trials()) == 15
