"""A client that costs little, because it shares the cores with the service that it measures."""

import http.client
import json
from collections.abc import Sequence
from random import Random
from typing import Any

PARAMETERS = [{"name": f"x{i}", "type": "integer", "low": 0, "high": 9} for i in range(12)]
ROWS_PER_IMPORT = 5_000

Json = dict[str, Any]


class RefusedError(Exception):
    """The service answered with an error, or an ask failed."""


def reward(parameters: dict[str, int]) -> float:
    return -float(sum((value - 6) ** 2 for value in parameters.values()))


def random_rows(count: int, *, told: bool) -> list[Json]:
    random = Random(count)
    points = [{str(p["name"]): random.randint(0, 9) for p in PARAMETERS} for _ in range(count)]
    return [{"parameters": point} | ({"value": reward(point)} if told else {}) for point in points]


class Caller:
    """Keeps one connection, and never sends a request again: every error counts."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=150)

    def close(self) -> None:
        self._connection.close()

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        content = None if body is None else json.dumps(body).encode()
        self._connection.request(method, path, content, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        text = response.read()
        if response.status >= 300:
            raise RefusedError(f"{method} {path}: {response.status} {text[:200]!r}")
        return dict(json.loads(text))

    def create(self, study: str, rows: Sequence[Json] = (), **fields: Any) -> None:
        spec = {"name": study, "parameters": PARAMETERS, "objectives": {"reward": "maximize"}}
        self.send("POST", "/v1/studies", spec | {"seed": 1} | fields)
        for start in range(0, len(rows), ROWS_PER_IMPORT):
            batch = rows[start : start + ROWS_PER_IMPORT]
            self.send("POST", f"/v1/studies/{study}/trials", {"trials": batch})

    def ask(self, study: str, count: int = 1) -> list[Json]:
        """Nothing once the study is closed."""
        reply = self.send("POST", f"/v1/studies/{study}/ask", {"count": count, "wait": 120})
        if reply["status"] != "done":
            raise RefusedError(f"an ask is {reply['status']}: {reply['message']}")
        return list(reply["trials"])

    def tell(self, study: str, number: int, value: float) -> None:
        self.send("POST", f"/v1/studies/{study}/trials/{number}/tell", {"value": value})

    def ask_and_tell(self, study: str, reports: int = 0) -> bool:
        for trial in (trials := self.ask(study)):
            path, value = (
                f"/v1/studies/{study}/trials/{trial['number']}",
                reward(trial["parameters"]),
            )
            for step in range(1, reports + 1):
                self.send("POST", f"{path}/report", {"step": step, "value": value - 10 / step})
            self.tell(study, trial["number"], value)
        return bool(trials)

    def ask_and_tell_batch(self, study: str, count: int) -> bool:
        trials = self.ask(study, count)
        if results := [{"trial": t["number"], "value": reward(t["parameters"])} for t in trials]:
            self.send("POST", f"/v1/studies/{study}/tell", {"results": results})
        return bool(trials)

    def change_range(self, study: str, high: int) -> None:
        parameters = [PARAMETERS[0] | {"high": high}, *PARAMETERS[1:]]
        self.send("PATCH", f"/v1/studies/{study}", {"parameters": parameters})
