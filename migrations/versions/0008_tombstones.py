"""Date the tombstones, record resubmitted posts, and record compaction attempts."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_BIG_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _date_tombstones()
    _create_resubmissions()
    op.add_column("scrubbing", sa.Column("timed_out_through", _BIG_INTEGER, server_default="0", nullable=False))


def _date_tombstones() -> None:
    """Existing tombstones get the time of the last logged erasure, which none of them is newer than."""
    last_erasure = op.get_bind().scalar(sa.text("SELECT max(time) FROM log WHERE event = 'erasure'"))
    erased_at = datetime.fromisoformat(last_erasure) if last_erasure else datetime.now(UTC)
    op.add_column("erased_posts", sa.Column("erased_at", sa.DateTime(timezone=True)))
    tombstones = sa.table("erased_posts", sa.column("erased_at", sa.DateTime(timezone=True)))
    op.execute(tombstones.update().values(erased_at=erased_at))
    with op.batch_alter_table("erased_posts") as table:
        table.alter_column("erased_at", nullable=False)


def _create_resubmissions() -> None:
    op.create_table(
        "resubmissions",
        sa.Column("post_id", _BIG_INTEGER, nullable=False),
        sa.Column("batch_id", _BIG_INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("post_id", "batch_id", name="pk_resubmissions"),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name="fk_resubmissions_post_id", ondelete="CASCADE"),
    )
    op.create_index("ix_resubmissions_batch_id", "resubmissions", ["batch_id"])
    # Release 0.1.0 marked only unscreened posts as resubmitted, and not by whom: 0 stands for a live call.
    op.execute("INSERT INTO resubmissions (post_id, batch_id) SELECT post_id, 0 FROM unscreened WHERE sent_again")
    op.drop_column("unscreened", "sent_again")
