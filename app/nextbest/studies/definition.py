"""One revision of a study's spec, parsed once and kept."""

import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.optimize.contract import Point
from nextbest.spec.fields import json_bytes
from nextbest.spec.goals import Goals
from nextbest.spec.groups import Nodes
from nextbest.spec.parameters import longest_setting
from nextbest.spec.space import REMEMBERED_LEVELS, Settings, Space
from nextbest.spec.study import StudySpec
from nextbest.spec.validator import Validator
from nextbest.store.tables import specs

CACHED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Definition:
    spec: StudySpec
    space: Space
    validator: Validator
    goals: Goals
    follower: Space | None

    @classmethod
    def of(cls, spec: StudySpec) -> "Definition":
        """Raises `InvalidError` if the baseline or a constraint does not fit the parameters."""
        space = spec.make_space()
        return cls(
            spec,
            space,
            Validator(space, spec.constraints),
            Goals(spec.objectives, spec.constraints),
            Space(spec.follower.parameters) if spec.follower else None,
        )

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.space, self.spec.groups)

    @cached_property
    def settings_bytes(self) -> int:
        """About the most that a trial's settings take as JSON."""
        return json_bytes([*map(longest_setting, self.spec.parameters), self.space.baseline])

    def checked_settings(self, levels: Point) -> Settings:
        """For a point of the optimiser's own making, which must keep the rules."""
        if any(
            len({levels[axis] for axis in axes}) < len(axes) for axes in self.space.permutations
        ):
            raise RuntimeError("the optimiser gave an order that repeats an item")
        settings = self.validator.settings_at(levels)
        if fault := self.validator.fault_of(settings):
            raise RuntimeError(f"the optimiser gave a point that {fault}")
        return settings


def _rough_bytes(definition: Definition) -> int:
    spec = definition.spec
    parameters = [*spec.parameters, *(spec.follower.parameters if spec.follower else ())]
    edges = spec.graph.edges if spec.graph else []
    tasks = spec.tasks.items if spec.tasks else []
    lists: Iterable[Any] = (
        getattr(owner, field, None) or ()
        for owner in chain(parameters, spec.constraints, tasks, spec.groups)
        for field in ("values", "items", "coefficients", "parameters", "features")
    )
    guarded = (getattr(owner, "each", None) for owner in spec.constraints)
    lists = chain(lists, (names for names in guarded if isinstance(names, list)))
    values = [*chain.from_iterable(lists), *(spec.baseline or {}).values()]
    ends = (end for edge in edges for end in (edge.source, edge.target))
    texts = chain(values, ends, (parameter.name for parameter in parameters))
    texts = chain(texts, spec.layout.texts if spec.layout else ())
    size = sum(map(sys.getsizeof, texts)) + 100 * len(values)
    discrete = (axis.size for axis in definition.space.axes if not axis.continuous)
    size += 100 * min(sum(discrete), REMEMBERED_LEVELS)
    size += 32 * sum(len(axis.coordinates or ()) for axis in definition.space.axes)
    size += 1_000 * (len(parameters) + len(spec.groups)) + 100 * len(edges)
    return min(4_000 + size, CACHED_BYTES)


_cache: LRUCache[tuple[str, int], Definition] = LRUCache(CACHED_BYTES, _rough_bytes)
_cache_lock = threading.Lock()


def definition_of(connection: sa.Connection, study_id: str, spec_revision: int) -> Definition:
    with _cache_lock:
        definition = _cache.get((study_id, spec_revision))
    if definition is None:
        query = sa.select(specs.c.filled).filter_by(study_id=study_id, spec_revision=spec_revision)
        definition = Definition.of(StudySpec.model_validate(connection.scalar(query)))
        keep_definition(study_id, spec_revision, definition)
    return definition


def keep_definition(study_id: str, spec_revision: int, definition: Definition) -> None:
    with _cache_lock:
        _cache[study_id, spec_revision] = definition


def drop_definitions(study_id: str, last_revision: int) -> None:
    with _cache_lock:
        for spec_revision in range(1, last_revision + 1):
            _cache.pop((study_id, spec_revision), None)
