"""A study that keeps changing, driven at random and checked against a plain model of the truth."""

import random
from collections import defaultdict
from itertools import product
from statistics import mean

from tests.support.api import StudyApi, expect

RULES = {
    "x * depth <= 6": lambda p: p["x"] * p["depth"] <= 6,
    "x + y != 3": lambda p: p["x"] + p["y"] != 3,
    "model != 'c' or x == 2": lambda p: p["model"] != "c" or p["x"] == 2,
}


def values_of(parameter):
    return parameter.get("values") or list(range(parameter["low"], parameter["high"] + 1))


def key_of(configuration):
    return tuple(sorted(configuration.items()))


class Spec:
    def __init__(self, rng):
        models = rng.choice(["ab", "abc", "bc", "b"])
        low = rng.randint(1, 3)
        x = {"type": "integer", "low": low, "high": low + rng.randint(1, 2)}
        self.parameters = [
            {"name": "model", "type": "categorical", "values": list(models)},
            {"name": "x", "log": rng.random() < 0.3, **x},
        ]
        if rng.random() < 0.8:
            when = rng.choice([{}, {"when": {"model": ["b"]}}, {"when": {"model": [models[-1]]}}])
            depths = rng.choice([[1, 2], [2, 4], [1, 2, 4]])
            self.parameters.append({"name": "depth", "type": "ordinal", "values": depths, **when})
        if rng.random() < 0.5:
            parent = self.parameters[-1]
            when = {"when": {parent["name"]: values_of(parent)[-1:]}} if rng.random() < 0.7 else {}
            self.parameters.append({"name": "y", "type": "integer", "low": 0, "high": 1, **when})
        self.values = {each["name"]: values_of(each) for each in self.parameters}
        self.rules = [
            text
            for text in RULES
            if rng.random() < 0.4
            and all(name in self.values for name in ("depth", "y") if name in text)
            and ("'c'" not in text or "c" in models)
        ]
        self.most_x = rng.choice([None, None, low + 1])
        self.most_cost = rng.choice([None, 6])
        every = (
            dict(zip(self.values, each, strict=True)) for each in product(*self.values.values())
        )
        self.inside = {key_of(own): own for each in every if (own := self.read(each))}
        self.baseline = rng.choice([None, rng.choice([*self.inside.values()] or [None])])

    @property
    def fields(self):
        constraints = [{"type": "expression", "expression": text} for text in self.rules]
        if self.most_x:
            constraints.append({"type": "linear", "coefficients": {"x": 1}, "at_most": self.most_x})
        if self.most_cost:
            constraints.append({"type": "metric", "metric": "cost", "at_most": self.most_cost})
        return {
            "parameters": self.parameters,
            "constraints": constraints,
            "baseline": self.baseline,
        }

    def read(self, values):
        """The configuration that they make. None if it is outside."""
        own = {}
        for each in self.parameters:
            name = each["name"]
            if all(own.get(parent) in wanted for parent, wanted in each.get("when", {}).items()):
                if values.get(name) not in self.values[name]:
                    return None
                own[name] = values[name]
        applying = (t for t in self.rules if all(n in own for n in ("depth", "y") if n in t))
        keeps = all(RULES[text](own) for text in applying) and own["x"] <= (self.most_x or 99)
        return own if keeps else None


