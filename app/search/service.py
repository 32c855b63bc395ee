"""Adds posts to the search index."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, cast, insert, select
from sqlalchemy.dialects.postgresql import TSVECTOR
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from app.core.db import is_postgres
from app.core.text import tokenize_text
from app.search.models import SEARCH_INDEX
from app.search.queries import build_short_word_pairs

log = logging.getLogger(__name__)

# Postgres rejects a tsvector of 1 MiB. The margin covers the difference between the literal and the stored form.
_MAX_TSVECTOR_LITERAL_BYTES = 900_000
_MAX_TSVECTOR_POSITION = 16_383
_MAX_POSITIONS_PER_LEXEME = 255


def index_post_texts(db: Session, texts: Mapping[int, str]) -> None:
    """Index each of `texts`, keyed by post id, unless the post is already indexed."""
    indexed_ids = set(db.scalars(select(SEARCH_INDEX.c.rowid).where(SEARCH_INDEX.c.rowid.in_(list(texts)))))
    words_by_post_id = {post_id: tokenize_text(texts[post_id]) for post_id in sorted(texts.keys() - indexed_ids)}
    if not words_by_post_id:
        return
    if is_postgres():
        _insert_tsvectors(db, {post_id: to_tsvector_literal(words) for post_id, words in words_by_post_id.items()})
    else:
        rows = [{"rowid": post_id, "words": " ".join(words)} for post_id, words in words_by_post_id.items()]
        db.execute(insert(SEARCH_INDEX), rows)


def to_tsvector_literal(words: Sequence[str]) -> str:
    """Return the tsvector of `words` and their short pairs. Past the size limit, the last lexemes are dropped."""
    positions: defaultdict[str, list[str]] = defaultdict(list)
    for position, word in enumerate(words, 1):
        if not positions[word] or (
            position <= _MAX_TSVECTOR_POSITION and len(positions[word]) < _MAX_POSITIONS_PER_LEXEME
        ):
            positions[word].append(str(min(position, _MAX_TSVECTOR_POSITION)))
    entries = [f"{word}:{','.join(word_positions)}" for word, word_positions in positions.items()]
    literal = " ".join([*entries, *dict.fromkeys(build_short_word_pairs(words)), ""])
    return literal.encode()[:_MAX_TSVECTOR_LITERAL_BYTES].rpartition(b" ")[0].decode()


def _insert_tsvectors(db: Session, literals: Mapping[int, str]) -> None:
    """Insert in a savepoint, so that a value that Postgres rejects does not abort the caller's transaction."""
    statement = insert(SEARCH_INDEX).values(words=cast(bindparam("literal"), TSVECTOR))
    try:
        with db.connection().begin_nested():
            db.connection().execute(statement, [{"rowid": id, "literal": literal} for id, literal in literals.items()])
    except DBAPIError as error:
        if error.connection_invalidated:
            raise
        if len(literals) == 1:
            # The error's message can quote the post, so only its type is logged.
            log.error("Post %d was not added to the search index: %s.", *literals, type(error.orig).__name__)
            return
        for post_id, literal in literals.items():
            _insert_tsvectors(db, {post_id: literal})
