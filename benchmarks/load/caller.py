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

    def ask(self, study: str) -> Json | None:
        """None once the study is closed."""
        reply = self.send("POST", f"/v1/studies/{study}/ask", {"wait": 120})
        if reply["status"] != "done":
            raise RefusedError(f"an ask is {reply['status']}: {reply['message']}")
        return next(iter(reply["trials"]), None)

    def tell(self, study: str, number: int, value: float) -> None:
        self.send("POST", f"/v1/studies/{study}/trials/{number}/tell", {"value": value})

    def ask_and_tell(self, study: str) -> bool:
        if trial := self.ask(study):
            self.tell(study, trial["number"], reward(trial["parameters"]))
        return trial is not None
