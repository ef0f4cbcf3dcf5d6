import optuna
import pytest
from optuna.trial import TrialState

from nextbest_client.optuna import NextbestPruner, NextbestSampler
from tests.client.optuna.support import assert_holds_what_was_run, mirror_of
from tests.client.support import Network, refuse


def training(trial):
    floor = trial.suggest_float("floor", 0, 10)
    for step in range(1, 11):
        trial.report(loss := floor + 1 / step, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def test_poor_trials_are_pruned_and_good_ones_run_to_their_end(client, new_study):
    study = new_study(pruner=NextbestPruner())
    for floor in (1, 2, 1.5, 2.5, 3, 1.2, 1.8, 2.2, 9, 0.1):
        study.enqueue_trial({"floor": floor})
    study.optimize(training, n_trials=10)
    poor, good = study.trials[-2:]
    assert (poor.state, good.state) == (TrialState.PRUNED, TrialState.COMPLETE)
    assert poor.last_step < 6
    mirror = mirror_of(client, study)
    assert_holds_what_was_run(mirror, study)
    for ours, theirs in zip(mirror.trials(), study.trials, strict=True):
        assert {each["step"]: each["value"] for each in ours.reports} == theirs.intermediate_values
        assert (ours.status == "stopped") == (theirs.state == TrialState.PRUNED)


def test_an_outage_costs_a_trial_its_pruning_but_not_its_result(connect, caplog):
    network = Network()
    client = connect(transport=network, retry_seconds=0)
    study = optuna.create_study(sampler=NextbestSampler(client), pruner=NextbestPruner())
    network.plan("/report", refuse)
    study.optimize(training, n_trials=2)
    assert caplog.text.count("Trial 1 goes on without pruning") == 1
    assert len(mirror_of(client, study).trial(2).reports) == 10


def test_it_needs_the_sampler():
    study = optuna.create_study(pruner=NextbestPruner())
    with pytest.raises(TypeError, match=r"needs a NextbestSampler, and .* is TPESampler"):
        study.optimize(training, n_trials=1)
