"""Each topic's command, as its page gives it, on one seed and with a few evaluations."""

import gzip
import itertools
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks import (
    bilevel,
    changes,
    combinations,
    conditions,
    constraints,
    continuous,
    curves,
    fidelity,
    guards,
    misbehaving,
    networks,
    optuna_programs,
    pareto,
    regression,
    report,
    rules,
    tasks,
    warm_start,
)
from benchmarks.archive import Archive
from benchmarks.permutations import runs as permutation_runs
from nextbest_client import Client
from tests.support.pages import commands, dry_run, snippets


def shortened(row):
    return replace(row, setup=replace(row.setup, evaluations=4))


SMALLER = {
    networks: {
        "WHOLE": [shortened(networks.WHOLE[0])],
        "SAFE": shortened(networks.SAFE),
        "COST_CELLS": (21, 24),
    },
    guards: {"ROWS": [shortened(guards.ROWS[0])], "COST_CELLS": (9, 12)},
    warm_start: {"ROWS": [replace(warm_start.ROWS[0], evaluations=8)]},
    changes: {"ROWS": [replace(r, evaluations=3, limit=3) for r in changes.ROWS[1:5]]},
    tasks: {"ROWS": [replace(r, setting=replace(r.setting, marks=(5,))) for r in tasks.ROWS[:3]]},
    fidelity: {"ROWS": [replace(fidelity.ROWS[each], costs=(5,)) for each in (1, 7, 8)]},
    combinations: {"MARKS": (2, 4, 8), "WARM_MARKS": (1, 2, 4), "ATTRIBUTIONS": ("area",)},
    pareto: {"EVALUATIONS": 10, "LISTED": pareto.LISTED[:1], "CONTINUOUS": pareto.CONTINUOUS[:1]},
    pareto.known: {"CONTINUOUS_EVALUATIONS": 4},
    constraints: {"EVALUATIONS": 13},
    continuous: {"ROWS": continuous.ROWS[2:3], "EVALUATIONS": 8},
    conditions: {"ROWS": conditions.ROWS[:3], "MARKS": (3, 6)},
    curves: {"ROWS": [replace(curves.ROWS[1], marks=(120,))]},
    optuna_programs: {"ROWS": optuna_programs.ROWS[2:], "TRIALS": 3},
    bilevel: {"ROWS": [replace(bilevel.ROWS[0], leader_calls=8)]},
    misbehaving: {
        "ROWS": [replace(r, setup=replace(r.setup, trials=20)) for r in misbehaving.ROWS[9::4]]
    },
    permutation_runs: {"EVALUATIONS": 4},
}


