"""The tables and their indexes."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uploaded_by", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("started_at", TIME, nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("choices", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("size", NUMBER, nullable=False),
        sa.Column("bytes_read", NUMBER, nullable=False),
        sa.Column("stored", NUMBER, nullable=False),
        sa.Column("duplicates", NUMBER, nullable=False),
        sa.Column("refused", NUMBER, nullable=False),
        sa.Column("warnings", NUMBER, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("attempts", NUMBER, nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.Column("stopped_by", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batches")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_batches_state"), "batches", ["state"])
    op.create_table(
        "contacts",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("second", sa.Boolean(), nullable=False),
        sa.Column("tried_at", TIME, nullable=True),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("told_through", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_contacts")),
    )
    op.create_table(
        "erased_posts",
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("fingerprint", name=op.f("pk_erased_posts")),
    )
    op.create_table(
        "heartbeats",
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("worker", name=op.f("pk_heartbeats")),
    )
    op.create_table(
        "last_base",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_last_base")),
    )
    op.create_table(
        "live_sources",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("silent_hours", NUMBER, nullable=False),
        sa.Column("heard_at", TIME, nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("problem_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_live_sources")),
        sa.UniqueConstraint("name", name=op.f("uq_live_sources_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "llm_endpoints",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("answered_at", TIME, nullable=True),
        sa.Column("failures", NUMBER, server_default="0", nullable=False),
        sa.Column("paused_until", TIME, nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("last_error_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_llm_endpoints")),
    )
    op.create_table(
        "log",
        sa.Column("entry", NUMBER, autoincrement=False, nullable=False),
        sa.Column("time", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("case_id", NUMBER, nullable=True),
        sa.Column("action", sa.Text(), nullable=True),
        sa.Column("flag", sa.Text(), nullable=True),
        sa.Column("batch", NUMBER, nullable=True),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("note_digest", sa.Text(), nullable=True),
        sa.Column("scores_digest", sa.Text(), nullable=True),
        sa.Column("quotes_digest", sa.Text(), nullable=True),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("entry", name=op.f("pk_log")),
    )
    op.create_index("ix_log_account", "log", ["account", "time", "entry", "action", "flag", "batch", "event"])
    op.create_index(
        "ix_log_action",
        "log",
        ["action", "time", "entry", "flag", "batch", "account", "event"],
        sqlite_where=sa.text("action IS NOT NULL"),
        postgresql_where=sa.text("action IS NOT NULL"),
    )
    op.create_index(
        "ix_log_batch",
        "log",
        ["batch", "time", "entry", "action", "flag", "account", "event"],
        sqlite_where=sa.text("batch IS NOT NULL"),
        postgresql_where=sa.text("batch IS NOT NULL"),
    )
    op.create_index(op.f("ix_log_case_id"), "log", ["case_id"])
    op.create_index("ix_log_event", "log", ["event", "time", "entry", "action", "flag", "batch", "account"])
    op.create_index(
        "ix_log_flag",
        "log",
        ["flag", "time", "entry", "action", "batch", "account", "event"],
        sqlite_where=sa.text("flag IS NOT NULL"),
        postgresql_where=sa.text("flag IS NOT NULL"),
    )
    op.create_index("ix_log_time", "log", ["time", "entry"])
    op.create_table(
        "log_head",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("entry", NUMBER, nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_log_head")),
    )
    op.create_table(
        "log_totals",
        sa.Column("span", sa.Text(), nullable=False),
        sa.Column("flag", sa.Text(), nullable=False),
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("count", NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("span", "flag", "measure", name=op.f("pk_log_totals")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "password_attempts",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("attempts", NUMBER, nullable=False),
        sa.Column("ends_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_password_attempts")),
    )
    op.create_index(op.f("ix_password_attempts_ends_at"), "password_attempts", ["ends_at"])
    op.create_table(
        "policy",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_policy")),
    )
    op.create_table(
        "refits",
        sa.Column("keeps_risk", sa.Boolean(), nullable=False),
        sa.Column("strength", sa.Double(), nullable=False),
        sa.Column("compared_with", sa.Text(), nullable=True),
        sa.Column("excluded_sources", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("learned_from", NUMBER, nullable=True),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("comparison", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("heads", sa.LargeBinary(), nullable=True),
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("running", sa.Boolean(), nullable=True),
        sa.Column("attempts", NUMBER, nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_refits")),
        sa.UniqueConstraint("running", name=op.f("uq_refits_running")),
    )
    op.create_table(
        "rescreens",
        sa.Column("choice", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("reached_id", NUMBER, nullable=False),
        sa.Column("lowest_id", NUMBER, nullable=False),
        sa.Column("chosen", NUMBER, nullable=False),
        sa.Column("screened", NUMBER, nullable=False),
        sa.Column("queued", NUMBER, nullable=False),
        sa.Column("urgent", NUMBER, nullable=False),
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("running", sa.Boolean(), nullable=True),
        sa.Column("attempts", NUMBER, nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rescreens")),
        sa.UniqueConstraint("running", name=op.f("uq_rescreens_running")),
    )
    op.create_table(
        "scrubbing",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("scrubbed_through", NUMBER, nullable=False),
        sa.Column("compacted_through", NUMBER, nullable=False),
        sa.Column("compacted_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_scrubbing")),
    )
    op.create_table(
        "sent_alarms",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("sent_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_sent_alarms")),
    )
    op.create_table(
        "tallies",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("flag", sa.Text(), nullable=True),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("action", sa.Text(), nullable=True),
        sa.Column("change", NUMBER, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tallies")),
    )
    op.create_table(
        "users",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("sso_identity", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("signed_in_at", TIME, nullable=True),
        sa.Column("theme", sa.Text(), nullable=False),
        sa.Column("blur", sa.Boolean(), nullable=False),
        sa.Column("avoided_flags", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("folded_name", name=op.f("uq_users_folded_name")),
        sa.UniqueConstraint("name", name=op.f("uq_users_name")),
        sa.UniqueConstraint("sso_identity", name=op.f("uq_users_sso_identity")),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("topics", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("with_text", sa.Boolean(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("busy_until", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
    )
    op.create_table(
        "api_tokens",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("ending", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("user_id", NUMBER, nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("used_at", TIME, nullable=True),
        sa.CheckConstraint("(user_id IS NULL) <> (source IS NULL)", name="ck_api_tokens_one_owner"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_api_tokens_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_api_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_api_tokens_digest")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_api_tokens_user_id"), "api_tokens", ["user_id"])
    op.create_table(
        "batch_tallies",
        sa.Column("batch_id", NUMBER, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("flag", sa.Text(), nullable=False),
        sa.Column("posts", NUMBER, nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name=op.f("fk_batch_tallies_batch_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("batch_id", "lane", "flag", name=op.f("pk_batch_tallies")),
    )
    op.create_table(
        "one_time_links",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", NUMBER, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_one_time_links_user_id")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_one_time_links")),
    )
    op.create_index(op.f("ix_one_time_links_user_id"), "one_time_links", ["user_id"])
    op.create_table(
        "posts",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("author_id", sa.Text(), nullable=True),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=True),
        sa.Column("received_at", TIME, nullable=False),
        sa.Column("reported", sa.Boolean(), nullable=False),
        sa.Column("batch_id", NUMBER, nullable=True),
        sa.Column("edits_id", NUMBER, nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_posts_batch_id"), ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["edits_id"], ["posts.id"], name=op.f("fk_posts_edits_id"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_posts")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_posts_author", "posts", ["author", "source", sa.literal_column("coalesce(created_at, received_at)")]
    )
    op.create_index(
        "ix_posts_author_id",
        "posts",
        ["author_id", "source", sa.literal_column("coalesce(created_at, received_at)")],
        sqlite_where=sa.text("author_id IS NOT NULL"),
        postgresql_where=sa.text("author_id IS NOT NULL"),
    )
    op.create_index("ix_posts_batch_id", "posts", ["batch_id", "id"])
    op.create_index(op.f("ix_posts_edits_id"), "posts", ["edits_id"])
    op.create_index(
        "ix_posts_external_id",
        "posts",
        ["source", "external_id", "fingerprint"],
        unique=True,
        sqlite_where=sa.text("external_id IS NOT NULL"),
        postgresql_where=sa.text("external_id IS NOT NULL"),
    )
    op.create_index("ix_posts_posted", "posts", [sa.literal_column("coalesce(created_at, received_at)")])
    op.create_index(
        "ix_posts_thread",
        "posts",
        ["source", "thread", sa.literal_column("coalesce(created_at, received_at)"), "id"],
        sqlite_where=sa.text("thread IS NOT NULL"),
        postgresql_where=sa.text("thread IS NOT NULL"),
    )
    op.create_index(
        "ix_posts_without_id",
        "posts",
        ["fingerprint"],
        unique=True,
        sqlite_where=sa.text("external_id IS NULL"),
        postgresql_where=sa.text("external_id IS NULL"),
    )
    op.create_table(
        "row_problems",
        sa.Column("batch_id", NUMBER, nullable=False),
        sa.Column("position", NUMBER, nullable=False),
        sa.Column("line", NUMBER, nullable=False),
        sa.Column("refused", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name=op.f("fk_row_problems_batch_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("batch_id", "position", name=op.f("pk_row_problems")),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", NUMBER, nullable=False),
        sa.Column("csrf", sa.Text(), nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("active_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_sessions_user_id")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sessions")),
    )
    op.create_index(op.f("ix_sessions_user_id"), "sessions", ["user_id"])
    op.create_table(
        "tunings",
        sa.Column("base", sa.Text(), nullable=False),
        sa.Column("number", NUMBER, autoincrement=False, nullable=False),
        sa.Column("refit_id", NUMBER, nullable=True),
        sa.Column("thresholds", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("change", sa.Text(), nullable=False),
        sa.Column("changed_by", sa.Text(), nullable=False),
        sa.Column("changed_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["refit_id"], ["refits.id"], name=op.f("fk_tunings_refit_id")),
        sa.PrimaryKeyConstraint("base", "number", name=op.f("pk_tunings")),
    )
    op.create_table(
        "upload_chunks",
        sa.Column("batch_id", NUMBER, nullable=False),
        sa.Column("number", NUMBER, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name=op.f("fk_upload_chunks_batch_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("batch_id", "number", name=op.f("pk_upload_chunks")),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("webhook_id", NUMBER, nullable=False),
        sa.Column("post_id", NUMBER, nullable=True),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempts", NUMBER, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_deliveries_post_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["webhook_id"], ["webhooks.id"], name=op.f("fk_deliveries_webhook_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
    )
    op.create_index(op.f("ix_deliveries_created_at"), "deliveries", ["created_at"])
    op.create_index("ix_deliveries_due", "deliveries", ["webhook_id", "state", "due_at"])
    op.create_index("ix_deliveries_log", "deliveries", ["webhook_id", "id"])
    op.create_index(op.f("ix_deliveries_post_id"), "deliveries", ["post_id"])
    op.create_table(
        "log_values",
        sa.Column("entry", NUMBER, autoincrement=False, nullable=False),
        sa.Column("post_id", NUMBER, nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("scores", sa.Text(), nullable=True),
        sa.Column("quotes", sa.Text(), nullable=True),
        sa.Column("note_salt", sa.Text(), nullable=True),
        sa.Column("scores_salt", sa.Text(), nullable=True),
        sa.Column("quotes_salt", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_log_values_post_id")),
        sa.PrimaryKeyConstraint("entry", name=op.f("pk_log_values")),
    )
    op.create_index("ix_log_values_post", "log_values", ["post_id", "entry"])
    op.create_table(
        "notes",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("post_id", NUMBER, nullable=False),
        sa.Column("user_id", NUMBER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_notes_post_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_notes_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notes")),
    )
    op.create_index(op.f("ix_notes_post_id"), "notes", ["post_id"])
    op.create_table(
        "screenings",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("post_id", NUMBER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("flag", sa.Text(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("risk", sa.Double(), nullable=False),
        sa.Column("abuse", sa.Double(), nullable=False),
        sa.Column("distress", sa.Double(), server_default="0", nullable=False),
        sa.Column("scores", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("highlights", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("narrative", sa.Text(), nullable=True),
        sa.Column("narrative_by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_screenings_post_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_screenings")),
    )
    op.create_index(op.f("ix_screenings_post_id"), "screenings", ["post_id"])
    op.create_table(
        "unscreened",
        sa.Column("post_id", NUMBER, nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("batch_id", NUMBER, nullable=True),
        sa.Column("sent_again", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("attempts", NUMBER, server_default="0", nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_unscreened_post_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("post_id", name=op.f("pk_unscreened")),
    )
    op.create_index("ix_unscreened_batch", "unscreened", ["batch_id"])
    op.create_index("ix_unscreened_order", "unscreened", ["live", "post_id"])
    op.create_table(
        "cases",
        sa.Column("id", NUMBER, autoincrement=False, nullable=False),
        sa.Column("screening_id", NUMBER, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("rank", NUMBER, nullable=False),
        sa.Column("round", NUMBER, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("flag", sa.Text(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("watch_term", sa.Text(), nullable=True),
        sa.Column("sample_share", sa.Double(), nullable=True),
        sa.Column("opened_at", TIME, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("batch_id", NUMBER, nullable=True),
        sa.Column("posted_at", TIME, nullable=False),
        sa.Column("similar_id", NUMBER, nullable=False),
        sa.Column("burst_id", NUMBER, nullable=False),
        sa.Column("claimed_by", NUMBER, nullable=True),
        sa.Column("claimed_at", TIME, nullable=True),
        sa.Column("claimed_until", TIME, nullable=True),
        sa.Column("escalated_at", TIME, nullable=True),
        sa.Column("held_at", TIME, nullable=True),
        sa.Column("action", sa.Text(), nullable=True),
        sa.Column("decided_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["claimed_by"], ["users.id"], name=op.f("fk_cases_claimed_by")),
        sa.ForeignKeyConstraint(["id"], ["posts.id"], name=op.f("fk_cases_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["screening_id"], ["screenings.id"], name=op.f("fk_cases_screening_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cases")),
    )
    op.create_index("ix_cases_author", "cases", ["author", "status", "rank", "id"])
    op.create_index("ix_cases_burst", "cases", ["burst_id", "status"])
    op.create_index(
        "ix_cases_claimed",
        "cases",
        ["claimed_by"],
        sqlite_where=sa.text("claimed_by IS NOT NULL"),
        postgresql_where=sa.text("claimed_by IS NOT NULL"),
    )
    op.create_index(
        "ix_cases_decided",
        "cases",
        ["decided_at"],
        sqlite_where=sa.text("decided_at IS NOT NULL"),
        postgresql_where=sa.text("decided_at IS NOT NULL"),
    )
    op.create_index(
        "ix_cases_escalated",
        "cases",
        ["status", "rank", "id"],
        sqlite_where=sa.text("escalated_at IS NOT NULL"),
        postgresql_where=sa.text("escalated_at IS NOT NULL"),
    )
    op.create_index(
        "ix_cases_held",
        "cases",
        ["status", "rank", "id"],
        sqlite_where=sa.text("held_at IS NOT NULL"),
        postgresql_where=sa.text("held_at IS NOT NULL"),
    )
    op.create_index("ix_cases_history", "cases", ["author", "source", "posted_at", "id"])
    op.create_index(
        "ix_cases_list",
        "cases",
        [
            "status",
            "rank",
            "id",
            "lane",
            "flag",
            "live",
            "reason",
            "batch_id",
            "source",
            "posted_at",
            "similar_id",
            "burst_id",
        ],
    )
    op.create_index(op.f("ix_cases_screening_id"), "cases", ["screening_id"])
    op.create_index("ix_cases_similar", "cases", ["similar_id", "status"])
    op.create_index("ix_cases_waiting", "cases", ["lane", "live", "status", "opened_at"])
    op.create_table(
        "unexplained",
        sa.Column("screening_id", NUMBER, nullable=False),
        sa.Column("highlighted", sa.Boolean(), nullable=False),
        sa.Column("turn", NUMBER, nullable=False),
        sa.Column("attempts", NUMBER, server_default="0", nullable=False),
        sa.Column("leased_until", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["screening_id"], ["screenings.id"], name=op.f("fk_unexplained_screening_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("screening_id", name=op.f("pk_unexplained")),
    )
    op.create_index("ix_unexplained_order", "unexplained", ["highlighted", "turn", "screening_id"])
    op.create_table(
        "decisions",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("case_id", NUMBER, nullable=False),
        sa.Column("round", NUMBER, nullable=False),
        sa.Column("user_id", NUMBER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("flag", sa.Text(), nullable=True),
        sa.Column("screening_id", NUMBER, nullable=False),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("bulk", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("was_late", sa.Boolean(), nullable=True),
        sa.Column("first_label", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("fk_decisions_case_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_decisions_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_decisions")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_decisions_bulk",
        "decisions",
        ["bulk", "id"],
        sqlite_where=sa.text("bulk IS NOT NULL"),
        postgresql_where=sa.text("bulk IS NOT NULL"),
    )
    op.create_index("ix_decisions_case", "decisions", ["case_id", "round"])
    op.create_index("ix_decisions_user", "decisions", ["user_id", "id"])
    op.create_table(
        "follow_ups",
        sa.Column("id", NUMBER, nullable=False),
        sa.Column("case_id", NUMBER, nullable=False),
        sa.Column("owner_id", NUMBER, nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("closed_at", TIME, nullable=True),
        sa.Column("closed_by", NUMBER, nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("fk_follow_ups_case_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["closed_by"], ["users.id"], name=op.f("fk_follow_ups_closed_by")),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_follow_ups_owner_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_follow_ups")),
    )
    op.create_index(op.f("ix_follow_ups_case_id"), "follow_ups", ["case_id"])
    op.create_index(
        "ix_follow_ups_closed",
        "follow_ups",
        ["closed_at", "id"],
        sqlite_where=sa.text("closed_at IS NOT NULL"),
        postgresql_where=sa.text("closed_at IS NOT NULL"),
    )
    op.create_index(
        "ix_follow_ups_due",
        "follow_ups",
        ["due_at", "id"],
        sqlite_where=sa.text("closed_at IS NULL"),
        postgresql_where=sa.text("closed_at IS NULL"),
    )
    op.create_table(
        "group_marks",
        sa.Column("mark", NUMBER, autoincrement=False, nullable=False),
        sa.Column("case_id", NUMBER, nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("fk_group_marks_case_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("mark", name=op.f("pk_group_marks")),
    )
    op.create_index(op.f("ix_group_marks_case_id"), "group_marks", ["case_id"])
    op.create_table(
        "second_reviews",
        sa.Column("case_id", NUMBER, nullable=False),
        sa.Column("rank", NUMBER, nullable=False),
        sa.Column("is_urgent", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("fk_second_reviews_case_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("case_id", name=op.f("pk_second_reviews")),
    )
    op.create_index(op.f("ix_second_reviews_rank"), "second_reviews", ["rank"])
    op.create_table(
        "skips",
        sa.Column("case_id", NUMBER, nullable=False),
        sa.Column("user_id", NUMBER, nullable=False),
        sa.Column("until", TIME, nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("fk_skips_case_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_skips_user_id")),
        sa.PrimaryKeyConstraint("case_id", "user_id", name=op.f("pk_skips")),
    )
