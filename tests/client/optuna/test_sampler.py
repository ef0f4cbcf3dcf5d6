"""The life of trials and studies under the sampler."""

import copy
import math
import multiprocessing
import pickle

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

from nextbest_client import Client, InvalidRequestError, NextbestError, UnreachableError, integer
from nextbest_client.optuna import NextbestSampler
from tests.client.optuna.support import (
    MODEL_WHENS,
    assert_holds_what_was_run,
    bowl,
    mirror_of,
    model_choice,
    whens_of,
)
from tests.client.support import Network, refuse, reserve_dead_port, statuses, url_of

BOWL = dict.fromkeys("xy", FloatDistribution(-5, 5))


def params_of(study):
    return [trial.params for trial in study.trials]


def test_it_finds_a_constrained_optimum_and_repeats_itself_by_seed(client):
    def program(trial):
        value = bowl(trial)
        trial.set_constraint("left", trial.params["x"])
        return value

    def run(seed, trials):
        study = optuna.create_study(sampler=NextbestSampler(client, seed=seed))
        study.optimize(program, n_trials=trials)
        return study

    study, again, other = run(0, 20), run(0, 8), run(1, 2)
    assert study.best_value < 1.1
    assert mirror_of(client, study).best().parameters == study.best_params
    assert params_of(again) == params_of(study)[:8]
    assert all(a != b for a, b in zip(params_of(other), params_of(study), strict=False))
    assert len({each.user_attrs["nextbest_study"] for each in (study, again, other)}) == 3


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_several_objectives_keep_their_names_and_their_front(client, new_sampler):
    sampler = new_sampler(constraints_func=lambda trial: [trial.params["y"]])
    study = optuna.create_study(directions=["minimize", "maximize"], sampler=sampler)
    study.set_metric_names(["loss", "speed"])
    study.optimize(lambda trial: (bowl(trial), trial.params["x"]), n_trials=10)
    mirror = mirror_of(client, study)
    assert mirror.objectives == {"loss": "minimize", "speed": "maximize"}
    front = {trial.values[0] for trial in study.best_trials}
    assert {entry.metrics["loss"] for entry in mirror.all_best()} == front
    assert all(trial.params["y"] <= 0 for trial in study.best_trials)


def test_too_many_objectives_are_refused_before_any_evaluation(new_study):
    with pytest.raises(ValueError, match="at most 4 objectives"):
        new_study(directions=["minimize"] * 5).ask(BOWL)


def test_constraints_may_be_many_and_one_that_is_not_set_is_kept(client, new_study):
    def program(trial):
        value = bowl(trial)
        for number in range(20):
            trial.set_constraint(str(number), trial.params["x"] if number == 19 else -1)
        if trial.params["y"] < -2 or not trial.number:
            trial.set_constraint("low", 1)
        return value

    study = new_study()
    study.optimize(program, n_trials=12)
    mirror = mirror_of(client, study)
    assert len(mirror.constraints) == 16
    assert mirror.best().parameters == study.best_params


def test_a_constraint_that_is_first_set_late_was_kept_by_the_trials_before(client, new_study):
    def program(trial):
        bowl(trial)
        if trial.number == 3:
            trial.set_constraint("late", 1)
        return [1, 0, 2, -1, 3][trial.number]

    study = new_study()
    study.optimize(program, n_trials=3)
    mirror = mirror_of(client, study)
    mirror.trial(2).exclude()
    study.optimize(program, n_trials=2)
    assert mirror.best().metrics == {"value": 1, "constraint late": -1}
    assert [len(each.raw.get("replaced", ())) for each in mirror.trials()] == [1, 0, 1, 0, 0]
    assert mirror.trial(2).excluded
    assert_holds_what_was_run(mirror, study)


