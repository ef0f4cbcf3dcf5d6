"""What the sampler makes of a define-by-run program."""

import math

import numpy as np
import optuna
import pytest

from nextbest_client import categorical, integer, linear
from tests.client.optuna.support import (
    MODEL_WHENS,
    assert_holds_what_was_run,
    bowl,
    mirror_of,
    model_choice,
    parameters_of,
    whens_of,
)


@pytest.fixture
def run(client, new_study):
    """Runs programs in turn, each for so many trials, and gives the study and its mirror."""

    def run(*programs, trials):
        study = new_study()
        for program in programs:
            study.optimize(program, n_trials=trials)
        mirror = mirror_of(client, study)
        assert_holds_what_was_run(mirror, study)
        return study, mirror

    return run


def test_each_kind_of_distribution_becomes_its_parameter(run):
    def program(trial):
        trial.suggest_float("rate", 1e-5, 1, log=True)
        trial.suggest_float("share", 0.1, 0.7, step=0.1)
        trial.suggest_int("units", 4, 512, log=True)
        trial.suggest_int("odd", 1, 9, step=2)
        trial.suggest_categorical("batch", [16, 32, 64])
        trial.suggest_categorical("code", [0, 1, 2])
        trial.suggest_int("seed", 1, 2**63)
        return trial.suggest_float("only", 2, 2)

    _, mirror = run(program, trials=4)
    fields = "type", "low", "high", "step", "log", "values"
    assert [[each[f] for f in fields if each.get(f)] for each in mirror.parameters] == [
        ["float", 1e-5, 1, True],
        ["float", 0.1, 0.7, 0.1],
        ["integer", 4, 512, 1, True],
        ["integer", 1, 9, 2],
        ["ordinal", [16, 32, 64]],
        ["categorical", [0, 1, 2]],
        ["float", 1, 2**63],
        ["float", 2, 2],
    ]
    assert mirror.spec_revision == 1


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_choices_of_any_type_come_back_as_they_were_given(client, new_study):
    choices = [None, True, 0, 2.5, "", "NaN", math.nan, math.inf, 2**70, (8, 4), np.str_("a"), len]
    study, got = new_study(), []
    study.optimize(lambda t: got.append(t.suggest_categorical("c", choices)) or 0, n_trials=12)
    assert sorted(map(id, got)) == sorted(map(id, choices))
    assert parameters_of(mirror_of(client, study))["c"]["values"] == [
        *(None, True, 0, 2.5, "", "NaN", "NaN (6)", "Infinity", str(2**70), "[8, 4]", "a", "len")
    ]


def test_branches_are_all_tried_and_become_conditions(run):
    study, mirror = run(model_choice, trials=25)
    assert whens_of(mirror) == MODEL_WHENS
    assert {name for trial in study.trials[:6] for name in trial.params} >= MODEL_WHENS.keys()
    assert not any(trial.raw.get("outside") for trial in mirror.trials())
    assert mirror.best().metrics["value"] == study.best_value
    assert mirror.spec_revision < 10


def test_a_count_of_layers_switches_each_layer(run):
    def program(trial):
        layers = trial.suggest_int("n_layers", 1, 4)
        return sum(trial.suggest_int(f"units_{n}", 4, 128) for n in range(layers))

    _, mirror = run(program, trials=10)
    assert whens_of(mirror) == {f"units_{n}": {"n_layers": {*range(n + 1, 5)}} for n in (1, 2, 3)}


def test_a_condition_on_two_parameters_is_found(run):
    def program(trial):
        a, b = (trial.suggest_categorical(name, ["on", "off"]) for name in "ab")
        return trial.suggest_float("x", 0, 1) + (a == b == "on" and trial.suggest_int("n", 1, 99))

    assert whens_of(run(program, trials=20)[1]) == {"n": {"a": {"on"}, "b": {"on"}}}


@pytest.mark.parametrize(
    "condition", [lambda x, a, b: x > 0.5, lambda x, a, b: a or b], ids=["threshold", "or"]
)
def test_a_condition_that_when_cannot_state_leaves_its_parameter_active(run, condition):
    def program(trial):
        x = trial.suggest_float("x", 0, 1)
        a, b = (trial.suggest_categorical(name, [False, True]) for name in "ab")
        return trial.suggest_float("y", 0, 1) if condition(x, a, b) else 2

    study, mirror = run(program, trials=20)
    assert whens_of(mirror) == {}
    assert mirror.best().metrics["value"] == study.best_value
    assert any(trial.metadata.get("unused") == ["y"] for trial in mirror.trials())


