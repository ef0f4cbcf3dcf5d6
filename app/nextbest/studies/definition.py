"""The part of a study that never changes, parsed once and kept."""

import sys
import threading
from dataclasses import dataclass
from itertools import chain

import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.optimize.contract import Point
from nextbest.spec.goals import Goals
from nextbest.spec.rules import Rulebook
from nextbest.spec.space import Space, StoredPoint
from nextbest.spec.study import StudySpec
from nextbest.store.tables import specs

CACHED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Definition:
    spec: StudySpec
    space: Space
    rules: Rulebook
    goals: Goals
    follower: Space | None

    @classmethod
    def of(cls, spec: StudySpec) -> "Definition":
        """Raises `InvalidError` if the baseline or a constraint does not fit the parameters."""
        space = spec.make_space()
        return cls(
            spec,
            space,
            Rulebook(space, spec.constraints),
            Goals(spec.objectives, spec.constraints),
            Space(spec.follower.parameters) if spec.follower else None,
        )

    def checked_point(self, levels: Point) -> StoredPoint:
        """For a point of the optimiser's own making, which must keep the rules."""
        if any(
            len({levels[axis] for axis in axes}) < len(axes) for axes in self.space.permutations
        ):
            raise RuntimeError("the optimiser gave an order that repeats an item")
        point = self.rules.point_at(levels)
        if fault := self.rules.fault_of(point):
            raise RuntimeError(f"the optimiser gave a point that {fault}")
        return point


def _rough_bytes(definition: Definition) -> int:
    spec = definition.spec
    parameters = [*spec.parameters, *(spec.follower.parameters if spec.follower else ())]
    edges = spec.graph.edges if spec.graph else []
    tasks = spec.tasks.items if spec.tasks else []
    lists = (
        getattr(owner, field, None) or ()
        for owner in chain(parameters, spec.constraints, tasks)
        for field in ("values", "items", "coefficients", "parameters", "features")
    )
    values = [*chain.from_iterable(lists), *(spec.baseline or {}).values()]
    ends = (end for edge in edges for end in (edge.source, edge.target))
    texts = chain(values, ends, (parameter.name for parameter in parameters))
    size = sum(map(sys.getsizeof, texts)) + 100 * len(values)
    return min(4_000 + 1_000 * len(parameters) + 500 * len(edges) + size, CACHED_BYTES)


_cache: LRUCache[str, Definition] = LRUCache(CACHED_BYTES, _rough_bytes)
_cache_lock = threading.Lock()


def definition_of(connection: sa.Connection, study_id: str) -> Definition:
    with _cache_lock:
        definition = _cache.get(study_id)
    if definition is None:
        filled = connection.scalar(sa.select(specs.c.filled).where(specs.c.study_id == study_id))
        definition = Definition.of(StudySpec.model_validate(filled))
        keep_definition(study_id, definition)
    return definition


def keep_definition(study_id: str, definition: Definition) -> None:
    with _cache_lock:
        _cache[study_id] = definition


def drop_definition(study_id: str) -> None:
    with _cache_lock:
        _cache.pop(study_id, None)
