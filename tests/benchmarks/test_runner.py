"""What is played, what is kept, and what is reported."""

import re
from dataclasses import replace

import pytest

from benchmarks import archive, report
from benchmarks.estimates import geometric_mean
from benchmarks.rows import Figure, Line, Method, Row
from tests.benchmarks.scripted import body_rows

FIGURE = Figure("Regret", lambda run: run.value, ".2f")
PAGE = "Measured on nothing\n| One | ? | ? | ? | ? |\n| Both | ? | ? | ? | ? |\n"


def method(key, *values, log=None, **fields):
    def play(seed, evaluations):
        if log is not None:
            log.append(seed)
        return values[seed % 1000]

    return Method(key, key, play, **fields)


def row_of(*methods, key="one", seeds=2, **fields):
    return Row(key, seeds, 3, methods, [FIGURE], **fields)


@pytest.fixture
def page():
    report.PAGE.write_text(PAGE)
    return lambda: [line.split(" | ")[1:] for line in report.PAGE.read_text().splitlines()[1:]]


def test_the_table_gives_means_standard_errors_shares_and_paired_differences(bench):
    row = row_of(method("ours", 0, 0.2), method("peer", 0.1, 0.7, version="1"))
    ours, peer = body_rows(bench(rows=[row]).stdout)
    assert ours == ["one", "ours", "2", "0.10 ± 0.10", "", ""]
    figures = [*map(float, re.findall(r"-?[\d.]+", " ".join(peer[3:])))]
    assert figures == pytest.approx([0.4, 0.3, 0.25, -0.3, 0.2], abs=0.015)


@pytest.mark.parametrize(
    ("theirs", "standing"),
    [((0.12, 0.53, 0.92), "ahead"), ((0.2, 0.3, 0.9), "level"), ((0.08, 0.47, 0.88), "behind")],
)
def test_standing_goes_by_the_paired_difference_not_by_the_spread_of_seeds(bench, theirs, standing):
    row = row_of(method("ours", 0.1, 0.5, 0.9), method("peer", *theirs), seeds=3)
    assert body_rows(bench(rows=[row]).stdout)[1][-1].endswith(standing)


def test_the_manual_gets_the_closest_peer_with_enough_seeds_on_the_seeds_that_it_has(bench, page):
    peers = [
        method("far", *[50] * 6, version="1"),
        method("near", *[4] * 5, version="1", seeds=5),
        method("once", 0.1, version="1", seeds=1),
    ]
    bench(rows=[row_of(method("ours", 1, 1, 1, 1, 1, 7), *peers, seeds=6, lines=[Line("One")])])
    assert page() == [["2.00", "near", "4.00", "**0.25** |"], ["?", "?", "?", "? |"]]
    assert "logical cores" in report.PAGE.read_text()


def test_a_line_of_several_rows_waits_for_the_last_of_them(bench, page):
    figures = [replace(FIGURE, summary=geometric_mean)]
    rows = [
        Row(
            key,
            1,
            3,
            [method("ours", own), method("peer", 8, version="1")],
            figures,
            [Line("Both")],
        )
        for key, own in (("one", 1), ("two", 4))
    ]
    bench("--row", "one", rows=rows)
    assert report.PAGE.read_text() == PAGE
    bench("--row", "t*", rows=rows)
    assert page()[1] == ["2.00", "peer", "8.00", "**0.25** |"]


@pytest.mark.parametrize("option", ["--seeds=1", "--tuning", "--quick", "--alone"])
def test_a_shortened_or_tuning_run_prints_its_table_and_leaves_the_page_alone(bench, page, option):
    assert body_rows(bench(option, rows=[row_of(method("ours", 1, 2), lines=[Line("One")])]).stdout)
    assert report.PAGE.read_text() == PAGE


@pytest.mark.parametrize(
    ("row", "version", "plays"),
    [({}, "1", 0), ({"evaluations": 4}, "1", 2), ({}, "2", 2), ({"fingerprint": str}, "1", 2)],
    ids=["unchanged", "longer", "new version", "changed problem"],
)
def test_a_kept_run_serves_only_where_it_still_holds(bench, row, version, plays):
    bench(rows=[row_of(method("peer", 1, 2, version="1"))])
    log = []
    bench(rows=[replace(row_of(method("peer", 1, 2, version=version, log=log)), **row)])
    assert len(log) == plays


def test_a_slow_peer_takes_part_only_with_the_runs_that_are_kept(bench):
    peer, log = method("peer", 1, 2, version="1"), []
    bench("--seeds=1", rows=[row_of(peer)])
    slow = method("peer", 1, 2, version="1", is_slow=True, log=log)
    assert body_rows(bench(rows=[row_of(method("ours", 1, 2), slow)]).stdout)[1][2] == "1"
    assert log == []


def test_a_pass_that_fails_keeps_its_finished_runs_and_names_the_failed_one(bench):
    with pytest.raises(IndexError, match="ours on one, seed 1"):
        bench(rows=[row_of(method("ours", 1))])
    log = []
    bench(rows=[row_of(method("ours", 1, 2, log=log))])
    assert log == [1]


def test_only_peers_on_reporting_seeds_go_to_the_committed_folder(bench):
    rows = [row_of(method("ours", 1, 2), method("peer", 1, 2, version="1"))]
    bench(rows=rows), bench("--tuning", rows=rows)
    [committed] = (archive.COMMITTED / "one").iterdir()
    assert committed.name == "peer.json"
    assert '"1000"' not in committed.read_text()
    assert {path.name for path in archive.SCRATCH.rglob("*.json")} == {"peer.json", "ours.json"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sped"], "no section is called 'sped'"),
        (["speed", "--row", "ising"], "no row is called 'ising' in speed"),
        (["--algorithm", "lsbo"], "'lsbo' is not a JSON object"),
        (["speed", "--algorithm", "{}"], "only `ablation` takes it"),
    ],
)
def test_a_mistaken_option_is_refused_before_anything_runs(bench, arguments, message):
    result = bench(*arguments)
    assert result.exit_code == 2
    assert message in result.output
    assert not archive.SCRATCH.exists()
