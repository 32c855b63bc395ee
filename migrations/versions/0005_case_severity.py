"""Give cases their other flags, author id and upgrade time, and contacts their address rule and imminent-risk state."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def create_partial_index(name: str, columns: list[str], where: str) -> None:
    op.create_index(name, "cases", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def upgrade() -> None:
    op.add_column("cases", sa.Column("other_flags", sa.Text(), server_default="", nullable=False))
    op.add_column("cases", sa.Column("upgraded_at", sa.DateTime(timezone=True)))
    op.add_column("cases", sa.Column("author_id", sa.Text()))
    op.drop_index("ix_cases_list", "cases")
    op.drop_index("ix_cases_history", "cases")
    op.execute(
        "UPDATE cases SET author_id = posts.author_id FROM posts"
        " WHERE posts.id = cases.id AND posts.author_id IS NOT NULL"
    )
    op.create_index(
        "ix_cases_list",
        "cases",
        [
            *("status", "rank", "id", "lane", "flag", "other_flags", "live", "reason", "batch_id", "source"),
            *("posted_at", "similar_id", "burst_id"),
        ],
    )
    create_partial_index("ix_cases_author_id", ["author_id", "status", "rank", "id"], "author_id IS NOT NULL")
    create_partial_index(
        "ix_cases_suicide_waiting", ["lane", "live", "status", "flag", "opened_at"], "flag = 'suicide'"
    )

    # Existing contacts are exempt from the private-address rule, so they keep working.
    op.add_column("contacts", sa.Column("is_address_checked", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("contacts", sa.Column("last_notified_imminent_at", sa.DateTime(timezone=True)))
