"""Receives a webhook event: verifies its signature, stores its posts, and records any error for the admin."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta
from functools import partial

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.core.errors import AppError, ForbiddenError
from app.core.leases import is_due
from app.parsers import IncomingPost
from app.posts.models import Post
from app.posts.schemas import SubmittedPost
from app.posts.service import StoredPost, store_posts
from app.sources.models import LiveSource
from app.sources.platforms import PLATFORMS
from app.sources.queries import get_source

# Anyone can send a wrong signature, so errors are written at most this often.
_MIN_ERROR_INTERVAL = timedelta(seconds=10)


def receive_source_event(source_id: int, headers: Mapping[str, str], body: bytes) -> list[StoredPost]:
    """Store the posts in one event. An error is also recorded on the source, since the platform may not show it."""
    try:
        with begin_transaction() as db:
            source = get_source(db, source_id)
            _verify_signature(source, headers, body)
            posts = _parse_event(db, source, headers, body)
            stored_posts = store_posts(db, posts)
            source.last_event_at = get_utc_now()
            return stored_posts
    except AppError as error:
        _record_error(source_id, str(error))
        raise


def _verify_signature(source: LiveSource, headers: Mapping[str, str], body: bytes) -> None:
    signature = headers.get(PLATFORMS[source.platform].signature_header, "")
    expected_signature = "sha256=" + hmac.new(source.secret.encode(), body, "sha256").hexdigest()
    if not hmac.compare_digest(signature.encode(), expected_signature.encode()):
        raise ForbiddenError("The signature is missing or wrong. Both sides need the same secret.")


def _parse_event(db: Session, source: LiveSource, headers: Mapping[str, str], body: bytes) -> list[IncomingPost]:
    platform = PLATFORMS[source.platform]
    try:
        posts = platform.parse_event(json.loads(body), headers, partial(_find_latest_version, db, source.name))
        return [SubmittedPost.model_validate(asdict(post)).to_incoming_post(source.name) for post in posts]
    except ValidationError as error:
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"]))
        raise AppError(f"The event's `{field_path}` cannot be used: {first_error['msg']}") from None
    except AppError as error:
        raise AppError(f"The event's post cannot be used. {error}") from None
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise AppError(f"This is not a {platform.title} event in JSON. Check the webhook's content type.") from None


def _find_latest_version(db: Session, source: str, external_id: str) -> IncomingPost | None:
    post = db.scalar(select(Post).filter_by(source=source, external_id=external_id).order_by(Post.id.desc()).limit(1))
    return IncomingPost(post.text, id=external_id, author=post.author, author_id=post.author_id) if post else None


def _record_error(source_id: int, message: str) -> None:
    with begin_transaction() as db:
        source = db.get(LiveSource, source_id)
        if source and is_due(source.problem_at and source.problem_at + _MIN_ERROR_INTERVAL, _MIN_ERROR_INTERVAL):
            source.problem, source.problem_at = message, get_utc_now()
