"""What the commands share: options, the database, and how errors are shown."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer.core import TyperCommand

from nextbest.errors import RefusalError, SetupError
from nextbest.logs import configure_logging
from nextbest.startup import lasting_imports
from nextbest_client.commands.common import fail, option

if TYPE_CHECKING:
    from nextbest.store.database import Database

DEFAULT_DATABASE = "nextbest.db"


DatabaseOption = Annotated[str, option("database", "A SQLite file, or a PostgreSQL URL.")]
DeviceOption = Annotated[str, option("device", "Where models are fitted: auto, cpu, cuda, cuda:N.")]
PortOption = Annotated[int, option("port", "0 takes a free one.", min=0, max=65535)]
LogLevelOption = Annotated[
    Literal["debug", "info", "warning", "error"], option("log-level", "The least that is logged.")
]


class ListeningCommand(TyperCommand):
    """One that takes a `PortOption`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Kubernetes and Docker's links set it so, to announce a service named `nextbest`.
        if re.match(r"(tcp|udp|sctp)://", os.environ.get("NEXTBEST_PORT", "")):
            del os.environ["NEXTBEST_PORT"]
        return super().parse_args(ctx, args)


@contextmanager
def errors_explained(log_level: str = "error") -> Iterator[None]:
    configure_logging(log_level)
    try:
        yield
    except (SetupError, RefusalError) as error:
        fail(str(error))


@contextmanager
def migrated(location: str, *, must_exist: bool = False) -> Iterator["Database"]:
    with lasting_imports():
        from nextbest.store.location import open_database
        from nextbest.store.migrations import migrate

    with errors_explained(), closing(open_database(location, must_exist=must_exist)) as database:
        migrate(database)
        yield database
