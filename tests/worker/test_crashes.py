"""Real processes, killed with SIGKILL while clients are at work."""

from concurrent.futures import ThreadPoolExecutor

from nextbest_client import Client
from tests.support.api import TILTS, StudyApi, configurations, connect, expect, reward
from tests.support.processes import is_gone, wait_until
from tests.support.server import Server

CLIENTS = 8
BUDGET = 120


def test_eight_clients_ride_out_killed_servers_and_workers(tmp_path):
    acknowledged = []

    def simulate(url):
        with Client(url) as client:
            study = client.study("s")
            while trial := study.ask():
                trial.tell(reward(trial.parameters))
                acknowledged.append((trial.id, reward(trial.parameters)))

    def kill_the_server():
        children = server.children()
        server.kill()
        wait_until(lambda: all(map(is_gone, children)))
        server.start()

    def kill_the_workers():
        for worker in wait_until(server.workers):
            worker.kill()

    with Server(tmp_path / "studies.db") as server, connect(server.url) as http:
        study = StudyApi.create(http, "s", TILTS, budget=BUDGET)
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(simulate, server.url) for _ in range(CLIENTS)]
            for step, fault in enumerate([kill_the_server, kill_the_workers] * 2, 1):
                wait_until(lambda step=step: len(acknowledged) >= 20 * step)
                assert len(acknowledged) < BUDGET
                fault()
        for client in clients:
            client.result()
        trials = study.trials()

    assert len(trials) == len(set(configurations(trials))) == BUDGET
    assert sorted((t["id"], t["metrics"]["reward"]) for t in trials) == sorted(acknowledged)


def test_a_restart_continues_the_sequence_and_answers_an_open_ask(tmp_path):
    with Server(tmp_path / "studies.db") as server, connect(server.url) as http:
        steady = StudyApi.create(http, "steady", seed=3).run(18)
        study = StudyApi.create(http, "restarted", seed=3)
        trials = study.run(5)
        server.kill()
        server.start()
        trials += study.run(12)
        for worker in server.workers():
            worker.kill()
        ask = expect(study.post("/ask", wait=0), 202)
        server.kill()
        server.start()
        trials += expect(study.get(f"/asks/{ask['id']}", wait=120))["trials"]
    assert configurations(trials) == configurations(steady)
