"""Changing the spec of a running study: the request, and what becomes of the trials."""

import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import RANDOM, StudyApi, expect, faults, problem, spec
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


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"parameters": None}, "parameters"),
        ({"parameters": [whole("x", 5, 1)]}, "parameters[0]"),
        ({"parameters": [whole("y", 0, 9)]}, "baseline.x"),
        ({"objectives": {"other": "minimize"}}, "objectives"),
        ({"baseline": None}, "constraints[0]"),
        ({"groups": [{"name": "g", "parameters": ["y"]}]}, "groups"),
        ({"graph": {"edges": [{"source": "x", "target": "y"}]}}, "graph"),
        ({"earlier_values": {"y": 1}}, "earlier_values.y"),
        ({"earlier_values": {"x": 1}}, "earlier_values.x"),
        ({"earlier_unknown": ["y"]}, "earlier_unknown"),
        (
            {
                "parameters": [whole("x", 0, 9), labels("y", "a", "b")],
                "baseline": {"x": 1, "y": "a"},
                "earlier_values": {"y": "A"},
            },
            "earlier_values.y",
        ),
    ],
)
def test_a_change_that_does_not_fit_names_its_fault_and_changes_nothing(create, body, field):
    limit = {"type": "max_changes", "count": 1}
    study = create([whole("x", 0, 9)], baseline={"x": 1}, constraints=[limit])
    before = expect(study.get())
    assert list(faults(study.patch(**body, budget=3))) == [field]
    assert expect(study.get()) == before


def test_pending_trials_can_be_told_and_what_lies_outside_is_not_handed_out(create):
    study = create([whole("x", 0, 9)], algorithm=RANDOM)
    study.add(*({"parameters": {"x": x}} for x in (9, 8, 1, 7, 2)))
    late, released, retried = study.ask(3)["trials"]
    for trial in (released, retried):
        expect(study.act(trial, "release"))
    limit = {"type": "metric", "metric": "cost", "at_most": 1}
    narrow = [whole("x", 0, 2), whole("y", 5, 5)]
    expect(study.patch(parameters=narrow, earlier_values={"y": 5}, constraints=[limit]))
    assert study.tell(late, 100)["parameters"] == {"x": 9}
    trials = study.ask(9)["trials"]
    assert [(each["origin"], each["parameters"]) for each in trials] == [
        ("retry", {"x": 1, "y": 5}),
        ("imported", {"x": 2, "y": 5}),
        ("initial", {"x": 0, "y": 5}),
    ]
    assert "cost" in faults(study.act(trials[0], "tell", value=1))["metrics"]
    for trial in trials:
        study.tell(trial, trial["parameters"]["x"], metrics={"cost": 0})
    assert expect(study.get())["finished"]
    assert best(study) == [(5, {"x": 2, "y": 5})]
    assert not expect(study.patch(parameters=[whole("x", 0, 9), narrow[1]]))["finished"]
    assert [each["parameters"]["x"] for each in study.ask(2)["trials"]] == [8, 7]


def test_results_are_judged_again_by_other_constraints_and_another_baseline(create):
    study = create([whole("x", 0, 9)], baseline={"x": 1})
    study.add(
        *(row({"x": x}, {"reward": x, "cost": x}, parts={"A": {"load": x}}) for x in range(1, 6))
    )
    relative = {"type": "metric", "metric": "cost", "at_most": 1.5, "relative": True}
    for body, leader in [
        ({"constraints": [{"type": "linear", "coefficients": {"x": 1}, "at_most": 4}]}, 4),
        ({"constraints": [{"type": "metric", "metric": "load", "each": True, "at_most": 2}]}, 2),
        ({"constraints": [relative]}, 1),
        ({"baseline": {"x": 2}}, 3),
        ({"constraints": [{"type": "max_step", "amount": 2}]}, 4),
        ({"constraints": None}, 5),
    ]:
        expect(study.patch(**body))
        assert best(study) == [(leader, {"x": leader})]
        assert study.plan()["result"]["trial"] == leader
    assert study.ask_one()["origin"] != "baseline"
    expect(study.patch(baseline={"x": 6.5}))
    trial = study.ask_one()
    assert (trial["origin"], trial["parameters"]) == ("baseline", {"x": 6.5})


def test_a_result_outside_teaches_the_model_where_it_really_lies(create):
    study = create([real("x", 0, 10)])
    study.add(*(row({"x": x}, 10 * x) for x in (0, 1, 2, 7, 8, 9, 10)))
    expect(study.patch(parameters=[real("x", 0, 5)]))
    assert study.predict({"x": 5})["predicted"]["reward"]["mean"] == pytest.approx(50, abs=5)
    assert study.ask_one()["parameters"] == {"x": 5}
    faults(study.post("/trials", trials=[row({"x": 9}, 1)]))
    faults(study.post("/ask", fixed={"x": 9}))


