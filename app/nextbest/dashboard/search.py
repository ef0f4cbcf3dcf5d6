"""How a study's trials are being chosen."""

import threading
from collections.abc import Hashable

import sqlalchemy as sa
from cachetools import LRUCache, cached

from nextbest.spec.replies import Reply
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.messages.model import account_of
from nextbest.studies.mirror import latest_result
from nextbest.studies.scope import StudyScope, reading, rows_of

MAX_CACHED_STUDIES = 1_000

_FALLBACKS = rows_of(
    trials, sa.func.count().label("fallbacks"), sa.func.max(trials.c.number).label("latest")
).where(trials.c.origin == "fallback")


class Search(Reply):
    model: str | None
    """As in the study's reply, which can take megabytes."""
    fallbacks: int
    """The trials that were suggested without the model."""
    latest_fallback: int | None


def read_search(database: Database, name: str) -> Search:
    with reading(database, name) as study:
        fallbacks, latest = _fallbacks(study)
        return Search(model=account_of(study), fallbacks=fallbacks, latest_fallback=latest)


def _cache_key(study: StudyScope) -> Hashable:
    """A restored database counts its revisions over again."""
    return study.id, study.row.revision, latest_result(study)


@cached(LRUCache(MAX_CACHED_STUDIES), _cache_key, threading.Lock())
def _fallbacks(study: StudyScope) -> tuple[int, int | None]:
    row = study.run(_FALLBACKS).one()
    return row.fallbacks, row.latest
