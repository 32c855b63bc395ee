"""Erases a post, or everything from an author, permanently."""

from collections.abc import Sequence

from sqlalchemy import select

from app.audit.enums import AuditEvent
from app.audit.queries import iter_unlinked_entries
from app.audit.service import record_removal
from app.core.db import begin_transaction
from app.core.pagination import iter_chunks
from app.posts.authors import Author, AuthorData, list_post_version_ids
from app.posts.models import Post
from app.posts.tombstones import build_incoming_post, find_erasure_times, store_author_tombstones
from app.privacy.deletion import iter_id_chunks
from app.privacy.erasure import ErasureResult, erase_posts, find_author_to_erase, plan_erasure, raise_if_held
from app.privacy.mentions import MentionMatcher
from app.privacy.tasks.deletion import delete_log_values, lock_for_deletion
from app.privacy.tasks.drafts import discard_matching_drafts
from app.privacy.tasks.scrubbing import scrub_database

_SCAN_CHUNK_SIZE = 2000


def erase_post_versions(actor_name: str, post_id: int) -> ErasureResult:
    """Erase the post with its earlier and later versions."""
    with begin_transaction() as db:
        post_ids = list_post_version_ids(db, post_id)
        plan_erasure(db, post_ids).raise_if_blocked()
    return _run_erasure(actor_name, post_ids, "post")


def erase_author_posts(actor_name: str, author: Author, *, allow_no_posts: bool = False) -> ErasureResult:
    """Erase the author's posts, and keep any that are dated before now from being stored later."""
    with begin_transaction() as db:
        author_data = find_author_to_erase(db, author, allow_no_posts=allow_no_posts)
        plan_erasure(db, author_data.posts).raise_if_blocked()
        store_author_tombstones(db, author.source, author_data.author.id, author_data.names)
        if not author_data.posts:
            record_removal(db, AuditEvent.ERASURE, actor_name, (), action="author")
    return _run_erasure(actor_name, author_data.posts, "author", author_data)


def erase_tombstoned_posts(actor_name: str) -> ErasureResult:
    """Erase the stored posts that a later erasure covers. Those exist only in a database restored from a backup.

    Holds are ignored: the erasure shows that they were lifted after the backup.
    """
    post_ids = []
    for rows in iter_chunks(select(Post.id, Post), Post.id, _SCAN_CHUNK_SIZE):
        posts = [post for _, post in rows]
        incoming_posts = [build_incoming_post(post) for post in posts]
        for post, incoming_post in zip(posts, incoming_posts, strict=True):
            incoming_post.edited_at = post.received_at  # So that an author's erasure covers undated posts too.
        with begin_transaction() as db:
            erasure_times = find_erasure_times(db, incoming_posts, default_source="")
        post_ids += [posts[index].id for index, time in erasure_times.items() if posts[index].received_at <= time]
    return _run_erasure(actor_name, sorted(post_ids), "restore", respect_holds=False)


def _run_erasure(
    actor_name: str,
    post_ids: Sequence[int],
    action: str,
    author_data: AuthorData | None = None,
    *,
    respect_holds: bool = True,
) -> ErasureResult:
    matcher = MentionMatcher(author_data)
    for chunk in iter_id_chunks(post_ids):
        with begin_transaction() as db:
            matcher.add_posts(db.scalars(select(Post).where(Post.id.in_(chunk))))
    discarded_draft_count = discard_matching_drafts(matcher)
    entry_numbers = (entry.entry for entry in iter_unlinked_entries() if matcher.matches_entry(entry))
    delete_log_values(AuditEvent.ERASURE, actor_name, entry_numbers)
    # The posts are deleted last, so that an interrupted erasure can be requested again.
    post_count = 0
    for chunk in iter_id_chunks(post_ids):
        with lock_for_deletion(chunk) as db:
            if respect_holds:
                raise_if_held(db, chunk)
            post_count += erase_posts(db, actor_name, chunk, action)
    return ErasureResult(post_count, discarded_draft_count, scrub_database())
