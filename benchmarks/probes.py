"""Each probe takes some timings. Any installation's Python can run this file: it needs only the
client, and prints the milliseconds by name, as JSON."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

ROUNDS, COMMANDS = 100, 7
ROWS_PER_IMPORT = 10_000
CELLS = 500

TIMINGS: dict[str, float] = {}


@contextmanager
def timed(name: str, times: int = 1) -> Iterator[None]:
    started = time.perf_counter()
    yield
    TIMINGS[name] = 1000 * (time.perf_counter() - started) / times


@contextmanager
def local_client() -> Iterator[Any]:
    from nextbest_client import Client

    with (
        tempfile.TemporaryDirectory() as folder,
        Client.local(Path(folder, "timings.db"), workers=1, device="cpu") as client,
    ):
        yield client


def _study(client: Any, name: str, width: int, **fields: Any) -> Any:
    parameters = [{"name": f"x{n}", "type": "integer", "low": 0, "high": 9} for n in range(width)]
    return client.create_study(name, parameters, {"y": "maximize"}, seed=0, **fields)


def _results(count: int, width: int) -> list[dict[str, Any]]:
    random, names = Random(0), [f"x{n}" for n in range(width)]
    points = (random.choices(range(10), k=width) for _ in range(count))
    return [{"parameters": dict(zip(names, p, strict=True)), "value": sum(p)} for p in points]


def _rounds(study: Any, count: int) -> None:
    for number in range(count):
        study.ask().tell(number)


def start() -> None:
    """From before the client is imported, on a new database."""
    with ExitStack() as stack, timed("Modelled trial"):
        with timed("First trial"):
            study = _study(stack.enter_context(local_client()), "s", 12)
            study.ask()
        study.import_trials(_results(30, 12))
        assert study.ask().origin == "model"


def round_() -> None:
    with local_client() as client:
        study = _study(client, "random", 12, algorithm="random")
        _rounds(study, 10)
        with timed("Round", ROUNDS):
            _rounds(study, ROUNDS)
        command = [
            str(Path(sys.executable).with_name("nextbest")),
            "ask",
            "random",
            "--url",
            client.url,
        ]
        with timed("Command", COMMANDS):
            for _ in range(COMMANDS):
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def beside() -> None:
    """Another study has a plan and its insights made, again and again."""
    with local_client() as client:
        rows = _results(60, CELLS)
        large = _study(client, "large", CELLS, baseline=rows[0]["parameters"])
        large.import_trials(rows[:40])
        large.insights()
        study, stop = _study(client, "random", 12, algorithm="random"), threading.Event()

        def analyse() -> None:
            for row in rows[40:]:
                if not stop.is_set():
                    large.import_trials([row])
                    large.plan()
                    large.insights()

        _rounds(study, 10)
        analyst = threading.Thread(target=analyse)
        analyst.start()
        seconds = []
        for _ in range(3 * ROUNDS):
            started = time.perf_counter()
            _rounds(study, 1)
            seconds.append(time.perf_counter() - started)
        stop.set()
        analyst.join()
    TIMINGS.update(Median=1000 * median(seconds), Slowest=1000 * max(seconds))


def size(trials: str, width: str) -> None:
    rows = _results(int(trials) - 20, int(width))
    with local_client() as client:
        _rounds(_study(client, "first", 2, algorithm="random"), 2)
        study = _study(client, "s", int(width), algorithm="random")
        with timed("Import"):
            for first in range(0, len(rows), ROWS_PER_IMPORT):
                study.import_trials(rows[first : first + ROWS_PER_IMPORT])
        del rows
        with timed("`best`"):
            study.best()
        _paint(f"{getattr(client, 'private_url', client.url)}/studies/s")
        with timed("First round"):
            _rounds(study, 1)
        with timed("Round", 19):
            for _ in range(19):
                _rounds(study, 1)
        with timed("Export"), tempfile.TemporaryFile() as file:
            study.export(file)
        with timed("Listing"):
            study.trials()


def _paint(url: str) -> None:
    """Until its first plot, in a browser that has nothing cached, if there is one."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not (chromium and find_spec("playwright")):
        TIMINGS["Dashboard"] = float("nan")
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        with timed("Dashboard"):
            page.goto(url)
            page.wait_for_selector("#progress .main-svg", timeout=0)


def studies(count: str) -> None:
    with local_client() as client:
        handles = [_study(client, f"s{n}", 12, algorithm="random") for n in range(int(count))]
        with timed("Round", ROUNDS):
            for study in islice(cycle(handles), ROUNDS):
                _rounds(study, 1)
        with timed("Listing"):
            client.studies()


def sampler(trials: str) -> None:
    import optuna

    from nextbest_client.optuna import NextbestSampler

    def objective(trial: optuna.Trial) -> float:
        return float(sum(trial.suggest_int(f"x{n}", 0, 9) for n in range(12)))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with local_client() as client:
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        study.optimize(objective, int(trials))
        study.sampler = NextbestSampler(client, seed=0, algorithm="random")
        study.optimize(objective, 5)
        with timed("Trial", 30):
            study.optimize(objective, 30)


PROBES: dict[str, Callable[..., None]] = {
    "start": start,
    "round": round_,
    "beside": beside,
    "size": size,
    "studies": studies,
    "sampler": sampler,
}

if __name__ == "__main__":
    PROBES[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(TIMINGS))
