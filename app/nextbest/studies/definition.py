"""The part of a study that never changes, parsed once and kept."""

import sys
import threading
from dataclasses import dataclass
from itertools import chain

import sqlalchemy as sa
from cachetools import LRUCache

from nextbest.spec.space import Space
from nextbest.spec.study import StudySpec
from nextbest.store.tables import specs

CACHED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Definition:
    spec: StudySpec
    space: Space
    objective: str
    sign: float
    """Turns the objective into a score to maximise, and back."""

    @classmethod
    def of(cls, spec: StudySpec) -> "Definition":
        ((objective, direction),) = spec.objectives.items()
        return cls(
            spec, Space(spec.parameters), objective, 1.0 if direction == "maximize" else -1.0
        )


def _rough_bytes(definition: Definition) -> int:
    spec = definition.spec
    values = [value for each in spec.parameters for value in getattr(each, "values", ())]
    edges = spec.graph.edges if spec.graph else []
    ends = (end for edge in edges for end in (edge.source, edge.target))
    texts = chain(values, ends, (parameter.name for parameter in spec.parameters))
    size = sum(map(sys.getsizeof, texts)) + 100 * len(values)
    return min(4_000 + 500 * (len(spec.parameters) + len(edges)) + size, CACHED_BYTES)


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
