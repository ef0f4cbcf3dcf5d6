"""A study's spec: what a caller submits to create one."""

import json
from operator import itemgetter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    StrictFloat,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.dataclasses import dataclass

from nextbest import limits
from nextbest.errors import brief
from nextbest.optimize.contract import TaskGoal
from nextbest.optimize.strategy import Goal, default_name, default_options, goal_for
from nextbest.spec.algorithms import Algorithm
from nextbest.spec.constraints.types import Constraints
from nextbest.spec.fields import (
    MAX_KEYS,
    Configuration,
    Lease,
    Model,
    Name,
    at_most,
    by_value,
    refuse_repeats,
    show_no_default,
    shown_if_given,
    whole,
)
from nextbest.spec.groups import Group, Groups, check_members
from nextbest.spec.layout import Layout, TableOptions
from nextbest.spec.parameters.types import (
    Ordinal,
    Parameters,
    Permutation,
    check_configuration_size,
)
from nextbest.spec.space import Space

STUDY_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
NAME_RULE = "must be 1 to 128 letters, digits, '.', '_' or '-', and start with a letter or digit"

Budget = Annotated[int, *whole(1, 10**9)]
# OpenAPI's bounds are floats, and 2**63 - 1 is not one.
Seed = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(by_value)]
Direction = Literal["maximize", "minimize"]
StudyState = Literal["open", "closed"]
Features = Annotated[list[float], Field(min_length=1), *at_most(limits.TASK_FEATURES, "features")]