def test_failed_pruned_and_infinite_trials_are_recorded_as_such(client, new_study):
    def program(trial):
        bowl(trial)
        if trial.number == 4:
            raise RuntimeError("broken")
        if trial.number == 5:
            for step in range(200):
                trial.report(math.nan if step == 199 else step, step)
        if trial.number in (5, 6):
            raise optuna.TrialPruned
        return [math.nan, 1.0, math.inf, -math.inf, None, None, None, 2.0][trial.number]

    study = new_study()
    study.optimize(program, n_trials=8, catch=RuntimeError)
    mirror = mirror_of(client, study)
    assert statuses(mirror) == [
        *("failed", "complete", "infeasible", "infeasible"),
        *("failed", "stopped", "infeasible", "complete"),
    ]
    reports = mirror.trial(6).reports
    assert (len(reports), reports[-1]["step"], reports[-1]["diverged"]) == (50, 199, True)
    assert_holds_what_was_run(mirror, study)


def test_a_trial_that_fails_halfway_says_nothing_of_conditions(client, new_study):
    def program(trial):
        if trial.suggest_categorical("a", [0, 1]) and trial.number < 4:
            raise RuntimeError("broken")
        return bowl(trial)

    study = new_study()
    study.optimize(program, n_trials=6, catch=RuntimeError)
    mirror = mirror_of(client, study)
    assert whens_of(mirror) == {}
    assert_holds_what_was_run(mirror, study)


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_and_added_trials_are_held_as_they_were_run(client, new_study):
    study = new_study()
    study.add_trial(optuna.create_trial(params={"x": 0.0, "y": 0.0}, distributions=BOWL, value=5))
    for params in ({"x": 1, "y": -2}, {"y": 3}, {"x": 7, "y": 0}, {"x": -9}, {"x": 1, "y": -2}):
        study.enqueue_trial(params)
    study.optimize(bowl, n_trials=6)
    mirror = mirror_of(client, study)
    assert_holds_what_was_run(mirror, study)
    assert [(each["low"], each["high"]) for each in mirror.parameters] == [(-5, 5)] * 2
    partial = mirror.trial(3)
    assert (partial.origin, partial.raw.get("suggested")) == ("initial", None)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_the_rest_is_chosen_to_suit_a_partly_fixed_sampler(client, new_study):
    study = new_study()
    study.optimize(model_choice, n_trials=12)
    study.sampler = optuna.samplers.PartialFixedSampler({"model": "forest"}, study.sampler)
    study.optimize(model_choice, n_trials=4)
    assert not any(each.raw.get("suggested") for each in mirror_of(client, study).trials()[12:])


def test_a_batch_is_pending_until_it_is_told_in_any_order(client, new_study):
    study = new_study()
    trials = [study.ask(BOWL) for _ in range(6)]
    mirror = mirror_of(client, study)
    assert statuses(mirror) == ["pending"] * 5
    for trial in reversed(trials):
        study.tell(trial.number, trial.params["x"])
    assert_holds_what_was_run(mirror, study)


def test_threads_share_a_branching_study(client, new_study):
    study = new_study()
    study.optimize(model_choice, n_trials=24, n_jobs=4)
    assert_holds_what_was_run(mirror_of(client, study), study)


def test_hyperbands_view_of_the_study_hides_nothing(client, new_study):
    def program(trial):
        trial.report(value := bowl(trial), 1)
        trial.should_prune()
        return value

    study = new_study(pruner=optuna.pruners.HyperbandPruner(max_resource=27))
    study.optimize(program, n_trials=6)
    assert_holds_what_was_run(mirror_of(client, study), study)


def open_shared(path, sampler=None):
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(path)))
    return optuna.create_study(
        study_name="shared", storage=storage, sampler=sampler, load_if_exists=True
    )


