import itertools
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from nextbest.cli.demo import random_search_reward
from nextbest.problems.radio import RadioNetwork
from tests.client.support import reserve_dead_port, url_of
from tests.support.api import connect, expect

# Most configurations beat this network's live one, so even a short run improves on it.
SEED = 1


@contextmanager
def started(folder, trials, output=subprocess.PIPE, **variables):
    with subprocess.Popen(
        [sys.executable, "-m", "nextbest", "demo", f"--seed={SEED}", f"--trials={trials}"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder), **variables},
        stdout=output,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
        # A test run in the background of a shell would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as demo:
        try:
            yield demo
        finally:
            demo.kill()


@contextmanager
def running_demo(folder, trials):
    """Yields the demo at its first improvement, with its output so far and its descendants."""
    with started(folder, trials) as demo:
        output = ""
        while "new best" not in output:
            output += (line := demo.stdout.readline())
            assert line, output
        yield demo, output, psutil.Process(demo.pid).children(recursive=True)


def assert_nothing_is_left(folder, descendants):
    def is_working(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert descendants
    psutil.wait_procs(list(filter(is_working, descendants)), timeout=5)
    assert list(filter(is_working, descendants)) == []
    assert list(folder.iterdir()) == []


def test_the_demo_recommends_tilts_that_earn_what_it_says_and_cleans_up(tmp_path):
    with running_demo(tmp_path, trials=16) as (demo, output, descendants):
        output += demo.stdout.read()
        assert demo.wait() == 0, output
    assert_nothing_is_left(tmp_path, descendants)
    assert "\x1b" not in output
    assert re.search(r"dashboard: http://\S+/studies/demo\n", output)

    network = RadioNetwork(SEED)
    rows = re.findall(r"(S\d+[ABC]) +(\d+) +(\d+)", output)
    assert {cell: int(live) for cell, live, _ in rows} == network.live_tilts
    live = network.reward(network.live_tilts)
    reward = network.reward({cell: int(recommended) for cell, _, recommended in rows})
    assert reward > live
    table = re.sub(" +", " ", output)
    assert f"Nextbest, 16 simulations {reward:.4f} {reward / live - 1:+.2%}" in table
    assert f"runs) {random_search_reward(network, 16):.4f}" in table


def test_ctrl_c_ends_the_demo_quietly_and_cleans_up(tmp_path):
    with running_demo(tmp_path, trials=5000) as (demo, _, descendants):
        os.killpg(demo.pid, signal.SIGINT)
        assert "Traceback" not in demo.stdout.read()
        assert demo.wait() == 130
    assert_nothing_is_left(tmp_path, descendants)


def test_in_a_terminal_the_demo_serves_its_dashboard_until_ctrl_c(tmp_path):
    with reserve_dead_port() as holder:
        port, url = holder.getsockname()[1], url_of(holder)
    ours, theirs = pty.openpty()
    with (
        started(tmp_path, trials=1, output=theirs, NEXTBEST_PORT=str(port)) as demo,
        os.fdopen(ours, encoding="utf-8") as screen,
    ):
        os.close(theirs)
        line = next(line for line in screen if "Ctrl-C" in line)
        with connect(re.search(rf"({url}\S*)/studies/demo ", line)[1]) as http:
            assert http.get("/studies/demo").status_code == 200
            plan = expect(http.get("/v1/studies/demo/plan"))
        assert plan["baseline"]["trial"] == 1
        descendants = psutil.Process(demo.pid).children(recursive=True)
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait() == 0
    assert_nothing_is_left(tmp_path, descendants)


def test_random_search_is_credited_with_its_expected_best_and_the_live_result():
    network = RadioNetwork(seed=0, cells=6, adjustable=2)
    live = network.reward(network.live_tilts)
    rewards = [network.reward_at(levels) for levels in itertools.product(range(5), repeat=2)]
    bests = [max(live, *draws) for draws in itertools.product(rewards, repeat=2)]
    three_standard_errors = 3 * np.std(bests) / np.sqrt(200)
    assert random_search_reward(network, 2) == pytest.approx(
        np.mean(bests), abs=three_standard_errors
    )
