"""An ask and a tell through HTTP, against a peer's in this process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks import report
from benchmarks.methods.base import Method
from benchmarks.methods.peers import AX, OPTUNA_GP
from benchmarks.progress import progress
from benchmarks.speed.timing import Size, Timings, time_rounds, warmed_up


@dataclass(frozen=True)
class SpeedRow:
    size: Size
    #: Each peer, and how many times faster than it the product is meant to be.
    targets: Mapping[Method, int]

    @property
    def key(self) -> str:
        return f"{self.size.problem_name}-at-{self.size.results}"


SPEED_ROWS = [
    SpeedRow(Size("network-12", 100), {OPTUNA_GP: 3, AX: 30}),
    SpeedRow(Size("network-12", 500), {OPTUNA_GP: 10}),
    SpeedRow(Size("network-12", 1000), {OPTUNA_GP: 20}),
    SpeedRow(Size("network-63", 200), {OPTUNA_GP: 5}),
]


def rounds_table(rows: Sequence[SpeedRow], ours: Method, rounds: int) -> str:
    lines = []
    for row in rows:
        our_timings = _time(ours, row, rounds)
        for peer, target in row.targets.items():
            timings = _time(peer, row, rounds)
            ratio = timings.mean_round / our_timings.mean_round
            both = [*_cells(our_timings), peer.title, *_cells(timings)]
            judged = [f"{ratio:.1f}", str(target), report.met(ratio >= target)]
            lines.append([*row.size.cells, *both, *judged])
    header = ["Parameters", "Results", "Our round", "Our slowest ask", "Peer", "Its round"]
    return report.table([*header, "Its slowest ask", "Times faster", "Target", "Met"], lines)


def _time(method: Method, row: SpeedRow, rounds: int) -> Timings:
    search = warmed_up(method.start, row.size)
    with progress(f"{method.title} on {row.key}", rounds) as advance:
        return time_rounds(search, row.size.problem, rounds, advance)


def _cells(timings: Timings) -> list[str]:
    return [report.milliseconds(timings.mean_round), report.milliseconds(max(timings.asks))]
