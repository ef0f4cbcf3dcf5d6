"""Fixed values, corrections, and what the search has used up"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("fixed", sa.String(length=32), nullable=True))
    op.add_column("trials", sa.Column("suggested", sa.JSON(), nullable=True))
    op.add_column("trials", sa.Column("replaced", sa.JSON(), nullable=True))
    op.add_column(
        "studies", sa.Column("rewrites", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("studies", sa.Column("used_up", sa.JSON(), nullable=True))
