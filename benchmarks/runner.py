"""Plays the runs that the archive lacks, keeps each as it ends, and reports row by row."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import get_context
from typing import Any

from benchmarks import archive, report
from benchmarks.archive import Entry
from benchmarks.methods.threads import use_one_thread
from benchmarks.rows import Method, Options, Row, Run, Runs
from benchmarks.sections import SECTIONS

Job = tuple[str, str, int]
"""The keys of a row and a method, and a seed."""


def run_section(section: str, options: Options) -> None:
    every = SECTIONS[section](options)
    rows = [_narrowed(row, options) for row in every if options.includes(row)]
    if lacking := {row.file.name for row in rows if row.methods and row.file and _lacks_data(row)}:
        print(f"Left out, as no folder given with --data holds them: {', '.join(sorted(lacking))}")
    rows = [row for row in rows if row.methods and not _lacks_data(row)]
    finished: dict[str, Runs] = {}
    try:
        for row in _completed(section, rows, options):
            finished[row.key] = runs = runs_of(row, options)
            if row.afterwards and runs:
                row.afterwards(runs, options.is_full_size)
            if options.is_full_size:
                _publish(row, every, finished, options)
    finally:
        print(report.details([(row, finished[row.key]) for row in rows if row.key in finished]))


def entry_of(row: Row, method: Method, seed: int) -> Entry:
    version = f"{method.version or archive.product_version()} for {_evaluations(row, method)}"
    if row.fingerprint:
        version += f" on {row.fingerprint(seed)}"
    folder = (method.version and row.folder) or row.key
    return Entry(f"{folder}/{method.key}", seed, version, lasts=method.version is not None)


def runs_of(row: Row, options: Options) -> Runs:
    """Those that are kept, and those of methods whose runs never are."""
    values: dict[Method, dict[int, Any]] = defaultdict(dict)
    everyone = defaultdict(list)
    for method in row.methods:
        for seed in options.seeds_of(row, method):
            kept = entry_of(row, method, seed).read() if method.is_kept else None
            if (value := kept if method.is_kept else _play(row, method, seed)) is None:
                break
            values[method][seed] = value
            everyone[seed].append(value)
    known = {seed: row.reference(seed) if row.reference else None for seed in everyone}
    return {
        method: [Run(v, seed, row.evaluations, known[seed], everyone) for seed, v in own.items()]
        for method, own in values.items()
    }


def _narrowed(row: Row, options: Options) -> Row:
    methods = list(row.methods)
    if options.manual:
        shown = {each.key for line in row.lines for each in line.methods_in(methods)}
        methods = [each for each in methods if each.key in shown]
    if options.alone:
        methods = [each for each in methods if not each.version]
    return replace(row, methods=methods)


def _lacks_data(row: Row) -> bool:
    return row.file is not None and not row.file.exists()


def _missing(row: Row, options: Options) -> dict[Entry, Job]:
    methods = (m for m in row.methods if m.is_kept and (options.slow_peers or not m.is_slow))
    jobs = {
        entry_of(row, method, seed): (row.key, method.key, seed)
        for method in methods
        for seed in options.seeds_of(row, method)
    }
    return {entry: job for entry, job in jobs.items() if entry.read() is None}


def _completed(section: str, rows: Sequence[Row], options: Options) -> Iterator[Row]:
    """Each row, once all its runs are kept. Only this process writes them."""
    jobs: dict[Entry, Job] = {}
    for row in rows:
        jobs = _missing(row, options) | jobs
    with ExitStack() as stack:
        futures = {}
        if options.jobs > 1 and jobs:
            # Not threads, as peers seed global generators and the optimiser holds the GIL.
            pool = ProcessPoolExecutor(options.jobs, get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
            in_order = (job for row in rows for job in jobs.values() if job[0] == row.key)
            futures = {job: pool.submit(_play_job, section, options, job) for job in in_order}
        for row in rows:
            own = {entry: job for entry, job in jobs.items() if job[0] == row.key}
            print(f"{row.key}{f': {len(own)} runs' if own else ''}", file=sys.stderr, flush=True)
            for entry, job in own.items():
                entry.write(futures[job].result() if futures else _play_in(row, job))
            yield row


def _play_job(section: str, options: Options, job: Job) -> Any:
    """Rows hold closures, so another process makes its own."""
    return _play_in(next(row for row in SECTIONS[section](options) if row.key == job[0]), job)


def _play_in(row: Row, job: Job) -> Any:
    return _play(row, next(each for each in row.methods if each.key == job[1]), job[2])


def _play(row: Row, method: Method, seed: int) -> Any:
    use_one_thread()
    try:
        return method.play(seed, _evaluations(row, method))
    except Exception as error:
        error.add_note(f"{method.title} on {row.key}, seed {seed}")
        raise


def _evaluations(row: Row, method: Method) -> int:
    return method.evaluations or row.evaluations


def _publish(row: Row, every: Sequence[Row], finished: dict[str, Runs], options: Options) -> None:
    """A line that pools rows waits for all of them, from this pass or an earlier one."""
    for line in row.lines:
        pooled = []
        for each in (each for each in every if line in each.lines):
            shown = replace(each, methods=line.methods_in(each.methods))
            if each.key not in finished and (_lacks_data(each) or _missing(shown, options)):
                break
            runs = finished[each.key] if each.key in finished else runs_of(shown, options)
            by_key = {method.key: own for method, own in runs.items()}
            pooled.append({m: by_key[m.key] for m in shown.methods if m.key in by_key})
        else:
            report.publish(line, row.figures, pooled)
