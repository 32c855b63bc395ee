"""Duplicate detection. A unique index on the fingerprint keeps a post from being stored twice."""

from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import blake2b

import orjson
from sqlalchemy import LargeBinary, Text, column, select, values
from sqlalchemy.orm import Session

from app.core.db import build_in_clause
from app.parsers import IncomingPost
from app.posts.models import Post


def compute_fingerprint(post: IncomingPost, received_live_at: datetime | None) -> bytes:
    """Return the hash that identifies duplicates of `post`. `received_live_at` is None for a row of a batch.

    Without an id, the same words at another time are another post. An undated live post is dated by its day of receipt.
    """
    identity = [post.source, post.id, post.author, post.text]
    if post.id is None:
        receipt_date = received_live_at and received_live_at.astimezone(UTC).date()
        posted_at = post.created_at.astimezone(UTC) if post.created_at else receipt_date
        identity += [post.author_id, posted_at.isoformat() if posted_at else None]
    return blake2b(orjson.dumps(identity), digest_size=16).digest()


def find_stored_ids(db: Session, posts: Mapping[bytes, IncomingPost]) -> dict[bytes, int]:
    """Return the ids of those of `posts` that are stored, by fingerprint, with one index probe for each."""
    post_ids: dict[bytes, int] = {}
    if rows := [(post.source, post.id, key) for key, post in posts.items() if post.id is not None]:
        columns = (column("source", Text), column("external_id", Text), column("fingerprint", LargeBinary))
        keys = values(*columns, name="post_keys").data(rows).cte()
        stored_id = select(Post.id).filter_by(**{key.name: key for key in keys.c}).scalar_subquery()
        matches = db.connection().execute(select(keys.c.fingerprint, stored_id))
        post_ids |= {key: post_id for key, post_id in matches if post_id is not None}
    if fingerprints := [key for key, post in posts.items() if post.id is None]:
        is_match = Post.external_id.is_(None) & build_in_clause(Post.fingerprint, fingerprints)
        post_ids |= db.connection().execute(select(Post.fingerprint, Post.id).where(is_match)).all()
    return post_ids
