import csv
import io

from tests.support.api import RANDOM, expect, faults, problem, tilts


def table(study, **query):
    reply = study.get("/trials", format="csv", **query)
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    return list(csv.DictReader(io.StringIO(reply.text, newline="")))


def test_rows_become_finished_or_queued_trials(study):
    trials = study.add(
        {"parameters": tilts(4.0), "value": 1},
        {"parameters": tilts(6), "status": "failed", "message": "crashed"},
        {"parameters": tilts(8)},
    )
    assert [trial["status"] for trial in trials] == ["complete", "failed", "queued"]
    assert {trial["origin"] for trial in trials} == {"imported"}
    assert repr(trials[0]["parameters"]) == repr(tilts(4))
    assert study.tell(trials[2], 2)["status"] == "complete"


def test_an_import_is_all_or_nothing_and_names_row_and_parameter(study):
    rows = [
        {"parameters": tilts(), "value": 1},
        {"parameters": tilts(b=3), "value": 1},
        {"parameters": {"a": 2}, "value": 1},
        {"parameters": tilts() | {"e": 2}},
        {"parameters": tilts(), "metrics": {"load": 1}},
    ]
    assert faults(study.post("/trials", trials=rows)) == {
        "trials[1].parameters.b": "3 is not one of [2, 4, 6, 8, 10]",
        "trials[2].parameters.b": "is missing",
        "trials[3].parameters.e": "is not a parameter of this study",
        "trials[4].metrics": "lacks the objective, 'reward'",
    }
    assert study.trials() == []


def test_malformed_rows_are_named_up_to_a_hundred(study):
    rows = [{"parameters": tilts(), "value": 1}, {"parameters": tilts(), "value": "1"}] * 150
    assert list(faults(study.post("/trials", trials=rows))) == [
        f"trials[{row}].value" for row in range(1, 200, 2)
    ]


def test_rows_that_do_not_fit_are_skipped_on_request(study):
    rows = [{"parameters": tilts(12), "value": 1}, {"parameters": tilts(), "value": 2}]
    reply = expect(study.post("/trials", trials=rows, skip_invalid=True), 201)
    assert [trial["metrics"] for trial in reply["trials"]] == [{"reward": 2}]
    assert [error["field"] for error in reply["skipped"]] == ["trials[0].parameters.a"]
    assert study.add(rows[0], skip_invalid=True) == []


def test_the_reply_names_the_rows_that_can_never_be_best_also_when_it_is_repeated(create):
    study = create(constraints=[{"type": "linear", "coefficients": {"a": 1}, "at_most": 5}])
    rows = [{"parameters": tilts(a), "value": a} for a in (2, 6, 4, 8)]
    rows += [rows[1] | {"excluded": True}, {"parameters": tilts(10), "status": "failed"}]
    first, again = (expect(study.post("/trials", key="k", trials=rows), 201) for _ in range(2))
    assert first["message"].startswith("Trials 2 and 4 can never be best")
    assert "Trial 4 breaks constraints[0]: the sum is 8, and must be at most 5" in first["message"]
    assert again == first


def test_the_reply_tells_of_repeats_of_skipped_rows_and_of_a_queue_that_is_closed(study):
    def message(*rows, **fields):
        return expect(study.post("/trials", trials=rows, **fields), 201)["message"]

    row = {"parameters": tilts(), "value": 1}
    assert message(row, row, {"parameters": tilts(4)}) is None
    assert message(row | {"value": 2}).startswith("Trial 4 repeated")
    assert "do not fit the study: 1" in message({"parameters": tilts(3)}, skip_invalid=True)
    expect(study.patch(state="closed"))
    assert "closed" in message({"parameters": tilts(6)})


def test_one_configuration_imported_twice_is_two_replicates(create):
    study = create(algorithm={"initial_trials": 3})
    study.add(*({"parameters": tilts(a), "value": v} for a, v in [(2, 1), (2, 5), (4, 2), (6, 3)]))
    assert study.counts() == {"complete": 4}
    assert study.ask_one()["origin"] == "model"


def test_an_import_with_the_same_key_happens_once(study):
    row = {"parameters": tilts(), "value": 1}
    assert study.add(row, key="k") == study.add(row | {"value": 1.0}, key="k")
    assert len(study.trials()) == 1
    problem(study.post("/trials", key="k", trials=[row | {"value": 2}]), 409)
    problem(study.post("/ask", key="k"), 409)


def test_trials_are_paged_and_filtered(create):
    study = create(algorithm=RANDOM)
    trials = study.ask(3, worker="one")["trials"] + study.ask(2, worker="two")["trials"]
    assert study.trials(limit=2) == trials
    assert expect(study.get("/trials", limit=5))["next"] is None
    study.tell(trials[3], 1)
    assert study.trials(worker="two", status="pending") == [trials[4]]
    assert list(faults(study.get("/trials", limit=1001))) == ["limit"]
    assert list(faults(study.get("/trials", stauts="pending"))) == ["stauts"]
    assert "once" in faults(study.get("/trials", status=["pending", "complete"]))["status"]
    assert "`next`" in faults(study.get("/trials", cursor="x"))["cursor"]


def test_csv_holds_every_trial_and_every_metric(study):
    study.add(*({"parameters": tilts(), "value": -n / 3} for n in range(450)))
    study.add({"parameters": tilts(4), "metrics": {"reward": 1, "load": 2}})
    study.add({"parameters": tilts(6)})
    rows = table(study)
    assert [row["number"] for row in rows] == [str(n) for n in range(1, 453)]
    assert float(rows[1]["reward"]) == -1 / 3
    assert (rows[450]["a"], rows[450]["load"], rows[451]["reward"]) == ("4", "2.0", "")
    assert len(table(study, status="queued")) == 1


def test_text_in_csv_is_never_a_formula(create):
    study = create([{"name": "=cmd()", "type": "categorical", "values": ["+1", "b"]}])
    study.add({"parameters": {"=cmd()": "+1"}, "value": -1, "message": '@x,"y"\nCittà'})
    (row,) = table(study)
    assert (row["'=cmd()"], row["reward"], row["message"]) == ("'+1", "-1.0", '\'@x,"y"\nCittà')


def test_csv_columns_never_share_a_name(create):
    study = create([{"name": each, "type": "boolean"} for each in ("status", "reward")])
    study.add({"parameters": {"status": True, "reward": False}, "value": 3})
    (row,) = table(study)
    assert (row["status"], row["parameters.status"]) == ("complete", "true")
    assert (row["reward"], row["metrics.reward"]) == ("false", "3.0")
