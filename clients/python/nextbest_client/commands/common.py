"""What the commands share: options, the connection, and how errors end a command."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from .._client import Client
from .._errors import (
    AskFailedError,
    AskTimeoutError,
    NextbestError,
    ServerError,
    UnreachableError,
)
from .._settings import DEFAULT_URL
from .printing import Output, Table, note

__all__ = [
    "ExitCode",
    "JsonOption",
    "Output",
    "OutputOption",
    "StudyArgument",
    "Table",
    "TaskOption",
    "TokenOption",
    "UrlOption",
    "WorkerOption",
    "connected",
    "errors_explained",
    "fail",
    "note",
    "option",
]


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    STUDY_OVER = 4
    EVALUATIONS_FAILED = 5
    ASK_AGAIN = 6
    INTERRUPTED = 130


def option(name: str, help: str, **settings: Any) -> Any:
    """Every option is also a NEXTBEST_* variable."""
    variable = "NEXTBEST_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, help=help, **settings)


def _usable_output(path: Path | None) -> Path | None:
    # Checked before the command does anything, since its output may be the only copy.
    if path and path.suffix.lower() in (".xls", ".xlsx"):
        raise typer.BadParameter("workbooks are not written. Excel opens a .csv file.")
    if path is None or path.exists() or (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        return path
    raise typer.BadParameter("its folder does not exist, or cannot be written to.")


StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="The study's name.")]
UrlOption = Annotated[str | None, option("url", "The server.", show_default=DEFAULT_URL)]
TokenOption = Annotated[str | None, option("token", "An access token, if the server needs one.")]
JsonOption = Annotated[bool, option("json", "Give JSON, for scripts.")]
TaskOption = Annotated[str | None, option("task", "Only this task, in a study with tasks.")]
WorkerOption = Annotated[str | None, option("worker", "A label to put on the trials.")]
OutputOption = Annotated[
    Path | None,
    option(
        "output",
        "Write to this file, in UTF-8. A name that ends in .json or .csv sets the format.",
        dir_okay=False,
        readable=False,
        writable=True,
        callback=_usable_output,
    ),
]


def fail(message: str, code: ExitCode = ExitCode.REFUSED) -> NoReturn:
    note(f"Error: {message}")
    raise typer.Exit(code)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def errors_explained() -> Iterator[None]:
    """Show the client's warnings, and turn what a user can cause into a message and exit code."""
    logger, handler = logging.getLogger("nextbest_client"), _Notes()
    logger.addHandler(handler)
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, and Typer leaves quietly.
    except (UnreachableError, ServerError, AskFailedError, AskTimeoutError) as error:
        fail(str(error), ExitCode.UNAVAILABLE)
    except (NextbestError, ValueError) as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except KeyboardInterrupt:
        raise typer.Exit(ExitCode.INTERRUPTED) from None
    finally:
        logger.removeHandler(handler)


@contextmanager
def connected(url: str | None, token: str | None) -> Iterator[Client]:
    """A client, inside `errors_explained`. It sends nothing until it is used."""
    with errors_explained(), Client(url, token) as client:
        yield client
