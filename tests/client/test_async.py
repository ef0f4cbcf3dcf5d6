"""The asyncio client's surface. The logic behind it is the blocking client's, and tested there."""

import asyncio
import inspect
import io
import pydoc
import runpy
import socket
import threading
from typing import get_type_hints

import httpx
import psutil
import pytest

import nextbest_client as nb
from tests.client.support import AsyncNetwork, asynchronous, create_study, eventually, statuses
from tests.support.pages import ROOT

PAIRS = [(nb.Client, nb.AsyncClient), (nb.Study, nb.AsyncStudy), (nb.Trial, nb.AsyncTrial)]


def methods_of(cls):
    members = inspect.getmembers(cls, inspect.isroutine)
    return {name: method for name, method in members if not name.startswith("_")}


@pytest.mark.parametrize(("blocking", "awaiting"), PAIRS)
def test_both_clients_have_the_same_documented_methods(blocking, awaiting):
    plain, coroutines = methods_of(blocking), methods_of(awaiting)
    assert plain.keys() == coroutines.keys()
    manual = pydoc.plain(pydoc.render_doc(awaiting))
    for name, method in plain.items():
        assert not inspect.iscoroutinefunction(method)
        assert inspect.iscoroutinefunction(coroutines[name]) or name == "local"
        assert method.__doc__.splitlines()[0] in manual
    assert "~" not in manual.partition("-" * 20)[0], "a type variable is showing"


def test_signatures_show_each_clients_own_types():
    assert get_type_hints(nb.Study.ask)["return"] == nb.Trial | None
    assert get_type_hints(nb.AsyncStudy.ask)["return"] == nb.AsyncTrial | None
    assert get_type_hints(nb.AsyncTrial.tell)["return"] is nb.AsyncTrial
    assert get_type_hints(nb.Client.local)["return"] is nb.Client
    transport = inspect.signature(nb.AsyncClient).parameters["transport"]
    assert transport.annotation == httpx.AsyncBaseTransport | None


def test_the_blocking_client_is_what_the_asyncio_one_generates():
    generator = runpy.run_path(ROOT / "clients" / "python" / "generate_blocking.py")
    written = {path: path.read_text("utf-8") for path in generator["TARGET"].glob("*.py")}
    assert written == generator["blocking_modules"](), "run clients/python/generate_blocking.py"


def test_a_traceback_leads_straight_from_the_method_to_the_reply(study):
    with pytest.raises(nb.NotFoundError) as caught:
        study.trial(99)
    assert [entry.name for entry in caught.traceback[1:]] == ["trial", "call", "send", "read"]


@asynchronous
async def test_a_study_from_its_creation_to_its_exports(server, client, name, tmp_path):
    async with nb.AsyncClient(server.url) as connected:
        study = await create_study(connected, name, baseline={"x": 3})
        first, second, third = await study.ask_batch(3)
        assert await first.tell(1) is first
        await asyncio.gather(study.tell(second, 2), third.fail("broke"))
        await study.import_trials({"parameters": {"x": x}, "value": 0} for x in [4])
        assert (await study.best()).trial == second.number
        assert (await study.plan()).gain == 1
        assert list((await study.dataframe())["status"]) == statuses(client.study(name))

        await study.export(tmp_path / "trials.csv")
        client.study(name).export(expected := io.BytesIO())
        assert (tmp_path / "trials.csv").read_bytes() == expected.getvalue()
        assert await (await study.close()).ask() is None
        with pytest.raises(nb.NotFoundError):
            await study.export_plan(tmp_path / "plan.csv", trial=99)
        assert not (tmp_path / "plan.csv").exists()
        with pytest.raises(TypeError, match="other kind of client"):
            client.study(name).tell(third, 1)
    with pytest.raises(nb.NextbestError, match="closed"):
        await study.refresh()


@asynchronous
async def test_a_lost_reply_is_retried_and_a_cancelled_ask_is_collected(server, study):
    network, answered = AsyncNetwork(), asyncio.Event()

    async def lose_reply(request, deliver):
        await (await deliver(request)).aread()
        raise httpx.ReadError("connection reset")

    async def hold_reply(request, deliver):
        await (await deliver(request)).aread()
        answered.set()
        await asyncio.Event().wait()

    network.plan("/ask", lose_reply, hold_reply)
    async with nb.AsyncClient(server.url, transport=network) as client:
        handle = await client.study(study.name)
        asking = asyncio.create_task(handle.ask())
        await answered.wait()
        asking.cancel()
        await asyncio.wait([asking])
        assert (await handle.ask()).number == 1
    assert statuses(study) == ["pending"]


@asynchronous
async def test_a_slow_file_does_not_hold_up_the_loop(server, study):
    loop, loop_ran = asyncio.get_running_loop(), threading.Event()

    class SlowFile(io.BytesIO):
        def write(self, chunk):
            loop.call_soon_threadsafe(loop_ran.set)
            assert loop_ran.wait(30)
            return super().write(chunk)

    async with nb.AsyncClient(server.url) as client:
        await (await client.study(study.name)).export(file := SlowFile())
    assert b"status" in file.getvalue()


@asynchronous
async def test_a_local_server_stops_with_its_client(tmp_path):
    async with nb.AsyncClient.local(tmp_path / "studies.db", workers=1) as client:
        assert await client.studies() == []
        address = httpx.URL(client.url)
    with socket.socket() as probe:
        assert probe.connect_ex((address.host, address.port)) != 0


def test_a_local_server_whose_start_is_cancelled_stops_even_after_the_loop(tmp_path):
    before = set(psutil.Process().children())

    async def start_and_cancel():
        starting = asyncio.ensure_future(nb.AsyncClient.local(tmp_path / "studies.db", workers=1))
        while not (servers := set(psutil.Process().children()) - before):
            await asyncio.sleep(0.01)
        assert starting.cancel()
        return servers

    [server] = asyncio.run(start_and_cancel())
    eventually(lambda: not server.is_running())