@pytest.mark.parametrize("later", [(0, 5), (0, 20), (20, 30)])
def test_the_space_follows_an_edited_range(run, later):
    def within(low, high):
        return lambda t: t.suggest_float("x", low, high) + t.suggest_int("n", low, high)

    _, mirror = run(within(0, 10), within(*later), trials=4)
    assert [(each["low"], each["high"]) for each in mirror.parameters] == [later, later]
    assert mirror.spec_revision <= 3


def test_a_narrowed_count_drops_the_layers_that_it_cannot_reach(run):
    def up_to(most):
        return lambda t: sum(
            t.suggest_float(f"x{n}", 0, 1) for n in range(t.suggest_int("layers", 1, most))
        )

    _, mirror = run(up_to(3), up_to(2), trials=5)
    assert whens_of(mirror) == {"x1": {"layers": {2}}}


def test_the_space_follows_a_parameter_that_is_added_and_one_that_is_removed(run):
    _, mirror = run(
        bowl, lambda t: t.suggest_float("x", -5, 5) + t.suggest_int("z", 0, 9), trials=10
    )
    assert list(parameters_of(mirror)) == ["x", "z"]


def test_bounds_that_are_sums_of_parameters_become_linear_rules(run):
    def mixture(trial):
        a = trial.suggest_float("a", 0, 1)
        b = trial.suggest_float("b", 0, 1 - a)
        c = trial.suggest_float("c", 0, 1 - a - b)
        wide = trial.suggest_int("wide", 8, 256)
        return c + trial.suggest_int("narrow", 4, wide) + trial.suggest_float("d", a / 3, 2)

    _, mirror = run(mixture, trials=20)
    rules = [(r["coefficients"], r.get("at_least"), r.get("at_most")) for r in mirror.constraints]
    assert rules == [
        ({"a": 1, "b": 1}, None, 1),
        ({"a": 1, "b": 1, "c": 1}, None, 1),
        ({"wide": -1, "narrow": 1}, None, 0),
        ({"a": -1 / 3, "d": 1}, 0, None),
    ]
    assert parameters_of(mirror)["narrow"]["high"] == 256
    assert mirror.spec_revision <= 4
    assert not any(each.raw.get("suggested") for each in mirror.trials()[5:])
    assert mirror.counts["complete"] == len(mirror.trials())


def test_a_range_for_each_branch_becomes_an_expression(run):
    def program(trial):
        is_sgd = trial.suggest_categorical("optimizer", ["sgd", "it's adam"]) == "sgd"
        return trial.suggest_float("lr", *((1e-2, 1) if is_sgd else (1e-5, 1e-3)), log=True)

    _, mirror = run(program, trials=12)
    assert [rule["type"] for rule in mirror.constraints] == ["expression"] * 2
    assert not any(each.raw.get("suggested") for each in mirror.trials()[4:])


def test_a_range_that_follows_no_rule_teaches_by_infeasible_trials(run):
    def program(trial):
        x = trial.suggest_float("x", -1, 1)
        return trial.suggest_float("y", 0, math.sqrt(1 - x * x) ** 3)

    study, mirror = run(program, trials=25)
    assert all(t.params["y"] <= t.distributions["y"].high for t in study.trials)
    turned_down = mirror.trials(status="infeasible")
    assert turned_down
    assert all(t.parameters["y"] > (1 - t.parameters["x"] ** 2) ** 1.5 for t in turned_down)
    assert mirror.spec_revision < 10


def test_a_space_that_is_used_up_repeats_and_says_so(run, caplog):
    study, _ = run(lambda trial: trial.suggest_int("n", 1, 3), trials=6)
    assert {trial.params["n"] for trial in study.trials[:3]} == {1, 2, 3}
    assert caplog.text.count("every configuration has been tried") == 1


def test_a_study_made_by_hand_keeps_what_the_program_does_not_contradict(client, new_sampler, name):
    parameters = [
        categorical("kind", ["a", "b"]),
        integer("n", 0, 99, when={"kind": ["a"]}),
        integer("m", 0, 99, when={"kind": ["b"]}),
    ]
    rules = [linear({"n": 1}, at_most=9)]
    mirror = client.create_study(
        name, parameters, {"gain": "maximize"}, constraints=rules, algorithm="random", seed=0
    )

    def program(trial):
        is_a = trial.suggest_categorical("kind", ["a", "b"]) == "a"
        return trial.suggest_int("n" if is_a else "m", 0, 99)

    study = optuna.create_study(direction="maximize", sampler=new_sampler(name=name))
    study.optimize(program, n_trials=8)
    assert mirror.refresh().spec_revision == 1
    assert all(trial.params.get("n", 0) <= 9 for trial in study.trials)
    assert_holds_what_was_run(mirror, study)
