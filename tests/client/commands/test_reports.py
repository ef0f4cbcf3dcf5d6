"""Reports on the command line, and in exports."""

import json
from pathlib import Path

import psutil
import pytest

from nextbest_client.commands.common import ExitCode
from nextbest_client.commands.evaluation import reports
from nextbest_client.commands.evaluation.reports import ReportLines, report_in
from tests.client.commands.support import program
from tests.client.support import create_study
from tests.client.test_early_stopping import teach
from tests.support.processes import is_gone


def points(trial):
    return [(each["step"], each["value"]) for each in trial.reports]


def test_a_poor_program_is_asked_to_end_with_its_children(command, study):
    teach(study)
    source = """
        import signal, subprocess
        child = subprocess.Popen(["sleep", "600"])
        def leave(*_):
            open("left", "w").write(str(child.pid))
            print(100)
            sys.exit(0)
        signal.signal(signal.SIGTERM, leave)
        print(json.dumps({"step": 1, "value": -20}))
        time.sleep(600)
    """
    printed = command("run", study.name, "--trials", 1, "--json", *program(source)).stdout
    assert json.loads(printed)["counts"]["stopped"] == 1
    trial = study.trial(11)
    assert (trial.status, points(trial), trial.metrics) == ("stopped", [(1, -20)], {})
    child = int(Path("left").read_text())
    assert not psutil.pid_exists(child) or is_gone(psutil.Process(child))


def line(step, value):
    return json.dumps({"step": step, "value": value}).encode()


def test_a_program_that_prints_as_fast_as_the_server_answers_is_stopped_at_once(study, monkeypatch):
    teach(study)
    trial = study.ask()
    lines, send = ReportLines(trial), type(trial).report

    def report(self, step, value):
        lines.add(line(step + 1, value))
        return send(self, step, value)

    monkeypatch.setattr(type(trial), "report", report)
    monkeypatch.setattr(reports, "SENDING_SECONDS", 10)
    lines.add(line(1, -20))
    assert lines.should_stop()
    assert points(trial) == [(1, -20)]


def test_a_burst_of_reports_is_judged_by_its_last(study, monkeypatch):
    teach(study)
    trial = study.ask()
    lines, verdicts = ReportLines(trial), set()
    monkeypatch.setattr(reports, "SENDING_SECONDS", 1e-4)
    lines.add(line(1, -20))
    lines.add(line(2, 20))
    while len(trial.reports) < 2:
        assert not lines.should_stop()
        verdicts.add(trial.should_stop)
    assert True in verdicts


@pytest.mark.parametrize(("ending", "score"), [("print(7)", 7), ("", 5)])
def test_only_json_with_a_step_is_a_report_and_the_last_line_is_the_result(
    command, study, ending, score
):
    source = f"""
        print(1)
        print('{{"value": 2}}')
        print('the "step" is long')
        print('{{"step": 1, "rate": 0.1}}')
        print('{{"step": "last", "value": 3}}')
        print('50%\\\\r{{"step": 2, "value": 4}}')
        print('{{"step": 3, "score": 5, "phase": "late"}}')
        {ending}
    """.replace("\\\\r", "\\r")
    result = command("run", study.name, "--trials", 1, *program(source))
    trial = study.trial(1)
    assert (points(trial), trial.metrics) == ([(2, 4), (3, 5)], {"score": score})
    assert result.stderr.count("a report of trial 1 is left out") == 1


@pytest.mark.parametrize("word", ["NaN", "-nan", "inf", "-Infinity"])
def test_a_number_that_is_not_finite_is_read_however_it_is_printed(study, word):
    report = report_in(f'{{"step": 1, "value": {word}}}'.encode())
    assert study.ask().report(**report).reports[0]["diverged"]


def test_a_number_is_read_without_its_leading_zero():
    report = report_in(b'{"step":.5, "value": -.25, "rate": 1.5}')
    assert report == {"step": 0.5, "value": -0.25, "metrics": {"rate": 1.5}}


@pytest.mark.parametrize(
    ("source", "warnings"),
    [
        ("for n in 1, 2: print(json.dumps({'epoch': n, 'score': 1}))", 1),
        ("for n in 1, 2: print({'step': n, 'score': 1})", 1),
        ("print(json.dumps({'epoch': 9, 'score': 1}))", 0),
        ("for n in 1, 2: print({'step': n}); print(json.dumps({'step': n, 'score': 1}))", 0),
    ],
)
def test_progress_that_is_no_report_is_pointed_out_once(command, study, source, warnings):
    result = command("run", study.name, "--trials", 2, *program(f"{source}\nprint(3)"))
    assert result.stderr.count("no run is stopped early") == warnings
    assert study.refresh().counts["complete"] == 2


def test_a_remark_after_the_last_report_is_named_as_the_fault(command, study):
    source = "print(json.dumps({'step': 1, 'score': 1})); print('Bye')"
    command("run", study.name, "--trials", 1, *program(source), code=ExitCode.EVALUATIONS_FAILED)
    assert "'Bye'. A report is the result only if nothing follows it." in study.trial(1).message


def test_a_run_is_reported_and_stopped_by_hand(command, study):
    teach(study)
    number = study.ask().number
    assert command("report", study.name, number, 1, "--metric", "score=20").stdout == "continue\n"
    assert command("report", study.name, number, 1, -20).stdout == "stop\n"
    shown = command("show", study.name, number).stdout
    assert "pending at step 1" in shown
    assert ["Reports", "1"] in map(str.split, shown.splitlines())
    assert "is stopped at step 1." in command("tell", study.name, number, "--stopped").stdout
    assert "stopped at step 1" in command("show", study.name).stdout


def test_an_export_with_stopped_runs_reads_back_whole(command, client, study):
    teach(study)
    study.ask().report(1, -20).report(2, float("nan")).stop()
    study.export("trials.csv")
    copy = create_study(client, f"{study.name}-copy")
    command("import", copy.name, "trials.csv")
    ours, theirs = ([(t.status, t.reports, t.metadata) for t in s.trials()] for s in (study, copy))
    assert ours == theirs


def test_a_table_of_ones_own_may_have_curves_or_notes_under_reports(command, study):
    (name,) = study.ask().parameters
    for value, cell in enumerate(['"[{""step"": 1, ""value"": 2}]"', "[draft] sent"]):
        Path("runs.csv").write_text(f"{name};Score;Reports\n{value};3;{cell}\n")
        command("import", study.name, "runs.csv")
    found = [(points(each), each.metadata) for each in list(study.trials())[1:]]
    assert found == [([(1, 2)], {}), ([], {"Reports": "[draft] sent"})]
