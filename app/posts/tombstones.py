"""Tombstones: digests that keep erased posts, and the earlier posts of erased authors, from being stored again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, time, timedelta
from hashlib import blake2b
from itertools import batched

import orjson
from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.clock import get_utc_now
from app.core.column_types import Base
from app.core.db import build_in_clause, build_insert
from app.core.leases import MAX_CLOCK_SKEW
from app.parsers import IncomingPost
from app.parsers.fields import NULL_MARKERS
from app.posts.models import Post

_LOOKUP_BATCH_SIZE = 10_000  # Below SQLite's limit on bound parameters.
# A live post without an id or a date that repeats erased words after this long is a new post.
_LIVE_REPEAT_WINDOW = timedelta(days=1)
_MISSING_VALUES = {None, "", *NULL_MARKERS}

_Key = tuple[str, str | None]  # A kind of identifier, such as "name", and its value.


class Tombstone(Base):
    """One digest of an erased post or author. Each post and author has several."""

    __tablename__ = "erased_posts"

    digest: Mapped[bytes] = mapped_column("fingerprint", primary_key=True)
    erased_at: Mapped[datetime]


def build_incoming_post(post: Post) -> IncomingPost:
    """Return the fields of the stored `post` that tombstones are computed from."""
    return IncomingPost(
        post.text, post.source, post.external_id, post.author, post.author_id, created_at=post.created_at
    )


def store_post_tombstones(db: Session, posts: Iterable[Post]) -> None:
    """Keep `posts` from being stored again, also with a new author name or with fewer columns."""
    digests = {digest for post in posts for digest in _list_erased_post_digests(build_incoming_post(post), post.source)}
    store_tombstones(db, dict.fromkeys(digests, get_utc_now()))


def store_author_tombstones(db: Session, source: str, author_id: str | None, names: Collection[str]) -> None:
    """Keep the author's posts that are dated before now from being stored. A name that others use is left out."""
    digests = [_compute_digest("author", source, ("id", author_id))] if author_id else []
    digests += [
        _compute_digest("author", source, ("name", name))
        for name in names
        if _list_stored_author_ids(db, source, name) <= {author_id}
    ]
    store_tombstones(db, dict.fromkeys(digests, get_utc_now()))


def store_tombstones(db: Session, erased_at_by_digest: dict[bytes, datetime]) -> None:
    """Insert the tombstones. One that exists takes the new time."""
    if rows := [{"fingerprint": key, "erased_at": value} for key, value in sorted(erased_at_by_digest.items())]:
        insert = build_insert(Tombstone)
        new_time = {"erased_at": insert.excluded.erased_at}
        db.connection().execute(insert.on_conflict_do_update(index_elements=["fingerprint"], set_=new_time), rows)


def find_erased_indices(
    db: Session, posts: Sequence[IncomingPost], default_source: str, *, is_live: bool = False
) -> set[int]:
    """Return the indices of the `posts` that an erasure covers. `default_source` is for posts without a source."""
    window_start = get_utc_now() - _LIVE_REPEAT_WINDOW
    return {
        index
        for index, erased_at in find_erasure_times(db, posts, default_source).items()
        if not is_live or posts[index].id or posts[index].created_at or erased_at > window_start
    }


def find_erasure_times(db: Session, posts: Sequence[IncomingPost], default_source: str) -> dict[int, datetime]:
    """Return the time of the erasure that covers a post, by index into `posts`."""
    if not posts or db.scalar(select(Tombstone.digest).limit(1)) is None:
        return {}
    sourced_posts = [(post, post.source or default_source) for post in posts]
    return _match_author_tombstones(db, sourced_posts) | _match_post_tombstones(db, sourced_posts)


def _match_post_tombstones(db: Session, posts: Sequence[tuple[IncomingPost, str]]) -> dict[int, datetime]:
    candidates = [
        (index, digest, ignores_date)
        for index, (post, source) in enumerate(posts)
        for ignores_date, digests in (
            (post.id is None, _list_exact_digests(post, source)),
            (False, _list_lookup_digests(post, source)),
        )
        for digest in digests
    ]
    erased_at_by_digest = _load_erasure_times(db, {digest for _, digest, _ in candidates})
    matches = {}
    for index, digest, ignores_date in candidates:
        erased_at, created_at = erased_at_by_digest.get(digest), posts[index][0].created_at
        # Without an id, the same words with a date after the erasure are a new post.
        if erased_at and not (ignores_date and created_at and not _is_before(created_at, erased_at)):
            matches[index] = erased_at
    return matches


def _match_author_tombstones(db: Session, posts: Sequence[tuple[IncomingPost, str]]) -> dict[int, datetime]:
    digests = {
        index: _compute_digest("author", source, authors[0])
        for index, (post, source) in enumerate(posts)
        if (authors := _list_author_keys(post))
    }
    erased_at_by_digest = _load_erasure_times(db, digests.values())
    matches = {}
    for index, digest in digests.items():
        erased_at, post = erased_at_by_digest.get(digest), posts[index][0]
        written_at = post.edited_at or post.created_at
        # An erasure time in the future comes from a wrong clock, and would cover posts that are new.
        if erased_at and written_at and _is_before(written_at, erased_at) and not _is_in_future(erased_at):
            matches[index] = erased_at
    if not matches:
        return {}
    excluded_indices = _find_edits(db, posts, matches) | _find_shared_names(db, posts, matches)
    return {index: erased_at for index, erased_at in matches.items() if index not in excluded_indices}


