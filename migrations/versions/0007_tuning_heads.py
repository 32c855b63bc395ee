"""Copy each promoted refit's heads to the tunings that use them."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("tunings", sa.Column("heads", sa.LargeBinary()))
    op.execute("UPDATE tunings SET heads = (SELECT heads FROM refits WHERE refits.id = tunings.refit_id)")
