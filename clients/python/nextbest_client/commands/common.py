"""What the commands share: options, the connection, and how errors end a command."""

import inspect
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, NoReturn, ParamSpec

import typer

from .. import _messages
from .._errors import (
    AskFailedError,
    AskTimeoutError,
    NextbestError,
    ServerError,
    UnreachableError,
)
from .._values import DEFAULT_URL
from .output.printing import Output, note

if TYPE_CHECKING:
    from .. import Client

P = ParamSpec("P")


class ExitCode(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    STUDY_OVER = 4
    EVALUATIONS_FAILED = 5
    ASK_AGAIN = 6
    UNSAFE = 7
    INTERRUPTED = 130


def option(name: str, help: str, **settings: Any) -> Any:
    """Every option is also a NEXTBEST_* variable."""
    variable = "NEXTBEST_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, help=help, **settings)


def _usable_output(context: typer.Context, path: Path | None) -> Path | None:
    # Checked before the command does anything, since its output may be the only copy.
    suffix = path.suffix.lower() if path else ""
    if suffix == ".xls" or (suffix == ".xlsx" and context.info_name != "plan"):
        raise typer.BadParameter(
            "workbooks are not written, but for a plan's .xlsx. Excel opens a .csv file."
        )
    if suffix in (".pdf", ".doc", ".docx", ".odt", ".ods", ".xlsm"):
        raise typer.BadParameter(
            f"{suffix} files are not written. A plan's .html is a sign-off that a browser prints, "
            "and any answer can be a .txt, .csv or .json file."
        )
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
        "Write to this file, in UTF-8. A name that ends in .json or .csv sets the format. "
        "For a plan, .html or .xlsx gives the sign-off.",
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
        # The server's messages are part of each command's own answer.
        if record.name != _messages.logger.name:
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


def client_command(
    function: Callable[Concatenate["Client", Output, P], None],
) -> Callable[..., None]:
    """Add the options that every client command has, and pass them on as its first two arguments.

    The client sends nothing until it is used.
    """

    def command(
        *,
        url: UrlOption = None,
        token: TokenOption = None,
        as_json: JsonOption = False,
        output: OutputOption = None,
        **own: Any,
    ) -> None:
        from .. import Client

        with errors_explained(), Client(url, token) as client:
            function(client, Output(as_json, output), **own)  # type: ignore[call-arg]

    # Typer takes a command's name, help and options from these.
    *shared, _ = inspect.signature(command).parameters.values()
    _, _, *own = inspect.signature(function).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__annotations__ = {}
    return command


@contextmanager
def signals_as_ctrl_c() -> Iterator[None]:
    """A scheduler's notice or a closed terminal would otherwise skip all clean-up."""
    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
    in_main_thread = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
    taken = [n for n in known if n and in_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
