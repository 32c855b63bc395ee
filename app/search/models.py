"""The search index: an FTS5 table on SQLite, and a table with a GIN-indexed tsvector on Postgres."""

from sqlalchemy import BigInteger, Text, column, table

# `rowid` is the post's id. The table is derived data: only search reads it.
SEARCH_INDEX = table("post_words", column("rowid", BigInteger), column("words", Text))