def test_results_with_a_label_that_is_gone_or_an_unknown_value_teach_and_are_not_tried(create):
    x = whole("x", 0, 9)
    study = create([x, labels("mode", "a", "old")])
    study.add(*(row({"x": n, "mode": "old"}, -abs(n - 6)) for n in range(10)))
    expect(study.patch(parameters=[x, labels("mode", "a")]))
    assert "ruled out 10 results" in expect(study.get("/best"))["message"]
    assert study.ask_one()["parameters"] == {"x": 6, "mode": "a"}
    assert len(asked(study, 20)) == 9
    expect(study.patch(parameters=[x, whole("y", 0, 1)], earlier_unknown=["y"]))
    assert study.best() == []
    chosen = asked(study, 1), asked(study, 30)
    assert (chosen[0], len(chosen[1])) == ([6], 19)
    expect(study.patch(earlier_values={"y": 0}))
    assert best(study) == [(7, {"x": 6, "y": 0})]
    expect(study.patch(earlier_values={"y": 1}))
    assert best(study) == [(7, {"x": 6, "y": 1})]


def test_a_new_parameter_needs_no_earlier_value_where_it_would_have_been_inactive(create):
    kind, depth = labels("kind", "tree", "svm"), whole("depth", 1, 2, when={"kind": ["tree"]})
    study = create([labels("kind", "svm")], algorithm=RANDOM)
    study.add(row({"kind": "svm"}, 1))
    expect(study.patch(parameters=[kind, depth]))
    assert best(study) == [(1, {"kind": "svm"})]
    assert asked(study, 9, "depth") == [1, 2]
    always = whole("depth", 1, 2)
    expect(study.patch(parameters=[kind, always]))
    assert study.best() == []
    expect(study.patch(parameters=[kind, always], earlier_values={"depth": 2}))
    assert best(study) == [(1, {"kind": "svm", "depth": 2})]
    assert [each["parameters"] for each in study.ask(9)["trials"]] == [{"kind": "svm", "depth": 1}]


def test_a_pending_trial_that_ran_without_a_now_inactive_parameter_loses_it(create):
    study = create([labels("kind", "a", "b"), whole("x", 0, 9)])
    (trial,) = study.ask(1, fixed={"kind": "b"})["trials"]
    changed = [labels("kind", "a", "b"), whole("x", 0, 9, when={"kind": ["a"]})]
    expect(study.patch(parameters=changed))
    told = study.tell(trial, 1, parameters={"kind": "b"})
    assert (told["parameters"], told["suggested"]) == ({"kind": "b"}, trial["parameters"])
    assert study.tell(trial, 1, parameters={"kind": "b"}) == told


def test_the_export_has_each_trials_own_values(create):
    study = create([whole("x", 0, 9), labels("gone", "a", "b")])
    study.add(row({"x": 9, "gone": "b"}, 1))
    expect(study.patch(parameters=[real("new", 0, 1), whole("x", 0, 5)], earlier_values={"new": 2}))
    study.add(row({"x": 1, "new": 0.5}, 2))
    lines = csv.DictReader(study.get("/trials", format="csv").text.splitlines())
    assert [(line["new"], line["x"], line["gone"], line["reward"]) for line in lines] == [
        ("2", "9", "b", "1.0"),
        ("0.5", "1", "", "2.0"),
    ]


def test_an_import_that_is_sent_again_after_a_change_gives_the_same_trials(create):
    study = create([whole("x", 0, 9)])
    first = expect(study.post("/trials", "k", trials=[row({"x": 9}, 1)]), 201)["trials"]
    expect(study.patch(parameters=[whole("x", 0, 5), whole("y", 0, 1)], earlier_values={"y": 0}))
    again = expect(study.post("/trials", "k", trials=[row({"x": 9}, 1)]), 201)["trials"]
    assert [each["id"] for each in again] == [each["id"] for each in first]
    assert len(study.trials()) == 1


def test_a_changed_study_warms_another_which_can_change_too(create, http):
    study = create([whole("x", 0, 30)])
    study.add(*(row({"x": x}, -abs(x - 22)) for x in range(0, 31, 2)))
    expect(study.patch(parameters=[whole("y", 0, 1), whole("x", 0, 9)], earlier_values={"y": 1}))
    heir = StudyApi.create(http, f"{study.name}-heir", [whole("x", 0, 9)], warm_start=study.name)
    heir.add(row({"x": 1}, -21), row({"x": 5}, -17))
    assert expect(heir.patch(parameters=[whole("x", 0, 30)]))["algorithm"]["initial_trials"] == 2
    assert 22 in asked(heir, 2)


