"""Imports every module that declares tables, so that the metadata is complete."""

# ruff: noqa: F401

from sqlalchemy import MetaData

import app.accounts.models
import app.audit.models
import app.batches.models
import app.core.heartbeats
import app.explanations.models
import app.notifications.models
import app.operations.models
import app.policy.models
import app.posts.models
import app.posts.resubmissions
import app.posts.tombstones
import app.privacy.models
import app.review.decisions.models
import app.review.models
import app.rollups.models
import app.screenings.models
import app.sources.models
import app.tuning.models
from app.core.column_types import Base


def get_metadata() -> MetaData:
    return Base.metadata


def is_declared_table(name: str | None, kind: str, _parents: object) -> bool:
    """Return False for tables outside the metadata: the dialect-specific search index, and Huey's tables."""
    return not (kind == "table" and name and name.startswith(("post_words", "huey_")))
