"""Discards the unstarted uploads that contain erased posts."""

from dataclasses import replace
from itertools import islice

from sqlalchemy import delete, exists, select

from app.batches.enums import BatchState
from app.batches.models import Batch, UploadChunk
from app.batches.uploads import UPLOAD_CHUNK_BYTES, open_upload
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.parsers import AmbiguousInputError, IncomingPost, ParseOptions, parse_posts
from app.privacy.mentions import MentionMatcher

_MAX_INTERPRETATIONS = 30


def discard_matching_drafts(matcher: MentionMatcher) -> int:
    """Return how many drafts were discarded. One that is still being uploaded is left alone."""
    is_draft = Batch.state == BatchState.DRAFT
    is_complete = exists().where(
        UploadChunk.batch_id == Batch.id, (UploadChunk.number + 1) * UPLOAD_CHUNK_BYTES >= Batch.size
    )
    with begin_transaction() as db:
        drafts = db.scalars(select(Batch).where(is_draft, is_complete)).all()
    matching_ids = [draft.id for draft in drafts if _contains_match(draft, matcher)]
    with begin_transaction() as db:
        return len(db.scalars(delete(Batch).where(is_draft, Batch.id.in_(matching_ids)).returning(Batch.id)).all())


def _contains_match(draft: Batch, matcher: MentionMatcher) -> bool:
    """Parse the file. Where the parser would ask the uploader a question, try each answer."""
    interpretations = [ParseOptions()]
    for options in islice(interpretations, _MAX_INTERPRETATIONS):  # The list grows during the loop.
        try:
            with open_upload(draft) as file:
                rows = parse_posts(file, draft.name, options)
                if any(isinstance(row, IncomingPost) and matcher.matches_row(row) for row in rows):
                    return True
        except AmbiguousInputError as question:
            interpretations += [replace(options, **{question.field: answer.value}) for answer in question.options]  # type: ignore[arg-type]
        except AppError:
            continue  # The rest of the file is unreadable with these options.
    return False
