"""Studies with any set of features, on a small function whose truth is known."""

import itertools
import random

from tests.support.api import StudyApi
from tests.support.histories import drawn, integers, limit, linear, reals, row

FEATURES = ("tasks", "objectives", "warm_start", "baseline", "follower", "parts", "permutation")
WEIGHTS = {"day": 3, "night": 1}
OTHERS = [
    {"name": "tilt", "type": "ordinal", "values": [0, 2, 4, 6]},
    {"name": "mode", "type": "categorical", "values": ["", "xx", "xxxx"]},
    {"name": "on", "type": "boolean"},
]
ORDER = {"name": "order", "type": "permutation", "items": [0, 1, 2, 3]}


def feature_sets(seed=0):
    """All of them, the whole set first and the others shuffled."""
    sizes = range(len(FEATURES))
    others = [set(each) for n in sizes for each in itertools.combinations(FEATURES, n)]
    return [set(FEATURES), *random.Random(seed).sample(others, len(others))]


class CombinedStudy:
    """`gain` is maximised, `cost` minimised and `load` limited. Each is a sum over parameters.

    With the feature `guards`, parts are those of groups, and each has a limit on its `cover`.
    """

    def __init__(self, features, seed):
        self.features, self.seed, self._rng = features, seed, random.Random(seed)
        rng = self._rng
        self.goal = rng.choice(["average", "per_task"])
        self.noise, self.batch = rng.choice([0, 0, 0.05]), rng.choice([2, 3, 6])
        step = rng.choice([{}, {"step": 0.5}, {"step": 0.5}])
        self.rules = rng.sample(["load", "linear", "max_changes"], rng.randint(0, 3))
        self._earlier_tasks = rng.choice([[], ["day", "night"], ["night", "dusk"]])
        # Beside a continuous parameter, parts are modelled only among many others.
        more = "efghijklmn" if "parts" in features and not step else ""
        self.parameters = [*integers("abcd" + more, 6), *reals("r", 0, 6, **step), *OTHERS]
        self.parameters += [ORDER] * ("permutation" in features)
        self.live = {"a": 1, "b": 1, "c": 6, "d": 0, "r": 0.5, "tilt": 0, "mode": "", "on": False}
        self.live |= dict.fromkeys(more, 2)
        self.live |= {"order": [0, 1, 2, 3]} if "permutation" in features else {}
        self._peaks = {name: rng.uniform(2.5, 4.5) for name in self.live}
        self.groups = {"G": ["a", "c"], "H": ["b", "d", "r"], "K": ["tilt", "r"], "park": []}
        self.tasks = list(WEIGHTS) if "tasks" in features else [None]
        self.objectives = {"gain": "maximize"}
        self.objectives |= {"cost": "minimize"} if "objectives" in features else {}
        self.modelled = [*self.objectives, *["load"] * ("load" in self.rules)]
        self.is_average = "tasks" in features and self.goal == "average"
        self.asked_for = [None] if self.is_average else self.tasks
        """The tasks that have a `best` and a plan. None is their average, if there are any."""

    def create(self, http, name, **fields):
        fields |= {"objectives": self.objectives, "noisy": bool(self.noise), "seed": self.seed}
        if "guards" in self.features:
            fields["groups"] = [{"name": n, "parameters": own} for n, own in self.groups.items()]
        if "warm_start" in self.features:
            fields["warm_start"] = self._earlier(http, f"{name}-earlier", fields).name
        if "tasks" in self.features:
            items = [{"name": task, "weight": weight} for task, weight in WEIGHTS.items()]
            fields["tasks"] = {"goal": self.goal, "items": items}
        if "baseline" in self.features:
            fields["baseline"] = self.live
        if "follower" in self.features:
            fields["follower"] = {"parameters": integers("x", 100)}
        return StudyApi.create(http, name, self.parameters, constraints=self._limits(), **fields)

    def run(self, study, count):
        """Whole batches, until there are so many results."""
        trials = []
        while len(trials) < count:
            for trial in study.ask(self.batch)["trials"]:
                told = self.simulated(trial["parameters"], trial.get("task"))
                if "follower" in self.features:
                    told["follower"] = {"parameters": {"x": trial["number"]}}
                trials.append(study.tell(trial, **told))
        return trials

    def simulated(self, configuration, task):
        parts = self._parts(configuration, task)
        for metric in parts["a"]:
            parts["a"][metric] += self._rng.gauss(0, self.noise)
        told = parts if "parts" in self.features else {}
        if "guards" in self.features:
            told = self._by_group(told)
            for name, cover in self._covers(configuration, task).items():
                told.setdefault(name, {})["cover"] = cover
        return {"metrics": _totals(parts)} | ({"parts": told} if told else {})

    def keeps_guards(self, configuration, task):
        """On each task of the blend."""

        def floor(name, on):
            return 0.75 * self._covers(self.live, on)[name] if "baseline" in self.features else 7

        return "guards" not in self.features or all(
            cover >= floor(name, on)
            for on, _ in self.blend(task)
            for name, cover in self._covers(configuration, on).items()
        )

    def truth(self, configuration, task):
        each = [(share, _totals(self._parts(configuration, t))) for t, share in self.blend(task)]
        return {name: sum(share * own[name] for share, own in each) for name in each[0][1]}

    def blend(self, task):
        if task is None and "tasks" in self.features:
            return [(name, weight / sum(WEIGHTS.values())) for name, weight in WEIGHTS.items()]
        return [(task, 1)]

    def keeps_rules(self, configuration):
        changes = sum(configuration[name] != value for name, value in self.live.items())
        if "max_changes" in self.rules and "baseline" in self.features and changes > 5:
            return False
        return "linear" not in self.rules or configuration["c"] + configuration["d"] <= 7

    def excess_load(self, configuration, task):
        """The most by which it is over the limit on a task of the blend."""
        if "load" not in self.rules:
            return 0

        def ceiling(on):
            return 1.5 * self.truth(self.live, on)["load"] if "baseline" in self.features else 12

        blend = dict(self.blend(task))
        return max(self.truth(configuration, on)["load"] - ceiling(on) for on in blend)

    def _limits(self):
        has_baseline = "baseline" in self.features
        load = {"at_most": 1.5, "relative": True} if has_baseline else {"at_most": 12}
        limits = {"load": limit("load", **load), "linear": linear({"c": 1, "d": 1}, at_most=7)}
        limits |= {"max_changes": {"type": "max_changes", "count": 5}} if has_baseline else {}
        guard = {"at_least": 0.75, "relative": True} if has_baseline else {"at_least": 7}
        guards = [limit("cover", each=True, **guard)] * ("guards" in self.features)
        return [limits[name] for name in self.rules if name in limits] + guards

    def _covers(self, configuration, task):
        a, b, d, r = (configuration[name] for name in "abdr")
        dark = (task == "night") / 2
        return {"G": 11 - a - dark, "H": 10 - d / 2 - r / 4, "K": 10 - r / 2, "park": 12 - b}

    def _by_group(self, parts):
        """A shared parameter's part goes to its first group."""
        owners = {name: group for group, own in reversed(self.groups.items()) for name in own}
        merged = {}
        for name, part in parts.items():
            own = merged.setdefault(owners.get(name, name), {})
            own |= {metric: own.get(metric, 0) + amount for metric, amount in part.items()}
        return merged

    def _parts(self, configuration, task):
        shift = {"night": 1, "dusk": 0.5}.get(task, 0)
        numbers = {name: _number(value) for name, value in configuration.items()}
        return {
            name: {
                "gain": 2 + shift - (number - self._peaks[name] + shift) ** 2 / 6,
                "cost": (number - self._peaks[name] + 2) ** 2 / 8,
                "load": (3 - shift + number) * (name in "ab"),
            }
            for name, number in numbers.items()
        }

    def _earlier(self, http, name, fields):
        if names := self._earlier_tasks:
            fields = fields | {"tasks": {"goal": "average", "items": [{"name": n} for n in names]}}
        earlier = StudyApi.create(http, name, self.parameters[::-1], **fields)
        rows = []
        for each, task in zip(drawn(self.parameters, 40), itertools.cycle(names or [None])):
            each["r"] = round(each["r"])
            told = self.simulated(each, task)
            rows.append(row(each, told.pop("metrics"), task=task, **told))
        earlier.add(*rows)
        return earlier


def _totals(parts):
    return {metric: sum(part[metric] for part in parts.values()) for metric in parts["a"]}


def _number(value):
    if isinstance(value, list):
        return value.index(0) + value.index(1) / 2
    return len(value) if isinstance(value, str) else 3 * value if value is True else value
