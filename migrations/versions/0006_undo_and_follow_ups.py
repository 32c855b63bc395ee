"""Store each user's last undoable action, a follow-up's flag, and the details of a history entry.

Every existing follow-up is for a suicide risk. `undo_records` starts empty, because the last action of a user cannot
be derived from the remaining decisions once a post has been erased.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("notes", sa.Column("details", sa.JSON(none_as_null=True)))
    op.add_column("follow_ups", sa.Column("flag", sa.Text(), server_default="suicide", nullable=False))
    op.create_table(
        "undo_records",
        sa.Column("user_id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("decision_id", INTEGER),
        sa.Column("bulk_id", sa.Text()),
        sa.Column("escalated_case_id", INTEGER),
        sa.Column("escalated_round", INTEGER),
        sa.Column("escalated_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_undo_records_user_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_undo_records")),
    )