class Walk:
    def __init__(self, http, name, seed, **fields):
        self.rng = random.Random(seed)
        self.spec = Spec(self.rng)
        self.study = StudyApi.create(http, name, seed=seed, **self.spec.fields | fields)
        self.tasks = [each["name"] for each in fields.get("tasks", {}).get("items", [])]
        self.is_exact = not (self.tasks or fields.get("noisy"))
        self.trials = {}
        self.log = [self.spec.fields]

    def step(self):
        weights = {self.ask: 6, self.tell: 8, self.add: 2, self.release: 1, self.change: 2}
        (act,) = self.rng.choices([*weights], [*weights.values()])
        act()
        self.check()

    def ask(self):
        rng, spec = self.rng, self.spec
        like = rng.choice([*spec.inside.values()] or [{}])
        fixed = {name: value for name, value in like.items() if rng.random() < 0.15}
        tried, count = (
            {key_of(self.read(each) or {}) for each in self.trials.values()},
            rng.randint(1, 3),
        )
        self.log.append(("ask", count, fixed))
        reply = self.study.ask(count, **{"fixed": fixed} if fixed else {})
        assert reply["status"] == "done", reply
        for trial in reply["trials"]:
            own = trial["parameters"]
            assert key_of(own) in spec.inside
            assert fixed.items() <= own.items()
            assert trial["origin"] != "fallback"
            if self.is_exact and trial["origin"] not in ("retry", "imported"):
                assert key_of(own) not in tried
            tried.add(key_of(own))
            self.trials[trial["number"]] = trial
        if len(reply["trials"]) < count:
            assert all(k in tried for k, own in spec.inside.items() if fixed.items() <= own.items())

    def tell(self):
        rng = self.rng
        pending = [each for each in self.trials.values() if each["status"] == "pending"]
        among = pending if pending and rng.random() < 0.8 else [*self.trials.values()]
        results = []
        for trial in rng.sample(among, min(len(among), rng.randint(1, 2))):
            tell = {"trial": trial["number"], "replace": trial not in pending, **self.result()}
            if rng.random() < 0.3:
                names = rng.sample([*self.spec.values], rng.randint(1, len(self.spec.values)))
                tell["parameters"] = {name: rng.choice(self.spec.values[name]) for name in names}
            results.append(tell)
        if not results:
            return
        self.log.append(("tell", results))
        reply = self.study.post("/tell", results=results)
        # Other values may switch on a parameter that they leave out.
        if reply.status_code == 422 and any("parameters" in each for each in results):
            self.log.append(reply.json()["detail"])
            return
        for tell, trial in zip(results, expect(reply)["trials"], strict=True):
            assert trial["metrics"] == tell.get("metrics")
            told = tell.get("parameters", {})
            assert all(told.get(name, v) == v for name, v in (self.read(trial) or {}).items())
            self.trials[trial["number"]] = trial

    def result(self):
        rng = self.rng
        if rng.random() < 0.15:
            return {"status": rng.choice(["failed", "infeasible", "stopped"])}
        metrics = {"reward": rng.random(), "cost": rng.uniform(0, 8)}
        return {"metrics": metrics | ({rng.choice([*metrics]): None} if rng.random() < 0.2 else {})}

    def add(self):
        rng, inside = self.rng, [*self.spec.inside.values()]
        rows = [
            {"parameters": own, **(self.result() if rng.random() < 0.8 else {})}
            | ({"task": rng.choice(self.tasks)} if self.tasks else {})
            for own in rng.sample(inside, min(len(inside), rng.randint(1, 3)))
        ]
        self.log.append(("add", rows))
        self.trials |= {each["number"]: each for each in (self.study.add(*rows) if rows else ())}

    def release(self):
        if pending := [each for each in self.trials.values() if each["status"] == "pending"]:
            trial = self.rng.choice(pending)
            self.log.append(("release", trial["number"]))
            self.trials[trial["number"]] = expect(self.study.act(trial, "release"))

    def change(self):
        rng, spec = self.rng, Spec(self.rng)
        new = [name for name in spec.values if name not in self.spec.values]
        earlier = {name: rng.choice(spec.values[name]) for name in new if rng.random() < 0.7}
        unknown = [name for name in new if name not in earlier]
        self.log.append(("change", spec.fields, earlier))
        expect(self.study.patch(**spec.fields, earlier_values=earlier, earlier_unknown=unknown))
        self.spec = spec

    def read(self, trial):
        return self.spec.read(trial.get("earlier_values", {}) | trial["parameters"])

    def check(self):
        before, self.trials = self.trials, {each["number"]: each for each in self.study.trials()}
        assert self.trials.keys() == before.keys()
        for number, trial in self.trials.items():
            assert all(trial[f] == before[number][f] for f in ("parameters", "metrics", "status"))
            # One that was told values which break a rule is not marked.
            assert "suggested" in trial or trial.get("outside", False) == (not self.read(trial))
        best = expect(self.study.get("/best", wait=120))["best"]
        assert all(key_of(each["parameters"]) in self.spec.inside for each in best)
        if self.is_exact:
            assert [key_of(each["parameters"]) for each in best] == self.best()
            self.check_finished()

    def best(self):
        needed = ["reward", "cost"] if self.spec.most_cost else ["reward"]
        results = defaultdict(list)
        for trial in self.trials.values():
            metrics = trial["metrics"] or {}
            if (own := self.read(trial)) and all(metrics.get(m) is not None for m in needed):
                results[key_of(own)].append(metrics)
        if most := self.spec.most_cost:
            results = {k: own for k, own in results.items() if mean(m["cost"] for m in own) <= most}
        return sorted(results, key=lambda k: mean(each["reward"] for each in results[k]))[-1:]

    def check_finished(self):
        tried = {key_of(self.read(each) or {}) for each in self.trials.values()}
        statuses = {
            each["status"]
            for each in self.trials.values()
            if each["status"] == "pending" or self.read(each)
        }
        if self.spec.inside.keys() - tried or statuses & {"pending", "queued"}:
            assert not expect(self.study.get())["finished"]
        elif "expired" not in statuses:
            assert expect(self.study.get())["finished"]
