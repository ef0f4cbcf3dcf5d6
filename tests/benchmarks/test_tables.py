from fractions import Fraction

import numpy as np
import pytest

from benchmarks import report
from benchmarks.evaluations.comparison import Comparison, regret_table, targets_table
from benchmarks.evaluations.rows import Row
from benchmarks.evaluations.targets import level_or_ahead, matches_at_least, regret_at_most
from benchmarks.evaluations.thesis import PROTOCOLS
from benchmarks.regret import Outcome
from benchmarks.runs import Setup
from tests.benchmarks.scripted import body_rows, scripted


def outcome(key, *final_regrets):
    """Of two evaluations, on problems whose values run from 0 at random to 10 at best."""
    final = np.array(final_regrets, dtype=float)
    regret = np.column_stack([np.ones_like(final), final])
    return Outcome(scripted(key=key), regret, 10 - 10 * final, np.full_like(final, 10))


def comparison(ours, *others, targets=()):
    return Comparison(Row("slope", "Slope", Setup("slope", 2), 2, targets), ours, others)


def test_the_regret_table_gives_means_standard_errors_matches_and_paired_differences():
    table = regret_table(comparison(outcome("ours", 0, 0.2), outcome("peer", 0.1, 0.7)))
    ours, peer = body_rows(table)
    assert ours == ["Ours", "2", "1.0000 ± 0.0000", "0.1000 ± 0.1000", "9.0000", "1", "", ""]
    assert peer[3:] == ["0.4000 ± 0.3000", "6.0000", "0", "0.250", "-0.3000 ± 0.2000, level"]


def test_a_missed_target_is_shown_beside_a_met_one():
    targets = (regret_at_most(Fraction(1, 8)), matches_at_least(Fraction(1, 2)))
    judged = comparison(outcome("ours", 0, 0.2), outcome("peer", 0.1, 0.7), targets=targets)
    assert [line[2:] for line in body_rows(targets_table([judged]))] == [
        ["regret at most 1/8 of the best peer's", "0.250 of Peer's, on 2 seeds", "**no**"],
        ["best known matched in 1/2 of the runs", "1 of 2", "yes"],
    ]


def test_a_peer_with_fewer_seeds_is_compared_on_those_seeds_alone():
    ours, full = outcome("ours", 0.4, 0, 0, 0), outcome("full", 0.4, 0.4, 0.4, 0.4)
    peers = [full, outcome("costly", 0.5)]
    verdict = regret_at_most(Fraction(1, 2))(ours, peers)
    assert (verdict.measured, verdict.is_met) == ("0.800 of Costly's, on one seed only", False)
    assert regret_at_most(Fraction(1, 2), of=full.method)(ours, peers).is_met


@pytest.mark.parametrize(("regret", "is_met"), [(0, True), (0.01, False)])
def test_only_no_regret_keeps_up_with_a_peer_that_has_none(regret, is_met):
    verdict = regret_at_most(Fraction(1, 2))(outcome("ours", regret), [outcome("peer", 0)])
    assert verdict.is_met == is_met


@pytest.mark.parametrize(
    ("theirs", "standing"),
    [((0.12, 0.53, 0.92), "ahead"), ((0.2, 0.3, 0.9), "level"), ((0.08, 0.47, 0.88), "behind")],
)
def test_standing_goes_by_the_paired_difference_not_by_the_spread_of_seeds(theirs, standing):
    peers = [outcome("weak", 1, 1.5, 2), outcome("peer", *theirs)]
    verdict = level_or_ahead(outcome("ours", 0.1, 0.5, 0.9), peers)
    assert verdict.measured.startswith(standing)
    assert "against Peer" in verdict.measured
    assert verdict.is_met == (standing != "behind")


def test_the_thesis_table_sets_our_order_beside_its_order():
    regrets = [(0, 0), (0.1, 0.1), (0, 0.1), (0, 0.1), (0, 0)]
    table = PROTOCOLS[0].table([outcome("method", *pair) for pair in regrets])
    assert [line[1:5] for line in body_rows(table)] == [
        ["19", "5", "0 ± 0", "1"],
        ["1", "2", "100 ± 0", "5"],
        ["1", "2", "50 ± 50", "3"],
        ["6", "4", "50 ± 50", "3"],
        ["0", "1", "0 ± 0", "1"],
    ]


def test_only_the_text_between_the_markers_is_replaced(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("above\n<!-- begin a -->\nold\n<!-- end a -->\nbelow\n")
    report.replace_section(page, "a", "new")
    assert page.read_text() == "above\n<!-- begin a -->\n\nnew\n\n<!-- end a -->\nbelow\n"
    with pytest.raises(ValueError, match="needs the lines <!-- begin b -->"):
        report.replace_section(page, "b", "new")
