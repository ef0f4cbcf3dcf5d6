"""Changing the spec of a running study: the request, and what becomes of the trials."""

from tests.support.api import RANDOM, expect, faults, problem, spec
from tests.support.histories import row


def whole(name, low, high, **fields):
    return {"name": name, "type": "integer", "low": low, "high": high, **fields}


def real(name, low, high, **fields):
    return {"name": name, "type": "float", "low": low, "high": high, **fields}


def labels(name, *values, **fields):
    return {"name": name, "type": "categorical", "values": values, **fields}


def asked(study, count, name="x"):
    return sorted(trial["parameters"][name] for trial in study.ask(count)["trials"])


def best(study):
    return [(entry["trial"], entry["parameters"]) for entry in study.best()]


def preview(study, **body):
    return study.http.patch(study.path, json=body, params={"dry_run": True})


def test_a_range_is_narrowed_and_widened_and_no_trial_is_lost(create):
    study = create([whole("x", 0, 9)])
    before = study.add(*(row({"x": x}, x) for x in (1, 2, 8, 9)))
    assert expect(study.get())["spec_revision"] == 1
    assert expect(study.patch(parameters=[whole("x", 0, 5)]))["spec_revision"] == 2
    assert study.trials() == [*before[:2], *(each | {"outside": True} for each in before[2:])]
    assert best(study) == [(2, {"x": 2})]
    assert asked(study, 9) == [0, 3, 4, 5]
    expect(study.patch(parameters=[whole("x", 0, 11)]))
    assert study.trials()[:4] == before
    assert best(study) == [(4, {"x": 9})]
    assert asked(study, 9) == [6, 7, 10, 11]


def test_a_new_parameter_needs_its_earlier_value_and_a_removed_one_is_ignored(create):
    x, mode = whole("x", 0, 1), labels("mode", "a", "b")
    study = create([x], algorithm=RANDOM)
    study.add(row({"x": 0}, 1), row({"x": 1}, 2))
    assert "trial 1" in faults(study.patch(parameters=[mode, x]))["earlier_values.mode"]
    expect(study.patch(parameters=[mode, x], earlier_values={"mode": "b"}))
    first = study.trials()[0]
    assert (first["parameters"], first["earlier_values"]) == ({"x": 0}, {"mode": "b"})
    assert best(study) == [(2, {"mode": "b", "x": 1})]
    trials = study.ask(4)["trials"]
    assert [trial["parameters"]["mode"] for trial in trials] == ["a", "a"]
    for trial in trials:
        study.tell(trial, 5 - 9 * trial["parameters"]["x"])

    expect(study.patch(parameters=[x]))
    assert [(each["parameters"], each["metrics"]) for each in study.best()] == [
        ({"x": 0}, {"reward": 3})
    ]
    assert study.ask()["reason"] == "exhausted"
    # Every trial has a value already: its own, or the one that was given.
    expect(study.patch(parameters=[x, mode]))
    assert study.best()[0]["parameters"] == {"x": 0, "mode": "a"}
    assert study.ask()["reason"] == "exhausted"


def test_a_dry_run_reports_the_difference_and_changes_nothing(create):
    study = create([whole("x", 0, 9), whole("y", 0, 1)], baseline={"x": 1, "y": 0})
    study.add(row({"x": 9, "y": 0}, 1), row({"x": 2, "y": 0}, 1), {"parameters": {"x": 8, "y": 1}})
    body = {"parameters": [whole("x", 0, 5), whole("z", 0, 1)], "baseline": {"x": 2, "z": 0}}
    assert list(faults(preview(study, **body))) == ["earlier_values.z"]
    before = expect(study.get()), study.trials()
    assert expect(preview(study, **body, earlier_values={"z": 0}, budget=7)) == {
        "spec_revision": 1,
        "changed": ["parameters", "baseline", "earlier_values", "budget"],
        "parameters": [
            {"name": "x", "before": whole("x", 0, 9, step=1), "after": whole("x", 0, 5, step=1)},
            {"name": "z", "before": None, "after": whole("z", 0, 1, step=1)},
            {"name": "y", "before": whole("y", 0, 1, step=1), "after": None},
        ],
        "baseline": [
            {"name": "x", "before": 1, "after": 2},
            {"name": "z", "before": None, "after": 0},
            {"name": "y", "before": 0, "after": None},
        ],
        "trials": 3,
        "trials_outside": 2,
        "trials_back": 0,
        "queued_dropped": 1,
    }
    assert (expect(study.get()), study.trials()) == before


def test_a_change_can_be_sent_again_and_a_stale_revision_is_refused(create):
    study = create([whole("x", 0, 9)])
    study.add(row({"x": 1}, 1))
    body = {"parameters": [whole("x", 0, 9), whole("y", 0, 9)], "earlier_values": {"y": 3}}

    def with_key():
        headers = {"Idempotency-Key": "k"}
        return study.http.patch(study.path, json=body | {"spec_revision": 1}, headers=headers)

    changed = expect(with_key())
    assert expect(with_key()) == expect(study.patch(**body)) == changed
    assert problem(study.patch(**body, spec_revision=1), 409)["code"] == "spec_changed"
    problem(study.patch(budget=5, spec_revision=3), 409)
    assert expect(study.patch(budget=5, spec_revision=2))["spec_revision"] == 2


def test_the_first_and_the_present_spec_create_the_same_study(create, http):
    first, second, third = ([whole("x", 0, high)] for high in (3, 4, 5))
    study = create(first)
    expect(study.patch(parameters=second))
    present = expect(study.patch(parameters=third, budget=9))
    as_read = {k: v for k, v in present.items() if k not in ("id", "state", "counts", "created_at")}
    for body in (spec(study.name, first), spec(study.name, third, budget=9), as_read):
        assert expect(http.post("/v1/studies", json=body)) == present
    assert (
        "parameters"
        in problem(http.post("/v1/studies", json=spec(study.name, second)), 409)["detail"]
    )


def test_the_defaults_of_the_algorithm_are_chosen_again(create):
    study = create([whole("x", 0, 9)], algorithm={"initial_trials": 1})
    study.add(row({"x": 1}, 1), row({"x": 7}, 2))
    before = expect(study.get())
    after = expect(study.patch(parameters=[real("x", 0, 9)]))
    assert [each["algorithm"]["name"] for each in (before, after)] == ["gbo", "bo"]
    assert (after["algorithm"]["kernel"], after["algorithm"]["initial_trials"]) == ("matern", 1)
    assert after["seed"] == before["seed"]
    assert study.ask_one()["origin"] == "model"
