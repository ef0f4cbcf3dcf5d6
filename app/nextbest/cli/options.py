"""Options that several commands share. Each is also a NEXTBEST_* variable."""

from typing import Annotated, Any, Literal

import typer

DEFAULT_DATABASE = "nextbest.db"


def option(name: str, help: str, **settings: Any) -> Any:
    variable = "NEXTBEST_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, help=help, **settings)


DatabaseOption = Annotated[str, option("database", "A SQLite file, or a PostgreSQL URL.")]
DeviceOption = Annotated[str, option("device", "Where models are fitted: auto, cpu, cuda, cuda:N.")]
LogLevelOption = Annotated[
    Literal["debug", "info", "warning", "error"], option("log-level", "The least that is logged.")
]
