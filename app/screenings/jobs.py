"""Selects and leases the next group of posts to screen."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from threading import Lock

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.classifier.parallel import CPU_COUNT
from app.core.db import begin_transaction
from app.core.leases import Lease, LeaseManager
from app.posts.models import ScreeningJob
from app.posts.scheduling import MAX_SHORT_POST_CHARACTERS

SCREENING_LEASES = LeaseManager(ScreeningJob.post_id, ScreeningJob.leased_until, ScreeningJob.attempts)

# A group takes about a second to score.
MAX_GROUP_POSTS = 256
MAX_GROUP_CHARACTERS = 30_000 * CPU_COUNT

# One thread per process runs retries, one post at a time, so that a further crash identifies the post that causes it.
_retry_lock = Lock()
# One thread per process scores long live posts, so that another is always free for short ones.
_long_post_lock = Lock()


def count_posts_in_group(character_counts: Sequence[int]) -> int:
    """Return how many leading posts fit in MAX_GROUP_CHARACTERS. The first one always does."""
    offsets = accumulate(character_counts[:-1], initial=0) if character_counts else ()
    return sum(offset < MAX_GROUP_CHARACTERS for offset in offsets)


@contextmanager
def acquire_next_group(*, is_live: bool) -> Iterator[Lease | None]:
    """Yield a lease on the next live posts or batch posts, or None if no job is available to this thread."""
    with ExitStack() as held_locks:
        with begin_transaction() as db:
            post_ids = _select_group(db, is_live, held_locks)
            lease = SCREENING_LEASES.acquire(db, post_ids) if post_ids else None
        yield lease


def _select_group(db: Session, is_live: bool, held_locks: ExitStack) -> list[int]:
    statement = (
        select(ScreeningJob.post_id, ScreeningJob.attempts, ScreeningJob.character_count)
        .where(ScreeningJob.live == is_live, SCREENING_LEASES.build_available_filter())
        .order_by(ScreeningJob.finish_tag, ScreeningJob.post_id)
        .limit(MAX_GROUP_POSTS)
        .with_for_update(skip_locked=True)
    )
    jobs = db.execute(statement).all()
    if not jobs:
        return []
    if jobs[0].attempts and _try_acquire(_retry_lock, held_locks):
        return [jobs[0].post_id]
    if is_live:
        # A group's verdicts are stored together, so a short live post never shares a group with a long one.
        if jobs[0].character_count > MAX_SHORT_POST_CHARACTERS and _try_acquire(_long_post_lock, held_locks):
            jobs = [job for job in jobs if job.character_count > MAX_SHORT_POST_CHARACTERS]
        elif any(job.character_count > MAX_SHORT_POST_CHARACTERS for job in jobs):
            jobs = db.execute(statement.where(ScreeningJob.character_count <= MAX_SHORT_POST_CHARACTERS)).all()
    jobs = [job for job in jobs if not job.attempts]
    return [job.post_id for job in jobs[: count_posts_in_group([job.character_count for job in jobs])]]


def _try_acquire(lock: Lock, held_locks: ExitStack) -> bool:
    is_acquired = lock.acquire(blocking=False)
    if is_acquired:
        held_locks.callback(lock.release)
    return is_acquired
