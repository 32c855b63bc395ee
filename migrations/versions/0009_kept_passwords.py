"""Record which users keep their password when they are linked to single sign-on."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("users", sa.Column("keeps_password", sa.Boolean(), server_default=sa.false(), nullable=False))
