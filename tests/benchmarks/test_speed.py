import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.sections import speed
from tests.benchmarks.scripted import body_rows


@pytest.mark.parametrize(("seconds", "mean", "slowest"), [(100, 4, 6), (4, 3, 4)])
def test_a_round_is_the_ask_and_the_tell_and_the_first_is_apart(
    monkeypatch, seconds, mean, slowest
):
    spent, asks = [], iter([9, 1, 3, 5])
    clock = SimpleNamespace(perf_counter=lambda: sum(spent), process_time=float)
    monkeypatch.setattr(speed, "time", clock)
    study = SimpleNamespace(
        ask=lambda: spent.append(next(asks)) or [({}, None)], tell=lambda *_: spent.append(1)
    )
    case = SimpleNamespace(simulate=lambda *_: spent.append(100))
    timing = speed.time_rounds(study, case, 3, seconds)
    assert [timing[name] / 1000 for name in ("First", "Round, ms", "Slowest")] == [
        10,
        mean,
        slowest,
    ]


def test_the_optimisers_own_benchmark_runs_without_the_service_or_its_packages():
    script = """
import sys
sys.path.insert(0, ".")
for name in ["nextbest_client", "fastapi", "pydantic", "sqlalchemy", "httpx", "typer", "optuna"]:
    sys.modules[name] = None
from benchmarks import optimizer
optimizer.SIZES = [(12, 20, 1), (12, 20, 32)]
optimizer.main(["--device", "cpu", "--rounds", "1"])
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line[:3] for line in body_rows(done.stdout)] == [["12", "20", "1"], ["12", "20", "32"]]
