"""The largest requests, honest or not, against an API process whose memory is really capped."""

import itertools
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from nextbest import limits
from nextbest.store import tables
from nextbest.store.location import open_database
from nextbest.studies.scope import writing
from tests.api.floods import CREATE, FLOODS, repeated, rows
from tests.support.api import StudyApi, connect, expect, faults, problem, spec, tilts
from tests.support.server import Server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")

MIB = 2**20
# Of writable address space, beyond what the idle server has mapped.
ALLOWANCE = 1024 * MIB
JSON = {"content-type": "application/json"}


class CappedServer:
    def __init__(self, server, http):
        self.http = http
        self.database = server.database
        self._process = Path(f"/proc/{server.process.pid}")
        cap = self._status("VmData") + ALLOWANCE
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (cap, cap))

    def send(self, path, content):
        return self.http.post(path, content=content, headers=JSON)

    def growth_during(self, action):
        """How far the peak of resident memory rises above its present level."""
        (self._process / "clear_refs").write_text("5")
        before = self._status("VmHWM")
        action()
        return self._status("VmHWM") - before

    def _status(self, field):
        return 1024 * int(
            re.search(rf"{field}:\s*(\d+)", (self._process / "status").read_text())[1]
        )


@contextmanager
def capped_server(database):
    with Server(database, "--workers", "0") as server, connect(server.url) as http:
        yield CappedServer(server, http)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """Shared, and on one database only: a body is judged before the database matters."""
    with capped_server(tmp_path_factory.mktemp("capped") / "studies.db") as server:
        yield server


@pytest.fixture
def fresh(empty_database):
    """New, so that no memory freed by an earlier test can hide growth."""
    with capped_server(empty_database) as server:
        yield server


@pytest.mark.parametrize(("path", "build", "words"), FLOODS.values(), ids=FLOODS)
def test_a_body_built_to_fill_memory_gets_a_small_refusal(capped, name, path, build, words):
    study = StudyApi.create(capped.http, name)
    body = build().encode()
    assert len(body) <= limits.BODY_BYTES
    reply = capped.send(path.format(study=study.path), body)
    assert reply.status_code in (413, 422)
    assert words in reply.json()["detail"]
    assert len(reply.content) < 32 * 1024


def test_floods_that_arrive_together_take_turns(tmp_path):
    body = f"[{repeated('0.1')}]".encode()
    # A new server, as what the allocator keeps after other tests depends on their order.
    with capped_server(tmp_path / "studies.db") as capped, ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: capped.send(CREATE, body), range(4)))
    assert [reply.status_code for reply in replies] == [422] * 4


