"""What the sign-off says, read back from its workbook. Its page is tested with the dashboard."""

import zipfile
from copy import deepcopy
from dataclasses import replace

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from nextbest_client import Client, boolean, metric_limit, permutation
from nextbest_client._replies import Limit
from nextbest_client.signoff import write_sign_off
from tests.support import network
from tests.support.network import BELL, MARKUP


@pytest.fixture(scope="module")
def plans(server):
    """A study, and its plan in three stages before and after they were simulated."""
    with Client(server.url) as client:
        study = client.create_study("signed-workbook", layout=network.LAYOUT, **network.SPEC)
        study.import_trials(network.ENDS)
        unchecked = study.plan(stages=3)
        study.import_trials(network.BETWEEN)
        return study, unchecked, study.plan(stages=3), study.plan()


@pytest.fixture
def sheets(tmp_path):
    """The summary as lines of cells, and each other sheet as rows by heading."""

    def written(study, plan):
        write_sign_off(study, plan, tmp_path / "plan.XLSX")
        with CalamineWorkbook.from_path(tmp_path / "plan.XLSX") as book:
            tables = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            }
        summary = {row[0]: row[1:] for row in tables.pop("Summary")}
        rows = {n: [dict(zip(t[0], r, strict=True)) for r in t[1:]] for n, t in tables.items()}
        return {"Summary": summary, "Verdict": [*summary][3]} | rows

    return written


def column(rows, *headings):
    return [tuple(row[h] for h in headings) if headings[1:] else row[headings[0]] for row in rows]


def test_a_checked_plan_has_its_verdict_changes_areas_evidence_and_rollback(plans, sheets):
    study, _, plan, _ = plans
    book = sheets(study, replace(plan, message=None))
    summary, changes = book["Summary"], book["Changes"]
    assert book["Verdict"] == "Every stage is simulated and safe"
    assert summary["Gain in capacity"][:2] == [pytest.approx(37 / 60), "Simulated: from 60 to 97."]
    assert summary["Worst area against its guard"][:2] == [
        -0.015,
        "=1+1, coverage: simulated at 98.500. Its guard, at 98 (-2.00%), is kept.",
    ]
    cost = sum(stage.cost for stage in plan.stages)
    assert summary["Changes"][:2] == [3, f"In 3 stages, costing {cost:g}."]
    assert summary["Stages simulated"][0] == "3 of 3"
    assert "Approved by" in summary

    assert set(column(changes, "Transmitter", "Setting", "Live", "New")) == {
        ("007, =1+1", "Tilt (°)", 2, 6),
        (MARKUP, "@Power", 43.5, 40.25),
        (BELL, "mode", "007", "=1+1"),
    }
    trials = [f"Simulated in trial {number}" for number in (1, *(s.trial for s in plan.stages))]
    assert column(changes, "Stage", "Evidence") == list(enumerate(trials))[1:]
    assert column(book["Evidence"], "Evidence") == trials
    assert column(book["Evidence"], "Simulated")[1:] == [s.metrics["capacity"] for s in plan.stages]

    guarded = book["Areas"][:6]
    assert column(guarded, "Area") == network.WORST_FIRST
    assert column(guarded, "Live", "After, simulated", "At least", "Guard")[0] == (
        100,
        98.5,
        98,
        "Kept",
    )
    assert set(column(book["Areas"][6:], "Metric", "Guard")) == {("capacity", "None")}

    back = book["Rollback"]
    undone = column(back, "Undoes stage", "Setting", "Back to", "From")
    assert undone == column(changes, "Stage", "Setting", "Live", "New")[::-1]
    assert column(back, "Rollback stage", "Evidence") == list(enumerate(trials[2::-1], 1))


def test_a_plan_with_unchecked_stages_says_so_on_every_sheet(plans, sheets, tmp_path):
    study, plan, *_ = plans
    book = sheets(study, plan)
    assert plan.simulated
    assert book["Verdict"] == "Not checked: do not roll this plan out yet"
    assert "Stages 1 and 2 have not been simulated, and may not be safe." in book["Summary"]
    assert book["Summary"]["Stages simulated"][0] == "1 of 3"
    assert not any("We approve" in line for line in book["Summary"])
    is_simulated = [text.startswith("Simulated") for text in column(book["Changes"], "Evidence")]
    assert is_simulated == [False, False, True]
    for sheet in openpyxl.load_workbook(tmp_path / "plan.XLSX"):
        assert sheet.oddHeader.center.text.endswith("NOT CHECKED")


def test_a_stage_that_broke_a_guard_is_never_called_safe(client, name, sheets):
    study = client.create_study(name, **network.SPEC)
    unsafe = deepcopy(network.BETWEEN)
    for row in unsafe:
        row["parts"]["nowhere"]["coverage"] = 90
    study.import_trials([*network.ENDS, *unsafe])
    book = sheets(study, study.plan(stages=3))
    assert column(book["Evidence"], "Evidence") == [f"Simulated in trial {n}" for n in (1, 2)]
    assert book["Verdict"].endswith("with a warning")