# A model would take five times the memory. Only strict dataclasses refuse to be made from a dict.
@dataclass(slots=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Edge:
    source: Annotated[Name, Strict()]
    target: Annotated[Name, Strict()]
    weight: StrictFloat = 1.0


def _refuse_floods_of_keys(edges: Any) -> Any:
    for index, edge in enumerate(edges if isinstance(edges, list) else ()):
        if isinstance(edge, dict) and len(edge) > MAX_KEYS:
            raise ValueError(f"edges[{index}] has unknown keys; it takes source, target, weight")
    return edges


class Graph(Model):
    """Which groups or parameters interact. Directed, with weights on any scale."""

    edges: Annotated[
        list[Edge],
        Field(fail_fast=True, max_length=limits.EDGES),
        BeforeValidator(_refuse_floods_of_keys),
        *at_most(limits.EDGES, "edges")[1:],
    ]
    threshold: float | None = None
    """Edges under this weight join no supernode. Null: chosen to leave several supernodes."""


class Task(Model):
    name: Name
    weight: float = Field(default=1.0, gt=0)
    features: Features | None = None
    """Numbers that say which tasks are alike, on any scale."""
    cost: float = Field(default=1.0, gt=0)
    """Of one trial, in any unit that the tasks share."""


class TaskSet(Model):
    """Conditions under which a configuration can be evaluated."""

    goal: TaskGoal
    """The best configuration for each task, on weighted average, or for one of them."""
    items: Annotated[list[Task], Field(min_length=1), *at_most(limits.TASKS, "tasks")]
    target: Name | None = Field(default=None, validate_default=True)
    """With that goal: the task that counts. The others are run for what they say about it."""

    @field_validator("items")
    @classmethod
    def _check_together(cls, items: list[Task], info: ValidationInfo) -> list[Task]:
        refuse_repeats((task.name for task in items), "two tasks are named {}")
        if len({len(task.features or ()) for task in items}) > 1:
            raise ValueError("give every task the same number of features, or none")
        if info.data.get("goal") == "target" and any(task.weight != 1 for task in items):
            raise ValueError("only the target counts, so a `weight` means nothing; give a `cost`")
        return items

    @field_validator("target")
    @classmethod
    def _check_target(cls, target: str | None, info: ValidationInfo) -> str | None:
        if {"goal", "items"} <= info.data.keys():
            names = [task.name for task in info.data["items"]]
            if info.data["goal"] != "target" and target is not None:
                raise ValueError("is only for the goal `target`")
            if info.data["goal"] == "target" and target not in names:
                raise ValueError(f"must name the task that counts: one of {brief(names)}")
        return target

    @property
    def shares(self) -> dict[str, float]:
        """The weights, made to sum to 1. They are scaled first, so that this cannot overflow."""
        if self.target is not None:
            return {task.name: float(task.name == self.target) for task in self.items}
        largest = max(task.weight for task in self.items)
        total = sum(task.weight / largest for task in self.items)
        return {task.name: task.weight / largest / total for task in self.items}


class Follower(Model):
    """The lower level of a bilevel problem, which the caller solves for each trial."""

    parameters: Parameters


class StudySpec(Model):
    name: str = Field(pattern=STUDY_NAME)
    """1 to 128 letters, digits, `.`, `_` and `-`, starting with a letter or digit."""
    parameters: Parameters
    objectives: Annotated[
        dict[Name, Direction], Field(min_length=1), *at_most(limits.OBJECTIVES, "objectives")
    ]
    """The metrics to optimise, and in which direction. Several make a Pareto study."""
    groups: Groups = Field(default_factory=list)
    """In `graph` and in `parts`, a name means the group if there is one, or else the parameter."""
    graph: Graph | None = None
    """Left out, it follows from the positions of any groups that have one."""
    algorithm: Algorithm = Field(
        default=None, validate_default=True, json_schema_extra=show_no_default
    )
    """Left out: `gbo`, or `bo` when a parameter is continuous."""
    seed: Seed | None = None
    """Left out, one is drawn and stored."""
    budget: Budget | None = None
    """A cap on asked trials. Imported results and expired trials don't count."""
    lease_seconds: Lease | None = None
    """How long a trial may stay silent before it is offered again. Null: for ever."""
    noisy: bool = False
    """Results vary from run to run: configurations may be repeated, and the model picks `best`."""
    baseline: Annotated[Configuration, AfterValidator(check_configuration_size)] | None = None
    """The live configuration, suggested first, on each task. A value off the grid is added."""
    warm_start: str | None = Field(default=None, pattern=STUDY_NAME)
    """An earlier study. Its results so far, matched by name, inform the model."""
    constraints: Constraints = Field(default_factory=list)
    tasks: TaskSet | None = None
    follower: Follower | None = None
    """Makes a bilevel study, whose `parameters` are the leader's."""
    layout: Layout | None = None
    """The export that the study was made from, in which clients write trials and plans."""
    table_options: TableOptions | None = shown_if_given()
    """What a client read the study's tables with. It is only kept, for reading the next ones."""

    @model_validator(mode="before")
    @classmethod
    def _without_reply_fields(cls, data: Any) -> Any:
        """A study can be sent as it was read. Its `model` is a sentence, and never a setting."""
        if not isinstance(data, dict):
            return data
        ignored = {"spec_revision", "finished", *["model"] * (" " in str(data.get("model") or " "))}
        return {key: value for key, value in data.items() if key not in ignored}

    @field_validator("algorithm", mode="wrap")
    @classmethod
    def _name_the_default(
        cls, data: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        data = {} if data is None else data
        if not isinstance(data, dict) or "name" in data:
            return validate(data)
        name = default_name(Space(info.data.get("parameters", ())).axes)
        algorithm = validate({"name": name} | data)
        # So it is chosen again when the parameters change.
        algorithm.model_fields_set.remove("name")
        return algorithm

    @field_validator("groups")
    @classmethod
    def _check_members(cls, groups: list[Group], info: ValidationInfo) -> list[Group]:
        if "parameters" in info.data:
            check_members(groups, *_plain_and_permuted(info.data["parameters"]))
        return groups

    @field_validator("layout")
    @classmethod
    def _check_layout(cls, layout: Layout | None, info: ValidationInfo) -> Layout | None:
        if layout and "parameters" in info.data:
            layout.check_parameters(_plain_and_permuted(info.data["parameters"])[0])
        return layout

    @field_validator("graph")
    @classmethod
    def _check_edges_join_known_names(
        cls, graph: Graph | None, info: ValidationInfo
    ) -> Graph | None:
        if graph and {"parameters", "groups"} <= info.data.keys():
            names, orders = _plain_and_permuted(info.data["parameters"])
            names.update(group.name for group in info.data["groups"])
            unknown = "no group or parameter" if info.data["groups"] else "no parameter"
            for index, edge in enumerate(graph.edges):
                for end in {edge.source, edge.target} - names:
                    what = "a permutation; that is not supported" if end in orders else ""
                    raise ValueError(
                        f"edges[{index}] names {brief(end)}, which is {what or unknown}"
                    )
        return graph

    @property
    def goal(self) -> Goal:
        return goal_for(len(self.objectives), self.tasks.goal if self.tasks else None)

    @property
    def target(self) -> str | None:
        return self.tasks.target if self.tasks else None

    @property
    def is_average(self) -> bool:
        """Whether its answers are for the weighted mean of its tasks."""
        return self.tasks is not None and self.tasks.goal == "average"

    def judges(self, task: str | None) -> bool:
        """Whether its results are judged, or only teach about a target."""
        return self.target in (None, task)

    def blend(self, task: str | None) -> dict[str | None, float]:
        """The tasks that an answer is about, with their shares: that one, or else all of them."""
        if task is not None or self.tasks is None:
            return {task: 1.0}
        return {name: share for name, share in self.tasks.shares.items() if share}

    def make_space(self) -> Space:
        tasks = [task.name for task in self.tasks.items] if self.tasks else []
        return Space(self.parameters, self.baseline, tasks)

    def filled(self, warm: bool) -> Self:
        """With every option of the algorithm. `warm` says that there are earlier results."""
        space, algorithm = self.make_space(), self.algorithm
        options = default_options(
            algorithm.name,
            space.axes,
            self.goal,
            permutations=bool(space.permutations),
            tasks=0 if self.target else len(space.tasks),
            warm=warm,
            branches=space.branches,
        )
        defaults = vars(options)
        left_out = type(algorithm).model_fields.keys() - algorithm.model_fields_set
        whole_algorithm = algorithm.model_copy(update={name: defaults[name] for name in left_out})
        # Clients compare trials with it, so it says 350 as they do, and not -10.
        baseline = self.baseline and {
            name: space.periodic[name].checked(value) if name in space.periodic else value
            for name, value in self.baseline.items()
            if name not in space.dormant
        }
        return self.model_copy(update={"algorithm": whole_algorithm, "baseline": baseline})

    def differences_from(self, other: "StudySpec") -> list[str]:
        """The fields that differ in meaning: numbers match by value, and edges, groups, guarded
        parts and an ordinal's numbers in any order."""
        ours, theirs = self._comparable(), other._comparable()
        differing = [field for field in ours if ours[field] != theirs[field]]
        if "parameters" in differing:
            names = sorted(_unlike(ours["parameters"], theirs["parameters"]))
            which = brief(names) if names else "their order"
            differing[differing.index("parameters")] = f"parameters ({which})"
        return differing

    def parameters_unlike(self, other: "StudySpec") -> set[str]:
        """Those that only one of the two has, or that differ in meaning."""
        return _unlike(_by_meaning(self.parameters), _by_meaning(other.parameters))

    def _comparable(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"name": None, "parameters": _by_meaning(self.parameters)}
        fields |= self.model_dump(exclude={"parameters", "table_options"})
        fields["follower"] = self.follower and _by_meaning(self.follower.parameters)
        fields["baseline"] = _as_text(self.baseline)
        fields["groups"].sort(key=itemgetter("name"))
        for constraint in fields["constraints"]:
            if isinstance(constraint.get("each"), list):
                constraint["each"] = set(constraint["each"])
        if self.graph:
            fields["graph"]["edges"].sort(key=lambda edge: tuple(edge.values()))
        return fields


def _plain_and_permuted(parameters: Parameters) -> tuple[set[str], set[str]]:
    orders = {each.name for each in parameters if isinstance(each, Permutation)}
    return {each.name for each in parameters} - orders, orders


def _by_meaning(parameters: Parameters) -> list[tuple[str, str]]:
    numbers = ({"values": p.scale.values} if isinstance(p, Ordinal) else {} for p in parameters)
    return [
        (p.name, _as_text(p.model_dump() | n)) for p, n in zip(parameters, numbers, strict=True)
    ]


def _unlike(ours: list[tuple[str, str]], theirs: list[tuple[str, str]]) -> set[str]:
    return {name for name, _ in set(ours) ^ set(theirs)}


def _as_text(data: Any) -> str:
    """In which 3.0 is 3, and 1 is not true, as it is to Python."""
    by_values = json.loads(json.dumps(data), parse_float=lambda text: by_value(float(text)))
    return json.dumps(by_values, sort_keys=True)