def work(path, sampler):
    open_shared(path, sampler).optimize(model_choice, n_trials=6)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_with_one_seed_share_a_storage_and_a_study(client, new_sampler, tmp_path):
    study = open_shared(path := tmp_path / "journal")
    study.optimize(model_choice, n_trials=3)
    # This leaves the client with an open connection, which its forks must not use.
    before = len(client.studies())
    forked = multiprocessing.get_context("fork")
    workers = [forked.Process(target=work, args=(path, new_sampler())) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 3
    assert len(client.studies()) == before + 1
    assert_holds_what_was_run(mirror_of(client, study), study)


def test_a_study_is_resumed_also_when_its_nextbest_study_is_gone(client, new_sampler, tmp_path):
    def resume(trials):
        study = optuna.create_study(
            study_name="kept", storage=storage, sampler=new_sampler(), load_if_exists=True
        )
        study.optimize(model_choice, n_trials=trials)
        mirror = mirror_of(client, study)
        assert_holds_what_was_run(mirror, study)
        return study, mirror

    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/optuna.db")
    _, first = resume(8)
    study, second = resume(8)
    assert second.id == first.id
    second.delete()
    study.optimize(model_choice, n_trials=2)
    mirror_of(client, study).delete()
    _, third = resume(7)
    assert (third.name, whens_of(third)) == (first.name, MODEL_WHENS)
    storage.engine.dispose()


def test_a_trial_of_a_dead_process_is_failed_once_optuna_says_so(client, new_study, new_sampler):
    study = new_study()
    study.optimize(bowl, n_trials=1)
    lost = study.ask(BOWL)
    study._storage.set_trial_state_values(lost._trial_id, TrialState.FAIL)
    study.sampler = new_sampler()
    assert statuses(study.sampler.nextbest_study(study)) == ["complete", "failed"]


def test_an_enqueued_trial_that_is_cancelled_is_left_out(client, new_study):
    study = new_study()
    study.enqueue_trial({"x": 0})
    study._storage.set_trial_state_values(study.trials[0]._trial_id, TrialState.FAIL)
    study.optimize(bowl, n_trials=2)
    assert statuses(mirror_of(client, study)) == ["complete"] * 2


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_as_the_original_would(client, new_study, duplicate):
    whole, study = new_study(), new_study()
    whole.optimize(bowl, n_trials=5)
    study.optimize(bowl, n_trials=3)
    study = duplicate(study)
    study.optimize(bowl, n_trials=2)
    assert params_of(study) == params_of(whole)
    assert_holds_what_was_run(mirror_of(client, study), study)


def test_a_pickle_holds_no_token(server):
    with Client(server.url, "nbt_secret") as client:
        assert b"secret" not in pickle.dumps(NextbestSampler(client))


def test_a_study_copied_by_optuna_gets_its_own(new_study, new_sampler):
    study = new_study()
    study.optimize(bowl, n_trials=2)
    storage = study._storage
    optuna.copy_study(
        from_study_name=study.study_name,
        from_storage=storage,
        to_storage=storage,
        to_study_name="b",
    )
    other = optuna.load_study(study_name="b", storage=storage, sampler=study.sampler)
    other.optimize(bowl, n_trials=1)
    assert [len(s.sampler.nextbest_study(s).trials()) for s in (study, other)] == [2, 3]


def test_a_script_that_is_run_again_adds_to_the_named_study(client, new_sampler, name):
    for _ in range(2):
        study = optuna.create_study(sampler=new_sampler(name=name))
        study.optimize(model_choice, n_trials=20)
    mirror = mirror_of(client, study)
    assert (mirror.name, mirror.counts["complete"], whens_of(mirror)) == (name, 40, MODEL_WHENS)


@pytest.mark.parametrize(
    ("parameter", "direction", "cause"),
    [("x", "maximize", "directions"), ("tilt", "minimize", "none of the Optuna study's")],
)
def test_a_named_study_of_something_else_is_left_alone(
    client, new_sampler, name, parameter, direction, cause
):
    other = client.create_study(name, [integer(parameter, 0, 9)], {"value": direction})
    with pytest.raises(ValueError, match=f"{name} does not fit: .*{cause}"):
        optuna.create_study(sampler=new_sampler(name=name)).optimize(bowl, n_trials=1)
    assert (other.refresh().spec_revision, other.trials()) == (1, [])


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ({}, []),
        ({"algorithm": {"name": "random"}}, []),
        ({"noisy": True}, ["noisy"]),
        ({"algorithm": "bo", "warm_start": "other"}, ["algorithm", "warm_start"]),
    ],
)
def test_options_that_an_existing_study_lacks_are_named(new_sampler, name, caplog, options, unused):
    for each in ({}, options):
        optuna.create_study(sampler=new_sampler(name=name, **each)).optimize(bowl, n_trials=2)
    assert caplog.messages == [
        f"{name} exists already, and keeps its own `{each}`. To change that, give a new `name`."
        for each in unused
    ]


