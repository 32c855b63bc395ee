"""In a list, the excerpt of a long post starts near its strongest highlight, because its opening may be harmless."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.explainer.summary import select_strongest_highlights
from app.posts.models import Post
from app.review.cases.list_items import EXCERPT_CHARACTERS, CaseListItem
from app.screenings.models import Screening

# A highlight within this many characters of the start is visible even on a phone.
_MAX_VISIBLE_OFFSET = 80
_LEADING_CONTEXT_CHARACTERS = 40


def set_highlighted_excerpts(db: Session, items: Sequence[CaseListItem]) -> None:
    """Replace `excerpt` in each truncated item whose strongest highlight starts after `_MAX_VISIBLE_OFFSET`."""
    items_by_screening_id = {item.case.screening_id: item for item in items if item.case and item.is_truncated}
    if not items_by_screening_id:
        return
    statement = (
        select(Screening.id, Screening.highlights, Post.text).join(Post).where(Screening.id.in_(items_by_screening_id))
    )
    for screening_id, highlights, text in db.execute(statement):
        offset = select_strongest_highlights(highlights, 1)[0]["start"] if highlights else 0
        if offset > _MAX_VISIBLE_OFFSET:
            min_start = offset - _LEADING_CONTEXT_CHARACTERS
            start = text.find(" ", min_start, offset) + 1 or min_start
            item = items_by_screening_id[screening_id]
            item.excerpt = f"…{text[start : start + EXCERPT_CHARACTERS]}"
            item.is_truncated = len(text) > start + EXCERPT_CHARACTERS
