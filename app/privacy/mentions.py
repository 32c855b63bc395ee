"""Recognizes erased posts and their authors outside the posts table: in audit entries and in uploaded files."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

import orjson

from app.audit.chain import AuditEntry
from app.core.text import tokenize_text
from app.parsers import IncomingPost
from app.posts.authors import AuthorData, get_post_author
from app.posts.models import Post

_SEARCH_KEY = "words"
_KEYS_WITHOUT_NAMES = ("source", "address")


class MentionMatcher:
    """Collects the words and authors of the posts to erase. Add all of them before matching anything."""

    def __init__(self, erased_author: AuthorData | None = None) -> None:
        self._is_author_erased = erased_author is not None
        self._names = set(erased_author.names if erased_author else ())
        self._author_ids = {erased_author.author.id} if erased_author and erased_author.author.id else set()
        self._words: set[str] = set()
        self._text_hashes: set[int] = set()

    def add_posts(self, posts: Iterable[Post]) -> None:
        for post in posts:
            if author := get_post_author(post):
                self._names.update(filter(None, [author.name]))
                self._author_ids.update(filter(None, [author.id]))
            self._text_hashes.add(hash(post.text))
            fields = (post.author, post.author_id, post.text, post.external_id, post.url, post.report_reason)
            self._words.update(tokenize_text(" ".join(filter(None, fields))))

    def matches_entry(self, entry: AuditEntry) -> bool:
        """Return whether `entry` names an author, in any spelling, or is a search made only of the posts' words."""
        values = _get_text_values(entry)
        if self._matches_search(values.get(_SEARCH_KEY, "")):
            return True
        phrases = [_normalize_phrase(value) for key, value in values.items() if key not in _KEYS_WITHOUT_NAMES]
        return any(name in phrase for name in self._normalized_names for phrase in phrases)

    def matches_row(self, row: IncomingPost) -> bool:
        """Return whether `row`, from an uploaded file, is an erased post or is by the erased author."""
        has_other_id = bool(row.author_id and self._author_ids and row.author_id not in self._author_ids)
        has_name = row.author in self._names and not has_other_id
        if hash(row.text) in self._text_hashes:
            return has_name or row.author_id in self._author_ids or not row.author or not self._names
        return has_name and self._is_author_erased

    def _matches_search(self, query: str) -> bool:
        is_known = self._is_word_prefix if "*" in query else self._words.__contains__
        return bool(query) and all(map(is_known, tokenize_text(query)))

    def _is_word_prefix(self, prefix: str) -> bool:
        index = bisect_left(self._sorted_words, prefix)
        return index < len(self._sorted_words) and self._sorted_words[index].startswith(prefix)

    @cached_property
    def _sorted_words(self) -> list[str]:
        return sorted(self._words)

    @cached_property
    def _normalized_names(self) -> set[str]:
        return set(map(_normalize_phrase, self._names | self._author_ids))


def is_author_view_entry(entry: AuditEntry, author_data: AuthorData) -> bool:
    """Return whether `entry` is certainly about this author. It may be handed to them, so namesakes must not match."""
    values, author = _get_text_values(entry), author_data.author
    if values.get("source", author.source) != author.source:
        return False
    if "author_id" in values:
        return values["author_id"] == author.id
    return values.get("author") in author_data.names


def _get_text_values(entry: AuditEntry) -> dict[str, str]:
    return {key: value for key, value in orjson.loads(entry.quotes or "{}").items() if isinstance(value, str)}


def _normalize_phrase(text: str) -> str:
    """Return the words of `text` without case or punctuation, padded so that a substring test matches whole words."""
    return f" {' '.join(tokenize_text(text)) or text.strip().removeprefix('@')} "
