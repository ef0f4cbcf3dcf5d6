"""Changing a study's spec through the Python client."""

import networkx as nx
import pytest

import nextbest_client as nb

GOAL = {"score": "maximize"}


def test_a_handle_notices_a_spec_that_someone_else_has_changed(client, name):
    ours = client.create_study(name, [nb.integer("x", 0, 3)], GOAL)
    ours.ask().tell(1)
    theirs = client.study(name)
    parameters = (nb.integer(each, 5, 9) for each in "xy")
    theirs.update(parameters=parameters, graph=nx.Graph([("x", "y")]), earlier_values={"y": 5})
    assert len(theirs.raw["graph"]["edges"]) == 2
    with pytest.raises(nb.ConflictError, match="spec_revision"):
        ours.update(baseline={"x": 1}, spec_revision=ours.spec_revision)
    assert ours.ask().parameters.keys() == {"x", "y"}
    assert (ours.spec_revision, ours.parameters) == (2, theirs.parameters)
    assert [(each.outside, each.earlier_values) for each in ours.trials()] == [
        (True, {"y": 5}),
        (False, {}),
    ]
    assert ours.update(graph=None).raw["graph"] is None


def test_a_preview_gives_the_difference_and_changes_nothing(client, name):
    study = client.create_study(name, [nb.integer("x", 0, 3)], GOAL, baseline={"x": 3})
    study.ask().release()
    change = study.preview_update(parameters=[nb.integer("x", 0, 2)], baseline={"x": 1})
    assert (change.changed, change.baseline) == (
        ["parameters", "baseline"],
        [nb.Difference("x", 3, 1)],
    )
    assert (change.trials_outside, change.queued_dropped) == (1, 1)
    assert study.refresh().spec_revision == change.spec_revision == 1


def test_failed_trials_are_run_again_with_the_present_parameters_unless_outside(client, name):
    study = client.create_study(name, [nb.integer("x", 0, 9)], GOAL)
    study.import_trials({"parameters": {"x": x}, "status": "failed"} for x in (9, 1))
    study.update(parameters=[nb.integer("x", 1, 1), nb.boolean("y")], earlier_values={"y": True})
    seen = []
    study.optimize(lambda values: seen.append(values) or 1, retry_failed=True, progress=False)
    assert seen == [{"x": 1, "y": True}, {"x": 1, "y": False}]


def test_a_spec_is_checked_with_the_arguments_that_create_it(client, name):
    client.check_study(name, [nb.integer("x", 0, 3)], GOAL, seed=1)
    with pytest.raises(nb.InvalidRequestError, match="above 0"):
        client.check_study(name, [nb.integer("x", 0, 3, log=True)], GOAL)


@pytest.mark.parametrize("when", ["layers > 1", lambda given: given["layers"] > 1])
def test_a_condition_that_is_no_mapping_shows_its_form(when):
    with pytest.raises(TypeError, match="maps parents to values"):
        nb.integer("units", 1, 9, when=when)
