"""The service against itself: a long history against a shorter one, a batch against single asks."""

from functools import partial
from statistics import fmean

from benchmarks import report
from benchmarks.footprint import worker_peak_bytes
from benchmarks.methods.product import NextbestSearch
from benchmarks.progress import progress
from benchmarks.speed.timing import BATCH, Size, clocked, time_batches, time_rounds, warmed_up
from nextbest_client import Client

SHORT, LONG = Size("network-12", 1_000), Size("network-12", 10_000)
BATCHED = Size("network-12", 100)

MAX_ASK_GROWTH = 10
# Calls of a few milliseconds jitter, so "no slower" needs a margin. Linear growth would give 10.
MAX_FLAT_GROWTH = 1.5
MAX_ASKS_PER_BATCH = 8
MAX_WORKER_BYTES = 2 * 10**9


def scale_table(client: Client, rounds: int, batches: int) -> str:
    """The client's server must be the only one that this process has running."""
    short, short_peak = _seconds_by_call(client, SHORT, rounds), worker_peak_bytes()
    long, long_peak = _seconds_by_call(client, LONG, rounds), worker_peak_bytes()
    # Both cover the same stretch of history, and so the same refits.
    start = partial(NextbestSearch, client)
    singles = time_rounds(warmed_up(start, BATCHED), BATCHED.problem, batches * BATCH)
    batched = time_batches(warmed_up(start, BATCHED), BATCHED.problem, batches)

    sizes = f"at {LONG.results:,} results, against {SHORT.results:,}"
    limits = {"Ask": MAX_ASK_GROWTH, "Tell": MAX_FLAT_GROWTH, "`best`": MAX_FLAT_GROWTH}
    lines = [
        *(_line(f"{call} {sizes}", long[call], short[call], limits.get(call)) for call in long),
        [
            f"Worker's peak memory {sizes}",
            report.megabytes(long_peak),
            report.megabytes(short_peak),
            f"{long_peak / short_peak:.2f}",
            f"under {report.megabytes(MAX_WORKER_BYTES)}",
            report.met(long_peak < MAX_WORKER_BYTES),
        ],
        _line(
            f"Batch of {BATCH} at {BATCHED.results} results, against one ask",
            batched.mean_ask,
            singles.mean_ask,
            MAX_ASKS_PER_BATCH,
        ),
    ]
    return report.table(["What", "Measured", "Baseline", "Ratio", "Target", "Met"], lines)


def _seconds_by_call(client: Client, size: Size, rounds: int) -> dict[str, float]:
    search = warmed_up(partial(NextbestSearch, client), size)
    bests: list[float] = []
    with progress(f"Nextbest at {size.results:,} results", rounds) as advance:

        def read_best() -> None:
            clocked(bests, search.recommend)
            advance()

        timings = time_rounds(search, size.problem, rounds, read_best)
    return {
        "Ask": timings.mean_ask,
        "Slowest ask": max(timings.asks),
        "Tell": fmean(timings.tells),
        "`best`": fmean(bests),
    }


def _line(what: str, seconds: float, baseline: float, limit: float | None) -> list[str]:
    ratio = seconds / baseline
    judged = [f"at most {limit} times", report.met(ratio <= limit)] if limit else ["", ""]
    return [what, *map(report.milliseconds, (seconds, baseline)), f"{ratio:.2f}", *judged]
