"""Tasks, parts, followers and warm starts"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("trials", sa.Column("task", sa.Integer(), nullable=True))
    op.add_column("trials", sa.Column("parts", sa.JSON(), nullable=True))
    op.add_column("trials", sa.Column("follower", sa.JSON(), nullable=True))
    op.add_column("trials", sa.Column("follower_start", sa.JSON(), nullable=True))
    op.create_index(
        "trials_with_follower",
        "trials",
        ["study_id", "number"],
        sqlite_where=sa.text("follower IS NOT NULL"),
        postgresql_where=sa.text("follower IS NOT NULL"),
    )
    op.add_column("jobs", sa.Column("task", sa.Integer(), nullable=True))
    op.create_table(
        "earlier_results",
        sa.Column("study_id", sa.String(length=36), nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("levels", sa.JSON(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("parts", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["study_id"],
            ["studies.id"],
            name=op.f("earlier_results_study_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("study_id", "number", name=op.f("earlier_results_pkey")),
    )