def test_predictions_are_never_called_results(plans, sheets):
    study, *_, whole = plans
    book = sheets(study, network.only_predicted(whole, worst=97))
    assert book["Verdict"].startswith("Not checked")
    assert "It is predicted to break 1 guard." in book["Summary"]
    assert "Gain in capacity" not in book["Summary"]
    assert "only predicted at 97" in book["Summary"]["Worst area against its guard"][1]
    assert "After, simulated" not in book["Areas"][0]
    assert column(book["Areas"][:2], "After, predicted", "Guard") == [
        (97, "Predicted to break"),
        (99.5, "Predicted to hold"),
    ]


def test_a_message_a_broken_guard_or_a_missing_area_spoils_the_verdict(plans, sheets):
    study, _, plan, _ = plans
    book = sheets(study, replace(plan, message="=Noise could explain it."))
    assert book["Verdict"].endswith("with a warning")
    assert "=Noise could explain it." in book["Summary"]
    for amount in (97, None):
        parts = [replace(plan.parts[0], planned=amount), *plan.parts[1:]]
        assert sheets(study, replace(plan, parts=parts))["Verdict"].startswith("Not checked")


def test_a_change_names_what_it_protects_and_the_reference_follows_the_changes(plans, sheets):
    study, _, plan, _ = plans
    limits = [Limit("coverage", "007"), Limit("load", None), Limit("coverage", "=1+1")]
    first = replace(plan.changes[0], protects=limits, new=10)
    books = [
        sheets(study, each)
        for each in (plan, plan, replace(plan, changes=[first, *plan.changes[1:]]))
    ]
    assert books[2]["Changes"][0]["Protects"] == "coverage of 007, =1+1; load of the total"
    one, same, other = ([*book["Summary"]][1] for book in books)
    assert one == same != other


def test_the_workbook_has_no_formula_or_link_and_is_ready_to_filter(plans, tmp_path):
    study, _, plan, _ = plans
    write_sign_off(study, plan, path := tmp_path / "plan.xlsx")
    with zipfile.ZipFile(path) as archive:
        xml = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    assert b"<f>" not in xml
    assert b"hyperlink" not in xml
    areas = openpyxl.load_workbook(path)["Areas"]
    assert (areas.freeze_panes, areas.auto_filter.ref) == ("A2", areas.dimensions)
    assert len(MARKUP) < areas.column_dimensions["A"].width < 50
    assert (areas["A2"].value, areas["A2"].data_type, areas["A2"].quotePrefix) == (
        "=1+1",
        "s",
        True,
    )
    assert (areas["E2"].value, areas["E2"].number_format) == (-0.015, "+0.00%;-0.00%;0.00%")


def test_text_that_looks_like_a_workbooks_own_markup_stays_text(plans, sheets):
    study, _, plan, _ = plans
    markup = "<r><t>bold</t></r>"
    assert markup in sheets(study, replace(plan, message=markup))["Summary"]


def test_a_study_without_groups_limits_or_stages_is_not_called_safe(client, name, sheets):
    live, best = {"on": False, "order": ["a", "b"]}, {"on": True, "order": ["b", "a"]}
    parameters = [boolean("on"), permutation("order", ["a", "b"])]
    study = client.create_study(name, parameters, objectives={"delay": "minimize"}, baseline=live)
    study.import_trials([{"parameters": live, "value": 8}])
    book = sheets(study, study.plan())
    assert book["Verdict"] == "No changes: there is nothing to sign"
    assert "Changes" not in book
    assert "Approved by" not in book["Summary"]

    study.import_trials([{"parameters": best, "value": 6}])
    book = sheets(study, replace(study.plan(), message=None))
    assert book["Verdict"] == "The whole plan is simulated"
    assert book["Summary"]["Gain in delay"][0] == 0.25
    assert "Areas" not in book
    assert set(column(book["Rollback"], "Parameter", "From", "Back to")) == {
        ("on", True, False),
        ("order", "b → a", "a → b"),
    }


def test_an_average_names_its_trial_on_each_task(client, name, sheets):
    study = client.create_study(
        name,
        [boolean("on")],
        objectives={"reward": "maximize"},
        baseline={"on": False},
        constraints=[metric_limit("load", at_most=5)],
        tasks={"goal": "average", "items": [{"name": "day"}, {"name": "night"}]},
    )
    study.import_trials(
        {"parameters": {"on": on}, "task": task, "metrics": {"reward": 1 + on, "load": 3}}
        for on in (False, True)
        for task in ("day", "night")
    )
    plan = replace(study.plan(trial=3), message=None)
    book = sheets(study, plan)
    assert book["Verdict"] == "The whole plan is simulated and safe"
    assert column(book["Evidence"], "Evidence", "Metric", "Simulated")[2:] == [
        ("Simulated in trials 3 (day), 4 (night)", "reward", 2),
        ("", "load", 3),
    ]
    half = replace(plan.result, metrics=None, trials={"day": 3})
    book = sheets(study, replace(plan, simulated=False, result=half))
    assert book["Verdict"].startswith("Not checked")
    assert book["Changes"][0]["Evidence"] == "Not simulated on every task, only in trial 3 (day)"


def test_another_format_is_refused(plans, tmp_path):
    study, plan, *_ = plans
    with pytest.raises(ValueError, match=r"must end in \.html or \.xlsx, unlike plan\.pdf"):
        write_sign_off(study, plan, tmp_path / "plan.pdf")
    assert not list(tmp_path.iterdir())
