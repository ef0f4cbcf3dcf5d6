"""What predictions, insights and the `model` sentence say of groups and guards."""

import itertools

import pytest

from tests.support.api import StudyApi, expect, faults
from tests.support.guards import FIELDS, GROUPS, LIVE, PARAMETERS, parts_at, simulated, told
from tests.support.histories import drawn, grid, integers, limit, row

ROWS = [simulated(each) for each in [LIVE, *drawn(PARAMETERS, 40)]]


@pytest.fixture(scope="module")
def study(http):
    study = StudyApi.create(http, "guarded-models", PARAMETERS, seed=0, **FIELDS)
    study.add(*ROWS)
    return study


def is_safe(configuration):
    return all(part["cover"] >= 9 for part in parts_at(configuration).values())


def test_a_prediction_names_the_part_that_it_expects_to_break(study):
    message = study.predict({"B.tilt": 4})["message"]
    assert message.startswith("It is expected to break a guard: its 'cover' is ")
    assert (message.count(" in '"), "in 'B' (must be at least 9)" in message) == (1, True)
    assert study.predict({"B.tilt": 1})["message"] is None


def test_a_prediction_goes_by_the_configuration_s_own_result(study):
    unsafe = next(each["parameters"] for each in ROWS if not is_safe(each["parameters"]))
    worst = min(part["cover"] for part in parts_at(unsafe).values())
    assert (
        f"Its result breaks a guard: its 'cover' is {worst:g} in"
        in study.predict(unsafe)["message"]
    )
    assert study.predict({})["message"] is None


def test_a_prediction_on_the_limits_warns_of_them(create):
    study = create(PARAMETERS, **FIELDS | {"constraints": [limit("cover", at_least=10, each=True)]})
    study.add(*ROWS[1:])
    assert " break a guard" in study.predict({})["message"]


def test_a_prediction_says_when_the_guards_could_not_be_checked(create):
    study = create(PARAMETERS, **FIELDS)
    study.add(told(3, 1, A=10))
    assert "need the baseline's result" in study.predict({"A.tilt": 4})["message"]
    study.add(told(2, 0, A=10))
    assert "guards on 'cover' could not be checked" in study.predict({"A.tilt": 4})["message"]
    assert "guards on 'cover' do not steer the search yet" in study.model()


def test_a_part_that_nothing_moves_is_expected_to_stay_outside_its_limit(create):
    study = create(PARAMETERS, **FIELDS | {"constraints": [limit("cover", at_least=1, each=True)]})
    study.add(*(each | {"parts": each["parts"] | {"far": {"cover": 0}}} for each in ROWS[:20]))
    assert "is 0 in 'far' (must be at least 1)" in study.predict({"A.tilt": 1})["message"]
    assert "No group or parameter has the name of some guarded parts" in study.model()


def test_the_model_sentence_tells_of_groups_guards_and_positions(study):
    study.predict({})
    model = study.model()
    assert model.startswith("A small Gaussian process for each part, and one for their total")
    assert "guards on 'cover', a small Gaussian process models each of the 4 parts" in model
    assert "Each group's parameters are learnt together." in model
    assert "The graph follows from the groups' positions." in model
    assert ("not" in model, "only stored" in model) == (False, False)


def test_groups_without_a_position_are_named(create):
    study = create(PARAMETERS, **FIELDS | {"groups": [*GROUPS, {"name": "park"}]})
    study.add(*ROWS[:3])
    study.predict({})
    assert "leaves out those without one: 'park'" in study.model()


def test_insights_are_about_parameters_and_not_about_a_metric_that_only_has_guards(study):
    effects = study.insights()["effects"]
    assert {each["parameter"] for each in effects[:4]} == {f"{cell}.tilt" for cell in "ABCD"}
    assert "only part by part" in faults(study.get("/insights", metric="cover"))["metric"]


def test_the_advice_is_never_to_stop_while_the_baseline_lacks_its_parts(create):
    def result(each):
        return row(each, each["x"] + each["y"], parts={"x": {"cover": 20 - each["x"]}})

    live, *others = grid(x=range(3), y=range(3))
    study = create(integers("xy", 2), **FIELDS | {"groups": [], "baseline": live})
    study.add(row(live, 0), *map(result, others))
    stopping = study.insights()["stopping"]
    assert (stopping["advice"], "need the baseline's parts" in stopping["reason"]) == (
        "continue",
        True,
    )
    study.add(result(live))
    assert study.insights()["stopping"]["advice"] == "stop"


def test_the_advice_is_to_go_on_while_a_better_configuration_keeps_the_guards(create):
    """For long, every trial has broken a guard, so that the best has not moved."""
    study = create(PARAMETERS, **FIELDS)
    unsafe = itertools.filterfalse(is_safe, drawn(PARAMETERS, 100))
    study.add(ROWS[0], *map(simulated, unsafe))
    assert study.best()[0]["trial"] == 1
    assert is_safe(LIVE | {"A.tilt": 3, "A.power": 3})
    assert study.insights()["stopping"]["advice"] == "continue"


def test_a_warm_start_knows_the_guards_of_cells_that_it_has_not_moved(create, study):
    heir = create(PARAMETERS, warm_start=study.name, **FIELDS)
    heir.add(ROWS[0], simulated(LIVE | {"D.tilt": 1}))
    assert "in 'B' (must be at least 9)" in heir.predict({"B.tilt": 4})["message"]
    assert expect(heir.get("/best"))["best"][0]["parameters"] == LIVE


def test_the_search_runs_the_leader_of_an_average_on_every_task(create):
    tasks = {"goal": "average", "items": [{"name": "day"}, {"name": "night"}]}
    study, settings = create(PARAMETERS, tasks=tasks, **FIELDS), []
    for _ in range(8):
        for trial in study.ask(4)["trials"]:
            result = simulated(trial["parameters"])
            study.tell(trial, result["value"], parts=result["parts"])
            settings.append(repr(trial["parameters"]))
    (best,) = study.best()
    assert (set(best["trials"]), is_safe(best["parameters"])) == ({"day", "night"}, True)
    assert best["metrics"]["reward"] > ROWS[0]["value"]
    assert len(set(settings)) > len(settings) / 2
