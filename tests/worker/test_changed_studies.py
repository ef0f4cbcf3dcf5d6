"""Random changes of random specs, with the real optimiser: every promise holds after each."""

import csv
import os
from random import Random

import pytest

from nextbest.dashboard.progress import read_progress
from nextbest.dashboard.table import read_table
from nextbest.spec.changes import StudyChanges
from nextbest.spec.parameters.types import scale_of
from nextbest.spec.requests import Tell
from nextbest.studies.best import BEST
from nextbest.studies.insights import insights_question
from nextbest.studies.jobs import ANALYSES, SEARCH
from nextbest.studies.plan.question import plan_question
from nextbest.studies.revisions.change import change_study
from nextbest.studies.trials.export import export_csv
from nextbest.studies.trials.listing import TrialFilter, each_trial
from nextbest.studies.trials.tell import tell_trial
from nextbest.worker.compute import Computer
from tests.worker.bench import Bench

NUMBERS = [
    {"type": "integer", "low": 0, "high": 9},
    {"type": "integer", "low": 3, "high": 5},
    {"type": "integer", "low": 4, "high": 4},
    {"type": "integer", "low": -6, "high": 12, "step": 3},
    {"type": "integer", "low": 1, "high": 5000, "log": True},
    {"type": "integer", "low": 0, "high": 10**6},
    {"type": "integer", "low": 0, "high": 330, "step": 30, "period": 360},
    {"type": "integer", "low": -30, "high": 30, "step": 10, "period": 360},
    {"type": "float", "low": 0, "high": 10},
    {"type": "float", "low": 2.1, "high": 4.3},
    {"type": "float", "low": 3.3, "high": 3.3},
    {"type": "float", "low": 0.01, "high": 7, "log": True},
    {"type": "float", "low": 0.1, "high": 0.9, "step": 0.2},
    {"type": "float", "low": -20, "high": 20, "period": 360},
    {"type": "ordinal", "values": [1, 2, 4, 8]},
]
LABELS = [
    {"type": "categorical", "values": ["a", "b", "c"]},
    {"type": "categorical", "values": ["b", None, 4]},
    {"type": "ordinal", "values": ["a", "b", "c", "d"]},
    {"type": "ordinal", "values": ["b", "d"]},
    {"type": "boolean"},
]
ORDERS = [{"type": "permutation", "items": items} for items in ([1, 2, 3], [3, 2, 1, 4])]
DAY_AND_NIGHT = [{"name": "day"}, {"name": "night", "cost": 0.2}]
KINDS = {
    "plain": {},
    "noisy": {"noisy": True},
    "front": {"objectives": {"reward": "maximize", "cost": "minimize"}},
    "average": {"tasks": {"goal": "average", "items": DAY_AND_NIGHT}},
    "target": {"tasks": {"goal": "target", "target": "day", "items": DAY_AND_NIGHT}},
    "per task": {"tasks": {"goal": "per_task", "items": DAY_AND_NIGHT}},
}
# Set it higher for a long search.
SEEDS = int(os.environ.get("CHANGE_SEEDS", len(KINDS)))


def scale(parameter):
    return scale_of(StudyChanges(parameters=[parameter | {"when": None}]).parameters[0])


def some_value(parameter, random):
    if "items" in parameter:
        return random.sample(parameter["items"], len(parameter["items"]))
    return scale(parameter).value_at(random.randrange(scale(parameter).size))


def drawn_spec(random):
    pools = {"x": NUMBERS, "y": NUMBERS + LABELS, "kind": LABELS, "z": NUMBERS + ORDERS * 5}
    names = ["x", *(name for name in ("y", "kind", "z") if random.random() < 0.75)]
    parameters = {name: random.choice(pools[name]) | {"name": name} for name in names}
    if {"y", "kind"} <= parameters.keys() and random.random() < 0.5:
        parameters["y"]["when"] = {"kind": [some_value(parameters["kind"], random)]}
    baseline = {name: some_value(each, random) for name, each in parameters.items()}
    limits = [
        {"type": "max_changes", "count": 2},
        {
            "type": "expression",
            "expression": f"x != {baseline['x']} + 1 and x < {baseline['x']} + 4",
        },
        {"type": "metric", "metric": "cost", "at_most": 7},
    ]
    return {
        "parameters": random.sample([*parameters.values()], len(parameters)),
        "baseline": baseline,
        "constraints": [each for each in limits if random.random() < 0.2],
    }


