from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest

from nextbest_client.optuna import import_study
from tests.client.optuna.support import (
    MODEL_WHENS,
    assert_holds_what_was_run,
    bowl,
    model_choice,
    whens_of,
)
from tests.client.support import statuses


@pytest.fixture
def source():
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(0))


def test_the_space_and_the_trials_come_across_and_the_study_goes_on(
    client, source, name, new_sampler
):
    source.optimize(model_choice, n_trials=230)
    moved = import_study(client, source, name=name)
    assert (moved.name, moved.counts["complete"], whens_of(moved)) == (name, 230, MODEL_WHENS)
    assert moved.best().metrics["value"] == source.best_value
    assert source.user_attrs == {}

    source.optimize(model_choice, n_trials=2)
    assert import_study(client, source, name=name).counts["complete"] == 232
    source.sampler = new_sampler(name=name)
    source.optimize(model_choice, n_trials=1)
    assert_holds_what_was_run(moved, source)
    assert moved.trial(233).origin == "model"


def test_states_curves_and_constraints_come_too(client, source):
    def program(trial):
        value = bowl(trial)
        trial.set_constraint("size", 1 if trial.number else -1)
        trial.report(100 - 200 * trial.number, 3)
        if trial.number == 2:
            raise optuna.TrialPruned
        return [value + 100, value, None, None][trial.number]

    source.optimize(program, n_trials=4)
    bowl(source.ask())
    source.enqueue_trial({"x": 0})
    moved = import_study(client, source)
    assert statuses(moved) == ["complete", "complete", "stopped", "failed"]
    assert [(each["step"], each["value"]) for each in moved.trial(3).reports] == [(3, -300)]
    assert moved.best().trial == 1


def test_trials_of_an_earlier_range_are_kept_outside_the_present_one(client, source):
    source.optimize(lambda trial: trial.suggest_int("n", 100, 200, step=25), n_trials=3)
    source.optimize(lambda trial: trial.suggest_int("n", 1, 9, step=2), n_trials=3)
    moved = import_study(client, source)
    assert [moved.parameters[0][field] for field in ("low", "high", "step")] == [1, 9, 2]
    assert_holds_what_was_run(moved, source)


def test_imports_at_the_same_time_add_each_trial_once(client, source, name):
    source.optimize(model_choice, n_trials=20)
    with ThreadPoolExecutor(4) as threads:
        moved, *_ = threads.map(lambda _: import_study(client, source, name), range(4))
    assert_holds_what_was_run(moved, source)


def test_a_study_without_parameters_is_refused(client, source):
    with pytest.raises(ValueError, match="no space to import"):
        import_study(client, source)


def test_arguments_of_the_wrong_kind_are_named(client, source):
    with pytest.raises(TypeError, match="given: Study, Client"):
        import_study(source, client)
    with pytest.raises(TypeError, match=r"optuna\.load_study.*given: Client, str"):
        import_study(client, source.study_name)
