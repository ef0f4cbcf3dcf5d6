"""Random specs and histories, and what follows from them by plain arithmetic."""

import math
import random
from collections import defaultdict
from statistics import mean

from tests.support import guards
from tests.support.api import StudyApi, expect
from tests.support.histories import drawn, integers, limit, linear, reals, row

SLACK = 1e-9
ALGORITHMS = ["gbo", "bo", "lsbo", "naive-bo", "rbfn", "random"]


class RandomStudy:
    """Its objective is `y`, which is told in any unit. `load` may have a limit.

    If it is `guarded`, it has groups that share a parameter, and each part's `cover` has a limit.
    """

    def __init__(self, seed, guarded=False, has_costs_and_periods=False):
        self.seed, self._rng = seed, random.Random(seed)
        rng = self._rng
        self.parameters = [*integers("ab", 6), *rng.sample(self._others(), rng.randint(0, 3))]
        self.groups, self.guards = [], []
        if guarded:
            self._add_groups_and_guards()
        self.live, self._peak = drawn(self.parameters, 2, seed)
        self.rules = self._rules()
        self.costs, self.periods = {}, {}
        if has_costs_and_periods:
            self._add_costs_and_periods()
        self.limit = rng.choice([None, None, {"at_most": 4}, {"at_most": 1.2, "relative": True}])
        self.noisy = rng.random() < 0.2
        self.algorithm = rng.choice([{}] * 7 + [{"name": "random"}])
        self.algorithm = {"name": ALGORITHMS[seed % len(ALGORITHMS)]} if guarded else self.algorithm
        self.noise = rng.choice([0, 0, 0.02, 0.5])
        self.tells_errors = self.noise and rng.random() < 0.3
        self.tells_parts = rng.random() < (0.75 if guarded else 0.25)
        self._cliff = rng.choice([None, None, 100, 1e30]), rng.randint(0, 6)
        self._failing = rng.choice([0, 0, 0.1, 0.5])
        self.rows = self._history()

    def create(self, http, name, rows, unit=1):
        """A negative unit is minimised."""
        limits = [limit("load", **self.limit)] if self.limit else []
        study = StudyApi.create(
            http,
            name,
            self.parameters,
            objectives={"y": "maximize" if unit > 0 else "minimize"},
            baseline=self.live,
            constraints=self.rules + limits + self.guards,
            groups=self.groups,
            noisy=self.noisy,
            algorithm=self.algorithm,
            seed=self.seed,
        )
        study.add(*(_in_unit(each, unit) for each in rows))
        return study

    def run(self, study):
        """A few asks, and a change of mind. Returns every trial as a row to import."""
        rows = list(self.rows)
        for trial in study.ask(self._rng.randint(1, 3))["trials"]:
            assert trial["origin"] != "fallback"
            assert self.keeps_rules(trial["parameters"])
            rows.append(told := self._simulated(trial["parameters"]))
            study.tell(trial, **{key: told[key] for key in told.keys() - {"parameters"}})
        place = self._rng.randrange(len(rows))
        rows[place] = rows[place] | {"excluded": not rows[place].get("excluded")}
        expect(study.exclude({"number": place + 1}, rows[place]["excluded"]))
        return rows

    def keeps_rules(self, configuration):
        def keeps(rule):
            if rule["type"] == "max_changes":
                return self.cost(configuration, rule.get("costs", {})) <= rule["count"] + SLACK
            if rule["type"] == "max_step":
                return abs(self.turn("a", self.live["a"], configuration["a"])) <= rule["amount"]
            total = sum(c * configuration[name] for name, c in rule["coefficients"].items())
            return rule.get("at_least", -math.inf) <= total <= rule["at_most"]

        return all(map(keeps, self.rules))

    def cost(self, configuration, costs):
        return sum(costs.get(name, 1) for name, v in self.live.items() if configuration[name] != v)

    def turn(self, name, start, end):
        period = self.periods.get(name)
        return end - start if period is None else period / 2 - (start - end + period / 2) % period

    def ceiling(self, measured):
        """Of the load. NaN, which nothing keeps, while it waits for the baseline."""
        if not self.limit:
            return math.inf
        live = measured.get(key(self.live), {"load": math.nan})
        return self.limit["at_most"] * (live["load"] if "relative" in self.limit else 1) + SLACK

    def keeps_guards(self, rows, configuration):
        return guards.keeps(self.guards, rows, self.live, configuration)

    def _add_groups_and_guards(self):
        rng, algorithm = self._rng, ALGORITHMS[self.seed % len(ALGORITHMS)]
        needed = {"bo": "r", "naive-bo": "r", "rbfn": "order"}.get(algorithm)
        names = {each["name"] for each in self.parameters} - {"r"} | {needed}
        self.parameters[2:] = [each for each in self._others() if each["name"] in names]
        members = {"G": ["a", "b"], "H": ["b", *sorted(names & {"c", "r", "mode"})], "park": []}
        is_placed = rng.random() < 0.5
        self.groups = [
            {"name": name, "parameters": own}
            | ({"latitude": 0, "longitude": place / 100} if is_placed else {})
            for place, (name, own) in enumerate(members.items())
        ]
        each = rng.choice([True, True, ["G", "park"], ["H", "far"]])
        bounds = rng.choice([{"at_least": 0.8, "relative": True}, {"at_least": 7}])
        self.guards = [limit("cover", each=each, **bounds)]

    def _by_group(self, configuration, parts):
        a, b, noise = configuration["a"], configuration["b"], self._rng.gauss(0, self.noise)
        covers = {"G": 11 - a + noise, "H": 6 + b - a / 4, "park": 12 - a / 2 - b / 2, "far": 9}
        own = {"G": parts["a"] + parts["b"], "H": sum(parts.values()) - parts["a"] - parts["b"]}
        return {
            name: {"cover": cover} | ({"y": own[name]} if self.tells_parts and name in own else {})
            for name, cover in covers.items()
            if self._rng.random() < 0.98
        }

    def _others(self):
        return [
            *integers("c", 20),
            *reals("r", 0, 6),
            {"name": "on", "type": "boolean"},
            {"name": "mode", "type": "categorical", "values": [0, 3, 6]},
            {"name": "order", "type": "permutation", "items": [0, 1, 2, 3]},
        ]

    def _rules(self):
        a, b = self.live["a"], self.live["b"]
        options = [
            linear({"a": 1, "b": -1}, at_least=a - b, at_most=a - b),
            linear({"a": 1, "b": 1}, at_most=a + b + 1),
            {"type": "max_step", "amount": 3, "parameters": ["a"]},
            {"type": "max_changes", "count": 3},
        ]
        return self._rng.sample(options, self._rng.randint(0, 2))

    def _add_costs_and_periods(self):
        """`a` is a whole circle, and the others may be arcs."""
        rng = self._rng
        self.costs = {name: rng.choice([0, 0.1, 0.7, 1, 1.5]) for name in self.live}
        self.rules = [rule for rule in self.rules if rule["type"] != "max_step"] + [
            {"type": "max_changes", "count": rng.choice([1.5, 2.2, 3]), "costs": self.costs},
            {"type": "max_step", "amount": rng.choice([2, 3]), "parameters": ["a"]},
        ]
        periods = {"a": 7, "c": rng.choice([21, 30, 60]), "r": rng.choice([6, 8])}
        self.periods = {name: period for name, period in periods.items() if name in self.live}
        self.parameters = [
            each | ({"period": periods[each["name"]]} if each["name"] in periods else {})
            for each in self.parameters
        ]

    def _history(self):
        rng = self._rng
        others = [
            {name: value if rng.random() < 0.8 else self.live[name] for name, value in each.items()}
            for each in drawn(self.parameters, 400, -self.seed - 1000)
        ]
        kept = [each for each in others if self.keeps_rules(each) or rng.random() < 0.03]
        configurations = [self.live] * (rng.random() < 0.9) + kept[: rng.choice([1, 4, 15, 40])]
        configurations += rng.choices(configurations, k=rng.choice([0, 0, 3, 10]))
        return [
            self._simulated(each) | {"excluded": rng.random() < 0.05} for each in configurations
        ]

    def _simulated(self, configuration):
        rng, (depth, edge) = self._rng, self._cliff
        if rng.random() < self._failing:
            return row(configuration, rng.choice(["failed", "infeasible"]))
        misses = {
            name: self.turn(name, _number(self._peak[name]), _number(value)) - 0.3
            for name, value in configuration.items()
        }
        parts = {name: -(1 + n / 7) * miss**2 / 10 for n, (name, miss) in enumerate(misses.items())}
        parts["a"] += rng.gauss(0, self.noise)
        parts["b"] -= depth if depth and configuration["b"] == edge else 0
        load = 1.5 + configuration["a"] / 3 + configuration["b"] / 4 + rng.gauss(0, self.noise / 4)
        extras = {"parts": parts} if self.tells_parts else {}
        if self.guards:
            extras["parts"] = self._by_group(configuration, parts)
        if self.tells_errors:
            extras["standard_errors"] = {"y": self.noise}
        return row(configuration, {"y": sum(parts.values()), "load": load}, **extras)


def key(configuration):
    return repr(sorted(configuration.items()))


def means_of(rows):
    """By configuration, the means of the results that count."""
    replicates = defaultdict(list)
    for each in rows:
        if "metrics" in each and not each.get("excluded"):
            replicates[key(each["parameters"])].append(each["metrics"])
    return {
        where: {name: mean(each[name] for each in own) for name in own[0]}
        for where, own in replicates.items()
    }


def _number(value):
    return value.index(0) + value.index(1) / 2 if isinstance(value, list) else value


def _in_unit(told, unit):
    scaled = dict(told)
    if "metrics" in told:
        scaled["metrics"] = told["metrics"] | {"y": unit * told["metrics"]["y"]}
    for field, factor in (("parts", unit), ("standard_errors", abs(unit))):
        if field in told:
            scaled[field] = {name: _times(factor, each) for name, each in told[field].items()}
    return scaled


def _times(factor, part):
    if isinstance(part, dict):
        return {metric: factor * n if metric == "y" else n for metric, n in part.items()}
    return factor * part