def test_a_report_that_is_waited_for_is_answered_by_the_new_spec(idle_http, name):
    study = StudyApi.create(idle_http, name, [whole("x", 0, 9)], noisy=True)
    study.add(row({"x": 9}, 1))
    with ThreadPoolExecutor() as pool:
        expect(study.get("/best", wait=0), 202)
        waiting = pool.submit(study.best)
        expect(study.patch(parameters=[whole("x", 0, 5)]))
        assert waiting.result() == []


def test_outdated_results_guide_the_search_and_are_never_best_again(create):
    x, cell = whole("x", 0, 20), whole("cell", 0, 1)
    study = create([x, cell], baseline={"x": 2, "cell": 0})
    study.add(*(row({"x": n, "cell": 0}, 100 - abs(n - 14)) for n in range(0, 21, 2)))
    pending = study.ask_one()
    assert list(faults(study.patch(earlier_outdated=True))) == ["earlier_outdated"]
    body = {"parameters": [x], "baseline": {"x": 2}, "earlier_outdated": True}
    assert expect(preview(study, **body))["trials_outside"] == 12
    expect(study.patch(**body))
    assert study.tell(pending, 99.5)["outside"]
    assert study.best() == []
    live, chosen = study.run(2, lambda values: -abs(values["x"] - 14))
    assert (live["origin"], abs(chosen["parameters"]["x"] - 14) <= 1) == ("baseline", True)
    assert chosen["predicted"]["reward"]["mean"] == pytest.approx(-1, abs=3)
    assert expect(study.patch(**body))["spec_revision"] == 2
    expect(study.patch(parameters=[whole("x", 0, 21)]))
    assert best(study) == [(chosen["number"], chosen["parameters"])]
    assert study.plan()["gain"] == 12 + chosen["metrics"]["reward"]
    assert len(asked(study, 30)) == 20


def test_new_ground_is_left_to_the_model_when_the_results_are_outdated(create):
    study = create([whole("x", 0, 20)], baseline={"x": 2})
    study.add(*(row({"x": n}, -abs(n - 14)) for n in range(0, 21, 2)))
    expect(study.patch(parameters=[whole("x", 0, 26)], earlier_outdated=True))
    study.run(1, lambda values: -abs(values["x"] - 14))
    assert "11 of 12 finished trials were ruled out by a change" in study.plan()["message"]
    chosen = study.run(3, lambda values: -abs(values["x"] - 14))
    assert min(abs(trial["parameters"]["x"] - 14) for trial in chosen) <= 1


def test_a_parameter_that_has_lost_its_condition_is_given_its_earlier_value_later(create):
    mode = labels("mode", "a", "b")
    study = create([mode, whole("x", 0, 3, when={"mode": ["b"]})])
    study.add(row({"mode": "a"}, 2), row({"mode": "b", "x": 1}, 1))
    expect(study.patch(parameters=[mode, whole("x", 0, 3)]))
    assert best(study) == [(2, {"mode": "b", "x": 1})]
    expect(study.patch(earlier_values={"x": 0}))
    assert best(study) == [(1, {"mode": "a", "x": 0})]


def test_a_change_that_leaves_nothing_to_try_finishes_the_study_without_an_ask(create):
    def at_most(most):
        rule = {"type": "expression", "expression": f"x <= {most}"}
        return expect(study.patch(constraints=[rule]))["finished"]

    study = create([labels("mode", "a", "b"), whole("x", 0, 9, when={"mode": ["b"]})])
    study.add(row({"mode": "a"}, 0), *(row({"mode": "b", "x": x}, x) for x in (0, 1, 7)))
    assert [at_most(1), at_most(2)] == [True, False]
    pending = study.ask_one()
    assert not at_most(2.5)
    study.tell(pending, 2)
    assert expect(study.get())["finished"]


def test_a_refused_change_says_what_to_do(create):
    rule = {"type": "expression", "expression": "x <= y"}
    study = create([whole("x", 0, 3), whole("y", 0, 3)], constraints=[rule])
    assert "cannot change" in faults(study.patch(objectives={"reward": "minimize"}))["objectives"]
    (words,) = faults(study.patch(parameters=[whole("x", 0, 3)])).values()
    assert words == "names 'y', which is no parameter; change or drop the rule"


def test_a_tell_of_another_branch_says_why_it_needs_a_value(create):
    study = create([labels("mode", "a", "b"), whole("x", 0, 3, when={"mode": ["b"]})])
    trial = study.ask_one(fixed={"mode": "a"})
    refusal = study.act(trial, "tell", value=1, parameters={"mode": "b"})
    assert "its `when` holds" in faults(refusal)["parameters.x"]
