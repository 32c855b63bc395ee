"""Maintenance of the search index."""

from sqlalchemy import text

from app.core.db import begin_transaction, is_postgres

_MERGE_PAGE_COUNT = 500


def scrub_search_index() -> None:
    """Merge the FTS5 index, which otherwise keeps the words of deleted posts. Call it after deletions are committed.

    Each step is a short transaction, so other writers are not blocked.
    """
    if is_postgres():
        return
    total_changes = text("SELECT total_changes()")
    merge = text("INSERT INTO post_words (post_words, rank) VALUES ('merge', :page_count)")
    page_count = -_MERGE_PAGE_COUNT  # A negative count starts a full merge, and a positive count continues it.
    while True:
        with begin_transaction() as db:
            changes_before = db.scalar(total_changes)
            db.execute(merge, {"page_count": page_count})
            if db.scalar(total_changes) - changes_before < 2:  # FTS5 documents this as "nothing was merged".
                return
        page_count = _MERGE_PAGE_COUNT
