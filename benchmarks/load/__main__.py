"""Measures each database with one worker and with two, and writes the table."""

import os
import sys

import typer

from benchmarks.load import phases
from benchmarks.load.deployment import deployed
from benchmarks.report import PAGE, environment, milliseconds, replace_section, table
from tests.support.postgres import find_programs
from tests.support.server import Server

STUDIES, CLIENTS, SECONDS = 200, 256, 30
ERRORS = "Errors, saturated"
WRITTEN = (
    "Tells a second",
    "Asks a second, `random`",
    "Asks a second, default algorithm",
    ERRORS,
    "p95 of tell, saturated",
    "Memory of the replica",
    "Memory of a worker",
)
"""The rows that go into the page."""


def measure(
    server: Server, studies: int, clients: int, seconds: float
) -> tuple[dict[str, str], list[str]]:
    """One column of the table, and the errors that clients met."""
    short = phases.sequential(server)
    column = {
        "Tells a second": f"{phases.tells_a_second(server):,.0f}",
        "Asks a second, `random`": f"{phases.asks_a_second(server):,.0f}",
    }
    load = phases.saturation(server, studies, clients, seconds)
    column["Asks a second, default algorithm"] = f"{load.asks_a_second:,.1f}"
    column[ERRORS] = str(len(load.errors))
    column |= {f"Rounds {kind}": f"{count:,}" for kind, count in sorted(load.rounds.items())}
    for probe, idle in load.idle.items():
        busy = load.saturated[probe]
        column[f"p95 of {probe}, idle"] = milliseconds(idle)
        column[f"p95 of {probe}, saturated"] = f"{milliseconds(busy)} ({busy / idle:.1f}x)"
    column["Memory of the replica"] = f"{load.footprint.replica_bytes >> 20} MiB"
    column["Memory of a worker"] = f"{load.footprint.worker_bytes >> 20} MiB"
    column["Connections"] = str(load.footprint.connections or "")
    column["Ask and tell, new study"] = milliseconds(short.ask_and_tell)
    column["`best`, new study"] = milliseconds(short.best)
    return column, load.errors


def main(studies: int = STUDIES, clients: int = CLIENTS, seconds: float = SECONDS) -> None:
    """Saturate each deployment for so many seconds. Only a run at full size is written down."""
    programs = find_programs() or sys.exit("PostgreSQL is not installed: no pg_ctl was found.")
    load_before = os.getloadavg()[0]
    columns, errors = {}, []
    for database, postgres in (("SQLite", None), ("PostgreSQL", programs)):
        for workers, label in ((1, "1 worker"), (2, "2 workers")):
            print(f"Measuring {database}, {label}", file=sys.stderr)
            with deployed(postgres, workers) as server:
                columns[f"{database}, {label}"], met = measure(server, studies, clients, seconds)
            errors += met
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = {name: [name, *(column.get(name, "") for column in columns.values())] for name in names}
    note = (
        f"Saturated by {clients} clients on {studies} studies. "
        f"{environment('torch', 'sqlalchemy')} The load average before was {load_before:.1f}."
    )
    print(table(["", *columns], rows.values()), note, *errors[:10], sep="\n")
    if (studies, clients, seconds) == (STUDIES, CLIENTS, SECONDS):
        written = table(["", *columns], map(rows.__getitem__, WRITTEN))
        replace_section(PAGE, "load", f"{written}\n\n{note}")
    sys.exit(bool(errors))


if __name__ == "__main__":
    typer.run(main)
