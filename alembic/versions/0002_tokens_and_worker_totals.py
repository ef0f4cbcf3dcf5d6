"""Tokens and worker totals"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("digest", sa.String(length=64), nullable=False),
        sa.Column("name", sa.String(length=128), nullable=False),
        sa.Column("role", sa.String(length=16), nullable=False),
        sa.Column("studies", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("digest", name=op.f("tokens_pkey")),
    )
    op.create_index(
        "tokens_by_live_name",
        "tokens",
        ["name"],
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    )
    op.create_table(
        "worker_totals",
        sa.Column("id", sa.String(length=36), nullable=False),
        sa.Column("fits", sa.BigInteger(), nullable=False),
        sa.Column("fit_seconds", sa.Double(), nullable=False),
        sa.Column("fallbacks", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("worker_totals_pkey")),
    )
