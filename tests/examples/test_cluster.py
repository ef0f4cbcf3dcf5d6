import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from nextbest_client import Client, ordinal
from tests.support.pages import ROOT, snippets
from tests.support.programs import missing

EXAMPLES = ROOT / "examples"
AWKWARD_TEXT = "-n \"Città\" $(true) \\ 'x'\n%s"
READY = {"id": "a1", "status": "done", "trials": [{"id": "t1"}], "reason": None}


@pytest.fixture(autouse=True)
def programs():
    if not all(map(shutil.which, ["bash", "curl", "jq"])):
        missing("bash, curl or jq")


def environment(url, **variables):
    return {"PATH": os.environ["PATH"], "NEXTBEST_URL": url, "NEXTBEST_RETRIES": "2", **variables}


def run(script, url, *arguments, **variables):
    command = [EXAMPLES / "cluster" / script, *arguments]
    env = environment(url, **variables)
    return subprocess.run(command, env=env, capture_output=True, encoding="utf-8")


def trial_from(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def create_study(client, name):
    return client.create_study(name, [ordinal(AWKWARD_TEXT[:10], [2, 5])], {"reward": "maximize"})


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def study(client, name):
    return create_study(client, name)


@pytest.fixture
def scripted():
    """A server that gives `replies` in turn, where None is to hang up, and notes its `requests`."""
    script = SimpleNamespace(replies=[], requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            script.requests.append(SimpleNamespace(path=self.path, headers=self.headers))
            if (reply := script.replies.pop(0)) is not None:
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

        def do_GET(self):
            self.do_POST()

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        script.url = f"http://127.0.0.1:{http.server_port}"
        yield script
        http.shutdown()


@pytest.mark.parametrize(
    ("simulator", "status", "metrics", "message"),
    [
        ("echo -1.5e-3", "complete", {"reward": -0.0015}, None),
        ("echo no licence >&2; exit 1", "failed", {}, "no licence"),
    ],
)
def test_the_two_jobs_of_the_readme_record_the_outcome(
    client, study, tmp_path, simulator, status, metrics, message
):
    (tmp_path / "cluster").symlink_to(EXAMPLES / "cluster")
    (tmp_path / "simulate").write_text(f"#!/bin/sh\ncat > /dev/null\n{simulator}\n")
    (tmp_path / "simulate").chmod(0o755)
    for job in snippets("examples/README.md", "bash"):
        command = ["bash", "-ec", job.replace("north", study.name)]
        env = environment(client.url, SLURM_JOB_ID="17")
        subprocess.run(command, cwd=tmp_path, env=env, check=True)
    [trial] = study.trials()
    assert (trial.status, trial.metrics, trial.message) == (status, metrics, message)


def test_a_requeued_job_gets_the_same_trial_and_another_job_a_new_one(client, study):
    first, again, other = (
        trial_from(run("ask.sh", client.url, study.name, key, NEXTBEST_WAIT="0"))
        for key in ["job-1", "job-1", "job-2"]
    )
    assert first["id"] == again["id"] != other["id"]
    assert [trial.parameters for trial in study.trials()] == [
        first["parameters"],
        other["parameters"],
    ]


def test_the_exit_status_tells_not_yet_from_never(client, study):
    trials = study.ask_batch(2)
    waiting = run("ask.sh", client.url, study.name, "job", NEXTBEST_PATIENCE="0")
    assert (waiting.returncode, waiting.stdout) == (4, "")
    for trial in trials:
        trial.tell(1)
    over = run("ask.sh", client.url, study.name, "job")
    assert (over.returncode, over.stdout) == (3, "")
    assert "exhausted" in over.stderr


def test_a_message_arrives_exactly_as_given(client, study):
    trial = study.ask()
    trial_from(run("tell.sh", client.url, study.name, trial.id, "--infeasible", AWKWARD_TEXT))
    assert (trial.refresh().status, trial.message) == ("infeasible", AWKWARD_TEXT)


def test_a_tell_can_be_repeated_but_not_contradicted(client, study):
    trial = study.ask()
    tells = [run("tell.sh", client.url, study.name, trial.id, value) for value in "112"]
    assert [tell.returncode for tell in tells] == [0, 0, 1]
    assert "HTTP 409" in tells[-1].stderr


def test_a_late_tell_does_not_land_in_a_new_study_of_the_same_name(client, study):
    old = trial_from(run("ask.sh", client.url, study.name, "job"))
    study.delete()
    new = create_study(client, study.name).ask()
    assert "HTTP 404" in run("tell.sh", client.url, study.name, old["id"], "1").stderr
    assert new.refresh().status == "pending"


@pytest.mark.parametrize("value", ["nan", "inf", "1e999", "", "0,5", '1, "status": "failed"'])
def test_a_value_that_is_no_finite_number_is_not_sent(scripted, value):
    assert run("tell.sh", scripted.url, "north", "t1", value).returncode == 2
    assert scripted.requests == []


@pytest.mark.parametrize(
    "mishap",
    [
        pytest.param(None, id="lost reply"),
        pytest.param((503, {"detail": "restarting"}), id="unavailable"),
        pytest.param((200, READY | {"trials": [], "reason": "pending"}), id="pending"),
    ],
)
def test_an_ask_is_repeated_with_the_same_key(scripted, mishap):
    scripted.replies = [mishap, (200, READY)]
    assert trial_from(run("ask.sh", scripted.url, "north", "job-1")) == {"id": "t1"}
    assert [request.headers["Idempotency-Key"] for request in scripted.requests] == ["job-1"] * 2


def test_an_accepted_ask_is_polled_until_it_is_done(scripted):
    scripted.replies = [(202, READY | {"status": "running", "trials": []}), (200, READY)]
    assert trial_from(run("ask.sh", scripted.url, "north", "job-1")) == {"id": "t1"}
    assert scripted.requests[1].path == "/v1/studies/north/asks/a1?wait=30"


def test_a_failed_ask_is_an_error_with_the_servers_message(scripted):
    scripted.replies = [(200, READY | {"status": "failed", "trials": [], "message": "no worker"})]
    process = run("ask.sh", scripted.url, "north", "job-1")
    assert (process.returncode, process.stderr) == (1, "ask.sh: the ask failed: no worker\n")


def test_the_token_is_sent_without_being_an_argument_of_curl(scripted, tmp_path):
    spy = tmp_path / "curl"
    spy.write_text(f'#!/bin/sh\necho "$@" > "$0.log"\nexec {shutil.which("curl")} "$@"\n')
    spy.chmod(0o755)
    scripted.replies = [(200, {"id": "t1"})]
    variables = {"NEXTBEST_TOKEN": "made-up", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    trial_from(run("tell.sh", scripted.url, "north", "t1", "1", **variables))
    assert scripted.requests[0].headers["Authorization"] == "Bearer made-up"
    assert "made-up" not in (tmp_path / "curl.log").read_text()
