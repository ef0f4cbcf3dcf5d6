import re

import numpy as np
import pytest

from examples import safe_changes, trade_off


@pytest.fixture
def lines_of(server, monkeypatch, capsys):
    def run(example):
        monkeypatch.setenv("NEXTBEST_URL", server.url)
        example.main(["--trials", "14"])
        return capsys.readouterr().out.splitlines()

    return run


def test_safe_changes_gain_capacity_within_every_limit(lines_of):
    live, best, *changes = lines_of(safe_changes)
    before, after = (np.array(re.findall(r"0\.\d+", line), float) for line in (live, best))
    steps = np.diff(np.array(re.findall(r"from (\d+) to (\d+)", "".join(changes)), int))
    assert (after >= before).all()
    assert 1 <= len(steps) <= 4
    assert abs(steps).max() == 3
    assert steps.sum() <= 0


def test_along_the_trade_off_capacity_rises_as_coverage_falls(lines_of):
    front = np.array([line.split()[1:3] for line in lines_of(trade_off)[1:]], float)
    assert len(front) > 1
    assert (np.diff(front, axis=0) * [-1, 1] >= 0).all()
