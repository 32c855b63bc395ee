"""What each database spells in its own way: the search index, the tallies' triggers, and the log's guard."""

from alembic import op

revision = "0002"
down_revision = "0001"

_TALLY = "INSERT INTO tallies (status, lane, flag, live, action, change)"
_ONE_MORE = f"{_TALLY} VALUES (new.status, new.lane, new.flag, new.live, new.action, 1);"
_ONE_FEWER = f"{_TALLY} VALUES (old.status, old.lane, old.flag, old.live, old.action, -1);"
_TALLIED = "UPDATE OF status, lane, flag, live, action"
_APPEND_ONLY = "'The log is append-only'"

STATEMENTS = {
    "sqlite": (
        # `tokenize_text` has already split and case-folded the words, so the simplest tokenizer is sufficient.
        "CREATE VIRTUAL TABLE post_words USING fts5(words, tokenize = 'ascii', columnsize = 0)",
        "CREATE TRIGGER unindex_post AFTER DELETE ON posts BEGIN DELETE FROM post_words WHERE rowid = old.id; END",
        f"CREATE TRIGGER tally_insert AFTER INSERT ON cases BEGIN {_ONE_MORE} END",
        f"CREATE TRIGGER tally_update AFTER {_TALLIED} ON cases BEGIN {_ONE_FEWER} {_ONE_MORE} END",
        f"CREATE TRIGGER tally_delete AFTER DELETE ON cases BEGIN {_ONE_FEWER} END",
        f"CREATE TRIGGER log_no_update BEFORE UPDATE ON log BEGIN SELECT RAISE(ABORT, {_APPEND_ONLY}); END",
        f"CREATE TRIGGER log_no_delete BEFORE DELETE ON log BEGIN SELECT RAISE(ABORT, {_APPEND_ONLY}); END",
    ),
    "postgresql": (
        "CREATE TABLE post_words (rowid bigint PRIMARY KEY REFERENCES posts ON DELETE CASCADE, words tsvector)",
        "CREATE INDEX ix_post_words ON post_words USING gin (words)",
        f"""CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF tg_op <> 'INSERT' THEN {_ONE_FEWER} END IF;
            IF tg_op <> 'DELETE' THEN {_ONE_MORE} END IF;
            RETURN NULL;
        END $$""",
        f"CREATE TRIGGER tally AFTER INSERT OR DELETE OR {_TALLIED} ON cases FOR EACH ROW EXECUTE FUNCTION tally()",
        f"CREATE FUNCTION log_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE {_APPEND_ONLY}; END $$",
        "CREATE TRIGGER log_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON log EXECUTE FUNCTION log_refuse()",
    ),
}


def upgrade() -> None:
    connection = op.get_bind()
    for statement in STATEMENTS[connection.dialect.name]:
        connection.exec_driver_sql(statement)