@pytest.mark.parametrize("options", [{"name": "two words"}, {"algorithm": "tpe"}, {"seed": -1}])
def test_wrong_options_are_refused_before_any_evaluation(new_sampler, options):
    with pytest.raises(InvalidRequestError, match=next(iter(options))):
        optuna.create_study(sampler=new_sampler(**options)).ask(BOWL)


def test_a_trial_that_is_interrupted_in_its_ask_is_given_back(connect):
    def interrupt(request, deliver):
        deliver(request).read()
        raise KeyboardInterrupt

    client = connect(transport=(network := Network()))
    study = optuna.create_study(sampler=NextbestSampler(client))
    network.plan("/ask", interrupt)
    with pytest.raises(KeyboardInterrupt):
        study.optimize(bowl, n_trials=2)
    assert statuses(mirror_of(client, study)) == ["complete", "expired"]


def test_private_servers_know_of_each_others_running_trials(client, name, monkeypatch):
    monkeypatch.setattr("nextbest_client.optuna._server._local_client", lambda: client)
    storage = optuna.storages.InMemoryStorage()
    shared = {"study_name": "shared", "storage": storage, "load_if_exists": True}
    one, other = (
        optuna.create_study(sampler=NextbestSampler(seed=0, name=name + end), **shared)
        for end in "ab"
    )
    one.optimize(bowl, n_trials=1)
    first, second = one.ask(BOWL), other.ask(BOWL)
    assert first.params != second.params
    pending = client.study(f"{name}b").trials(status="pending")
    assert [each.parameters for each in pending] == [first.params, second.params]
    one.tell(first, 1)
    other.tell(second, 2)
    assert_holds_what_was_run(client.study(f"{name}b"), other)


def test_the_private_server_of_a_forked_process_leaves_nothing_behind(
    start_script, tmp_path, monkeypatch
):
    source = """
        import multiprocessing
        import optuna
        from nextbest_client.optuna import NextbestSampler

        def work():
            study = optuna.create_study(sampler=NextbestSampler(algorithm="random"))
            study.optimize(lambda trial: trial.suggest_int("n", 0, 9), n_trials=1)

        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
        raise SystemExit(worker.exitcode)
    """
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = start_script(source)
    _, errors = script.communicate(timeout=200)
    assert script.returncode == 0, errors
    assert not list(tmp_path.glob("nextbest*"))


def test_a_closed_study_is_an_error(client, new_study):
    study = new_study()
    study.optimize(bowl, n_trials=1)
    mirror_of(client, study).close()
    with pytest.raises(NextbestError, match="is closed"):
        study.optimize(bowl, n_trials=1)


def test_a_server_that_is_down_ends_the_first_trial_whatever_is_caught():
    with reserve_dead_port() as holder, Client(url_of(holder), retry_seconds=0) as client:
        study = optuna.create_study(sampler=NextbestSampler(client))
        with pytest.raises(UnreachableError, match="No server answers"):
            study.optimize(bowl, n_trials=5, catch=Exception)
    assert params_of(study) == [{}]


def test_a_result_that_an_outage_kept_back_is_sent_later(connect):
    def program(trial):
        value = bowl(trial)
        if trial.number == 2:
            network.plan("/tell", refuse)
        return value

    network = Network()
    client = connect(transport=network, retry_seconds=0)
    study = optuna.create_study(sampler=NextbestSampler(client, algorithm="random"))
    with pytest.raises(UnreachableError):
        study.optimize(program, n_trials=5)
    assert study.trials[-1].state == TrialState.COMPLETE
    study.optimize(program, n_trials=1)
    assert_holds_what_was_run(mirror_of(client, study), study)


def test_a_client_must_be_one():
    with pytest.raises(
        TypeError, match=r"must be a Client or None, not a int.*NextbestSampler\(seed="
    ):
        NextbestSampler(0)


def test_without_the_server_package_it_says_what_to_do(start_script):
    source = """
        import sys
        sys.modules.update(dict.fromkeys(["nextbest", "torch"]))
        from nextbest_client.optuna import NextbestSampler
        NextbestSampler()
    """
    assert "Pass `Client(url)` for a running one" in start_script(source).communicate()[1]
