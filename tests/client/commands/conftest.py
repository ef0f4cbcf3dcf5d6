import pytest
from typer.testing import CliRunner

from nextbest_client.commands.main import app


@pytest.fixture
def command(server, monkeypatch, tmp_path):
    """Runs a client command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, charset="utf-8", **options):
        words = list(map(str, arguments))
        result = CliRunner(charset).invoke(app, words, catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return invoke
