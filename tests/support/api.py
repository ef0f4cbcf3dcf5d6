"""A thin way to speak to one study over HTTP, with no SDK in between."""

import httpx

from tests.support.processes import wait_until

TILTS = [
    {"name": cell, "type": "ordinal", "values": [2, 4, 6, 8, 10]} for cell in ("a", "b", "c", "d")
]
TWO_BOOLEANS = [{"name": "p", "type": "boolean"}, {"name": "q", "type": "boolean"}]
RANDOM = {"name": "random"}


def spec(name, parameters=TILTS, **fields):
    return {"name": name, "parameters": parameters, "objectives": {"reward": "maximize"}} | fields


def tilts(a=2, b=2, c=2, d=2):
    return {"a": a, "b": b, "c": c, "d": d}


def reward(parameters):
    return -float(sum((value - 6) ** 2 for value in parameters.values()))


def configurations(trials):
    return [repr(trial["parameters"]) for trial in trials]


def connect(url, **settings):
    return httpx.Client(base_url=url, timeout=150, trust_env=False, **settings)


def expect(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def problem(response, status):
    body = expect(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert body["status"] == status
    return body


def faults(response):
    return {error["field"]: error["message"] for error in problem(response, 422)["errors"]}


class StudyApi:
    def __init__(self, http, name):
        self.http = http
        self.name = name
        self.path = f"/v1/studies/{name}"

    @classmethod
    def create(cls, http, name, parameters=TILTS, **fields):
        expect(http.post("/v1/studies", json=spec(name, parameters, **fields)), 201)
        return cls(http, name)

    def get(self, path="", **query):
        return self.http.get(self.path + path, params=query)

    def post(self, path, key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        return self.http.post(self.path + path, json=body, headers=headers)

    def patch(self, path="", **body):
        return self.http.patch(self.path + path, json=body)

    def ask(self, count=1, **body):
        return expect(self.post("/ask", count=count, wait=120, **body))

    def ask_one(self, **body):
        (trial,) = self.ask(**body)["trials"]
        return trial

    def ask_and_let_expire(self):
        trial = self.ask_one(lease_seconds=0.01)
        wait_until(lambda: self.trial(trial)["status"] == "expired")
        return trial

    def act(self, trial, action, **body):
        return self.post(f"/trials/{trial['number']}/{action}", **body)

    def tell(self, trial, value=None, **body):
        return expect(self.act(trial, "tell", value=value, **body))

    def exclude(self, trial, excluded=True):
        return self.patch(f"/trials/{trial['number']}", excluded=excluded)

    def add(self, *rows, **body):
        return expect(self.post("/trials", trials=rows, **body), 201)["trials"]

    def run(self, rounds, function=reward):
        trials = []
        for _ in range(rounds):
            trial = self.ask_one()
            trials.append(self.tell(trial, function(trial["parameters"])))
        return trials

    def trial(self, trial):
        return expect(self.get(f"/trials/{trial['number']}"))

    def trials(self, **query):
        page = expect(self.get("/trials", **query))
        return page["items"] + (
            self.trials(**query | {"cursor": page["next"]}) if page["next"] else []
        )

    def counts(self):
        return {status: n for status, n in expect(self.get())["counts"].items() if n}

    def best(self):
        return expect(self.get("/best"))["best"]

    def plan(self, **query):
        return expect(self.get("/plan", wait=120, **query))

    def predict(self, parameters, **body):
        return expect(self.post("/predict", parameters=parameters, wait=120, **body))

    def insights(self, **query):
        return expect(self.get("/insights", wait=120, **query))

    def model(self):
        return expect(self.get())["model"]
