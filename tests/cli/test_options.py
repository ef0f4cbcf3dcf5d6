import pytest
import typer
from typer.main import get_command

from nextbest.cli.main import app


def options_of(command):
    yield from (each for each in command.params if each.opts[0].startswith("--"))
    for subcommand in getattr(command, "commands", {}).values():
        yield from options_of(subcommand)


def test_every_option_is_also_a_variable():
    options = [each for each in options_of(get_command(app)) if not each.hidden]
    assert {"--url", "--port", "--role", "--months"} <= {each.opts[0] for each in options}
    # A forgotten variable must not overwrite results, and NEXTBEST_TIMEOUT is not that of `wait`.
    without = [each.opts[0] for each in options if each.envvar is None]
    assert sorted(without) == ["--replace", "--timeout", "--version"]
    for each in filter(lambda each: each.envvar, options):
        word = each.opts[0].removeprefix("--").upper().replace("-", "_")
        assert each.envvar in (f"NEXTBEST_{word}", f"NEXTBEST_SIMULATOR_{word}")


@pytest.mark.parametrize(("command", "default"), [("serve", 8000), ("demo", 0)])
def test_the_port_of_a_kubernetes_service_is_no_setting(command, default, monkeypatch):
    def port(variable, *arguments):
        monkeypatch.setenv("NEXTBEST_PORT", variable)
        return get_command(app).commands[command].make_context(command, [*arguments]).params["port"]

    assert port("tcp://10.96.0.17:8080") == port("udp://[fd00::17]:53") == default
    assert port("tcp://10.96.0.17:8080", "--port", "81") == port("81") == 81
    with pytest.raises(typer.BadParameter):
        port("eighty")
