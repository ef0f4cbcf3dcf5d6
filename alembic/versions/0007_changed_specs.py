"""Specs that change, and trials that lie outside them"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column(
        "studies", sa.Column("spec_key", sa.BigInteger(), nullable=False, server_default="1")
    )
    op.add_column("specs", sa.Column("past", sa.JSON(), nullable=True))
    op.add_column(
        "trials", sa.Column("outside", sa.Boolean(), nullable=False, server_default=sa.false())
    )
