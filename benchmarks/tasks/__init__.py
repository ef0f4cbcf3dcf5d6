"""Studies with tasks, against studies without them and against random sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.base import Method
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.tasks import problems
from benchmarks.tasks.problems import Reference, TaskProblem
from benchmarks.tasks.runs import Run
from benchmarks.topic import Topic

PAGE = report.DOCS / "tasks.md"

TaskMethod = Method[Callable[[Run], list[float]]]


@dataclass(frozen=True)
class Setting:
    key: str
    title: str
    problem: Callable[[int], TaskProblem]
    marks: Sequence[int]
    seeds: int
    #: The most regret that the default may have, as a share of its rival's.
    target: float


@dataclass(frozen=True)
class Row:
    setting: Setting
    goal: str
    methods: Sequence[TaskMethod]
    rival: TaskMethod

    @property
    def key(self) -> str:
        return f"tasks-{self.setting.key}-{self.goal.replace('_', '-')}"


NETWORK = Setting("network", "Network", problems.network, (100, 150), 8, 0.5)
DRAWN = Setting("drawn", "GP draws", problems.drawn, (30, 50), 5, 1.0)
FEW = Setting("few", "Grid, 2 tasks", partial(problems.drawn_on_a_grid, 2), (50,), 16, 1.0)
MANY = Setting("many", "Grid, 16 tasks", partial(problems.drawn_on_a_grid, 16), (75,), 16, 1.0)
REVI, EI = (own_method(name, f"`{name}`", Run.together) for name in ("revi", "ei"))
KG = own_method("kg", "`kg`", partial(Run.together, algorithm={"acquisition": "kg"}))
RANDOM = own_method("random", "Random sampling", Run.at_random)
ROWS = [
    Row(NETWORK, "per_task", [REVI], own_method("separate", "Five studies", Run.separately)),
    Row(
        NETWORK,
        "average",
        [EI, KG],
        own_method("every-task", "Every task each time", Run.every_task),
    ),
    Row(DRAWN, "per_task", [REVI], RANDOM),
    *(Row(setting, "average", [EI, KG], RANDOM) for setting in (DRAWN, FEW, MANY)),
]
HEADER = ["Problem", "Goal", "Seeds", "Evaluations", "Ours", "Regret", "Rival", "Its regret"]


def run(scope: Scope, archive: Archive) -> None:
    rows, lines, notes = scope.choose(ROWS), [], []
    with servers() as connect:
        for row in rows:
            seeds, methods = scope.seeds(row.setting.seeds), [*row.methods, row.rival]
            by_seed = [
                [
                    _regret(archive, row, seed, _values(connect, archive, row, m, seed))
                    for m in methods
                ]
                for seed in tracked(row.key, seeds)
            ]
            *ours, theirs = np.stack(by_seed, 1)
            for method, regrets in zip(row.methods, ours, strict=True):
                lines += _lines(row, method, regrets, theirs)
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


def _values(connect: Connect, archive: Archive, row: Row, method: TaskMethod, seed: int) -> Floats:
    setting = row.setting
    problem = setting.problem(seed)

    def compute() -> list[float]:
        return method.start(Run(connect(), problem, row.goal, seed, setting.marks))

    setup = f"on {problem.fingerprint} at {setting.marks}"
    return np.array(archive.run_once(method, row.key, seed, setup, compute))


def _regret(archive: Archive, row: Row, seed: int, values: Floats | None) -> Floats:
    """Of weighted values; by default, of the configuration that is best on average."""
    problem = row.setting.problem(seed)
    name = f"tasks-{row.setting.key}/reference"
    known: Reference = archive.once(
        name, seed, problem.fingerprint, problem.reference, lasting=True
    )
    best = problem.weights @ known["best"][:-1] if row.goal == "per_task" else known["best"][-1]
    found = problem.weights @ known["common"] if values is None else values
    regret: Floats = np.maximum(best - found, 0) / (best - known["random"][-1])
    return regret


def _lines(row: Row, method: TaskMethod, ours: Floats, theirs: Floats) -> list[list[str]]:
    setting = row.setting
    pairings = map(Pairing, ours.T, theirs.T)
    return [
        [
            *(setting.title, f"`{row.goal}`", str(len(ours)), str(mark)),
            *(method.title, f"{Estimate.of(pairing.ours):.3f}"),
            *(row.rival.title, f"{Estimate.of(pairing.theirs):.3f}"),
            *(f"{pairing.share:.2f}", f"≤ {setting.target:g}"),
            report.met(pairing.share <= setting.target),
        ]
        for mark, pairing in zip(setting.marks, pairings, strict=True)
    ]


TOPIC = Topic([row.key for row in ROWS], run)
