import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
from typer.testing import CliRunner

from nextbest.cli.main import app
from tests.client.support import reserve_dead_port, url_of
from tests.support.api import connect, expect

SIGN_OFF = "demo-sign-off.html"
SEED, CELLS = 1, 12
DEMO = ["demo", f"--seed={SEED}", f"--cells={CELLS}"]


@contextmanager
def started(folder, trials, output=subprocess.PIPE, **variables):
    with subprocess.Popen(
        [sys.executable, "-m", "nextbest", *DEMO, f"--trials={trials}"],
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


def assert_nothing_is_left(folder, descendants, but=()):
    def is_working(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert descendants
    psutil.wait_procs(list(filter(is_working, descendants)), timeout=5)
    assert list(filter(is_working, descendants)) == []
    assert [path.name for path in folder.iterdir()] == list(but)


def test_the_demo_ends_in_safe_nights_and_their_sign_off_and_cleans_up(tmp_path):
    with running_demo(tmp_path, trials=16) as (demo, output, descendants):
        output += demo.stdout.read()
        assert demo.wait() == 0, output
    assert_nothing_is_left(tmp_path, descendants, but=[SIGN_OFF])
    assert "\x1b" not in output
    assert re.search(r"dashboard: http://\S+/studies/demo\?stages=3\n", output)
    assert str(tmp_path / SIGN_OFF) in output

    rows = re.findall(r"(?:Night \d|No guard) +(\d+) +(\S+)% +(\w+) +(\S+)% +(\d+)", output)
    *nights, (_, most, _, worst, broken) = rows
    assert {(float(night[3]) >= -2, night[4]) for night in nights} == {(True, "0")}
    assert 1 < float(nights[-1][1]) < float(most)
    assert float(worst) < -2 < 0 < int(broken)
    page = (tmp_path / SIGN_OFF).read_text(encoding="utf-8")
    assert nights[-1][2] in page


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
        with connect(re.search(rf"({url}\S*)/studies/demo\?stages=3 ", line)[1]) as http:
            assert http.get("/studies/demo").status_code == 200
            plan = expect(http.get("/v1/studies/demo/plan"))
        assert plan["baseline"]["trial"] == 1
        descendants = psutil.Process(demo.pid).children(recursive=True)
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait() == 0
    assert_nothing_is_left(tmp_path, descendants, but=[SIGN_OFF])


def test_a_sign_off_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    for path in tmp_path / "plan.pdf", tmp_path / "absent" / "plan.html":
        result = CliRunner().invoke(app, [*DEMO, f"--sign-off={path}"])
        assert (result.exit_code, result.stdout) == (2, "")
        assert "--sign-off must be" in result.stderr