def _find_edits(db: Session, posts: Sequence[tuple[IncomingPost, str]], indices: Iterable[int]) -> set[int]:
    """Return the `indices` of posts with an erased post's id and no edit time. New text under that id is an edit."""
    digests = {
        index: _compute_digest("post_id", posts[index][1], posts[index][0].id)
        for index in indices
        if posts[index][0].id and not posts[index][0].edited_at
    }
    erased_digests = _load_erasure_times(db, digests.values())
    return {index for index, digest in digests.items() if digest in erased_digests}


def _find_shared_names(db: Session, posts: Sequence[tuple[IncomingPost, str]], indices: Iterable[int]) -> set[int]:
    """Return the `indices` of posts without an author id whose name an author who was not erased also uses."""
    indices_by_name = defaultdict(list)
    for index in indices:
        post, source = posts[index]
        if post.author and _list_author_keys(post)[0] == ("name", post.author):
            indices_by_name[source, post.author].append(index)
    shared_indices = set()
    for (source, name), name_indices in indices_by_name.items():
        author_ids = _list_stored_author_ids(db, source, name)
        author_ids |= {post.author_id for post, post_source in posts if (post_source, post.author) == (source, name)}
        digests = {_compute_digest("author", source, ("id", author_id)) for author_id in author_ids - _MISSING_VALUES}
        if digests - _load_erasure_times(db, digests).keys():
            shared_indices.update(name_indices)
    return shared_indices


def _list_erased_post_digests(post: IncomingPost, source: str) -> list[bytes]:
    """Return a digest for each form in which the erased `post` can arrive again."""
    authors = _list_author_keys(post)
    digests = _list_exact_digests(post, source) if post.id or not post.created_at else []
    digests += [_compute_digest("undated", source, author, post.text) for author in authors]
    if post.created_at:
        digests += [_compute_dated_digest(post, author) for author in authors]
        digests.append(_compute_dated_digest(post, ("source", source)))
    if post.id:
        digests.append(_compute_digest("post_id", source, post.id))
        digests += [_compute_digest("version", post.id, key, post.text) for key in (*authors, ("source", source))]
        # A Discourse report quotes the first post of a topic without the title that precedes the stored text.
        digests.append(_compute_digest("report", source, post.id, post.text.partition("\n\n")[2] or post.text))
    return digests


def _list_lookup_digests(post: IncomingPost, source: str) -> list[bytes]:
    """Return the digests of `_list_erased_post_digests` that identify the incoming `post` with the fields it has."""
    authors = _list_author_keys(post)
    digests = []
    if post.id:
        keys = authors if post.author else [*authors, ("source", source)]
        digests += [_compute_digest("version", post.id, key, post.text) for key in keys]
        if post.reported:
            digests.append(_compute_digest("report", source, post.id, post.text))
    if post.created_at and (authors or not post.id):
        digests += [_compute_dated_digest(post, key) for key in authors or [("source", source)]]
    if authors and not post.id and not post.created_at:
        digests.append(_compute_digest("undated", source, authors[0], post.text))
    return digests


def _list_exact_digests(post: IncomingPost, source: str) -> list[bytes]:
    """Return the digests of source, id, author name and text. Release 0.1.0 stored only these: keep their format.

    A post with an id or an author also matches under any source, because the default source is a file name.
    """
    sources = (source, "") if post.id or post.author else (source,)
    return [_hash_json([name, post.id, post.author, post.text]) for name in sources]


def _list_author_keys(post: IncomingPost) -> list[_Key]:
    """Return the post's author id and author name, whichever it has, in that order."""
    return [
        (kind, value) for kind, value in (("id", post.author_id), ("name", post.author)) if value not in _MISSING_VALUES
    ]


def _list_stored_author_ids(db: Session, source: str, name: str) -> set[str | None]:
    author_ids = select(Post.author_id).filter_by(source=source, author=name).distinct()
    return set(db.scalars(author_ids)) - _MISSING_VALUES


def _is_before(written_at: datetime, erased_at: datetime) -> bool:
    """A time of exactly midnight usually comes from a date without a time, so it stands for the end of that day."""
    return written_at <= erased_at - timedelta(days=written_at.time() == time.min)


def _is_in_future(timestamp: datetime) -> bool:
    return timestamp > get_utc_now() + MAX_CLOCK_SKEW


def _load_erasure_times(db: Session, digests: Iterable[bytes]) -> dict[bytes, datetime]:
    tombstones = select(Tombstone.digest, Tombstone.erased_at)
    return {
        digest: erased_at
        for chunk in batched(set(digests), _LOOKUP_BATCH_SIZE, strict=False)
        for digest, erased_at in db.connection().execute(tombstones.where(build_in_clause(Tombstone.digest, chunk)))
    }


def _compute_dated_digest(post: IncomingPost, key: _Key) -> bytes:
    return _compute_digest("dated", key, post.created_at and post.created_at.astimezone(UTC), post.text)


def _compute_digest(kind: str, *values: object) -> bytes:
    return _hash_json({kind: values})


def _hash_json(value: object) -> bytes:
    return blake2b(orjson.dumps(value), digest_size=16).digest()
