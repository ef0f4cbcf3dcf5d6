import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.methods.base import Method
from benchmarks.speed import scale, timing
from benchmarks.speed.rounds import SpeedRow, rounds_table
from benchmarks.speed.timing import Size
from tests.benchmarks.scripted import body_rows


@pytest.fixture
def spend(monkeypatch, slope):
    """Adds seconds to a clock that otherwise stands still. An evaluation of `slope` takes 100."""
    spent = []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: sum(spent)))
    slope(evaluate=lambda levels: spent.append(100) or 0, parameters=4)
    return lambda seconds: spent.append(seconds) or (0, 0, 0, 0)


def test_a_round_is_the_ask_and_the_tell_from_the_same_history_on_both_sides(spend):
    histories = {}

    def clocked(key, asks, tell):
        def start(problem, seed, results):
            histories[key], seconds = results, iter(asks)
            return SimpleNamespace(ask=lambda: spend(next(seconds)), tell=lambda *_: spend(tell))

        return Method(key, key, start, str)

    ours = clocked("ours", [0.01, 0.03], tell=0.005)
    peers = {clocked("slow", [0.1, 0.9], tell=0): 10, clocked("close", [0.05, 0.05], tell=0): 3}
    slow, close = body_rows(rounds_table([SpeedRow(Size("slope", 50), peers)], ours, rounds=2))
    assert slow[:7] == ["4", "50", "25.0 ms", "30.0 ms", "slow", "500.0 ms", "900.0 ms"]
    assert (slow[7:], close[7:]) == (["20.0", "10", "yes"], ["2.0", "3", "**no**"])
    assert len(histories["ours"]) == 50
    assert histories["ours"] == histories["slow"]


def test_the_scale_table_shows_which_calls_grow_with_the_history(spend, monkeypatch):
    def search(client, problem, seed, results):
        return SimpleNamespace(
            ask=lambda: spend(len(results) / 100),
            ask_batch=lambda count: [spend(0.5) for _ in range(count)],
            tell=lambda *_: spend(1),
            recommend=lambda: spend(len(results)),
        )

    monkeypatch.setattr(scale, "NextbestSearch", search)
    monkeypatch.setattr(scale, "worker_peak_bytes", iter([1e9, 3e9]).__next__)
    for name, results in {"SHORT": 50, "LONG": 200, "BATCHED": 100}.items():
        monkeypatch.setattr(scale, name, Size("slope", results))
    lines = body_rows(scale.scale_table(None, rounds=2, batches=1))
    assert [(line[0].split()[0], line[3], line[5]) for line in lines] == [
        ("Ask", "4.00", "yes"),
        ("Slowest", "4.00", ""),
        ("Tell", "1.00", "yes"),
        ("`best`", "4.00", "**no**"),
        ("Worker's", "3.00", "**no**"),
        ("Batch", "16.00", "**no**"),
    ]


def test_the_optimisers_own_benchmark_runs_without_the_service_or_its_packages():
    script = """
import sys
for name in ["nextbest_client", "fastapi", "pydantic", "sqlalchemy", "httpx", "typer", "optuna"]:
    sys.modules[name] = None
from benchmarks import optimizer
optimizer.SIZES = [optimizer.Size("network-12", 20)]
optimizer.main(["--device", "cpu", "--rounds", "1"])
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line[:3] for line in body_rows(done.stdout)] == [["12", "20", "1"], ["12", "20", "32"]]