def test_a_chunked_body_larger_than_the_cap_is_never_held(capped):
    chunks = itertools.repeat(b" " * MIB, ALLOWANCE // MIB + 1)
    assert "48 MiB" in problem(capped.send(CREATE, chunks), 413)["detail"]


def test_a_spec_at_every_limit_is_accepted(capped, name):
    listed = [{"name": f"c{n}", "type": "ordinal", "values": [n, -1]} for n in range(19_990)]
    listed += [
        {"name": f"c{n}", "type": "ordinal", "values": [v / 10 for v in range(10_000)]}
        for n in range(19_990, 20_000)
    ]
    edges = [
        {"source": f"c{n}", "target": f"c{(n + step) % 20_000}", "weight": 1 / step}
        for n in range(20_000)
        for step in range(1, 21)
    ]
    study = StudyApi.create(capped.http, name, listed, graph={"edges": edges})
    read = expect(study.get())
    assert (read["parameters"], read["graph"]["edges"]) == (listed, edges)
    configuration = {each["name"]: each["values"][-1] for each in listed}
    assert study.add({"parameters": configuration})[0]["parameters"] == configuration


def test_an_import_at_both_of_its_limits_is_accepted(capped, name):
    names = [f"cell{n:03}" for n in range(220)]
    grid = {"type": "float", "low": 0, "high": 1, "step": 0.1}
    study = StudyApi.create(capped.http, name, [{"name": each} | grid for each in names])
    row = {"parameters": dict.fromkeys(names, 0.3), "value": 1}
    body = rows(json.dumps(row, separators=(",", ":"))).ljust(limits.BODY_BYTES)
    trials = expect(capped.send(f"{study.path}/trials", body), 201)["trials"]
    assert (len(trials), trials[-1]["parameters"]) == (10_000, row["parameters"])


def test_brackets_inside_strings_are_only_text(capped, name):
    message = '\\"[{\\' * 10_000
    row = {"parameters": tilts(), "status": "failed", "message": message}
    assert StudyApi.create(capped.http, name).add(*[row] * 60)[-1]["message"] == message


def test_a_small_request_cannot_ask_for_an_enormous_reply(capped, name):
    def locked(length):
        return [{"name": "x", "type": "categorical", "values": ["v" * length]}]

    too_long = spec(name, locked(2 * MIB))
    assert "2 MiB" in faults(capped.http.post(CREATE, json=too_long))["parameters"]
    study = StudyApi.create(capped.http, name, locked(MIB - 10))
    refusal = faults(study.post("/trials", trials=[{"parameters": {}}] * 10_000))
    assert "at most 48 rows" in refusal["trials"]
    assert len(study.add(*[{"parameters": {}}] * 48)) == 48


def test_large_studies_come_in_short_pages_that_miss_none(capped, name):
    values = [f"{n}{'v' * 900_000}" for n in range(10)]
    names = [f"{name}-{letter}" for letter in "abc"]
    for each in names:
        StudyApi.create(capped.http, each, [{"name": "x", "type": "ordinal", "values": values}])
    first = expect(capped.http.get(CREATE, params={"cursor": name}))
    second = expect(capped.http.get(CREATE, params={"cursor": first["next"], "limit": 1}))
    assert [study["name"] for study in first["items"] + second["items"]] == names


def listed_numbers(study):
    cursor = "0"
    while cursor:
        page = expect(study.get("/trials", limit=1_000, cursor=cursor))
        yield from (trial["number"] for trial in page["items"])
        cursor = page["next"]


def exported_numbers(study):
    with study.http.stream("GET", f"{study.path}/trials?format=csv") as reply:
        yield from (
            int(line.split(",")[0]) for line in itertools.islice(reply.iter_lines(), 1, None)
        )


def growth_while_reading(server, study, count):
    def read():
        assert list(listed_numbers(study)) == list(range(1, count + 1))
        assert list(exported_numbers(study)) == list(range(1, count + 1))

    growth = server.growth_during(read)
    print(f"Reading {count:,} trials raised the server's peak by {growth / MIB:.0f} MiB.")
    return growth


def copy_the_only_trial(location, last_number):
    """In SQL: far quicker than imports, and it leaves the server no freed memory to hide in."""
    numbers = sa.select(sa.literal(2).label("n")).cte(recursive=True)
    numbers = numbers.union_all(sa.select(numbers.c.n + 1).where(numbers.c.n < last_number))
    columns = dict(tables.trials.c.items())
    columns |= {"number": numbers.c.n, "id": sa.cast(numbers.c.n, sa.Text)}
    copies = sa.select(*columns.values()).join_from(tables.trials, numbers, sa.true())
    with closing(open_database(location)) as database, database.write() as transaction:
        transaction.connection.execute(tables.trials.insert().from_select(list(columns), copies))
        transaction.connection.execute(tables.studies.update().values(last_number=last_number))


def test_a_long_study_is_listed_and_exported_in_constant_memory(fresh, name):
    study = StudyApi.create(fresh.http, name)
    study.add({"parameters": tilts(), "value": 1, "message": "m" * 2_000})
    copy_the_only_trial(fresh.database, 20_000)
    # The CSV alone is 40 MB.
    assert growth_while_reading(fresh, study, 20_000) < 20 * MIB


def test_a_full_study_takes_no_further_trial(capped):
    study = StudyApi.create(capped.http, "full")
    with closing(open_database(capped.database)) as database, writing(database, "full") as scope:
        scope.change(last_number=limits.TRIALS_PER_STUDY - 1)
    assert study.add({"parameters": tilts(), "value": 1})[0]["number"] == 100_000
    assert problem(study.post("/ask"), 422)["code"] == "study_full"


def test_large_trials_are_listed_and_exported_in_constant_memory(fresh, name):
    values = ["v" * 250_000, "w"]
    study = StudyApi.create(fresh.http, name, [{"name": "x", "type": "ordinal", "values": values}])
    study.add({"parameters": {"x": values[0]}})
    copy_the_only_trial(fresh.database, 400)
    # In one piece, they are 100 MB.
    assert growth_while_reading(fresh, study, 400) < 90 * MIB
