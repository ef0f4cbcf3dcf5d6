"""Each section on one seed and with a few evaluations, and what the manual shows of them."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import __main__ as command
from benchmarks import archive, report
from benchmarks.cases import single
from benchmarks.rows import Options
from benchmarks.sections import SECTIONS
from benchmarks.sections.advice import Judged, follow_advice
from nextbest_client import integer
from tests.benchmarks.scripted import body_rows
from tests.support.pages import commands, dry_run, snippets

SAMPLES = {
    "evaluations": {"network-12-async": 9, "binary-quadratic": 22},
    "thesis": {"thesis-quadratic": 22},
    "continuous": {"mixed": 4},
    "conditions": {"digits": 4, "deceptive": 4},
    "optuna": {"optuna-mixed": 3, "optuna-network": 3},
    "pareto": {"pareto-2": 9, "front-convex": 4, "ends-zdt1": 4},
    "constraints": {"constraints": 12},
    "permutations": {"unih30": 4},
    "tasks": {"tasks-network-per-task": 5, "tasks-network-average": 5, "tasks-drawn-per-task": 8},
    "bilevel": {"tp1": 8},
    "networks": {"networks-63-within-10": 4},
    "guards": {"guards-63": 4},
    "combinations": {"combined-front": 4, "combined-limit": 4, "combined-warm": 2},
    "warm-start": {"warm-12": 4},
    "changes": {"widened-hartmann": 3},
    "curves": {"curves-slow-starters": 120},
    "fidelity": {"fidelity-12-rough": 6, "fidelity-hartmann": 6},
    "calibration": {"calibration-plans-integers-short": 12},
    "stopping": {"stopping-pareto": 4, "stopping-tasks-per-task": 8},
    "misbehaving": {"spoilt-bad-discrete": 12, "crash-failed-mixed-batches": 16},
    "speed": {"discrete-12-at-30": 1, "permutation-at-30": 1},
    "timings": {"round": 1},
}


def shortened(section, lengths):
    return [
        replace(
            row,
            evaluations=lengths[row.key],
            methods=[replace(m, evaluations=None) for m in row.methods],
        )
        for row in SECTIONS[section](Options())
        if row.key in lengths
    ]


def references():
    return {path: path.read_bytes() for path in archive.COMMITTED.rglob("reference.json")}


@pytest.mark.parametrize("section", SAMPLES)
def test_a_section_gives_finite_figures_on_the_problems_that_were_published(bench, client, section):
    before, rows = references(), shortened(section, SAMPLES[section])
    printed = bench("--seeds=1", rows=rows).stdout
    for row in rows:
        for method in (each for each in row.methods if not each.is_slow):
            assert re.search(rf"\| {row.key} +\| {re.escape(method.title)} +\| 1 ", printed)
    assert len(rows) == len(SAMPLES[section])
    assert "nan" not in printed.split()
    assert references() == before, "A problem has changed since its figures were published."


def test_the_manual_has_a_filled_line_for_each_that_a_row_writes_and_no_other():
    rows = [row for section in SECTIONS.values() for row in section(Options())]
    measured = re.findall(r"^\| ([^|]+) \| \d.*\n(?!\|-)", report.PAGE.read_text(), re.MULTILINE)
    assert sorted(measured) == sorted({line.title for row in rows for line in row.lines})


def test_the_manuals_command_is_taken(bench, tmp_path, monkeypatch):
    (line,) = commands(*snippets("docs/benchmarks.md", "sh"))
    _python, flag, module, *arguments = dry_run(line)[-1]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "measurements").mkdir()
    assert (flag, module) == ("-m", "benchmarks")
    assert "holds them: gb1.csv.gz" in bench("real", "--row=gb1", *arguments).stdout
    assert "real" in command.FULL_PASS


def test_an_ablation_compares_the_default_with_each_algorithm_and_runs_no_peer(bench, client):
    options = "--row=binary-quadratic", "--tuning", "--seeds=1", '--algorithm={"name": "random"}'
    assert [line[1] for line in body_rows(bench(*options).stdout)] == [
        "Nextbest",
        '{"name": "random"}',
    ]


def test_regression_tells_a_loss_from_the_frozen_results_and_can_freeze_anew(bench):
    path = archive.COMMITTED / "frozen.json"
    frozen = json.loads(path.read_text())
    seeds = {row.key: row.seeds for row in SECTIONS["regression"](Options())}
    assert seeds == {f"frozen-{key}": len(gains) for key, gains in frozen.items()}
    path.write_text(json.dumps(frozen | {"binary-quadratic": [1000, 1000]}))
    arguments = "regression", "--row=frozen-binary-quadratic", "--seeds=2"
    assert "behind" in bench(*arguments, "--freeze").stdout
    assert json.loads(path.read_text())["binary-quadratic"] == frozen["binary-quadratic"][:2]
    assert "level" in bench(*arguments).stdout


def test_a_permutation_row_reads_qaplib_and_has_the_papers_methods(bench, client, tmp_path):
    matrices = np.random.default_rng(0).integers(10, size=2 * 6 * 6)
    (tmp_path / "nug30.dat").write_text(" ".join(map(str, [6, *matrices])))
    rows = [
        replace(row, evaluations=4) for row in SECTIONS["permutations"](Options(folders=[tmp_path]))
    ]
    printed = bench("--seeds=1", rows=rows[:2]).stdout
    assert "holds them: tho30.dat" in printed
    assert [line[1] for line in body_rows(printed)][2:4] == ["rbfn, hamming", "rbfn, swap"]


def test_a_run_ends_at_the_first_advice_to_stop(client):
    problem = Judged(single([integer("x", 0, 14)], lambda at: at["x"]), ends=(21, 7))
    assert follow_advice(problem, 0, 50) == {"Said stop": True, "Saved": 0.7, "Regret": 0.5}
