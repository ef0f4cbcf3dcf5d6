"""Random sequences of calls, sent to a real server and to a model that must agree with it."""

import uuid
from contextlib import contextmanager

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.api.effort import effort
from tests.api.life_cycle_model import INSTANT, LONG, ConflictError, Study
from tests.support.api import RANDOM, StudyApi, expect, problem

PARAMETERS = [
    {"name": "tilt", "type": "ordinal", "values": [2, 4, 6]},
    {"name": "on", "type": "boolean"},
    {"name": "band", "type": "categorical", "values": ["n78"]},
]
SPACE = [{"tilt": tilt, "on": on, "band": "n78"} for tilt in (2, 4, 6) for on in (False, True)]
SIGNS = {"maximize": 1, "minimize": -1}

budgets = st.none() | st.integers(1, 8)
leases = st.sampled_from([None, INSTANT, LONG])
keys = st.sampled_from([None, None, "k", "l"])
outcomes = st.sampled_from([0, 1, 1.0, -2.5, "failed", "infeasible"])
spellings = st.sampled_from([("value",), ("metrics",), ("value", "metrics")])
# Counted back from the latest trial, and around.
picks = st.integers(0, 7)
with_trials = precondition(lambda self: self.model.trials)


def tell_fields(outcome, spelling=("value",)):
    if outcome is None or isinstance(outcome, str):
        return {"status": outcome}
    fields = {"value": outcome, "metrics": {"reward": outcome}}
    return {name: fields[name] for name in spelling}


def metrics_of(trial):
    return None if trial.value is None else {"reward": trial.value}


class LifeCycle(RuleBasedStateMachine):
    def __init__(self, http):
        super().__init__()
        self.api = StudyApi(http, f"life-{uuid.uuid4().hex}")
        self.ids = {}

    @initialize(direction=st.sampled_from(list(SIGNS)), budget=budgets, lease=leases)
    def create(self, direction, budget, lease):
        fields = {"objectives": {"reward": direction}, "budget": budget, "lease_seconds": lease}
        StudyApi.create(
            self.api.http, self.api.name, PARAMETERS, algorithm=RANDOM, seed=1, **fields
        )
        self.model = Study(SPACE, SIGNS[direction], budget, lease)

    def teardown(self):
        self.api.http.delete(self.api.path)

    @rule(count=st.sampled_from([1, 2, 5]), lease=leases, key=keys)
    def ask(self, count, lease, key):
        reply = self.api.post("/ask", key, count=count, lease_seconds=lease, wait=120)
        given = reply.json().get("trials", [])
        with self.judging(reply):
            trials, reason = self.model.ask(count, lease, key, [t["parameters"] for t in given])
            assert reply.json()["status"] == "done"
            assert [trial["number"] for trial in given] == [trial.number for trial in trials]
            assert reply.json()["reason"] == reason

    @rule(times=st.integers(2, 5), releasing=st.booleans())
    def lose_trials_in_a_row(self, times, releasing):
        """Chance alone would seldom reach the last retry."""
        for _ in range(times):
            self.ask(1, LONG if releasing else INSTANT, None)
            if releasing and self.model.trials:
                self.release(0)

    @rule(
        rows=st.lists(
            st.tuples(st.sampled_from(SPACE), st.none() | outcomes), min_size=1, max_size=2
        ),
        key=keys,
        names=st.sampled_from([("tilt", "on"), ("band", "on", "tilt")]),
    )
    def add(self, rows, key, names):
        sent = [
            {"parameters": {name: parameters[name] for name in names}} | tell_fields(outcome)
            for parameters, outcome in rows
        ]
        reply = self.api.post("/trials", key, trials=sent)
        with self.judging(reply, 201):
            for trial, shown in zip(self.model.add(rows, key), reply.json()["trials"], strict=True):
                self.compare(trial, shown)

    @with_trials
    @rule(pick=picks, outcome=outcomes, spelling=spellings, message=st.sampled_from([None, "m"]))
    def tell(self, pick, outcome, spelling, message):
        trial, path = self.choose(pick)
        reply = self.api.post(f"{path}/tell", message=message, **tell_fields(outcome, spelling))
        with self.judging(reply):
            self.model.tell(trial, outcome)
            self.compare(trial, reply.json())

    @with_trials
    @rule(pick=picks)
    def heartbeat(self, pick):
        trial, path = self.choose(pick)
        with self.judging(reply := self.api.post(f"{path}/heartbeat")):
            self.model.heartbeat(trial)
            self.compare(trial, reply.json())

    @with_trials
    @rule(pick=picks)
    def release(self, pick):
        trial, path = self.choose(pick)
        with self.judging(reply := self.api.post(f"{path}/release")):
            self.model.release(trial)
            self.compare(trial, reply.json())

    @with_trials
    @rule(pick=picks, excluded=st.booleans())
    def exclude(self, pick, excluded):
        trial, path = self.choose(pick)
        with self.judging(reply := self.api.patch(path, excluded=excluded)):
            self.model.exclude(trial, excluded)
            self.compare(trial, reply.json())

    @rule(
        change=st.tuples(st.just("budget"), budgets)
        | st.tuples(st.just("lease_seconds"), leases)
        | st.tuples(st.just("state"), st.sampled_from(["open", "closed"]))
    )
    def change_study(self, change):
        field, value = change
        assert expect(self.api.patch(**{field: value}))[field] == value
        setattr(self.model, field, value)

    @invariant()
    def every_view_agrees_with_the_model(self):
        for trial, shown in zip(self.model.trials, self.api.trials(), strict=True):
            self.compare(trial, shown)
        assert self.api.counts() == self.model.counts()
        assert [
            (each["trial"], each["parameters"], each["metrics"]) for each in self.api.best()
        ] == [(trial.number, trial.parameters, metrics_of(trial)) for trial in self.model.best()]

    @contextmanager
    def judging(self, reply, status=200):
        assert reply.status_code in (status, 409), reply.text
        try:
            yield
        except ConflictError:
            problem(reply, 409)
        else:
            expect(reply, status)
        self.model.let_time_pass()

    def choose(self, pick):
        """A trial and its path: by number or by id, in turn."""
        trial = self.model.trials[-1 - pick % len(self.model.trials)]
        return trial, f"/trials/{self.ids[trial.number] if pick % 2 else trial.number}"

    def compare(self, trial, shown):
        assert shown["id"] == self.ids.setdefault(trial.number, shown["id"])
        assert (shown["number"], shown["parameters"]) == (trial.number, trial.parameters)
        assert (shown["status"], shown["excluded"]) == (trial.status, trial.excluded)
        assert shown["metrics"] == metrics_of(trial)
        assert shown["origin"] in (
            ("initial", "model") if trial.origin == "new" else [trial.origin]
        )
        if trial.status == "pending":
            assert (shown["expires_at"] is None) == (trial.lease is None)


def test_any_sequence_of_calls_goes_as_the_manual_says(http):
    run_state_machine_as_test(lambda: LifeCycle(http), settings=effort(12, stateful_step_count=25))
