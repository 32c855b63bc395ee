"""Store every signal, further flags, imminent risk and the language. Existing rows stay as they are."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for signal in ("imminent", "threat", "eating_disorder", "victim_report"):
        op.add_column("screenings", sa.Column(signal, sa.Double()))
    op.add_column("screenings", sa.Column("other_flags", sa.JSON(none_as_null=True)))
    op.add_column("screenings", sa.Column("language", sa.Text()))
    for table in ("screenings", "cases"):
        op.add_column(table, sa.Column("is_imminent", sa.Boolean(), server_default=sa.false(), nullable=False))
