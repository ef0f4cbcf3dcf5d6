"""Trials that were run on a system that has changed since"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "trials", sa.Column("outdated", sa.Boolean(), nullable=False, server_default=sa.false())
    )