@pytest.fixture
def bench(server, monkeypatch, tmp_path):
    """Runs a page's command on the shared server, with a copy of the kept results."""
    kept = shutil.copytree(command.ARCHIVE.committed, tmp_path / "kept")
    monkeypatch.setattr(command, "ARCHIVE", Archive(kept, tmp_path / "scratch"))
    monkeypatch.setattr(Client, "local", lambda *_, **__: Client(server.url))
    monkeypatch.setattr(report, "replace_section", lambda *_: pytest.fail("It wrote to the page."))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "measurements").mkdir()
    for module, constants in SMALLER.items():
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)

    def references():
        return {path: path.read_bytes() for path in kept.rglob("reference.json")}

    def run(blocks, *options):
        (line,) = commands(*blocks)
        _python, flag, module, *arguments = dry_run(line)[-1]
        assert (flag, module) == ("-m", "benchmarks")
        arguments += ["--seeds=1", "--rounds=1", *options]
        before = references()
        result = CliRunner().invoke(command.app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert references() == before, "A problem has changed since its figures were published."
        return result

    return run


def headers(markdown):
    lines = re.findall(r"^(\|.*\|)\n\| -", markdown, re.MULTILINE)
    return [re.sub(r"[\d,]+| +", "", line) for line in lines]


@pytest.mark.parametrize(
    ("topic", "blocks"),
    [
        pytest.param(networks, snippets("docs/networks.md", "sh"), id="networks"),
        pytest.param(guards, snippets("docs/guards.md", "sh"), id="guards"),
        pytest.param(warm_start, snippets("docs/warm-start.md", "sh"), id="warm-start"),
        pytest.param(changes, snippets("docs/changes.md", "sh")[-1:], id="changes"),
        pytest.param(tasks, snippets("docs/tasks.md", "sh"), id="tasks"),
        pytest.param(fidelity, snippets("docs/fidelity.md", "sh"), id="fidelity"),
        pytest.param(pareto, snippets("docs/pareto.md", "sh"), id="pareto"),
        pytest.param(constraints, snippets("docs/constraints.md", "sh"), id="constraints"),
        pytest.param(continuous, snippets("docs/continuous.md", "sh"), id="continuous"),
        pytest.param(conditions, snippets("docs/conditions.md", "sh"), id="conditions"),
        pytest.param(curves, snippets("docs/early-stopping.md", "sh"), id="curves"),
        pytest.param(optuna_programs, snippets("docs/optuna.md", "sh"), id="optuna"),
        pytest.param(bilevel, snippets("docs/bilevel.md", "sh"), id="bilevel"),
        pytest.param(combinations, snippets("docs/combinations.md", "sh"), id="combinations"),
        pytest.param(misbehaving, snippets("docs/misbehaving.md", "sh"), id="misbehaving"),
    ],
)
def test_a_pages_command_prints_the_tables_that_the_page_has(bench, topic, blocks):
    printed = bench(blocks).stdout
    assert headers(printed) == headers(topic.PAGE.read_text(encoding="utf-8")) != []
    assert "nan" not in printed.split()


def test_with_its_rules_no_trial_falls_outside_a_table_of_kernels(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "TABLE", replace(rules.TABLE, evaluations=14))
    lines = [
        "block_size_x,block_size_y,tile_size_x,tile_size_y,read_only,use_padding,use_shmem,A100"
    ]
    for row in itertools.product([16, 48, 256], [1, 4, 16], [1, 2, 4], [1, 2, 4], *[[0, 1]] * 3):
        x, y, across, down, _, padded, shared = row
        fits = not shared or (x * across + 14) * (y * down + 14) < 12288
        if x * y <= 1024 and fits and (not padded or (shared and x % 32)):
            lines.append(",".join(map(str, [*row, 1 + len(lines) * 37 % 401])))
    (tmp_path / "measurements" / rules.TABLE.file).write_bytes(
        gzip.compress("\n".join(lines).encode())
    )
    printed = bench(snippets("docs/expressions.md", "sh")).stdout
    assert headers(printed) == headers(rules.PAGE.read_text(encoding="utf-8"))
    assert re.search(r"With the rules .*\| 0 of .*\n.*Without them .*\| [1-9]\d* of ", printed)


def test_permutation_rows_without_their_file_are_skipped_and_the_others_run(bench, tmp_path):
    matrices = np.random.default_rng(0).integers(10, size=2 * 6 * 6)
    (tmp_path / "qaplib").mkdir()
    (tmp_path / "qaplib" / "nug30.dat").write_text(" ".join(map(str, [6, *matrices])))
    rows = ["--row=nug30", "--row=tho30", "--row=tour-30"]
    result = bench(snippets("docs/permutations.md", "sh"), *rows)
    assert "Skipped tho30. Cannot read" in result.stderr
    assert (result.stdout.count("| nug30 "), result.stdout.count("| tour-30 ")) == (2, 1)
    assert "`rbfn`, swap" in result.stdout
    without_folder = bench(["make bench ARGS=permutations"], "--row=kra32")
    assert "Skipped kra32. It needs --qaplib" in without_folder.stderr


def test_regression_tells_a_loss_from_the_frozen_results_and_can_freeze_anew(bench):
    path = command.ARCHIVE.committed / "frozen.json"
    frozen = json.loads(path.read_text())
    assert {row.key: row.seeds for row in regression.ROWS} == {k: len(v) for k, v in frozen.items()}
    path.write_text(json.dumps(frozen | {"binary-quadratic": [1000]}))
    arguments = ["make bench ARGS=regression"], "--row=frozen-binary-quadratic"
    assert "behind" in bench(*arguments, "--freeze").stdout
    assert json.loads(path.read_text())["binary-quadratic"] == frozen["binary-quadratic"][:1]
    assert "level" in bench(*arguments).stdout
