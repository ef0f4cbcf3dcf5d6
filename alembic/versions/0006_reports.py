"""The reports of a running trial"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("trials", sa.Column("reports", sa.JSON(), nullable=True))
    op.add_column("trials", sa.Column("stop_step", sa.Double(), nullable=True))
