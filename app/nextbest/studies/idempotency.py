"""Idempotency keys, which make a repeated ask or import harmless."""

import sqlalchemy as sa

from nextbest.errors import ConflictError, brief
from nextbest.store.tables import idempotency_keys as keys
from nextbest.studies.scope import StudyScope, rows_of

_FIND = rows_of(keys).where(keys.c.key == sa.bindparam("key"))
_INSERT = keys.insert()


def recall(study: StudyScope, key: str | None, fingerprint: str) -> str | None:
    """What the key's first use produced, or None if it is unused."""
    if key is None:
        return None
    row = study.run(_FIND, key=key).first()
    if row is None:
        return None
    # A migration keeps only the start of one whose request it cannot work out in full.
    if not fingerprint.startswith(row.fingerprint):
        raise ConflictError(
            "idempotency_key_reused",
            f"The Idempotency-Key {brief(key)} was used in this study for a different request "
            "(another count, task or `fixed`, or other rows). Send a new key.",
        )
    return str(row.target)


def target_of(study: StudyScope, key: str | None) -> str | None:
    """The same, whatever the request was."""
    row = study.run(_FIND, key=key).first() if key else None
    return str(row.target) if row else None


def remember(study: StudyScope, key: str | None, fingerprint: str, target: str) -> None:
    if key is not None:
        row = {"study_id": study.id, "key": key, "fingerprint": fingerprint, "target": target}
        study.execute(_INSERT, row)


def forget(study: StudyScope, key: str | None) -> None:
    if key is not None:
        study.execute(keys.delete().where(keys.c.study_id == study.id, keys.c.key == key))
