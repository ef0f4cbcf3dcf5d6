"""Ctrl-C, sent as a terminal does: SIGINT to the whole process group of a real script."""

import os
import signal
import textwrap

from tests.client.support import eventually, statuses

PRELUDE = """
import os, signal, subprocess, sys, threading, time
import httpx
from nextbest_client import Client

# A test run in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)

def ready():
    os.write(1, b"ready\\n")

def wait_for_ctrl_c():
    pressed = threading.Event()
    def interrupt(*arguments):
        pressed.set()
        raise KeyboardInterrupt
    signal.signal(signal.SIGINT, interrupt)
    return lambda: (ready(), pressed.wait(), time.sleep(0.3))

def open_study(transport=None):
    return Client(sys.argv[1], transport=transport).study(sys.argv[2])
"""


def press_ctrl_c(start_script, server, study, source, after_ready=1):
    script = start_script(PRELUDE + textwrap.dedent(source), server.url, study.name)
    for _ in range(after_ready):
        assert script.stdout.readline() == "ready\n", script.stderr.read()
    os.killpg(script.pid, signal.SIGINT)
    _, errors = script.communicate(timeout=60)
    return script.returncode, errors


def test_running_trials_are_released_and_the_process_exits(start_script, server, study):
    source = """
        quick = [1.0, 2.0]
        def evaluate(parameters):
            try:
                return quick.pop()
            except IndexError:
                ready()
                time.sleep(3600)
        open_study().optimize(evaluate, trials=50, parallel=3)
    """
    code, errors = press_ctrl_c(start_script, server, study, source, after_ready=3)
    assert code == -signal.SIGINT
    assert errors.count("Traceback") == 1
    assert sorted(statuses(study)) == ["complete"] * 2 + ["expired"] * 3


def test_a_simulator_killed_by_the_same_ctrl_c_is_not_a_failure(start_script, server, study):
    source = """
        from nextbest_client import _run
        _run.FAILURE_DELAY_SECONDS *= 100
        def notice_late(*arguments):
            time.sleep(0.3)
            raise KeyboardInterrupt
        signal.signal(signal.SIGINT, notice_late)
        def evaluate(parameters):
            simulator = "import os, time; os.write(1, b'ready\\\\n'); time.sleep(100)"
            subprocess.run([sys.executable, "-c", simulator], check=True)
        open_study().optimize(evaluate, trials=50, parallel=2)
    """
    press_ctrl_c(start_script, server, study, source, after_ready=2)
    assert statuses(study) == ["expired"] * 2


def test_a_tell_and_an_ask_under_way_are_seen_through(start_script, server, study):
    source = """
        hold = wait_for_ctrl_c()
        class Slow(httpx.HTTPTransport):
            asks = [False, True]
            def handle_request(self, request):
                call = request.url.path.rpartition("/")[2]
                if call == "tell" or (call == "ask" and self.asks.pop()):
                    hold()
                return super().handle_request(request)
        open_study(Slow()).optimize(lambda parameters: 1, trials=50, parallel=2)
    """
    press_ctrl_c(start_script, server, study, source, after_ready=2)
    assert statuses(study) == ["complete", "expired"]


def test_a_result_that_cannot_be_told_in_time_is_logged(start_script, server, study):
    source = """
        from nextbest_client import _run
        _run.WIND_DOWN_SECONDS = 0.1
        class Down(httpx.HTTPTransport):
            def handle_request(self, request):
                if request.url.path.endswith("/tell"):
                    ready()
                    raise httpx.ConnectError("connection refused")
                return super().handle_request(request)
        open_study(Down()).optimize(lambda parameters: 0.8125, trials=50)
    """
    code, errors = press_ctrl_c(start_script, server, study, source)
    assert code == -signal.SIGINT
    assert f"trial {study.trial(1).id} was not acknowledged: 0.8125" in errors


def test_a_result_that_comes_after_ctrl_c_is_told_if_the_process_lives(start_script, server, study):
    source = """
        released = threading.Event()
        def evaluate(parameters):
            ready()
            released.wait()
            return 7
        study = open_study()
        try:
            study.optimize(evaluate, trials=50)
        except KeyboardInterrupt:
            print(study.trial(1).status)
            released.set()
            sys.stdin.read()
    """
    script = start_script(PRELUDE + textwrap.dedent(source), server.url, study.name)
    assert script.stdout.readline() == "ready\n"
    os.killpg(script.pid, signal.SIGINT)
    assert script.stdout.readline() == "expired\n"
    eventually(lambda: statuses(study) == ["complete"])


def test_a_late_result_is_logged_if_the_process_exits_during_its_tell(start_script, server, study):
    source = """
        released, telling = threading.Event(), threading.Event()
        class Stuck(httpx.HTTPTransport):
            def handle_request(self, request):
                if request.url.path.endswith("/tell"):
                    telling.set()
                    time.sleep(3600)
                return super().handle_request(request)
        def evaluate(parameters):
            ready()
            released.wait()
            return 0.8125
        try:
            open_study(Stuck()).optimize(evaluate, trials=50)
        except KeyboardInterrupt:
            released.set()
            telling.wait()
    """
    _, errors = press_ctrl_c(start_script, server, study, source)
    assert "was not acknowledged: 0.8125" in errors
