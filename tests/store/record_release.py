"""Has a release's own server write a database, and keeps its rows and the server's replies.

    python -m tests.store.record_release <that release's nextbest command> > release_NNNN.jsonl

Each line is a table or a study. `test_upgrade.py` opens them with the present version.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.api import StudyApi, connect, expect, spec
from tests.support.histories import drawn, integers, limit, linear, reals, row
from tests.support.server import Server

EARLY_MODEL = {"initial_trials": 3}
DAYS = [{"name": "day", "weight": 2}, {"name": "nuit\0é"}]
TILT = {"name": "tilt", "type": "ordinal", "values": [8, 2, 4.5, 6]}
POWER = {"name": "power", "type": "float", "low": 0.8, "high": 1.3, "step": 0.1}
MODE = {"name": "mode", "type": "categorical", "values": [1, True, None, "1", "é\0"]}
SWITCH = {"name": "on", "type": "boolean"}
ROUTE = {"name": "route", "type": "permutation", "items": ["p", 1, True, 2.5]}
SIZE = {"name": "size", "type": "ordinal", "values": ["small", "large"]}
COUNT = {"name": "count", "type": "integer", "low": -10, "high": 30, "step": 10}
LOCKED = {"name": "locked", "type": "integer", "low": 7, "high": 7}
CELLS = integers("abc", 4)
EDGES = {"edges": [{"source": "a", "target": "b"}, {"source": "b", "target": "c", "weight": 2}]}

PLAYED = [
    spec("grid", [MODE, SWITCH], budget=50),
    spec("graph", CELLS, graph=EDGES),
    spec("continuous", reals("xy", -1, 1)),
    spec("log", reals("x", 1e-6, 10, log=True)),
    spec("mixed", [TILT, POWER, MODE, LOCKED, *reals("x")], objectives={"cost": "minimize"}),
    spec(
        "off-grid",
        [TILT, POWER, MODE, SIZE, COUNT, LOCKED, *reals("x")],
        baseline={"tilt": 5, "power": 0.95, "mode": "x", "size": "huge", "count": 3.0, "x": 0.3},
    ),
    spec("permutation", [ROUTE, SWITCH]),
    spec("per-task", [TILT, SWITCH], tasks={"goal": "per_task", "items": DAYS}),
    spec("average", [POWER, *reals("x")], tasks={"goal": "average", "items": DAYS}),
    spec("pareto", CELLS, objectives={"reward": "maximize", "cost": "minimize"}),
    spec(
        "constraints",
        [COUNT, POWER, MODE],
        baseline={"count": 5, "power": 1.0, "mode": 1},
        constraints=[
            {"type": "max_changes", "count": 2},
            {"type": "max_step", "amount": 0.2, "parameters": ["power"]},
            linear({"count": 1, "power": 10}, at_most=31),
            limit("cost", at_most=3, relative=True),
        ],
    ),
    spec("noisy", [TILT, SWITCH], noisy=True),
    spec("parts", CELLS, graph=EDGES, objectives={"cost": "minimize"}),
    spec("warm-parts", integers("abd", 6, low=1), warm_start="parts"),
    spec(
        "warm-mixed",
        [
            TILT | {"values": [2, 5, 9]},
            MODE | {"values": [True, None, "new"]},
            SWITCH,
            *reals("x", 0.1, 5, log=True),
            *reals(["power"], 0, 2),
        ],
        baseline={"tilt": 6, "mode": None, "on": True, "x": 1, "power": 1.0},
        objectives={"cost": "minimize"},
        warm_start="mixed",
    ),
    spec("follower", reals("x"), follower={"parameters": [TILT, ROUTE, *reals("y")]}),
]


def told(a, **metrics):
    return row({"a": a}, metrics)


DIGIT, LIVE = integers("a", 9), {"a": 0}
# With results on or near a limit, whose reading may differ between versions.
IMPORTED = [
    (
        spec(
            "signal",
            DIGIT,
            baseline=LIVE,
            constraints=[
                limit("dbm", at_least=1.02, relative=True),
                limit("cover", at_least=0.9, relative=True),
            ],
        ),
        [
            told(a, reward=a + 1, dbm=dbm, cover=cover)
            for a, (dbm, cover) in enumerate([(-100, 10), (-102, 9), (-102.5, 10), (-100, 8.9)])
        ],
    ),
    (
        spec(
            "band",
            DIGIT,
            baseline=LIVE,
            constraints=[limit("dbm", at_least=0.9, at_most=1.05, relative=True)],
        ),
        [told(a, reward=a + 1, dbm=dbm) for a, dbm in enumerate([-91, -106, -89], 1)],
    ),
    (
        spec(
            "load", DIGIT, objectives={"cost": "minimize"}, constraints=[limit("load", at_most=5)]
        ),
        [told(1, cost=2, load=5), told(2, cost=1, load=6), row({"a": 3}, "failed")],
    ),
    (
        spec(
            "rates",
            reals("ab", 1e-10, 1, log=True),
            baseline={"a": 1e-10, "b": 2e-10},
            constraints=[linear({"b": 1, "a": -1}, at_most=0)],
        ),
        [row({"a": 0.5, "b": 0.1}, 1), row({"a": 1e-10, "b": 1e-9}, 2)],
    ),
    (
        spec(
            "mixture",
            reals("abc", 0, 100),
            constraints=[linear(dict.fromkeys("abc", 1), at_least=100, at_most=100)],
        ),
        [
            row(dict(zip("abc", shares, strict=True)), reward)
            for reward, shares in enumerate([(60, 40, 0), (16.67, 16.67, 66.67), (60, 40, 10)])
        ],
    ),
    (
        spec(
            "frozen",
            [*DIGIT, COUNT],
            baseline={"a": 0, "count": 10},
            constraints=[{"type": "max_step", "amount": 3}],
        ),
        [row({"a": 1, "count": 10}, 1), row({"a": 4, "count": 10}, 2)],
    ),
]


def result(fields, number):
    """A tell that suits the study. No two numbers have the same."""
    metrics = {"reward": number * 7 % 31 + 0.5, "cost": number * 11 % 29 + 10.0}
    bounded = [each["metric"] for each in fields.get("constraints", ()) if "metric" in each]
    tell = {"metrics": dict.fromkeys(bounded, -100) | metrics}
    if fields.get("noisy"):
        tell["standard_errors"] = {"reward": 0.25}
    if "parts" in fields["name"]:
        tell["parts"] = {"a": number, "c": -0.5, "elsewhere": 1}
    if follower := fields.get("follower"):
        tell["follower"] = {"parameters": drawn(follower["parameters"], 1, number)[0], "value": 2}
    return tell


class Recorded(StudyApi):
    def __init__(self, http, fields):
        super().__init__(http, fields["name"])
        expect(http.post("/v1/studies", json=fields), 201)
        self.fields, self.keyed = fields, []

    def send(self, path, **body):
        key = f"key-{len(self.keyed)}"
        reply = self.post(path, key, **body)
        assert reply.is_success, reply.text
        numbers = [trial["number"] for trial in reply.json()["trials"]]
        self.keyed.append({"path": path, "key": key, "body": body, "numbers": numbers})
        return reply.json()["trials"]

    def play(self):
        """Leaves trials in every state."""
        task = {"task": DAYS[1]["name"]} if "tasks" in self.fields else {}
        for trial in [*self.send("/ask", count=3, wait=120), self.ask_one(worker="rack-7")]:
            self.tell(trial, **result(self.fields, trial["number"]), metadata={"seen": True})
        failed, infeasible, wrong, pending = self.send("/ask", count=4, wait=120, **task)
        self.tell(failed, status="failed", message="out of memory")
        self.tell(infeasible, status="infeasible")
        self.tell(wrong, **result(self.fields, wrong["number"]))
        expect(self.exclude(wrong))
        rows = [
            {"parameters": each} | task | result(self.fields, number)
            for number, each in enumerate(drawn(self.fields["parameters"], 2), 20)
            if all("step" not in parameter for parameter in self.fields["parameters"])
        ]
        queued = {"parameters": pending["parameters"]} | task
        self.send("/trials", trials=[*rows, queued, queued | {"status": "failed"}])
        self.ask_and_let_expire()
        self.ask_and_let_expire()
        # An import whose row has changed since.
        (late,) = self.send("/trials", trials=[queued | result(self.fields, 22)])
        expect(self.exclude(late))
        self.send("/trials", trials=[queued])
        if self.name in ("constraints", "off-grid"):
            self.plan()
            self.insights()

    def replies(self):
        trials = self.trials()
        table = {"columns": list(trials[0]), "rows": [list(each.values()) for each in trials]}
        return {"study": expect(self.get()), "trials": table, "keyed": self.keyed}


def record(command, path):
    with Server(path, program=command) as server, connect(server.url) as http:
        studies = []
        for fields in PLAYED:
            studies.append(Recorded(http, fields | {"algorithm": EARLY_MODEL, "seed": 1}))
            studies[-1].play()
        for fields, rows in IMPORTED:
            studies.append(Recorded(http, fields))
            studies[-1].send("/trials", trials=rows)
        lines = [{"spec": each.fields, "best": each.best()} for each in studies]
    with Server(path, "--workers", "0", program=command) as server, connect(server.url) as http:
        for study, line in zip(studies, lines, strict=True):
            study.http = http
            if study.name == "average":
                ask = study.post("/ask", count=4, wait=0, task=DAYS[1]["name"])
                line["open_ask"] = expect(ask, 202)["id"]
            line |= study.replies()
    return lines


def tokens(command, path):
    def run(*arguments):
        words = [*command, "token", *arguments, "--database", path]
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout.strip()

    made = {role: run("create", role, "--role", role) for role in ("admin", "simulator")}
    made["viewer"] = run("create", "viewer", "--role", "viewer", "--study", "grid")
    run("revoke", "simulator")
    return made


def tables(path):
    with closing(sqlite3.connect(path)) as database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            rows = database.execute(f"SELECT * FROM {name}")
            columns = [column[0] for column in rows.description]
            yield {"table": name, "columns": columns, "rows": rows.fetchall()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "studies.db"))
        lines = [*record(sys.argv[1:], file), {"tokens": tokens(sys.argv[1:], file)}]
        for line in [*lines, *tables(file)]:
            print(json.dumps(line, separators=(",", ":")))
