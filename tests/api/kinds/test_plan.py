import csv
import io

import pytest

from tests.support.api import StudyApi, connect, expect, faults, reward, tilts


def told(*configurations):
    return [{"parameters": each, "value": reward(each)} for each in configurations]


def test_a_plan_leads_to_the_best_result_or_to_a_smaller_one(create):
    study = create(baseline=tilts(5))
    study.add(*told(tilts(5), tilts(6), tilts(5, 6), tilts(5, 2, 4), tilts(6, 6, 4)))
    plan = expect(study.get("/plan"))
    moves = {change["parameter"]: (change["live"], change["new"]) for change in plan["changes"]}
    assert moves == {"a": (5, 6), "b": (2, 6), "c": (2, 4)}
    assert (plan["simulated"], plan["gain"], plan["result"]["trial"]) == (True, 29, 5)
    assert plan["predicted_gain"] == pytest.approx(29, rel=0.3)
    (only,) = expect(study.get("/plan", max_changes=1))["changes"]
    assert (only["parameter"], only["new"]) == ("b", 6)


def test_when_nothing_beats_the_baseline_the_plan_changes_nothing(create):
    study = create(baseline=tilts(6))
    unknown = expect(study.get("/plan"))
    assert (unknown["changes"], unknown["simulated"], unknown["gain"]) == ([], False, None)
    study.add(*told(tilts(2), tilts(6)))
    plan = expect(study.get("/plan"))
    assert (plan["changes"], plan["gain"], plan["result"]["parameters"]) == ([], 0, tilts(6))


def test_a_plan_as_csv_has_live_and_new_values_and_no_formula(create):
    study = create(
        [{"name": "=cell", "type": "categorical", "values": ["-a", 1, "1"]}],
        baseline={"=cell": "-a"},
    )
    study.add(*({"parameters": {"=cell": v}, "value": n} for n, v in enumerate(["-a", "1"])))
    reply = study.get("/plan", format="csv")
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    header, change = csv.reader(io.StringIO(reply.text))
    assert (
        ",".join(header) == "step,parameter,live,new,predicted_gain,predicted_total,plan_simulated"
    )
    assert change[-1] == "true"
    assert change[:4] == ["1", "'=cell", "'-a", '"1"']


def test_with_several_objectives_the_caller_names_the_result(create):
    study = create(baseline=tilts(), objectives={"speed": "maximize", "cost": "minimize"})
    study.add(
        *({"parameters": tilts(a), "metrics": {"speed": a, "cost": a}} for a in (2, 4, 6)),
        {"parameters": tilts(8)},
    )
    assert "required" in faults(study.get("/plan"))["trial"]
    assert "queued" in faults(study.get("/plan", trial=4))["trial"]
    plan = expect(study.get("/plan", trial=2))
    assert (plan["objective"], plan["gain"], plan["result"]["parameters"]) == ("speed", 2, tilts(4))


def test_a_plan_needs_a_baseline(study):
    assert list(faults(study.get("/plan"))) == ["baseline"]


def test_with_no_worker_a_plan_is_a_202_that_keeps_its_query(idle_sqlite_server, name):
    with connect(idle_sqlite_server.url) as http:
        study = StudyApi.create(http, name, baseline=tilts())
        study.add(*told(tilts(4)))
        reply = study.get("/plan", wait=0, max_changes=1, format="csv")
    assert "No worker" in expect(reply, 202)["message"]
    assert reply.headers["location"] == f"../../..{study.path}/plan?max_changes=1&format=csv"
