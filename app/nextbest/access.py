"""Access tokens: who may do what."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from nextbest.errors import ForbiddenError, SetupError, brief
from nextbest.roles import Role
from nextbest.spec.study import NAME_RULE, STUDY_NAME
from nextbest.store.database import Database
from nextbest.store.tables import tokens

PREFIX = "nb_"

# Built once, as every request runs one of them.
_ANY = sa.select(tokens.c.name).limit(1)
_LIVE = sa.select(tokens).where(
    tokens.c.digest == sa.bindparam("digest"), tokens.c.revoked_at.is_(None)
)


@dataclass(frozen=True)
class Caller:
    name: str | None
    role: Role
    studies: Sequence[str] | None
    """None is every study."""

    def require_role(self, needed: Role) -> None:
        if not self.role.includes(needed):
            raise ForbiddenError(
                "role_too_low", f"This needs the role {needed}; the token has {self.role}."
            )

    def require_study(self, name: str) -> None:
        if self.studies is not None and name not in self.studies:
            raise ForbiddenError(
                "study_not_allowed", f"The token gives no access to the study {brief(name)}."
            )

    def require_every_study(self) -> None:
        if self.studies is not None:
            raise ForbiddenError("study_not_allowed", "This needs a token for every study.")


ANYONE = Caller(None, Role.ADMIN, None)
"""The caller on a server that has never had a token."""


@dataclass(frozen=True)
class TokenRecord:
    caller: Caller
    created_at: datetime
    revoked_at: datetime | None


def create_token(database: Database, name: str, role: Role, studies: Sequence[str] = ()) -> str:
    """The token, which cannot be recovered from what is stored."""
    for each in (name, *studies):
        if not re.fullmatch(STUDY_NAME, each):
            raise SetupError(f"The name {brief(each)} {NAME_RULE}.")
    token = PREFIX + secrets.token_urlsafe(32)
    row = {"digest": _digest(token), "name": name, "role": role, "studies": sorted(studies) or None}
    try:
        with database.write() as transaction:
            insert = tokens.insert().values(**row, created_at=database.now(transaction))
            transaction.connection.execute(insert)
    except sa.exc.IntegrityError:
        raise SetupError(
            f"A token named {name} exists. Revoke it, or choose another name."
        ) from None
    return token


def revoke_token(database: Database, name: str) -> None:
    live = tokens.update().where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
    with database.write() as transaction:
        revoked = transaction.connection.execute(live.values(revoked_at=database.now(transaction)))
        if not revoked.rowcount:
            # Not repeated: it may be the token itself, typed in place of its name.
            raise SetupError("No live token has that name. `nextbest token list` shows the names.")


def list_tokens(database: Database) -> list[TokenRecord]:
    with database.read() as transaction:
        rows = transaction.connection.execute(sa.select(tokens).order_by(tokens.c.created_at))
        return [
            TokenRecord(Caller(r.name, Role(r.role), r.studies), r.created_at, r.revoked_at)
            for r in rows
        ]


def has_tokens(database: Database) -> bool:
    """Revoked ones count."""
    with database.read() as transaction:
        return transaction.connection.scalar(_ANY) is not None


def find_caller(database: Database, token: str) -> Caller | None:
    with database.read() as transaction:
        row = transaction.connection.execute(_LIVE, {"digest": _digest(token)}).first()
    return None if row is None else Caller(row.name, Role(row.role), row.studies)


def _digest(token: str) -> str:
    # 256 random bits cannot be guessed, so a fast hash with no salt is enough.
    return hashlib.sha256(token.encode()).hexdigest()