def tell(bench, trial):
    parts = {
        name: len(str(value)) + ord(str(value)[0]) % 7 for name, value in trial.parameters.items()
    }
    metrics = {"reward": sum(parts.values()), "cost": max(parts.values())}
    tell_trial(bench.database, bench.name, str(trial.number), Tell(metrics=metrics, parts=parts))


def is_inside(configuration, spec):
    """By the letter of the spec, and not by the service's own reading of it."""
    for each in spec["parameters"]:
        when = each.get("when", {}).items()
        is_active = all(repr(configuration[parent]) == repr(values[0]) for parent, values in when)
        if is_active != (each["name"] in configuration):
            return False
        if (
            is_active
            and scale(each).checked(configuration[each["name"]], 0) != configuration[each["name"]]
        ):
            return False
    return configuration.keys() <= {each["name"] for each in spec["parameters"]}


@pytest.fixture(scope="module")
def computer():
    return Computer("cpu", 1)


@pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_asks_and_reports_keep_to_the_present_space(database, computer, seed):
    random, fields = Random(seed), [*KINDS.values()][seed % len(KINDS)]
    spec = drawn_spec(random)
    bench, seen, late = Bench(database, **spec, **fields, seed=seed), {}, []

    def compute(snapshot):
        computed = computer(snapshot)
        assert not getattr(computed, "fallback_cause", None)
        return computed

    def answer(question, lane):
        if bench.report(question).reply is None:
            bench.serve(compute, lane)
        return bench.report(question).reply

    for _ in range(4):
        for _ in range(3):
            ask = bench.ask(count=3)
            bench.serve(compute)
            reply = bench.read(ask)
            assert reply.status == "done", reply.message
            for trial in reply.trials:
                assert is_inside(trial.parameters, spec)
                seen[trial.number] = trial.parameters
            for trial in (*late, *reply.trials[1:]):
                tell(bench, trial)
            late = reply.trials[:1]

        before, spec = spec, drawn_spec(random)
        new = spec["baseline"].keys() - before["baseline"].keys()
        known = {name: spec["baseline"][name] for name in sorted(new) if random.random() < 0.7}
        unknown = sorted(new - known.keys())
        change_study(
            database, "s", StudyChanges(**spec, earlier_values=known, earlier_unknown=unknown)
        )

        trials = {each.number: each for each in each_trial(database, "s", TrialFilter(), 0, 999)}
        assert repr({number: each.parameters for number, each in trials.items()}) == repr(seen)
        leaders = answer(BEST, SEARCH).best
        for entry in leaders:
            assert is_inside(entry.parameters, spec)
            assert entry.trial is None or "outside" not in trials[entry.trial].model_dump()
        if "objectives" not in fields:
            task = "day" if fields == KINDS["per task"] else None
            plan = answer(plan_question(None, None, task, random.choice([None, 2])), ANALYSES)
            assert is_inside(plan.result.parameters, spec)
        by_name = {each["name"]: each for each in spec["parameters"]}
        for effect in answer(insights_question(None), ANALYSES).effects:
            assert effect.values == [*map(scale(by_name[effect.parameter]).checked, effect.values)]
        for line in csv.DictReader("".join(export_csv(database, "s", TrialFilter())).splitlines()):
            own = seen[int(line["number"])]
            assert all(line[name] == str(v) for name, v in own.items() if type(v) in (int, float))
        for place in range(len(spec["parameters"])):
            table = read_table(database, "s", "all", f"parameter.{place}", False, slice(0, 99))
            assert table.total == len(seen)
        read_progress(database, "s")
