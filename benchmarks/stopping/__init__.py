"""How often the advice to stop is right, and how many evaluations it saves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import Any

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import own_method
from benchmarks.playing import asked, new_study_name
from benchmarks.progress import tracked
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.stopping import cases
from benchmarks.stopping.cases import Case
from benchmarks.tasks import problems
from benchmarks.topic import Topic
from nextbest_client import Client

PAGE = report.DOCS / "insights.md"
CHECK_EVERY = 5
GOOD_REGRET = 0.02
HEADER = [
    "Problem",
    "Runs",
    "At most",
    "Said stop",
    f"Of those, within {GOOD_REGRET}",
    "Worst regret at a stop",
    "Evaluations saved",
    "Mean regret of the rest",
]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    #: What would be spent without the advice.
    evaluations: int
    seeds: int
    case: Callable[[Archive, int], Case]

    @property
    def key(self) -> str:
        return f"stopping-{self.name}"


def _discrete(name: str, title: str, evaluations: int, seeds: int) -> Row:
    return Row(name, title, evaluations, seeds, partial(cases.discrete, name))


_SLIGHT_NOISE = partial(cases.slightly_noisy, "network-12")
_ON_AVERAGE = partial(cases.with_tasks, problems.network, "average")
_PER_TASK = partial(cases.with_tasks, problems.drawn, "per_task")
ROWS = [
    _discrete("network-12", "Network, 12 cells", 100, 20),
    _discrete("network-12-throughput", "Network, 12 cells, throughput", 100, 5),
    Row("slight-noise", "Network, 12 cells, slight noise", 200, 5, _SLIGHT_NOISE),
    _discrete("network-12-noisy", "Network, 12 cells, noisy", 200, 3),
    Row("parts", "Network, 63 cells, parts", 400, 3, cases.network_with_parts),
    Row("pareto", "Network, 12 cells, two objectives", 300, 3, cases.trade_off),
    Row("tasks-average", "Network, 12 cells, 5 tasks, `average`", 250, 3, _ON_AVERAGE),
    Row("tasks-per-task", "GP draws, 8 tasks, `per_task`", 150, 3, _PER_TASK),
    _discrete("binary-quadratic", "Binary quadratic", 100, 5),
    Row("branin", "Branin", 100, 3, partial(cases.continuous, "branin")),
    Row("hartmann-6", "Hartmann-6", 100, 5, partial(cases.continuous, "hartmann-6")),
    Row("tour", "Tour of 12 cities", 200, 5, cases.short_tour),
    _discrete("pest-control", "Pest control", 200, 3),
    _discrete("contamination", "Contamination", 200, 3),
    _discrete("ising", "Ising grid", 200, 3),
    _discrete("labs-50", "LABS-50", 200, 2),
]


def run(scope: Scope, archive: Archive) -> None:
    rows, lines, everything = scope.choose(ROWS), [], []
    with servers() as connect:
        for row in rows:
            seeds = tracked(row.key, scope.seeds(row.seeds))
            runs = [_outcome(connect, archive, row, seed) for seed in seeds]
            lines.append([row.title, str(len(runs)), str(row.evaluations), *summarise(runs)])
            everything += runs
    lines.append(["All", str(len(everything)), "", *summarise(everything)])
    is_whole = scope.is_full_size and rows == ROWS
    report.publish(PAGE, "stopping", [report.table(HEADER, lines)], is_whole)


def _outcome(connect: Connect, archive: Archive, row: Row, seed: int) -> dict[str, Any]:
    def play() -> dict[str, Any]:
        return follow_advice(connect(), row.case(archive, seed), seed, row.evaluations)

    method = own_method("nextbest", "Nextbest", play)
    kept: dict[str, Any] = archive.run_once(method, row.key, seed, f"for {row.evaluations}", play)
    return kept | {"most": row.evaluations}


def follow_advice(client: Client, case: Case, seed: int, most: int) -> dict[str, Any]:
    """Whether it said stop within `most` evaluations, how many were made, and `best`'s regret."""
    objectives, stopped = dict.fromkeys(case.objectives, "maximize"), False
    study = client.create_study(
        new_study_name(), case.parameters, objectives, seed=seed, **case.fields
    )
    for trial in asked(study, most):
        trial.tell(**case.evaluate(trial))
        if trial.number % CHECK_EVERY == 0 and trial.number > study.algorithm["initial_trials"]:
            stopping = study.insights().stopping
            if stopping is None:
                raise RuntimeError(f"the model failed after trial {trial.number}")
            if stopped := stopping.advice == "stop":
                break
    shortfall = max(0.0, case.best - case.true_value(study.all_best()))
    regret = shortfall / (case.best - case.random_mean)
    return {"stopped": stopped, "evaluations": trial.number, "regret": regret}


def summarise(runs: Sequence[dict[str, Any]]) -> list[str]:
    """A run that is never told to stop saves nothing, and counts in the mean saving."""
    stops = [run["regret"] for run in runs if run["stopped"]]
    others = [run["regret"] for run in runs if not run["stopped"]]
    saved = mean(run["most"] - run["evaluations"] for run in runs)
    return [
        str(len(stops)),
        str(sum(regret <= GOOD_REGRET for regret in stops)) if stops else "",
        f"{max(stops):.3f}" if stops else "",
        f"{saved:.0f} ({saved / mean(run['most'] for run in runs):.0%})",
        f"{mean(others):.3f}" if others else "",
    ]


TOPIC = Topic([row.key for row in ROWS], run)
