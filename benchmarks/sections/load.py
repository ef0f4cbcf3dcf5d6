"""Each database with one worker and with two, saturated by waiting clients."""

from functools import partial

from benchmarks.rows import Line, Options, Row, entry, ours

STUDIES, CLIENTS, SECONDS = 200, 256, 30
SHOWN = ("Tells a second", "Asks of `random`", "Modelled asks", "p95 of tell, ms", "Worker, MB")


def rows(options: Options) -> list[Row]:
    """`--rounds` gives the seconds of saturation."""
    figures = [
        entry(name, ",.0f")
        for name in (*SHOWN, "Idle p95 of tell", "Replica, MB", "Changes of spec", "Connections")
    ]
    return [
        Row(
            f"load-{database.lower()}-{workers}",
            1,
            options.rounds or SECONDS,
            [ours(partial(_measure, database == "PostgreSQL", workers), is_kept=False)],
            figures,
            [Line(f"{database}, {workers}", tuple(range(len(SHOWN))))],
        )
        for database in ("SQLite", "PostgreSQL")
        for workers in (1, 2)
    ]


def _measure(on_postgres: bool, workers: int, _seed: int, seconds: int) -> dict[str, float]:
    # Imported late: they need the packages of the tests.
    from benchmarks.load import phases
    from benchmarks.load.deployment import deployed

    with deployed(on_postgres, workers) as server:
        rates = phases.tells_a_second(server), phases.asks_a_second(server)
        load = phases.saturation(server, STUDIES, CLIENTS, seconds)
    if load.errors:
        raise RuntimeError(f"clients met {len(load.errors)} errors, such as {load.errors[:3]}")
    shown = (
        *rates,
        load.asks_a_second,
        1000 * load.saturated,
        load.footprint.worker_bytes / 1e6,
    )
    return dict(zip(SHOWN, shown, strict=True)) | {
        "Idle p95 of tell": 1000 * load.idle,
        "Replica, MB": load.footprint.replica_bytes / 1e6,
        "Changes of spec": load.rounds["after a change of spec"],
        "Connections": load.footprint.connections or 0,
    }
