"""The `nextbest-client` command. `nextbest` adds its own to the same commands."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

_NAMES_BY_MODULE = {
    "create": ["create"],
    "update": ["update"],
    "imports": ["import"],
    "run": ["run"],
    "ask": ["ask", "wait"],
    "tell": ["tell", "report", "exclude"],
    "browse": ["list", "delete", "show"],
    "answers": ["best", "export"],
    "plan": ["plan"],
}
COMMANDS = {
    name: f"{__package__}.{module}" for module, names in _NAMES_BY_MODULE.items() for name in names
}
"""Each command, with the module whose `app` has it or is it."""


class _OnDemand(Mapping[str, Any]):
    """To import and build every command would take longer than an ask does."""

    def __init__(self, modules: Mapping[str, str]) -> None:
        self._modules = modules

    def __getitem__(self, name: str) -> Any:
        group = typer.main.get_group(import_module(self._modules[name]).app)
        return group if group.name == name else group.commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import distributions

        # The client comes in either package.
        package, *_ = *distributions(name="nextbest"), *distributions(name="nextbest-client")
        typer.echo(package.version)
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def app_with(commands: Mapping[str, str], help: str) -> typer.Typer:
    class Group(TyperGroup):
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            self.commands = _OnDemand(commands)  # type: ignore[assignment]

    return typer.Typer(
        cls=Group,
        help=help,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )


app = app_with(COMMANDS, "Work with the studies of a Nextbest server.")
