"""Plays the runs that the archive lacks, and keeps each one the moment that it ends."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed

from benchmarks.archive import Archive
from benchmarks.progress import progress, tracked
from benchmarks.runs import Run, play


class Runner:
    def __init__(self, archive: Archive, jobs: int) -> None:
        self.archive = archive
        self._jobs = jobs

    def complete(self, runs: Iterable[Run]) -> None:
        missing = self.missing(runs)
        if peers := [run for run in missing if run.method.is_peer]:
            self._play_in_turn(peers)
        if ours := [run for run in missing if not run.method.is_peer]:
            self._play_side_by_side(ours)

    def missing(self, runs: Iterable[Run]) -> list[Run]:
        """Of runs that differ only in length, the longest stands for all."""
        longest = {}
        for run in sorted(runs, key=lambda run: run.setup.evaluations):
            longest[self.archive.path(run), run.seed] = run
        # Seed by seed, so that a pass that is cut short has covered every row.
        by_seed = sorted(longest.values(), key=lambda run: run.seed)
        return [run for run in by_seed if self.archive.trace(run) is None]

    def _play_in_turn(self, runs: list[Run]) -> None:
        """Peers seed global generators, so threads would make their runs unrepeatable."""
        for run in tracked("Peers' runs", runs):
            self.archive.keep(run, play(run))

    def _play_side_by_side(self, runs: list[Run]) -> None:
        """Threads are enough, as they mostly wait for their servers."""
        pool = ThreadPoolExecutor(self._jobs)
        try:
            with progress("Nextbest's runs", len(runs)) as advance:
                started = {pool.submit(play, run): run for run in runs}
                for finished in as_completed(started):
                    run = started[finished]
                    if error := finished.exception():
                        error.add_note(f"{run.method.title} on {run.setup}, seed {run.seed}")
                    self.archive.keep(run, finished.result())
                    advance()
        finally:
            pool.shutdown(cancel_futures=True)
