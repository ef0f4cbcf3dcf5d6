"""There may be no Docker engine, so the compose file's commands run as plain processes."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
import yaml

from nextbest_client import Client, boolean
from tests.support.pages import ROOT, commands, snippets
from tests.support.processes import NEXTBEST, wait_until
from tests.support.programs import missing

_MANY_MACHINES, CONTAINERS = snippets("docs/operations.md", "sh")
WRITE_PASSWORD, *COMPOSE_STEPS = CONTAINERS.splitlines()
FIRST_TOKEN, START = commands("\n".join(COMPOSE_STEPS))


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and succeeds(*command, "version"):
            files = ["--file", ROOT / "docker-compose.yml"]
            return [*command, *files, "--profile", "gpu"]
    return missing("docker-compose")


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def services(compose, tmp_path_factory):
    """With the password that the manual's first step writes."""
    folder = tmp_path_factory.mktemp("compose")
    subprocess.run(["bash", "-ec", WRITE_PASSWORD], cwd=folder, check=True)
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    resolved = subprocess.check_output([*compose, "--env-file", folder / ".env", "config"])
    return yaml.safe_load(resolved)["services"]


def test_there_is_no_built_in_password(compose):
    empty = os.environ | {"POSTGRES_PASSWORD": ""}
    refusal = subprocess.run([*compose, "config"], env=empty, capture_output=True, text=True)
    assert refusal.returncode != 0
    assert "POSTGRES_PASSWORD" in refusal.stderr


def test_each_service_builds_a_stage_of_the_dockerfile(services):
    targets = {name: each["build"]["target"] for name, each in services.items() if "build" in each}
    assert targets == {"migrate": "cpu", "api": "cpu", "worker": "cpu", "gpu-worker": "cuda"}
    for target in targets.values():
        assert f"FROM runtime AS {target}\n" in (ROOT / "Dockerfile").read_text()


def test_the_documented_steps_bring_up_a_working_service(services, postgres_url):
    environment = os.environ | services["api"]["environment"]
    environment |= {"NEXTBEST_DATABASE": postgres_url, "NEXTBEST_PORT": "0"}
    assert FIRST_TOKEN[:5] == ["docker", "compose", "run", "--rm", "migrate"]
    assert START[:3] == ["docker", "compose", "up"]
    assert START[-1].partition("=")[0] in services

    def start(service):
        command = [*NEXTBEST, *services[service]["command"]]
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        running.enter_context(process)
        running.callback(process.terminate)
        return process

    def is_healthy():
        _, _, *arguments = services["api"]["healthcheck"]["test"]
        check = [each.replace(":8000", f":{port}") for each in arguments]
        return succeeds(sys.executable, *check)

    with ExitStack() as running:
        token = subprocess.check_output([*NEXTBEST, *FIRST_TOKEN[5:]], env=environment, text=True)
        assert start("migrate").wait() == 0
        port = int(start("api").stdout.readline().rpartition(":")[2])
        assert not is_healthy()
        start("worker")
        wait_until(is_healthy)
        with Client(f"http://127.0.0.1:{port}", token.strip()) as client:
            study = client.create_study("s", [boolean("on")], objectives={"y": "maximize"})
            study.optimize(lambda parameters: int(parameters["on"]))
            assert study.best().parameters == {"on": True}
