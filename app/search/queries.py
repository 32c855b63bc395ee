"""Full-text search over screened posts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlalchemy import ColumnElement, Row, Select, SQLColumnExpression, and_, cast, func, select
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.orm import Session

from app.core.db import is_postgres
from app.core.errors import AppError
from app.core.text import tokenize_text
from app.search.models import SEARCH_INDEX

MAX_QUERY_WORDS = 32
MIN_STEM_LENGTH = 3
_MAX_SHORT_WORD_LENGTH = 4


@dataclass(frozen=True, slots=True)
class _Phrase:
    words: list[str]
    is_prefix: bool  # The last word matches any word that starts with it.


def build_short_word_pairs(words: Sequence[str]) -> list[str]:
    """Return a lexeme for each pair of adjacent short words.

    A GIN index has no positions, so without these, the phrase "to be" would recheck every post that has both words.
    """
    return [f"_{a}_{b}" for a, b in pairwise(words) if max(len(a), len(b)) <= _MAX_SHORT_WORD_LENGTH]


def build_index_match(post_id: SQLColumnExpression[int], query: str) -> ColumnElement[bool]:
    """Match the posts that have every word, "quoted phrase" and prefix* of `query`.

    It uses the full-text index, so its cost is proportional to the number of matches among all posts.
    """
    if is_postgres():
        is_match = _build_tsquery_match(query)
    else:
        terms = (f'"{" ".join(phrase.words)}"' + "*" * phrase.is_prefix for phrase in _parse_query(query))
        is_match = SEARCH_INDEX.c.words.match(" ".join(terms))
    # OFFSET stops the planner from flattening the subquery into a join.
    return post_id.in_(select(SEARCH_INDEX.c.rowid).where(is_match).offset(0))


def build_row_match(post_id: SQLColumnExpression[int], query: str) -> ColumnElement[bool]:
    """Match the same posts as `build_index_match`, by reading the words of each candidate row."""
    if is_postgres():
        is_match = _build_tsquery_match(query)
    else:
        substrings = (" " + " ".join(phrase.words) + " " * (not phrase.is_prefix) for phrase in _parse_query(query))
        is_match = and_(*(func.instr(" " + SEARCH_INDEX.c.words + " ", substring) > 0 for substring in substrings))
    row_match = select(is_match).where(SEARCH_INDEX.c.rowid == post_id).correlate_except(SEARCH_INDEX)
    return row_match.scalar_subquery().is_(True)


def fetch_first_matches(
    db: Session, statement: Select[int, int], query: str | None, limit: int, max_scanned_rows: int = 3000
) -> Sequence[Row[int, int]]:
    """Return the first `limit` rows of `statement` that match `query`. `statement` is a sorted (key, post id) query.

    A scan is fast for common words and the index is fast for rare ones, so it scans `max_scanned_rows` rows first.
    """
    if query is None:
        return db.execute(statement.limit(limit)).all()
    # The inner LIMIT preserves the order of the subquery, and the outer one stops the scan early.
    first_rows = statement.limit(max_scanned_rows).subquery()
    rows = db.execute(select(first_rows).where(build_row_match(first_rows.c[1], query)).limit(limit)).all()
    if len(rows) == limit or db.execute(statement.offset(max_scanned_rows).limit(1)).first() is None:
        return rows
    return db.execute(statement.where(build_index_match(statement.selected_columns[1], query)).limit(limit)).all()


def _build_tsquery_match(query: str) -> ColumnElement[bool]:
    terms = []
    for phrase in _parse_query(query):
        terms.append(" <-> ".join(phrase.words) + ":*" * phrase.is_prefix)
        terms += build_short_word_pairs(phrase.words[:-1] if phrase.is_prefix else phrase.words)
    return SEARCH_INDEX.c.words.bool_op("@@")(cast(" & ".join(terms), TSQUERY))


def _parse_query(query: str) -> list[_Phrase]:
    terms = re.findall(r'["“”][^"“”]*["“”]|[^\s"“”]+', query)
    phrases = [_Phrase(words, term.endswith("*")) for term in terms if (words := tokenize_text(term))]
    if not phrases:
        raise AppError("Search for at least one word. Punctuation is not searched.")
    if sum(len(phrase.words) for phrase in phrases) > MAX_QUERY_WORDS:
        raise AppError(f"Search for at most {MAX_QUERY_WORDS} words.")
    if any(phrase.is_prefix and len(phrase.words[-1]) < MIN_STEM_LENGTH for phrase in phrases):
        raise AppError(f"Put at least {MIN_STEM_LENGTH} letters before a *.")
    return phrases
