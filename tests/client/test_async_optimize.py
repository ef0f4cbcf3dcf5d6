import asyncio
import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager

import httpx
import pytest

import nextbest_client as nb
from tests.client.support import AsyncNetwork, asynchronous, eventually, score, statuses


@pytest.fixture
def network():
    return AsyncNetwork()


@pytest.fixture
def opened(server, study, network):
    """Opens `study` through the asyncio client."""

    @asynccontextmanager
    async def open_study(**options):
        async with nb.AsyncClient(server.url, transport=network, **options) as client:
            yield await client.study(study.name)

    return open_study


async def forever(*arguments):
    await asyncio.Event().wait()


async def until(condition):
    await asyncio.to_thread(eventually, condition)


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@asynchronous
async def test_coroutines_run_side_by_side_and_callbacks_one_at_a_time(opened, study):
    together, calls = asyncio.Barrier(3), []

    async def evaluate(parameters, trial):
        await together.wait()
        return trial.number

    async def callback(trial):
        calls.append(trial.number)
        await asyncio.sleep(0.02)
        calls.append(trial.number)

    async with opened() as handle:
        await handle.optimize(evaluate, trials=3, parallel=3, callback=callback)
        await handle.optimize(lambda parameters: asyncio.sleep(0, 4), trials=1)
    assert [trial.metrics["score"] for trial in study.trials()] == [1, 2, 3, 4]
    assert calls[::2] == calls[1::2]
    assert sorted(calls[::2]) == [1, 2, 3]
    assert asyncio.all_tasks() == {asyncio.current_task()}


@asynchronous
async def test_plain_functions_get_threads_and_heartbeats(opened, study, network):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    together = threading.Barrier(2, timeout=60)

    def evaluate(parameters):
        together.wait()
        eventually(lambda: network.sent_to("/heartbeat"))
        return score(parameters)

    async with opened() as handle:
        await handle.optimize(evaluate, trials=2, parallel=2, lease_seconds=1)
    assert statuses(study).count("complete") == 2


@asynchronous
async def test_it_gives_up_when_the_first_three_fail(opened, study):
    async def evaluate(parameters):
        return parameters["tlit"]

    async with opened() as handle:
        with pytest.raises(nb.EvaluationError, match="tlit"):
            await handle.optimize(evaluate, trials=3, parallel=3)
    assert statuses(study) == ["failed"] * 3


@asynchronous
async def test_a_cancelled_job_inside_an_evaluation_only_fails_its_trial(opened, study):
    (job := Future()).cancel()

    async def evaluate(parameters, trial):
        if trial.number == 1:
            return job.result()
        return await asyncio.wrap_future(job) if trial.number == 2 else 1

    async def callback(trial):
        job.result()

    async with opened() as handle:
        await handle.optimize(evaluate, trials=3)
        assert statuses(study) == ["failed", "failed", "complete"]
        assert all("in evaluate" in trial.message for trial in study.trials(status="failed"))
        with pytest.raises(CancelledError):
            await handle.optimize(evaluate, trials=1, callback=callback)


@asynchronous
async def test_a_result_that_an_outage_kept_back_is_in_the_exception(opened, network):
    async def refuse(request, deliver):
        raise httpx.ConnectError("connection refused")

    network.plan("/tell", refuse)
    async with opened(retry_seconds=0) as handle:
        with pytest.raises(nb.UnreachableError) as caught:
            await handle.optimize(lambda parameters: 0.8125, trials=2)
    assert [untold.result for untold in caught.value.untold] == [0.8125]


@pytest.mark.parametrize("cancels_every_task", [False, True])
def test_cancellation_tells_what_is_finished_and_releases_the_rest(
    opened, study, network, caplog, cancels_every_task
):
    """One slot evaluates, one tells and one asks. The end of `asyncio.run` cancels every task."""
    busy, cleaned_up, may_go_on = [], [], asyncio.Event()

    async def evaluate(parameters, trial):
        if trial.number == 1:
            return 1
        busy.append("evaluating")
        try:
            await forever()
        finally:
            await asyncio.sleep(0.05)
            cleaned_up.append(trial.number)
            may_go_on.set()

    async def at_once(request, deliver):
        return await deliver(request)

    async def hold(request, deliver):
        busy.append(request.url.path)
        await may_go_on.wait()
        return await deliver(request)

    async def optimize():
        async with opened() as handle:
            await handle.optimize(evaluate, trials=50, parallel=3)

    async def main():
        running = asyncio.create_task(optimize())
        await until(lambda: len(busy) == 3)
        if not cancels_every_task:
            await cancel(running)
            assert asyncio.all_tasks() == {asyncio.current_task()}

    network.plan("/ask", at_once, at_once, hold)
    network.plan("/tell", hold)
    asyncio.run(main())
    assert statuses(study) == ["complete", "expired", "expired"]
    assert cleaned_up == [2]
    assert "was not acknowledged" not in caplog.text


@asynchronous
async def test_a_result_that_cannot_be_told_in_time_is_logged(opened, network, monkeypatch, caplog):
    monkeypatch.setattr("nextbest_client._run.WIND_DOWN_SECONDS", 0.05)
    network.plan("/tell", forever)
    async with opened() as handle:
        running = asyncio.create_task(handle.optimize(lambda parameters: 0.8125))
        await until(lambda: network.sent_to("/tell"))
        await cancel(running)
    assert "was not acknowledged: 0.8125" in caplog.text


def test_a_thread_that_ends_after_the_cancellation_is_told_or_else_logged(opened, study, caplog):
    started, may_end = [], {1: threading.Event(), 2: threading.Event()}

    def evaluate(parameters, trial):
        started.append(trial)
        may_end[trial.number].wait(60)
        return trial.number / 8

    async def main():
        async with opened() as handle:
            running = asyncio.create_task(handle.optimize(evaluate, parallel=2))
            await until(lambda: len(started) == 2)
            await cancel(running)
            assert statuses(study) == ["expired"] * 2
            may_end[1].set()
            await until(lambda: any(trial.status == "complete" for trial in started))

    asyncio.run(main())
    may_end[2].set()
    eventually(lambda: "was not acknowledged: 0.25" in caplog.text)
    assert statuses(study) == ["complete", "expired"]
