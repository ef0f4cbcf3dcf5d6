import csv
import io

from tests.support.api import faults, reward, tilts

GUARD = {"type": "metric", "metric": "coverage", "each": True, "at_least": 0.9, "relative": True}


def told(*configurations):
    return [{"parameters": each, "value": reward(each)} for each in configurations]


def test_each_stage_adds_its_changes_to_the_one_before(create):
    study = create(baseline=tilts())
    assert study.plan(stages=3)["stages"] == []
    study.add(*told(tilts(), tilts(6, 6, 4)))
    plan, configuration = study.plan(stages=3), tilts()
    for change, stage in zip(plan["changes"], plan["stages"], strict=True):
        configuration[change["parameter"]] = change["new"]
        assert (stage["stage"], stage["parameters"]) == (change["stage"], configuration)
    assert [(stage["trial"], stage["cost"]) for stage in plan["stages"]] == [
        (None, 1),
        (None, 1),
        (2, 1),
    ]
    rows = csv.DictReader(io.StringIO(study.get("/plan", stages=3, format="csv").text))
    assert [(row["stage"], row["rollback_stage"], row["stage_simulated"]) for row in rows] == [
        ("1", "3", "false"),
        ("2", "2", "false"),
        ("3", "1", "true"),
    ]
    assert not {"stages", "parts"} & study.plan().keys()
    assert "stages" in faults(study.get("/plan", stages=0))
    assert "30" in faults(study.get("/plan", stages=31))["stages"]


def test_parts_are_listed_against_their_guards_with_the_worst_first(create):
    study = create(baseline=tilts(), constraints=[GUARD])
    live = {"north": {"coverage": 100, "reward": 4}, "south": {"coverage": 10, "reward": 4}}
    new = {"north": {"coverage": 92, "reward": 9}, "south": {"coverage": 11, "reward": 3}}
    study.add(
        {"parameters": tilts(), "value": 8, "parts": live},
        {"parameters": tilts(6), "value": 12, "parts": new},
    )
    columns = "metric", "part", "live", "planned", "at_least", "at_most"
    assert [tuple(map(part.get, columns)) for part in study.plan()["parts"]] == [
        ("coverage", "north", 100, 92, 90, None),
        ("coverage", "south", 10, 11, 9, None),
        ("reward", "south", 4, 3, None, None),
        ("reward", "north", 4, 9, None, None),
    ]
