"""Add a post's parent, attachments and report reason, fair scheduling, and dates in fingerprints."""

from datetime import UTC, datetime
from hashlib import blake2b

import orjson
import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIMESTAMP = sa.DateTime(timezone=True)
CHUNK_SIZE = 1000


def upgrade() -> None:
    upgrade_posts()
    recompute_fingerprints()
    upgrade_screening_jobs()
    op.add_column("screenings", sa.Column("is_from_report", sa.Boolean(), server_default=sa.false(), nullable=False))
    upgrade_explanation_jobs()
    upgrade_batches()


def upgrade_posts() -> None:
    op.add_column("posts", sa.Column("parent_id", sa.Text()))
    op.add_column("posts", sa.Column("attachment_count", NUMBER, server_default="0", nullable=False))
    op.add_column("posts", sa.Column("report_reason", sa.Text()))
    op.create_index(
        "ix_posts_versions",
        "posts",
        ["source", "external_id", sa.literal_column("coalesce(author_id, author, '')"), "id"],
        sqlite_where=sa.text("external_id IS NOT NULL"),
        postgresql_where=sa.text("external_id IS NOT NULL"),
    )


def recompute_fingerprints() -> None:
    """Give posts without an id the fingerprints that `store_posts` now computes, so that they remain duplicates."""
    posts = sa.table(
        "posts",
        *map(sa.column, ("id", "source", "external_id", "author", "author_id", "text", "batch_id")),
        sa.column("fingerprint", sa.LargeBinary()),
        sa.column("created_at", TIMESTAMP),
        sa.column("received_at", TIMESTAMP),
    )
    chunk = sa.select(posts).where(posts.c.external_id.is_(None)).order_by(posts.c.id).limit(CHUNK_SIZE)
    update = posts.update().where(posts.c.id == sa.bindparam("post_id"))
    connection, last_id = op.get_bind(), 0
    while rows := connection.execute(chunk.where(posts.c.id > last_id)).all():
        connection.execute(update, [{"post_id": row.id, "fingerprint": compute_fingerprint(row)} for row in rows])
        last_id = rows[-1].id


def compute_fingerprint(post: sa.Row) -> bytes:
    posted_at = None
    if post.created_at:
        posted_at = to_utc(post.created_at).isoformat()
    elif post.batch_id is None:
        posted_at = to_utc(post.received_at).date().isoformat()
    identity = [post.source, None, post.author, post.text, post.author_id, posted_at]
    return blake2b(orjson.dumps(identity), digest_size=16).digest()


def to_utc(timestamp: datetime) -> datetime:
    return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def upgrade_screening_jobs() -> None:
    op.add_column("unscreened", sa.Column("queued_at", TIMESTAMP))
    op.add_column("unscreened", sa.Column("flow", sa.Text(), server_default="", nullable=False))
    for name in ("character_count", "start_tag", "finish_tag"):
        op.add_column("unscreened", sa.Column(name, NUMBER, server_default="0", nullable=False))
    op.execute(
        "UPDATE unscreened SET (queued_at, character_count) = "
        "(SELECT received_at, length(text) FROM posts WHERE posts.id = unscreened.post_id)"
    )
    op.drop_index("ix_unscreened_order", "unscreened")
    op.create_index("ix_unscreened_order", "unscreened", ["live", "finish_tag", "post_id"])
    op.create_index("ix_unscreened_flow", "unscreened", ["flow", "finish_tag"])
    op.create_index("ix_unscreened_age", "unscreened", ["live", "queued_at"])


def upgrade_explanation_jobs() -> None:
    """Renumber the priorities, to make room for imminent and possible risk."""
    op.execute("ALTER TABLE unexplained RENAME COLUMN turn TO priority")
    op.execute("UPDATE unexplained SET priority = priority * 2")
    # An endpoint that answered 400 to everything made the built-in summary final. Opening such a case now asks again.
    op.execute("UPDATE screenings SET narrative_by = NULL WHERE narrative_by = 'built-in' AND highlights IS NOT NULL")


def upgrade_batches() -> None:
    """Drop the stored counts of lanes and flags, which are now counted from a batch's cases."""
    op.add_column("batches", sa.Column("content_hash", sa.LargeBinary()))
    for name in ("removed", "kept"):
        op.add_column("batches", sa.Column(name, NUMBER, server_default="0", nullable=False))
    op.execute(
        "UPDATE batches SET removed = stored"
        " - (SELECT coalesce(sum(posts), 0) FROM batch_tallies WHERE batch_id = batches.id)"
        " - (SELECT count(*) FROM unscreened WHERE batch_id = batches.id) WHERE state = 'cancelled'"
    )
    op.drop_table("batch_tallies")
    op.create_index("ix_cases_batch", "cases", ["batch_id", "lane", "flag", "is_imminent"])
