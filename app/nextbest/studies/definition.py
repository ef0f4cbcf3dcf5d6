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
from nextbest.spec.constraints.enumeration import Enumeration
from nextbest.spec.constraints.fixed import Fixed
from nextbest.spec.constraints.validator import Validator
from nextbest.spec.fields import json_bytes
from nextbest.spec.goals import Goals
from nextbest.spec.groups import Nodes
from nextbest.spec.parameters.types import longest_setting
from nextbest.spec.revisions.past import Past
from nextbest.spec.revisions.space import ChangedSpace, ChangedValidator
from nextbest.spec.space import REMEMBERED_LEVELS, Settings, Space
from nextbest.spec.study import StudySpec
from nextbest.store.tables import specs

CACHED_BYTES = 256 * 2**20
BATCH_ROWS = 1_000
BATCH_BYTES = 16 * 2**20
LISTED_TERMS = 2**14
"""Configurations times their parameters and constraints, of a space that the API itself lists."""


@dataclass(frozen=True)
class Definition:
    spec: StudySpec
    space: Space
    validator: Validator
    goals: Goals
    follower: Space | None
    past: Past

    @classmethod
    def of(cls, spec: StudySpec, past: Past | None = None) -> "Definition":
        """Raises `InvalidError` if the baseline or a constraint does not fit the parameters."""
        space, past = spec.make_space(), past or Past()
        if not past.strayed:
            validator = Validator(space, spec.constraints)
        else:
            space = ChangedSpace(space, spec.parameters, spec.baseline, past)
            validator = ChangedValidator(space, spec.constraints)
        return cls(
            spec,
            space,
            validator,
            Goals(spec.objectives, spec.constraints),
            Space(spec.follower.parameters) if spec.follower else None,
            past,
        )

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.space, self.spec.groups)

    @cached_property
    def settings_bytes(self) -> int:
        """About the most that a trial's settings take as JSON."""
        return json_bytes([*map(longest_setting, self.spec.parameters), self.space.baseline])

    @property
    def rows_at_once(self) -> int:
        """How many trials to fetch together, with their settings."""
        return min(BATCH_ROWS, BATCH_BYTES // self.settings_bytes)

    @cached_property
    def enumeration(self) -> Enumeration:
        return Enumeration(self.space.stated, self.validator, self.most_listed)

    @property
    def most_listed(self) -> int:
        """0 where nothing runs out, or the size of the space says when it does."""
        spec, space = self.spec, self.space
        if spec.noisy or space.is_continuous or not (spec.constraints or space.conditions.order):
            return 0
        return min(space.size, LISTED_TERMS // (len(spec.parameters) + len(spec.constraints)))

    def checked_settings(self, levels: Point, fixed: Fixed | None = None) -> Settings:
        """For a point of the optimiser's own making, which must keep the rules."""
        if any(
            len({levels[axis] for axis in axes}) < len(axes) for axes in self.space.permutations
        ):
            raise RuntimeError("the optimiser gave an order that repeats an item")
        settings = self.validator.settings_at(levels, fixed.values if fixed else None)
        if fixed and not fixed.fits(settings):
            raise RuntimeError("the optimiser gave a point without the fixed values")
        if fault := self.validator.fault_of(settings):
            raise RuntimeError(f"the optimiser gave a point that {fault}")
        return settings


def _rough_bytes(definition: Definition) -> int:
    spec = definition.spec
    parameters = [*spec.parameters, *(spec.follower.parameters if spec.follower else ())]
    # With former values, it has two spaces.
    parameters += [*spec.parameters, *definition.past.wider] if definition.past.strayed else []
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
    size += 200 * sum(len(getattr(each, "expression", "")) for each in spec.constraints)
    size += 1_000 * (len(parameters) + len(spec.groups)) + 100 * len(edges)
    size += 40 * len(definition.past.keys) + 300 * len(definition.past.earlier_values)
    size += definition.most_listed * (500 + 60 * len(spec.parameters))
    return min(4_000 + size, CACHED_BYTES)


_cache: LRUCache[tuple[str, int], Definition] = LRUCache(CACHED_BYTES, _rough_bytes)
_cache_lock = threading.Lock()


def definition_of(
    connection: sa.Connection, study_id: str, spec_revision: int, spec_key: int
) -> Definition:
    with _cache_lock:
        definition = _cache.get((study_id, spec_key))
    if definition is None:
        query = sa.select(specs.c.filled, specs.c.past)
        filled, past = connection.execute(
            query.filter_by(study_id=study_id, spec_revision=spec_revision)
        ).one()
        definition = Definition.of(StudySpec.model_validate(filled), Past(**past or {}))
        keep_definition(study_id, spec_key, definition)
    return definition


def keep_definition(study_id: str, spec_key: int, definition: Definition) -> None:
    with _cache_lock:
        _cache[study_id, spec_key] = definition


def drop_definitions(study_id: str) -> None:
    with _cache_lock:
        for key in [key for key in _cache if key[0] == study_id]:
            del _cache[key]
