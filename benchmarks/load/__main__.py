"""Measures each database with one worker and with two, and writes the table."""

import os
import sys

from benchmarks.load import phases
from benchmarks.load.deployment import deployed
from benchmarks.report import DOCS, environment, milliseconds, replace_section, table
from tests.support.postgres import find_programs
from tests.support.server import Server

PAGE = DOCS / "sizing.md"
# With the rounds that are timed, the study ends at its limit of 100,000 trials.
LONG_HISTORY = 100_000 - phases.ROUNDS


def measure(server: Server, workers: int) -> tuple[dict[str, str], list[str]]:
    """One column of the table, and the errors that clients met."""
    short = phases.sequential(server, 0)
    column = {
        "Tells a second": f"{phases.tells_a_second(server):,.0f}",
        "Asks a second, `random`": f"{phases.asks_a_second(server):,.0f}",
    }
    load = phases.saturation(server)
    column["Asks a second, default algorithm"] = f"{load.asks_a_second:,.1f}"
    column[f"Errors with {phases.WAITING_CLIENTS} clients waiting"] = str(len(load.errors))
    for probe, idle in load.idle.items():
        busy = load.saturated[probe]
        column[f"p95 of {probe}, idle"] = milliseconds(idle)
        column[f"p95 of {probe}, saturated"] = f"{milliseconds(busy)} ({busy / idle:.1f}x)"
    column["Memory of the replica"] = f"{load.footprint.replica_bytes >> 20} MiB"
    column["Memory of a worker"] = f"{load.footprint.worker_bytes >> 20} MiB"
    column["Connections"] = str(load.footprint.connections or "")
    column["Ask and tell, new study"] = milliseconds(short.ask_and_tell)
    column["`best`, new study"] = milliseconds(short.best)
    if workers == 1:
        long = phases.sequential(server, LONG_HISTORY)
        column["Ask and tell, 100,000 trials"] = milliseconds(long.ask_and_tell)
        column["`best`, 100,000 trials"] = milliseconds(long.best)
    return column, load.errors


def main() -> None:
    programs = find_programs() or sys.exit("PostgreSQL is not installed: no pg_ctl was found.")
    load_before = os.getloadavg()[0]
    columns, errors = {}, []
    for database, postgres in (("SQLite", None), ("PostgreSQL", programs)):
        for workers, label in ((1, "1 worker"), (2, "2 workers")):
            print(f"Measuring {database}, {label}", file=sys.stderr)
            with deployed(postgres, workers) as server:
                columns[f"{database}, {label}"], met = measure(server, workers)
            errors += met
    names = next(iter(columns.values()))
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    section = (
        f"{table(['', *columns], rows)}\n\n{environment('torch', 'sqlalchemy')} "
        f"The load average before the run was {load_before:.1f}."
    )
    replace_section(PAGE, "load", section)
    print(section, *errors[:10], sep="\n")
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
