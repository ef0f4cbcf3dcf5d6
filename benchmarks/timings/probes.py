"""Each probe takes some timings. Any installation's Python can run this file: it needs only the
client and psutil, and prints a line of JSON for each timing."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import psutil

ROUNDS = 100
ROWS_PER_IMPORT = 10_000
CELLS = 500
# What a study's page reads before it is drawn.
DASHBOARD_VIEWS = ("", "/outline", "/progress", "/table")


def _cpu_seconds() -> float:
    """Of this process and all under it, living or not."""
    seconds = 0.0
    for each in (own := psutil.Process(), *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(each.cpu_times()[:4])
    return seconds


@contextmanager
def timed(name: str, times: int = 1) -> Iterator[None]:
    cpu, started = _cpu_seconds(), time.perf_counter()
    yield
    seconds, cpu = time.perf_counter() - started, _cpu_seconds() - cpu
    print(json.dumps([name, seconds / times, cpu / times]), flush=True)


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
    with ExitStack() as stack, timed("The same, then an import and a modelled trial"):
        with timed("`Client.local` to its first trial"):
            study = _study(stack.enter_context(local_client()), "s", 12)
            study.ask()
        study.import_trials(_results(30, 12))
        assert study.ask().origin == "model"


def round_() -> None:
    with local_client() as client:
        study = _study(client, "random", 12, algorithm="random")
        _rounds(study, 10)
        with timed("Ask and tell, `random`", ROUNDS):
            _rounds(study, ROUNDS)
        command = [
            str(Path(sys.executable).with_name("nextbest")),
            "ask",
            "random",
            "--url",
            client.url,
        ]
        for _ in range(7):
            with timed("`nextbest ask`"):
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
    for word, place in (("median", len(seconds) // 2), ("slowest", -1)):
        name = f"The same beside plans and insights, {word}"
        print(json.dumps([name, sorted(seconds)[place], None]))


def size(trials: str, width: str) -> None:
    import httpx

    rows, of = _results(int(trials) - 20, int(width)), f"|{int(trials):,} x {int(width):,}"
    with local_client() as client, httpx.Client(timeout=None, trust_env=False) as browser:
        _rounds(_study(client, "first", 2, algorithm="random"), 2)
        study = _study(client, "s", int(width), algorithm="random")
        with timed("Import" + of):
            for first in range(0, len(rows), ROWS_PER_IMPORT):
                study.import_trials(rows[first : first + ROWS_PER_IMPORT])
        del rows
        with timed("`best`, first" + of):
            study.best()
        with timed("The dashboard's data, first" + of):
            root = getattr(client, "private_url", client.url)
            for view in DASHBOARD_VIEWS:
                browser.get(f"{root}/dashboard/studies/s{view}").raise_for_status()
        _paint(f"{root}/studies/s", "The dashboard, to its first plot" + of)
        with timed("Ask and tell, first" + of):
            _rounds(study, 1)
        with timed("Ask, tell and `best`" + of, 19):
            for _ in range(19):
                _rounds(study, 1)
                study.best()
        with timed("Export" + of), tempfile.TemporaryFile() as file:
            study.export(file)
        with timed("Every trial, listed" + of):
            study.trials()


def _paint(url: str, name: str) -> None:
    """In a browser that has nothing cached, if there is one."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not (chromium and find_spec("playwright")):
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        with timed(name):
            page.goto(url)
            page.wait_for_selector("#progress .main-svg", timeout=0)


def studies(count: str) -> None:
    with local_client() as client:
        handles = [_study(client, f"s{n}", 12, algorithm="random") for n in range(int(count))]
        of = f", among {int(count):,} studies"
        with timed("Ask and tell" + of, ROUNDS):
            for study in islice(cycle(handles), ROUNDS):
                _rounds(study, 1)
        with timed("Every study, listed" + of):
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
        with timed(f"A trial of Optuna's, `random`, after {int(trials):,}", 30):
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
