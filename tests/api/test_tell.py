import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextbest import limits
from tests.support.api import expect, faults, problem, tilts


def test_a_result_completes_the_trial_and_becomes_best(study):
    assert study.best() == []
    trial = study.tell(study.ask_one(), 0.5)
    assert (trial["status"], trial["metrics"]) == ("complete", {"reward": 0.5})
    assert trial["finished_at"] >= trial["created_at"]
    entry = {"parameters": trial["parameters"], "metrics": {"reward": 0.5}}
    assert study.best() == [entry | {"trial": 1, "predicted": None}]


def test_other_metrics_are_stored_and_metadata_is_merged(study):
    trial = study.ask_one(metadata={"job": 1})
    told = study.tell(trial, metrics={"reward": 1, "load": 2}, metadata={"seconds": 9})
    assert told["metrics"] == {"reward": 1, "load": 2}
    assert told["metadata"] == {"job": 1, "seconds": 9}


def test_the_same_result_again_is_accepted_and_another_is_not(study):
    trial = study.ask_one()
    first = study.tell(trial, 3, message="first")
    assert study.tell(trial, metrics={"reward": 3.0}, message="second", metadata={"a": 1}) == first
    assert problem(study.act(trial, "tell", value=4), 409)["code"] == "already_told"
    problem(study.act(trial, "tell", status="failed"), 409)
    assert study.trial(trial) == first


def test_of_different_results_told_at_once_exactly_one_is_kept(study):
    trial = study.ask_one()
    with ThreadPoolExecutor(8) as pool:
        codes = list(pool.map(lambda v: study.act(trial, "tell", value=v).status_code, range(8)))
    assert sorted(codes) == [200] + [409] * 7
    assert study.trial(trial)["metrics"] == {"reward": codes.index(200)}


def test_a_failed_trial_still_takes_a_result_and_an_infeasible_one_does_not(study):
    failed, infeasible = study.ask(2)["trials"]
    assert study.tell(failed, status="failed", message="core\0dump")["message"] == "core\ufffddump"
    expect(study.exclude(failed))
    assert study.tell(failed, 1).items() >= {"message": None, "excluded": False}.items()
    study.tell(infeasible, status="infeasible")
    problem(study.act(infeasible, "tell", value=2), 409)
    assert study.counts() == {"complete": 1, "infeasible": 1}


def test_an_id_works_wherever_a_number_does(study):
    trial = study.ask_one()
    assert expect(study.post(f"/trials/{trial['id']}/tell", value=1))["number"] == 1
    assert expect(study.get(f"/trials/{trial['id']}"))["status"] == "complete"


@pytest.mark.parametrize("reference", ["2", "0", "-1", "x", "9" * 30, "%00", "٣"])
def test_an_unknown_trial_is_not_found(study, reference):
    study.ask_one()
    assert problem(study.get(f"/trials/{reference}"), 404)["code"] == "trial_not_found"


@pytest.mark.parametrize("value", [1e12 + 0.1, 1.1e-12, 1e9 + 1e-3, -1e30, 1.7e308, 5e-324])
def test_values_read_back_exactly(study, value):
    study.tell(study.ask_one(), value)
    assert study.best()[0]["metrics"]["reward"] == value


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ("{}", "value"),
        ('{"value": NaN}', "value"),
        ('{"value": "NaN"}', "value"),
        ('{"value": Infinity}', "value"),
        ('{"value": 1e999}', "value"),
        ('{"value": 1' + "0" * 400 + "}", "value"),
        ('{"value": "1"}', "value"),
        ('{"value": true}', "value"),
        ('{"metrics": {"reward": 1, "load": -Infinity}}', "metrics.load"),
        ('{"value": 1, "metadata": {"a": [{"b": NaN}]}}', "metadata"),
        ('{"value": 1, "metadata": {"a": 1e999}}', "metadata"),
        ('{"metrics": {"load": 1}}', "metrics"),
        ('{"status": "complete"}', "metrics"),
        ('{"value": 1, "metrics": {"reward": 2}}', "value"),
        ('{"value": 1, "status": "failed"}', "status"),
        ('{"value": 1, "parts": {"a": NaN}}', "parts.a"),
        ('{"value": 1, "follower": {"parameters": {}}}', "follower"),
        ('{"value": 1, "message": "\\ud800"}', "body"),
    ],
    ids=lambda text: text[:50],
)
def test_a_bad_tell_names_its_field_and_leaves_the_trial_open(study, body, field):
    trial = study.ask_one()
    reply = study.http.post(
        f"{study.path}/trials/1/tell", content=body, headers={"content-type": "application/json"}
    )
    assert list(faults(reply)) == [field]
    assert study.trial(trial) == trial


def test_best_forgets_an_excluded_result_until_it_is_restored(study):
    honest, bogus = study.ask(2)["trials"]
    study.tell(honest, 1)
    study.tell(bogus, 1e6)
    assert expect(study.exclude(bogus))["metrics"] == {"reward": 1e6}
    assert study.best()[0]["trial"] == 1
    expect(study.exclude(bogus, False))
    assert study.best()[0]["trial"] == 2


def test_the_model_forgets_an_excluded_result(create):
    study = create(seed=1)
    (bogus,) = study.add({"parameters": tilts(), "value": 1e6})
    study.run(15)
    expect(study.exclude(bogus))
    predicted = study.ask_one()["predicted"]["reward"]
    assert abs(predicted["mean"]) + predicted["sd"] < 100


def test_only_a_finished_trial_can_be_excluded(study):
    assert problem(study.exclude(study.ask_one()), 409)["code"] == "trial_not_finished"


def test_the_earliest_of_equal_results_is_best(study):
    study.run(14, lambda _: 1.0)
    assert study.best()[0]["trial"] == 1


def test_parts_by_metric_are_kept_as_told_in_replies_imports_and_exports(create):
    study, parts = create(), {"a": 1.5, "b": {"reward": 2.0, "users": 7.0}, "yard": {}}
    (trial,) = study.add({"parameters": tilts()})
    assert study.tell(trial, 1, parts=parts)["parts"] == parts
    assert study.tell(trial, 1, parts=parts) == study.trial(trial)
    problem(study.act(trial, "tell", value=1, parts=parts | {"b": {"reward": 3}}), 409)
    study.add({"parameters": tilts(4), "value": 1, "parts": parts})
    exported = csv.DictReader(study.get("/trials", format="csv").text.splitlines())
    assert [json.loads(line["parts"]) for line in exported] == [parts, parts]


def test_a_part_that_is_neither_a_number_nor_metrics_is_named(create):
    study = create()
    (trial,) = study.add({"parameters": tilts()})
    for part in ("1", True, None, [1], {"reward": "1"}, {"reward": {"x": 1}}, {"": 1}):
        refusal = faults(study.act(trial, "tell", value=1, parts={"a": 1, "b": part}))
        assert refusal == {
            "parts.b": "must be a finite number, or an object of metrics and finite numbers"
        }
        row = {"parameters": tilts(), "value": 1, "parts": {"b": part}}
        assert faults(study.post("/trials", trials=[row])) == {
            "trials[0].parts.b": refusal["parts.b"]
        }
    flood = {name: dict.fromkeys(map(str, range(limits.PART_METRICS // 2 + 1)), 0) for name in "ab"}
    assert "200,000 metrics" in faults(study.act(trial, "tell", value=1, parts=flood))["parts"]
