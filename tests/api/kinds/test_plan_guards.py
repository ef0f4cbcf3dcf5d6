import pytest

from tests.support.api import faults, tilts
from tests.support.guards import FIELDS, LIVE, PARAMETERS, parts_at, simulated
from tests.support.histories import drawn, grid, integers, limit, moves, row, states
from tests.support.stages import checked

GUARD = limit("coverage", each=True, at_least=0.9, relative=True)
KEPT = 0.925
# A's tilt needs A's power, which takes cover from D, and so needs D's.
TARGET = LIVE | {"A.tilt": 3, "A.power": 4, "D.power": 3, "B.tilt": 3, "B.power": 4}


def covers(configuration):
    return {name: part["cover"] for name, part in parts_at(configuration).items()}


def broken(configuration):
    live = covers(LIVE)
    return {name for name, cover in covers(configuration).items() if cover < KEPT * live[name]}


def known_network(create):
    guard = limit("cover", at_least=KEPT, relative=True, each=True)
    study = create(PARAMETERS, **FIELDS | {"constraints": [guard]})
    study.add(*map(simulated, [LIVE, TARGET, *drawn(PARAMETERS, 40)]))
    return study


def test_the_order_of_steps_keeps_the_guards(create):
    plan = known_network(create).plan(trial=2)
    assert moves(plan) == {name: new for name, new in TARGET.items() if new != LIVE[name]}
    assert [broken(each) for each in states(plan, LIVE)] == [set()] * plan["changes"][-1]["step"]
    assert plan["changes"][-1]["step"] >= 4


def test_a_smaller_plan_keeps_the_guards_and_says_that_this_is_predicted(create):
    plan = known_network(create).plan(max_changes=2)
    result = plan["result"]["parameters"]
    assert (len(plan["changes"]), plan["simulated"], broken(result)) == (2, False, set())
    assert simulated(result)["value"] > simulated(LIVE)["value"]
    assert "only predicted" in plan["message"]
    for part in plan["parts"][:4]:
        assert part["planned"] is None
        assert part["predicted"]["mean"] == pytest.approx(covers(result)[part["part"]], abs=0.3)


def test_a_change_protects_the_parts_that_would_break_without_it(create):
    plan = known_network(create).plan(trial=2, stages=2)
    for change in plan["changes"]:
        skipped = {change["parameter"]: change["live"]}
        later = (each["parameters"] | skipped for each in plan["stages"][change["stage"] - 1 :])
        assert {each["part"] for each in change["protects"]} == set().union(*map(broken, later))
    protects = {change["parameter"]: change["protects"] for change in plan["changes"]}
    assert protects["A.power"] == [{"metric": "cover", "part": "A"}]
    assert protects["A.tilt"] == []


def test_for_an_average_the_stages_keep_the_guards_on_every_task(create):
    def on_task(configuration, task):
        """By day the cover is what it is in the live network."""
        result = simulated(configuration) | {"task": task}
        for name, cover in covers(configuration if task == "night" else LIVE).items():
            result["parts"][name]["cover"] = cover
        return result

    tasks, guard = ["day", "night"], limit("cover", at_least=KEPT, relative=True, each=True)
    fields = {"constraints": [guard], "noisy": True}
    fields["tasks"] = {"goal": "average", "items": [{"name": task} for task in tasks]}
    study = create(PARAMETERS, **FIELDS | fields)
    study.add(*(on_task(c, task) for c in [LIVE, TARGET, *drawn(PARAMETERS, 30)] for task in tasks))
    plan = checked(study, on_task, tasks, trial=3, stages=2)[-1]
    assert [broken(stage["parameters"]) for stage in plan["stages"]] == [set(), set()]
    assert [list(stage["trials"]) for stage in plan["stages"]] == [tasks, tasks]
    assert any(change["protects"] for change in plan["changes"])
    worst = plan["parts"][0]
    assert (worst["part"], worst["planned"], worst["task"]) == ("C", 9.5, "night")


def test_messages_name_the_parts_that_break(create):
    study = create(
        PARAMETERS, **FIELDS | {"constraints": [limit("cover", at_least=11, each=["B"])]}
    )
    study.add(*map(simulated, [LIVE, LIVE | {"B.tilt": 1}, LIVE | {"B.tilt": 3}]))
    assert (
        "live configuration breaks a constraint: its 'cover' is 10 in 'B'"
        in study.plan()["message"]
    )
    assert "8 in 'B' (must be at least 11)" in faults(study.get("/plan", trial=3))["trial"]


def test_max_changes_is_a_budget_in_the_studys_costs(create):
    costs = {"type": "max_changes", "count": 9, "costs": {"a": 4, "b": 1.5, "c": 0}}
    study = create(integers("abcd", 1), baseline=dict.fromkeys("abcd", 0), constraints=[costs])
    worth = {"a": 5, "b": 4, "c": 1, "d": 2}
    every = grid(**dict.fromkeys("abcd", (0, 1)))
    study.add(*(row(each, sum(worth[name] * each[name] for name in each)) for each in every))
    budgets = {0: "c", 1.5: "bc", 4: "bcd", 5.5: "abc", 6.5: "abcd"}
    assert {
        most: "".join(sorted(moves(study.plan(max_changes=most)))) for most in budgets
    } == budgets
    assert "".join(moves(study.plan())) == "cbda"
    assert "max_changes" in faults(study.get("/plan", max_changes="nan"))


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
