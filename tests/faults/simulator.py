"""A client that asks, reports, tells, imports and walks away, over a line that drops replies."""

import http.client
import itertools
import json
import time
from contextlib import closing

# Few enough configurations (65,536) that random draws would collide if nothing stopped them.
PARAMETERS = [{"name": f"x{i}", "type": "integer", "low": 0, "high": 3} for i in range(8)]
DROP_CHANCE = 0.03
# Shorter than a freeze, so that a frozen replica wakes to requests that another has served.
SILENCE_SECONDS = 3
GIVE_UP_SECONDS = 120
SHORT_LEASE_SECONDS = 0.2
REPORTING_SHARE = 0.25
BATCH_SHARE = 0.3


class Line:
    """Sends a request to one replica after another, until one of them answers it."""

    def __init__(self, ports, random):
        self._ports = itertools.cycle(random.sample(ports, len(ports)))
        self._port = next(self._ports)
        self._random = random
        self.dropped = 0

    def send(self, method, path, body=None, key=None):
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < deadline:
            try:
                status, text = self._exchange(method, path, body, headers)
            except (OSError, http.client.HTTPException):
                self._port = next(self._ports)
                time.sleep(0.05)
                continue
            if status != 503:
                assert status < 300, f"{method} {path}: {status} {text}"
                return json.loads(text)
            time.sleep(0.3)
        raise TimeoutError(f"{method} {path} was never answered")

    def _exchange(self, method, path, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, SILENCE_SECONDS)
        with closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            if self._random.random() < DROP_CHANCE:
                # Half are lost after the server has acted, and half while it may still be acting.
                if self._random.random() < 0.5:
                    connection.getresponse().close()
                self.dropped += 1
                raise ConnectionAbortedError
            response = connection.getresponse()
            return response.status, response.read()


class Simulator:
    def __init__(self, number, line, ledger, random):
        self.line = line
        self._ledger = ledger
        self._random = random
        self._keys = (f"{number}-{n}" for n in itertools.count())
        self._fractions = (number / 1e3 + n / 1e9 for n in itertools.count())

    def work_on(self, study):
        path = f"/v1/studies/{study}"
        if self._random.random() < 0.06:
            self._import(path)
        leased = self._random.random() < 0.1
        trials = self._ask(study, SHORT_LEASE_SECONDS if leased else None)
        if leased:
            time.sleep(self._random.uniform(0, 2 * SHORT_LEASE_SECONDS))
        results = {}
        for trial in trials:
            # Only a trial without a lease is sure to be pending still.
            if not leased and self._random.random() < REPORTING_SHARE:
                self._report(path, trial)
            luck = self._random.random()
            if luck < 0.05:
                released = self.line.send("POST", f"{path}/trials/{trial['id']}/release")
                self._ledger.releases[trial["id"]] = released["expires_at"]
            elif not leased or luck < 0.5:
                results[trial["id"]] = self._result_of(trial["parameters"])
        if results and self._random.random() < BATCH_SHARE:
            tells = [{"trial": trial, "value": value} for trial, value in results.items()]
            self.line.send("POST", f"{path}/tell", {"results": tells})
            self._ledger.batches.append(len(tells))
        else:
            for trial, value in results.items():
                self.line.send("POST", f"{path}/trials/{trial}/tell", {"value": value})
        self._ledger.results.update(results)

    def _report(self, path, trial):
        """A request that was given up on may still arrive, so no step is ever given two values."""
        reported = self._ledger.reports.setdefault(trial["id"], {})
        for step in range(1, self._random.randint(2, 4)):
            value = self._result_of(trial["parameters"]) - 8 / step
            self.line.send(
                "POST", f"{path}/trials/{trial['id']}/report", {"step": step, "value": value}
            )
            reported[step] = value

    def _ask(self, study, lease_seconds):
        key, path = next(self._keys), f"/v1/studies/{study}"
        self._ledger.asked_under[key] = study, len(self._ledger.specs[study])
        self._ledger.asks[key] = None
        body = {"count": self._random.randint(1, 6), "wait": 2, "lease_seconds": lease_seconds}
        reply = self.line.send("POST", f"{path}/ask", body, key)
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while reply["status"] == "running":
            if time.monotonic() > deadline:
                return []
            reply = self.line.send("GET", f"{path}/asks/{reply['id']}?wait=2")
        self._ledger.asks[key] = reply
        assert reply["status"] == "failed" or len(reply["trials"]) == body["count"], reply
        return reply["trials"]

    def _import(self, path):
        told, queued = ({p["name"]: self._random.randint(0, 2) for p in PARAMETERS} for _ in "ab")
        rows = [{"parameters": told, "value": self._result_of(told)}, {"parameters": queued}]
        reply = self.line.send("POST", f"{path}/trials", {"trials": rows}, next(self._keys))
        self._ledger.imported.extend(trial["id"] for trial in reply["trials"])
        self._ledger.results[reply["trials"][0]["id"]] = rows[0]["value"]

    def _result_of(self, parameters):
        """The fraction makes it unlike every other result."""
        return next(self._fractions) - sum((value - 2) ** 2 for value in parameters.values())
