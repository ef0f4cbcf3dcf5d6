"""Studies with a target and cheaper tasks, and costs under the other goals."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from benchmarks.methods.local_study import LocalStudy
from nextbest.optimize.devices import CPU
from nextbest.optimize.models.fit import choose_rows
from nextbest.optimize.target.optimizer import optimizer_for
from nextbest.optimize.target.proxies import Proxies
from nextbest_client import ordinal, permutation, real
from tests.optimize.street import Street

PEAK = dict(zip("abcdefgh", (1, 5, 3, 6, 0, 2, 4, 5), strict=True))
CELLS = [ordinal(name, range(7)) for name in PEAK]


def tasks(goal="target", **costs):
    items = [{"name": name, "cost": cost} for name, cost in (costs | {"fine": 1}).items()]
    return {"goal": goal, "items": items, "target": "fine" if goal == "target" else None}


def study_of(parameters=CELLS, source=None, **fields):
    fields = {"objectives": {"y": "maximize"}, "seed": 0, "tasks": tasks(coarse=0.1)} | fields
    return LocalStudy(source, parameters=parameters, **fields)


def hill(at):
    return -sum((level - PEAK[name]) ** 2 for name, level in at.items())


def scatter(at):
    return np.random.default_rng([round(1e6 * level) for level in at.values()]).normal()


SIMULATORS = {
    None: hill,
    "fine": hill,
    "coarse": lambda at: 1e4 - 300 * at["a"] + 250 * hill(at),
    "rough": lambda at: hill(at) + 4 * scatter(at),
    "unrelated": scatter,
}


def simulate(at, task):
    return {"value": SIMULATORS[task](at)}


def play(study, trials, batch=1, tell=simulate):
    run = []
    while len(run) < trials:
        for asked in study.ask(batch):
            study.tell(asked, tell(*asked))
            run.append(asked)
    return run


def on(task, run):
    return [at for at, its_task in run if its_task == task]


def verdicts(study):
    return [each.verdict for each in Proxies(study.problem, study.request().history).verdicts]


@pytest.mark.parametrize("proxy", ["coarse", "rough"])
def test_a_biased_or_rough_proxy_halves_the_regret_for_the_cost(proxy):
    study = study_of(tasks=tasks(**{proxy: 0.1}))
    run = play(study, 70)
    cost = len(on("fine", run)) + len(on(proxy, run)) / 10
    alone = max(hill(at) for at, _ in play(study_of(tasks=None), cost))
    ((best, task),) = study.best()
    assert (task, hill(best)) == ("fine", max(map(hill, on("fine", run))))
    assert alone / 2 < hill(best)
    assert len({str(each) for each in run}) == len(run)


def test_beside_an_unrelated_proxy_the_target_gets_the_trials_of_a_study_of_its_own():
    study = study_of(tasks=tasks(unrelated=0.1))
    run = play(study, 30)
    assert verdicts(study) == ["unrelated"]
    assert len(on("unrelated", run)) <= 12
    assert on("fine", run) == on(None, play(study_of(tasks=None), len(on("fine", run))))


@pytest.mark.parametrize(("within", "verdict"), [(1, "used"), (-1, "unrelated")])
def test_a_crowd_of_pairs_where_both_do_well_has_to_agree_within(within, verdict):
    study, rng = study_of([real(name, 0, 1) for name in "abc"]), np.random.default_rng(0)
    spread = [(rng.random(3), *both) for both in [(0, 0), (1, -1), (-1, 0.5), (0.5, 1)]]
    crowd = [(0.5 + rng.normal(0, 0.02, 3), 3 + y, 3 + within * y) for y in np.linspace(-1, 1, 8)]
    for place, fine, coarse in spread + crowd:
        at = dict(zip("abc", place.tolist(), strict=True))
        study.add((at, "fine"), {"value": fine})
        study.add((at, "coarse"), {"value": coarse})
    assert verdicts(study) == [verdict]


def test_of_several_proxies_the_one_that_agrees_is_used_and_a_dear_one_is_not_run():
    study = study_of(tasks=tasks(unrelated=0.05, rough=0.9, coarse=0.1))
    run = play(study, 48, batch=4)
    assert verdicts(study) == ["unproven", "unproven", "used"]
    assert len(on("coarse", run)) > 2 * len(on("unrelated", run)) > len(on("rough", run)) == 0
    request = study.request(2)
    assert [
        study.named(s.point) for s in optimizer_for(study.problem, CPU).suggest(request).suggestions
    ] == study.ask(2)


@pytest.mark.parametrize(
    ("cost", "batch", "longest"), [(1e-9, 1, 12), (1e-9, 20, 13), (1e-9, 40, 13), (0.4, 1, 4)]
)
def test_the_target_is_run_first_and_regularly(cost, batch, longest):
    run = play(study_of(tasks=tasks(coarse=cost)), 40, batch)
    stretches = [(task, len([*same])) for task, same in groupby(task for _, task in run)]
    assert stretches[0][0] == "fine"
    assert 1 < max(length for task, length in stretches if task == "coarse") <= longest


def test_the_target_is_run_where_a_proxy_has_results_already():
    study, rng = study_of(), np.random.default_rng(0)
    known = [dict(zip(PEAK, each, strict=True)) for each in rng.integers(7, size=(40, 8)).tolist()]
    for at in known:
        study.add((at, "coarse"), simulate(at, "coarse"))
    run = play(study, 4)
    assert run[0] == (max(known, key=SIMULATORS["coarse"]), "fine")
    assert all(at in known and task == "fine" for at, task in run)


@pytest.mark.parametrize("noisy", [False, True])
def test_a_pair_that_the_search_finds_too_leaves_no_ask_short(noisy):
    study = study_of(baseline=dict.fromkeys(PEAK, 3), noisy=noisy)
    play(study, 1)
    answer = optimizer_for(study.problem, CPU).suggest(replace(study.request(3), task=0))
    assert [each.origin for each in answer.suggestions] == ["baseline", "initial", "initial"]
    assert answer.shortfall is None


def test_a_proxy_that_always_fails_is_given_up():
    def failing(at, task):
        return simulate(at, task) if task == "fine" else {"status": "failed"}

    assert len(on("coarse", play(study_of(), 20, tell=failing))) == 4


@pytest.mark.parametrize("acquisition", ["ei", "ucb", "pi", "thompson", "pes"])
def test_every_acquisition_function_scouts_a_continuous_space(acquisition):
    parameters = [real("a", 0, 6), real("b", 0, 6)]
    study = study_of(parameters, algorithm={"acquisition": acquisition})
    run = play(study, 20, batch=2)
    assert len(on("coarse", run)) > len(on("fine", run))
    assert hill(study.best()[0][0]) > -1


def test_a_proxy_helps_with_a_permutation_and_after_an_earlier_study():
    def misplaced(at, task):
        order = sum(abs(place - item) for place, item in enumerate(at["order"]))
        return {"value": (hill({"a": at["a"]}) - order) * len(task)}

    parameters = [CELLS[0], permutation("order", list(range(6)))]
    play(earlier := study_of(parameters), 12, tell=misplaced)
    run = play(study_of(parameters, earlier, seed=1), 20, tell=misplaced)
    assert len(on("coarse", run)) > len(on("fine", run))


def test_under_guards_the_proxy_explores_and_the_target_proves():
    street = Street(6)

    def tell(at, task):
        """The coarse one would never see that a guard is broken."""
        told = street.tell(at)
        if task == "coarse":
            for part in told["parts"].values():
                part["coverage"] = 100 + part["coverage"] / 10
        return told

    study = street.study(tasks=tasks(coarse=0.1))
    run = play(study, 60, tell=tell)
    assert len(on("coarse", run)) > 2 * len(on("fine", run))
    ((best, task),) = study.best()
    assert (task, street.is_safe(best)) == ("fine", True)
    alone = street.study()
    play(alone, len(on("fine", run)) + len(on("coarse", run)) / 10, tell=lambda at, _: tell(at, ""))
    assert street.share(best) > max(0.5, street.share(alone.best()[0][0]))


def test_a_proxy_without_parts_does_not_cost_the_target_its_own():
    street = Street(6)

    def tell(at, task):
        return street.tell(at) if task == "fine" else {"value": street.tell(at)["value"]}

    study = street.study(tasks=tasks(coarse=0.1), constraints=[])
    play(study, 16, tell=tell)
    account = optimizer_for(study.problem, CPU).suggest(study.request()).account
    assert (account.kinds, account.proxies[0].verdict) == (("parts",), "lacks_parts")


def test_cheap_results_do_not_crowd_the_targets_out_of_a_model():
    is_target = np.arange(1000) % 50 == 0
    chosen = choose_rows(-1.0 * is_target, 64, precious=is_target)
    assert (is_target[chosen].sum(), len(chosen) <= 64) == (20, True)


@pytest.mark.parametrize(
    ("goal", "objectives"), [("average", "y"), ("per_task", "y"), ("per_task", "yz")]
)
def test_under_the_other_goals_a_cheap_task_gets_more_trials(goal, objectives):
    def cheap_trials(cost):
        aims = dict.fromkeys(objectives, "maximize")
        study = study_of(CELLS[:4], tasks=tasks(goal, coarse=cost), objectives=aims)
        run = play(study, 24, 2, lambda at, _: {"metrics": {"y": hill(at), "z": at["a"]}})
        return len(on("coarse", run))

    assert cheap_trials(0.05) >= cheap_trials(20) + 6
