"""Studies with tasks, against the ways to do without them and against random sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import optimizer_version
from benchmarks.progress import progress
from benchmarks.regret import Estimate, Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.tasks import worlds
from benchmarks.tasks.runs import Run
from benchmarks.tasks.worlds import Reference, World
from benchmarks.topic import Topic

PAGE = report.DOCS / "tasks.md"


@dataclass(frozen=True)
class Way:
    key: str
    title: str
    play: Callable[[Run], list[float]]


@dataclass(frozen=True)
class Setting:
    key: str
    title: str
    world: Callable[[int], World]
    marks: Sequence[int]
    seeds: int
    #: The most regret that the default may have, as a share of its rival's.
    target: float


@dataclass(frozen=True)
class Row:
    setting: Setting
    goal: str
    ways: Sequence[Way]
    rival: Way

    @property
    def key(self) -> str:
        return f"tasks-{self.setting.key}-{self.goal.replace('_', '-')}"


NETWORK = Setting("network", "Network", worlds.network, (100, 150), 8, 0.5)
DRAWN = Setting("drawn", "GP draws", worlds.drawn, (30, 50), 5, 1.0)
REVI, KG = (Way(name, f"`{name}`", Run.together) for name in ("revi", "kg"))
EI = Way("ei", "`ei`", partial(Run.together, algorithm={"name": "gbo", "acquisition": "ei"}))
RANDOM = Way("random", "Random sampling", Run.at_random)
ROWS = [
    Row(NETWORK, "per_task", [REVI], Way("separate", "Five studies", Run.separately)),
    Row(NETWORK, "average", [KG, EI], Way("every-task", "Every task each time", Run.every_task)),
    Row(DRAWN, "per_task", [REVI], RANDOM),
    Row(DRAWN, "average", [KG], RANDOM),
]
HEADER = ["Problem", "Goal", "Seeds", "Evaluations", "Ours", "Regret", "Rival", "Its regret"]


def run(scope: Scope, archive: Archive) -> None:
    if not (rows := scope.choose(ROWS)):
        return
    lines, notes = [], []
    runs = sum((len(row.ways) + 1) * len(scope.seeds(row.setting.seeds)) for row in rows)
    with servers() as connect, progress("Tasks", runs) as advance:
        for row in rows:
            seeds, regrets = scope.seeds(row.setting.seeds), []
            for way in (*row.ways, row.rival):
                by_seed = []
                for seed in seeds:
                    values = _values(connect, archive, row, way, seed)
                    by_seed.append(_regret(archive, row, seed, values))
                    advance()
                regrets.append(np.array(by_seed))
            for way, ours in zip(row.ways, regrets, strict=False):
                lines += _lines(row, way, ours, regrets[-1])
            if row.goal == "per_task":
                common = np.mean([_regret(archive, row, seed, None) for seed in seeds])
                notes.append(f"{common:.3f} ({row.setting.title})")
    parts = [report.table([*HEADER, "Share", "Target", "Met"], lines)]
    if notes:
        parts.append(
            "How far the tasks' optima differ: the one configuration that is best on average has a "
            f"`per_task` regret of {' and '.join(notes)}."
        )
    report.publish(PAGE, "tasks", parts, scope.is_full_size and rows == ROWS)


def _values(connect: Connect, archive: Archive, row: Row, way: Way, seed: int) -> Floats:
    setting = row.setting
    world = setting.world(seed)
    return np.array(
        archive.once(
            f"{row.key}/{way.key}",
            seed,
            f"{optimizer_version()} on {world.fingerprint} at {setting.marks}",
            lambda: way.play(Run(connect(), world, row.goal, seed, setting.marks)),
            lasting=False,
        )
    )


def _regret(archive: Archive, row: Row, seed: int, values: Floats | None) -> Floats:
    """Of weighted values; by default, of the configuration that is best on average."""
    world = row.setting.world(seed)
    name = f"tasks-{row.setting.key}/reference"
    known: Reference = archive.once(name, seed, world.fingerprint, world.reference, lasting=True)
    best = world.weights @ known["best"][:-1] if row.goal == "per_task" else known["best"][-1]
    found = world.weights @ known["common"] if values is None else values
    regret: Floats = np.maximum(best - found, 0) / (best - known["random"][-1])
    return regret


def _lines(row: Row, way: Way, ours: Floats, theirs: Floats) -> list[list[str]]:
    setting = row.setting
    pairings = map(Pairing, ours.T, theirs.T)
    return [
        [
            *(setting.title, f"`{row.goal}`", str(len(ours)), str(mark)),
            *(way.title, f"{Estimate.of(pairing.ours):.3f}"),
            *(row.rival.title, f"{Estimate.of(pairing.theirs):.3f}"),
            *(f"{pairing.share:.2f}", f"≤ {setting.target:g}"),
            report.met(pairing.share <= setting.target),
        ]
        for mark, pairing in zip(setting.marks, pairings, strict=True)
    ]


TOPIC = Topic([row.key for row in ROWS], run)
