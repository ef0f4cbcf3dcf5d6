"""Whatever else is slow, `optimize` goes on renewing its leases, in both clients."""

import asyncio
import logging
import threading
from contextlib import contextmanager

import httpx
import pytest

import nextbest_client as nb
from tests.client.support import AsyncNetwork, Network, eventually, statuses


@pytest.fixture(params=[Network, AsyncNetwork], ids=["blocking", "asyncio"])
def network(request):
    return request.param()


@pytest.fixture
def optimize(server, connect, study, network):
    async def under_asyncio(function, **options):
        async with nb.AsyncClient(server.url, transport=network) as client:
            await (await client.study(study.name)).optimize(function, **options)

    def run(function, **options):
        options["lease_seconds"] = 1
        if isinstance(network, AsyncNetwork):
            return asyncio.run(under_asyncio(function, **options))
        return connect(transport=network).study(study.name).optimize(function, **options)

    return run


def await_heartbeats(network, trial):
    """Two more, since one may have set out already."""
    path = f"{trial.id}/heartbeat"
    before = len(network.sent_to(path))
    eventually(lambda: len(network.sent_to(path)) >= before + 2)


def delayed(network, wait):
    """A fault that delivers its request once `wait` has returned."""

    async def awaiting(request, deliver):
        await asyncio.to_thread(wait)
        return await deliver(request)

    def blocking(request, deliver):
        wait()
        return deliver(request)

    return awaiting if isinstance(network, AsyncNetwork) else blocking


@pytest.mark.parametrize("slow", ["callback", "progress bar", "log"])
def test_reporting_one_trial_does_not_hold_up_anothers_heartbeats(
    optimize, study, network, monkeypatch, slow
):
    both_started, renewed = threading.Barrier(2, timeout=60), threading.Event()

    def evaluate(parameters, trial):
        both_started.wait()
        if trial.number == 1:
            return {"status": "failed"}
        assert renewed.wait(60)
        return 1

    def report(finished):
        if not renewed.is_set():
            await_heartbeats(network, study.trial(2))
            renewed.set()

    if slow == "progress bar":
        bar = contextmanager(lambda *_, **__: (yield report))
        for client in ("_blocking", "_asyncio"):
            monkeypatch.setattr(f"nextbest_client.{client}.study.progress_bar", bar)
    if slow == "log":
        monkeypatch.setattr(logging.getLogger("nextbest_client"), "filters", [report])
    optimize(evaluate, trials=2, parallel=2, callback=report if slow == "callback" else None)
    assert [trial.status for trial in study.trials()[:2]] == ["failed", "complete"]


def test_a_lease_is_renewed_until_its_tell_has_arrived(optimize, study, network):
    network.plan("/tell", delayed(network, lambda: await_heartbeats(network, study.trial(1))))
    optimize(lambda parameters: 1, trials=1)
    assert statuses(study) == ["complete"]


def test_a_heartbeat_that_hangs_holds_up_no_other_and_is_given_up_in_time(optimize, study, network):
    renewed = threading.Event()
    network.plan("/heartbeat", delayed(network, lambda: renewed.wait(60)))

    def evaluate(parameters):
        eventually(lambda: len(network.sent_to("/heartbeat")) >= 3)
        renewed.set()
        return 1

    optimize(evaluate, trials=2, parallel=2)
    assert statuses(study).count("complete") == 2
    assert network.sent_to("/heartbeat")[0].extensions["timeout"]["read"] < 1 / 3


def test_a_late_reply_to_a_heartbeat_does_not_undo_the_tell_on_the_handle(connect, study):
    network, told, finished = Network(), threading.Event(), []

    def reply_late(request, deliver):
        told.wait(60)
        return httpx.Response(200, json=pending)

    def evaluate(parameters, trial):
        pending.update(trial.raw)
        eventually(lambda: network.sent_to("/heartbeat"))
        return 1

    def callback(trial):
        finished.append(trial)
        told.set()

    pending = {}
    network.plan("/heartbeat", reply_late)
    handle = connect(transport=network).study(study.name)
    handle.optimize(evaluate, trials=1, lease_seconds=1, callback=callback)
    assert [trial.status for trial in finished] == ["complete"]
